import struct

import pytest
from flatbuffers import flexbuffers as oracle
from hypothesis import given
from hypothesis import strategies as st

from netloupe.errors import LimitError, ModelError
from netloupe.storage import BytesSource
from netloupe.wire import flexbuffers
from netloupe.wire.flatbuffers import FlatBuffer
from tests.storage.counting import Counting
from tests.wire.flat import flat

SAMPLE = {
    0: ("b", -3),
    1: ("Q", 2**63 + 1),
    3: ("d", 0.1),
    4: "naïve 层",
    5: ["a", "", "c"],
    6: ("i", [1, -2, 3]),
    7: {0: ("f", 1.5)},
    8: [{0: "x"}, {}],
    9: b"\1\2\3",
}
EXPECTED = [-3, 2**63 + 1, 7, 0.1, "naïve 层", ["a", "", "c"], (1, -2, 3), 1.5, ["x", ""], b"\1\2\3"]


def root(data):
    return FlatBuffer(BytesSource("x.fb", data)).root()


def read_sample(data):
    table = root(data)
    child, blob = table.table(7), table.blob(9)
    return [
        *(table.scalar(0, "b"), table.scalar(1, "Q"), table.scalar(2, "i", 7), table.scalar(3, "d")),
        *(table.string(4), table.strings(5), table.numbers(6, "i"), child and child.scalar(0, "f")),
        *([item.string(0) for item in table.tables(8)], blob and blob.read()),
    ]


def test_reads_what_the_flatbuffers_package_wrote():
    assert read_sample(flat(SAMPLE)) == EXPECTED
    assert read_sample(flat({})) == [0, 0, 7, 0, "", [], (), None, [], None]


def test_values_may_cross_pages():
    rows = [(f"name {index}" * (index % 7), (index, -index)) for index in range(3000)]
    table = root(flat({0: [{0: name, 1: ("q", numbers)} for name, numbers in rows]}))
    assert [(row.string(0), row.numbers(1, "q")) for row in table.tables(0)] == rows


def test_a_blob_is_not_read():
    source = Counting("x.fb", flat({0: bytes(5_000_000), 1: "after"}))
    table = FlatBuffer(source).root()
    assert (table.blob(0).size, table.string(1)) == (5_000_000, "after")
    assert source.fetched < 100_000


def test_a_wide_blob_has_a_64_bit_reference_and_length():
    data = struct.pack("<IHHHxxiQQ", 12, 6, 12, 4, 8, 8, 2) + b"hi"
    assert root(data).blob(0, wide=True).read() == b"hi"


def test_shared_tables_cannot_multiply_work():
    table = {}
    for _ in range(40):
        table = {0: [table, table]}
    waiting = [root(flat(table))]

    def walk():
        while waiting:
            waiting.extend(waiting.pop().tables(0))

    with pytest.raises(ModelError, match="repeats itself"):
        walk()


def test_a_cut_buffer_names_the_place():
    data = flat({0: [{0: "some text"}]})
    with pytest.raises(ModelError, match=r"x.fb: ends at byte \d+, but layer 0 needs"):
        root(data[:-6]).tables(0, "layer")[0].string(0)


def refusals(read, data):
    count = 0
    for position in range(len(data)):
        for changed in (data[:position], *(data[:position] + bytes([b]) + data[position + 1 :] for b in (0, 37, 255))):
            try:
                read(changed)
            except ModelError:
                count += 1
    return count


def test_a_damaged_flatbuffer_gives_values_or_a_model_error():
    assert refusals(read_sample, flat(SAMPLE)) > 100


def decode(data):
    return flexbuffers.decode(BytesSource("options", bytes(data)))


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, width=32)
trees = st.recursive(
    scalars | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc_", max_size=5), inner),
    max_leaves=20,
)


@given(trees)
def test_flexbuffers_reads_what_the_package_wrote(value):
    assert decode(oracle.Dumps(value)) == value


def test_flexbuffers_typed_and_indirect_values():
    builder = oracle.Builder()
    with builder.Vector():
        builder.TypedVectorFromElements([1, -70_000])
        builder.TypedVectorFromElements([True, False])
        builder.FixedTypedVectorFromElements([0.5, 1.5, 2.5])
        builder.IndirectInt(-5)
        builder.IndirectFloat(0.1)
        builder.UInt(2**64 - 1)
    assert decode(builder.Finish()) == [[1, -70_000], [True, False], [0.5, 1.5, 2.5], -5, 0.1, 2**64 - 1]


def test_a_flexbuffer_that_holds_itself_is_refused():
    data = bytes([2, 0, 1, 40, 40, 4, 40, 1])
    with pytest.raises(ModelError, match="more values than bytes"):
        decode(data)
    with pytest.raises(LimitError, match="nesting"):
        decode(bytes(1000) + data)


def test_a_damaged_flexbuffer_gives_values_or_a_model_error():
    assert refusals(decode, bytes(oracle.Dumps({"a": [1, 2.5, "x"], "b": {"c": b"yz"}}))) > 50
