"""Scales and zero points that are read only when they are used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class LazyNumbers(Sequence[float]):
    """A sequence of numbers that is read on first use. Block-wise scales can take many megabytes."""

    def __init__(self, count: int, read: Callable[[], Array]) -> None:
        self._count = count
        self._read = read

    @cached_property
    def _array(self) -> Array:
        return self._read().astype("float32").reshape(-1)

    def release(self) -> None:
        """Free the numbers. They are read again when they are next used."""
        self.__dict__.pop("_array", None)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._array[index].tolist()

    def __iter__(self) -> Iterator[float]:
        yield from self._array.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._array if dtype is None else self._array.astype(dtype)
