"""Reading a layer's inputs, weights and arguments, in the form that `arguments.py` and `describing.py` produce."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from netloupe import limits
from netloupe.formats.keras.catalog import OperatorExtra, load_catalog
from netloupe.model import Details, Dim, Node, Shape
from netloupe.model.dtypes import bit_width, is_float
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Flatten, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import Attributes, refuse
from netloupe.ops.compose import cast, reshape, stack
from netloupe.ops.shapes import image_layout

FLOATS = ("float32", "float16", "bfloat16", "float64")
DTYPES = (*FLOATS, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_INPUT = re.compile(r"input ([0-9]{1,7})")


def invalid(name: str, cause: str) -> ShapeError:
    details: Details = {"attribute": name}
    return ShapeError(f"its {name} {cause}", "invalid-attribute", "warning", details=details)


def major_version(settings: Attributes) -> int:
    """The major version of Keras. The reader records it on a layer only if it is not the latest and it matters."""
    return {"1": 1, "2": 2}.get(settings.text("keras_version", "3")[:1], 3)


def zeroes_masked_shares(layer: Layer, graph: Builder, last_without: int, first_with: int) -> bool:
    """Whether a fully masked softmax gives zeros, which it does from a certain minor version of Keras 3 on."""
    minor = layer.text("keras_version", f"3.{first_with}").partition(".")[2]
    if major_version(layer) < 3:
        return False
    if not (minor.isascii() and minor.isdigit()) or last_without < int(minor[:4]) < first_with:
        graph.inexact("versions of Keras 3 differ in what it gives where all is masked")
        return True
    return int(minor[:4]) >= first_with


def compute_dtype(layer: Layer) -> str:
    """The compute type of a policy such as mixed_float16. An old first layer stores its input's type there instead."""
    policy = layer.raw("dtype")
    name = policy.rpartition("_")[2] if isinstance(policy, str) else ""
    return name if name in FLOATS else "float32"


def take(layer: Layer, graph: Builder, index: int = 0, *, as_real: bool = False) -> Slot:
    """A layer's input, with floats cast to its policy's type. Inside TimeDistributed, the steps join the batch."""
    x = layer.input(index)
    if as_real or is_float(x.dtype):
        x = cast(graph, x, compute_dtype(layer))
    count = layer.integer("time_axes", 0)
    return graph.add(Flatten(0, count), x) if count else x


def take_all(layer: Layer, graph: Builder) -> list[Slot]:
    return [take(layer, graph, index) for index in range(max(layer.input_count, 1))]


def weight(layer: Layer, graph: Builder, label: str, shape: Shape | None, dtype: str | None) -> Slot:
    """A weight, cast to `dtype`. Under a mixed policy it is stored as float32."""
    policy = layer.raw("dtype")
    return cast(graph, layer.weight(label, shape, policy if policy in FLOATS else None), dtype)


def port(layer: Layer, name: str) -> Slot | None:
    index = next((index for index, each in enumerate(layer.operator.inputs) if each.name == name), -1)
    return layer.optional_input(index)


def nested(name: str, settings: object) -> tuple[str, Attributes]:
    """The catalogue's name and the attributes of a layer that is a setting of another."""
    entry = load_catalog().get(str(settings.get("class_name"))) if isinstance(settings, dict) else None
    if entry is None or not isinstance(settings, dict):
        raise UnknownShapeError(f"its {name} is no layer that is known")
    attributes = {key: value for key, value in settings.items() if key != "class_name"}
    return entry.name, Attributes(Node(name, entry.name, entry, attributes=attributes), refuse)


def spatial_count(layer: Layer, x: Slot | None = None) -> int:
    """The number of spatial axes: from the catalogue or, for a function of any rank, from its input."""
    count = OperatorExtra.of(layer.operator).spatial or (x.rank - 2 if x else 2)
    if not 1 <= count <= 3:
        raise ShapeError(f"needs an input with 3, 4 or 5 axes, not {count + 2}")
    return count


def layout_of(settings: Attributes, count: int) -> str:
    stated = settings.text("data_format", "channels_last")
    if stated not in ("channels_first", "channels_last") and not re.fullmatch("NC[DHW]+|N[DHW]+C", stated):
        raise invalid("data_format", f"is {stated:.60}, which is not known")
    return image_layout(count, channels_last=not stated.startswith(("channels_first", "NC")))


def per_axis(
    settings: Attributes, name: str, count: int, default: Sequence[int] = (1,), layout: str = ""
) -> tuple[int, ...]:
    """A number for each spatial axis. With `layout`, the setting may also list the batch and the channels."""
    numbers = settings.integers(name) or tuple(default)
    if layout and len(numbers) == len(layout):
        numbers = tuple(number for number, letter in zip(numbers, layout, strict=True) if letter not in "nc")
    if len(numbers) not in (1, count):
        raise invalid(name, f"has {len(numbers)} numbers for {count} axes")
    return numbers * (count // len(numbers))


def first_of(layer: Layer, *names: str) -> str:
    """The first of these names that the layer's operator has as an attribute or a port."""
    ports = [each.name for each in layer.operator.inputs]
    return next((name for name in names if layer.defines(name) or name in ports), names[0])


def argument(layer: Layer, name: str) -> Any:
    """An argument as a slot, a constant, or lists of both; `None` if it is omitted."""
    ports = layer.operator.inputs
    if ports and ports[-1].variadic and ports[-1].name == name and not layer.states(name):
        return [layer.input(index) for index in range(len(ports) - 1, layer.input_count)] or None
    return (not layer.states(name) and port(layer, name)) or resolved(layer, layer.raw(name))


def resolved(layer: Layer, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [resolved(layer, item) if isinstance(item, str | list) else item for item in value]
    match = _INPUT.fullmatch(value) if isinstance(value, str) else None
    return layer.input(int(match[1]) - 1) if match else value


def argument_at(layer: Layer, index: int) -> Any:
    ports = layer.operator.inputs
    found = argument(layer, ports[index].name) if index < len(ports) else None
    return layer.input(index) if found is None else found


def operand(layer: Layer, graph: Builder, index: int = 0, dtype: str | None = None) -> Slot:
    """The argument at a port as a tensor. `dtype` applies only if the argument is a constant."""
    return as_tensor(graph, argument_at(layer, index), dtype)


def natural_dtype(value: Any) -> str | None:
    items = _flattened(value)[0]
    slot = next((item for item in items if isinstance(item, Slot)), None)
    if slot:
        return slot.dtype
    return (
        "float32"
        if any(isinstance(item, float) for item in items)
        else "bool"
        if all(isinstance(item, bool) for item in items)
        else "int32"
    )


def as_tensor(graph: Builder, value: Any, dtype: str | None = None) -> Slot:
    if isinstance(value, Slot):
        return value
    (items, shape), dtype = _flattened(value), dtype or natural_dtype(value)
    if any(isinstance(item, Slot) for item in items):
        return stack(graph, [cast(graph, as_tensor(graph, item, dtype), dtype) for item in value], 0)
    if not all(isinstance(item, int | float) for item in items) or len(items) != math.prod(shape):
        raise UnknownShapeError("one of its arguments is neither a tensor nor numbers")
    if not is_float(dtype):
        if not all(math.isfinite(item) and abs(item) < 2**63 for item in items):
            raise UnknownShapeError(f"one of its arguments does not fit the type {dtype}")
        items = [bool(item) if dtype == "bool" else int(item) for item in items]
    return graph.constant(items, dtype, shape)


def _flattened(value: Any) -> tuple[list[Any], tuple[int, ...]]:
    items, shape = [value], list[int]()
    while items and all(isinstance(item, list) for item in items):
        shape.append(len(items[0]))
        items = [each for item in items for each in item]
    return items, tuple(shape)


def promoted(graph: Builder, values: Sequence[Any], *, as_real: bool = False) -> list[Slot]:
    """The values as tensors of their widest type. A constant only affects the choice of bool, integer or float."""

    def width(dtype: str | None) -> tuple[int, int]:
        return 2 if is_float(dtype) else dtype != "bool", bit_width(dtype) or 0

    dtype = max((value.dtype for value in values if isinstance(value, Slot)), key=width, default="bool")
    for other in (*(natural_dtype(value) for value in values if not isinstance(value, Slot)), *["float32"] * as_real):
        dtype = other if width(other)[0] > width(dtype)[0] else dtype
    return [cast(graph, as_tensor(graph, value, dtype), dtype) for value in values]


def sizes(layer: Layer, graph: Builder, name: str) -> tuple[Dim, ...]:
    """An argument that lists sizes, some of which may be computed."""
    value, found = argument(layer, name), list[Dim]()
    for item in _flattened(value)[0]:
        if isinstance(item, Slot):
            if (dims := graph.dims(item)) is None:
                raise UnknownShapeError(f"its {name} is computed while it runs")
            found += dims
        elif type(item) is int and abs(item) <= limits.DIMENSION.most:
            found.append(item)
        elif item is None and value is not None:
            found.append(-1)
        else:
            raise invalid(name, "should be whole numbers")
    limits.RANK.check(len(found) // 2, f"its {name}")
    return tuple(found)


def axes_of(layer: Layer, *names: str) -> tuple[int, ...] | None:
    """The axes that an argument lists; `None` means all axes."""
    name = first_of(layer, *names or ("axis",))
    return None if layer.raw(name) is None else layer.integers(name)


def stated_dtype(layer: Layer, name: str = "dtype") -> str | None:
    stated = layer.raw(name)
    dtype = {"int": "int32", "float": "float32"}.get(stated, stated) if isinstance(stated, str) else stated
    if dtype is not None and dtype not in DTYPES:
        raise UnknownShapeError(f"its {name} is no type of real numbers")
    return None if dtype is None else str(dtype)


def along(graph: Builder, values: Slot, axes: Sequence[int], rank: int) -> Slot:
    """Reshape a weight that runs along `axes`, so that it broadcasts against a value of this rank."""
    if not axes or list(axes) == list(range(rank - len(axes), rank)) or element_count(values.shape) == 1:
        return values
    own = dict(zip(axes, values.known_shape, strict=False))
    return reshape(graph, values, [own.get(axis, 1) for axis in range(axes[0], rank)])
