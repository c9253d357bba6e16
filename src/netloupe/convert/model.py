"""A whole model, or a part of it, as an ONNX model that has passed ONNX's own check."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import onnx
import onnx_ir as ir
from google.protobuf.message import Error as ProtobufError  # type: ignore[import-untyped]

from netloupe.collector import collector_paused
from netloupe.convert.assembly import Assembly
from netloupe.convert.copying import copy_part, original_of, own_opset
from netloupe.convert.deferred import DeferredModel, all_nodes
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.faults import Faults
from netloupe.convert.opsets import USUAL_OPSET, check_opset, is_available
from netloupe.convert.part import Part, select_part
from netloupe.convert.refusal import Refused, ends_before, needed_opset, refusal
from netloupe.convert.sizes import infer_part, require_input_ranks
from netloupe.errors import ModelError
from netloupe.model import Model, Node
from netloupe.model.facts import Table
from netloupe.ops import Lowered
from netloupe.progress import Progress, no_progress

_UNCHECKED_DOMAIN = "netloupe.unchecked"
_LONGEST_COMPLAINT = 400


def to_onnx(
    model: Model,
    opset: int | None = None,
    start: Sequence[str] = (),
    end: Sequence[str] = (),
    progress: Progress = no_progress,
) -> DeferredModel:
    """Convert a model, or the part from `start` to `end`.

    Without `opset`, an ONNX model keeps its own. Other formats get `USUAL_OPSET`, or the oldest later one that they
    need.
    """
    if model.semantics is None:
        raise ModelError(f"{model.name}: holds weights but no graph, so there is nothing to convert.")
    with explaining_protobuf(model), collector_paused():
        return _Conversion(model, opset, start, progress).convert(end)


@contextlib.contextmanager
def explaining_protobuf(model: Model) -> Iterator[None]:
    """Turn the errors of ONNX's libraries, for a model that they can't serialise, into a `ModelError`."""
    try:
        yield
    except (ProtobufError, ir.serde.SerdeError, UnicodeError) as error:
        cause = error
        while cause.__cause__:
            cause = cause.__cause__
        raise ModelError(f"{model.name}: can't be put into ONNX's file format: {_short(cause)}") from error


def assemble(
    model: Model,
    part: Part,
    table: Table[Lowered],
    faults: Mapping[Node, str],
    opset: int | None = None,
    progress: Progress = no_progress,
    is_for_run: bool = False,
) -> tuple[ir.Model | None, Refused]:
    """Convert a part. Returns the model, or `None` and the refused layers. Without `opset`, it is raised as needed."""
    tried = opset or USUAL_OPSET
    while True:
        assembly = Assembly(model, part, table, tried, is_for_run)
        assembled = assembly.run(faults, progress)
        needed = needed_opset(assembly.refused)
        if opset or needed <= tried or not is_available(needed):
            return assembled, dict(sorted(assembly.refused.items(), key=lambda item: item[0].index))
        tried = needed


class _Conversion:
    def __init__(self, model: Model, opset: int | None, start: Sequence[str], progress: Progress) -> None:
        self._model, self._opset, self._start, self._progress = model, opset, start, progress
        self._original = original_of(model)
        self._copies = self._original is not None and opset in (None, own_opset(self._original))
        if opset is not None and not self._copies:
            check_opset(opset)

    def convert(self, end: Sequence[str]) -> DeferredModel:
        part = select_part(self._model.graph, self._start, end)
        if not part.outputs:
            raise ModelError(f"{self._model.name}: has no outputs, so there is nothing to convert.")
        converted, table, refused = self._attempt(part)
        if converted is not None:
            return converted
        ends = ends_before(part, table, refused)
        raise refusal(self._model.name, part, table, refused, ends if ends and self._works(ends) else ())

    def _works(self, end: Sequence[str]) -> bool:
        """Whether the part up to `end` converts. A cut is suggested only after it has been tried."""
        with contextlib.suppress(ModelError):
            return self._attempt(select_part(self._model.graph, self._start, end))[0] is not None
        return False

    def _attempt(self, part: Part) -> tuple[DeferredModel | None, Table[Lowered], Refused]:
        model = self._model
        faults = Faults(model, part)
        if self._original and self._copies:
            refused: Refused = {node: NotConvertibleError(fault) for node, fault in faults.of_layers.items()}
            copy = None if refused else self._checked(copy_part(model, self._original, part))
            return copy, part.graph.analyse(), refused
        table = infer_part(model, part)
        require_input_ranks(model, part, table)
        assembled, refused = assemble(model, part, table, faults.of_layers, self._opset, self._progress)
        if assembled is None:
            return None, table, {node: refused[node] for node in refused if node not in faults.unread} or refused
        converted = DeferredModel.of(assembled)
        if self._original:
            converted.proto.metadata_props.extend(onnx.ModelProto.FromString(self._original.model()).metadata_props)
        return self._checked(converted), table, {}

    def _checked(self, converted: DeferredModel) -> DeferredModel:
        try:
            onnx.checker.check_model(_for_checking(converted.proto) if self._copies else converted.proto, True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError) as error:
            cause = f"the result would not be valid ONNX, so nothing is written: {_short(error)}"
            raise ModelError(f"{self._model.name}: {cause}") from None
        return converted


def _for_checking(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A copy for the checker, with ONNX Runtime's extra operators moved from ONNX's domain to an unchecked one."""
    checked = onnx.ModelProto()
    checked.CopyFrom(proto)
    for node in all_nodes(checked):
        if not node.domain and not onnx.defs.has(str(node.op_type)):
            node.domain = _UNCHECKED_DOMAIN
    for owner in (checked, *checked.functions) if checked.opset_import else ():
        owner.opset_import.add(domain=_UNCHECKED_DOMAIN, version=1)
    return checked


def _short(error: BaseException) -> str:
    return " ".join(str(error).split())[:_LONGEST_COMPLAINT]
