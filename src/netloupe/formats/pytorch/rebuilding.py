"""What stands for the result of each call that PyTorch's pickles ask for.

A rebuilder gives `None` for arguments that it does not know, and the call then stays a `Call`.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from netloupe import budget
from netloupe.formats.pytorch.tensors import DTYPES, Scales, Storage, StoredTensor
from netloupe.wire.pickle import Global

if TYPE_CHECKING:
    from netloupe.formats.pytorch.unpickler import TorchUnpickler

Arguments = tuple[Any, ...]

STORAGE_DTYPES = {
    "Untyped": "uint8",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Bool": "bool",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
    "QUInt4x2": "uint4",
    "QUInt2x4": "uint2",
}


def storage_dtype(class_name: str) -> str | None:
    return STORAGE_DTYPES.get(class_name.rpartition(".")[2].removesuffix("Storage"))


def dtype_of(value: Any) -> str | None:
    """Our name for a pickled `torch.dtype`."""
    return DTYPES.get(value.name.removeprefix("torch.")) if type(value) is Global else None


def _tensor(unpickler: TorchUnpickler, arguments: Arguments, dtype: str | None = None) -> StoredTensor | None:
    if len(arguments) < 4 or type(storage := arguments[0]) is not Storage:
        return None
    tensor = unpickler.new_tensor(storage, dtype or storage.dtype, arguments[2], arguments[3], arguments[1])
    tensor.requires_grad = len(arguments) > 4 and arguments[4] is True
    return tensor


def _tensor_with_dtype(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    tensor = _tensor(unpickler, arguments)
    if tensor is not None:
        tensor.dtype = dtype_of(arguments[6])
    return tensor


def _quantized(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    tensor = _tensor(unpickler, arguments)
    if tensor is not None:
        match arguments[4]:
            case (_, float() | int() as scale, int(zero)):
                tensor.scales = Scales(float(scale), int(float(zero)))
            case (_, StoredTensor() as scale, StoredTensor() as zero, int(axis)):
                tensor.scales = Scales(scale, zero, axis)
    return tensor


def _parameter(unpickler: TorchUnpickler, arguments: Arguments) -> Any:
    if not arguments or not isinstance(arguments[0], StoredTensor):
        return None
    tensor = copy.copy(arguments[0])
    tensor.is_parameter, tensor.requires_grad = True, arguments[1:2] != (False,)
    return tensor


def _meta_tensor(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor:
    return unpickler.new_tensor(None, dtype_of(arguments[0]), arguments[1], None, 0)


def _dictionary(unpickler: TorchUnpickler, arguments: Arguments) -> dict[Any, Any] | None:
    """Python 2 passes the items as a list of pairs, and a Counter as a dict."""
    entries: dict[Any, Any] = {}
    given = arguments[0] if arguments else []
    if type(given) is dict:
        budget.spend(len(given))
        return dict(given)
    if type(given) not in (list, tuple):
        return None
    budget.spend(2 * len(given))
    if not all(type(pair) in (list, tuple) and len(pair) == 2 for pair in given):
        return None
    unpickler.set_items(entries, [part for pair in given for part in pair])
    return entries


def _sequence(kind: Callable[[Any], Any]) -> Callable[[TorchUnpickler, Arguments], Any]:
    def rebuild(unpickler: TorchUnpickler, arguments: Arguments) -> Any:
        items = arguments[0] if arguments else ()
        if type(items) not in (list, tuple):
            return None
        budget.spend(len(items))
        return kind(items)

    return rebuild


def _first(unpickler: TorchUnpickler, arguments: Arguments) -> Any:
    return arguments[0]


_JIT_WRAPPERS = ("restore_type_tag", "build_intlist", "build_tensorlist", "build_doublelist", "build_boollist")

REBUILDERS: Mapping[str, Callable[[TorchUnpickler, Arguments], Any]] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _tensor_with_dtype,
    "torch._utils._rebuild_qtensor": _quantized,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch.nn.parameter.Parameter": _parameter,
    "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
    "torch.Size": _sequence(tuple),
    "collections.OrderedDict": _dictionary,
    "collections.Counter": _dictionary,
    "builtins.set": _sequence(list),
    "builtins.frozenset": _sequence(list),
    **{f"torch.jit._pickle.{name}": _first for name in _JIT_WRAPPERS},
}
