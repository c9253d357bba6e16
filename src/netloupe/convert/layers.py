"""Converting a graph layer by layer: binding each step's operands, rounding quantised results, and naming."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import chain

import onnx_ir as ir

from netloupe import ops
from netloupe.convert.emitter import Emitter, arrangement_of
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Codes, Computed, Const, Operand
from netloupe.convert.states import States
from netloupe.model import Fact, Node, Quantization, Tensor, Value
from netloupe.model.dtypes import bit_width, is_float, is_integer
from netloupe.model.facts import Table
from netloupe.model.shape import conflicts, element_count
from netloupe.ops import Lowered, Slot, Step
from netloupe.ops.control import Control

_ONLY_MOVE = (ops.Identity, ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Constant)
_FUSED_PRODUCTS = (ops.Conv, ops.Dense, ops.MatMul)
"""The operations that ONNX Runtime computes directly on quantised integers."""
_HELPERS = frozenset(
    ("Cast", "DequantizeLinear", "Flatten", "Pad", "QuantizeLinear", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
)
"""The ONNX operators that often only prepare a layer's operands, and so are the last choice to carry its name."""


@dataclasses.dataclass
class Shared:
    """The settings and state that all graphs of one conversion share."""

    quantizes_implicitly: bool
    defers_transposes: bool
    """Whether the model has channels-last layers, whose own Transposes may cancel those that ONNX needs."""
    value_names: Mapping[Value, str]
    """New names for the values whose name another value also has, as happens around an in-place layer."""
    has_unsigned_weights: bool = False
    states: States = dataclasses.field(default_factory=States)
    weights: dict[tuple[Tensor, str | None], Const] = dataclasses.field(default_factory=dict)


class LayerConverter:
    """Converts the layers of one graph, in one pass."""

    def __init__(self, out: Emitter, table: Table[Lowered], shared: Shared, is_setup: bool = False) -> None:
        self.out = out
        self.table = table
        self.shared = shared
        self.operands: dict[Value, Operand] = {}
        self._is_setup = is_setup
        self._lowered = Lowered()

    def bind(self, value: Value, x: Operand) -> None:
        """Record the operand of a value. Its shape is refined, since the file may state more than was inferred."""
        known = self.table.facts[value].shape
        if known is not None and known != x.fact.shape and isinstance(x, Computed):
            if conflicts(known, x.fact.shape):
                raise NotConvertibleError(f"the file states another shape for {value.name} than its inputs give")
            x = dataclasses.replace(x, fact=Fact(known, x.fact.dtype))
        self.operands[value] = x
        self.out.note_sizes(x)

    def operand(self, value: Value) -> Operand:
        if value in self.operands:
            x = self.operands[value]
            is_input = value.producer is not None and value.producer.kind == "input"
            if is_input and self.shared.quantizes_implicitly and value.quantization and not x.codes:
                x = self.operands[value] = self._as_stored(value, x)  # the runtime rounds the real numbers it is given
            return x
        if value.constant is None:
            cause = "it is not known what" if value.producer else "no layer says what"
            raise NotConvertibleError(f"{cause} {value.name} holds")
        is_real = self.shared.quantizes_implicitly and bool(value.quantization or value.constant.quantization)
        is_real = is_real or value.constant.dtype != value.stored_dtype == "float32"  # stored in fewer bits
        return self._weight(value.constant, value.name, "float32" if is_real else None, is_real)

    def _weight(self, tensor: Tensor, name: str, dtype: str | None, is_real: bool) -> Const:
        if (tensor, dtype) not in self.shared.weights:
            self.shared.weights[tensor, dtype] = Const.of_tensor(tensor, name, dtype, is_real)
        return self.shared.weights[tensor, dtype]

    def convert(self, node: Node) -> None:
        lowered, out = self.table.layers[node.index], self.out
        if lowered.inexact:
            raise NotConvertibleError(lowered.inexact)
        self._lowered, out.scope, out.layer_name = lowered, self, node.name or node.op
        first_node, codes = len(out.nodes), self._passed_codes(node, lowered)
        results: list[Sequence[Operand]] = []

        def resolve(slot: Slot) -> Operand:
            if slot.source == "step":
                return results[slot.index][slot.output]
            if slot.source == "weight":
                return self._weight_operand(node, slot)
            x = self.operand(node.inputs[slot.index])
            return x.with_codes(None, codes.dtype) if codes and isinstance(x, Computed) else x

        for step in lowered.steps:
            if known := _known_results(step):
                results.append(known)
                continue
            operands = [resolve(slot) if slot else None for slot in step.inputs]
            if self.shared.has_unsigned_weights and isinstance(step.op, _FUSED_PRODUCTS):
                x, weight = operands[:2]
                operands[1] = weight.unsigned() if x and x.codes and isinstance(weight, Const) else weight
            results.append(out.apply_all(step.op, *operands))
        outputs = {}
        for value, slot in zip(node.outputs, lowered.outputs, strict=False):
            if slot and not value.absent:
                x = resolve(slot)
                if isinstance(x, Computed) and not self.shared.defers_transposes and x.arrangement.order:
                    x = self._in_order(x)
                outputs[value] = (
                    x.with_codes(codes, "float32") if codes and isinstance(x, Computed) else self._as_stored(value, x)
                )
        self._name(node, out.nodes[first_node:], outputs)
        for value, x in outputs.items():
            self.bind(value, x)

    def _in_order(self, x: Computed) -> Computed:
        wanted = x.arrangement._replace(order=None)
        return dataclasses.replace(x, value=self.out.stored(x, wanted), arrangement=wanted)

    def _weight_operand(self, node: Node, slot: Slot) -> Operand:
        tensor = (node.stored_weights or self.table.weights[node])[slot.index]
        name = tensor.name if tensor.name != tensor.label else f"{node.name}/{tensor.label}"
        weight = self._weight(tensor, name, slot.dtype, is_real=is_float(slot.dtype))
        return self.out.reshaped(weight, slot.shape) if slot.shape is not None and None not in slot.shape else weight

    def _passed_codes(self, node: Node, lowered: Lowered) -> Codes | None:
        """The input's quantisation, if the layer only moves quantised elements and so needs no rounding."""
        x = self.operands.get(node.inputs[0]) if node.inputs else None
        if not isinstance(x, Computed) or not x.codes or x.codes.axis is not None:
            return None
        source = node.inputs[0]
        is_alike = all(
            v.quantization == source.quantization and v.stored_dtype == source.stored_dtype for v in node.outputs
        )
        reads_first = all(
            s is None or s.source == "step" or (s.source, s.index) == ("input", 0)
            for step in lowered.steps
            for s in step.inputs
        )
        return (
            x.codes
            if is_alike and reads_first and all(isinstance(step.op, _ONLY_MOVE) for step in lowered.steps)
            else None
        )

    def _as_stored(self, value: Value, x: Operand) -> Operand:
        """Cast or quantise a result to the type that the file states for it."""
        out, dtype = self.out, self.table.facts[value].dtype
        if not (self.shared.quantizes_implicitly and value.quantization):
            if isinstance(x, Computed) and x.codes:
                x = Computed(x.fact, out.read(x, x.arrangement), x.arrangement)
            # A variable's handle holds no numbers.
            return out.apply(ops.Cast(dtype), x) if dtype and dtype not in (x.fact.dtype, "resource") else x
        codes = codes_of(value, self.table.facts[value])
        if isinstance(x, Const) and x.codes and x.codes.equals(codes):
            return x
        x = out.apply(ops.Cast("float32"), x)
        (low, high), width = value.quantization.code_range, bit_width(codes.dtype) or 0
        if high - low + 1 < 2**width and (bounds := value.quantization.real_range):
            x = out.apply(ops.Clip(*bounds), x)
        own = arrangement_of(x)
        return Computed(x.fact, out.requantized("QuantizeLinear", out.read(x, own), codes, x, own), own, codes=codes)

    def _name(self, node: Node, made: Sequence[ir.Node], outputs: Mapping[Value, Operand]) -> None:
        out, own, named = self.out, set(made), set[ir.Value]()
        if made:
            working = [each for each in made if each not in out.size_arithmetic] or made
            own_types = {type(step.op).__name__ for step in self._lowered.steps}
            main = next(
                chain(
                    (each for each in working if each.op_type not in _HELPERS),
                    (each for each in working if each.op_type in own_types),
                    (each for each in reversed(working) if each.op_type != "QuantizeLinear"),
                    working,
                )
            )
            main.name = out.node_names.claim(node.name) if node.name else main.name
        for value, x in outputs.items():
            name = self.shared.value_names.get(value, value.name)
            if isinstance(x, Computed) and x.value.producer() in own and x.value not in named:
                named.add(x.value)
                x.value.name = out.value_names.claim(name)
                out.describe(
                    x.value,
                    Fact(self.table.facts[value].shape, x.codes.dtype if x.codes else x.fact.dtype),
                    x.arrangement,
                )
            elif isinstance(x, Computed) and not made and any(self._lowered.steps_of(ops.Transpose)):
                x.deferred_names = node.name, name
            elif isinstance(x, Const) and not x.name:
                x.name = name

    # The methods below implement `emitter.Scope`, for the operations that run subgraphs and keep variables.

    def run_body(
        self, emitter: Emitter, name: str, operands: Sequence[Operand | None], is_setup: bool = False
    ) -> list[Operand]:
        body, layer_name = dict(self._lowered.bodies)[name], emitter.layer_name
        inner = LayerConverter(emitter, body.table, self.shared, is_setup or self._is_setup)
        try:
            for value, x in zip(body.graph.inputs, operands, strict=True):
                if x is not None:
                    shape, dtype = body.table.facts[value].shape, body.table.facts[value].dtype
                    if dtype and is_integer(dtype) and is_integer(x.fact.dtype) and dtype != x.fact.dtype:
                        x = emitter.apply(ops.Cast(dtype), x)  # a loop's counter or condition, in the body's own type
                    is_single = shape is not None and element_count(shape) == 1 == element_count(x.fact.shape)
                    inner.bind(value, emitter.reshaped(x, shape or ()) if is_single else x)
            for node in body.graph.nodes:
                try:
                    inner.convert(node)
                except NotConvertibleError as error:
                    error.args = (f"inside it, {node.name}: {error}",)
                    raise
            return [inner.operand(value) for value in body.graph.outputs]
        finally:
            emitter.scope, emitter.layer_name = self, layer_name

    def read_state(self, emitter: Emitter, name: str, fact: Fact) -> Operand:
        return self.shared.states.read(emitter, name, fact)

    def write_state(self, emitter: Emitter, name: str, x: Operand, is_setup: bool = False) -> None:
        self.shared.states.write(emitter, name, x, is_setup or self._is_setup)


def codes_of(value: Value, fact: Fact) -> Codes:
    """The quantisation of a computed value. The file may state a float type for it, instead of an integer type."""
    quantization = value.quantization or Quantization()
    width = 8 if quantization.bits <= 8 else 16 if quantization.bits <= 16 else 32
    dtype = fact.dtype if is_integer(fact.dtype) else f"{'' if quantization.signed else 'u'}int{width}"
    codes = Codes.of(quantization, dtype, fact.shape)
    if codes is None or codes.dtype == "int32" or not (codes.scale > 0).all():
        raise NotConvertibleError(f"ONNX can't express how {value.name} is quantised")
    return codes


def _known_results(step: Step) -> list[Operand]:
    """A step's results as constants, if inference knows them all as integers, such as sizes. They need no nodes."""
    facts = [slot.fact for slot in step.outputs]
    if isinstance(step.op, ops.Identity | Control):
        return []
    if all(
        is_integer(fact.dtype) and fact.contents is not None and all(isinstance(item, int) for item in fact.contents)
        for fact in facts
    ):
        return [_known(fact) for fact in facts]
    return []


def _known(fact: Fact) -> Const:
    """A fact's contents as a constant. They stay in its fact, so that a range which it bounds has a known length."""
    const = Const.of(fact.contents, fact.dtype or "", [dim for dim in fact.shape or () if isinstance(dim, int)])
    return Const(Fact(fact.shape, fact.dtype, contents=fact.contents), const.load)
