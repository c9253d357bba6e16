"""LevelDB's tables, and Snappy by its format description."""

import pytest

from netloupe import ModelError
from netloupe.storage import BytesSource
from netloupe.wire.leveldb_table import entries
from netloupe.wire.snappy import decompress
from tests.tensorflow.builders import snappy_literal, table

ITEMS = {b"": b"header", **{f"layer/{index:03}".encode(): bytes([index]) * index for index in range(20)}}


@pytest.mark.parametrize(
    ("packed", "expected"),
    [
        (b"\x00", b""),
        (b"\x07\x08xab\x01\x02", b"xababab"),
        (b"\x06\x08abc\x0a\x03\x00", b"abcabc"),
        (b"\x05\x08abc\x07\x03\x00\x00\x00", b"abcab"),
        (b"\x41\x00a\xfe\x01\x00", b"a" * 65),
        (b"\x84\x02\xf0\xff" + bytes(range(256)) + b"\x21\x00", bytes(range(256)) + bytes(range(4))),
    ],
)
def test_literals_and_each_kind_of_copy(packed, expected):
    assert decompress(BytesSource("f", packed), "a block") == expected


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (b"\x05\x00a\x01\x02", "before its start"),
        (b"\x05\x00a\x01\x00", "before its start"),
        (b"\xff\xff\xff\xff\x0f\x00a", "does not unpack to its 4,294,967,295 bytes"),
        (b"\x01\x04ab", "does not unpack"),
        (b"\x05\x10ab", "cut short"),
    ],
)
def test_damaged_snappy(packed, cause):
    with pytest.raises(ModelError, match=cause):
        decompress(BytesSource("f", packed), "a block")


@pytest.mark.parametrize("compress", [None, snappy_literal])
def test_keys_are_whole_across_blocks(compress):
    found = entries(BytesSource("f", table(ITEMS, compress=compress)))
    assert {key: value.read() for key, value in found} == ITEMS


def test_a_table_without_its_end():
    with pytest.raises(ModelError, match="f: ends at byte 100 without a table's footer"):
        list(entries(BytesSource("f", table(ITEMS)[:100])))
