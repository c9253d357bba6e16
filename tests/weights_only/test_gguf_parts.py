"""Split GGUF files: from any part and any place, and with each fault that llama.cpp's loader refuses."""

import functools
import gzip
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import netloupe
from tests.robustness.samples import zipped
from tests.weights_only.builders import INT32, UINT16, UINT32, arrays, described, entry, gguf_files, raw_gguf

FILES = gguf_files(arrays(), split_max_tensors=2, small_first_shard=True)
FIRST, SECOND, THIRD = FILES


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)


def found(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


def assert_whole(model):
    assert (model.parameters, model.metadata["general.architecture"], found(model)) == (261, "llama", [])
    for tensor in model.graph.weights:
        np.testing.assert_array_equal(tensor.numpy(), arrays()[tensor.name])


@pytest.mark.parametrize("name", FILES)
def test_any_part_opens_the_model(tmp_path, name):
    write(tmp_path, FILES)
    model = netloupe.load(tmp_path / name)
    assert_whole(model)
    assert sorted(path.name for path in model.files) == list(FILES)


def test_packed_parts(tmp_path):
    assert_whole(netloupe.load(zipped({f"folder/{name}": FILES[name] for name in reversed(FILES)})))
    write(tmp_path, {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()})
    assert_whole(netloupe.load(tmp_path / f"{THIRD}.gz"))
    assert found(netloupe.load(zipped({SECOND: FILES[SECOND], THIRD: FILES[THIRD]}))) == [("error", "weights-missing")]


def test_parts_at_an_address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write(tmp_path, FILES)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/{SECOND}"
            assert_whole(netloupe.load(address))
            (tmp_path / THIRD).unlink()
            assert found(netloupe.load(address)) == [("error", "weights-missing")]
        finally:
            server.shutdown()


@pytest.mark.parametrize(("missing", "opened", "tensors"), [(FIRST, THIRD, 4), (SECOND, FIRST, 2), (THIRD, SECOND, 2)])
def test_a_missing_part_is_named_and_leaves_the_total_unknown(tmp_path, missing, opened, tensors):
    write(tmp_path, {name: content for name, content in FILES.items() if name != missing})
    model = netloupe.load(tmp_path / opened)
    assert (model.parameters, len(model.graph.weights), found(model)) == (None, tensors, [("error", "weights-missing")])
    assert missing in model.findings[0].message
    assert [node.name for node in model.uncounted] == ["missing parts"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FILES[SECOND], "NAME-00002-of-00003.gguf"),
        (b"".join(FILES.values()), "joined end to end"),
        (FILES[SECOND] + FILES[THIRD], "joined end to end"),
    ],
    ids=["renamed", "joined", "joined after tensors"],
)
def test_a_part_under_another_name(content, words):
    model = netloupe.load(content)
    assert (model.parameters, found(model)) == (None, [("error", "weights-missing")])
    assert words in model.findings[0].message


def part(name, index, count=2, total=2, count_type=UINT16):
    keys = [("split.no", UINT16, index), ("split.count", count_type, count), ("split.tensors.count", INT32, total)]
    return raw_gguf([described(name)], [entry(*key) for key in keys if key[2] is not None])


FAULTS = {
    "swapped": (part("b", 1), part("a", 0), ["runtime-rejects"] * 2, 16),
    "a copy": (part("a", 0), part("a", 0), ["runtime-rejects"], None),
    "no number": (part("a", 0), part("b", None), ["runtime-rejects"], 16),
    "wide count": (part("a", 0, count_type=UINT32), part("b", 1), ["runtime-rejects"], 16),
    "too few tensors": (part("a", 0, total=3), part("b", 1, total=3), ["header-count"], None),
    "too many tensors": (part("a", 0, total=1), part("b", 1, total=1), ["header-count"], 16),
    "no total": (part("a", 0, total=None), part("b", 1), ["header-count"], 16),
    "repeated tensor": (part("a", 0), part("a", 1), ["repeated-name"], 16),
    "cut values": (part("a", 0), part("b", 1)[:-1], ["weight-file-short"], 16),
    "cut header": (part("a", 0), part("b", 1)[:30], ["weight-file-damaged"], None),
    "pointer": (part("a", 0), b"version https://git-lfs.github.com/spec/v1\n", ["weight-file-damaged"], None),
    "long name": (part("a", 0), part("b" * 64, 1), ["runtime-rejects"], 16),
}


@pytest.mark.parametrize("case", FAULTS)
def test_parts_that_do_not_make_a_model(tmp_path, case):
    first, second, codes, parameters = FAULTS[case]
    write(tmp_path, {"m-00001-of-00002.gguf": first, "m-00002-of-00002.gguf": second})
    model = netloupe.load(tmp_path / "m-00001-of-00002.gguf")
    assert (found(model), model.parameters) == ([("error", code) for code in codes], parameters)


@pytest.mark.parametrize("count", [0, 1])
def test_a_merged_file_is_whole(count):
    model = netloupe.load(part("a", 0, count, total=1))
    assert (model.parameters, found(model)) == (8, [])


def test_the_search_for_thousands_of_parts_ends_early(tmp_path):
    write(tmp_path, {"m-00001-of-65535.gguf": part("a", 0, 65535)})
    (finding,) = netloupe.load(tmp_path / "m-00001-of-65535.gguf").findings
    assert "at least 100 of the model's 65,535 parts" in finding.message
