"""The stated limits on archives can be reached: the limit on items does not refuse an archive first."""

import gzip
import io
import random
import struct
import tarfile
import zipfile

import pytest

import netloupe
from netloupe import limits
from tests.robustness.samples import GAIN_NET, zipped

LONG_PATH = "data/calibration/images/train/" + "x" * 80 + "/{:06}.jpg"


def zip_with_extra_fields(files):
    """Info-ZIP and macOS add about as many bytes of times and owners to each entry."""
    entries = {zipfile.ZipInfo(name): content for name, content in files.items()}
    for entry in entries:
        entry.extra = struct.pack("<HH28x", 0x7875, 28)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)
    return file.getvalue()


def tar(files, format):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), 1_700_000_000.25  # pax gives a fraction a header of its own
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


PACKERS = {
    "zip": zipped,
    "zip with extra fields": zip_with_extra_fields,
    "gnu tar": lambda files: tar(files, tarfile.GNU_FORMAT),
    "pax tar.gz": lambda files: gzip.compress(tar(files, tarfile.PAX_FORMAT), 1),
}


def model_among(count, path="{}.txt"):
    return {path.format(n): b"x" for n in range(count - 1)} | {"net.param": GAIN_NET}


@pytest.fixture
def most_entries(monkeypatch):
    """Both limits are a fortieth of the real ones, so that the archives are quick to make."""
    for name in ("ARCHIVE_ENTRIES", "ITEMS"):
        limit = getattr(limits, name)
        monkeypatch.setattr(limits, name, limit._replace(most=limit.most // 40))
    return limits.ARCHIVE_ENTRIES.most


def test_a_zip_of_200_000_entries_opens():
    assert netloupe.load(zipped(model_among(200_000))).name == "net.param"


@pytest.mark.parametrize("path", ["{}.txt", LONG_PATH], ids=["short paths", "long paths"])
@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_the_limit_on_entries_is_the_one_that_refuses(most_entries, pack, path):
    assert netloupe.load(pack(model_among(most_entries, path))).name == "net.param"
    with pytest.raises(netloupe.ModelError, match="5,000 entries in an archive"):
        netloupe.load(pack(model_among(most_entries + 1, path)))


def test_the_entries_of_inner_archives_count_too(most_entries):
    inner = zipped({f"{n}.txt": b"" for n in range(most_entries // 2)})
    with pytest.raises(netloupe.ModelError, match="5,000 entries in an archive"):
        netloupe.load(zipped({"a.zip": inner, "b.zip": inner}))


def test_the_last_candidate_is_tried_among_many_folders(most_entries):
    others = {f"{n}/a.txt": b"x" for n in range(199)} | {f"x/y/z/{n}": b"" for n in range(4000)}
    assert netloupe.load(zipped(others | {"a/b/net": GAIN_NET})).name == "net"


def test_the_last_candidate_is_tried_after_large_ones():
    others = {f"{n}.json": random.Random(n).randbytes(2**16) for n in range(199)}
    assert netloupe.load(zipped(others | {"net": GAIN_NET})).name == "net"


def test_the_ratio_of_a_gzip_file_is_that_of_all_of_it(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_SLACK", limits.ARCHIVE_SLACK._replace(most=limits.MIB))
    files = {"zeros": bytes(4 * limits.MIB), "noise": random.Random(0).randbytes(100_000), "net.param": GAIN_NET}
    assert netloupe.load(gzip.compress(tar(files, tarfile.GNU_FORMAT))).name == "net.param"
