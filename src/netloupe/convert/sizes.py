"""The sizes of a converted model's inputs. Unknown sizes get symbolic names, and are never guessed."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Sequence

from netloupe import advice
from netloupe.analysis.free_sizes import AXIS_WORDS, certain_shape, name_stem
from netloupe.convert.names import Names
from netloupe.convert.part import Part
from netloupe.errors import InputError, ModelError
from netloupe.inference import engine_for
from netloupe.model import Dim, Fact, Model, Shape, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.shape import fitting_axes
from netloupe.ops import If, Lowered
from netloupe.ops.shapes import unknown_like

NOT_TENSORS = ("sequence", "map", "opaque", "resource", "variant")


def infer_part(model: Model, part: Part) -> Table[Lowered]:
    """The facts of the whole graph, for the inputs that the converted part will have."""
    graph, engine = part.graph, engine_for(model, names_unknown_sizes=True)
    shown = {value: with_certain_sizes(value) for value in graph.inputs}
    # A subgraph's inputs are known only from its parent layer.
    given = {v: fact for v, fact in _named(shown, model).items() if graph.parent or fact.shape != v.fact.shape}
    table = engine.infer(graph, given)
    if inner := [value for value in part.starts if value not in shown]:
        # An inner value's sizes may refer to inputs that are cut off, and its inferred contents no longer hold.
        kept = {value: table.facts[value] for value in part.inputs if value not in inner}
        own = {value: _as_input(value, table) for value in inner}
        given |= _named(own, model, [dim for fact in kept.values() for dim in fact.shape or ()])
        cut = copy.copy(graph)
        cut.inputs = [*graph.inputs, *inner]
        table = engine_for(model, names_unknown_sizes=True).infer(cut, given)
    for node, lowered in zip(graph.nodes, table.layers, strict=True):
        if lowered.bodies and any(op.is_for_one_branch for op, _ in lowered.steps_of(If)):
            for value in filter(table.facts.__contains__, node.outputs):  # what is stated must fit every branch
                table.facts[value] = Fact(unknown_like(table.facts[value].shape), table.facts[value].dtype)
    return table


def require_input_ranks(model: Model, part: Part, table: Table[Lowered]) -> None:
    for value in part.inputs:
        fact = table.facts[value]
        if fact.dtype in NOT_TENSORS:
            raise ModelError(f"{model.name}: the input {value.name} is a {fact.dtype}, and only tensors are converted.")
        if fact.shape is None:
            raise no_rank_error(model, value)


def no_rank_error(model: Model, value: Value) -> InputError:
    if value not in model.graph.inputs:
        cause = f" ({value.unknown})" if value.unknown else ""
        return InputError(f"{model.name}: can't begin at {value.name}, since its shape is not known{cause}.")
    guess = f" (the first weights suggest {format_shape(value.suggested_shape)})" if value.suggested_shape else ""
    cause = f"the file states no size for the input {value.name}{guess}"
    return InputError(f"{model.name}: {cause}. To convert it, {advice.GIVE_INPUT_SIZES}.")


def with_certain_sizes(value: Value) -> Fact:
    """An input's fact, with the sizes filled in that the layers which read it require."""
    fact = value.fact
    shape = certain_shape(value, fact.shape)
    return Fact(shape, fact.dtype, fact.axes or fitting_axes(value.stored_axes, shape))


def _as_input(value: Value, table: Table[Lowered]) -> Fact:
    """The fact of an inner value that becomes an input. Only symbols named by the file or the user are kept."""
    fact, stated = table.facts[value], value.shape or ()
    shape = fact.shape and tuple(
        dim if isinstance(dim, int) or (dim in stated and str(dim).isidentifier()) else None for dim in fact.shape
    )
    return Fact(shape, fact.dtype, fact.axes)


def _named(facts: dict[Value, Fact], model: Model, taken: Sequence[Dim] = ()) -> dict[Value, Fact]:
    """Give each unknown size a symbol of its own, since ONNX assumes that sizes with the same name are equal."""
    dims = (*taken, *(dim for fact in facts.values() for dim in fact.shape or ()))
    symbols = Names(dim for dim in dims if isinstance(dim, str))
    has_batch = model.semantics is not None and model.semantics.has_batch

    def free_words(fact: Fact) -> dict[int, str]:
        shape: Shape = fact.shape or ()
        letters = fact.axes or ("n" if has_batch and len(shape) > 1 and None not in shape[1:] else "")
        return {i: AXIS_WORDS.get(letters[i : i + 1], f"dim{i}") for i, dim in enumerate(shape) if dim is None}

    words = {value: free_words(fact) for value, fact in facts.items()}
    uses = Counter(word for each in words.values() for word in each.values() if word in AXIS_WORDS.values())
    named = {}
    for value, fact in facts.items():
        stem = name_stem(value)
        names = {
            axis: symbols.invent(word if uses[word] == 1 else f"{stem}_{word}") for axis, word in words[value].items()
        }
        shape = fact.shape and tuple(names.get(axis, dim) for axis, dim in enumerate(fact.shape))
        named[value] = Fact(shape, fact.dtype, fact.axes)
    return named
