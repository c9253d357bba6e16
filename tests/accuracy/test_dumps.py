"""The right model's values from a device's dump."""

import numpy as np
import pytest

import netloupe
from netloupe.accuracy.dump import Dump
from netloupe.accuracy.storage import Storage
from netloupe.model import Graph, Model, Node, Quantization, Value
from tests.accuracy.nets import (
    DATA,
    LAYERS,
    WEIGHTS,
    accuracies,
    computed,
    fitting_scales,
    net,
    snr,
    suspects,
    value_of,
)

pytest.importorskip("onnxruntime")

FIRST, SECOND, THIRD = map(value_of, LAYERS)
FAULTY = WEIGHTS | {LAYERS[1]: WEIGHTS[LAYERS[1]].T}


@pytest.fixture
def model(tmp_path):
    return net(tmp_path / "net.onnx")


def write_raw(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    array.tofile(path)


def test_the_layer_that_a_device_computes_wrongly_is_found_in_its_raw_files(model, tmp_path):
    for index, sample in enumerate(DATA[:2]):
        for name, array in computed(sample, FAULTY).items():
            write_raw(tmp_path / "dump" / f"Result_{index}" / f"{name.replace(':', '_')}.raw", array)
    write_raw(tmp_path / "dump/Result_0/stray.raw", DATA)
    result = netloupe.diff(model, model, right_values=tmp_path / "dump")
    assert (result.verdict, result.run.samples, suspects(result)) == ("different", 2, [SECOND])
    expected = snr(computed(DATA[:2])[SECOND], computed(DATA[:2], FAULTY)[SECOND])
    assert accuracies(result)[SECOND].accumulated.snr == pytest.approx(expected, abs=0.01)
    assert accuracies(result)[THIRD].alone.snr > 100
    assert result.run.notes == ["1 name in dump matched no value: stray.raw."]


def test_codes_in_an_npz_file_pass_and_what_it_lacks_is_not_measured(model, tmp_path):
    scales = fitting_scales()
    values = {f"{name}/codes": np.rint(array / scales[name]).astype(np.int8) for name, array in computed(DATA).items()}
    np.savez(tmp_path / "dump.npz", **{name: values[name] for name in (f"{SECOND}/codes", f"{THIRD}/codes")})
    right = net(tmp_path / "int8.onnx", scales=scales)
    with pytest.raises(netloupe.ModelError, match=r"dump.npz: lacks the input x.*--data"):
        netloupe.diff(model, right, right_values=tmp_path / "dump.npz")
    result = netloupe.diff(model, right, data=DATA, right_values=tmp_path / "dump.npz")
    assert result.verdict == "same"
    assert accuracies(result)[FIRST].unmeasured == "it is not in the dump"


def test_an_output_whose_file_does_not_fit_is_no_pass(model, tmp_path):
    values = computed(DATA[0])
    for name, array in (("x", values["x"]), ("net_first_0", values[FIRST].astype("f2")), ("net_third_0", DATA[0, :3])):
        write_raw(tmp_path / "dump" / f"{name}.bin", array)
    result = netloupe.diff(model, model, right_values=tmp_path / "dump")
    assert (result.verdict, suspects(result)) == ("unchecked", [])
    assert "net_third_0.bin has 384 bytes, but its 256 numbers take" in result.run.outputs[0].unmeasured


def one_value(name, dtype="float32", shape=(1, 2, 3, 4), quantization=None):
    value = Value(name, shape, dtype, quantization=quantization)
    model = Model("test", Graph("", [Node("layer", "Layer", None, outputs=[value])]))
    return model, Storage(model, [value])


NUMBERS = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("/model/conv.1/Conv_output_0", "_model_conv_1_Conv_output_0.raw"),
        ("/model/conv.1/Conv_output_0", "model/conv.1/Conv_output_0.bin"),
        ("dense/BiasAdd:0", "dense/BiasAdd:0.raw"),
        ("dense/BiasAdd:0", "dense-BiasAdd.raw"),
        ("437", "_437_native.raw"),
        ("input.1", "input.1"),
    ],
)
def test_files_are_found_as_devices_name_them(tmp_path, name, file):
    model, storage = one_value(name)
    write_raw(tmp_path / file, NUMBERS)
    np.testing.assert_array_equal(Dump(tmp_path, model).read(storage, 0, 24), NUMBERS)


@pytest.mark.parametrize(
    ("dtype", "quantization", "written"),
    [
        ("uint8", Quantization((0.5,), (3,), signed=False), (NUMBERS * 2 + 3).astype(np.uint8)),
        ("uint8", Quantization((0.5,), (3,), signed=False), NUMBERS),
        ("int16", Quantization((0.25,), bits=16), (NUMBERS * 4).astype(np.int16)),
        ("int32", None, NUMBERS.astype(np.int32)),
        ("int32", None, NUMBERS),
        ("int64", None, NUMBERS.astype(np.int64)),
    ],
)
def test_a_raw_file_holds_float32_or_the_stored_type(tmp_path, dtype, quantization, written):
    model, storage = one_value("y", dtype, quantization=quantization)
    write_raw(tmp_path / "y.raw", written)
    np.testing.assert_array_equal(Dump(tmp_path, model).read(storage, 0, 24), NUMBERS)


def test_an_array_with_its_channels_last_is_laid_out_as_the_model_says(tmp_path):
    model, storage = one_value("y")
    np.save(tmp_path / "y.npy", NUMBERS.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(Dump(tmp_path, model).read(storage, 0, 24), NUMBERS)


def test_a_dump_of_another_model_is_refused(tmp_path):
    write_raw(tmp_path / "other.raw", NUMBERS)
    with pytest.raises(netloupe.ModelError, match=r"nothing in it is named after a value.*other.raw; the model has y"):
        Dump(tmp_path, one_value("y")[0])
