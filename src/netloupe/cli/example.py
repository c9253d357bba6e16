"""The example command."""

from __future__ import annotations

from pathlib import Path

import click

from netloupe.errors import ModelError
from netloupe.example import example_files
from netloupe.storage.output import replacing


@click.command("example", short_help="Write a small model to try the other commands on.")
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a small ncnn model, example.param and example.bin, to try the other commands on."""
    contents = {folder / name: content for name, content in example_files().items()}
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise ModelError(f"{path}: is there already, and is not the example. Choose another folder.")
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)
    click.echo(next(iter(contents)))
