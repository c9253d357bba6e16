"""Each file is one that ggml's reader or llama.cpp's loader refuses, or the nearest that they accept."""

import struct

import pytest

import netloupe
from tests.weights_only.builders import ARRAY, INT32, STRING, UINT8, UINT32, UINT64, described, entry, raw_gguf


def with_entries(*entries, **options):
    return raw_gguf([described()], entries, **options)


def array(type, length, items=b""):
    return struct.pack("<IQ", type, length) + items


def aligned(alignment, type=UINT32):
    return with_entries(entry("general.alignment", type, alignment), data=bytes(192), alignment=alignment or 32)


def pair(first, second, names="ab"):
    return raw_gguf([described(names[0], offset=first), described(names[1], offset=second)], data=bytes(128))


REFUSED = {
    "empty key": (with_entries(entry("", UINT32, 1)), "runtime-rejects", "empty key"),
    "repeated key": (with_entries(*[entry("twice", UINT32, 1)] * 2), "runtime-rejects", "once: twice"),
    "nested array": (with_entries(entry("k", ARRAY, array(ARRAY, 1, array(UINT8, 0)))), "runtime-rejects", "arrays: k"),
    "unknown item": (with_entries(entry("k", ARRAY, array(13, 0))), "runtime-rejects", "unknown type: k"),
    "alignment 0": (aligned(0), "runtime-rejects", "power of 2"),
    "alignment 48": (aligned(48), "runtime-rejects", "power of 2"),
    "wide alignment": (aligned(32, UINT64), "runtime-rejects", "uint64"),
    "text alignment": (with_entries(entry("general.alignment", STRING, "32")), "runtime-rejects", "string"),
    "architecture": (with_entries(entry("general.architecture", UINT32, 1)), "runtime-rejects", "architecture"),
    "file type": (with_entries(entry("general.file_type", INT32, 1)), "runtime-rejects", "file_type"),
    "wide split count": (with_entries(entry("split.count", UINT32, 1)), "runtime-rejects", "uint16"),
    "long name": (raw_gguf([described("n" * 64)]), "runtime-rejects", "n" * 64),
    "long in bytes": (raw_gguf([described("é" * 32)]), "runtime-rejects", "63 bytes"),
    "five dimensions": (raw_gguf([described(dims=(8, 1, 1, 1, 1))]), "runtime-rejects", "4 dimensions: w"),
    "repeated name": (pair(0, 32, "aa"), "repeated-name", "named a"),
    "equal up to a zero": (pair(0, 32, ["a\0b", "a\0c"]), "repeated-name", "named a"),
    "part of a block": (raw_gguf([described(dims=(16, 2), type=8)], data=bytes(64)), "damaged-file", "rows of 16"),
    "part of a rare block": (raw_gguf([described(dims=(64, 2), type=41)]), "damaged-file", "Q1_0"),
    "gap": (pair(0, 64), "damaged-file", "b has the offset 64, where ggml needs 32"),
    "overlap": (pair(0, 0), "damaged-file", "b has the offset 0"),
    "out of order": (pair(32, 0), "damaged-file", "a has the offset 32"),
    "not aligned": (pair(0, 36), "damaged-file", "b has the offset 36"),
}
NEEDS_ANOTHER_READER = {
    "dropped type": (raw_gguf([described(dims=(32,), type=31)]), "outdated-format", "Q4_0_4_4"),
    "dropped number": (raw_gguf([described(dims=(32,), type=4)]), "outdated-format", "type 4 of w"),
    "unknown type": (raw_gguf([described(type=200)]), "unknown-field", "type 200 of w"),
    "no rows": (raw_gguf([described("a", (8, 0)), described("b")]), "outdated-format", "without rows: a"),
    "no last padding": (raw_gguf([described(dims=(3,))], data=bytes(12)), "runtime-rejects", "20 bytes of padding"),
}
ACCEPTED = {
    "longest name": raw_gguf([described("n" * 63)]),
    "four dimensions": raw_gguf([described(dims=(8, 1, 1, 1))]),
    "scalar": raw_gguf([described(dims=())]),
    "alignment 1": aligned(1),
    "alignment 64": aligned(64),
    "empty array": with_entries(entry("k", ARRAY, array(STRING, 0))),
    "spare bytes": pair(0, 32),
    "names that are no UTF-8": pair(0, 32, [b"a\xfe.x", b"a\xff.x"]),
    "no tensors": raw_gguf([], [entry("k", UINT32, 1)], data=b"", alignment=1),
}


@pytest.mark.parametrize("case", REFUSED | NEEDS_ANOTHER_READER)
def test_a_refusal_is_one_finding_and_the_tensors_are_still_listed(case):
    content, code, words = (REFUSED | NEEDS_ANOTHER_READER)[case]
    model = netloupe.load(content)
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.code) == ("error" if case in REFUSED else "warning", code)
    assert words in finding.message
    assert model.parameters


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_ggml_accepts_gives_no_finding(case):
    assert netloupe.check(netloupe.load(ACCEPTED[case])) == []


def test_too_many_elements():
    model = netloupe.load(raw_gguf([described(dims=(2**32, 2**31))]))
    assert "overflows" in netloupe.check(model)[0].message


def test_too_long_an_array(tmp_path):
    with (tmp_path / "m.gguf").open("wb") as file:
        file.write(raw_gguf([], [entry("k", ARRAY, array(UINT8, 2**30 + 1))]))
        file.truncate(2**30 + 100)
    (finding,) = netloupe.load(tmp_path / "m.gguf").findings
    assert "1,073,741,824 items: k" in finding.message


def test_many_tensors_with_one_fault_give_one_finding():
    tensors = [described(f"{index:064}", offset=32 * index) for index in range(50)]
    (finding,) = netloupe.load(raw_gguf(tensors, data=bytes(1600))).findings
    assert "and 47 more" in finding.message
