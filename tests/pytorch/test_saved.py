"""The containers and tensors of torch.save."""

import io
import math
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netloupe
from netloupe import ModelError
from netloupe.formats import Context
from netloupe.formats.pytorch import strides
from netloupe.formats.pytorch.tensors import raw_tensor
from netloupe.loading import read_model
from netloupe.storage import BytesSource
from tests.pytorch import builders
from tests.pytorch.pickling import (
    Called,
    Name,
    Stored,
    filled,
    instance,
    members,
    old_pieces,
    pickled,
    quantized,
    saved,
    saved_old,
    saved_tar,
    sparse,
    tensor,
    view,
    zipped,
)
from tests.robustness.exercise import opened
from tests.robustness.samples import GAIN_NET
from tests.storage.counting import Counting

FORMS = pytest.mark.parametrize("write", [saved, saved_old])


def weights(data):
    model = opened({"net.pt": data})
    return {tensor.name: tensor for node in model.graph.nodes for tensor in node.weights}


def values(data):
    return {name: tensor.dequantized().tolist() for name, tensor in weights(data).items() if tensor.has_data}


@FORMS
@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
def test_rare_tensors(write, protocol):
    data = write(builders.rare_tensors(), protocol)
    assert values(data) == {
        "turned": [[1, 6, 11, 16], [2, 7, 12, 17], [3, 8, 13, 18]],
        "spread": [[2, 3]] * 3,
        "codes": [[0.5, 1], [4, 6]],
        "coo": [[0, 0, -1], [1, 0, 0]],
        "csr": [[0, 0, -1], [1, 0, 0]],
        "subclass": [-1, 1],
        "array": [[1, 0, 0], [0, 1, 0]],
        "nested": [[1, 1], [1, 1]],
    }
    assert (weights(data)["meta"].shape, weights(data)["meta"].dtype) == ((2, 2), "float16")


def test_the_tar_form():
    arrays = {"a.weight": np.arange(6, dtype="float32").reshape(2, 3), "a.bias": np.ones(2, "float64")}
    assert values(saved_tar(arrays)) == {name: array.tolist() for name, array in arrays.items()}


def test_a_view_of_a_storage_in_the_old_form():
    pieces = old_pieces({"w": view(Stored(np.arange(6, dtype="float32")), 1, (2,), (1,))})
    pieces[3] = pieces[3].replace(b"K\x06Nt", b"K\x06X\x01\0\0\0vK\x02K\x04\x87t")
    assert values(b"".join(pieces)) == {"w": [3, 4]}


def test_a_parameter_from_before_0_4_gets_its_tensor_as_state():
    parameter = instance("torch.nn.parameter.Parameter", (filled(2), None, None, True, False))
    assert values(saved_old({"w": parameter})) == {"w": [-1, 1]}


def test_a_big_endian_file():
    assert values(zipped(members({"w": tensor([1, 2], ">f4")}) | {"byteorder": b"big"})) == {"w": [1, 2]}


def test_float8_has_an_untyped_storage():
    codes = Stored(np.array([0.5, -2, 448], ml_dtypes.float8_e4m3fn).view("uint8"), "Untyped")
    stored = Called("torch._utils._rebuild_tensor_v3", (codes, 1, (2,), (1,), False, {}, Name("torch.float8_e4m3fn")))
    assert values(saved({"w": stored})) == {"w": [-2, 448]}


def test_a_conjugated_view():
    plain = view(Stored(np.array([1 + 2j], "complex64"), "ComplexFloat"), 0, (1,), (1,))
    flagged = Called(plain.target, (*plain.arguments, {"conj": True}))
    assert values(saved({"a": plain, "b": flagged})) == {"a": [1 + 2j], "b": [1 - 2j]}


def test_a_subclass_that_wraps_codes_and_scales_counts_its_weights_once():
    arguments = (Name("ao.Int8"), Name("torch.float32"), (2, 3), (3, 1), 0, Name("torch.strided"), "cpu", False)
    state = {"scale": filled(2), "qdata": tensor(np.ones((2, 3)), "int8")}
    wrapper = (Name("torch._utils._rebuild_wrapper_subclass"), Name("ao.Int8"), arguments, state)
    found = weights(saved({"a.weight": Called("torch._tensor._rebuild_from_type_v2", wrapper)}))
    assert {name: (tensor.dtype, tensor.role) for name, tensor in found.items()} == {
        "a.weight": ("int8", "weight"),
        "a.weight_scale": ("float32", "quantization"),
    }


@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_a_long_numpy_array_is_read_in_runs(protocol):
    array = np.random.default_rng(0).standard_normal(400_000).astype(">f4")
    (found,) = weights(zipped({"data.pkl": pickle.dumps({"a": array}, protocol)})).values()
    np.testing.assert_array_equal(np.concatenate(list(found.chunks(length=77_777))), array)


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (filled(2), ["tensor"]),
        ([filled(2), (filled(3), {"a": filled(1)})], ["0", "1.0", "1.1.a"]),
        ({("a", 1): filled(2), 7: filled(2), 0.5: filled(2)}, ["0.5", "7", "a.1"]),
        (Stored(np.ones(3, "float32")), ["tensor"]),
        ({"epoch": 1}, []),
    ],
)
def test_other_things_than_state_dicts(value, names):
    assert sorted(weights(saved(value))) == names


@FORMS
def test_tied_weights_count_once_and_other_views_of_a_storage_apart(write):
    storage = Stored(np.arange(12, dtype="float32"))
    first, tied, other = (view(storage, offset, (2, 3), (3, 1)) for offset in (0, 0, 6))
    data = write({"embed.weight": first, "head.weight": tied, "other.weight": other})
    assert opened({"net.pt": data}).parameters == 12
    assert values(data)["head.weight"] == [[0, 1, 2], [3, 4, 5]]


def test_a_quantised_dense_layer_has_a_weight_and_a_bias():
    packed = (quantized([[2, 4]], 0.5, 2), filled(1))
    state = {"fc.scale": tensor(0.1), "fc.zero_point": tensor(3), "fc._packed_params._packed_params": packed}
    assert {name: tensor.role for name, tensor in weights(saved(state)).items()} == {
        "fc.weight": "weight",
        "fc.bias": "bias",
        "fc.scale": "quantization",
        "fc.zero_point": "quantization",
    }
    assert values(saved(state))["fc.weight"] == [[0, 1]]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 40)), max_size=4), st.integers(0, 9), st.data())
def test_any_run_of_a_strided_tensor(axes, offset, data):
    storage, shape, steps = np.arange(700, dtype="<i2"), [size for size, _ in axes], [step for _, step in axes]
    expected = np.lib.stride_tricks.as_strided(storage[offset:], shape, [2 * step for step in steps]).ravel()
    found = raw_tensor(BytesSource("s", storage.tobytes()), "int16", shape, steps, offset).tensor("t")
    start, count = (data.draw(st.integers(0, math.prod(shape))) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strides, "_MAX_WASTED_ELEMENTS", 0)
        assert found.read(start, count).tolist() == expected[start : start + count].tolist()


def test_a_row_of_a_transposed_matrix_does_not_read_it_all():
    source = Counting("s", bytes(8_000_000))
    assert not raw_tensor(source, "uint8", (2_000_000, 4), (1, 2_000_000)).tensor("t").read(40, 8).any()
    assert source.fetched < 100


@FORMS
def test_opening_reads_no_weights(write):
    source = Counting("net.pt", write({"w": tensor(np.zeros(2_000_000, "float32"))}))
    assert read_model(Context(source)).parameters == 2_000_000
    assert source.fetched < 400_000


@pytest.mark.parametrize("data", [saved(builders.state_dict()), saved_old(builders.state_dict())], ids=["zip", "old"])
def test_a_cut_off_download(data):
    for end in (60, len(data) // 2, len(data) - 30):
        with pytest.raises(ModelError, match=rf"net\.pt: ends at byte {end:,}.*cut short"):
            opened({"net.pt": data[:end]})


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\x18\0\0\0PTMF" + bytes(40), "Mobile FlatBuffer"),
        (zipped({"version": b"1", "model.json": b"{}"}), "PyTorch 1.2 or earlier"),
        (zipped({".data/extern_modules": b"", "model/model.pkl": b""}), "torch.package"),
        (saved(view(Stored(np.ones(2, "float32")), 0, (2,), (-1,))), "stride"),
        (saved(view(Stored(np.ones(2, "float32")), 0, (2,), (1, 1))), "do not fit its shape"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(data, words):
    with pytest.raises(ModelError, match=words):
        opened({"net.pt": data})


@pytest.mark.parametrize("change", [{}, {"data/0": bytes(7)}])
def test_a_missing_or_short_storage_leaves_the_other_tensors(change):
    content = members({"a": filled(2), "b": filled(2)})
    del content["data/0"]
    data = zipped(content | change)
    assert [finding.code for finding in opened({"net.pt": data}).findings] == ["weight-file-short"]
    assert values(data) == {"b": [-1, 1]}


def test_sparse_indices_beyond_the_shape():
    (found,) = weights(saved(sparse("coo", tensor([[5]], "int64"), filled(1), (2,)))).values()
    with pytest.raises(ModelError, match="indices that do not fit"):
        found.numpy()


def test_values_that_hold_themselves_or_double_at_each_level():
    doubled = [filled(2)]
    doubled.append(doubled)
    for _ in range(60):
        doubled = [doubled, doubled]
    assert netloupe.load(saved({"a": doubled})).parameters == 2


def test_a_second_checkpoint_in_an_archive_is_named():
    model = opened({"all.zip": zipped({"a.pt": saved(builders.state_dict()), "b.pth": saved(filled(1))})})
    assert [finding.code for finding in model.findings] == ["several-models"]


def test_an_archive_with_some_data_pkl_beside_a_model_is_not_taken_for_pytorchs():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("work/data.pkl", pickled([1]))
        archive.writestr("work/net.param", GAIN_NET)
    assert opened({"work.zip": file.getvalue()}).format == "ncnn"
