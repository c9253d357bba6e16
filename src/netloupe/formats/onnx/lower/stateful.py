"""The layers of hybrid language models that carry a state of fixed size: causal convolutions and linear attention."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import has_output, named_input, ranked, shape_at
from netloupe.model import Dim, Fact
from netloupe.ops import Activation, Builder, Concat, Conv, Layer, Slice, Slot, Span, UnknownShapeError, Window
from netloupe.ops.compose import filled
from netloupe.ops.dims import is_at_most, per_group, product, total
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_OTHER_LAYOUTS = ("channels_last", "state_window", "state_length", "state_update_capacity")


@lowers("causal_convolution")
def causal_convolution(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A depthwise causal convolution, whose state holds the most recent inputs."""
    x, kernel, dilation = layer.input(0), layer.input(1), layer.count("dilation", 1)
    state = named_input(layer, "past_state", "initial_state")
    if layer.integer("input_channels", 0):
        raise UnknownShapeError("there is no rule for a convolution of only some of its input's channels")
    is_packed = named_input(layer, "cumulative_sequence_length") is not None
    if is_packed or layer.integer("ndim", 1) != 1 or any(layer.integer(name, 0) for name in _OTHER_LAYOUTS):
        facts = like(x.fact), like(state.fact) if state else Fact(None, x.dtype)
        return keep(layer, graph, *facts, macs=product((*x.known_shape, *kernel.known_shape[2:])))
    (batch, channels, steps), (groups, _, width) = with_rank(x.shape, 3), with_rank(kernel.shape, 3)
    history = product((total((width, -1)), dilation))
    if not (isinstance(width, int) and isinstance(groups, int)) or steps in (0, None) or x.shape is None:
        facts = Fact((batch, channels, steps), x.dtype), Fact((batch, channels, history), x.dtype)
        return keep(layer, graph, *facts, macs=product((batch, channels, steps, width)))
    joined = graph.add(Concat(2), state or filled(graph, (batch, channels, history), 0, x.dtype), x)
    joined = Slot(joined.source, joined.index, Fact((batch, channels, total((history, steps))), x.dtype))
    op = Conv((Window(width, dilation=dilation),), groups, "ncw", "oiw")
    y = graph.add(op, joined, ranked(kernel, 3), named_input(layer, "bias"))
    if layer.choice("activation", {None: False, "none": False, "silu": True, "swish": True}, False):
        y = graph.add(Activation("swish"), y)
    return [y, graph.add(Slice((Span(2, steps, is_inside=True),)), joined)]


def _recurrence_macs(layer: Layer, tokens: Dim, outputs: Dim, states: Dim, key_size: Dim, value_size: Dim) -> Dim:
    """The MACs of linear attention.

    Each token is written to each state and read by each output head. A delta rule also looks up its key first.
    """
    passes = 2 if "delta" in layer.text("update_rule", "gated_delta") else 1
    return product((tokens, key_size, value_size, total((outputs, product((states, passes))))))


@lowers("linear_attention")
def linear_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    query, past = layer.input(0), layer.optional_input(3)
    (batch, steps, width), heads = with_rank(query.shape, 3), layer.count("q_num_heads")
    states = layer.integer("v_num_heads", 0) or layer.count("kv_num_heads")
    key_size = per_group(width, heads, "features")
    value_size = per_group(with_rank(layer.input(2).shape, 3)[2], states, "features")
    outputs, window = max(heads, states), layer.integer("state_window", 0)
    state = (*[window] * (window > 0), batch, states, key_size, value_size)
    kept = (Fact(shape, (past or query).dtype) for shape in (state, (batch, steps, *state[-3:])))
    facts = Fact((batch, steps, product((outputs, value_size))), query.dtype), *kept
    macs = _recurrence_macs(layer, product((batch, steps)), outputs, states, key_size, value_size)
    return keep(layer, graph, *facts, macs=macs)


@lowers("gated_delta_net")
def gated_delta_net(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """GatedDeltaNet, with a separate axis for heads. Without values, the first input holds queries, keys and values."""
    query, value, past = layer.input(0), layer.optional_input(2), layer.optional_input(6)
    if query.rank < (3 if value else 2):
        with_rank(query.shape, 3 if value else 2)
    if value:
        *tokens, heads, key_size = query.known_shape
        states, value_size = with_rank(value.shape, query.rank)[-2:]
    else:
        *tokens, width = query.known_shape
        _, states, value_size, key_size = with_rank(shape_at(layer, 6), 4)
        rest = total((width, product((states, value_size, -1))))
        heads = per_group(rest, 2 * key_size, "features") if isinstance(key_size, int) else None
    outputs = states if is_at_most(heads, states) else heads if is_at_most(states, heads) else None
    if past:
        batch = size_along(past.shape, 0)
    elif offsets := layer.optional_input(3):
        batch = total((size_along(offsets.shape, 0), -1))
    else:
        batch = tokens[0] if len(tokens) == 2 else None
    facts = [Fact((*tokens, outputs, value_size), query.dtype), Fact((batch, states, value_size, key_size), "float32")]
    if has_output(layer, 2):
        facts.append(Fact((batch, None if layer.integer("state_update_capacity", 0) else 0), "float32"))
        graph.explain("there is no rule for the size of the captured updates")
    macs = _recurrence_macs(layer, product(tokens), outputs, states, key_size, value_size)
    return keep(layer, graph, *facts, macs=macs)
