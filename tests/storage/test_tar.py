"""Our walk finds the entries that `tarfile` finds."""

import io
import shutil
import subprocess
import tarfile

import pytest

from netloupe.storage import BytesSource
from netloupe.storage.tar import tar_entries

DEEP = "模型 = 1/" * 12 + "net.param"


def ours(data):
    entries = tar_entries(BytesSource("net.tar", data))
    return {name.rstrip("/"): data[at : at + size] for name, at, size, is_plain_file in entries if is_plain_file}


def theirs(data):
    with tarfile.open(fileobj=io.BytesIO(data), encoding="utf-8") as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isreg() and not each.issparse()}


def add(archive, name, content=b"", **fields):
    entry = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **fields}.items():
        setattr(entry, key, value)
    archive.addfile(entry, io.BytesIO(content))


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_links_and_folders(form):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=form, encoding="utf-8", pax_headers={"comment": "a"}) as archive:
        add(archive, "folder", type=tarfile.DIRTYPE)
        add(archive, DEEP, b"x" * 513)
        add(archive, "link", type=tarfile.SYMTYPE, linkname="empty" if form == tarfile.USTAR_FORMAT else DEEP)
        add(archive, "empty")
        add(archive, "hard", type=tarfile.LNKTYPE, linkname="empty")
        add(archive, "last", b"y" * 512, pax_headers={"size": "512", "mtime": "1.5"})
    assert ours(file.getvalue()) == theirs(file.getvalue()) == {DEEP: b"x" * 513, "empty": b"", "last": b"y" * 512}


@pytest.mark.parametrize("form", [["--format=gnu"], *(["--posix", f"--sparse-version={v}"] for v in (0.0, 0.1, 1.0))])
def test_a_sparse_entry_of_gnu_tar_is_passed_over(tmp_path, form):
    if not shutil.which("tar") or b"GNU" not in subprocess.run(["tar", "--version"], capture_output=True).stdout:
        pytest.skip("needs GNU tar")
    with (tmp_path / "holes").open("wb") as file:
        for place in range(40):
            file.seek(place * 2**16)
            file.write(b"x")
    (tmp_path / "after").write_bytes(b"whole")
    command = ["tar", "--sparse", *form, "-cf", "-", "holes", "after"]
    data = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert ours(data) == theirs(data)
    assert ours(data)["after"] == b"whole"
