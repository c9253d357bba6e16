import sys
import zipfile
from importlib import metadata

import pytest

from netloupe.formats.entry_points import entry_points, load_entry_point

DECLARATION = """
[toy.formats.more]
no = other:NO

[toy.formats]
# a comment
first = toy:FIRST
 second=toy.inner : Outer.SECOND [extra]

[console_scripts]
toy = toy:main
"""


def install(folder, name, text):
    (folder / name).mkdir(parents=True)
    (folder / name / "entry_points.txt").write_bytes(text.encode())


def as_python_finds(group):
    return sorted(entry.value for entry in metadata.entry_points(group=group))


@pytest.mark.parametrize("group", ["netloupe.formats", "console_scripts", "pytest11"])
def test_this_environment(group):
    assert sorted(entry_points(group)) == as_python_finds(group) != []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_earlier_of_two_versions_counts(tmp_path, monkeypatch, line_end):
    install(tmp_path / "new", "toy_format-2.dist-info", DECLARATION.replace("\n", line_end))
    install(tmp_path / "old", "Toy.Format-1.dist-info", "[toy.formats]\nold = toy:OLD\n")
    install(tmp_path / "old", "legacy.egg-info", "[toy.formats]\nlegacy = legacy:FORMAT\n")
    (tmp_path / "old" / "flat-1.egg-info").touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path / name) for name in ("absent", "new", "old")])
    expected = ["legacy:FORMAT", "toy.inner : Outer.SECOND [extra]", "toy:FIRST"]
    assert sorted(entry_points("toy.formats")) == expected


def test_a_package_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "app.pyz", "w") as archive:
        archive.writestr("toy-1.dist-info/entry_points.txt", DECLARATION)
        archive.writestr("toy-1.dist-info/METADATA", "Name: toy\n")
    monkeypatch.syspath_prepend(tmp_path / "app.pyz")
    assert len(entry_points("toy.formats")) == 2


@pytest.mark.parametrize("reference", ["json", "os.path:join", "pathlib : Path.cwd [extra]"])
def test_a_reference_names_what_it_does_for_python(reference):
    assert load_entry_point(reference) == metadata.EntryPoint("name", reference, "group").load()
