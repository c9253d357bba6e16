"""The user's data and the seeded inputs. No runtime is needed for these."""

import numpy as np
import pytest

import netloupe
from netloupe.running import samples_for
from tests.running.models import ncnn_convolution, ncnn_model, node, onnx_model

TABLE = np.zeros((10, 2), np.float32)


def taking(shape, dtype="float32"):
    return onnx_model([node("Identity", ["x"], ["y"])], {"x": (dtype, shape)})


def quantized():
    nodes, weights = [node("DequantizeLinear", ["x", "s", "z"], ["y"])], {"s": np.float32(0.5), "z": np.int8(-3)}
    return onnx_model(nodes, {"x": ("int8", ["n"])}, weights=weights)


def arrays(model, data=None, **options):
    return [{value.name: a for value, a in item.items()} for item in samples_for(model, data, **options).items]


@pytest.mark.parametrize(
    ("stated", "given", "count", "each"),
    [
        ([1, 3], (1, 3), 1, (1, 3)),
        ([1, 3], (3,), 1, (1, 3)),
        ([1, 3], (5, 3), 5, (1, 3)),
        ([1, 3], (5, 1, 3), 5, (1, 3)),
        ([2, 3], (6, 3), 3, (2, 3)),
        (["n", 3], (6, 3), 1, (6, 3)),
        (["n", "steps"], (4, 2, 7), 4, (2, 7)),
        ([], (4,), 4, ()),
    ],
)
def test_data_is_split_into_samples(stated, given, count, each):
    data = np.arange(np.prod(given), dtype=np.float64).reshape(given)
    samples = [item["x"] for item in arrays(taking(stated), data)]
    assert [(a.shape, a.dtype) for a in samples] == [(each, np.float32)] * count
    assert np.array_equal(np.ravel(samples), data.ravel())


@pytest.mark.parametrize(
    ("given", "count"), [((3, 5, 4), 1), ((1, 3, 5, 4), 1), ((2, 3, 5, 4), 2), ((2, 1, 3, 5, 4), 2)]
)
def test_ncnn_has_no_batch_axis(tmp_path, given, count):
    assert [item["x"].shape for item in arrays(ncnn_convolution(tmp_path), np.ones(given))] == [(3, 5, 4)] * count


@pytest.mark.parametrize(
    ("stated", "dtype", "data", "words"),
    [
        ([1, 3, 8, 8], "float32", np.ones((1, 8, 8, 3)), r"channels first: save array.transpose\(0, 3, 1, 2\)"),
        ([1, 8, 8, 3], "float32", np.ones((4, 3, 8, 8)), r"channels last: save array.transpose\(0, 2, 3, 1\)"),
        ([1, 3, 8, 8], "float32", np.ones((1, 3, 9, 9)), "is 1×3×9×9, but the model takes 1×3×8×8.*--input"),
        ([2, 3], "float32", np.ones((5, 3)), "batch of 5, which is no multiple of the model's fixed 2"),
        ([1, 3], "float32", np.ones((0, 1, 3)), "holds no sample"),
        ([2], "int64", np.array([0.5, 1]), "holds fractions"),
        ([2], "uint8", np.array([0, 256]), "runs from 0 to 256, but the model takes uint8"),
        ([2], "float32", np.array(["a", "b"]), "holds text"),
        ([2], "float32", {"image": np.ones(2)}, r"no array for the input x .* only image.* x \(2\)"),
    ],
)
def test_data_that_does_not_fit_gets_the_way_out(stated, dtype, data, words):
    with pytest.raises(netloupe.ModelError, match=words):
        samples_for(taking(stated, dtype), data)


def test_inputs_need_equally_many_samples():
    model = onnx_model([node("Add", ["a", "b"], ["y"])], dict.fromkeys("ab", ("float32", [1, 2])))
    with pytest.raises(netloupe.ModelError, match="3 samples for a, 2 samples for b"):
        samples_for(model, {"a": np.ones((3, 2)), "b": np.ones((2, 2))})
    with pytest.raises(netloupe.ModelError, match="one array without a name"):
        samples_for(model, np.ones((1, 2)))


def test_real_numbers_are_quantised_and_codes_are_kept():
    samples = samples_for(quantized(), np.array([0, 1.1, -2, 500]))
    assert [array.tolist() for array in samples.items[0].values()] == [[-3, -1, -7, 127]]
    assert "1 of 4 lie outside -62.5 to 65 and are clipped" in samples.notes[0]
    assert arrays(quantized(), np.int8([5, -9]))[0]["x"].tolist() == [5, -9]


def test_files_are_read_without_pickles(tmp_path):
    np.save(tmp_path / "one.npy", np.ones(2, ">f4"))
    np.savez(tmp_path / "named.npz", x=np.ones(2), label=3)
    assert arrays(taking([2]), tmp_path / "one.npy")[0]["x"].tolist() == [1, 1]
    assert "label" in samples_for(taking([2]), tmp_path / "named.npz").notes[0]
    np.save(tmp_path / "objects.npy", {"x": [1, 2]})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "named.npz").read_bytes()[:100])
    (tmp_path / "cat.jpg").write_bytes(b"\xff\xd8\xff")
    causes = {"objects.npy": "pickled objects", "cut.npz": "cut short", "cat.jpg": "neither", "no.npy": "no such file"}
    for name, cause in causes.items():
        with pytest.raises(netloupe.ModelError, match=f"{name}: .*{cause}"):
            samples_for(taking([2]), tmp_path / name)


@pytest.mark.parametrize(
    ("nodes", "dtype", "low", "high"),
    [
        ([node("Identity", ["x"], ["i"])], "int64", 0, 9),
        ([node("Flatten", ["x"], ["f"]), node("Cast", ["f"], ["i"], to=7)], "float32", 0, 9),
        ([node("Add", ["two", "x"], ["i"])], "int64", 0, 7),
        ([node("Sub", ["x", "two"], ["i"])], "int64", 2, 11),
        ([node("Mul", ["x", "two"], ["i"])], "int64", 0, 4),
        ([node("Abs", ["x"], ["a"]), node("Add", ["x", "a"], ["i"])], "int64", 0, 4),
        ([node("ReduceSum", ["x", "last"], ["i"])], "int64", 0, 3),
    ],
)
def test_seeded_indices_fill_their_table_and_stay_inside_it(nodes, dtype, low, high):
    weights = {"table": TABLE, "two": np.int64(2), "last": np.int64([1])}
    model = onnx_model([*nodes, node("Gather", ["table", "i"], ["y"])], {"x": (dtype, [200, 3])}, weights=weights)
    x = arrays(model)[0]["x"]
    assert (x.dtype, set(x.flat)) == (dtype, set(range(low, high + 1)))


def test_seeded_indices_fit_an_ncnn_embedding(tmp_path):
    model = ncnn_model(tmp_path, "Input x 0 1 x 0=99", "Embed e 1 1 x y 0=2 1=5 3=10", weights=bytes(44))
    x = arrays(model)[0]["x"]
    assert (x.dtype, set(x.flat)) == (np.int32, set(range(5)))


def test_seeded_inputs_suit_a_text_model():
    inputs = dict.fromkeys(("attention_mask", "token_type_ids", "position_ids"), ("int64", ["batch", "steps"]))
    inputs |= {"lengths": ("int32", ["batch"]), "use_cache": ("bool", [1]), "past": ("float32", [1, "past_steps"])}
    samples = samples_for(onnx_model([node("Identity", ["lengths"], ["y"])], inputs))
    assert {value.name: array.tolist() for value, array in samples.items[0].items()} == {
        "attention_mask": [[1] * 16],
        "token_type_ids": [[0] * 16],
        "position_ids": [list(range(16))],
        "lengths": [16],
        "use_cache": [False],
        "past": [[]],
    }
    assert "attention_mask is batch×steps, and is taken as 1×16." in samples.notes


def test_seeded_numbers_fill_the_quantised_range():
    codes = arrays(quantized().reread(inputs={"x": [5000]}))[0]["x"]
    assert (codes.min(), codes.max()) == (-128, 127)
    nodes, weights = [node("QuantizeLinear", ["x", "s", "z"], ["y"])], {"s": np.float32(2), "z": np.uint8(5)}
    real = arrays(onnx_model(nodes, {"x": ("float32", [5000])}, weights=weights))[0]["x"]
    assert (real.min(), real.max()) == (pytest.approx(-10, abs=1), pytest.approx(500, abs=1))


def test_a_seed_gives_the_same_numbers_again():
    model = taking([None, 3, None, None])
    first, again, other = (arrays(model, seed=seed)[0]["x"] for seed in (0, 0, 1))
    assert first.shape == (1, 3, 224, 224)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_no_size_is_guessed_from_nothing_and_none_is_boundless(tmp_path):
    with pytest.raises(netloupe.ModelError, match=r"no size for the input x .*3×\?×\?.*--input"):
        samples_for(ncnn_convolution(tmp_path))
    with pytest.raises(netloupe.ModelError, match="values in the seeded inputs"):
        samples_for(taking([2**20, 2**20]))
