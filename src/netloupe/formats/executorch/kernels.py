"""Turning a kernel's call, which writes to given tensors, back into an ordinary call of PyTorch's operator."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.signatures import Argument, Computed, Item, signatures_of
from netloupe.formats.executorch.instructions import Kernel
from netloupe.formats.executorch.memory import Memory
from netloupe.formats.executorch.values import TensorInfo
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.model import Value
from netloupe.model.dtypes import is_integer

_PRIMITIVE = "executorch_prim::"
_PRIMITIVES = {
    "et_view": "view",
    "et_select": "select",
    "truediv": "div",
    "mod": "remainder",
    "sym_float": "Float",
    "sym_int": "Int",
    "sym_not": "__not__",
}
"""The primitives that have a different name in ATen."""
_MEMORY_KERNELS = {
    "dim_order_ops::_to_dim_order_copy": "_to_copy",
    "dim_order_ops::_clone_dim_order": "clone",
    "dim_order_ops::_empty_dim_order": "empty",
    "et_copy::_h2d_copy": "clone",
    "et_copy::_d2h_copy": "clone",
}
"""Kernels whose other arguments only describe the result's layout and place in memory."""
_ONLY_DTYPE = {("aten::mean", "dtype_out"), ("aten::sum", "out"), ("aten::prod", "out")}
"""Reductions over all axes, whose second argument is a type that could be mistaken for an axis."""
_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")
"""Arguments that an operator omits when it is given a tensor to write to."""


def record_kernel(memory: Memory, kernel: Kernel, at: int) -> None:
    if _only_overwrites(memory, kernel):
        target = kernel.arguments[0]
        if memory.method.is_buffer(target, at):
            memory.read(target)
        _change(memory, kernel, memory.read(kernel.arguments[1]))
        return
    arguments = [memory.argument(index) for index in kernel.arguments]
    result_info = memory.method.info(kernel.results[0]) if kernel.results else None
    call = _resolve(memory.recorder, kernel, arguments, result_info.layout.dtype if result_info else None)
    also_changed = () if kernel.works_in_place else kernel.changed
    results = memory.recorder.add(call, count=len(kernel.results) + len(also_changed))
    if results and kernel.op == "aten::_local_scalar_dense" and kernel.arguments:
        results[0] = _as_item(results[0], memory.method.info(kernel.arguments[0]))
    if kernel.works_in_place and results:
        _change(memory, kernel, results[0])
        return
    for index, result in zip(kernel.results, results, strict=False):
        memory.store(index, result, even_if_dynamic=call.results is None)
    for index, result in zip(also_changed, results[len(kernel.results) :], strict=False):
        memory.change(index, result)


def _as_item(result: Value | Computed, source: TensorInfo | None) -> Computed:
    """A tensor's only element, as a number of the tensor's type."""
    dtype = source.layout.dtype if source else None
    value = result.value if isinstance(result, Computed) else result
    return Computed(value, "bool" if dtype == "bool" else "int" if is_integer(dtype) else "float")


def _only_overwrites(memory: Memory, kernel: Kernel) -> bool:
    """Whether a kernel copies a tensor into one of the same shape and type, which is how a buffer is updated."""
    if kernel.op != "aten::copy_" or len(kernel.arguments) < 2:
        return False
    target, source = map(memory.method.info, kernel.arguments[:2])
    return bool(target and source and target.is_static and source.is_static and target.layout[:2] == source.layout[:2])


def _change(memory: Memory, kernel: Kernel, contents: Item) -> None:
    target, aliases = kernel.changed[0], memory.method.aliases
    memory.change(target, contents)
    aliases.update(dict.fromkeys(kernel.results, aliases.get(target, target)))


def _resolve(recorder: Recorder, kernel: Kernel, arguments: Sequence[Argument], dtype: str | None) -> Call:
    """Match a kernel to a signature. The file gives every argument by position, even PyTorch's keyword-only ones."""
    op = kernel.op.removesuffix("_") if kernel.works_in_place else kernel.op
    if op.startswith(_PRIMITIVE):
        op = _PRIMITIVES.get(op.removeprefix(_PRIMITIVE), op.removeprefix(_PRIMITIVE))
    elif op in _MEMORY_KERNELS:
        op, arguments = _MEMORY_KERNELS[op], arguments[:1]
    elif (op, kernel.overload) in _ONLY_DTYPE and len(arguments) == 2:
        return recorder.resolve(op, arguments[:1], {"dtype": arguments[1]})
    forms = []
    for parameters, count, _ in signatures_of(recorder.catalog.get(op.removeprefix("aten::"))):
        options = {"dtype": dtype} if "dtype" in parameters and "device" in parameters else {}
        names = [name for name in parameters if not (options and name in _TENSOR_OPTIONS)]
        if len(names) >= len(arguments):
            keywords = dict(zip(names[count:], arguments[count:], strict=False)) | options
            forms.append((len(names), recorder.resolve(op, arguments[:count], keywords)))
    fitting = (call for _, call in sorted(forms, key=lambda form: form[0]) if call.results is not None)
    return next(fitting, None) or recorder.resolve(op, arguments)
