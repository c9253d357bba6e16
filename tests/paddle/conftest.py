import pytest

import netloupe


@pytest.fixture
def opened(tmp_path):
    """Writes files to a new folder, and opens the first or the one named. A program stands for its files."""
    folders = []

    def write_and_load(files, name=None, **options):
        files = files if isinstance(files, dict) else files.files()
        folders.append(tmp_path / f"model{len(folders)}")
        folders[-1].mkdir()
        for own, data in files.items():
            (folders[-1] / own).write_bytes(data)
        return netloupe.load(folders[-1] / (next(iter(files)) if name is None else name), **options)

    return write_and_load
