"""Each built-in layer against Keras 3 and Keras 2 themselves. Install keras, tf_keras and tensorflow to run it."""

import importlib.util
import re

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert
from tests.keras.comparing import (
    assert_agrees,
    assert_implies_weights,
    build,
    results_of,
    save,
    saved_files,
    values_for,
)
from tests.keras.function_cases import INPUTS, KERAS_2, KERAS_3
from tests.keras.layer_cases import CASES, SHAPES_ONLY, STEPS, WORDS

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
@pytest.mark.parametrize("name", CASES)
def test_layer(package, name, tmp_path):
    keras = pytest.importorskip(package)
    specs, function = CASES[name]
    try:
        model, arrays = build(keras, specs, lambda *inputs: function(keras, *inputs))
        expected = results_of(model, arrays)
    except Exception as error:
        pytest.skip(f"{package} can't run it: {error!r:.100}")
    for path in saved_files(model, tmp_path):
        # TensorFlow looks the weights of a cubic resize up in a table.
        tolerance = 2e-3 if "bicubic" in name else 1e-4
        assert_agrees(path, model, arrays, expected, converts=name not in SHAPES_ONLY, tolerance=tolerance)
    assert_implies_weights(tmp_path, model)


@pytest.mark.parametrize(
    ("package", "expression"),
    [(package, each.strip()) for package, cases in (("keras", KERAS_3), ("tf_keras", KERAS_2)) for each in cases],
)
def test_function(package, expression, tmp_path):
    keras = pytest.importorskip(package)
    kernel = np.random.default_rng(1).normal(size=(2, 3, 4, 3)).astype("float32")
    names = [name for name in INPUTS if re.search(rf"(?<![\w'.]){name}\b(?!')", expression)]
    scope = {"keras": keras, "ops": getattr(keras, "ops", None), "tf": pytest.importorskip("tensorflow"), "np": np}

    def function(*inputs):
        return eval(expression, {**scope, "kernel": kernel, **dict(zip(names, inputs, strict=True))})

    try:
        model, arrays = build(keras, [INPUTS[name] for name in names], function)
        expected = results_of(model, arrays)
    except Exception as error:
        pytest.skip(f"{package} can't run it: {error!r:.100}")
    for path in saved_files(model, tmp_path):
        assert_agrees(path, model, arrays, expected)


def small_model(keras, **settings):
    layers = [keras.layers.Embedding(5, 8, **settings), keras.layers.Dense(6, "relu", **settings)]
    return build(keras, [WORDS], lambda x: layers[1](layers[0](x)))


def test_int8_layers_round_their_inputs(tmp_path):
    model, arrays = small_model(pytest.importorskip("keras"))
    model.quantize("int8")
    assert_agrees(save(model, tmp_path / "model.keras"), model, arrays, results_of(model, arrays))


@pytest.mark.parametrize("mode", ["int4", "float8"])
def test_other_quantised_layers_are_counted_but_not_converted(mode, tmp_path):
    model, _ = small_model(pytest.importorskip("keras"))
    learned = model.count_params()
    model.quantize(mode)
    opened = netloupe.load(save(model, tmp_path / "model.keras"), inputs={"": (2, 7)})
    assert sum(tensor.size for tensor in opened.graph.weights if tensor.role != "quantization") == learned
    assert opened.macs == 2 * 7 * 8 * 6
    with pytest.raises(netloupe.ModelError, match="not decoded"):
        convert(opened)


def test_lora_is_saved_inside_the_kernel(tmp_path):
    model, arrays = small_model(pytest.importorskip("keras"), lora_rank=2)
    path = save(model, tmp_path / "model.keras")
    assert_agrees(path, model, arrays, results_of(model, arrays), parameters=False)


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
@pytest.mark.parametrize("policy", ["mixed_float16", "float16", "float64"])
def test_policies(package, policy, tmp_path):
    keras = pytest.importorskip(package)
    layers = [keras.layers.Dense(4, dtype=policy), keras.layers.BatchNormalization(dtype=policy)]
    model, arrays = build(keras, [STEPS], lambda x: layers[1](layers[0](x)))
    for path in saved_files(model, tmp_path):
        assert_agrees(path, model, arrays, results_of(model, arrays), tolerance=3e-3)


def test_sharded_weights(tmp_path):
    model, arrays = small_model(pytest.importorskip("keras"))
    model.save_weights(tmp_path / "net.weights.json", max_shard_size=200 / 2**30)
    (tmp_path / "net.json").write_text(model.to_json())
    assert len(list(tmp_path.glob("*.h5"))) > 1
    assert_agrees(tmp_path / "net.weights.json", model, arrays, results_of(model, arrays))


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_state_and_optimiser(package, tmp_path):
    keras = pytest.importorskip(package)
    x, values = keras.Input((7, 4), batch_size=2), np.ones((2, 7, 4), "float32")
    normalisation, recurrent = keras.layers.Normalization(), keras.layers.LSTM(3, stateful=True)
    normalisation.adapt(np.random.default_rng(0).normal(size=(8, 7, 4)))
    model = keras.Model(x, recurrent(normalisation(x)))
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(values, values[:, 0, :3])
    recurrent.reset_states()
    expected = results_of(model, [values])
    for path in saved_files(model, tmp_path):
        assert_agrees(path, model, [values], expected)
        assert netloupe.load(path).metadata["optimizer"].lower().endswith("adam")


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_cudnn_layout(name, tmp_path):
    keras = pytest.importorskip("tf_keras")
    from tf_keras.src import layers
    from tf_keras.src.saving.legacy.hdf5_format import preprocess_weights_for_loading

    model, arrays = build(keras, [STEPS], getattr(keras.layers, name)(3))
    twin = keras.Sequential([getattr(layers, f"CuDNN{name}")(3)])
    twin.build((None, *STEPS))
    twin.set_weights(preprocess_weights_for_loading(twin.layers[0], model.get_weights()))
    assert_agrees(save(twin, tmp_path / "model.h5"), twin, arrays, results_of(model, arrays))


def test_operator_layers_of_early_tensorflow_2(tmp_path):
    keras, tf = pytest.importorskip("tf_keras"), pytest.importorskip("tensorflow")

    def function(x):
        rows = tf.reshape(tf.nn.leaky_relu(x * 2 - 1, 0.1)[:, 1:, ::2], [tf.shape(x)[0], -1])
        parts = tf.split(tf.concat([rows, tf.reduce_mean(x, 1)], -1), 2, 1)
        return tf.cast(tf.pad(tf.matmul(parts[0], parts[1], transpose_b=True), [[0, 0], [1, 0]]), tf.float64)

    with tf.Graph().as_default():
        x, values = keras.Input(STEPS), values_for(STEPS, np.random.default_rng(0))
        model = keras.Model(x, function(x))
        path = save(model, tmp_path / "model.h5")
    assert "TensorFlowOpLayer" in model.to_json()
    assert_agrees(path, model, [values], [function(tf.constant(values)).numpy()])


@pytest.mark.parametrize("name", ["MobileNetV3Small", "EfficientNetV2B0", "ConvNeXtTiny", "RegNetY002"])
def test_applications_of_keras_2(name, tmp_path):
    model = getattr(pytest.importorskip("tf_keras").applications, name)(
        weights=None, input_shape=(32, 32, 3), classes=4
    )
    trunk = type(model)(model.inputs, model.layers[-2].output)
    arrays = [values_for((32, 32, 3), np.random.default_rng(0)) * 50]
    assert_agrees(save(trunk, tmp_path / "model.h5"), trunk, arrays, results_of(trunk, arrays), tolerance=1e-3)
