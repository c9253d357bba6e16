"""Shapes, costs and their reasons, on networks small enough to work out by hand."""

import threading

import pytest

import netloupe
from netloupe import ops
from netloupe.analysis.cost import totals_of
from netloupe.analysis.figures import Sum
from netloupe.analysis.receptive_field import receptive_fields
from tests.caffe_text import conv, data, layer, load, pool
from tests.ops.nets import applying, chain


def test_totals_state_the_batch_and_one_sample():
    totals = totals_of(load(data(4, 3, 8, 8), conv("a", "data", 2, 3)))
    assert (totals.parameters, totals.weight_bytes) == (Sum(54, True), Sum(216, True))
    assert (totals.macs, totals.batch, totals.macs_per_sample) == (Sum(54 * 36 * 4, True), 4, 54 * 36)


def test_peak_memory_counts_a_skip_and_not_an_in_place_layer():
    model = load(
        data(1, 1, 10, 10),
        conv("wide", "data", 8, 1),
        layer("relu", "ReLU", "wide", top="wide"),
        conv("narrow", "wide", 1, 1),
        layer("sum", "Eltwise", "data narrow"),
    )
    peak = totals_of(model).peak_memory
    assert (peak.nbytes, peak.node.name, peak.is_complete) == ((100 + 800 + 100) * 4, "narrow", True)


def test_peak_memory_is_a_lower_bound_after_a_value_that_nothing_writes():
    model = load(data(1, 1, 10, 10), layer("kept", "ReLU", "data"), layer("lost", "ReLU", "removed"))
    peak = totals_of(model).peak_memory
    assert (peak.nbytes, peak.is_complete) == ((100 + 100) * 4, False)


def test_receptive_fields_of_alexnet_are_the_published_ones():
    model = load(
        data(1, 3, 227, 227),
        conv("conv1", "data", 4, 11, "stride: 4"),
        pool("pool1", "conv1", "kernel_size: 3 stride: 2"),
        conv("conv2", "pool1", 4, 5, "pad: 2"),
        pool("pool2", "conv2", "kernel_size: 3 stride: 2"),
        *(conv(f"conv{n}", source, 4, 3, "pad: 1") for n, source in ((3, "pool2"), (4, "conv3"), (5, "conv4"))),
        pool("pool5", "conv5", "kernel_size: 3 stride: 2"),
        layer("fc", "InnerProduct", "pool5", "inner_product_param { num_output: 2 }"),
    )
    assert receptive_fields(model) == [None, *((size, size) for size in (11, 19, 51, 67, 99, 131, 163, 195)), "global"]


def test_an_unknown_operator_makes_totals_lower_bounds_and_is_named_downstream():
    model = load(data(1, 3, 8, 8), conv("a", "data", 2, 1), layer("odd", "Odd", "a"), layer("end", "ReLU", "odd"))
    output = model.graph.outputs[0]
    assert (output.shape, output.origin, output.unknown.where) == (None, "unknown", "odd")
    assert (model.macs, [node.name for node in model.uncounted]) == (6 * 64, ["odd"])
    assert totals_of(model).macs == Sum(6 * 64, False)


def test_channels_flow_on_without_an_input_size():
    model = load(data(), conv("a", "data", 2, 1), conv("b", "a", 5, 1), inputs={"data": (1, 3, None, None)})
    output = model.graph.outputs[0]
    assert (output.shape, output.unknown.where) == ((1, 5, None, None), "data")
    assert (model.parameters, model.macs) == (16, None)
    assert model.reread(inputs={"": "1x3x2x2"}).macs == 64


@pytest.mark.parametrize("inputs", [{"image": (1, 3, 8, 8)}, {"data": (3, 8, 8)}])
def test_a_wrong_name_or_rank_lists_the_inputs(inputs):
    with pytest.raises(netloupe.ModelError, match=r"Its inputs: data \(1×3×8×8\)"):
        load(data(1, 3, 8, 8), conv("a", "data", 2, 1), inputs=inputs)


def test_threads_that_ask_at_once_all_get_the_finished_shape():
    model = load(data(1, 3, 8, 8), *(conv(f"c{n}", f"c{n - 1}" if n else "data", 2, 1) for n in range(2000)))
    shapes = []
    threads = [threading.Thread(target=lambda: shapes.append(model.graph.outputs[0].shape)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert shapes == [(1, 2, 8, 8)] * 4


def test_the_layer_table_converts_to_pandas():
    frame = netloupe.to_pandas(load(data(1, 3, 8, 8), conv("a", "data", 2, 1), layer("odd", "Odd", "a")))
    assert frame["name"].tolist() == ["data", "a", "odd"]
    assert (frame["macs"].sum(), frame["macs"].isna().tolist()) == (384, [False, False, True])


def test_the_notebook_summary_keeps_names_as_text():
    html = load(data(1, 3, 8, 8, name="<script>"), conv("a", "<script>", 2, 1))._repr_html_()
    assert "&lt;script&gt; (1×3×8×8)" in html
    assert "<script>" not in html


WINDOW = applying(ops.Pool("max", (ops.Window(3, 2),) * 2, "nchw"))


def times_a_matrix(layer, graph):
    x = layer.input()
    return graph.add(ops.Dense(), x, graph.constant([1] * x.shape[-1], "float32", (1, x.shape[-1])))


def two_windows_with_a_fused_activation(layer, graph):
    pool = ops.Pool("max", (ops.Window(2),) * 2, "nchw")
    return graph.add(ops.Clip(0), graph.add(pool, graph.add(pool, layer.input())))


@pytest.mark.parametrize(
    ("lowerings", "expected"),
    [
        ([two_windows_with_a_fused_activation], (7, 7)),
        ([applying(ops.Resize("nearest", (2, 3), scales=(2, 2))), WINDOW], (5, 5)),
        ([applying(ops.Resize("linear", (2, 3), scales=(2, 2)))], None),
        ([applying(ops.Softmax(1))], (3, 3)),
        ([applying(ops.Softmax(2))], None),
        ([applying(ops.LRN((2, 3), 3, 1.0, 1.0))], None),
        ([applying(ops.Reduce("mean", (2, 3)))], "global"),
        ([applying(ops.Reduce("mean", (3,)))], None),
        ([applying(ops.GroupNorm(None, 1e-5))], "global"),
        ([applying(ops.Transpose((0, 2, 3, 1))), times_a_matrix], (3, 3)),
        ([applying(ops.Transpose((0, 1, 3, 2)))], None),
        ([times_a_matrix], None),
        ([applying(ops.Flatten(1))], None),
        ([applying(ops.Flatten(1)), applying(ops.Identity()), times_a_matrix], "global"),
    ],
)
def test_a_receptive_field_follows_the_operations_whatever_the_kind(lowerings, expected):
    assert receptive_fields(chain((1, 2, 15, 15), WINDOW, *lowerings))[-1] == expected


def test_a_layer_of_which_only_shapes_are_known_has_the_receptive_field_of_its_kind():
    model = chain((1, 2, 15, 15), WINDOW, lambda layer, graph: graph.unknown(layer.input()))
    assert (model.graph.nodes[1].kind, receptive_fields(model)[1]) == ("activation", (3, 3))


def test_peak_memory_counts_once_what_a_layer_hands_to_all_its_outputs():
    def fork(layer, graph):
        return [layer.input(), graph.add(ops.Identity(), layer.input())]

    assert totals_of(chain((10,), fork, outputs=2)).peak_memory.nbytes == 40
    assert totals_of(chain((10,), applying(ops.Split(0, (5, 5))), outputs=2)).peak_memory.nbytes == 80
