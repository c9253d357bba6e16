"""A tree of modules as a graph without edges: a node for each layer, grouped by its enclosing modules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from netloupe import limits
from netloupe.catalog import Attribute, Catalog, Category, Operator, Role
from netloupe.formats.pytorch.modules import classes
from netloupe.formats.pytorch.modules.module import Owned, Path, Place, Tensors
from netloupe.formats.pytorch.modules.settings import settings_of
from netloupe.formats.pytorch.recording.naming import group_title
from netloupe.formats.weights_only import role_by_label
from netloupe.model import Graph, Node, Tensor

_WITHOUT_OPERATOR: Mapping[str, tuple[str, Category, str]] = {
    "Identity": ("identity", "Tensor", "Passes its input on."),
    "Softsign": ("softsign", "Activation", "Computes x / (1 + |x|)."),
    "Tanhshrink": ("tanh_shrink", "Activation", "Computes x - tanh(x)."),
    "Softmin": ("softmin", "Activation", "The softmax of the negated input."),
    "LPPoolNd": ("lp_pool", "Pool", "Takes the p-norm of each window."),
    "LocalResponseNorm": ("lrn", "Normalization", "Divides each element by the energy of neighbouring channels."),
}
_DEFAULTS: Mapping[str, Any] = {
    "groups": 1,
    "padding_mode": "zeros",
    "eps": 1e-5,
    "momentum": 0.1,
    "affine": True,
    "elementwise_affine": True,
    "track_running_stats": True,
    "ceil_mode": False,
    "count_include_pad": True,
    "return_indices": False,
}
_DEFAULTS_BY_AXIS = {"padding": 0, "output_padding": 0, "dilation": 1}
_HIDDEN = ("inplace", "transposed", "in_channels", "out_channels", "in_features", "out_features", "num_features")
_LEARNED_ROLES = ("weight", "bias", "scale")
_KERNEL_AXES = {"convolution": "oi", "deconvolution": "io", "dense": "oi"}


class Tree:
    """Makes the graph, and a catalogue entry for each class in it."""

    def __init__(self, operators: Catalog, file: str) -> None:
        self._aten = operators
        self._file = file
        self.operators: dict[str, Operator] = {}
        """The catalogue entry for each class, by its dotted path."""

    def graph(self, name: str, places: Sequence[Place]) -> Graph:
        tensors = Tensors(self._file)
        scopes: dict[Path, tuple[str, ...]] = {}
        nodes = []
        for place in places:
            module, outer = place.module, scopes.get(place.path[:-1], ())
            is_group = place.has_children and bool(place.path) and len(outer) < limits.GRAPH_NESTING.most
            scope = scopes[place.path] = (*outer, group_title(place.path[-1], module.class_path)) if is_group else outer
            settings, owned = settings_of(module), tensors.of(place)
            # A group can't have attributes or weights, so a module with children gets an extra node to hold them.
            repeats_children = module.class_path in classes.SEQUENTIALS and set(settings) == {"out_channels"}
            if not place.has_children or owned or (settings and not repeats_children):
                operator = self._operator(place)
                weights = [_described(each, operator, "zero_point" in owned) for each in owned.values()]
                label = place.name or module.class_name
                nodes.append(Node(label, module.class_name, operator, (), (), settings, weights, scope=scope))
        return Graph(name, nodes)

    def _operator(self, place: Place) -> Operator:
        module = place.module
        if module.class_path not in self.operators:
            standard = classes.standard_name(module) or classes.float_counterpart(module) or ""
            kind, category, summary = self._meaning(standard) or ("custom", "Layer", "")
            self.operators[module.class_path] = Operator(
                name=module.class_name,
                kind=kind,
                category=category,
                rule="constant",
                summary=summary or f"A module of the class {module.class_path}. Its code is not in the file.",
                attributes=_attributes(standard) if summary else (),
            )
        return self.operators[module.class_path]

    def _meaning(self, standard: str) -> tuple[str, Category, str] | None:
        if operator := self._aten.get(classes.operator_name(standard) or ""):
            return operator.kind, operator.category, operator.summary
        return _WITHOUT_OPERATOR.get(classes.family(standard))


def _attributes(standard: str) -> tuple[Attribute, ...]:
    """A standard layer's attributes. Cards omit default values, and settings that the weights' shapes already show."""
    rank, is_conv = classes.spatial_rank(standard), standard.startswith("Conv")
    by_axis = _DEFAULTS_BY_AXIS | ({"stride": 1} if is_conv else {})
    usual = {**_DEFAULTS, **{name: [value] * rank if is_conv else value for name, value in by_axis.items()}}
    return (
        *(Attribute(name, default=value) for name, value in usual.items()),
        *(Attribute(name, hidden=True) for name in _HIDDEN),
    )


def _described(owned: Owned, operator: Operator, is_quantized: bool) -> Tensor:
    """A tensor with its role and axes, from whether it is a parameter or a buffer, and from its name."""
    tensor = owned.tensor
    role: Role = role_by_label(tensor.label) or ("weight" if owned.is_parameter else "constant")
    if owned.is_parameter != (role in _LEARNED_ROLES):
        role = "weight" if owned.is_parameter else "constant"
    if is_quantized and tensor.label in ("scale", "zero_point") and not owned.is_parameter:
        role = "quantization"
    tensor.role = "scale" if role == "weight" and operator.category == "Normalization" else role
    rank = len(tensor.shape or ())
    if tensor.label == "weight" and operator.kind in _KERNEL_AXES and 2 <= rank <= 5:
        tensor.axes = _KERNEL_AXES[operator.kind] + "dhw"[5 - rank :]
    return tensor
