"""The quantisation operators of torch.export and ExecuTorch, which take plain integers, with scales as arguments."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import products, quantized
from netloupe.dialects.aten.arithmetic import as_tensor
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.lower.arguments import DTYPES, named_input, operand, required_parameter, sizes
from netloupe.dialects.aten.quantized import Groups, Scales
from netloupe.model import Dim, Fact
from netloupe.model.dtypes import integer_range, is_float, is_integer
from netloupe.ops import Activation, Builder, ChooseScale, Gather, Identity, Layer, MatMul, Slot, UnknownShapeError
from netloupe.ops.compose import cast, filled, reshape
from netloupe.ops.dims import exact_quotient, product
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

SCALE_NAMES = ("scale", "scales", "weight_scales")
ZERO_POINT_NAMES = ("zero_point", "zero_points", "weight_zero_points")
PACKED_BITS = {"quantized_decomposed::embedding_4bit": 4, "quantized_decomposed::embedding_2bit": 2}
_TILED = "its scales are for blocks of a form that is not supported"
_SMALLEST_NORMALS = {"float16": 2.0**-14}


def _slot(layer: Layer, graph: Builder, names: Sequence[str], dtype: str) -> Slot | None:
    """The argument that has one of these names. A plain number gets the type `dtype`."""
    given = next((each for each in (operand(layer, name) for name in names) if each is not None), None)
    return given if given is None or isinstance(given, Slot) else as_tensor(graph, given, dtype)


def _scales(layer: Layer, graph: Builder, x: Slot) -> Scales | None:
    """The layer's scales and zero points; `None` if the way they are grouped can't be expressed."""
    scale = _slot(layer, graph, SCALE_NAMES, "float32") or graph.scalar(layer.real("scale"), "float32")
    zero = _slot(layer, graph, ZERO_POINT_NAMES, "int64")
    groups: Groups | None = Groups()
    if layer.defines("axis") or layer.flag("per_row_fake_quant"):
        groups = Groups(layer.integer("axis" if layer.defines("axis") else "ch_axis"))
    elif layer.defines("block_size"):
        groups = quantized.groups_of_blocks(x.known_shape, sizes(layer, graph, "block_size"))
    elif layer.defines("group_size") or layer.op.endswith("_per_token"):
        groups = quantized.groups_along_rows(x.known_shape, layer.optional_integer("group_size"))
    elif layer.kind in ("embedding", "dense", "matmul"):
        groups = quantized.groups_of_table(x.known_shape, scale.known_shape)
    return None if groups is None else Scales(scale, zero if zero and zero.shape != (0,) else None, groups)


def _dtype(layer: Layer, names: Sequence[str], otherwise: str | None) -> str | None:
    return next((layer.choice(name, DTYPES) for name in names if layer.states(name)), otherwise)


def _code_range(layer: Layer, graph: Builder, dtype: str) -> tuple[int, int]:
    def bound(name: str, default: int) -> int:
        slot = named_input(layer, name)
        return (graph.integers(slot) or (default,))[0] if slot else layer.integer(name, default)

    low, high = integer_range(dtype)
    return bound("quant_min", low), bound("quant_max", high)


@lowers("quantize_codes")
def quantize(layer: Layer, graph: Builder) -> Slot:
    x, dtype = layer.input(), _dtype(layer, ("dtype", "output_dtype"), None)
    if dtype is None or not is_integer(dtype):
        return graph.opaque("its codes are not integers", [x], Fact(x.shape, dtype, x.fact.axes))[0]
    if (scales := _scales(layer, graph, x)) is None:
        return graph.opaque(_TILED, [x], like(x.fact, dtype))[0]
    return quantized.quantize(graph, x, scales, dtype, *_code_range(layer, graph, dtype))


def _real(layer: Layer, graph: Builder, codes: Slot) -> Slot:
    """Dequantise to float32. A stored weight already has its scales, and so arrives as real numbers."""
    layer.ignore("quant_min", "quant_max", "weight_quant_min", "weight_quant_max", "input_dtype")
    layer.inputs()
    if codes.dtype == "float32" and any(v.constant and v.constant.quantization for v in layer.node.inputs[:2]):
        layer.ignore(*SCALE_NAMES, *ZERO_POINT_NAMES, "axis", "block_size", "group_size")
        return codes
    if bits := PACKED_BITS.get(layer.op):
        shape = codes.shape and (*codes.shape[:-1], product((codes.shape[-1], 8 // bits)))
        return graph.opaque("its packed table or its scales are not stored", [codes], Fact(shape, "float32"))[0]
    if (scales := _scales(layer, graph, codes)) is None:
        return graph.opaque(_TILED, [codes], like(codes.fact, "float32"))[0]
    return quantized.dequantize(graph, codes, scales)


@lowers("dequantize_codes")
def dequantize(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("dtype")
    real = graph.add(Identity(), _real(layer, graph, layer.input()))
    return cast(graph, real, _dtype(layer, ("out_dtype", "output_dtype"), "float32"))


@lowers("embedding_of_codes")
def embedding(layer: Layer, graph: Builder) -> Slot:
    table, scale = _real(layer, graph, layer.input()), required_parameter(layer, "weight_scales")
    rows = graph.add(Gather(0), table, required_parameter(layer, "indices"))
    return cast(graph, rows, _dtype(layer, ("dtype",), scale.dtype))


@lowers("product_with_codes")
def product_with_codes(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    matrix = cast(graph, _real(layer, graph, layer.input(1)), x.dtype)
    y = products.linear(graph, x, matrix, None) if layer.kind == "dense" else graph.add(MatMul(), x, matrix)
    return cast(graph, y, _dtype(layer, ("dtype",), x.dtype))


@lowers("add_codes")
def add_codes(layer: Layer, graph: Builder) -> Slot:
    def scales(of: str) -> Scales:
        scale, zero = layer.real(f"{of}_scale"), layer.integer(f"{of}_zero_point")
        layer.ignore(f"{of}_quant_min", f"{of}_quant_max")
        return Scales(graph.scalar(scale, "float32"), as_tensor(graph, zero, "int64"))

    y = graph.binary("add", *(quantized.dequantize(graph, layer.input(i), scales(of)) for i, of in enumerate("ab")))
    y = graph.add(Activation("relu"), y) if OperatorExtra.of(layer.operator).activation else y
    dtype, low, high = layer.input().dtype, layer.integer("out_quant_min"), layer.integer("out_quant_max")
    if dtype is None:
        return graph.opaque("the type of its codes is not known", [y], Fact(y.shape))[0]
    return quantized.quantize(graph, y, scales("out"), dtype, low, high)


@lowers("fake_quantize")
def fake_quantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    def is_on(name: str, default: bool) -> bool:
        switch = named_input(layer, name)
        return any(graph.numbers(switch) or (default,)) if switch else default

    x, scales = layer.input(), _scales(layer, graph, layer.input())
    low, high = layer.integer("quant_min"), layer.integer("quant_max")
    layer.ignore("averaging_const", "ch_axis", "symmetric_quant")
    layer.inputs()  # the range observed so far is already in the scale
    if scales is None or is_on("observer_on", False):
        y = graph.opaque("its observer is on, so its scale changes with each run", [x], like(x.fact))[0]
    elif is_on("fake_quant_on", True) and is_on("fake_quant_enabled", True):
        y = quantized.fake_quantize(graph, x, scales, low, high)
    else:
        y = graph.add(Identity(), x)
    if layer.output_count < 2:
        return [y]
    return [y, *graph.opaque("its mask serves only for training", [x], like(x.fact, "bool"))]


@lowers("choose_scale")
def choose_scale(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dtype = layer.input(), _dtype(layer, ("dtype", "target_dtype"), None)
    if dtype is None or not is_integer(dtype):
        raise UnknownShapeError("its codes are not integers")
    low, high = _code_range(layer, graph, dtype)
    if layer.defines("block_size"):
        return _choose_by_block(layer, graph, x, low, high)
    shape: Sequence[Dim]
    types: tuple[str | None, str | None] = "float64", "int64"
    if layer.defines("eps"):
        op, shape = ChooseScale(None, low, high, layer.real("eps"), layer.op.endswith("_symmetric")), (1,)
    else:
        op, shape = ChooseScale((-1,), -128, 127, 2.0**-23), (*x.known_shape[:-1], 1)
    if layer.op.endswith("_per_token"):
        op, types = ChooseScale((-1,), -127, 127, 1e-5 / 127, True), ("float32", "float32")
    scale, zero = (reshape(graph, part, shape) for part in graph.add_all(op, x))
    if layer.op.endswith("_symmetric"):
        zero = filled(graph, shape, 128 if dtype == "uint8" else 0, "int64")
    return cast(graph, scale, types[0]), cast(graph, zero, types[1])


def _choose_by_block(layer: Layer, graph: Builder, x: Slot, low: int, high: int) -> Sequence[Slot]:
    blocks, shape = sizes(layer, graph, "block_size"), x.known_shape
    if len(blocks) != len(shape) or not all(blocks):
        raise UnknownShapeError("its block_size does not fit its input")
    counts = [1 if block == size else exact_quotient(size, block) for size, block in zip(shape, blocks, strict=True)]
    split: list[Dim] = []
    axes = []
    for count, block in zip(counts, blocks, strict=True):
        split += [count] if block == 1 else [block] if count == 1 else [count, block]
        axes += [] if block == 1 else [len(split) - 1]
    is_symmetric = layer.choice("mapping_type", {"ASYMMETRIC": False, "SYMMETRIC": True}, True)
    op = ChooseScale(
        tuple(axes) or None, low, high, layer.real("eps", _SMALLEST_NORMALS.get(x.dtype or "", 2.0**-126)), is_symmetric
    )
    scale, zero = graph.add_all(op, x if len(split) == len(shape) else reshape(graph, x, split))
    if layer.flag("keepdim"):
        scale, zero = reshape(graph, scale, counts), reshape(graph, zero, counts)
    real = x.dtype if is_float(x.dtype) else "float32"
    zero_dtype = _dtype(layer, ("zero_point_dtype",), real if is_symmetric else "int32")
    return cast(graph, scale, _dtype(layer, ("scale_dtype",), real)), cast(graph, zero, zero_dtype)
