"""Convolution and pooling: operations that slide a window over an image.

A `layout` has a letter for each axis of the image, as in "nchw", "chw" or "nwc": see `shapes.image_layout`.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.ops.dims import ceil_quotient, differs, per_group, product, quotient, total
from netloupe.ops.errors import ShapeError
from netloupe.ops.norms import weight_problem
from netloupe.ops.op import Inferred, Op, image
from netloupe.ops.shapes import image_shape, spatial_sizes, with_rank

Rounding = Literal["floor", "ceil", "ceil_inside", "truncate"]


class Window(Struct, frozen=True):
    """How a window slides along one axis. Negative padding crops."""

    kernel: int
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0
    rounding: Rounding = "floor"
    """How to treat a last window that extends past the padded end.

    `floor` drops it. `ceil` keeps it. `ceil_inside` keeps it unless it starts after the input. `truncate` is like
    `floor`, but leaves one window even if the first does not fit, as C's division does.
    """
    same: Literal["upper", "lower"] | None = None
    """Padding that makes the output ceil(size / stride). If it is odd, `upper` pads more after, and `lower` before."""

    def __post_init__(self) -> None:
        if self.kernel < 1 or self.stride < 1 or self.dilation < 1:
            settings = f"kernel {self.kernel}, stride {self.stride} and dilation {self.dilation}"
            details: Details = {"value": (self.kernel, self.stride, self.dilation), "minimum": 1}
            raise ShapeError(f"{settings} must all be at least 1", "invalid-attribute", details=details)

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def with_explicit_padding(self, size: Dim) -> Window:
        """This window with "same" padding turned into explicit amounts, if they can be known."""
        if self.same is None or not (isinstance(size, int) or self.stride == 1):
            return self
        last_step = (size - 1) % self.stride + 1 if isinstance(size, int) else 1
        padding = max(self.reach - last_step, 0)
        before = padding // 2 if self.same == "upper" else padding - padding // 2
        return replace(self, pad_before=before, pad_after=padding - before, rounding="floor", same=None)

    def output_size(self, size: Dim) -> Dim:
        """The output length for an input axis of this size."""
        if self.same:
            return ceil_quotient(size, self.stride)
        room = total((size, self.pad_before + self.pad_after - self.reach))
        if not isinstance(size, int) or not isinstance(room, int):
            if self.rounding == "ceil_inside" and self.reach - self.pad_after < self.stride:
                return None
            rounds_up = self.rounding in ("ceil", "ceil_inside")
            return total(((ceil_quotient if rounds_up else quotient)(room, self.stride), 1))
        rounds_up = self.rounding != "floor" and (self.rounding != "truncate" or room < 0)
        steps = -(-room // self.stride) if rounds_up else room // self.stride
        if steps < 0:
            message = f"a window of {self.reach} does not fit an axis of {size}. Is the input too small?"
            raise ShapeError(message, "window-too-large", details={"value": self.reach, "size": size})
        return steps + 1 - (self.rounding == "ceil_inside" and steps * self.stride >= size + self.pad_before)

    def transposed_size(self, size: Dim, output_padding: int = 0) -> Dim:
        """The length of an axis after a transposed convolution."""
        if self.same:
            return product((size, self.stride))
        growth = self.reach - self.stride + output_padding - self.pad_before - self.pad_after
        length = total((product((size, self.stride)), growth))
        if isinstance(length, int) and length < 1:
            details: Details = {"size": size}
            raise ShapeError(f"its padding leaves nothing of an axis of {size}", "window-too-large", details=details)
        return length


def _kernel_shape(kernel: Fact, layout: str, windows: tuple[Window, ...]) -> Shape:
    if kernel.shape is not None and len(kernel.shape) != len(layout):
        details: Details = {"shape": kernel.shape, "value": len(kernel.shape), "expected": len(layout), "unit": "axes"}
        message = f"its weight is {format_shape(kernel.shape)}, but needs {len(layout)} axes"
        raise ShapeError(message, "weight-shape", details=details)
    shape, sizes = with_rank(kernel.shape, len(layout)), tuple(window.kernel for window in windows)
    if conflicts(spatial_sizes(shape, layout), sizes):
        message = f"its weight is {format_shape(shape)}, but its kernel is {format_shape(sizes)}"
        raise ShapeError(message, "weight-shape", details={"shape": shape, "other_shape": sizes})
    return shape


def _channels_problem(channels: Dim, taken: Dim, filters: Dim, groups: int, bias: Fact | None) -> ShapeError | None:
    try:
        per_group(channels, groups)
        per_group(filters, groups, "output channels")
    except ShapeError as error:
        return error
    return weight_problem("weight", taken, channels, "input channels") or bias_problem(bias, filters)


def bias_problem(bias: Fact | None, outputs: Dim) -> ShapeError | None:
    size = element_count(bias.shape) if bias else None
    if size == 1 or not differs(size, outputs):
        return None
    details: Details = {"tensor": "bias", "value": size, "expected": outputs, "unit": "values"}
    message = f"its bias has {size:,} values, but it has {outputs:,} output channels"
    return ShapeError(message, "weight-shape", details=details)


def _batch(shape: Shape, layout: str) -> Dim:
    return shape[layout.index("n")] if "n" in layout else 1


class Conv(Op, frozen=True):
    """A convolution, which may be grouped, depthwise, 1-D or 3-D. The bias is a vector or a single number."""

    windows: tuple[Window, ...]
    groups: int
    layout: str
    kernel_layout: str
    """The kernel's axes, such as "oihw": `o` is all output channels, and `i` the input channels of one group."""
    pad_value: float = 0.0

    def infer(self, x: Fact, kernel: Fact, bias: Fact | None = None) -> Inferred:
        shape, weight = with_rank(x.shape, len(self.layout)), _kernel_shape(kernel, self.kernel_layout, self.windows)
        channels = shape[self.layout.index("c")]
        filters, each = (weight[self.kernel_layout.index(letter)] for letter in "oi")
        sizes = list(map(Window.output_size, self.windows, spatial_sizes(shape, self.layout)))
        problem = _channels_problem(channels, product((each, self.groups)), filters, self.groups, bias)
        macs = None
        if not problem:
            each = each if isinstance(each, int) else quotient(channels, self.groups)
            macs = product((filters, each, *(w.kernel for w in self.windows), _batch(shape, self.layout), *sizes))
        return Inferred([image(x, image_shape(self.layout, shape, filters, sizes), self.layout)], macs, problem)


class ConvTranspose(Op, frozen=True):
    """A transposed convolution. Padding crops the full result, and negative padding adds zeros before the bias."""

    windows: tuple[Window, ...]
    groups: int
    layout: str
    kernel_layout: str
    """The kernel's axes, such as "iohw": `i` is all input channels, and `o` the output channels of one group."""
    output_padding: tuple[int, ...] = ()

    def infer(self, x: Fact, kernel: Fact, bias: Fact | None = None) -> Inferred:
        shape, weight = with_rank(x.shape, len(self.layout)), _kernel_shape(kernel, self.kernel_layout, self.windows)
        channels, positions = shape[self.layout.index("c")], spatial_sizes(shape, self.layout)
        each, taken = (weight[self.kernel_layout.index(letter)] for letter in "oi")
        filters = product((each, self.groups))
        sizes = map(Window.transposed_size, self.windows, positions, self.output_padding or [0] * len(positions))
        problem = _channels_problem(channels, taken, filters, self.groups, bias)
        taken = taken if isinstance(taken, int) else channels
        macs = product((taken, each, *(w.kernel for w in self.windows), _batch(shape, self.layout), *positions))
        output = image(x, image_shape(self.layout, shape, filters, sizes), self.layout)
        return Inferred([output], None if problem else macs, problem)


PoolFunction = Literal["max", "average", "l1", "l2"]


class Pool(Op, frozen=True):
    """Pooling. A maximum ignores padding, and a sum counts it as zeros. `l2` is the root of the sum of squares."""

    function: PoolFunction
    windows: tuple[Window, ...]
    layout: str
    divisor: Literal["input", "padded", "kernel"] = "input"
    """What an average divides by: the window's elements within the input, within the padded input, or in all."""

    def infer(self, x: Fact) -> Inferred:
        shape = with_rank(x.shape, len(self.layout))
        sizes = map(Window.output_size, self.windows, spatial_sizes(shape, self.layout))
        return Inferred([image(x, image_shape(self.layout, shape, shape[self.layout.index("c")], sizes), self.layout)])


class AdaptivePool(Op, frozen=True):
    """Pooling to a stated size, which may be all ones. Output i of n covers floor(i×size/n) to ceil((i+1)×size/n)."""

    function: PoolFunction
    sizes: tuple[Dim, ...]
    layout: str

    @property
    def is_global(self) -> bool:
        return all(size == 1 for size in self.sizes)

    def infer(self, x: Fact) -> Inferred:
        shape = with_rank(x.shape, len(self.layout))
        output = image_shape(self.layout, shape, shape[self.layout.index("c")], self.sizes)
        return Inferred([image(x, output, self.layout)])
