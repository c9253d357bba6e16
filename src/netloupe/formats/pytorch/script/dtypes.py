"""The element types of tensors, where the code branches on them."""

from __future__ import annotations

from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.formats.pytorch.recording.inputs import guess_types
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.model import Fact, Value

_CODES = {name: code for code, name in reversed(list(SCALAR_TYPES.items()))}
_QUANTIZED_CODES = {"int8": 12, "uint8": 13, "int32": 14}


def is_quantized(tracer: Tracer, tensor: Value) -> bool:
    """Whether a tensor is quantised. False is a guess: inputs may be quantised, or a scale chosen at run time."""
    is_known = tracer.recorder.present(tensor).quantization is not None
    tracer.is_guessing |= not is_known
    return is_known


def settled_code(tracer: Tracer, tensor: Value, compared_with: object = None) -> int | None:
    """PyTorch's code for a tensor's type. If that depends on inputs of unstated type, they are given one now."""
    if (present := tracer.recorder.present(tensor)).quantization:
        return _QUANTIZED_CODES.get(present.stored_dtype or "")
    if tensor.constant:
        return _CODES.get(tensor.constant.dtype or "")
    if sure_dtype(tracer, tracer.fact(tensor)) is None:
        for value in tracer.untyped_inputs.intersection(tracer.facts.roots(present)):
            _settle(
                tracer,
                value,
                SCALAR_TYPES.get(compared_with) if value is tensor and type(compared_with) is int else None,
            )
    return _CODES.get(tracer.fact(tensor).dtype or "")


def sure_dtype(tracer: Tracer, fact: Fact) -> str | None:
    """A fact's type, unless it is an integer type that may have been inferred from an input of unknown type."""
    return None if tracer.untyped_inputs and "int" in (fact.dtype or "") else fact.dtype


def _settle(tracer: Tracer, value: Value, asked: str | None) -> None:
    guess_types([value], tracer.facts.layers(tracer.recorder), {})
    if asked in ("int64", "bool"):
        value.stored_dtype = asked
    elif value.stored_dtype != "int64":
        value.stored_dtype = "bool" if "mask" in value.name else tracer.real_dtype
    tracer.facts.state(value, Fact(tracer.facts.fact(value).shape, value.stored_dtype))
    tracer.untyped_inputs.remove(value)
    tracer.is_guessing = True
