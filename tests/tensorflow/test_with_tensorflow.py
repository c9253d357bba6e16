"""Files that TensorFlow itself writes, compared with what it reads from them and computes."""

import numpy as np
import onnxruntime
import pytest
from google.protobuf import text_format

import netloupe
from netloupe.analysis.cost import totals_of

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1
SavedModel = pytest.importorskip("tensorflow.core.protobuf.saved_model_pb2").SavedModel


def numbers(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def faults(model):
    return [str(finding) for finding in netloupe.check(model) if finding.severity != "info"]


def learned(model):
    return totals_of(model).parameters_by_class.get("learned", 0)


def run(path, feed, **options):
    model = netloupe.load(path, inputs={name: value.shape for name, value in feed.items()}, **options)
    assert faults(model) == []
    converted = path.parent / "converted.onnx"
    netloupe.export(model, converted)
    session = onnxruntime.InferenceSession(converted)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


def assert_signatures_agree(path, **feed):
    for name, signature in tf.saved_model.load(str(path)).signatures.items():
        given = {key: feed[key] for key in signature.structured_input_signature[1]}
        expected = signature(**{key: tf.constant(value) for key, value in given.items()})
        got = run(path, given, graph=name)
        assert list(got) == sorted(expected)
        for key in expected:
            np.testing.assert_allclose(got[key], expected[key], rtol=1e-3, atol=1e-4)


class Branching(tf.Module):
    def __init__(self):
        self.first, self.second = tf.Variable(numbers(4, 4), name="w"), tf.Variable(numbers(4, 4) + 1, name="w")
        self.fixed = tf.Variable(numbers(4), trainable=False)
        self.table = tf.constant(numbers(5, 4))

    @tf.function
    def project(self, x):
        return tf.tanh(x @ self.first)

    def twice(self, x):
        return {"b": self.project(self.project(x)) + self.fixed, "a": x, "c": x @ tf.transpose(self.table)}

    def choose(self, x, n):
        y = tf.cond(n > 1, lambda: self.project(x), lambda: x @ self.second)
        return tf.switch_case(n, [lambda: y, lambda: y * self.fixed, lambda: -y])

    def repeat(self, x, n):
        for step in tf.range(n):
            x = self.project(x) if step % 2 == 0 else x @ self.second
        return x

    def gather(self, x):
        rows = tf.map_fn(lambda row: row * self.fixed, x)
        return {"rows": rows, "same": rows, "weight": self.first.read_value()}


@pytest.mark.parametrize("n", [1, 2])
def test_signatures_with_shared_functions_and_control_flow(tmp_path, n):
    module, x, count = Branching(), tf.TensorSpec([None, 4], name="x"), tf.TensorSpec([], tf.int32, name="n")
    specs = {"twice": [x], "choose": [x, count], "repeat": [x, count], "gather": [x]}
    signatures = {name: tf.function(getattr(module, name)).get_concrete_function(*each) for name, each in specs.items()}
    tf.saved_model.save(module, str(tmp_path / "m"), signatures)
    assert learned(netloupe.load(tmp_path / "m")) == 32
    assert_signatures_agree(tmp_path / "m", x=numbers(3, 4), n=np.array(n, np.int32))


def keras_2_model(keras, recurrent=False):
    layers = keras.layers
    last = [layers.LSTM(3, return_sequences=True), layers.Bidirectional(layers.GRU(2))]
    inner = keras.Sequential([layers.SeparableConv2D(4, 3), layers.BatchNormalization(), layers.Dropout(0.5)])
    model = keras.Sequential(
        [
            keras.Input((8, 8, 2), name="x"),
            layers.Conv2D(3, 3, activation="swish"),
            inner,
            layers.Reshape((16, 4)),
            layers.Conv1D(5, 3),
            layers.LayerNormalization(),
            layers.BatchNormalization(),
            *(last if recurrent else [layers.Flatten()]),
            layers.Dense(2),
        ]
    )
    model.compile("adam", "mse")
    model.fit(numbers(4, 8, 8, 2), numbers(4, 2), verbose=0)
    return model


@pytest.mark.parametrize("recurrent", [False, True])
def test_keras_2_with_its_optimiser(tmp_path, recurrent):
    model = keras_2_model(pytest.importorskip("tf_keras"), recurrent)
    model.save(tmp_path / "m")
    model.save_weights(str(tmp_path / "weights" / "w"))
    expected = sum(np.prod(variable.shape) for variable in model.trainable_variables)
    for path in ("m", "m/variables", "m/variables/variables.index", "weights", "weights/checkpoint"):
        assert learned(netloupe.load(tmp_path / path)) == expected
    assert_signatures_agree(tmp_path / "m", x=numbers(2, 8, 8, 2))


def test_without_signatures_the_call_for_inference_opens(tmp_path):
    module = tf.Module()
    module.w, constant = tf.Variable(numbers(4, 3)), tf.constant(numbers(3))
    module.__call__ = tf.function(lambda x, training: tf.nn.dropout(x @ module.w, 0.5 * training) + constant)
    for training in (1, 0):
        module.__call__.get_concrete_function(tf.TensorSpec([None, 4]), training)
    tf.saved_model.save(module, str(tmp_path / "m"), signatures={})
    got = run(tmp_path / "m", {"x": numbers(2, 4)})
    np.testing.assert_allclose(got["output_0"], numbers(2, 4) @ numbers(4, 3) + numbers(3), rtol=1e-5)


def test_fake_quantisation_and_assertions(tmp_path):
    module = tf.Module()
    module.w, module.low, module.high = tf.Variable(numbers(4, 3)), *(tf.Variable(v, False) for v in (-2.0, 2.0))

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")])
    def serve(x):
        tf.debugging.assert_less(x, 100.0)
        return x @ tf.quantization.fake_quant_with_min_max_vars(module.w, module.low, module.high)

    tf.saved_model.save(module, str(tmp_path / "m"), serve)
    [product] = [node for node in netloupe.load(tmp_path / "m").graph.nodes if node.op == "MatMul"]
    assert [tensor.role for tensor in product.weights] == ["weight", "quantization", "quantization"]
    assert_signatures_agree(tmp_path / "m", x=numbers(2, 4))


def test_a_vocabulary_and_a_counter(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    index, module = tf.lookup.TextFileIndex, tf.Module()
    words = tf.lookup.TextFileInitializer(
        str(tmp_path / "words.txt"), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    module.table, module.rows = tf.lookup.StaticHashTable(words, 2), tf.Variable(numbers(3, 5))
    module.calls = tf.Variable(0, trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([2], tf.string)])
    def serve(text):
        module.calls.assign_add(1)
        return tf.gather(module.rows, module.table.lookup(text))

    tf.saved_model.save(module, str(tmp_path / "m"), serve)
    model = netloupe.load(tmp_path / "m")
    expected = ["AssignAddVariableOp", "HashTableV2", "LookupTableFindV2", "ResourceGather"]
    assert sorted(node.op for node in model.graph.nodes) == expected
    assert (model.graph.outputs[0].shape, model.metadata["assets"], faults(model)) == ((2, 5), "words.txt", [])


def test_a_model_that_counts_its_calls_is_not_converted(tmp_path):
    module = tf.Module()
    module.calls = tf.Variable(0.0)
    serve = tf.function(lambda x: x + module.calls.assign_add(1.0), input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, str(tmp_path / "m"), serve)
    with pytest.raises(netloupe.ModelError, match="changes a variable"):
        netloupe.export(netloupe.load(tmp_path / "m"), tmp_path / "m.onnx")


@pytest.mark.parametrize("is_resource", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
def test_version_1_with_partitioned_variables(tmp_path, is_resource, as_text):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 200], "x")
        parts = {"partitioner": v1.fixed_size_partitioner(3), "use_resource": is_resource}
        w = v1.get_variable("w", [200, 70], **parts)
        u = v1.get_variable("u", [70, 130], **parts | {"partitioner": v1.fixed_size_partitioner(2, axis=1)})
        y = tf.matmul(tf.matmul(x, w), u)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "m"))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve"], {"serving_default": signature})
        builder.save()
        if as_text:  # The builder's own text may have bare quotation marks, which TensorFlow can't read back.
            binary = tmp_path / "m" / "saved_model.pb"
            binary.with_suffix(".pbtxt").write_text(
                text_format.MessageToString(SavedModel.FromString(binary.read_bytes()))
            )
            binary.unlink()
        (tmp_path / "old").mkdir()
        v1.train.Saver().save(session, str(tmp_path / "new" / "model.ckpt"))
        v1.train.Saver(write_version=1).save(session, str(tmp_path / "old" / "model.ckpt"))
        expected, *weights = session.run([y, w.as_tensor(), u.as_tensor()], {x: numbers(2, 200)})
    np.testing.assert_allclose(run(tmp_path / "m", {"x": numbers(2, 200)})["y"], expected, atol=1e-4)
    for path in ("m", "new", "old", "new/model.ckpt.index", "old/model.ckpt"):
        model = netloupe.load(tmp_path / path)
        assert (learned(model), faults(model)) == (200 * 70 + 70 * 130, [])
    for path in ("new/model.ckpt.index", "old/model.ckpt"):
        stored = {tensor.name: tensor for tensor in netloupe.load(tmp_path / path).graph.weights}
        for name, weight in zip("wu", weights, strict=True):
            np.testing.assert_array_equal(stored[name].numpy(), weight)
    assert "ApplyAdam" in {
        node.op.removeprefix("Resource") for node in netloupe.load(tmp_path / "m", graph="train").graph.nodes
    }


@pytest.fixture
def old_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def test_a_version_1_loop_opens_without_a_total(tmp_path, old_control_flow):
    with tf.Graph().as_default() as graph:
        x, w = v1.placeholder(tf.float32, [5, 2, 4], "x"), tf.constant(numbers(4, 4))
        tf.identity(tf.scan(lambda state, row: tf.matmul(state, w) + row, x), "y")
    (tmp_path / "loop.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = netloupe.load(tmp_path / "loop.pb")
    assert [value.name for value in model.graph.outputs] == ["y"]
    assert (model.macs, faults(model)) == (None, [])


@pytest.mark.parametrize("as_text", [False, True])
def test_constants_of_every_type(tmp_path, as_text):
    types = "float16 bfloat16 float32 float64 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool complex64"
    with tf.Graph().as_default() as graph:
        made = [
            tf.constant(np.array(values).astype(tf.as_dtype(name).as_numpy_dtype), shape=shape)
            for name in types.split()
            for values, shape in ((-3, ()), (5, (2, 3)), ([1, 0, -2, 100], (2, 2)), ([], (0, 3)))
        ]
        made.append(tf.constant(["a", "größe"]))
        with v1.Session() as session:
            expected = session.run({tensor.op.name: tensor for tensor in made})
    tf.io.write_graph(graph, str(tmp_path), "g.pb", as_text)
    stored = {tensor.name: tensor.numpy() for tensor in netloupe.load(tmp_path / "g.pb").graph.weights}
    assert stored.pop(made[-1].op.name).tolist() == ["a", "größe"]
    assert len(stored) == len(made) - 1
    for name, values in stored.items():
        np.testing.assert_array_equal(values, expected[name], strict=True)
