"""Calls of `torch.NAME` and `ops.NAMESPACE.NAME`. One name may apply to tensors, numbers, lists or strings."""

from __future__ import annotations

from typing import Any

from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script import containers, dtypes, layers, numbers, parts, sizes, texts
from netloupe.formats.pytorch.script.comparing import equal, identical
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import (
    Boxed,
    Inputs,
    Instance,
    NotFollowedError,
    Parts,
    RaisedError,
    Sizes,
    Unknown,
    describe,
    graph_values,
    is_number,
    number_type,
)
from netloupe.model import Value
from netloupe.model.dtypes import is_float

_ANSWERS: dict[str, Any] = {
    **dict.fromkeys(("print", "warn", "prim::Print", "set_grad_enabled", "prim::AddStatValue", "_assert_async")),
    **dict.fromkeys(("profiler::_record_function_enter", "profiler::_record_function_enter_new", "_assert")),
    **dict.fromkeys(("profiler::_record_function_exit", "prim::index")),
    **{f"prim::is_{name}": False for name in ("cuda", "xpu", "mps", "meta", "nested", "sparse", "mkldnn", "vulkan")},
    **dict.fromkeys(("is_autocast_enabled", "is_autocast_cpu_enabled", "has_torch_function"), False),
    **dict.fromkeys(("is_grad_enabled", "prim::requires_grad"), False),
    **dict.fromkeys(("prim::is_cpu", "is_scripting", "is_contiguous"), True),
    "prim::device": "cpu",
    "prim::layout": 0,
}
"""Fixed results for queries about the environment: a graph shows inference on dense tensors on the CPU."""
_PASS_ON = frozenset(
    ("device", "wait", "_unwrap_optional", "prim::unchecked_unwrap_optional", "prim::data", "list_with_default")
)
_CONVERT = {"int": "int", "float": "float", "bool": "bool", "Int": "int", "Float": "float", "Bool": "bool"}
_CONVERT |= {"IntImplicit": "int", "FloatImplicit": "float", "ScalarImplicit": "number", "item": "number"}
_LAZY = (Sizes, Parts, Inputs)


def name_of(symbol: str) -> str:
    """The operator that a symbol names: `add` for `torch.add`, and `prim::max` for `ops.prim.max`."""
    if symbol.startswith("ops."):
        return symbol[4:].replace(".", "::", 1).removeprefix("aten::")
    if "." not in symbol and symbol not in ("int", "float", "bool", "str", "print"):
        raise NotFollowedError(f"it calls {symbol:.80}, which is not known")
    return symbol.removeprefix("torch.")


def call(tracer: Tracer, op: str, arguments: list[Any], keywords: dict[str, Any], count: int | None = None) -> Any:
    """Follow a call of an operator. `count` is the number of results that the statement expects, if several."""
    if op in _ANSWERS:
        return _ANSWERS[op]
    first = arguments[0] if arguments else None
    if op == "prim::RaiseException":
        message = first.text if isinstance(first, texts.Message) else first
        raise RaisedError(message if isinstance(message, str) and message else "no message is known")
    if op in _PASS_ON:
        return first
    if op in ("__is__", "__isnot__") and len(arguments) == 2:
        return _negated(tracer, identical(tracer, *arguments), op == "__isnot__")
    if isinstance(first, Value | Boxed):
        return _call_on_tensor(tracer, op, arguments, keywords, count)
    if isinstance(first, str) and op in texts.METHODS:
        return texts.call(tracer, op, first, [containers.as_plain_list(tracer, each) for each in arguments[1:]])
    if isinstance(first, (list, tuple, dict, str, *_LAZY)) and op in containers.OPERATORS:
        return _call_on_container(tracer, op, first, arguments[1:])
    if op in ("stack", "cat") and isinstance(first, list) and tracer.heap.has_steps(first):
        tracer.heap.note_read(first)
        return parts.joined(tracer, op, first, tracer.fixed_integer([*arguments, 0][1], "an axis"))
    if op in ("eq", "ne") and len(arguments) == 2 and not all(map(is_number, arguments)):
        return _negated(tracer, equal(tracer, *(_read(tracer, each) for each in arguments)), op == "ne")
    unknown = next((each for each in arguments if isinstance(each, Unknown)), None)
    if unknown and (numbers.is_arithmetic(op) or op in _CONVERT or op in ("len", "__getitem__", "slice", "list")):
        return Unknown(unknown.reason, tuple(graph_values(arguments)))
    if arguments and numbers.is_arithmetic(op) and all(map(is_number, arguments)):
        return numbers.compute(tracer, op, *arguments)
    match op, arguments:
        case _, [value] if op in _CONVERT:
            return numbers.convert(tracer, value, _CONVERT[op])
        case "prim::NumToTensor", [number] if number_type(number) == "int":
            return Boxed(number, tracer.place)
        case "str", [value]:
            return texts.call(tracer, "format", "{}", [value])
        case "prim::type", [str(device)]:
            return device.partition(":")[0]
        case "dict", []:
            return tracer.heap.made({})
        case "mul", [int(), list(items)]:
            return _call_on_container(tracer, op, items, [first])
        case "prim::ModuleContainerIndex" | "__getitem__", [Instance(attributes=children), key]:
            name = key if isinstance(key, str) else str(tracer.fixed_integer(key, "the index of a module"))
            if name.startswith("-") and not isinstance(key, str):
                name = str(sum(map(str.isdecimal, children)) + int(name))
            return containers.call(tracer, "__getitem__", children, [name])
    return layers.record(tracer, op, arguments, keywords, count)


def call_method(tracer: Tracer, owner: Any, name: str, arguments: list[Any]) -> Any:
    """Follow a call of a method that the file has no code for."""
    if name == "tolist" and isinstance(tensor := tracer.unboxed(owner), Value):
        return parts.of(tracer, "tolist", tensor)
    if isinstance(owner, Instance) and owner.type is None:
        return layers.record(tracer, f"{owner.name.rpartition('.')[2]}.{name}", [owner, *arguments], {}, None)
    raise NotFollowedError(
        owner.reason if isinstance(owner, Unknown) else f"{describe(owner)} has no method {name:.80}"
    )


def _negated(tracer: Tracer, answer: Any, is_negated: bool) -> Any:
    return numbers.compute(tracer, "__not__", answer) if is_negated and is_number(answer) else answer


def _call_on_tensor(tracer: Tracer, op: str, arguments: list[Any], keywords: dict[str, Any], count: int | None) -> Any:
    if op in _CONVERT and len(arguments) == 1:
        return numbers.convert(tracer, arguments[0], _CONVERT[op])
    if any(isinstance(each, Boxed) for each in arguments) and (
        box := numbers.on_boxes(tracer, op, arguments, keywords)
    ):
        return box
    tensor = tracer.unboxed(arguments[0])
    match op, arguments[1:]:
        case "size", []:
            return sizes.listed(tracer, Sizes(tensor))
        case "size", [dim] if is_number(dim):
            return sizes.size(tracer, tensor, dim)
        case "len", []:
            return sizes.size(tracer, tensor, 0)
        case "where" | "nonzero_numpy", [] if tracer.shape(tensor) is None:
            return parts.of(tracer, "unbind", tracer.emit("nonzero", tensor), None, 1)
        case "dim", []:
            return sizes.rank(tracer, tensor)
        case "prim::dtype", []:
            return dtypes.settled_code(tracer, tensor) if tensor.constant else Computed(tensor, "dtype")
        case "prim::is_quantized", []:
            return dtypes.is_quantized(tracer, tensor)
        case "is_floating_point" | "is_complex", []:
            if (code := dtypes.settled_code(tracer, tensor)) is None:
                return Unknown("the element type of a tensor is not known", (tensor,))
            return is_float(SCALAR_TYPES[code]) if op == "is_floating_point" else "complex" in SCALAR_TYPES[code]
    if op in parts.SPLITS and (split := parts.split(tracer, op, [tensor, *arguments[1:]])):
        return split
    return layers.record(tracer, op, arguments, keywords, count)


def _read(tracer: Tracer, value: Any) -> Any:
    """Prepare an operand that is used as a whole: expand a symbolic list, and record the read."""
    value = containers.as_plain_list(tracer, value)
    if isinstance(value, list | dict):
        tracer.heap.note_read(value)
        if tracer.heap.has_steps(value):
            raise NotFollowedError(
                "a list that a loop has filled is used in another way than by stack, cat or an index"
            )
    return value


def _call_on_container(tracer: Tracer, op: str, container: Any, arguments: list[Any]) -> Any:
    if op in ("add", "add_", "extend", "update"):
        arguments = [_read(tracer, each) for each in arguments]
        match op, container, arguments:
            case "add", str(), [texts.Message() as message]:
                return texts.Message(message.reason, text=f"{container:.200}{message.text:.300}")
        if op == "add" and (lazy := next((x for x in arguments if isinstance(x, (Unknown, *_LAZY))), None)):
            return Unknown("a list or a string is joined with one that is not known", tuple(graph_values(lazy)))
    if isinstance(container, list) and op in containers.APPEND:
        return containers.call(tracer, op, container, arguments)
    if op in containers.CHANGES and isinstance(container, Sizes | Parts):
        if isinstance(container, Sizes) or container.op == "tolist":
            raise NotFollowedError("it changes a list of numbers whose length is not known")
        container.is_changed = True
    if op in ("len", "__getitem__") and tracer.heap.has_steps(container) and len(container) == 1:
        tracer.heap.note_read(container)
        container = parts.of(tracer, "unbind", container[0].stacked)
        if op == "__getitem__" and len(arguments) == 1 and is_number(arguments[0]):
            return parts.item(tracer, container, arguments[0])
    match container, op, arguments:
        case Parts(is_changed=False), "len", []:
            return parts.length(tracer, container)
        case Parts(is_changed=False), "__getitem__", [index] if is_number(index):
            if tracer.known(index) is None or isinstance(parts.listed(tracer, container), Parts):
                return parts.item(tracer, container, index)
        case Inputs(is_list=True, listed=None), "__getitem__", [int(index)] if 0 <= index < parts.MAX_PARTS:
            return container.item(index)
        case Inputs(is_list=False), "__getitem__", [str() | int() as key]:
            return container.item(key)
    container = _read(tracer, container)
    if isinstance(container, Sizes):
        return sizes.call(tracer, op, container, arguments)
    if isinstance(container, _LAZY):
        raise NotFollowedError("it needs all items of a list or dict whose length is not known")
    return containers.call(tracer, op, container, arguments)
