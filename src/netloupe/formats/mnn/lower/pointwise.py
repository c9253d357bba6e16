"""Operators that work element by element."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from netloupe.formats.mnn.lower.operands import from_truth, packed_only, truth
from netloupe.formats.mnn.schema import NHWC, runtime_type
from netloupe.model import Details, Node
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count
from netloupe.ops import (
    Activation,
    Binary,
    Builder,
    Clip,
    Identity,
    Layer,
    PRelu,
    ShapeError,
    Slot,
    Unary,
    UnknownShapeError,
    Where,
)
from netloupe.ops.compose import (
    BINARY_FUNCTIONS,
    UNARY_FORMULAS,
    UNARY_FUNCTIONS,
    binary_step,
    bitwise,
    cast,
    rectifier,
    round_as_in_c,
)
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_ACTIVATIONS = {
    "sigmoid": Activation("sigmoid"),
    "softplus": Activation("softplus"),
    "swish": Activation("swish"),
    "hard_swish": Activation("hard_swish", 1 / 6, 0.5),
}
_DT_BOOL = 10
_DEPEND_ON_PACKING = ("Scale", "PReLU", "Pooling3D", "GridSample", "LayerNorm", "ArgMax", "ArgMin")
_MAX_FOLLOWED = 64


_FORMULAS: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    **UNARY_FORMULAS,
    "round": round_as_in_c,
    "erfc": lambda graph, x: graph.binary("sub", 1, graph.add(Unary("erf"), x)),
}


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    x, kind = layer.input(), layer.kind
    if kind == "gelu":
        return graph.add(Activation("gelu_tanh" if layer.text("opType") == "GELU" else "gelu"), x)
    if kind in _FORMULAS:
        return _FORMULAS[kind](graph, x)
    if kind in UNARY_FUNCTIONS:
        return graph.add(Unary(UNARY_FUNCTIONS[kind]), x)
    if kind in _ACTIVATIONS:
        return graph.add(_ACTIVATIONS[kind], x)
    return graph.opaque("netloupe has no operation for its function", [x], like(x.fact))[0]


def _combined(layer: Layer, graph: Builder, a: Slot, b: Slot) -> Slot:
    kind, name = layer.kind, layer.text("opType", "")
    if name == "MOD" and is_float(a.dtype):
        return graph.binary("fmod", a, b)
    if name == "FLOORMOD" and not is_float(a.dtype):  # MNN's quotient of integers rounds toward zero
        return graph.binary("fmod", a, b)
    if kind == "or":
        return from_truth(graph, graph.binary("or", truth(graph, a), truth(graph, b)))
    if kind == "xor":
        return from_truth(graph, graph.binary("not_equal", a, b))
    if kind in BINARY_FUNCTIONS:
        y = graph.binary(BINARY_FUNCTIONS[kind], a, b)
        return from_truth(graph, y) if y.dtype == "bool" else y
    if kind.startswith("bitwise_"):
        return bitwise(graph, kind.removeprefix("bitwise_"), a, b)
    if kind == "bit_shift":
        return graph.binary("mul" if name == "LEFTSHIFT" else "floor_div", a, graph.binary("pow", 2, b))
    if kind == "swiglu":
        return graph.binary("mul", a, graph.add(Activation("swish"), b))
    return graph.opaque("MNN has no code for its function", [a, b], *Binary("add").infer(a.fact, b.fact).outputs)[0]


def _reaches_packed_reader(node: Node) -> bool:
    """Whether a layer that distinguishes NC4HW4 from NCHW may read this one's result before it is converted."""
    reached = [node]
    for layer in reached:
        for count, reader in enumerate(reader for value in layer.outputs for reader in value.consumers):
            if reader.op in _DEPEND_ON_PACKING or max(count, len(reached)) > _MAX_FOLLOWED:
                return True
            if reader.op not in ("ConvertTensor", "Shape") and reader not in reached:
                reached.append(reader)
    return False


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    a, b = layer.input(0), layer.input(1)
    if a.dtype and b.dtype and is_float(a.dtype) != is_float(b.dtype):
        details: Details = {"value": b.dtype, "expected": a.dtype}
        raise ShapeError(f"can't combine {a.dtype} with {b.dtype}", "type-mismatch", details=details)
    y = _combined(layer, graph, a, b)
    *formats, assumed = layer.texts("inputFormats") or [""]
    if len(formats) == 2 and len(y.shape or ()) > 2:
        # The result has the layout of the input with more axes, or of the first. A single number is not converted.
        taken, operand = formats[b.rank > a.rank], b if b.rank > a.rank else a
        if element_count(operand.shape) == 1 != element_count(y.shape):
            graph.inexact(f"MNN gives its result the layout {taken} without converting it")
        if taken != assumed and _reaches_packed_reader(layer.node):
            graph.inexact("the layout of its result is not known")
        if (taken == NHWC) != (assumed == NHWC):
            raise UnknownShapeError("the layout of its result is not known")
    return graph.add(Activation("relu"), y) if layer.choice("activationType", {0: False, 1: True}, False) else y


@lowers("eltwise")
def eltwise(layer: Layer, graph: Builder) -> Slot:
    """Eltwise. The only coefficients that MNN supports are 1 and 0, which pass the first input on."""
    parts, coefficients = layer.inputs(), layer.reals("coeff")
    y = graph.add(Binary(BINARY_FUNCTIONS.get(layer.kind, "add"), broadcasts=False), *parts)
    if layer.kind not in BINARY_FUNCTIONS:
        graph.inexact("MNN has no code for its function")
    if coefficients[:2] == (1, 0):
        return graph.add(Identity(), parts[0])
    if len(coefficients) > 1:
        details: Details = {"attribute": "coeff", "value": coefficients[:8]}
        graph.report(ShapeError("MNN has no code for its coefficients", "invalid-attribute", details=details))
    return y


@lowers("select")
def select(layer: Layer, graph: Builder) -> Slot:
    """Select. The runtime copies bits, so only a zero may have a different type from the result."""
    a, b = layer.input(1), layer.input(2)
    if a.dtype and b.dtype and a.dtype != b.dtype and set(b.fact.contents or (None,)) != {0}:
        graph.inexact("it chooses between values of two types")
    return graph.add(Where(), truth(graph, layer.input(0)), a, cast(graph, b, a.dtype))


@lowers("relu")
def relu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(rectifier(layer.real("slope")), layer.input())


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(layer.real("minValue"), layer.real("maxValue")), layer.input())


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x, count = layer.input(), layer.integer("slopeCount")
    if count != 1:
        packed_only(layer, graph)
    slope = layer.weight("slope", None if layer.has_weight("slope") else (count or size_along(x.shape, 1),))
    return graph.add(PRelu(None if slope.shape == (1,) else 1), x, slope)


@lowers("elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("elu", layer.real("alpha")), layer.input())


@lowers("selu")
def selu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("selu", layer.real("alpha"), layer.real("scale")), layer.input())


@lowers("threshold")
def threshold(layer: Layer, graph: Builder) -> Slot:
    return binary_step(graph, layer.input(), layer.real("alpha"))


@lowers("spatial_product")
def spatial_product(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("mul", layer.input(0), layer.input(1))


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    x, number = layer.input(), layer.integer("dstT")
    if number == _DT_BOOL:
        return from_truth(graph, truth(graph, x))
    if (dtype := runtime_type(number)) is None:
        raise ShapeError(f"MNN has no type {number}", "invalid-attribute", details={"attribute": "dstT"})
    return graph.add(Identity(), x) if dtype == x.dtype else cast(graph, x, dtype)


@lowers("cast_like")
def cast_like(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(Identity(), layer.input(0)), layer.input(1).dtype)


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [graph.add(Identity(), x) for x in layer.inputs()]


@lowers("constant")
def constant(layer: Layer, graph: Builder) -> Slot:
    if not layer.weight_labels:
        raise ShapeError("holds no tensor", "invalid-attribute")
    return layer.weight(0)
