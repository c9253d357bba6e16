"""One array, or a ZIP file of them. Arrays of Python objects are listed, never unpickled."""

from __future__ import annotations

from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.arrays import array_data, byte_count, checked_shape
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Finding, Model, Tensor
from netloupe.storage import Source
from netloupe.wire import npy
from netloupe.wire.zip import ZipArchive


def holds_only_arrays(source: Source) -> bool:
    try:
        return all(name.endswith(".npy") for name in ZipArchive(source).entries)
    except ModelError:  # claim the file, so that the reader can report where it is cut short
        return True


def read(context: Context) -> Model:
    findings: list[Finding] = []
    if context.head.startswith(npy.MAGIC):
        tensor = _tensor(context.stem(), context.source, findings)
        return weights_model("npy", context.name, [tensor], version="one array", findings=findings)
    archive = ZipArchive(context.source)
    tensors = []
    for entry in archive.entries:
        name = entry.removesuffix(".npy")
        try:
            tensors.append(_tensor(name, archive.open(entry), findings))
        except LimitError:
            raise
        except ModelError as error:
            tensors.append(Tensor(name, None))
            findings.append(Finding("error", "damaged-file", str(error)))
    return weights_model("npy", context.name, tensors, version="archive", findings=findings)


def _tensor(name: str, source: Source, findings: list[Finding]) -> Tensor:
    header = npy.read_header(source)
    place = f"{source.name}: array {name}"
    shape, dtype = checked_shape(header.shape, place), npy.dtype_name(header.code)
    tensor = Tensor(name, shape, dtype)
    if dtype is None:
        is_pickled = header.code.lstrip("|").startswith("O")
        held = "pickled Python objects" if is_pickled else f"no plain numbers (type {header.code or 'record'})"
        findings.append(Finding("warning", "weights-missing", f"{place} holds {held}, so its values are not read"))
        tensor.shape = None if is_pickled else shape  # an object may hold any number of weights
    elif header.data_start + byte_count(shape, dtype) > source.size:
        findings += cut_short(source, [name])
    else:
        values = source.slice(header.data_start, byte_count(shape, dtype))
        big_endian = header.code.startswith(">")
        tensor.data = array_data(values, dtype, shape, place, big_endian=big_endian, is_fortran=header.is_fortran)
    return tensor
