"""Translating Keras 1's layers into the settings of later versions."""

from __future__ import annotations

from typing import Any

from netloupe.catalog import Operator, Weight

_RENAMED = {
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "border_mode": "padding",
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "p": "rate",
    "sigma": "stddev",
    "pool_length": "pool_size",
    "length": "size",
    "inner_activation": "recurrent_activation",
    "init": "kernel_initializer",
    "inner_init": "recurrent_initializer",
    "dropout_W": "dropout",
    "dropout_U": "recurrent_dropout",
    "consume_less": "implementation",
}
_KERNEL_SIZES = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_DATA_FORMATS = {"tf": "channels_last", "th": "channels_first"}
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum", "concat": "Concatenate"}
_GATES = {"LSTM": "icfo", "GRU": "zrh"}


def modernised(class_name: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if class_name == "Merge":
        return _merge(config)
    settings = {}
    for key, value in config.items():
        if key == "dim_ordering":
            settings["data_format"] = _DATA_FORMATS.get(value, value) if isinstance(value, str) else value
        elif key.endswith("_init"):
            settings[f"{key}ializer"] = value
        elif key not in _KERNEL_SIZES:
            settings[_RENAMED.get(key, key)] = value
    if sizes := [config[key] for key in _KERNEL_SIZES if key in config]:
        settings["kernel_size"] = sizes
    if "filters" in settings and (settings.get("data_format") == "channels_first" or class_name == "Deconvolution2D"):
        settings["keras_version"] = "1"  # its kernel has a different order of axes
    if "output_dim" in settings and class_name != "Embedding":
        settings["units"] = settings.pop("output_dim")
    if class_name in _GATES:
        settings["keras_version"] = "1"
    padding = settings.get("padding")
    if class_name == "ZeroPadding2D" and isinstance(padding, list) and len(padding) == 4:
        settings["padding"] = [padding[:2], padding[2:]]
    return class_name, settings


def _merge(config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    mode = config.get("mode") if config.get("mode_type", "raw") == "raw" else None
    if mode == "dot":
        return "Dot", {"axes": config.get("dot_axes")}
    if isinstance(mode, str) and mode in _MERGES:
        return _MERGES[mode], {"axis": config.get("concat_axis")} if mode == "concat" else {}
    shape = {name: config.get(name) for name in ("output_shape", "output_shape_type")}
    return "Lambda", {"function": config.get("mode"), "function_type": config.get("mode_type"), **shape}


def weights_by_gate(operator: Operator) -> tuple[Weight, ...] | None:
    """The weights of a Keras 1 LSTM or GRU, which has three for each gate."""
    parts = (Weight("kernel", axes="io"), Weight("recurrent_kernel", axes="io"), Weight("bias", "bias"))
    gates = _GATES.get(operator.name, "")
    return tuple(Weight(f"{part.name}_{gate}", part.role, part.axes) for gate in gates for part in parts) or None


def wired_branches(layers: list[Any]) -> dict[str, Any] | None:
    """Rewrite a Sequential that starts with a Merge of other Sequentials as the equivalent functional model."""
    if not (layers and _branches(layers[0])):
        return None
    wired: list[Any] = []
    inputs: list[Any] = []

    def add_chain(chain: list[Any]) -> list[Any]:
        """Add a chain of layers, and return the reference to its result."""
        sources = [add_chain(branch) for branch in _branches(chain[0])]
        if not sources:
            name, first = f"input_{len(inputs) + 1}", _config(chain[0])
            config = {key: first.get(key) for key in ("batch_input_shape", "input_dtype")}
            wired.append({"class_name": "InputLayer", "name": name, "config": config})
            inputs.append([name, 0, 0])
            sources = inputs[-1:]
        for layer in chain:
            name = _config(layer).get("name") or f"layer_{len(wired)}"
            wired.append({**layer, "name": name, "inbound_nodes": [sources]} if isinstance(layer, dict) else layer)
            sources = [[name, 0, 0]]
        return list(sources[0])

    output = add_chain(layers)
    return {"layers": wired, "input_layers": inputs, "output_layers": [output]}


def _config(layer: object) -> dict[str, Any]:
    config = layer.get("config") if isinstance(layer, dict) else None
    return config if isinstance(config, dict) else {}


def _branches(layer: object) -> list[list[Any]]:
    is_merge = isinstance(layer, dict) and layer.get("class_name") == "Merge"
    listed = _config(layer).get("layers") if is_merge else None
    chains = [item.get("config") for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
    return [chain for chain in chains if isinstance(chain, list) and chain]
