"""Layers that keep a state."""

from tests.tflite.builders import noise
from tests.tflite.layers.choices import dims, flags, layer, several

NONE, RELU, TANH = 0, 1, 4


def state(net, *shape):
    return net.tensor("state", shape, is_variable=True)


def weights(chance, *shape):
    return noise(*shape, seed=chance.randrange(1000)) / 2


def sequence(net, chance, op, features=3):
    """The input, its batch, and the options that go with them."""
    if "SEQUENCE" not in op:
        batch = chance.randint(1, 3)
        return net.input("x", (batch, features)), batch, {}
    shape, options = dims(chance, 2, 2), flags(chance, "time_major")
    return net.input("x", (*shape, features)), shape[options["time_major"]], options


def auxiliary(net, x):
    return net.input("auxiliary", net.table.tensors[x].shape)


@layer("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN")
def _(op, net, chance):
    x, batch, options = sequence(net, chance, op)
    options["fused_activation_function"] = chance.choice([NONE, RELU, TANH])

    def direction(width):
        return [*(weights(chance, width, *rest) for rest in ([3], [width], [])), state(net, batch, width)]

    if op != "BIDIRECTIONAL_SEQUENCE_RNN":
        net.op(op, [x, *direction(4)], None, "RNN" if op == "RNN" else "SequenceRNN", **options)
        return
    more = [auxiliary(net, x), weights(chance, 4, 3), weights(chance, 2, 3)] if chance.random() < 0.6 else [None] * 3
    more[1:] = [None] * 2 if options["time_major"] and chance.random() < 0.5 else more[1:]
    options |= flags(chance, "merge_outputs")
    outputs = several(net, 2 - options["merge_outputs"])
    net.op(op, [x, *direction(4), *direction(2), *more], outputs, "BidirectionalSequenceRNN", **options)


def gates(chance, couples, *shape, count=4):
    return [None if couples and index == 0 else weights(chance, *shape) for index in range(count)]


def lstm_weights(chance, couples, width):
    """For 3 features and 4 cells."""
    peepholes = gates(chance, couples, 4, count=3) if chance.random() < 0.5 else [None] * 3
    projection = [weights(chance, width, 4), chance.choice([None, weights(chance, width)])]
    matrices = [*gates(chance, couples, 4, 3), *gates(chance, couples, 4, width)]
    return [*matrices, *peepholes, *gates(chance, couples, 4), *(projection if width != 4 else [None] * 2)]


def lstm_options(chance):
    clips = {name: chance.choice([0, 0.3]) for name in ("cell_clip", "proj_clip")}
    return clips | {"fused_activation_function": chance.choice([TANH, TANH, RELU])}


@layer("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _(op, net, chance):
    (x, batch, options), couples, width = sequence(net, chance, op), chance.random() < 0.3, chance.choice([2, 4, 4])
    norms = gates(chance, couples, 4) if chance.random() < 0.3 else []
    inputs = [x, *lstm_weights(chance, couples, width), state(net, batch, width), state(net, batch, 4), *norms]
    net.op(
        op, inputs, None, "LSTM" if op == "LSTM" else "UnidirectionalSequenceLSTM", **options, **lstm_options(chance)
    )


@layer("BIDIRECTIONAL_SEQUENCE_LSTM")
def _(op, net, chance):
    (x, batch, options), couples, width = sequence(net, chance, op), chance.random() < 0.3, chance.choice([2, 4, 4])
    more = [None] * 9
    if chance.random() < 0.6:
        matrices = [*gates(chance, couples, 4, 3), *gates(chance, couples, 4, 3)]
        more = [auxiliary(net, x), *chance.choice([matrices, more[1:]])]
    states = [state(net, batch, size) for size in (width, 4, width, 4)]
    inputs = [x, *lstm_weights(chance, couples, width), *lstm_weights(chance, couples, width), *states, *more]
    options |= {"merge_outputs": (options["time_major"] or batch == 1) and chance.random() < 0.5} | lstm_options(chance)
    net.op(op, inputs, several(net, 2 - options["merge_outputs"]), "BidirectionalSequenceLSTM", **options)


@layer("LSTM basic")
def _(op, net, chance):
    batch = chance.randint(1, 3)
    x, hidden, cell = (net.input(name, (batch, size)) for name, size in (("x", 3), ("hidden", 2), ("cell", 2)))
    inputs = [x, hidden, weights(chance, 8, 5), weights(chance, 8), cell]
    net.op(op, inputs, several(net, 4), "LSTM", kernel_type=1, fused_activation_function=TANH)


@layer("SVDF")
def _(op, net, chance):
    batch, rank, memory = dims(chance, 3, 3)
    inputs = [net.input("x", (batch, 3)), noise(2 * rank, 3), noise(2 * rank, memory), chance.choice([noise(2), None])]
    options = {"rank": rank, "fused_activation_function": chance.randrange(5)}
    net.op(op, [*inputs, state(net, batch, 2 * rank * memory)], None, "SVDF", **options)
