"""Activations, normalisation, arithmetic and casts."""

from tests.tflite.builders import noise
from tests.tflite.layers.choices import dims, flags, fused, integers, layer, several


@layer(
    *[
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
        "ELU",
        "HARD_SWISH",
        "LOGISTIC",
        "TANH",
        "LOG_SOFTMAX",
        "L2_NORMALIZATION",
    ]
)
@layer(*["ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQUARE", "EXP", "SIN", "COS"])
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance))])


@layer("SQRT", "RSQRT", "LOG")
def _(op, net, chance):
    net.op(op, [net.given("x", abs(noise(*dims(chance))) + 0.5)])


@layer("LEAKY_RELU", "GELU", "SOFTMAX", "FAKE_QUANT")
def _(op, net, chance):
    options = {
        "LEAKY_RELU": {"alpha": chance.uniform(0, 2)},
        "GELU": flags(chance, "approximate"),
        "SOFTMAX": {"beta": chance.choice([1, 0.5, 2])},
        "FAKE_QUANT": {"min": chance.uniform(-3, 0.5), "max": chance.uniform(1, 3), "num_bits": chance.randint(2, 8)},
    }
    net.op(op, [net.input("x", dims(chance))], None, op.title().replace("_", ""), **options[op])


@layer("PRELU")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), noise(*stretchable(chance, shape)) / 4])


@layer("LOCAL_RESPONSE_NORMALIZATION")
def _(op, net, chance):
    options = {name: chance.uniform(0.2, 2) for name in ("alpha", "beta", "bias")} | {"radius": chance.randrange(4)}
    net.op(op, [net.input("x", dims(chance, 4))], None, "LocalResponseNormalization", **options)


def stretchable(chance, shape):
    return [chance.choice([dim, dim, 1]) for dim in shape[chance.randrange(len(shape)) :]]


def operands(net, chance, dtype="float32", count=2):
    shape = dims(chance)
    return [net.input(name, stretchable(chance, shape), dtype) for name in "abc"[:count]]


@layer("ADD", "SUB", "MUL", "DIV")
def _(op, net, chance):
    net.op(op, operands(net, chance), None, op.title(), **fused(chance))


@layer("FLOOR_DIV", "FLOOR_MOD")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("a", shape), net.given("b", noise(*stretchable(chance, shape)))])


@layer("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")
def _(op, net, chance):
    net.op(op, operands(net, chance))


@layer(
    *(
        f"{op} int32"
        for op in ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "BITWISE_XOR", "RIGHT_SHIFT", "POW"]
    )
)
def _(op, net, chance):
    shape = dims(chance)
    b = integers(chance, stretchable(chance, shape), 1, 5) * (1 if op == "POW" else chance.choice([1, -1]))
    inputs = [net.given("a", integers(chance, shape, -20, 20)), net.given("b", b)]
    options = ([op.title()], fused(chance)) if op in ("ADD", "SUB", "MUL", "DIV") else ([], {})
    net.op(op, inputs, several(net, 1, "int32"), *options[0], **options[1])


@layer("POW", "ATAN2", "ADD_N")
def _(op, net, chance):
    shape = dims(chance)
    a = net.given("a", abs(noise(*shape))) if op == "POW" else net.input("a", shape)
    net.op(op, [a, net.input("b", shape), *[a] * (op == "ADD_N")])


@layer("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def _(op, net, chance):
    shape, dtype = dims(chance), chance.choice(["int32", "float32"])
    inputs = [net.given(name, integers(chance, stretchable(chance, shape), 0, 2).astype(dtype)) for name in "ab"]
    net.op(op, inputs, several(net, 1, "bool"))


@layer("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT")
def _(op, net, chance):
    net.op(op, operands(net, chance, "bool", 1 if op == "LOGICAL_NOT" else 2), several(net, 1, "bool"))


@layer("SELECT")
def _(op, net, chance):
    shape = [dim + 1 for dim in dims(chance)]
    condition = net.input("condition", chance.choice([shape, shape[:1], []]), "bool")
    net.op(op, [condition, net.input("a", shape), net.input("b", shape)])


@layer("SELECT_V2")
def _(op, net, chance):
    shape = [*dims(chance, 0, 3), 2]  # where all inputs have one element, the kernel leaves the stored shape
    inputs = [net.input("c", stretchable(chance, shape), "bool"), net.input("a", stretchable(chance, shape))]
    net.op(op, [*inputs, net.input("b", shape[-1:])])


@layer("BUCKETIZE")
def _(op, net, chance):
    x = net.given("x", integers(chance, dims(chance), -3, 3).astype(chance.choice(["int32", "float32"])))
    net.op(op, [x], several(net, 1, "int32"), "Bucketize", boundaries=[-1.5, 0, 2][: chance.randint(1, 3)])


@layer("CAST")
def _(op, net, chance):
    source, target = (chance.choice(["float32", "int32", "int64", "uint8", "int16", "bool"]) for _ in "ab")
    net.op(op, [net.given("x", (abs(noise(*dims(chance))) * 3).astype(source))], several(net, 1, target))
