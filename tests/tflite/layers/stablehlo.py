"""The StableHLO operators that the interpreter has kernels for."""

import numpy as np

from tests.tflite.layers.choices import dims, integers, layer, several


def for_each(chance, shape, least, most):
    return [chance.randint(least, most) for _ in shape]


@layer("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("a", shape), net.input("b", shape)])


@layer("STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT")
def _(op, net, chance):
    shape = dims(chance)
    inputs = [net.given("a", integers(chance, shape, -99, 99)), net.given("b", integers(chance, shape, 0, 31))]
    net.op(op, inputs, several(net, 1, "int32"))


@layer("STABLEHLO_PAD")
def _(op, net, chance):
    shape = [dim + 2 for dim in dims(chance)]
    options = {f"edge_padding_{side}": for_each(chance, shape, -1, 2) for side in ("low", "high")}
    options["interior_padding"] = for_each(chance, shape, 0, 2)
    net.op(op, [net.input("x", shape), np.float32(0.5)], None, "StablehloPad", **options)


@layer("REDUCE_WINDOW")
def _(op, net, chance):
    shape = [dim + 4 for dim in dims(chance, 1, 3)]
    settings = [np.int64(for_each(chance, shape, 1, most)) for most in (3, 3, 2)]
    inputs = [net.input("x", shape), np.float32(0.5), *settings]
    net.op(op, inputs, None, "ReduceWindow", reduce_function=chance.randint(1, 4))


@layer("STABLEHLO_REDUCE_WINDOW")
def _(op, net, chance):
    shape, body = [dim + 4 for dim in dims(chance, 1, 3)], net.file.subgraph("body")
    function = chance.choice(["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"])
    body.returns(body.op(f"STABLEHLO_{function}", [body.input("a", ()), body.input("b", ())]))
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    options = {name: for_each(chance, shape, 1, 2) for name in names} | {"padding": for_each(chance, shape * 2, -1, 2)}
    net.op(
        op, [net.input("x", shape), np.float32(0.5)], None, "StablehloReduceWindow", body_subgraph_index=1, **options
    )


@layer("STABLEHLO_GATHER")
def _(op, net, chance):
    shape, batch = [dim + 1 for dim in dims(chance, 2, 3)], dims(chance, 1, 2)
    started = chance.sample(range(len(shape)), chance.randint(1, len(shape)))
    sizes = [1, *(chance.randint(1, dim) for dim in shape[1:])]
    options = {
        "offset_dims": sorted(chance.sample(range(len(batch) + len(shape) - 1), len(shape) - 1)),
        "collapsed_slice_dims": [0],
        "start_index_map": started,
        "index_vector_dim": len(batch),
        "slice_sizes": sizes,
    }
    output = net.tensor("", [-1] * (len(batch) + len(shape) - 1))  # the kernel needs the rank
    starts = net.given("starts", integers(chance, [*batch, len(started)], 0, 6))
    net.op(op, [net.input("x", shape), starts], output, "StablehloGather", **options)
