"""Export as ONNX, for scripts, the command and the page's menu. The converter is imported only when it is needed."""

from __future__ import annotations

import copy
import io
import operator
import os
from pathlib import PurePath

from netloupe.errors import InputError, within_memory
from netloupe.model import Model
from netloupe.model.text import format_bytes
from netloupe.progress import Progress, no_progress
from netloupe.render.export.job import Options, as_names, check_names
from netloupe.storage.output import check_output
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol.scene import ExportParams
from netloupe.viewer.replies import RequestError

ONNX = "onnx"
ONNX_OPTIONS = ("opset", "start", "end")


def is_onnx(path: str | os.PathLike[str]) -> bool:
    return PurePath(path).suffix.lower() == f".{ONNX}"


def save_onnx(
    model: Model,
    path: str | os.PathLike[str],
    options: Options,
    progress: Progress | None = None,
) -> None:
    check_names(options)
    if misplaced := [name for name, value in options.items() if name not in ONNX_OPTIONS and value is not None]:
        raise InputError(f"{misplaced[0]} is not an option for an .onnx file. It has {', '.join(ONNX_OPTIONS)}.")
    opset = _whole_number(options.get("opset"))
    start, end = as_names(options.get("start") or ()), as_names(options.get("end") or ())
    check_output(path, model.files)

    from netloupe.convert.files import save
    from netloupe.convert.model import to_onnx

    wrap = progress or no_progress
    what = f"{model.name}: converting it"
    within_memory(lambda: save(to_onnx(model, opset, start, end, wrap), path, model.files, wrap), what)


def _whole_number(opset: int | None) -> int | None:
    try:
        return None if opset is None else operator.index(opset)
    except TypeError:
        raise InputError(f"opset is a whole number, not {opset!r}") from None


def onnx_bytes(call: Call[ExportParams]) -> bytes:
    """The displayed graph as an ONNX file, with the input sizes that are set."""
    from netloupe.convert.files import fits_one_file, write_one_file
    from netloupe.convert.model import to_onnx
    from netloupe.convert.refusal import RefusalError

    model = copy.copy(call.model)
    model.graph = call.graph
    try:
        converted = to_onnx(model)
    except RefusalError as error:
        lines = [error.heading, *(f"• {cause}" for cause in error.causes), *error.remedies]
        raise RequestError("\n".join(map(call.workspace.in_users_words, lines))) from None
    if not fits_one_file(converted):
        cause = f"its weights take {format_bytes(converted.large_bytes)}, and one ONNX file holds 2 GiB"
        raise RequestError(f"{model.name}: {cause}. The command netloupe export writes them to a second file.")
    file = io.BytesIO()
    write_one_file(converted, file)
    return file.getvalue()
