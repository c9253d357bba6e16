"""Convolution and pooling, with the channels first. Padding that ONNX's attributes can't express becomes a Pad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from msgspec.structs import replace

from netloupe import ops
from netloupe.convert.emit.norms import vector
from netloupe.convert.emitter import Emits, Emitter, Result, Written
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Arrangement, Computed, Operand
from netloupe.model import Dim
from netloupe.model.dtypes import integer_range, is_float
from netloupe.ops import Window
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.ops.shapes import spatial_indices, spatial_sizes

emits = Emits()

_MAX_ADAPTIVE_SIZE = 256


def _attributes(windows: Sequence[Window]) -> dict[str, Any]:
    """ONNX's attributes for these windows. An attribute that has its default is `None`, so it is not written."""
    pads = [window.pad_before for window in windows] + [window.pad_after for window in windows]
    strides, dilations = [window.stride for window in windows], [window.dilation for window in windows]
    return {
        "kernel_shape": [window.kernel for window in windows],
        "strides": strides if max(strides, default=1) > 1 else None,
        "dilations": dilations if max(dilations, default=1) > 1 else None,
        "pads": pads if any(pads) else None,
        "auto_pad": f"SAME_{windows[0].same.upper()}" if windows and windows[0].same else None,
    }


def _rounding_down(window: Window, size: Dim) -> Window:
    """An equivalent window with explicit padding and floor rounding, as far as `size` is known."""
    window = window.with_explicit_padding(size)
    if window.same or window.rounding == "floor":
        return window
    if isinstance(size, int) and isinstance(length := window.output_size(size), int):
        needed = (length - 1) * window.stride + window.reach - size - window.pad_before
        is_enough = needed <= window.pad_after < needed + window.stride
        return replace(window, pad_after=window.pad_after if is_enough else needed, rounding="floor")
    if window.rounding == "truncate":
        return replace(window, rounding="floor")
    # The last window starts inside the input if it extends past the input by less than its own length.
    beyond = window.pad_after + window.stride - 1
    return replace(
        window,
        pad_after=min(beyond, window.reach - 1) if window.rounding == "ceil_inside" else beyond,
        rounding="floor",
    )


def _needs_no_pad(windows: Sequence[Window]) -> bool:
    """Whether ONNX's attributes can express the padding. ONNX Runtime has no "same" padding with dilation."""
    if any(window.same for window in windows):
        return all(
            window.same == windows[0].same and window.dilation == 1 and window.kernel >= window.stride
            for window in windows
        )
    return all(min(window.pad_before, window.pad_after) >= 0 for window in windows)


def _pad_amounts(window: Window, size: Dim) -> tuple[Dim, Dim]:
    if not window.same:
        return window.pad_before, window.pad_after
    if window.reach == 1:
        return 0, 0
    if window.reach < window.stride:
        raise NotConvertibleError('its "same" padding depends on a size that is free')
    covered = total((product((window.output_size(size), window.stride)), window.reach - window.stride))
    padding = difference(covered, size)
    smaller = quotient(padding, 2)
    larger = difference(padding, smaller)
    return (smaller, larger) if window.same == "upper" else (larger, smaller)


def _padded(out: Emitter, x: Operand, layout: str, amounts: Sequence[tuple[Dim, Dim]], value: float = 0) -> Operand:
    by_axis = dict(zip(spatial_indices(layout), amounts, strict=True))
    return out.apply(ops.Pad(tuple(by_axis.get(axis, (0, 0)) for axis in range(len(layout))), value=value), x)


def _pad_separately(
    out: Emitter, x: Operand, layout: str, windows: Sequence[Window], value: float
) -> tuple[Operand, list[Window]]:
    """Move the windows' padding into a separate Pad. Returns the padded input and the windows without padding."""
    amounts = list(map(_pad_amounts, windows, _sizes(x, layout)))
    return _padded(out, x, layout, amounts, value), [Window(w.kernel, w.stride, w.dilation) for w in windows]


def _crop_separately(out: Emitter, x: Operand, layout: str, windows: Sequence[Window]) -> tuple[Operand, list[Window]]:
    """Apply negative padding as a separate crop. Returns the cropped input and the windows without it."""
    x = _padded(out, x, layout, [(min(w.pad_before, 0), min(w.pad_after, 0)) for w in windows])
    return x, [replace(w, pad_before=max(w.pad_before, 0), pad_after=max(w.pad_after, 0)) for w in windows]


def _sizes(x: Operand, layout: str) -> Sequence[Dim]:
    return spatial_sizes(x.fact.shape or (None,) * len(layout), layout)


def _kernel(out: Emitter, kernel: Operand, layout: str, leading: str) -> ir.Value:
    order = (*map(layout.index, leading), *spatial_indices(layout))
    return out.read(out.apply(ops.Transpose(order), kernel))


def _bias(
    out: Emitter, op: ops.Conv | ops.ConvTranspose, x: Operand, kernel: Operand, bias: Operand | None
) -> ir.Value | None:
    filters = product(
        (kernel.shape[op.kernel_layout.index("o")], op.groups if isinstance(op, ops.ConvTranspose) else 1)
    )
    return vector(out, bias, filters, 0, x.dtype) if bias else None


@emits(ops.Conv)
def conv(out: Emitter, op: ops.Conv, x: Operand, kernel: Operand, bias: Operand | None = None) -> Result:
    if not is_float(x.dtype):
        raise NotConvertibleError(f"ONNX has no convolution of {x.dtype} without scales")
    windows = list(map(_rounding_down, op.windows, _sizes(x, op.layout)))
    if op.pad_value or not _needs_no_pad(windows):
        x, windows = _pad_separately(out, x, op.layout, windows, op.pad_value)
    wanted = Arrangement.channels_first(op.layout)
    inputs = out.read(x, wanted), _kernel(out, kernel, op.kernel_layout, "oi"), _bias(out, op, x, kernel, bias)
    return Written(
        out.node("Conv", *inputs, **_attributes(windows), group=op.groups if op.groups > 1 else None), wanted
    )


@emits(ops.ConvTranspose)
def conv_transpose(
    out: Emitter, op: ops.ConvTranspose, x: Operand, kernel: Operand, bias: Operand | None = None
) -> Result:
    windows, extras, zeros = [], [], []
    for window, extra in zip(op.windows, op.output_padding or [0] * len(op.windows), strict=True):
        before, after = window.pad_before, window.pad_after
        if window.same:
            cut = window.reach + extra - window.stride
            before = max(cut, 0) // 2 if window.same == "upper" else max(cut - cut // 2, 0)
            after = cut - before
        if after < 0 or not 0 <= extra < window.stride:  # only after - extra affects the result
            after, extra = max(after - extra, 0), max(extra - after, 0)
        kept = min(extra, window.stride - 1)
        windows.append(Window(window.kernel, window.stride, window.dilation, max(before, 0), after))
        extras.append(kept)
        zeros.append((max(-before, 0), extra - kept))
    grows, wanted = any(map(any, zeros)), Arrangement.channels_first(op.layout)
    inputs = (
        out.read(x, wanted),
        _kernel(out, kernel, op.kernel_layout, "io"),
        None if grows else _bias(out, op, x, kernel, bias),
    )
    attributes = _attributes(windows) | {
        "group": op.groups if op.groups > 1 else None,
        "output_padding": extras if any(extras) else None,
    }
    fact = out.facts_of(replace(op, windows=tuple(windows), output_padding=tuple(extras)), x, kernel)[0]
    result: Operand = Computed(fact, out.node("ConvTranspose", *inputs, **attributes), wanted)
    if grows:
        result = out.apply(ops.ChannelAffine(op.layout.index("c")), _padded(out, result, op.layout, zeros), None, bias)
    return result


@emits(ops.Pool)
def pool(out: Emitter, op: ops.Pool, x: Operand) -> Result:
    sizes = _sizes(x, op.layout)
    stated = list(map(Window.with_explicit_padding, op.windows, sizes))
    if all(
        w.kernel == size and w.dilation == 1 and not (w.pad_before or w.pad_after)
        for w, size in zip(stated, sizes, strict=True)
    ):
        return out.apply(ops.AdaptivePool(op.function, (1,) * len(sizes), op.layout), x)
    windows = list(map(_rounding_down, stated, sizes))
    hangs_over = any(window.pad_after > own.pad_after for window, own in zip(windows, stated, strict=True))
    counts_padding = op.function == "average" and op.divisor != "input"
    if counts_padding and op.divisor == "padded" and hangs_over:
        # The average counts the stated padding but not what rounding up adds, so only the former becomes a Pad.
        x = _padded(out, x, op.layout, list(map(_pad_amounts, stated, sizes)))
        rests = [w.pad_after - own.pad_after for w, own in zip(windows, stated, strict=True)]
        inner = tuple(Window(w.kernel, w.stride, w.dilation, 0, rest) for w, rest in zip(windows, rests, strict=True))
        return out.apply(ops.Pool("average", inner, op.layout), x)
    rounds_up = (
        hangs_over
        and not counts_padding
        and op.function in ("max", "average")
        and all(map(_is_ceil_mode, stated, sizes))
    )
    x, windows = _crop_separately(out, x, op.layout, stated if rounds_up else windows)
    if not _needs_no_pad(windows) or any(max(w.pad_before, w.pad_after) >= w.kernel for w in windows):
        if op.function == "average" and not counts_padding:
            if any(window.same for window in windows):
                raise NotConvertibleError('its "same" padding depends on a size that is free')
            raise NotConvertibleError("it averages over a window that may lie wholly in its padding")
        lowest = _lowest_float(x.dtype) if is_float(x.dtype) else integer_range(x.dtype)[0]
        x, windows = _pad_separately(out, x, op.layout, windows, lowest if op.function == "max" else 0)
    attributes = _attributes(windows) | {"ceil_mode": int(rounds_up) or None}
    if attributes["dilations"] and op.function != "max":
        out.require(19, "dilated pooling")
    attributes |= {"count_include_pad": 1} if counts_padding else _norm_order(op.function)
    wanted = Arrangement.channels_first(op.layout)
    return Written(out.node(_POOLS[op.function], out.read(x, wanted), **attributes), wanted)


_POOLS = {"max": "MaxPool", "average": "AveragePool", "l1": "LpPool", "l2": "LpPool"}


def _lowest_float(dtype: str) -> float:
    """The value to pad a max pool with. It is finite, as in the runtimes, so a window over only padding is too."""
    return float(np.finfo(dtype).min) if dtype in ("float16", "float32", "float64") else -np.inf


def _norm_order(function: str) -> dict[str, Any]:
    return {"p": int(function[1])} if function in ("l1", "l2") else {}


def _is_ceil_mode(window: Window, size: Dim) -> bool:
    """Whether ONNX's ceil_mode gives this window in every opset. Some drop a last window that starts outside."""
    if window.same or window.rounding not in ("ceil", "ceil_inside") or min(window.pad_before, window.pad_after) < 0:
        return False
    lengths = {replace(window, rounding=rounding).output_size(size) for rounding in ("ceil", "ceil_inside")}
    return len(lengths) == 1 and None not in lengths


@emits(ops.AdaptivePool)
def adaptive_pool(out: Emitter, op: ops.AdaptivePool, x: Operand) -> Result:
    if op.is_global:
        wanted = Arrangement.channels_first(op.layout)
        return Written(
            out.node(f"Global{_POOLS[op.function]}", out.read(x, wanted), **_norm_order(op.function)), wanted
        )
    kernels, uneven = [], []
    for axis, size, count in zip(spatial_indices(op.layout), _sizes(x, op.layout), op.sizes, strict=True):
        if size == count:
            kernels.append(1)
        elif not (isinstance(size, int) and isinstance(count, int)) and count != 1:
            raise NotConvertibleError("its windows depend on a size that is free")
        elif isinstance(size, int) and isinstance(count, int) and count and size % count == 0:
            kernels.append(size // count)
        else:
            kernels.append(1)
            uneven.append((axis, size, count))
    if max(kernels) > 1:
        x = out.apply(ops.Pool(op.function, tuple(Window(kernel, kernel) for kernel in kernels), op.layout), x)
    for axis, size, count in uneven:
        reduce = ops.Reduce("mean" if op.function == "average" else op.function, (axis,), keeps_axes=True)
        if not isinstance(size, int) or not isinstance(count, int):
            x = out.apply(reduce, x)
            continue
        if not 0 < count <= _MAX_ADAPTIVE_SIZE:
            raise NotConvertibleError(f"it has {count:,} windows of uneven sizes along one axis")
        spans = (ops.Span(axis, i * size // count, -(-(i + 1) * size // count)) for i in range(count))
        x = out.apply(ops.Concat(axis), *(out.apply(reduce, out.apply(ops.Slice((span,)), x)) for span in spans))
    return x
