"""Formulas, and the layers that only mark or gather values."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.pnnx.lower.formulas import Term, as_value, lower_formula
from netloupe.formats.pnnx.values import is_size_arithmetic, read_scalar
from netloupe.model import Fact
from netloupe.ops import Binary, Builder, Identity, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("expression")
def expression(layer: Layer, graph: Builder) -> Slot:
    try:
        result = as_value(graph, lower_formula(layer, graph))
    except UnknownShapeError as reason:
        formula = layer.raw("expr")
        if not layer.input_count or is_size_arithmetic(formula) or "size(" in str(formula):
            raise
        # Whatever its functions are, they work element by element.
        inputs = layer.inputs()
        return graph.opaque(str(reason), inputs, *Binary("add").infer(*(x.fact for x in inputs)).outputs)[0]
    return result if result.source == "step" else graph.add(Identity(), result)


@lowers("slice_indexes")
def slice_indexes(layer: Layer, graph: Builder) -> Slot:
    """A slice's bounds for several axes, such as `(1,@0)`, where `@0` is its first input."""
    spelled = layer.raw("indexes")
    if not isinstance(spelled, str):
        return graph.constant(layer.integers("indexes"), "int64")
    bounds: list[Term] = []
    for item in spelled.strip("()").split(","):
        number = read_scalar(item.removeprefix("@"))
        if not isinstance(number, int):
            raise ShapeError(f"its indexes have {item:.40} where a number belongs", "invalid-attribute", "warning")
        bounds.append(layer.input(number) if item.startswith("@") else number)
    return as_value(graph, bounds)


@lowers("number")
def number(layer: Layer, graph: Builder) -> Sequence[Slot]:
    value = layer.raw("value")
    if all(isinstance(item, int | float) for item in (value if isinstance(value, list) else [value])):
        return [as_value(graph, value)]
    return graph.opaque("it gives something other than numbers", [], Fact())


@lowers("attribute")
def attribute(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A stored tensor. It is read by position, since older files name it after the module's member."""
    return [graph.add(Identity(), layer.weight(index)) for index, _ in enumerate(layer.weight_labels or ())]


@lowers("results")
def results(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """The model's outputs, or a tuple. Neither makes a tensor."""
    for index in range(layer.input_count):
        layer.optional_input(index)
    graph.explain("it is a tuple or a list, and not a tensor")
    return []
