"""Checkpoints without a graph."""

import numpy as np
import pytest

import netloupe
from netloupe.formats.tensorflow.slices import key_of_slice
from netloupe.storage import BytesSource
from netloupe.wire.protobuf import Message
from tests.tensorflow import builders as tf
from tests.tensorflow.builders import numbers
from tests.wire.encoding import field

SLICED = tf.samples()["checkpoint-sliced"] | {"checkpoint": 'model_checkpoint_path: "/their/machine/m"\n'}


def weights(path):
    return {tensor.name: tensor for tensor in netloupe.load(path).graph.weights}


@pytest.mark.parametrize("name", ["", *SLICED])
def test_any_file_opens_it_and_slices_are_joined(save, name):
    found = weights(save(SLICED).parent / name)
    assert sorted(found) == ["a/kernel", "a/table", "step"]
    np.testing.assert_array_equal(found["a/kernel"].numpy(), numbers(4, 3))
    np.testing.assert_array_equal(found["a/table"].read(1, 4), numbers(4, 2).ravel()[1:5])


def test_the_keys_of_slices_with_large_numbers_and_whole_axes():
    extents = Message(BytesSource("", field(1, field(1, 64) + field(2, 10_000), b"")))
    assert key_of_slice(b"w", extents) == b"\0w\0\x01\x01\x02" + bytes.fromhex("c040 e02710 80 7f")


def test_slices_that_leave_a_gap_give_no_values(save):
    model = netloupe.load(save(tf.checkpoint("m", {"w": numbers(4)}, slices={"w": [[(0, 2)], [(1, 2)]]})))
    assert ([finding.code for finding in model.findings], model.graph.weights[0].data) == (
        ["weight-file-damaged"],
        None,
    )


def test_a_missing_shard_leaves_the_others(save):
    files = tf.checkpoint("m", {"a": numbers(2), "b": numbers(3)}, shards=2)
    del files["m.data-00001-of-00002"]
    model = netloupe.load(save(files))
    assert [tensor.has_data for tensor in model.graph.weights] == [False, True]
    assert [str(finding) for finding in model.findings] == [
        "error  weights-missing  m.data-00001-of-00002 is missing, so weights have no values"
    ]


def test_training_state_is_not_learned(save):
    keys = {
        f"net/dense/kernel{tf.VALUE}": "weight",
        f"net/norm/moving_mean{tf.VALUE}": "mean",
        f"net/dense/kernel/.OPTIMIZER_SLOT/opt/m{tf.VALUE}": "constant",
        f"optimizer/_variables/1{tf.VALUE}": "constant",
        f"optimizer/_trainable_variables/0{tf.VALUE}": "weight",
        "conv/weights/Adam_1": "constant",
        "beta1_power": "constant",
    }
    found = weights(save(tf.checkpoint("m", dict.fromkeys(keys, numbers(2)))))
    assert {name: t.role for name, t in found.items()} == {key.removesuffix(tf.VALUE): keys[key] for key in keys}


def test_the_old_single_file(save):
    found = weights(save(tf.samples()["checkpoint-single"]))
    np.testing.assert_array_equal(found["conv/weights"].numpy(), numbers(2, 3))


@pytest.mark.parametrize("name", ["checkpoint", "m.data-00000-of-00002"])
def test_a_companion_without_its_index(save, name):
    with pytest.raises(netloupe.ModelError, match=r"\.index file of that is not beside it"):
        netloupe.load(save({name: SLICED[name]}))


def test_a_cut_index(save):
    with pytest.raises(netloupe.ModelError, match=r"m.index: ends at byte 60 without a table's footer"):
        netloupe.load(save({"m.index": SLICED["m.index"][:60]}))
