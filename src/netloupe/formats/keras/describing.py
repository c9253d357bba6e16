"""What a saved layer is: its catalogue entry, its attributes and the weights that it should have.

A wrapper becomes the layer that it wraps, with its own settings added: `Bidirectional(LSTM)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from netloupe.catalog import Catalog, Operator, Weight, kinds
from netloupe.formats.keras import keras1, op_layers
from netloupe.formats.keras.catalog import OperatorExtra, WeightExtra, load_catalog
from netloupe.formats.keras.values import BYTECODE, as_shape, is_own_module, leaves, plain
from netloupe.model import Shape

TRAINING_SETTINGS = "training_settings"
_TRAINING_ENDINGS = ("_initializer", "_regularizer", "_constraint")
_FOR_TRAINING = frozenset(
    [
        "momentum",
        "seed",
        "dropout",
        "recurrent_dropout",
        "unit_forget_bias",
        "unroll",
        "use_cudnn",
        "synchronized",
        "renorm_clipping",
        "fused",
        "renorm_momentum",
        "noise_shape",
        "lora_rank",
        "lora_alpha",
        "flash_attention",
        "power_iterations",
        "virtual_batch_size",
    ]
)
_NO_ATTRIBUTES = frozenset(["name", "batch_shape", "batch_input_shape", "input_dtype", "input_shape", "autocast"])
_SAME_ON_ANY_AXES = ("Dense", "Dropout", "Activation", "ReLU", "LeakyReLU")


class Saved(NamedTuple):
    """An object as Keras writes it."""

    class_name: str
    module: str
    config: dict[str, Any]
    input_shape: Shape | None

    @property
    def is_own(self) -> bool:
        return is_own_module(self.module)


class Description(NamedTuple):
    op: str
    operator: Operator | None
    attributes: dict[str, Any]
    weights: tuple[Weight, ...] | None = None
    """The expected weights in Keras's order; `None` if only the layer's code knows them."""

    @property
    def is_function(self) -> bool:
        return self.op.startswith(("ops.", "tf."))


def saved_object(entry: object) -> Saved | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("class_name"), str):
        return None
    config, module, built = entry.get("config"), entry.get("module"), entry.get("build_config")
    if isinstance(config, list):  # a Sequential before Keras 2.2.3
        config = {"layers": config}
    if not isinstance(config, dict):
        return None
    if module is None and isinstance(entry.get("registered_name"), str):  # a class of the main script
        module = "__main__"
    shape = as_shape(built.get("input_shape")) if isinstance(built, dict) else None
    return Saved(entry["class_name"], module if isinstance(module, str) else "", config, shape)


def describe(saved: Saved, catalog: Catalog, major: int) -> Description:
    described = _describe(saved, catalog, major)
    attributes = described.attributes
    if major < 3 and described.operator and "hard_sigmoid" in leaves(attributes):
        attributes["keras_version"] = str(major)  # Keras 3 has changed its slope
    return described


def _describe(saved: Saved, catalog: Catalog, major: int) -> Description:
    name, config = saved.class_name, saved.config
    if saved.is_own:
        if saved.module.startswith(("keras.src.ops", "keras.ops")):
            return _function(f"ops.{name}", _settings(config, is_function=True), catalog)
        if name in ("TFOpLambda", "SlicingOpLambda") and isinstance(config.get("function"), str):
            return _function(f"tf.{config['function']}", {}, catalog)
        if name == "TensorFlowOpLayer" and (function := op_layers.function_of(config)):
            return _function(function, {}, catalog)
        if name in ("InstanceMethod", "InstanceProperty") and isinstance(config.get("attr_name"), str):
            return _function(f"tf.Tensor.{config['attr_name']}", {}, catalog)
        if name in ("TimeDistributed", "Bidirectional", "SpectralNormalization", "RNN") and (
            wrapped := _wrapper(saved, catalog, major)
        ):
            return wrapped
        if major == 1 or (major == 2 and name == "Merge" and "concat_axis" in config):
            name, config = keras1.modernised(name, config)
    builtin = load_catalog().get(name)
    # In Keras 3's .h5 files, an operation differs from a layer only in that it can't be trained.
    if major >= 3 and not saved.module and "trainable" not in config and load_catalog().get(f"ops.{name}"):
        return _function(f"ops.{name}", _settings(config, is_function=True), catalog)
    if builtin is None or not saved.is_own or not all(mark in config for mark in OperatorExtra.of(builtin).marks):
        op = saved.class_name if builtin is None else f"{saved.module or 'custom'}.{saved.class_name}"
        return Description(op, catalog.get(op), _settings(config))
    attributes = _settings(config, is_builtin=True)
    if builtin.name == "Lambda":
        _hide_bytecode(attributes)
    operator = catalog.get(builtin.name)
    weights = keras1.weights_by_gate(builtin) if major == 1 else None
    if weights is None and builtin.rule not in ("foreign", "lookup"):
        weights = tuple(_weights(builtin, attributes))
    return Description(saved.class_name, operator, attributes, weights)


def _function(op: str, attributes: dict[str, Any], catalog: Catalog) -> Description:
    return Description(op, catalog.get(op), attributes, ())


def _settings(config: dict[str, Any], *, is_builtin: bool = False, is_function: bool = False) -> dict[str, Any]:
    """A layer's config as attributes. Settings that affect only training are gathered in one attribute."""
    attributes: dict[str, Any] = {}
    training: dict[str, Any] = {}
    for key, value in config.items():
        if key in _NO_ATTRIBUTES or (value is None and key != "merge_mode"):
            continue
        value = plain(value) if isinstance(value, list | dict) else value
        if key.endswith(_TRAINING_ENDINGS) or (is_builtin and key in _FOR_TRAINING):
            training[key] = value["class_name"] if isinstance(value, dict) and value.keys() == {"class_name"} else value
        elif is_function or (key, value) not in (("trainable", True), ("dtype", "float32")):
            attributes[key] = value
    return attributes | {TRAINING_SETTINGS: training} if training else attributes


def _hide_bytecode(attributes: dict[str, Any]) -> None:
    """Replace a Lambda's bytecode with a placeholder. Keras 1 and 2 flag bytecode in a separate `_type` setting."""
    for name in ("function", "output_shape", "mask"):
        if attributes.pop(f"{name}_type", None) == "lambda":
            attributes[name] = BYTECODE
    if attributes.get("arguments") == {}:
        del attributes["arguments"]


def _weights(operator: Operator, attributes: dict[str, Any]) -> Iterator[Weight]:
    def holds(condition: str) -> bool:
        if "|" in condition:
            return any(map(holds, condition.split("|")))
        name, _, wanted = condition.lstrip("!").partition("=")
        known = operator.attribute_by_name.get(name)
        value = attributes.get(name, known.default if known else None)
        is_met = str(value).startswith(wanted) if wanted else value is not None and value is not False
        return is_met != condition.startswith("!")

    return (weight for weight in operator.weights if all(map(holds, WeightExtra.of(weight).when)))


def _wrapper(saved: Saved, catalog: Catalog, major: int) -> Description | None:
    key = "cell" if saved.class_name == "RNN" else "layer"
    wrapped = saved_object(saved.config.get(key))
    if wrapped is None:
        return None
    own = _settings({k: v for k, v in saved.config.items() if k not in (key, "backward_layer")}, is_builtin=True)
    inner = _cells(wrapped, catalog, major) if key == "cell" else _describe(wrapped, catalog, major)
    op, weights = f"{saved.class_name}({inner.op})", inner.weights
    attributes = inner.attributes | {name: value for name, value in own.items() if name != "dtype"}
    if inner.operator is None or weights is None:
        return Description(op, None, attributes)
    if saved.class_name == "TimeDistributed":
        attributes["time_axes"] = _count(inner.attributes.get("time_axes")) + (
            inner.operator.name not in _SAME_ON_ANY_AXES
        )
    elif saved.class_name == "SpectralNormalization":
        weights = (*weights, Weight("vector_u", "constant", extra=WeightExtra(is_trained=False)))
    elif saved.class_name == "Bidirectional":
        if inner.operator.kind not in kinds.RECURRENT or "merge_mode" in inner.attributes:
            return Description(op, None, attributes)
        attributes["merge_mode"] = own.get("merge_mode", "concat") or "none"
        backward = saved_object(saved.config.get("backward_layer"))
        second = _describe(backward, catalog, major) if backward else inner
        if second.operator is None or second.weights is None:
            return Description(op, None, attributes)
        if _differences(second) != _differences(inner):
            attributes["backward_layer"] = {"class_name": second.operator.name, **second.attributes}
        weights = (*_prefixed("forward", weights), *_prefixed("backward", second.weights))
    return Description(op, inner.operator, attributes, weights)


def _count(value: object) -> int:
    return value if isinstance(value, int) else 0


def _differences(layer: Description) -> tuple[str, dict[str, Any]]:
    """A layer's operator and attributes, without the settings that the two directions need not share."""
    same = ("go_backwards", TRAINING_SETTINGS)
    return layer.op, {name: value for name, value in layer.attributes.items() if name not in same}


def _cells(saved: Saved, catalog: Catalog, major: int) -> Description:
    """An RNN's cell as the layer that runs it over a sequence. Stacked cells are listed in the attribute `cells`."""
    listed = saved.config.get("cells") if saved.class_name == "StackedRNNCells" and saved.is_own else None
    cells = []
    for cell in map(saved_object, listed) if isinstance(listed, list) else [saved]:
        described = _describe(cell, catalog, major) if cell else None
        if described is None or described.operator is None or described.operator.rule != "cell":
            return Description(saved.class_name, None, _settings(saved.config))
        cells.append(described._replace(operator=catalog.get(described.operator.name.removesuffix("Cell"))))
    if listed is None or not cells:
        return cells[0] if cells else Description(saved.class_name, None, {})
    settings = [{"class_name": cell.op.removesuffix("Cell"), **cell.attributes} for cell in cells]
    weights = [weight for index, cell in enumerate(cells) for weight in _prefixed(f"cell_{index}", cell.weights or ())]
    return Description(saved.class_name, cells[0].operator, {"cells": settings}, tuple(weights))


def _prefixed(prefix: str, weights: tuple[Weight, ...]) -> list[Weight]:
    return [replace(weight, name=f"{prefix}/{weight.name}") for weight in weights]
