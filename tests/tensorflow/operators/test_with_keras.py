"""The operators that Keras 2 and 3 write for their layers into a SavedModel, converted with a free batch and run."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.tensorflow.operators.oracle import floats, tf

STEPS, IMAGE = floats(2, 5, 3), floats(2, 6, 8, 4)
WORDS = np.int32([[3, 1, 4, 0, 0], [2, 2, 0, 0, 0]])


def masked(layers, x):
    return layers.Embedding(5, 3, mask_zero=True)(x)


NETWORKS = {
    "LSTM": (STEPS, lambda k, x: k.LSTM(4)(x)),
    "stacked LSTMs": (STEPS, lambda k, x: k.LSTM(2, go_backwards=True)(k.LSTM(4, return_sequences=True)(x))),
    "GRU": (STEPS, lambda k, x: k.GRU(4, return_sequences=True)(x)),
    "SimpleRNN": (STEPS, lambda k, x: k.SimpleRNN(4, return_sequences=True)(x)),
    "masked LSTM both ways": (WORDS, lambda k, x: k.Bidirectional(k.LSTM(4, return_sequences=True))(masked(k, x))),
    "masked GRU": (WORDS, lambda k, x: k.GRU(4)(masked(k, x))),
    "ConvLSTM2D": (floats(2, 3, 5, 5, 2), lambda k, x: k.ConvLSTM2D(2, 3, padding="same")(x)),
    "TimeDistributed": (STEPS, lambda k, x: k.TimeDistributed(k.Dense(4, "gelu"))(x)),
    "causal attention": (STEPS, lambda k, x: k.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)),
    "additive attention": (STEPS, lambda k, x: k.AdditiveAttention()([x, x])),
    "LayerNormalization": (STEPS, lambda k, x: k.LayerNormalization()(k.Dense(4, "selu")(x))),
    "GroupNormalization": (IMAGE, lambda k, x: k.GroupNormalization(2)(x)),
    "causal Conv1D": (STEPS, lambda k, x: k.MaxPooling1D()(k.Conv1D(4, 2, padding="causal", dilation_rate=2)(x))),
    "Conv1DTranspose": (STEPS, lambda k, x: k.UpSampling1D()(k.Conv1DTranspose(4, 3, 2)(x))),
    "Conv2DTranspose": (IMAGE, lambda k, x: k.PReLU()(k.Conv2DTranspose(2, 3, 2, "same")(x))),
    "dilated separable": (IMAGE, lambda k, x: k.SeparableConv2D(2, 3, dilation_rate=2, padding="same")(x)),
    "grouped": (IMAGE, lambda k, x: k.Conv2D(4, 3, groups=2)(x)),
    "upsampling": (IMAGE, lambda k, x: k.UpSampling2D(3, interpolation="bilinear")(k.UpSampling2D()(x))),
    "crop and flatten": (IMAGE, lambda k, x: k.Flatten()(k.Cropping2D(1)(k.Resizing(5, 7)(x)))),
    "Conv3D": (floats(2, 4, 4, 4, 2), lambda k, x: k.UpSampling3D()(k.AveragePooling3D(2)(k.Conv3D(2, 2)(x)))),
    "Dot": (STEPS, lambda k, x: k.Dot(2, normalize=True)([x, x])),
}


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_saved_network(name, library, tmp_path):
    keras, (x, build) = pytest.importorskip(library), NETWORKS[name]
    fed = keras.Input(x.shape[1:], dtype=x.dtype.name, name="x")
    network = keras.Model(fed, build(keras.layers, fed))
    network.export(tmp_path / "saved")
    (expected,) = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"](x=tf.constant(x)).values()

    sized = netloupe.load(tmp_path / "saved", inputs={"x": x.shape})
    assert (sized.graph.outputs[0].shape, sized.uncounted) == (tuple(expected.shape), [])
    np.testing.assert_allclose(run(convert(netloupe.load(tmp_path / "saved")), x)[0], expected, rtol=1e-4, atol=1e-5)
