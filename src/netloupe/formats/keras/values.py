"""The objects that Keras wraps in JSON, as plain values: tensors of the graph, slices, arrays, functions, policies."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

from msgspec import Struct

from netloupe import limits
from netloupe.model import Shape

BYTECODE = "Python bytecode, not decoded"
_CONSTANT = "_CONSTANT_VALUE"
_OWN_MODULES = ("keras", "tf_keras", "tensorflow")


class Version(Struct, frozen=True):
    """The version of Keras that wrote a file. A JSON file alone may not state it."""

    major: int
    minor: int | None

    def __str__(self) -> str:
        return f"{self.major}" if self.minor is None else f"{self.major}.{self.minor}"

    def is_at_least(self, major: int, minor: int) -> bool:
        return (self.major, self.minor or 0) >= (major, minor)


class Reference(Struct, frozen=True):
    """A reference to an output of a layer's call, with the shape and type that the file states for it."""

    layer: str
    call: int
    output: int
    shape: Shape | None = None
    dtype: str | None = None


class Slice(Struct, frozen=True):
    bounds: tuple[Any, Any, Any]


class Call(Struct, frozen=True):
    """The arguments of one call of a layer. References may be nested anywhere in them."""

    arguments: list[Any]
    keywords: dict[str, Any]


def is_own_module(module: str) -> bool:
    """Whether a module is one of Keras's own. An empty name counts, since files before Keras 2.13 name no module."""
    return not module or module.partition(".")[0] in _OWN_MODULES


def as_shape(sizes: object) -> Shape | None:
    is_shape = isinstance(sizes, list) and len(sizes) <= limits.RANK.most
    if is_shape and isinstance(sizes, list) and all(size is None or _is_size(size) for size in sizes):
        return tuple(sizes)
    return None


def _is_size(size: object) -> bool:
    return type(size) is int and 0 <= size <= limits.DIMENSION.most


def as_reference(item: object) -> Reference | None:
    """Parse a reference of the form [layer, call, output], which keywords may follow."""
    if isinstance(item, list) and len(item) in (3, 4) and isinstance(item[0], str):
        return Reference(*item[:3]) if type(item[1]) is int and type(item[2]) is int else None
    return None


def plain(value: Any, layers: Container[str] = ()) -> Any:
    """Unwrap Keras's JSON. In Keras 2's keywords, only a name in `layers` distinguishes a reference from a list."""
    if isinstance(value, list):
        if layers and (reference := as_reference(value)) and reference.layer in layers:
            return reference
        return [plain(item, layers) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("class_name"), str):
        return _object(value, layers)
    if layers and value.keys() == {"start", "stop", "step"}:
        return _slice(value, layers)
    return {key: plain(item, layers) for key, item in value.items()}


def _slice(bounds: dict[str, Any], layers: Container[str]) -> Slice:
    start, stop, step = (plain(bounds.get(name), layers) for name in ("start", "stop", "step"))
    return Slice((start, stop, step))


def _object(saved: dict[str, Any], layers: Container[str]) -> Any:
    name, config = saved["class_name"], saved.get("config")
    if name == "__ellipsis__":
        return "..."
    if name in ("__tuple__", "TensorShape") and "items" in saved:
        return plain(saved["items"], layers)
    if name == "__lambda__":
        return BYTECODE
    if not isinstance(config, dict):
        module = saved.get("module")
        is_foreign = isinstance(module, str) and not is_own_module(module)
        return f"{module}.{config}" if is_foreign and isinstance(config, str) else plain(config, layers)
    if name == "__keras_tensor__" and (found := as_reference(config.get("keras_history"))):
        dtype = config.get("dtype") if isinstance(config.get("dtype"), str) else None
        return Reference(found.layer, found.call, found.output, as_shape(config.get("shape")), dtype)
    if name == "__slice__":
        return _slice(config, layers)
    if name in ("__tuple__", "__tensor__", "__numpy__", "__bytes__"):
        return plain(config.get("value"), layers)
    if name.endswith("Policy"):
        return config.get("name") or f"{config.get('mode')}_from_{config.get('source_name')}"
    settings = {key: plain(item, layers) for key, item in config.items() if item is not None and key != "class_name"}
    module = saved.get("module")
    return {
        "class_name": name if not isinstance(module, str) or is_own_module(module) else f"{module}.{name}"
    } | settings


def read_call(saved: object, layers: Container[str], keeps_list: bool) -> Call:
    """Read one entry of `inbound_nodes`. `keeps_list` stops a one-item list being unwrapped, as functions need."""
    if isinstance(saved, dict) and "args" in saved:
        arguments, keywords = plain(saved["args"]), saved.get("kwargs")
        keywords = {key: plain(item) for key, item in keywords.items()} if isinstance(keywords, dict) else {}
        return Call(arguments if isinstance(arguments, list) else [arguments], keywords)
    keywords = {}

    def first_argument(item: Any) -> Any:
        is_constant = isinstance(item, list) and len(item) in (3, 4) and item[0] == _CONSTANT
        if is_constant or as_reference(item):
            if not keywords and isinstance(item[-1], dict) and len(item) == 4:
                keywords.update({key: plain(value, layers) for key, value in item[3].items()})
            return plain(item[2]) if is_constant else as_reference(item)
        if isinstance(item, dict):
            return {key: first_argument(each) for key, each in item.items()}
        return [first_argument(each) for each in item] if isinstance(item, list) else item

    first = first_argument(saved)
    return Call([first[0] if isinstance(first, list) and len(first) == 1 and not keeps_list else first], keywords)


def leaves(value: Any) -> Iterator[Any]:
    """The items of a nested structure in Keras's order, which sorts the keys of a dict."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict):
            waiting += [item[key] for key in sorted(item, reverse=True)]
        elif isinstance(item, Slice):
            waiting += reversed(item.bounds)
        else:
            yield item


def references(value: Any) -> list[Reference]:
    return [value] if isinstance(value, Reference) else [item for item in leaves(value) if isinstance(item, Reference)]


def listed_references(saved: Any) -> list[Reference]:
    """The references in `input_layers` or `output_layers`."""
    if reference := as_reference(saved):
        return [reference]
    items = [saved[key] for key in sorted(saved)] if isinstance(saved, dict) else saved
    return [found for item in items for found in listed_references(item)] if isinstance(items, list) else []
