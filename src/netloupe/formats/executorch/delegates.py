"""Calls of the back ends that run parts of a program. Only XNNPACK's layers can be inspected."""

from __future__ import annotations

from netloupe.dialects.aten.signatures import Argument
from netloupe.errors import ModelError
from netloupe.formats.executorch.instructions import Delegate
from netloupe.formats.executorch.memory import Memory
from netloupe.formats.executorch.xnnpack_graph import record_xnnpack
from netloupe.formats.executorch.xnnpack_schema import UnknownNodeError
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.model import Value
from netloupe.wire.flatbuffers import Table

DELEGATE = "executorch::delegate"
_XNNPACK = "XnnpackBackend"
_MAX_SETTING_LENGTH = 200


def record_delegate(memory: Memory, call: Delegate, at: int) -> None:
    method = memory.method
    table, stores = method.plan.delegates[call.number], method.stores
    backend, size = table.string(0) or "Delegate", None
    name = f"{backend.removesuffix('Backend').lower():.64}_{len(method.backends)}"
    method.backends.append(backend)
    try:
        compiled = stores.compiled(table)
        size = compiled.size
        if backend == _XNNPACK:
            record_xnnpack(memory, compiled, call.arguments, name)
            return
    except UnknownNodeError as error:
        stores.problems.add("node", "warning", "outdated-format", f"{error}, so its layers are not shown")
    except ModelError as error:
        if size is None or not compiled.is_cut_off:  # a cut-off delegate has its own finding
            stores.report("delegate", error)
    count = _input_count(memory, call.arguments, at)
    inputs = [memory.read(index) for index in method.plan.flattened(call.arguments[:count])]
    arguments: dict[str, Argument] = {"inputs": inputs, "compiled_bytes": size, "compile_specs": _settings(table)}
    stated: dict[str, Argument] = {key: argument for key, argument in arguments.items() if argument}
    layer = Call(backend, memory.recorder.catalog.get(DELEGATE), stated, None)
    results = memory.recorder.add(layer, count=len(call.arguments) - count, name=name)
    for index, result in zip(call.arguments[count:], results, strict=True):
        memory.store(index, result, even_if_dynamic=True)


def _input_count(memory: Memory, arguments: tuple[int, ...], at: int) -> int:
    """How many of a delegate's arguments are inputs. Nothing marks where outputs start, but there is at least one."""
    count = max(len(arguments) - 1, 0)
    while count and _is_output(memory, arguments[count - 1], at):
        count -= 1
    return count


def _is_output(memory: Memory, index: int, at: int) -> bool:
    method, info = memory.method, memory.method.info(index)
    if not info or info.has_data or info.name or index in memory.contents or index in method.changed:
        return False
    if (source := memory.source_of(index)) is None:
        return index not in method.aliases
    # This tensor shares its memory with an earlier one. It is a view of that one, unless the earlier tensor is no
    # longer used and this one is still to be used.
    contents, last_use = memory.contents[source], method.plan.last_use
    is_spent = isinstance(contents, Value) and contents in method.read_values and last_use.get(source, 0) < at
    return is_spent and last_use[index] > at


def _settings(delegate: Table) -> list[str]:
    """The options that the back end was compiled with. A value is shown if it is short text."""
    settings = []
    for spec in delegate.tables(2):
        value = spec.blob(1)
        text = value.read().decode("latin-1") if value and value.size <= _MAX_SETTING_LENGTH else ""
        settings.append(
            f"{spec.string(0)}={text}" if text and text.isascii() and text.isprintable() else spec.string(0)
        )
    return settings
