"""Shapes and converted results against OpenVINO's own runtime, on files whose ports state nothing."""

import numpy as np
import pytest

import netloupe
from netloupe.convert.refusal import RefusalError
from netloupe.model.shape import conflicts
from tests.convert.running import convert, run
from tests.openvino import builders, cases

openvino = pytest.importorskip("openvino")

CORE = openvino.Core()
EXACTLY = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}


def compiled(files):
    return CORE.compile_model(CORE.read_model(files["net.xml"], files["net.bin"]), "CPU", EXACTLY)


def errors(model):
    return [str(finding) for finding in netloupe.check(model, values=False) if finding.severity == "error"]


def assert_agrees(files, arrays):
    expected, model = compiled(files)(arrays).to_tuple(), builders.load(files)
    assert errors(model) == []
    for value, got, wanted in zip(model.graph.outputs, run(convert(model), *arrays), expected, strict=True):
        assert not conflicts(value.shape, wanted.shape)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got.astype("d"), wanted.astype("d"), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", [case for family in cases.EXACT for case in family()], ids=str)
def test_a_layer_computes_what_the_runtime_does(case):
    if case.type.startswith("PriorBox"):  # its sizes must be constants
        net = builders.Net()
        assert_agrees(net.files(net.op(case.type, *case.inputs, opset=case.opset, data=case.attributes)), [])
    else:
        assert_agrees(*case.built())


@pytest.mark.parametrize("case", [case for family in cases.EXACT for case in family()], ids=str)
def test_with_free_sizes_a_layer_is_right_or_refused(case):
    files, arrays = case.built(is_free=True)
    model = builders.load(files)
    assert errors(model) == []
    try:
        converted = convert(model)
    except RefusalError:
        pytest.skip("it needs numbers for its sizes")
    for got, wanted in zip(run(converted, *arrays), compiled(case.built()[0])(arrays).to_tuple(), strict=True):
        np.testing.assert_allclose(got.astype("d"), wanted.astype("d"), rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("case", list(cases.only_shapes()), ids=str)
def test_a_layer_that_is_not_converted_has_the_runtimes_shapes(case):
    net = builders.Net()
    results = net.op(case.type, *case.inputs, opset=case.opset, outputs=case.outputs, data=case.attributes)
    files = net.files(*(results if case.outputs > 1 else [results]))
    outputs, model = CORE.read_model(files["net.xml"], files["net.bin"]).outputs, builders.load(files)
    expected = [tuple(dim.get_length() if dim.is_static else None for dim in each.partial_shape) for each in outputs]
    assert [value.shape for value in model.graph.outputs] == expected
    assert errors(model) == []
    with pytest.raises(netloupe.ModelError, match="can't be converted"):
        convert(model)


BACKWARD = {"start": -1, "end": 0, "stride": -1}
MODELS = {
    "cnn": builders.cnn(),
    "quantized": builders.quantized(),
    "iterator": builders.recurrence(),
    "backward iterator": builders.recurrence(**BACKWARD),
    "loop": builders.recurrence("Loop", 4),
    "backward loop": builders.recurrence("Loop", 4, **BACKWARD),
    "loop with a condition": builders.recurrence("Loop", bound=3),
    "branches": builders.branches(),
    "stateful": builders.stateful(),
}


@pytest.mark.parametrize("name", [name for name in MODELS if name != "stateful"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_model_computes_what_the_runtime_does(name, sign):
    inputs = builders.load(MODELS[name]).graph.inputs
    assert_agrees(MODELS[name], [sign * builders.numbers(*value.shape) for value in inputs])


@pytest.mark.parametrize(
    "dtype", ["u1", "u2", "u3", "u4", "u6", "i4", "nf4", "f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0", "bf16"]
)
def test_packed_elements_are_those_that_the_runtime_reads(dtype):
    net, data = builders.Net(), np.random.default_rng(0).integers(0, 256, 48, "B")
    data = data % 120 if dtype.startswith(("f8", "bf")) else data  # no NaN
    real = net.convert(net.const(data.tobytes(), "packed", dtype, (3, 8)), "f32", (3, 8))
    files = net.files(net.op("Add", net.input("x", (3, 8)), real))
    (tensor,), zeros = builders.load(files).graph.weights, np.zeros((3, 8), "f")
    expected = compiled(files)([zeros])[0]
    np.testing.assert_allclose(tensor.dequantized().astype("f"), expected, atol=1e-37)
    np.testing.assert_allclose(tensor.read(5, 13).astype("f"), expected.flat[5:18], atol=1e-37)
    assert_agrees(files, [zeros])
