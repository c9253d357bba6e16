"""Weight files: tensors end to end, each with its type and shape but without its name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe import advice, budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context, detection
from netloupe.formats.arrays import byte_count, checked_shape
from netloupe.formats.paddle.detect import FOLDER_PROGRAMS, file_kind
from netloupe.formats.paddle.program import DTYPES, Program
from netloupe.model import Code, Details, Finding, Node, RawData, Severity, Tensor, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.text import list_some, plural
from netloupe.storage import BytesSource, Source
from netloupe.wire.cursor import Cursor
from netloupe.wire.protobuf import Message

_MAX_DESCRIPTION = 1024
_MAX_OFFSET_LEVELS = 16


class Fault(NamedTuple):
    """What is wrong with the weights. It becomes a finding once it is known which layer has `tensor`."""

    code: Code
    message: str
    tensor: Tensor | None = None
    details: Details = {}
    severity: Severity = "error"

    def finding(self, owners: Mapping[Tensor, Node]) -> Finding:
        node = owners.get(self.tensor) if self.tensor else None
        return Finding(self.severity, self.code, self.message, node, self.details)


class NoTensorError(ModelError):
    """Raised for bytes that are not a tensor. Any other error from `next_tensor` means that the file ends early."""


def next_tensor(cursor: Cursor, name: str) -> Tensor:
    budget.spend(budget.TENSOR)
    cursor.what, start = f"tensor {name}", cursor.position
    refusal = NoTensorError(f"{cursor.source.name}: has no tensor at byte {start:,}")
    version, levels = cursor.number("I"), cursor.number("Q")
    if version or levels > _MAX_OFFSET_LEVELS:
        raise refusal
    for _ in range(levels):  # where its sequences begin
        cursor.skip(cursor.number("Q"))
    version, length = cursor.number("I"), cursor.number("I")
    if version or length > _MAX_DESCRIPTION:
        raise refusal
    stated = BytesSource(cursor.source.name, cursor.take(length))
    try:
        description = Message(stated)
        dtype, shape = DTYPES[description.integer(1, -1)], checked_shape(description.integers(2), stated.name)
    except LimitError:
        raise
    except (ModelError, KeyError):
        raise refusal from None
    return Tensor(name, shape, dtype, RawData(cursor.skip(byte_count(shape, dtype)), dtype))


def load_weights(context: Context, program: Program) -> tuple[dict[str, Tensor], list[Fault]]:
    """A program's weights by name, in the file's order. They have values only as far as the file matches them."""
    limits.TENSORS.check(len(program.weights), context.name)
    declared = {name: program.variables[variable] for variable, name in program.weights.items()}
    tensors = {name: Tensor(name, *declared[name], role="constant") for name in sorted(declared)}
    stem, is_folder = context.stem(".pdmodel"), context.name.lower() in FOLDER_PROGRAMS
    names = [f"{stem}.pdiparams", f"{stem}.params", *(("__params__", "params") if is_folder else ())]
    source = context.weights or context.companion(*names, f"{stem}.pdparams")
    if source is not None:
        return tensors, _read_any(context, source, list(tensors.values()))
    if is_folder and (files := {name: file for name in tensors if (file := context.companion(name))}):
        return tensors, list(_read_each(files, tensors, context.name))
    lacking = "no weight file is" if is_folder else f"{names[0]} is not"
    message = f"{lacking} beside the model, so weights have shapes but no values. {advice.NAME_WEIGHTS}"
    return tensors, [Fault("weights-missing", message, severity="warning")] if tensors else []


def _read_any(context: Context, source: Source, tensors: Sequence[Tensor]) -> list[Fault]:
    if file_kind(Context(source)) != "state_dict":
        return _read_file(source, tensors, context.name)
    from netloupe.formats.paddle.state_dict import fill_from_state_dicts

    optimizer = context.companion(f"{context.stem()}.pdopt")
    return fill_from_state_dicts([source, optimizer] if optimizer else [source], tensors, context.name)


def _read_file(source: Source, tensors: Sequence[Tensor], model: str) -> list[Fault]:
    if (source.size or tensors) and (cause := detection.failed_download(Context(source))):
        return [Fault("weight-file-damaged", f"{source.name}: {cause}")]
    fault = _walk(source, tensors, model)
    return [fault] if fault else []


def _walk(source: Source, tensors: Sequence[Tensor], model: str) -> Fault | None:
    """Read the tensors in order. They have no names, so once one is out of place, none can be trusted."""
    cursor, question, fault = Cursor(source), f"Is it the weight file of {model}?", None
    found: list[Tensor] = []
    for tensor in tensors:
        try:
            found.append(next_tensor(cursor, tensor.name))
        except LimitError:
            raise
        except NoTensorError as error:
            code: Code = "weight-file-damaged" if found else "weight-file-mismatch"
            fault = Fault(code, f"{error}, where {tensor.name} should begin. {question}", tensor)
            break
        except ModelError:
            lost = len(tensors) - len(found)
            others = f" and {plural(lost - 1, 'more tensor')}" if lost > 1 else ""
            cause = f"{source.name}: ends at byte {source.size:,}, before the values of {tensor.name}{others}"
            details: Details = {"value": source.size, "unit": "bytes", "count": lost}
            message = f"{cause}. Is it cut short, or not the weight file of {model}?"
            fault = Fault("weight-file-short", message, tensor, details)
            break
        if fault := mismatch(source, tensor, found[-1], model):
            return fault
    if fault is None and (spare := source.size - cursor.position):
        details = {"value": source.size, "expected": cursor.position, "unit": "bytes", "count": spare}
        cause = f"{source.name}: has {plural(spare, 'byte')} after the last weight"
        fault = Fault("weight-file-long", f"{cause}. {question}", tensors[-1] if tensors else None, details)
    for tensor, stored in zip(tensors, found, strict=False):
        adopt(tensor, stored)
    return fault


def mismatch(source: Source, tensor: Tensor, stored: Tensor, model: str) -> Fault | None:
    """A fault if a stored tensor differs from its declaration.

    Paddle's tools often declare a single number where they store a vector of scales, and Paddle trusts the file, so
    that is allowed.
    """
    declared, shape = tensor.shape, stored.shape or ()
    if declared is None or None in declared or (tensor.size in (0, 1) and len(declared) <= 1 >= len(shape)):
        return None
    sizes = [size for size in shape if size != 1]
    details: Details = {"tensor": tensor.name, "shape": shape, "expected_shape": declared}
    if sizes != [size for size in declared if size != 1]:
        what, has, needs = "shape", format_shape(shape), format_shape(declared)
    elif len(sizes) > 1 and stored.dtype != tensor.dtype and is_float(stored.dtype) and is_float(tensor.dtype):
        what, has, needs = "type", str(stored.dtype), str(tensor.dtype)
        details = {"tensor": tensor.name, "value": has, "expected": needs}
    else:
        return None
    cause = f"{source.name}: holds a tensor of {what} {has} in the place of {tensor.name}, whose {what} is {needs}"
    return Fault("weight-file-mismatch", f"{cause}. Is it the weight file of {model}?", tensor, details)


def adopt(tensor: Tensor, stored: Tensor) -> None:
    tensor.shape, tensor.dtype, tensor.data = stored.shape, stored.dtype, stored.data


def _read_each(files: Mapping[str, Source], tensors: Mapping[str, Tensor], model: str) -> Iterator[Fault]:
    """Read the old folder layout, with a file for each weight. Only one fault of each kind is reported."""
    faults = [fault for name, file in files.items() for fault in _read_file(file, [tensors[name]], model)]
    for code in dict.fromkeys(fault.code for fault in faults):
        first, *others = (fault for fault in faults if fault.code == code)
        more = f" The same goes for {plural(len(others), 'more file')}." if others else ""
        yield first._replace(message=first.message + more)
    if lacking := [name for name in tensors if name not in files]:
        message = f"the folder has no file for {list_some(lacking)}. Is its download complete?"
        yield Fault("weights-missing", message, tensors[lacking[0]], {"count": len(lacking), "total": len(tensors)})
