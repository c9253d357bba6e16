"""Classifies a layer's tensors as inputs, outputs, weights, biases and sizes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping

from netloupe import ops
from netloupe.analysis.check.profile.logic import Unknown
from netloupe.analysis.check.profile.tensors import Operand
from netloupe.catalog import kinds
from netloupe.errors import ModelError
from netloupe.inference import lowering_of
from netloupe.model import Node, Quantization, Shape, Value

_ROLES: Mapping[str | None, str] = {
    None: "input",
    "weight": "weight",
    "bias": "bias",
    "slope": "slope",
    "shape": "size_input",
}
_WITH_PARAMETERS = {"convolution", "deconvolution", *kinds.RECURRENT, *kinds.NORMALIZATIONS, "dense"}
_CLAMPS = ("relu", "relu6", "clip")
_ON_IMAGES = (ops.Conv, ops.ConvTranspose, ops.Pool, ops.AdaptivePool, ops.DepthToSpace, ops.SpaceToDepth)
_MAX_SCALES = 2**20


class Operands:
    def __init__(self, constants: Container[Value], *, sees_codes: bool, free_batch: int | None) -> None:
        """`constants` are the values that are computed before the model runs.

        With `sees_codes`, a value next to a quantiser stands for its integer codes, as in a QDQ model.
        """
        self._constants = constants
        self._sees_codes = sees_codes
        self._free_batch = free_batch

    def of(self, node: Node) -> list[Operand]:
        layouts = _image_layouts(node)
        found = [self._operand(role, value, layouts.get(value, "")) for role, value in self._roles(node)]
        found += [self._operand("output", value) for value in node.outputs if not value.absent]
        read = {value.constant for value in node.inputs}
        if not node.subgraphs:
            found += [
                Operand(each.role, each.name, each.shape, each.dtype, each.axes, each.quantization, True, each)
                for each in node.weights
                if each.role in ("weight", "bias", "slope") and each not in read
            ]
        return found

    def _is_constant(self, value: Value) -> bool:
        return value.constant is not None or value in self._constants

    def _roles(self, node: Node) -> Iterator[tuple[str, Value]]:
        for index, value in enumerate(node.inputs):
            port = node.operator.input_port(index) if node.operator else None
            # In formats that store weights in the layer, an input that replaces one has a name but no role.
            by_name = port.name if port and port.name in _ROLES else None
            role = _ROLES.get(port.role if port and port.role else by_name)
            # A port's role says what a constant there would be. In most layers, a computed value there is data.
            if port and port.role in ("weight", "bias", "scale", "constant"):
                is_data = node.kind not in _WITH_PARAMETERS and not self._is_constant(value)
                role = "input" if is_data or node.kind in kinds.BINARY else role
            if role and not value.absent:
                yield role, value

    def _operand(self, role: str, value: Value, axes: str = "") -> Operand:
        fact, graph = value.fact, value.graph
        quantizer = quantizer_of(value) if self._sees_codes else None
        codes = value
        if quantizer:
            codes = quantizer.outputs[0] if quantizer.kind == "quantize" else quantizer.inputs[0]
        is_stale = value.given_shape is not None or (graph is not None and value in graph.table.resized)
        return Operand(
            role,
            value.name,
            self._with_batch(fact.shape),
            codes.dtype,
            fact.axes or axes,
            _quantization(quantizer) if quantizer else value.quantization,
            self._is_constant(value),
            codes.constant,
            None if is_stale else self._with_batch(value.stored_shape),
            f"the shape of its {role} is not known ({value.unknown})" if value.unknown else "",
        )

    def _with_batch(self, shape: Shape | None) -> Shape | None:
        return (self._free_batch, *shape[1:]) if self._free_batch and shape and not isinstance(shape[0], int) else shape


def _image_layouts(node: Node) -> dict[Value, str]:
    """The layouts that a layer's operations assume of its inputs, for inputs whose own axes have no names."""
    steps = lowering_of(node).steps
    images = ((step.inputs[0], step.op.layout) for step in steps if isinstance(step.op, _ON_IMAGES))
    return {node.inputs[slot.index]: layout for slot, layout in images if slot and slot.source == "input"}


def quantizer_of(value: Value) -> Node | None:
    """The layer that dequantised a value, or that quantises it, perhaps after a ReLU."""
    if value.producer and value.producer.kind == "dequantize" and value.producer.inputs:
        return value.producer
    readers = value.consumers
    if len(readers) == 1 and readers[0].kind in _CLAMPS and readers[0].outputs and readers[0].inputs[0] is value:
        value = readers[0].outputs[0]
        readers = value.consumers
    is_coded = readers and all(each.kind == "quantize" and each.outputs and each.inputs[0] is value for each in readers)
    return readers[0] if is_coded else None


def _quantization(quantizer: Node) -> Quantization | Unknown:
    parts = [value.constant for value in quantizer.inputs[1:3] if not value.absent]
    try:
        numbers = [part.read(0, _MAX_SCALES).tolist() for part in parts if part]
    except ModelError as error:
        return Unknown(str(error))
    if not parts or len(numbers) < len(parts):
        return Unknown(f"the scales of {quantizer.name} are not stored")
    return Quantization(*numbers)
