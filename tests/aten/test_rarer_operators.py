"""Packed sequences, mixtures of experts and small matrices, against NumPy."""

import numpy as np
import pytest

import netloupe
from tests.aten.calling import Free, Number, Program, Size, Weight, call

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(5, 3, 3)).astype("float32")
LENGTHS = np.array([4, 2, 1])


def random(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def test_packing_lists_the_steps_that_sequences_have():
    data = np.concatenate([X[0], X[1, :2], X[2, :1], X[3, :1]])
    call("_pack_padded_sequence", X, LENGTHS, False).check(data, [3, 2, 1, 1])
    call("_pack_padded_sequence", X.swapaxes(0, 1).copy(), LENGTHS, True).check(data, [3, 2, 1, 1])


@pytest.mark.parametrize(("total_length", "steps"), [(-1, 4), (6, 6)])
def test_a_recurrent_layer_on_packed_sequences_stops_at_the_end_of_each(total_length, steps):
    weights, first = [random(2, 3), random(2, 2), random(2, 3), random(2, 2)], random(2, 3, 2)
    padded, last = np.full((steps, 3, 4), -7, "float32"), first.copy()
    for sample, length in enumerate(LENGTHS):
        for side, order in enumerate((range(length), range(length)[::-1])):
            for step in order:
                sums = weights[2 * side] @ X[step, sample] + weights[2 * side + 1] @ last[side, sample]
                padded[step, sample, 2 * side : 2 * side + 2] = last[side, sample] = np.tanh(sums)
    program = Program()
    data, sizes = program.call("_pack_padded_sequence", X, LENGTHS, False)
    data, state = program.call("rnn_tanh", data, sizes, first, list(map(Weight, weights)), False, 1, 0.0, False, True)
    results = program.call("_pad_packed_sequence", data, sizes, False, -7.0, total_length)
    program.finish(*results, state).check(padded, LENGTHS, last)


@pytest.mark.parametrize("op", ["_grouped_mm", "transformers::grouped_mm_fallback"])
def test_each_expert_takes_its_own_rows(op):
    x, experts = random(5, 4), random(3, 4, 2)
    expected = np.concatenate([x[:2] @ experts[0], x[2:] @ experts[2]])
    called = call(op, x, Weight(experts), np.array([2, 2, 5], "int32")).check(expected)
    assert called.macs == 5 * 4 * 2
    assert [finding for finding in netloupe.check(called.model) if finding.severity == "error"] == []


def test_a_histogram_includes_both_ends_and_nothing_beyond():
    x = np.array([-1, 0, 0.9, 1, 3.5, 4, 4.5], "float32")
    call("histc", x, 4, 0, 4).check(np.histogram(x, 4, (0, 4))[0].astype("float32"))


def test_running_products():
    call("cumprod", X, 0).check(X.cumprod(0))
    call("cumprod", X[:1], 0).check(X[:1])
    call("cumprod", X > 0, -1).check((X > 0).astype("int64").cumprod(-1))


def test_small_matrices():
    other = random(5, 3, 3)
    call("linalg_cross", X, other).check(np.cross(X, other))
    call("cross", X, other).check(np.cross(X, other, axis=1))
    call("det", X).check(np.linalg.det(X))
    call("trace", X[0]).check(np.trace(X[0]))


def test_resizing_changes_the_tensor_itself():
    program = Program()
    empty = program.call("new_empty", X, [0])
    program.call("resize_", empty, [2, 3])
    program.call("fill_", empty, 4)
    program.finish(empty).check(np.full((2, 3), 4, "float32"))
    assert "memory" in call("resize_", X, [2, 3]).inexact


def test_position_sensitive_pooling_divides_the_channels_among_its_cells():
    called = call("torchvision::ps_roi_pool", random(1, 12, 4, 4), random(7, 5), 1.0, 2, 3, outputs=1)
    assert called.shapes == [(7, 2, 2, 3)]


def test_a_size_is_known_even_where_the_contents_are_not():
    program = Program()
    x = program.call("neg", X)
    flat = program.call("relu_", program.call("reshape", x, [-1]))
    scaled = program.call("mul", program.call("type_as", flat, x), program.call("size", x, 0))
    program.finish(scaled).check(np.maximum(-X, 0).ravel() * 5)


def test_a_number_does_not_settle_the_type_of_a_tensor():
    program = Program()
    root = program.call("sqrt", program.call("size", Free(X, ("N", 3, 3)), 0))
    untyped = program.recorder.add(program.recorder.resolve("custom::layer", [program.argument(X)]))[0]
    assert program.finish(program.call("div", untyped, root)).dtypes == [None]


@pytest.mark.parametrize(("op", "function"), [("avg_pool2d", np.mean), ("max_pool2d", np.max)])
def test_a_kernel_of_the_size_of_a_free_image_pools_all_of_it(op, function):
    x, program = random(1, 2, 3, 5), Program()
    image = program.argument(Free(x, (1, 2, "H", "W")))
    pooled = program.finish(program.call(op, image, [program.call("size", image, axis) for axis in (2, 3)]))
    assert pooled.check(function(x, (2, 3), keepdims=True)).shapes == [(1, 2, 1, 1)]
    assert call(op, Free(x, (1, 2, "H", "W")), [Size(3, "H"), 2]).inexact


def test_resizing_to_a_size_that_depends_on_the_data():
    row = np.array([0, 4], "float32").reshape(1, 1, 1, 2)
    call("upsample_bilinear2d", row, [1, Number(4)], False).check(np.array([[[[0, 1, 3, 4]]]], "float32"))
    call("upsample_bilinear2d", row, [1, Number(3)], True).check(np.array([[[[0, 2, 4]]]], "float32"))


def test_short_runs_of_other_operators():
    call("_dim_arange", X, 0).check(np.arange(5))
    call("fill_diagonal_", X[0], 7).check(np.where(np.eye(3), np.float32(7), X[0]))
    call("norm_except_dim", X, 2, 1).check(np.sqrt((X * X).sum((0, 2), keepdims=True)))
    call("norm_except_dim", X, 1, -1).check(abs(X).sum())
    call("fft_fftshift", X).check(np.fft.fftshift(X))
    call("fft_ifftshift", X, [0]).check(np.fft.ifftshift(X, 0))
    padded = np.stack([X[0], np.pad(X[1, :1], ((0, 2), (0, 0)), constant_values=2)], 1)
    call("pad_sequence", [X[0], X[1, :1]], False, 2.0).check(padded)


def test_a_product_with_packed_4_bit_weights_has_its_cost():
    called = call("_weight_int4pack_mm", random(3, 64), Weight(np.zeros((16, 32), "uint8")), 32, random(2, 16, 2))
    assert (called.shapes, called.macs) == ([(3, 16)], 3 * 64 * 16)
    assert [finding for finding in netloupe.check(called.model) if finding.severity == "error"] == []


def test_normalisations_in_float32_take_half_precision():
    x, scale = X.astype("float16"), random(3)
    wide = x.astype("float32")
    normal = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-5)
    tolerances = {"rtol": 2e-3, "atol": 2e-3}
    call("layer_norm", x, [3], Weight(scale), None, 1e-5).check((normal * scale).astype("float16"), **tolerances)
    call("group_norm", x, 3, Weight(scale), None, 1e-5).check((normal * scale[:, None]).astype("float16"), **tolerances)


def test_a_nested_tensor_has_its_padded_shape():
    program = Program()
    nested = program.call("_nested_tensor_from_mask", X, X[..., 0] > 0, False)
    padded = [program.call("to_padded_tensor", nested, 0.0, size) for size in ([5, 4, 3], None)]
    assert program.finish(nested, *padded).shapes == [(5, 3, 3), (5, 4, 3), (5, None, 3)]
