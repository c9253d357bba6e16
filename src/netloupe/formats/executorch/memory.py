"""What each of a method's values holds at one point of the program.

The exporter plans memory ahead, and some things can be seen only in that plan. A reshape of fixed sizes has no
instruction: its result simply has the same address as its input. A buffer that outlives a run, such as a cache, is
planned memory that is read before anything has written it.
"""

from __future__ import annotations

import math
from collections import ChainMap

from netloupe import budget
from netloupe.dialects.aten.signatures import Argument, Item
from netloupe.formats.executorch.instructions import Kernel, Move, Plan
from netloupe.formats.executorch.stores import Stores
from netloupe.formats.executorch.values import Indices, Place, TensorInfo
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Value

_LEFT_OUT = ("uint8", (0,))
"""The type and sizes of the tensor that stands for an optional one that is not given."""
_STALE_VIEW = (
    "it reshapes the result of a branch without an instruction, so the runtime reads memory that the branch has not "
    "written. The graph shows what was meant. Export it with remove_view_copy=False."
)


class Method:
    """What the main graph of a method and the bodies of its branches and loops share."""

    def __init__(self, plan: Plan, stores: Stores, recorder: Recorder, prefix: str) -> None:
        self.plan = plan
        self.stores = stores
        self.prefix = prefix
        """The prefix that keeps the names of this method's weights distinct from those of other methods."""
        self.main = Memory(self, recorder)
        self.buffers: dict[int, Value] = {}
        """The buffers that have been read, with their contents at the start of a run."""
        self.aliases: dict[int, int] = {}
        """For the result of an in-place kernel, the tensor that the kernel changed."""
        self.read_values: set[Value] = set()
        self.groups: dict[Value, str] = {}
        """For each result of a layer inside a delegate, the delegate's name."""
        self.backends: list[str] = []
        """The back end of each delegate call so far."""
        self.moved = {each.target for each in plan.instructions if isinstance(each, Move)}
        self.first_at: dict[Place, int] = {}
        for index, info in enumerate(plan.values):
            if isinstance(info, TensorInfo) and info.place and 0 not in info.layout.sizes:
                self.first_at.setdefault(info.place, index)
        kernels = [each for each in plan.instructions if isinstance(each, Kernel)]
        self.changed = {index for kernel in kernels for index in kernel.changed}
        written = (self.info(index) for kernel in kernels for index in (*kernel.changed, *kernel.results))
        self.written_places = {info.place for info in written if info and info.place}

    def info(self, index: int) -> TensorInfo | None:
        stated = self.plan.values[index]
        return stated if isinstance(stated, TensorInfo) else None

    def is_buffer(self, index: int, at: int) -> bool:
        """Whether a tensor that instruction `at` overwrites is kept for another run. A loop's state is not."""
        info = self.info(index)
        return bool(info and (info.name or info.has_data)) or self.plan.last_use.get(index) == at

    def buffer_name(self, index: int) -> str:
        info = self.info(index)
        return (info and info.name) or f"buffer_{index}"


class Memory:
    def __init__(self, method: Method, recorder: Recorder, outer: Memory | None = None) -> None:
        self.method = method
        self.recorder = recorder
        self.contents: ChainMap[int, Item] = outer.contents.new_child() if outer else ChainMap()
        self._latest: ChainMap[Place, int] = outer._latest.new_child() if outer else ChainMap()
        """The tensor that was last written to each place."""
        self._views: dict[tuple[Value, tuple[int, ...]], Value] = {}

    def body(self, name: str) -> Memory:
        """The memory of a branch or a loop's body, whose writes are not visible in this one."""
        return Memory(self.method, self.recorder.body(name), self)

    def add(self, op: str, **arguments: Argument) -> Value:
        """Add a layer that the program implies but does not call, and return its result."""
        self.recorder.add(self.recorder.resolve(op, (), arguments), count=1)
        return self.recorder.nodes[-1].outputs[0]

    def argument(self, index: int) -> Argument:
        stated = self.method.plan.values[index]
        if isinstance(stated, Indices):
            budget.spend(len(stated.items))
            return [None if item < 0 else self.read(item) for item in stated.items]
        return stated if isinstance(stated, list) else self.read(index)

    def read(self, index: int) -> Item:
        """The current contents of a tensor or a single number."""
        index = self.method.aliases.get(index, index)
        stated = self.method.plan.values[index]
        if isinstance(stated, TensorInfo):
            tensor = self._tensor(index, stated)
            if isinstance(tensor, Value):
                self.method.read_values.add(tensor)
            return tensor
        return self.contents.get(index, None if isinstance(stated, Indices | list) else stated)

    def _tensor(self, index: int, info: TensorInfo) -> Item:
        if index in self.contents and index not in self.method.buffers:
            return self.contents[index]
        if (source := self.source_of(index)) is not None:
            if source in self.method.moved and source != index:
                self.method.stores.problems.add("view", "warning", "undefined-value", _STALE_VIEW)
            return self._viewed(self.contents[source], source, index)
        if index in self.contents:
            return self.contents[index]
        if info.layout[:2] == _LEFT_OUT and not info.place and not info.has_data:
            return None
        owner = self.method.first_at.get(info.place, index) if info.place else index
        owner = owner if self._fits(owner, index) and owner not in self.contents else index
        self.method.main.write(owner, first := self._at_start(owner, self.method.info(owner) or info))
        return self._viewed(first, owner, index)

    def _at_start(self, index: int, info: TensorInfo) -> Value:
        """The initial contents of a tensor that no instruction has written."""
        method, (dtype, sizes, _) = self.method, info.layout
        name, first = info.name or f"{method.prefix}constant_{index}", None
        if info.has_data:
            is_changed = info.place in method.written_places or index in method.changed
            tensor = method.stores.constant(f"{method.buffer_name(index)}.first" if is_changed else name, info)
            first = self.recorder.weight(tensor)
            if not is_changed:
                return first
        elif 0 in sizes:
            return method.main.add("empty", size=list(sizes), dtype=dtype)
        elif not info.place and not info.name:
            return Value(f"value_{index}", info.largest_shape, dtype)  # `check` reports that nothing writes it
        name = method.buffer_name(index)
        value = method.main.add("executorch::read_buffer", first=first, name=name, shape=list(sizes), dtype=dtype)
        value.stored_shape, value.stored_dtype = sizes, dtype
        method.buffers[index] = value
        return value

    def source_of(self, index: int) -> int | None:
        """The tensor last written to the same place, if this one can be a view of it."""
        info = self.method.info(index)
        source = self._latest.get(info.place) if info and info.place else None
        return source if source is not None and self._fits(source, index) else None

    def _fits(self, first: int, second: int) -> bool:
        one, other = self.method.info(first), self.method.info(second)
        if one is None or other is None or one.layout.dtype != other.layout.dtype:
            return False
        return math.prod(one.layout.sizes) == math.prod(other.layout.sizes)

    def _viewed(self, contents: Item, source: int, target: int) -> Item:
        """The contents of one tensor, in the shape of another."""
        before, after = self.method.info(source), self.method.info(target)
        if not isinstance(contents, Value) or not before or not after or before.layout.sizes == after.layout.sizes:
            return contents
        dtype, sizes, _ = after.layout
        if (contents, sizes) not in self._views:
            self.method.read_values.add(contents)
            view = self._views[contents, sizes] = self.add("view", input=contents, size=list(sizes))
            view.stored_shape, view.stored_dtype = sizes, dtype
        return self._views[contents, sizes]

    def write(self, index: int, contents: Item) -> None:
        index = self.method.aliases.get(index, index)
        self.contents[index] = contents
        info = self.method.info(index)
        if info and info.place and 0 not in info.layout.sizes:
            self._latest[info.place] = index

    def owner_of(self, index: int) -> int:
        """The tensor that changes when this one is changed in place: itself, unless it is a view."""
        index = self.method.aliases.get(index, index)
        source = None if index in self.contents else self.source_of(index)
        return index if source is None else source

    def change(self, index: int, contents: Item) -> None:
        """Change a tensor that has already been read, in place."""
        owner = self.owner_of(index)
        self.write(owner, self._viewed(contents, index, owner))

    def store(self, index: int, result: Item, *, even_if_dynamic: bool = False) -> None:
        """Write a layer's new result, and give it the type and the shape that the file states.

        A dynamic tensor's stated shape is only an upper bound, so it is used only where nothing else can give the
        shape.
        """
        info = self.method.info(index)
        if info and isinstance(result, Value):
            result.stored_dtype = info.layout.dtype
            result.stored_shape = info.largest_shape if info.is_static or even_if_dynamic else None
        self.write(index, result)
