"""Passing each of PyTorch's containers to its reader."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.detect import container
from netloupe.model import Model


def read(context: Context) -> Model:
    form = container(context)
    if form is None:
        from netloupe.formats.pytorch.shards import read_index

        return read_index(context)
    if form == "flatbuffer":
        raise ModelError(
            f"{context.name}: is a PyTorch Mobile FlatBuffer, which is not read. "
            "Save the module with torch.jit.save, or without _use_flatbuffer."
        )
    archive = Archive(context.source) if form == "zip" else None
    if archive is not None:
        if "archive_format" in archive or "serialized_exported_program.json" in archive:
            if "data.pkl" in archive:
                raise ModelError(
                    f"{context.name}: is both an exported program and a file of torch.save, so one of them would go "
                    "unchecked. PyTorch writes no such file."
                )
            from netloupe.formats.pytorch import exported

            return exported.read(context, archive)
        if "constants.pkl" in archive:
            from netloupe.formats.pytorch import script

            return script.read(context, archive)
        if "data.pkl" not in archive and "model.json" in archive:
            raise ModelError(
                f"{context.name}: is TorchScript from PyTorch 1.2 or earlier (with a model.json), which is not read. "
                "Load it with PyTorch 1.3 to 1.13, and save it again."
            )
        if ".data/extern_modules" in archive and "data.pkl" not in archive:
            raise ModelError(
                f"{context.name}: is a torch.package, which holds Python code and is not read. "
                "Save the model's state_dict with torch.save, or its graph with torch.export.save."
            )
    from netloupe.formats.pytorch import saved

    return saved.read(context, archive)
