"""The inert replacements for the calls that PyTorch's pickles make.

A rebuilder returns `None` for arguments that it does not know, and the call then stays a `Call`.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from netloupe import budget
from netloupe.formats.pytorch import numpy_values
from netloupe.formats.pytorch.special_tensors import FlaggedTensor, SparseTensor
from netloupe.formats.pytorch.tensors import DTYPES, STORAGE_DTYPES, Scales, Storage, StoredTensor
from netloupe.wire.pickle import Call, Global

if TYPE_CHECKING:
    from netloupe.formats.pytorch.unpickler import TorchUnpickler

Arguments = tuple[Any, ...]
Rebuilder = Callable[["TorchUnpickler", Arguments], Any]

_SPARSE_LAYOUTS = {f"torch.sparse_{layout}": layout for layout in ("coo", "csr", "csc", "bsr", "bsc")}


def dtype_of(value: Any) -> str | None:
    """Our name for a pickled `torch.dtype`."""
    return DTYPES.get(value.name.removeprefix("torch.")) if type(value) is Global else None


def _view(unpickler: TorchUnpickler, arguments: Arguments, flags: Any = None) -> StoredTensor | None:
    if len(arguments) < 4 or type(arguments[0]) is not Storage:
        return None
    storage, offset, shape, strides = arguments[:4]
    is_flagged = type(flags) is dict and bool(flags.get("conj") or flags.get("neg"))
    kind = FlaggedTensor if is_flagged else StoredTensor
    tensor = kind(storage, storage.dtype, shape, strides, offset, unpickler.source.name)
    if isinstance(tensor, FlaggedTensor):
        tensor.is_conjugated, tensor.is_negated = bool(flags.get("conj")), bool(flags.get("neg"))
    tensor.requires_grad = len(arguments) > 4 and arguments[4] is True
    unpickler.add(tensor)
    return tensor


def _tensor(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    return _view(unpickler, arguments, *arguments[6:7])


def _tensor_with_dtype(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    tensor = _view(unpickler, arguments, *arguments[7:8])
    if tensor is not None:
        tensor.dtype = dtype_of(arguments[6])
    return tensor


def _quantized(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    tensor = _view(unpickler, arguments)
    if tensor is not None:
        match arguments[4]:
            case (_, float() | int() as scale, int(zero)):
                tensor.scales = Scales(float(scale), int(float(zero)))
            case (_, StoredTensor() as scale, StoredTensor() as zero, int(axis)) if abs(axis) <= len(tensor.shape):
                tensor.scales = Scales(scale, zero, axis)
            case (_, list(scale), list(zero), int(axis)) if abs(axis) <= len(tensor.shape):  # before PyTorch 1.5
                budget.spend(len(scale) + len(zero))
                tensor.scales = Scales(tuple(map(float, scale)), tuple(map(float, zero)), axis)
    return tensor


def _sparse(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    match arguments:
        case (Call(arguments=(str(name),)) | Global(name=name), tuple(data)) if layout := _SPARSE_LAYOUTS.get(name):
            count = 2 if layout == "coo" else 3
            if all(type(part) is StoredTensor for part in data[:count]):
                return SparseTensor(
                    layout, list(data[: count - 1]), data[count - 1], data[count], unpickler.source.name
                )
    return None


def _without_values(unpickler: TorchUnpickler, dtype: str | None, shape: Any) -> StoredTensor:
    return StoredTensor(None, dtype, shape, None, 0, unpickler.source.name)


def _parameter(unpickler: TorchUnpickler, arguments: Arguments) -> StoredTensor | None:
    """Rebuild a Parameter. Before PyTorch 0.4, it is created empty and receives its tensor as its state."""
    data = arguments[0] if arguments else _without_values(unpickler, "float32", (0,))
    if not isinstance(data, StoredTensor):
        return None
    budget.spend(budget.TENSOR)
    tensor = copy.copy(data)
    tensor.is_parameter, tensor.requires_grad = True, arguments[1:2] != (False,)
    if len(arguments) > 3:
        unpickler.check_state(arguments[3])
    return tensor


def set_state(tensor: StoredTensor, state: Any, place: str) -> None:
    """Apply a tensor's pickled state: its values in early versions, or the tensors that a subclass wraps."""
    match state:
        case (StoredTensor() as data, _, _, *_):
            tensor.view_as(data)
        case (Storage() as storage, offset, shape, strides):
            tensor.view_as(StoredTensor(storage, storage.dtype, shape, strides, offset, place))
        case _ if tensor.storage is None:
            parts = [part for part in (state[:2] if type(state) is tuple else (state,)) if type(part) is dict]
            budget.spend(sum(map(len, parts)))
            items = (item for part in parts for item in part.items())
            tensor.inner = [(key, item) for key, item in items if type(key) is str and isinstance(item, StoredTensor)]


def _dictionary(unpickler: TorchUnpickler, arguments: Arguments) -> dict[Any, Any] | None:
    """Rebuild a dict subclass. Python 2 passes the items as a list of pairs, and a Counter passes them as a dict."""
    entries: dict[Any, Any] = {}
    given = arguments[0] if arguments else []
    if type(given) not in (dict, list, tuple):
        return None
    budget.spend(2 * len(given))
    if type(given) is dict:
        return dict(given)
    if not all(type(pair) in (list, tuple) and len(pair) == 2 for pair in given):
        return None
    unpickler.set_items(entries, [part for pair in given for part in pair])
    return entries


def _sequence(kind: Callable[[Any], Any]) -> Rebuilder:
    def rebuild(unpickler: TorchUnpickler, arguments: Arguments) -> Any:
        items = arguments[0] if arguments else ()
        if type(items) not in (list, tuple):
            return None
        budget.spend(len(items))
        return kind(items)

    return rebuild


def _first(unpickler: TorchUnpickler, arguments: Arguments) -> Any:
    return arguments[0]


def _empty_tensor(dtype: str) -> Rebuilder:
    return lambda unpickler, arguments: None if arguments else _without_values(unpickler, dtype, (0,))


_JIT_WRAPPERS = ("restore_type_tag", "build_intlist", "build_tensorlist", "build_doublelist", "build_boollist")
_UTILITIES: Mapping[str, Rebuilder] = {
    "tensor": _view,
    "tensor_v2": _tensor,
    "tensor_v3": _tensor_with_dtype,
    "qtensor": _quantized,
    "sparse_tensor": _sparse,
    "sparse_csr_tensor": _sparse,
    "parameter": _parameter,
    "parameter_with_state": _parameter,
    "nested_tensor": _first,  # all its values, in one row
    "device_tensor_from_cpu_tensor": _first,
    "device_tensor_from_numpy": lambda _, arguments: numpy_values.array_tensor(arguments[0]),
    "xla_tensor": lambda _, arguments: numpy_values.array_tensor(arguments[0]),
    "meta_tensor_no_storage": lambda own, arguments: _without_values(own, dtype_of(arguments[0]), arguments[1]),
    "wrapper_subclass": lambda own, arguments: _without_values(own, dtype_of(arguments[1]), arguments[2]),
}

REBUILDERS: Mapping[str, Rebuilder] = {
    "torch.nn.parameter.Parameter": _parameter,
    "torch.autograd.variable.Variable": _parameter,
    "torch.Size": _sequence(tuple),
    "collections.OrderedDict": _dictionary,
    "collections.Counter": _dictionary,
    "builtins.set": _sequence(list),
    "builtins.frozenset": _sequence(list),
    **{f"torch._utils._rebuild_{name}": rebuild for name, rebuild in _UTILITIES.items()},
    **{f"torch.jit._pickle.{name}": _first for name in _JIT_WRAPPERS},
    **{
        f"{module}.{kind}Tensor": _empty_tensor(dtype)
        for module in ("torch", "torch.cuda")
        for kind, dtype in STORAGE_DTYPES.items()
    },
    **dict.fromkeys(numpy_values.SCALARS, lambda _, arguments: numpy_values.scalar(arguments)),
}
"""The rebuilder for each function. All of these functions are harmless, whatever their arguments."""
