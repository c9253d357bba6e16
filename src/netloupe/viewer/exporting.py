"""Export in every format, for scripts and for the page's menu. It lives here because HTML needs the viewer."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import PurePath
from types import MappingProxyType
from typing import TYPE_CHECKING

import msgspec

from netloupe.analysis.overlay import Overlay
from netloupe.model import Model
from netloupe.render import export as pictures
from netloupe.render.export import Format, Job, Options, format_named, plan, save
from netloupe.render.folding import Folds
from netloupe.storage.output import check_output
from netloupe.viewer.converting import ONNX, is_onnx, onnx_bytes, save_onnx
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol.scene import ExportParams
from netloupe.viewer.replies import Download, RequestError

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _to_html(job: Job) -> bytes:
    from netloupe.viewer.standalone import to_html

    return to_html(job)


FORMATS: Mapping[str, Format] = MappingProxyType({**pictures.FORMATS, "html": Format("text/html", _to_html)})
"""The export formats by file extension."""


def export(model: Model, path: str | os.PathLike[str], **options: Unpack[Options]) -> None:
    """Write a model's main graph to a file whose extension is .svg, .png, .pdf, .dot, .json, .html or .onnx.

    An .onnx file is the model converted, exactly or not at all. Its options are `opset`, `start` and `end`.

    Args:
        theme: "light" or "dark". Without it, a picture is light and an HTML file follows its reader's system.
        direction: "down" or "right".
        attributes, weights, names, everything: What cards show. Only weights are on by default.
        fold: "auto", "all", "open", "none", or the number of levels of groups to leave open.
        overlay: "macs", "parameters", "activations", "noise", or a file with a number for each layer.
        overlay_column: That file's column of numbers, by its header or its number from 1.
        start, end: The names of layers or values between which to export. In ONNX, the inputs and outputs.
        scale: A PNG's pixels for each unit of the picture.
        values: Whether an HTML file holds the values of the weights, beside their statistics.
        opset: The version of ONNX's operators. By default 17, a later one if needed, or an ONNX model's own.

    Raises:
        ModelError: An option does not fit, or the file can't be made. An existing one is then untouched.
    """
    if is_onnx(path):
        save_onnx(model, path, options)
        return
    format = format_named(path, FORMATS, [ONNX])
    check_output(path, model.files)
    job = plan(model, **options)
    if job.overlay and job.overlay.warning:
        warnings.warn(job.overlay.warning, stacklevel=2)
    save(job, path, format)


def download(call: Call[ExportParams]) -> Download:
    """Export the graph as the page now displays it."""
    request = call.params
    name = f"{PurePath(call.model.name).stem or 'model'}.{request.format}"
    if request.format == ONNX:
        return Download(name, onnx_bytes(call))
    if request.format not in FORMATS:
        raise RequestError(f"the format of an export is one of {', '.join([*FORMATS, ONNX])}")
    if request.overlay and len(request.overlay.numbers) != len(call.graph.nodes):
        raise RequestError("the overlay belongs to another graph")
    overlay = msgspec.convert(request.overlay, Overlay, from_attributes=True) if request.overlay else None
    job = Job(call.model, call.graph, request.options(request.folds or Folds()), request.theme, overlay)
    format = FORMATS[request.format]
    return Download(name, format.to_bytes(job), format.media_type)
