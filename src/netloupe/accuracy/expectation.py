"""The noise to expect at a measuring point, given the storage types of the layers that compute it."""

from __future__ import annotations

import math
from typing import Literal

from netloupe.accuracy.points import Part, Point
from netloupe.accuracy.ranges import Range
from netloupe.accuracy.storage import (
    Storage,
    code_noise,
    float_noise,
    max_weight_noise,
    reads_input,
    rounding_steps,
    weight_noise,
)
from netloupe.catalog import kinds
from netloupe.model import Node, Quantization, Value
from netloupe.model.dtypes import is_integer

SATURATING = frozenset(("softmax", "log_softmax", "sigmoid", "hard_sigmoid", "tanh"))
NON_COMPUTING = kinds.CONVERSIONS | kinds.PASS_THROUGH | kinds.RESHAPES | {"permute", "input", "output", "constant"}
"""The kinds of layers that pass all their numbers on, at most rearranged or converted."""
_DYNAMIC_BITS = 8


class Expectation:
    """The sources of noise in the layers that compute one point, in both models."""

    def __init__(self, point: Point) -> None:
        self._point = point
        self.output_ranges = [Range(codes, "left") for codes in _distinct(point.left.ranges)]
        counterpart = self.output_ranges[-1] if self.output_ranges else None
        for codes in _distinct(point.right.ranges):
            self.output_ranges.append(Range(codes, "right"))
            self.output_ranges[-1].counterpart = counterpart
        nodes = [*point.left_part.nodes, *point.right_part.nodes]
        saturates = any(node.kind in SATURATING or node.activation in SATURATING for node in nodes)
        for each in self.output_ranges:
            is_reference = each.side == "left" and bool(point.right.ranges)
            each.is_fixed = is_reference or (saturates and max(map(abs, each.bounds)) <= 1.01)
        self.input_ranges: list[tuple[Point, Range]] = []
        """The quantised ranges to which the layers round their inputs, each with that input's point."""
        self.quantizes_dynamically = False
        """Whether a layer may quantise its input dynamically, with a range taken from that input."""
        self.float_noise = 0.0
        """The noise of float weights and arithmetic, relative to the signal's power. It scales with each number."""
        self.code_noise = 0.0
        """The relative noise of quantised weights and intermediate values. It is the same for all numbers."""
        self._add_part(point.left_part, point.left, "left")
        self._add_part(point.right_part, point.right, "right")
        # Weights that agree exactly were not rounded, and a changed weight is not explained by its storage.
        compared = point.match.weights if point.match else ()
        weighted = sum(node.kind in kinds.PRODUCTS for node in point.right_part.nodes)
        if weighted > 1 or not compared or any(math.isfinite(e.snr) and not e.is_changed for e in compared):
            tensors = dict.fromkeys(each for node in nodes for each in node.weights if each.role != "quantization")
            # With a dump, the weight file may be missing, and the weights' type unknown. Assume float16 then.
            self.float_noise += sum(float_noise(each.dtype or "float16") for each in tensors)
            self.code_noise += sum(min(weight_noise(each), max_weight_noise(each)) for each in tensors)

    def _add_part(self, part: Part, end: Storage, side: Literal["left", "right"]) -> None:
        values = {*end.values, *(value for node in part.nodes for value in node.outputs)}
        types = max(float_noise(value.dtype) for value in values)
        layers = sum(node.kind not in NON_COMPUTING for node in part.nodes)
        self.float_noise += max(types, float_noise("float32") * end.holds_real_numbers) * max(layers, 1) / 2
        origins: dict[Value, Point] = {getattr(source, side).value: source for source in part.sources}
        for node in part.nodes:
            origin = origins.get(node.inputs[0]) if node.inputs else None
            if origin and node.kind in NON_COMPUTING:
                origins.update(dict.fromkeys(node.outputs, origin))
            for codes in _inner_codes(node, end):
                if origin is None or not (
                    node.kind in NON_COMPUTING or codes not in [v.quantization for v in node.outputs]
                ):
                    self.code_noise += code_noise(codes.bits if codes else _DYNAMIC_BITS)
                elif codes is None:
                    self.quantizes_dynamically = True
                elif codes.real_range and codes not in getattr(origin, side).ranges:
                    self.input_ranges.append((origin, Range(codes, side, is_inner=True)))
            if _may_quantize_dynamically(node):
                self.quantizes_dynamically = True

    @property
    def ranges(self) -> list[Range]:
        return [*self.output_ranges, *(each for _, each in self.input_ranges)]

    def input_noise(self, source: Point, largest: float) -> float:
        """The noise that the layers add to an input by rounding it, given its largest magnitude."""
        own = [each for origin, each in self.input_ranges if origin is source]
        noise = sum(each.fitting_step**2 / 12 + each.allowed_clipping_noise for each in own)
        step = math.ldexp(largest, 1 - _DYNAMIC_BITS) if self.quantizes_dynamically else 0.0
        return noise + step * step / 12


def _distinct(ranges: list[Quantization]) -> list[Quantization]:
    return list({codes.real_range: codes for codes in ranges}.values())


def _inner_codes(node: Node, end: Storage) -> list[Quantization | None]:
    """The quantisations inside a layer, except the measured value's own. `None` stands for one with no stored scale."""
    varying = any(value.constant is None and not value.absent for value in node.inputs)
    found: list[Quantization | None] = []
    if node.kind != "quantize":
        found += [codes for step, codes in rounding_steps(node) if reads_input(step)]
    for value in node.outputs[:1] if varying else ():
        if value not in end.values and is_integer(value.dtype) and (value.quantization or node.kind == "quantize"):
            found.append(value.quantization)
    return found


def _may_quantize_dynamically(node: Node) -> bool:
    """Whether a layer has quantised weights and a float input, which runtimes often quantise dynamically."""
    if node.kind not in kinds.PRODUCTS or not node.inputs or any(reads_input(step) for step, _ in rounding_steps(node)):
        return False
    producer = node.inputs[0].producer
    is_rounded = is_integer(node.inputs[0].dtype) or (producer is not None and producer.kind == "dequantize")
    return not is_rounded and any(tensor.quantization or tensor.dtype == "int8" for tensor in node.weights)
