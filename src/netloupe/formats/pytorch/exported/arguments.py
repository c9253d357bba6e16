"""The arguments and results of a node, and the values that their names stand for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from netloupe.dialects.aten.signatures import Argument, Computed, Item, NumberType
from netloupe.errors import ModelError
from netloupe.formats.pytorch.exported import schema
from netloupe.formats.pytorch.exported.sizes import Sizes
from netloupe.model import Value

_MEMORY_FORMATS = {1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format"}

Declared = tuple[str, NumberType | None]
"""The name that an input or a result gets, and its type if it is a number. A constant has no name."""


def declared(arguments: Sequence[schema.Argument]) -> Iterator[Declared]:
    """The name and number type of each input or result, with lists flattened."""
    for argument in arguments:
        if argument.as_tensor:
            yield argument.as_tensor.name, None
        elif argument.as_tensors is not None:
            yield from ((tensor.name, None) for tensor in argument.as_tensors)
        elif argument.as_sym_ints is not None:
            yield from ((number.as_name or "", "int") for number in argument.as_sym_ints)
        elif number := argument.as_sym_int or argument.as_sym_float or argument.as_sym_bool:
            yield number.as_name or "", "int" if argument.as_sym_int else "float" if argument.as_sym_float else "bool"
        else:
            yield "", None


def flattened(arguments: Sequence[Argument]) -> list[Item]:
    return [item for each in arguments for item in (each if isinstance(each, list | tuple) else [each])]  # type: ignore[misc]


class Names:
    """The values of one graph, by name. A nested graph has its own, and receives all that it needs as inputs."""

    def __init__(self, graph: schema.Graph, sizes: Sizes, place: str) -> None:
        self._types = graph.tensor_values
        self._sizes = sizes
        self._place = place
        self._items: dict[str, Item] = {}

    def define(self, name: str, item: Item) -> None:
        self._items[name] = item

    def define_results(self, outputs: Sequence[Declared], results: Sequence[Value | Computed]) -> None:
        """Name the results of a new layer, and give them the shapes and types that the file states."""
        for (name, number_type), result in zip(outputs, results, strict=False):
            value = result.value if isinstance(result, Computed) else result
            self._items[name] = Computed(value, number_type) if number_type else value
            if not number_type and (type := self._types.get(name)):
                value.stored_shape, value.stored_dtype = self._sizes.shape(type), schema.DTYPES.get(type.dtype)

    def dtype(self, name: str) -> str | None:
        return schema.DTYPES.get(self._types[name].dtype) if name in self._types else None

    def read(self, argument: schema.Argument) -> Argument:
        if argument.as_tensor:
            return self._named(argument.as_tensor.name)
        if argument.as_none is not None:
            return None
        if argument.as_scalar_type is not None:
            return schema.DTYPES.get(argument.as_scalar_type, f"type {argument.as_scalar_type}")
        if argument.as_memory_format is not None:
            return _MEMORY_FORMATS.get(argument.as_memory_format, "unknown")
        if argument.as_layout is not None:
            return "strided" if argument.as_layout == schema.STRIDED else "sparse"
        if argument.as_custom_obj:
            return argument.as_custom_obj.name
        if argument.as_string_to_argument is not None:
            entries = argument.as_string_to_argument.items()
            return flattened([part for key, entry in entries for part in (key, self.read(entry))])
        content = next((field for field in astuple(argument) if field is not None), None)
        if content is None:
            # Treating it as None would give the layer a meaning that it may not have.
            return "(of a kind that is not known)"
        if not isinstance(content, list):
            return self._item(content)
        return [self._item(item) for each in content for item in (each if isinstance(each, list) else [each])]

    def _item(self, content: object) -> Item:
        match content:
            case int() | float() | str() | None:
                return content
            case schema.Named(name) | schema.Number(str(name)):
                return self._named(name)
            case schema.OptionalTensor(str(name) | schema.Named(name)):
                return self._named(name)
            case schema.Number():
                return next((each for each in astuple(content) if each is not None), None)
            case schema.Device(name) | schema.NestedGraph(name):
                return name
            case schema.Complex(real, imaginary):
                return str(complex(real, imaginary))
        return None

    def _named(self, name: str) -> Item:
        if name not in self._items:
            raise ModelError(f"{self._place}: uses the value {name:.200} before it is made. The file is damaged.")
        return self._items[name]
