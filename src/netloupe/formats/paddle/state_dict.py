"""Weights without a program: the pickles of `paddle.save`, and a `.pdiparams` on its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from netloupe import limits
from netloupe.catalog import Role
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.paddle.weights import Fault, NoTensorError, adopt, mismatch, next_tensor
from netloupe.formats.pytorch.pickles import read_bare
from netloupe.formats.pytorch.saved.walking import named_tensors
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Finding, Model, Tensor
from netloupe.model.dtypes import is_float
from netloupe.model.text import list_some
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

_PARAMETER_NAMES = "StructuredToParameterName@@"
_ROLES: Mapping[str, Role] = {"_mean": "mean", "_variance": "variance", "_scale": "quantization"}
_OPTIMIZER_STATE = ("_velocity_0", "_moment_0", "_moment1_0", "_moment2_0", "_pow_acc_0")
_NO_WIRING = "none; the file holds tensors, not the program that uses them"


def _tensors(source: Source) -> tuple[list[Tensor], dict[str, str], list[Finding]]:
    """A state dict's tensors, their names in a program, and findings. Keys with one such name share a weight."""
    root, findings = read_bare(source, "Paddle", "paddle.load")
    table: Any = root.get(_PARAMETER_NAMES) if type(root) is dict else None
    names = {key: name for key, name in table.items() if type(name) is str} if type(table) is dict else {}
    first: dict[tuple[str, object], Tensor] = {}
    tensors = []
    for key, stored in named_tensors(root):
        if stored.dtype == "uint16":  # NumPy has no bfloat16
            stored.dtype = "bfloat16"
        tensor = stored.tensor(key or "tensor")
        original = first.setdefault((names.get(key, key), tensor.shape), tensor)
        tensor.base = None if original is tensor else original
        tensors.append(tensor)
    limits.TENSORS.check(len(tensors), source.name)
    if lacking := [tensor.name for tensor in tensors if tensor.data is None]:
        findings.append(Finding("error", "damaged-file", f"{source.name}: lacks the values of {list_some(lacking)}."))
    return tensors, names, findings


def read_state_dict(context: Context) -> Model:
    tensors, _, findings = _tensors(context.source)
    is_optimizer = context.name.lower().endswith(".pdopt") or any(t.name.endswith(_OPTIMIZER_STATE) for t in tensors)
    version = "optimiser state" if is_optimizer else "state dict"
    metadata = {"wiring": _NO_WIRING}
    model = weights_model("paddle", context.name, tensors, version=version, metadata=metadata, findings=findings)
    for tensor in tensors:
        is_learned = not is_optimizer and (is_float(tensor.dtype) or tensor.dtype == "int8")
        tensor.role = _ROLES.get(tensor.label, tensor.role) if is_learned else "constant"
    return model


def fill_from_state_dicts(sources: Sequence[Source], tensors: Sequence[Tensor], model: str) -> list[Fault]:
    """Fill in tensors from `paddle.static.save`'s state dicts: one for the weights, and one for the optimiser."""
    source = sources[0]
    try:
        files = list(map(_tensors, sources))
    except LimitError:
        raise
    except ModelError as error:
        return [Fault("weight-file-damaged", str(error))]
    faults = [
        Fault(each.code, each.message, None, each.details, each.severity) for *_, found in files for each in found
    ]
    by_name = {names.get(tensor.name, tensor.name): tensor for stored, names, _ in files for tensor in stored}
    pairs = [(tensor, by_name[tensor.name]) for tensor in tensors if tensor.name in by_name]
    if fault := next(filter(None, (mismatch(source, *pair, model) for pair in pairs)), None):
        return [*faults, fault]
    for pair in pairs:
        adopt(*pair)
    if lacking := [tensor for tensor in tensors if tensor.name not in by_name]:
        cause = f"{source.name}: has nothing for {list_some([tensor.name for tensor in lacking])}"
        message, details = f"{cause}. Is it the weight file of {model}?", {"count": len(lacking), "total": len(tensors)}
        missing = Fault("weights-missing", message, lacking[0], details, "warning")
        faults.append(missing if pairs else missing._replace(code="weight-file-mismatch", severity="error"))
    return faults


def read_bare_tensors(context: Context) -> Model:
    """Read a weight file without its program. The tensors have no names, so they are numbered."""
    cursor, tensors, findings = Cursor(context.source), list[Tensor](), list[Finding]()
    while cursor.position < context.source.size and not findings:
        limits.TENSORS.check(len(tensors), context.name)
        name = f"tensor_{len(tensors)}"
        try:
            tensors.append(next_tensor(cursor, name))
        except LimitError:
            raise
        except NoTensorError as error:
            findings = [Finding("error", "weight-file-damaged", f"{error}. The rest is not shown.")]
        except ModelError:
            findings = cut_short(context.source, [name])
    metadata = {"wiring": _NO_WIRING, "names": "none; so running statistics can't be told from learned values"}
    return weights_model("paddle", context.name, tensors, version="weights alone", metadata=metadata, findings=findings)
