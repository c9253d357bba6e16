"""A model's JSON as networks of saved layers, each with its catalogue entry and its calls."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats.keras import keras1, op_layers
from netloupe.formats.keras.describing import Description, Saved, describe, saved_object
from netloupe.formats.keras.values import Call, Reference, as_shape, listed_references, plain, read_call
from netloupe.model import Shape, Tensor

_TEXT_PER_ITEM = 8
_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "ClassMethod")


@dataclass(eq=False, slots=True)
class SavedLayer:
    name: str
    class_name: str
    description: Description
    calls: list[Call] = field(default_factory=list)
    network: Network | None = None
    """The layers of a nested model, including one in TimeDistributed."""
    input_shape: Shape | None = None
    input_dtype: str | None = None
    is_trainable: bool = True
    shared_id: int | None = None
    """An id that is equal for every occurrence of a layer that several nested models share."""
    weights: list[Tensor] | None = None
    """The layer's weights; `None` until a weight file has supplied them."""
    cost: int = 0
    """The `budget` cost of each call of the layer, which copies and compares its settings again."""

    @property
    def is_input(self) -> bool:
        return self.class_name == "InputLayer"


@dataclass(eq=False, slots=True)
class Network:
    name: str
    layers: list[SavedLayer]
    inputs: list[Reference] | None = None
    """The network's inputs; `None` for a Sequential, whose layers have no calls."""
    outputs: list[Reference] = field(default_factory=list)
    input_shape: Shape | None = None
    cost: int = 0
    """The `budget` cost of following the layers' calls, paid each time that the network is called."""

    def leaves(self) -> list[SavedLayer]:
        """The network's layers, with each nested model replaced by its own layers."""
        return [leaf for layer in self.layers for leaf in (layer.network.leaves() if layer.network else [layer])]


class StructureReader:
    def __init__(self, name: str, catalog: Catalog, major: int) -> None:
        """`major` is the version of Keras that wrote the file."""
        self.name = name
        self.catalog = catalog
        self.major = major
        self._count = 0

    def network(self, saved: Saved, depth: int = 0) -> Network | None:
        """Read a model's layers; `None` for an object that lists none, such as a subclass of Model."""
        config = saved.config
        listed, is_wired = config.get("layers"), "input_layers" in config and "output_layers" in config
        is_chain = saved.class_name in ("Sequential", "Pipeline") and saved.is_own
        if not (isinstance(listed, list) and (is_wired or is_chain)):
            return None
        limits.GRAPH_NESTING.check(depth, self.name)
        self._count += len(listed)
        limits.LAYERS.check(self._count, self.name)
        name = _text(config.get("name")) or saved.class_name.lower()
        if not is_wired and (merged := keras1.wired_branches(listed)):
            return self.network(saved._replace(config={"name": name, **merged}), depth + 1)
        layers = [self._layer(entry, f"layer {index + 1} of {name:.200}", depth) for index, entry in enumerate(listed)]
        if not is_wired:
            return Network(
                name, layers, input_shape=as_shape(plain(config.get("build_input_shape"))) or saved.input_shape
            )
        names = {layer.name for layer in layers}
        for layer, entry in zip(layers, listed, strict=True):
            calls = entry.get("inbound_nodes")
            keeps_list = layer.class_name in _FUNCTION_LAYERS
            layer.calls = [read_call(call, names, keeps_list) for call in calls] if isinstance(calls, list) else []
            if layer.class_name == "TensorFlowOpLayer" and layer.description.is_function:
                layer.calls = [op_layers.as_function_call(entry["config"], call) for call in layer.calls]
        inputs, outputs = (listed_references(config[side]) for side in ("input_layers", "output_layers"))
        cost = sum(len(repr(layer.calls)) for layer in layers) // _TEXT_PER_ITEM
        return Network(name, layers, inputs, outputs, cost=cost)

    def _layer(self, entry: Any, place: str, depth: int) -> SavedLayer:
        saved = saved_object(entry)
        if saved is None:
            raise ModelError(f"{self.name}: {place} has no class_name and config. The file is damaged.")
        config = saved.config
        name = _text(entry.get("name")) or _text(config.get("name")) or place
        budget.spend_on_named(budget.LAYER, name)
        inner = saved_object(config.get("layer")) if saved.class_name == "TimeDistributed" and saved.is_own else None
        network = self.network(inner or saved, depth + 1)
        description = Description(saved.class_name, None, {}) if network else describe(saved, self.catalog, self.major)
        stated = config.get("batch_shape") or config.get("batch_input_shape")
        dtype = config.get("input_dtype") or config.get("dtype")
        return SavedLayer(
            name,
            saved.class_name,
            description,
            network=network,
            input_shape=saved.input_shape if stated is None else as_shape(plain(stated)),
            input_dtype=dtype if isinstance(dtype, str) else None,
            cost=len(repr(description.attributes)) // _TEXT_PER_ITEM,
            is_trainable=config.get("trainable") is not False,
            shared_id=entry.get("shared_object_id") if type(entry.get("shared_object_id")) is int else None,
        )


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
