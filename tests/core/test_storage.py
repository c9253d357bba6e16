import pytest

from netloupe import ModelError
from netloupe.storage import BytesSource, FileSource, LocalFolder
from netloupe.storage.output import replacing


def test_a_range_beyond_the_end_names_the_file_the_place_and_the_owner():
    with pytest.raises(ModelError, match=r"a\.bin: ends at byte 4, but layer conv needs 8 bytes from byte 2"):
        BytesSource("a.bin", b"abcd").slice(2, 8, "layer conv")


@pytest.mark.parametrize("content", [b"", b"y" * 200_001])
def test_a_file_that_changes_while_open_gives_an_error(tmp_path, content):
    path = tmp_path / "a.bin"
    path.write_bytes(b"x" * 200_000)
    source = FileSource(path)
    assert source.read(0, 2) == b"xx"
    path.write_bytes(content)
    with pytest.raises(ModelError, match="has changed since it was opened"):
        source.read(100_000, 2)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model" / "below").mkdir(parents=True)
    for name in ("secret", "model/net.param", "model/NET.BIN", "model/below/data"):
        (tmp_path / name).write_bytes(name.encode())
    return LocalFolder(tmp_path / "model" / "net.param")


def test_companions_are_found_below_the_model_and_in_any_case(folder):
    assert folder.open("net.bin").read() == b"model/NET.BIN"
    assert folder.open("below\\data").read() == folder.open("./below/../below/data").read() == b"model/below/data"


def test_no_name_leads_out_of_the_folder(folder, tmp_path):
    for name in ("../secret", "below/../../secret", "..\\secret", str(tmp_path / "secret"), "C:secret", "a\0b", ""):
        assert folder.open(name) is None


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this system lets no links be made")


def test_no_link_leads_out_of_the_folder(folder, tmp_path):
    link(tmp_path / "model" / "out", tmp_path / "secret")
    assert folder.open("out") is None


def test_links_into_the_folder_that_the_model_links_to_are_followed(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    for blob, name in (("1", "net.param"), ("2", "net.bin")):
        (tmp_path / "blobs" / blob).write_bytes(blob.encode())
        link(tmp_path / "snapshot" / name, tmp_path / "blobs" / blob)
    assert LocalFolder(tmp_path / "snapshot" / "net.param").open("net.bin").read() == b"2"


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def write_and_fail():
        with replacing(tmp_path / "out") as file:
            file.write(b"new")
            raise KeyError

    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(KeyError):
        write_and_fail()
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("out", b"old")]
