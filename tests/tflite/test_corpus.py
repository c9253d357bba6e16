"""Real models against the interpreter, on random input."""

import flatbuffers
import numpy as np
import pytest

import netloupe
from tests.convert.running import op_types
from tests.tflite.builders import schema
from tests.tflite.comparing import assert_agrees


def random_rounds(data, count):
    chance = np.random.default_rng(0)

    def array(value):
        shape = [size or 2 for size in value.shape]
        if value.dtype == "float32":
            return chance.normal(size=shape).astype(value.dtype)
        return chance.integers(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max, shape, value.dtype)

    inputs = netloupe.load(data).graph.inputs
    return [{value.name: array(value) for value in inputs} for _ in range(count)]


def ending_at(data, position):
    """The model with this operator's result as its output. An old file's biases are mended for the interpreter."""
    model, builder = schema.ModelT.InitFromPackedBuf(data), flatbuffers.Builder(0)
    graph, model.signatureDefs = model.subgraphs[0], []
    graph.outputs = graph.operators[position].outputs
    for tensor in graph.tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("blazeface-sparse/face_detection_full_range_sparse.tflite", 1e-4),
        ("sdpa-composite/sdpa_composite.tflite", 1e-4),
        ("two-signatures/multi_signatures.bin", 1e-4),
        ("blockwise-int4/qwen_fc_blockwise_quantized.tflite", 0.02),  # the interpreter rounds the input to 8 bits
    ],
)
def test_a_float_model(corpus, name, tolerance):
    data = (corpus / "tflite" / name).read_bytes()
    assert_agrees(data, random_rounds(data, 1), tolerance=tolerance)


@pytest.mark.parametrize(
    ("name", "position", "count", "transposes"),
    [
        ("person-detect-int8/person_detect.tflite", -2, 1, 0),
        ("mobilenet-uint8-metadata/mobilenet_v1_0.25_224_quant.tflite", -2, 1, 1),
        ("mnist-lstm-int8/trained_lstm_int8.tflite", -2, 3, 1),
        ("wake-word-variables/alexa.tflite", -3, 40, 11),  # of its input, and of its variables on the way in and out
    ],
)
def test_the_logits_of_a_quantized_model(corpus, name, position, count, transposes):
    """On noise, the probabilities after them hardly change."""
    data = ending_at((corpus / "tflite" / name).read_bytes(), position)
    assert op_types(assert_agrees(data, random_rounds(data, count), codes=3)).count("Transpose") <= transposes


def test_sizes_that_depend_on_an_input(corpus):
    data = (corpus / "tflite/dynamic-shapes/dynamic_shapes.bin").read_bytes()
    (feeds,) = random_rounds(data, 1)
    assert_agrees(data, [feeds | {"z": np.float32([[rows]])} for rows in (5, 90)])


def test_nested_loops_that_end_at_once(corpus):
    """From 0 they would never end."""
    data = (corpus / "tflite/nested-while/nested_while.bin").read_bytes()
    assert_agrees(data, [{"arg0": np.array(3, np.float32)}])
