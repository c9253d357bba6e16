"""HDF5 files that point outside themselves, declare too much, or stop the library."""

import h5py
import numpy as np
import pytest

import netloupe
from netloupe.formats.keras.hdf5 import process
from tests.keras import builders as b

PLACE = "model_weights/head/head/kernel:0"


def opened(folder, change):
    def replace(file):
        del file[PLACE]
        change(file)

    path = folder / "net.h5"
    path.write_bytes(b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS, change=replace))
    return netloupe.load(path)


def virtual(file, other):
    layout = h5py.VirtualLayout((4, 3), "f4")
    layout[:] = h5py.VirtualSource(other, "kernel", (4, 3))
    file.create_virtual_dataset(PLACE, layout)


def filtered(file, _):
    file.create_dataset(PLACE, (4, 3), "f4", compression=32015, allow_unknown_filter=True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file, other: file.__setitem__(PLACE, h5py.ExternalLink(other, "kernel")), "a link to another file"),
        (lambda file, other: file.create_dataset(PLACE, (4, 3), "f4", external=[(other, 0, 48)]), "external storage"),
        (lambda file, _: file.__setitem__(PLACE, h5py.SoftLink(f"/{PLACE}")), "a soft link"),
        (virtual, "a virtual dataset"),
        (filtered, "the filter plug-in 32015"),
        (lambda file, _: file.create_dataset(PLACE, (2**20, 2**20), "f4", chunks=(9, 9)), "declares 4,398,046,511,104"),
    ],
)
def test_values_from_elsewhere_are_refused(change, words, tmp_path):
    other = tmp_path / "other.h5"
    other.write_bytes(b.hdf5(lambda file: file.create_dataset("kernel", data=b.MATRIX)))
    model = opened(tmp_path, lambda file: change(file, str(other)))
    (finding,) = model.findings
    assert finding.severity == "error"
    assert PLACE in finding.message
    assert words in finding.message
    assert [tensor.has_data for tensor in model.graph.weights] == [True] * 6 + [False]


def test_a_group_that_holds_itself_is_entered_once(tmp_path):
    def change(file):
        file[PLACE] = b.MATRIX
        file["model_weights/head/again"] = file["model_weights"]

    model = opened(tmp_path, change)
    assert "model_weights/head/again is a second link" in model.findings[0].message
    assert model.parameters == 104


def test_bfloat16_is_told_by_an_attribute(tmp_path):
    def change(file):
        file[PLACE] = np.full((4, 3), 0x3FC0, "<u2").view("V2")
        file[PLACE].attrs["dtype"] = "bfloat16"

    kernel = opened(tmp_path, change).graph.weights[-1]
    assert kernel.dtype == "bfloat16"
    assert (kernel.numpy() == 1.5).all()


def test_a_long_list_of_names_is_read_from_its_parts(tmp_path):
    def change(file):
        file[PLACE], attributes = b.MATRIX, file["model_weights"].attrs
        names = attributes.pop("layer_names")
        attributes.update(layer_names0=names[:1], layer_names1=names[1:])

    assert [tensor.has_data for tensor in opened(tmp_path, change).graph.weights] == [True] * 7


def test_a_crash_of_the_library_is_an_error_of_the_file(tmp_path, monkeypatch):
    path = tmp_path / "net.h5"
    path.write_bytes(b.weights_2(b.CLASSIFIER_LISTS))
    send = process._Child.send

    def crash(child, kind, data):
        child.process.kill()
        send(child, kind, data)

    with monkeypatch.context() as patch:
        patch.setattr(process._Child, "send", crash)
        with pytest.raises(netloupe.ModelError, match=r"net\.h5: its root group .* crashes or hangs"):
            netloupe.load(path)
    assert netloupe.load(path).parameters == 104


def test_a_heap_on_which_the_library_may_spin_ends_in_an_error(tmp_path):
    data = bytearray(b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS))
    heap = data.index(b"GCOL")
    data[heap + 16 : heap + 32] = bytes(16)  # free space of no length
    path = tmp_path / "net.h5"
    path.write_bytes(data)
    with pytest.raises(netloupe.ModelError, match=r"net\.h5: its root group can't be read"):
        netloupe.load(path)
