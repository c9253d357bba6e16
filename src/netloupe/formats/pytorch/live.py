"""Opening PyTorch objects in memory, by having the user's own torch save them as files.

This module never imports torch: anyone who has such an object has already imported it.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import io
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from netloupe.errors import InputError, ModelError
from netloupe.model import Shape, Value
from netloupe.storage import BytesSource

_NO_WIRING = "Pass example_inputs= to see what its forward computes."
_MAX_CAUSE_LENGTH = 300


class Snapshot(BytesSource):
    """The saved bytes of an object as it was when it was passed to us, so that later changes to it have no effect."""

    __slots__ = ("input_shapes", "note")

    def __init__(self, name: str, data: bytes, note: str = "") -> None:
        super().__init__(name, data)
        self.note = note
        """A note for the user on how the snapshot was made, if one is needed."""
        self.input_shapes: Sequence[Shape] | Mapping[str, Shape] = ()
        """The shapes of the example inputs, where the file does not hold them."""

    def sizes_of(self, inputs: Sequence[Value]) -> dict[str, Shape]:
        """The example shapes by input name. Inputs that are numbers have no axes, and are skipped."""
        if isinstance(self.input_shapes, Mapping):
            return dict(self.input_shapes)
        names = [value.name for value in inputs if value.stored_shape != ()]
        return dict(zip(names, filter(None, self.input_shapes), strict=False))


def is_torch_object(thing: object) -> bool:
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    if isinstance(thing, Mapping):
        return bool(_tensors_in(thing))
    return isinstance(thing, torch.nn.Module | torch.jit.ScriptFunction | torch.Tensor) or _is_exported(thing)


def snapshot(thing: Any, example_inputs: Any = None, name: str | None = None) -> Snapshot:
    torch = sys.modules["torch"]
    if isinstance(thing, torch.nn.Module):
        thing = getattr(thing, "_orig_mod", thing)  # unwrap the result of torch.compile
    name = name or _name_of(thing)
    is_script = isinstance(thing, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    if isinstance(thing, torch.nn.Module) and not is_script:
        return _module_tree(thing, name) if example_inputs is None else _captured(thing, example_inputs, name)
    if example_inputs is not None and not is_script:
        raise InputError(f"{name}: example_inputs applies only to an nn.Module or a ScriptModule.")
    save = torch.jit.save if is_script else torch.export.save if _is_exported(thing) else torch.save
    try:
        result = Snapshot(name, _saved(save, thing))
    except Exception as error:
        raise ModelError(f"{name}: PyTorch can't save it: {_cause(error)}") from error
    if isinstance(example_inputs, Mapping):
        result.input_shapes = {key: tuple(each.shape) for key, each in example_inputs.items() if torch.is_tensor(each)}
    else:
        result.input_shapes = [tuple(tensor.shape) for tensor in _tensors_in(example_inputs)]
    return result


def _is_exported(thing: object) -> bool:
    export = sys.modules.get("torch.export")
    return export is not None and isinstance(thing, export.ExportedProgram)


def _name_of(thing: object) -> str:
    return "state_dict" if isinstance(thing, Mapping) else getattr(thing, "original_name", type(thing).__name__)


def _module_tree(module: Any, name: str) -> Snapshot:
    save = sys.modules["torch"].save
    try:
        return Snapshot(name, _saved(save, module), _NO_WIRING)
    except Exception as error:  # such as for a lambda, or a class that is defined in a function
        cause = _cause(error)
    try:
        note = f"Only its weights are shown, since it can't be pickled. {_NO_WIRING}"
        return Snapshot(name, _saved(save, module.state_dict()), note)
    except Exception as error:
        raise ModelError(f"{name}: PyTorch can't save it: {cause}. {_NO_WIRING}") from error


def _captured(module: Any, example_inputs: Any, name: str) -> Snapshot:
    torch = sys.modules["torch"]
    keywords = dict(example_inputs) if isinstance(example_inputs, Mapping) else {}
    is_listed = isinstance(example_inputs, tuple | list)
    positional = () if keywords else tuple(example_inputs) if is_listed else (example_inputs,)
    try:
        # The exporter computes with fake tensors, so the parameters need no copy.
        program = _quietly(torch.export.export, _for_inference(module, shares_parameters=True), positional, keywords)
        return Snapshot(name, _saved(torch.export.save, program))
    except Exception as error:
        cause = _cause(error)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            positional, keywords = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, (positional, keywords))
            given = {"example_kwarg_inputs": keywords} if keywords else {"example_inputs": positional}
            traced = _quietly(torch.jit.trace, _for_inference(module), check_trace=False, **given)
        note = f"Traced, so it has only the path that the example inputs take. torch.export failed: {cause}"
        return Snapshot(name, _saved(torch.jit.save, traced), note)
    except Exception as error:
        raise ModelError(
            f"{name}: can be neither exported ({cause}) nor traced ({_cause(error)}). Does it run on example_inputs?"
        ) from error


def _for_inference(module: Any, shares_parameters: bool = False) -> Any:
    """A copy of a module in inference mode, so that its `forward` can't change the user's module."""
    torch = sys.modules["torch"]
    parameters = module.parameters() if shares_parameters else ()
    shared = {id(each): each for each in parameters if type(each) is torch.nn.Parameter}
    attributes = [each for part in module.modules() for each in vars(part).values()]
    # Computed tensors, such as weight_norm's, refuse to be copied.
    shared |= {id(each): each.detach().clone() for each in attributes if torch.is_tensor(each) and not each.is_leaf}
    try:
        copied = copy.deepcopy(module, dict(shared))
    except TypeError:  # it holds a lock, an open file or the like
        is_copied = dict | list | set | torch.Tensor | torch.nn.Module
        copied = copy.deepcopy(module, {id(e): e for e in attributes if not isinstance(e, is_copied)} | shared)
    for part in copied.modules():
        part.training = False  # an override of `eval` may write to the parameters, as LoRA's does
    copied.register_forward_hook(_only_tensors)
    return copied


def _only_tensors(module: object, inputs: object, output: object) -> tuple[Any, ...]:
    """A forward hook that keeps only the result's tensors. PyTorch can't capture other objects, such as a cache."""
    if tensors := _tensors_in(output):
        return tuple(tensors)
    raise TypeError(f"its forward returns a {type(output).__name__}, in which no tensors were found")


def _tensors_in(thing: Any) -> list[Any]:
    if isinstance(thing, Mapping):
        thing = list(thing.values())
    elif dataclasses.is_dataclass(thing):
        thing = [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    if isinstance(thing, list | tuple):
        return [tensor for item in thing for tensor in _tensors_in(item)]
    return [thing] if sys.modules["torch"].is_tensor(thing) else []


def _saved(save: Callable[[Any, io.BytesIO], object], thing: object) -> bytes:
    buffer = io.BytesIO()
    _quietly(save, thing, buffer)
    return buffer.getvalue()


def _quietly(function: Callable[..., Any], *positional: Any, **keywords: Any) -> Any:
    """Call a function without warnings or stderr. A failed export prints its whole graph, and tracing warns often."""
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        return function(*positional, **keywords)


def _cause(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return line[:_MAX_CAUSE_LENGTH].rstrip(". ") or type(error).__name__
