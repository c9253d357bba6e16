"""The types of the outputs that do not simply share a type variable with an input."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.checks.operators import Use
from netloupe.formats.onnx.definitions import TypeAttribute
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import Tensor

Type = str | None
"""A type, spelled as in `ValueType.full`; `None` if it is unknown."""

TYPE_ATTRIBUTES = {
    **dict.fromkeys(("Cast", "BitCast"), "to"),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "DequantizePacked"), "output_dtype"),
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"), "output_datatype"),
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"), "dtype"),
    **dict.fromkeys(("Bernoulli", "EyeLike", "Multinomial", "SequenceEmpty"), "dtype"),
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization"), "stash_type"),
    "Pack": "output_type",
}
"""For each operator, the attribute that holds the code of its result's element type."""
_LISTED_TYPES = {"float": "float32", "int": "int64", "int64": "int64", "string": "string"}


def content_type(container: Type) -> Type:
    """The type inside a sequence or optional type."""
    return container.partition("(")[2][:-1] if container and "(" in container else None


def sequence_of(item: Type) -> Type:
    return item and f"seq({item})"


def result_type(use: Use, inputs: Sequence[Type]) -> Type:
    op, attributes = use.entry.op, use.attributes
    first = inputs[0] if inputs else None
    if op in TYPE_ATTRIBUTES:
        code = attributes.get(TYPE_ATTRIBUTES[op])
        dtype = DTYPES.get(code) if isinstance(code, int) and code else _default_type(use, inputs)
        return sequence_of(dtype) if op == "SequenceEmpty" else dtype
    match op:
        case "ConstantOfShape":
            return value.dtype if isinstance(value := attributes.get("value"), Tensor) else "float32"
        case "SequenceConstruct" | "SplitToSequence":
            return sequence_of(first)
        case "SequenceAt" | "ConcatFromSequence":
            return content_type(first)
        case "Optional":
            stated = attributes.get("type")
            content = stated.full if isinstance(stated, TypeAttribute) and not any(use.entry.inputs) else first
            return content and f"optional({content})"
        case "OptionalGetElement":
            return content_type(first) if first and first.startswith("optional") else first
        case "QGemm":
            return inputs[8] if any(use.entry.inputs[8:]) else "float32"
        case "LinearClassifier" | "SVMClassifier" | "TreeEnsembleClassifier" | "ZipMap":
            label = "string" if attributes.get("classlabels_strings") else "int64"
            return f"seq(map({label}, float32))" if op == "ZipMap" else label
        case "CategoryMapper":
            return {"string": "int64", "int64": "string"}.get(first or "")
        case "LabelEncoder":
            return listed_type(use, "values_")
    return None


def _default_type(use: Use, inputs: Sequence[Type]) -> Type:
    match use.entry.op:
        case "Cast" | "BitCast" | "DequantizePacked" | "Pack":
            return None
        case "QuantizeLinear":
            return None if any(use.entry.inputs[2:]) else "uint8"
        case "DequantizeLinear":
            return inputs[1]
        case "Bernoulli" | "EyeLike" | "RandomNormalLike" | "RandomUniformLike":
            return inputs[0]
        case "Multinomial":
            return "int32"
    return "float32"


def listed_type(use: Use, prefix: str) -> Type:
    """The element type of an attribute such as value_floats (from its name) or values_tensor (from its tensor)."""
    for name, value in use.attributes.items():
        if name.startswith(prefix):
            listed = name.removeprefix(prefix).removesuffix("s")
            return value.dtype if isinstance(value, Tensor) else _LISTED_TYPES.get(listed)
    return None
