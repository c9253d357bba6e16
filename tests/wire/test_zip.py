import io
import random
import struct
import zipfile

import pytest

from netloupe.errors import LimitError, ModelError
from netloupe.storage import BytesSource
from netloupe.wire.zip import ZipArchive, first_entry_name, is_zip

FILES = {"a.bin": bytes(range(256)) * 9, "dir/权重": b"weights", "empty": b""}


def pack(files, method=zipfile.ZIP_STORED, comment=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        archive.comment = comment
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def contents(data):
    archive = ZipArchive(BytesSource("x.zip", data))
    return {name: archive.open(name).read() for name in archive.entries}


def patched(data, offset_in_directory, form, value):
    data = bytearray(data)
    struct.pack_into(form, data, data.index(b"PK\1\2") + offset_in_directory, value)
    return bytes(data)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("prefix", [b"", b"other bytes first"])
@pytest.mark.parametrize("zip64", [False, True])
def test_reads_what_zipfile_wrote(method, prefix, zip64, monkeypatch):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5)
    data = pack({"dir/": b"", **FILES}, method, b"a comment")
    assert (b"PK\6\6" in data) == zip64
    assert contents(prefix + data) == FILES


def test_a_wrong_checksum_is_passed_over():
    assert contents(patched(pack(FILES), 16, "<I", 0)) == FILES


def test_a_deflated_entry_is_read_at_any_place():
    rng = random.Random(0)
    data = b"".join(rng.randbytes(50) * 40 for _ in range(10_000))
    entry = ZipArchive(BytesSource("x.zip", pack({"big": data}, zipfile.ZIP_DEFLATED))).open("big")
    for _ in range(25):
        offset = rng.randrange(len(data))
        length = min(rng.randrange(600_000), len(data) - offset)
        assert entry.read(offset, length) == data[offset : offset + length]
    assert entry.read() == data


def test_a_cut_archive_is_recognised_and_refused():
    data = pack(FILES)[:100]
    assert is_zip(data)
    assert first_entry_name(data) == "a.bin"
    with pytest.raises(ModelError, match=r"ends at byte 100 .* cut short"):
        contents(data)


@pytest.mark.parametrize(
    ("offset", "form", "value", "error", "message"),
    [
        (8, "<H", 1, ModelError, "a.bin is encrypted"),
        (10, "<H", 14, ModelError, "method 14"),
        (20, "<I", 10**9, ModelError, "entry a.bin needs 1,000,000,000 bytes"),
        (24, "<I", 10**6, ModelError, "unpacks to less"),
        (24, "<I", 2**32 - 2, LimitError, "expansion"),
        (42, "<I", 3, ModelError, "no header at byte 3"),
    ],
)
def test_a_bad_entry_is_named(offset, form, value, error, message):
    with pytest.raises(error, match=message):
        contents(patched(pack(FILES, zipfile.ZIP_DEFLATED), offset, form, value))


def test_a_changed_byte_gives_contents_or_a_model_error():
    data = pack(FILES, zipfile.ZIP_DEFLATED)
    refused = 0
    for position in range(len(data)):
        try:
            contents(data[:position] + b"\xff" + data[position + 1 :])
        except ModelError:
            refused += 1
    assert 0 < refused < len(data)
