"""Every built-in format's folder has the form that docs/architecture.md describes."""

from pathlib import Path

import pytest

import netloupe.formats

FOLDERS = [path.parent for path in Path(netloupe.formats.__file__).parent.glob("*/__init__.py")]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_form_of_a_folder(folder):
    assert (folder / "detect.py").is_file()
    assert (folder / "reader.py").is_file()
    packages = [path.parent.name for path in folder.glob("*/__init__.py") if path.parent.name != "checks"]
    assert packages == (["lower"] if (folder / "operators.json").is_file() else [])
