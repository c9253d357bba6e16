import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import netloupe
from tests.weights_only.builders import arrays, samples, saved, sharded

SAMPLES = samples()


@pytest.fixture
def load(tmp_path):
    def write_and_load(files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        return netloupe.load(tmp_path / next(iter(files)))

    return write_and_load


def codes(model):
    return [finding.code for finding in netloupe.check(model)]


@pytest.mark.parametrize("case", sorted(set(SAMPLES) - {"npy", "gguf_blocks", "gptq"}))
def test_a_tree_of_modules_with_the_values_written(load, case):
    model = load(SAMPLES[case])
    assert [(node.name, node.scope, [t.role for t in node.weights]) for node in model.graph.nodes] == [
        ("layers.2.fc", ("layers", "2"), ["weight", "bias"]),
        ("layers.10.fc", ("layers", "10"), ["weight"]),
        ("steps", (), ["weight"]),
    ]
    for tensor in model.graph.weights:
        np.testing.assert_array_equal(tensor.numpy(), arrays()[tensor.name], strict=True)
    expected = ["runtime-rejects"] if case == "gguf_big_endian" else []
    assert (model.parameters, model.semantics, codes(model)) == (261, None, expected)


def test_opening_imports_no_numpy(load, tmp_path):
    paths = [str(load(SAMPLES[case]).files[0]) for case in ("safetensors", "gguf_blocks", "gptq", "npz")]
    program = f"import sys, netloupe; [netloupe.load(p).parameters for p in {paths}]; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.parametrize("case", ["safetensors", "gguf", "npy"])
def test_a_cut_file_shows_its_tensors_or_says_where_it_ends(case):
    (content,) = SAMPLES[case].values()
    assert codes(netloupe.load(content[:-40])) == ["weight-file-short"]
    with pytest.raises(netloupe.ModelError, match="ends at byte 40"):
        netloupe.load(content[:40])


def test_bfloat16():
    array = np.array([1.5, -3e30], ml_dtypes.bfloat16)
    (tensor,) = netloupe.load(safetensors.numpy.save({"a": array})).graph.weights
    assert (tensor.dtype, tensor.numpy().tolist()) == ("bfloat16", array.tolist())


@pytest.mark.parametrize(
    ("change", "size", "code"),
    [
        ({"shape": [2**40, 2**40]}, 8, "damaged-file"),
        ({"shape": [-2]}, 8, "damaged-file"),
        ({"data_offsets": [8, 0]}, 8, "damaged-file"),
        ({"data_offsets": [4, 12]}, 12, "runtime-rejects"),
        ({}, 9, "weight-file-long"),
        ({"dtype": "F33"}, 8, "unknown-field"),
    ],
)
def test_what_the_safetensors_library_refuses_is_reported(change, size, code):
    header = json.dumps({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **change}}).encode()
    content = len(header).to_bytes(8, "little") + header + bytes(size)
    with pytest.raises(safetensors.SafetensorError):
        safetensors.numpy.load(content)
    assert codes(netloupe.load(content)) == [code]


def test_a_type_that_can_not_be_read_has_its_size():
    header = json.dumps({"a": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}}).encode()
    (tensor,) = netloupe.load(len(header).to_bytes(8, "little") + header + bytes(3)).graph.weights
    assert (tensor.has_data, tensor.nbytes) == (False, 3)


def test_a_missing_shard_makes_the_total_unknown(load):
    files = sharded()
    del files["m-1.safetensors"]
    model = load(files)
    assert (model.parameters, codes(model)) == (None, ["weights-missing"])
    assert [node.name for node in model.uncounted] == ["layers.10.fc"]


def test_an_index_can_not_name_a_shard_outside_its_folder(tmp_path):
    (tmp_path / "secret.safetensors").write_bytes(safetensors.numpy.save({"a": np.ones(1)}))
    index = tmp_path / "inner" / "index.json"
    index.parent.mkdir()
    index.write_text(json.dumps({"weight_map": {"a": "../secret.safetensors"}}))
    assert not netloupe.load(index).graph.weights[0].has_data


def test_gguf_metadata(load):
    metadata = load(SAMPLES["gguf"]).metadata
    assert (metadata["general.architecture"], metadata["llama.block_count"]) == ("llama", "2")
    assert metadata["tokenizer.ggml.tokens"].endswith("t7, … (20 items)]")


@pytest.mark.parametrize(
    ("head", "words"),
    [
        (b"\1\0\0\0", "version 1"),
        (b"\3\0\0\0" + b"\xff" * 16, "limit"),
        (b"\3\0\0\0" + bytes(8) + b"\xff" * 8, "limit"),
    ],
)
def test_gguf_refusals(head, words):
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.load(b"GGUF" + head)


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "array", [CUBE.T, CUBE.astype(">f4"), CUBE > 3, CUBE.astype(">c8"), np.array(2.5), np.zeros((0, 3))], ids=range(6)
)
def test_npy_layouts(array):
    (tensor,) = netloupe.load(saved(np.save, array)).graph.weights
    assert tensor.shape == array.shape
    np.testing.assert_array_equal(tensor.numpy(), array)


def test_objects_are_listed_and_never_unpickled():
    model = netloupe.load(saved(np.savez, objects=np.array([{}]), plain=CUBE))
    assert [tensor.has_data for tensor in model.graph.weights] == [False, True]
    assert "pickled" in model.findings[0].message
    assert model.parameters is None
