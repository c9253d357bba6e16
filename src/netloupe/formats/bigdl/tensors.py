"""Tensors: strided views of storages, which several layers may share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from netloupe import budget, limits
from netloupe.catalog import Weight
from netloupe.formats.bigdl.storages import DTYPES, Storage, WeightFile, inline_storage
from netloupe.model import DecodedData, Finding, Quantization, RawData, Tensor, TensorData, format_shape
from netloupe.model.dtypes import bit_width
from netloupe.wire.protobuf import Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class View(NamedTuple):
    storage: int
    start: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    is_quantized: bool

    @property
    def span(self) -> int:
        """The number of storage elements from the view's first element to its last."""
        return 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=False))

    @property
    def is_contiguous(self) -> bool:
        steps = (math.prod(self.sizes[axis + 1 :]) for axis in range(len(self.sizes)))
        return all(
            size == 1 or stride == step for size, stride, step in zip(self.sizes, self.strides, steps, strict=True)
        )


def read_view(message: Message) -> View | None:
    """Read a tensor's view of its storage; `None` for a null or empty tensor."""
    storage, sizes = message.message(8), tuple(message.integers(2))
    limits.RANK.check(len(sizes), f"{message.source.name}: byte {message.start:,}")
    if storage is None or storage.integer(9) == -1 or not (sizes or message.integer(7)):
        return None
    is_quantized = message.integer(10) == 1
    dtype = "int8" if is_quantized else DTYPES.get(message.integer(1), "string")
    return View(storage.integer(9), message.integer(4) - 1, sizes, tuple(message.integers(3)[:65]), dtype, is_quantized)


class Tensors:
    """Makes one `Tensor` for each view. They get their values last, once it is known which storages are needed."""

    def __init__(self) -> None:
        self._tensors: dict[View, Tensor] = {}
        self._owners: dict[View, str] = {}
        self._by_range: dict[tuple[int, int, int, int], Tensor] = {}

    @property
    def storage_ids(self) -> set[int]:
        return {view.storage for view in self._tensors}

    def get(self, view: View, weight: Weight, owner: str) -> Tensor:
        if view not in self._tensors:
            budget.spend_on_named(budget.TENSOR, weight.name)
            shape = tuple(size if size >= 0 else None for size in view.sizes)
            axes = weight.axes if len(weight.axes) == len(shape) else ""
            tensor = self._tensors[view] = Tensor(weight.name, shape, view.dtype, role=weight.role, axes=axes)
            self._owners[view] = owner
            # A dense view of the same range, such as a transposed one, has the same elements.
            count = math.prod(view.sizes)
            base = self._by_range.setdefault((view.storage, view.start, view.span, count), tensor)
            if base is not tensor and view.span == count:
                tensor.base = base
        return self._tensors[view]

    def fill_inline(self, messages: dict[int, Message], file_name: str) -> list[Finding]:
        storages: dict[int, Storage] = {}

        def fill(view: View, tensor: Tensor) -> str:
            if view.storage not in messages:
                return "has no storage in the file"
            if view.is_quantized:
                return _fill_quantized(view, tensor, messages[view.storage])
            if view.storage not in storages:
                storages[view.storage] = inline_storage(messages[view.storage])
            return _fill(view, tensor, storages[view.storage], file_name)

        return [Finding("error", "damaged-file", f"{file_name}: {cause}") for cause in self._first_failure(fill)]

    def fill_from(self, file: WeightFile) -> list[Finding]:
        def fill(view: View, tensor: Tensor) -> str:
            storage = file.storages.get(view.storage)
            return _fill(view, tensor, storage, file.name) if storage else "is not in it"

        causes = list(self._first_failure(fill))
        if file.problem:
            return [file.problem]
        return [
            Finding("error", "weight-file-mismatch", f"{file.name}: {cause}. Is it another model's?")
            for cause in causes
        ]

    def _first_failure(self, fill: Callable[[View, Tensor], str]) -> Iterator[str]:
        failures = [(view, cause) for view, tensor in self._tensors.items() if (cause := fill(view, tensor))]
        if failures:
            view, cause = failures[0]
            others = f" (and {len(failures) - 1:,} more tensors have no values)" if len(failures) > 1 else ""
            yield f"the {self._tensors[view].label} of {self._owners[view]} {cause}{others}"


def _fill(view: View, tensor: Tensor, storage: Storage, file_name: str) -> str:
    """Give a tensor its view of a storage. Returns the cause if the view does not fit, and otherwise ""."""
    if len(view.strides) != len(view.sizes) or min((*view.sizes, *view.strides), default=0) < 0:
        return "has impossible sizes or strides"
    count = math.prod(view.sizes)
    span = view.span if count else 0
    if view.start < 0 or view.start + span > storage.length:
        return f"needs elements {view.start + 1:,} to {view.start + span:,} of a storage of {storage.length:,}"
    data = storage.run(view.start, span)
    tensor.dtype = storage.dtype
    nbytes = count * (bit_width(storage.dtype) or 64) // 8
    if not count or view.is_contiguous:
        tensor.data = data
    elif count > span:
        return f"repeats {span:,} elements to make {format_shape(tensor.shape)}"
    else:
        tensor.data = DecodedData(lambda: _strided(data, view), nbytes, max(nbytes, data.nbytes), file_name)
    return ""


def _strided(data: TensorData, view: View) -> Array:
    import numpy as np

    flat = data.read(0, view.span)
    strides = [stride * flat.itemsize if size > 1 else 0 for size, stride in zip(view.sizes, view.strides, strict=True)]
    values: Array = np.lib.stride_tricks.as_strided(flat, view.sizes, strides).copy()
    return values


def _fill_quantized(view: View, tensor: Tensor, storage: Message) -> str:
    """Give a tensor its codes and scales. The storage's floats are the rows' maxima, then minima, then sums."""
    codes, ranges, rows = storage.slice(8), storage.floats(2), view.sizes[0] if view.sizes else 0
    if codes is None or codes.size != tensor.size or not 0 < rows <= len(ranges) // 2:
        return f"does not have the codes and ranges for {format_shape(tensor.shape)}"
    ends = zip(ranges[:rows], ranges[rows:], strict=False)
    scales = [math.nan if math.isnan(low) else max(abs(high), abs(low)) / 127 for high, low in ends]
    tensor.data, tensor.quantization = RawData(codes, "int8"), Quantization(scales, axis=0)
    return ""
