"""The inputs of a method's graph, from the types of its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.pickles import StoredTensor
from netloupe.formats.pytorch.script.code import Code, Function
from netloupe.formats.pytorch.script.lines import Line
from netloupe.formats.pytorch.script.parts import MAX_PARTS
from netloupe.formats.pytorch.script.syntax import Expression, type_arguments, type_name
from netloupe.formats.pytorch.script.tracer import NUMBER_DTYPES, Tracer
from netloupe.formats.pytorch.script.types import NUMBER_TYPES
from netloupe.formats.pytorch.script.values import Inputs, Record, Unknown
from netloupe.model import Fact, Finding, Shape, Value
from netloupe.model.text import list_some

Position = tuple[int, ...]


class MethodInputs:
    """Creates the inputs of a method's graph. An item of a tuple, list or dict gets a name such as `images.0`."""

    def __init__(self, code: Code, tracer: Tracer, sizes: Mapping[str, Shape]) -> None:
        """`sizes` are the input sizes that the user gave."""
        self._code = code
        self._tracer = tracer
        self._recorder = tracer.recorder
        self._sizes = sizes
        self._positions: dict[Value, Position] = {}
        self._sole_size: Shape | None = None

    def arguments(self, method: Function, examples: list[Any]) -> dict[str, Any]:
        """A method's arguments. A parameter keeps its default, unless it has an example or a given size."""
        parameters = method.signature[0][1:]
        given = {name.partition(".")[0] for name in self._sizes}
        taken = [
            (index, parameter)
            for index, parameter in enumerate(parameters)
            if parameter.default is None or index < len(examples) or parameter.name in given
        ]
        self._tracer.is_guessing |= len(taken) < len(parameters)
        left_out = {p.name for p in parameters if _is_optional_tensor(p.type)} - {p.name for _, p in taken}
        if left_out:
            cause = f"it is shown without the optional {list_some(sorted(left_out)):.300}"
            self._tracer.report(Finding("info", "assumed-input", f"{cause}. To add such an input, give its size."))
        self._sole_size = self._sizes.get("") if len(taken) == 1 else None
        return {
            parameter.name: self._make(parameter.name, parameter.type, _item(examples, index), (index,))
            for index, parameter in taken
        }

    def put_in_order(self) -> None:
        """Sort the inputs by position, since the items of a list were created in the order of their use."""
        self._recorder.inputs.sort(key=self._positions.__getitem__)

    def _make(self, name: str, type: Expression | None, example: Any, position: Position) -> Any:
        budget.spend(budget.RECORD + len(position))
        limits.GRAPH_NESTING.check(len(position), f"{self._tracer.file}: the input {name:.80}")
        kind, inner = type_name(type), type_arguments(type)
        if kind == "Tensor":
            return self._tensor(name, example, position)
        if kind in NUMBER_TYPES:
            return Computed(self._input(name, (), NUMBER_DTYPES[NUMBER_TYPES[kind]], position), NUMBER_TYPES[kind])
        if kind == "Optional" and inner:
            return self._make(name, inner[0], example, position)
        if kind in ("List", "Dict") and inner:
            return self._container(name, kind == "List", inner[-1], example, position)
        if kind == "Tuple":
            fields: dict[str, Expression | None] = {str(index): each for index, each in enumerate(inner)}
        elif (found := self._code.find_class(kind)) and found.base == "NamedTuple":
            fields = {field: Line(text.strip()).expression() for field, (text, _) in found.fields.items()}
        else:
            return None if kind == "NoneType" else Unknown(f"the input {name:.200} is neither a tensor nor a number")
        items = enumerate(fields.items())
        return Record.of(
            [self._make(f"{name}.{k}", t, _item(example, i), (*position, i)) for i, (k, t) in items], fields
        )

    def _container(self, name: str, is_list: bool, type: Expression, example: Any, position: Position) -> Any:
        def make(key: int | str) -> Any:
            order = key if is_list and isinstance(key, int) else len(inputs.items)
            return self._make(f"{name}.{key}", type, _item(example, key), (*position, order))

        inputs = Inputs(name, is_list, make)
        if isinstance(example, list) and is_list:
            return [inputs.item(index) for index in range(len(example))]
        if isinstance(example, dict) and not is_list:
            return {
                key: inputs.item(key)
                for key in example
                if isinstance(key, str) or (isinstance(key, int) and abs(key) < 2**63)
            }
        budget.spend(len(self._sizes))
        for key in (each[len(name) + 1 :].partition(".")[0] for each in self._sizes if each.startswith(f"{name}.")):
            if is_list and key.isdecimal() and int(key[:9]) < MAX_PARTS:
                inputs.item(int(key))
        return inputs

    def _tensor(self, name: str, example: Any, position: Position) -> Value:
        shape, dtype = (example.shape, example.dtype) if isinstance(example, StoredTensor) else (None, None)
        return self._input(name, shape, dtype, position)

    def _input(self, name: str, shape: Shape | None, dtype: str | None, position: Position) -> Value:
        tracer, value = self._tracer, self._recorder.input(name, shape, dtype)
        self._positions[value] = position
        given = self._sizes.get(name, self._sole_size)
        shape = given if given is not None and (shape is None or len(given) == len(shape)) else shape
        tracer.facts.state(value, Fact(shape, dtype))
        tracer.lacks_sizes |= shape is None or not all(isinstance(size, int) for size in shape)
        if dtype is None:
            tracer.untyped_inputs.add(value)
        return value


def _is_optional_tensor(type: Expression | None) -> bool:
    return type_name(type) == "Optional" and [type_name(each) for each in type_arguments(type)] == ["Tensor"]


def _item(example: Any, key: int | str) -> Any:
    if isinstance(example, list | tuple) and isinstance(key, int):
        return example[key] if 0 <= key < len(example) else None
    return example.get(key) if isinstance(example, dict) else None
