"""TensorFlow.js graph models, and the shards that they share with its layers models."""

import struct

import numpy as np
import pytest

import netloupe
from netloupe.formats import Context
from netloupe.formats.tfjs_weights import read_weights
from netloupe.storage import BytesSource, MemoryFolder
from tests.tensorflow import builders as tf
from tests.tensorflow.builders import numbers

CODES = np.arange(12).reshape(4, 3) * 20
ENCODINGS = {
    "float32": (None, numbers(4, 3), numbers(4, 3)),
    "float16": ({"dtype": "float16"}, numbers(4, 3).astype(np.float16), numbers(4, 3).astype(np.float16)),
    "uint8": ({"dtype": "uint8", "scale": 0.25, "min": -20.0}, CODES.astype(np.uint8), CODES * 0.25 - 20),
    "uint16": ({"dtype": "uint16", "scale": 0.01, "min": -1.005}, CODES.astype(np.uint16), CODES * 0.01 - 1.005),
}


def read(entries, *shards):
    files = {f"s{index}": BytesSource(f"s{index}", data) for index, data in enumerate(shards) if data is not None}
    manifest, findings = [{"paths": [f"s{index}" for index in range(len(shards))], "weights": entries}], []
    tensors = read_weights(Context(BytesSource("model.json", b""), MemoryFolder(files)), manifest, findings)
    return tensors, [finding.code for finding in findings]


@pytest.mark.parametrize("dtype", ENCODINGS)
def test_a_fused_product_in_each_encoding(save, compute, dtype):
    encoding, stored, real = ENCODINGS[dtype]
    model = netloupe.load(save(tf.graph_model(encoding, stored)))
    [layer] = model.graph.nodes
    assert (layer.activation, layer.weights[0].dtype, layer.outputs[0].dtype) == ("relu", dtype, "float32")
    assert netloupe.check(model) == []
    expected = np.maximum(numbers(1, 4) @ real.astype(np.float32) + numbers(3), 0)
    np.testing.assert_allclose(compute(model, x=numbers(1, 4)), expected, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "uint8", "uint16"])
def test_quantising_is_no_difference_but_other_weights_are(save, dtype):
    def saved(folder, *arguments):
        return netloupe.load(save({f"{folder}/{name}": data for name, data in tf.graph_model(*arguments).items()}))

    encoding, stored, real = ENCODINGS[dtype]
    coded = saved("coded", encoding, stored)
    same, other = (saved(name, None, real.astype(np.float32) * sign) for name, sign in (("same", 1), ("other", -1)))
    kinds = [{c.kind for match in netloupe.diff(each, coded).matches for c in match.changes} for each in (same, other)]
    assert ["weights" in each for each in kinds] == [False, True]


@pytest.mark.parametrize("name", ["", "group1-shard2of2.bin"])
def test_its_folder_or_a_shard_opens_it(save, name):
    assert netloupe.load(save(tf.graph_model()).parent / name).version == "TensorFlow.js graph model"


def test_strings_and_quantised_sizes():
    entries = [
        {"name": "words", "shape": [2], "dtype": "string"},
        {"name": "sizes", "shape": [2], "dtype": "int32", "quantization": {"dtype": "uint8", "scale": 0.4, "min": -1}},
    ]
    tensors, findings = read(entries, struct.pack("<I2sI1s", 2, b"ab", 1, b"c") + bytes([0, 12]))
    assert (tensors["words"].numpy().tolist(), findings) == (["ab", "c"], [])
    assert tensors["sizes"].numpy().tolist() == list(tensors["sizes"].data.numbers(2)) == [-1, 4]


@pytest.mark.parametrize(
    ("sizes", "present", "code"),
    [
        ((8, None, 8), [True, False, False], "weights-missing"),
        ((8, 8, 4), [True, True, False], "weight-file-short"),
        ((10, 2, 4), [True, False, False], "weight-file-short"),
        ((4, 10, 4), [False, False, False], "weight-file-short"),
        ((8, 8, 12), [True, True, True], "weight-file-long"),
    ],
)
def test_no_weight_is_read_beyond_a_gap(sizes, present, code):
    entries = [{"name": name, "shape": [2], "dtype": "float32"} for name in "abc"]
    tensors, findings = read(entries, *(size and bytes(size) for size in sizes))
    assert ([tensor.has_data for tensor in tensors.values()], findings) == (present, [code])


def test_a_faulty_manifest_names_the_entry():
    with pytest.raises(netloupe.ModelError, match=r"weightsManifest is not valid.*weights\[0\].shape"):
        read([{"name": "a", "shape": "2"}])
