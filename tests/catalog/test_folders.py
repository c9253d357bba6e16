"""Every built-in format's folder has the form that docs/architecture.md describes."""

from pathlib import Path

import pytest

import netloupe.formats

PACKAGES = Path(netloupe.formats.__file__).parent.glob("*/__init__.py")
FOLDERS = [path.parent for path in PACKAGES if "FORMAT = " in path.read_text()]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_form_of_a_folder(folder):
    assert (folder / "detect.py").is_file()
    assert (folder / "reader.py").is_file()
    has_catalog = (folder / "operators.json").is_file() or (folder / "operators").is_dir()
    assert any(path.is_dir() for path in folder.rglob("lower")) == has_catalog
