"""The tensors of a state dict, which marks neither tied weights nor buffers."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence

from netloupe import budget
from netloupe.catalog import Role
from netloupe.formats.pytorch.tensors import StoredTensor
from netloupe.model import Tensor

_PACKED = re.compile(r"_packed_params\._packed_params\.([01])$")
_OBSERVED = re.compile(r"(^|\.)(activation_post_process(_\d+)?|weight_fake_quant)\.|_(scale|zero_point)_\d+$")
_MAX_WRAPPING = 4


def tensors_of(named: Iterable[tuple[str, StoredTensor]], unnamed: str = "tensor") -> list[Tensor]:
    """A state dict's tensors. A tied tensor keeps its name, and has its first occurrence as `base`."""
    first: dict[Hashable, Tensor] = {}
    tensors = []
    for name, stored in named:
        # A quantised dense layer keeps its weight and bias in a tuple.
        name = _PACKED.sub(lambda match: ("weight", "bias")[int(match[1])], name) or unnamed
        for own_name, own, role in _unwrapped(name, stored, "weight", 0):
            budget.spend(budget.TENSOR + len(own.shape))
            tensor = own.tensor(own_name, role)
            original = first.setdefault(own.key, tensor)
            tensor.base = None if original is tensor else original
            tensors.append(tensor)
    return tensors


def _unwrapped(name: str, stored: StoredTensor, role: Role, depth: int) -> Iterator[tuple[str, StoredTensor, Role]]:
    """Unwrap a tensor subclass, such as torchao's. It stands for the inner tensor that has the same size."""
    inner = dict(stored.inner) if depth < _MAX_WRAPPING else {}
    budget.spend(budget.RECORD * len(inner))
    if (key := next((key for key, tensor in inner.items() if tensor.size == stored.size), None)) is None:
        yield name, stored, role
    else:
        yield from _unwrapped(name, inner.pop(key), role, depth + 1)
    for key, tensor in inner.items():
        yield from _unwrapped(f"{name}_{key.lstrip('_')}", tensor, "quantization", depth + 1)


def mark_buffers(tensors: Sequence[Tensor]) -> None:
    """Give roles to the tensors that can't have been learned, beyond the naming rules shared by all weight files."""
    names = {tensor.name for tensor in tensors}
    for tensor in tensors:
        module = tensor.name.removesuffix(tensor.label)
        if _OBSERVED.search(tensor.name) or (
            tensor.label in ("scale", "zero_point") and f"{module}zero_point" in names
        ):
            tensor.role = "quantization"
        elif tensor.dtype in ("bool", "int64") and tensor.role in ("weight", "bias"):
            tensor.role = "constant"  # masks and indices
        elif tensor.label in ("exp_avg", "exp_avg_sq", "momentum_buffer"):
            tensor.role = "constant"  # an optimiser's state, in a flattened checkpoint
        elif tensor.name.endswith(("_u", "_v", "_mask")) and f"{tensor.name.rpartition('_')[0]}_orig" in names:
            tensor.role = "constant"  # buffers of spectral normalisation and pruning
        elif ".parametrizations." in f".{module}" and tensor.label in ("_u", "_v"):
            tensor.role = "constant"
