"""Our shapes, dequantised weights and conversions, against what the ncnn runtime computes."""

import random
import re

import numpy as np
import pytest

import netloupe
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME
from tests.ncnn.builders import (
    BFLOAT16,
    INT8,
    TABLE,
    codes_of,
    flagged,
    one_layer,
    open_files,
    packed_rows,
    raw,
)
from tests.ncnn.oracle import run_in_child
from tests.ncnn.random_cases import Case, random_cases, refusal, with_free_sizes
from tests.ncnn.random_layers import MAKERS, spell

pytest.importorskip("ncnn")

CASES_PER_MAKER = 40
CONVERSIONS = dict.fromkeys(MAKERS, 6) | dict.fromkeys(("activation", "unary", "binary", "normalization", "others"), 16)
CONVERSIONS |= dict.fromkeys(("convolution", "deconvolution", "pooling", "interp", "gemm", "recurrent"), 12)
REFUSED = {
    "attention": "the layout of its cache",
    "binary": "rounds the quotient to the nearest",
    "by_channel": "its input has no channel axis",
    "grid_sample": "halfway between two pixels|reflects a position only once",
    "interp": "too small for the runtime's bicubic|leaves a size as it is|with one pixel|one of its output sizes",
    "normalization": "its window has an even size",
    "pooling": "padding is negative|padding that it has not added|wholly in its padding",
    "roi_pool": "MaxRoiPool|its version 0",
    "slices": "leave a rest of each row",
    **dict.fromkeys(("convolution", "int8_layer", "unfold"), "padding is negative"),
}
"""By maker, the only reasons for which a layer that the runtime accepts may be refused."""
REFUSED_IF_FREE = "a size that is (free|not known)|in terms of the free sizes|its kernel, which is an input"


@pytest.fixture(scope="module")
def layers():
    """By maker: the text of a model, its input shapes, and the runtime's output shapes."""
    cases = []
    for name, make in MAKERS.items():
        rng = random.Random(name)
        for _ in range(CASES_PER_MAKER):
            op, parameters, shapes, *outputs = make(rng)
            text = one_layer(op, spell(parameters), shapes, *outputs).decode()
            cases.append({"maker": name, "param": text, "inputs": shapes})
    by_maker = {name: [] for name in MAKERS}
    for case, outputs in zip(cases, run_in_child(cases), strict=True):
        if outputs:
            by_maker[case["maker"]].append((case["param"], case["inputs"], list(map(tuple, outputs))))
    return by_maker


@pytest.mark.parametrize("maker", MAKERS)
def test_shapes_are_the_runtimes(layers, maker):
    assert len(layers[maker]) > 0.8 * CASES_PER_MAKER
    for text, _, expected in layers[maker]:
        model = netloupe.load(text.encode())
        assert [value.shape for value in model.graph.nodes[-1].outputs] == expected, text
        assert not [code for code in codes_of(model) if code[0] == "error"], text
        assert model.macs is not None, text


@pytest.mark.parametrize("maker", MAKERS)
def test_partly_unknown_inputs_give_no_wrong_size_and_no_finding(layers, maker):
    rng = random.Random(maker)
    for text, shapes, expected in layers[maker]:
        sizes = {f"in{i}": [rng.choice([size, None]) for size in shape] for i, shape in enumerate(shapes)}
        model = netloupe.load(text.encode(), inputs=sizes)
        for value, shape in zip(model.graph.nodes[-1].outputs, expected, strict=True):
            if value.shape is None:
                assert "make no sense" not in value.unknown.reason, (text, sizes)
            else:
                assert all(ours in (None, size) for ours, size in zip(value.shape, shape, strict=True)), (text, sizes)
        assert not model.graph.findings, (text, sizes)


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    return random_cases(tmp_path_factory.mktemp("layers"), CONVERSIONS)


@pytest.mark.parametrize("maker", MAKERS)
def test_conversions_compute_what_the_runtime_does(computed, maker):
    if IS_OLD_RUNTIME and maker == "deformable_convolution":
        pytest.skip(OLD_RUNTIME)
    assert len(computed[maker]) > 0.8 * CONVERSIONS[maker]
    expected = REFUSED.get(maker, "^$")
    for index, case in enumerate(computed[maker]):
        if why := refusal(case):
            assert re.search(expected, why), str(case)
        elif index % 2 and (why := refusal(case, with_free_sizes(case))):
            assert re.search(f"{expected}|{REFUSED_IF_FREE}", why), str(case)


def encoded_matrices():
    """(type, parameters, weight file) of layers that multiply by a matrix of 3 × 70."""
    rng = np.random.default_rng(0)
    dense, gemm = "0=3 2=210", "3=1 5=1 8=3 9=70"
    codes = rng.integers(-127, 128, 210).astype(np.int8).tobytes()
    halves = (rng.normal(size=210).astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    yield "InnerProduct", dense, flagged(BFLOAT16, halves)
    yield "InnerProduct", dense, flagged(TABLE, raw(rng.normal(size=256)) + codes)
    yield "InnerProduct", f"{dense} 8=2", flagged(INT8, codes) + raw([20, 40, 80]) + raw([127])
    yield "Gemm", f"{gemm} 18=2", flagged(INT8, codes) + raw([50])
    for term, blocks in ((400, 3), (601, 2), (802, 1), (410, 3), (611, 2)):
        bits, has_input_scales = term // 100, term % 100 >= 10
        rows = packed_rows(rng.integers(1 - 2 ** (bits - 1), 2 ** (bits - 1), (3, 70)), bits)
        scales = raw(rng.uniform(1, 9, 3 * blocks)) + raw(rng.uniform(0.5, 2, 70 * has_input_scales))
        yield "Gemm", f"{gemm} 18={term}", rows + scales


def test_dequantised_weights_are_what_the_runtime_multiplies_by(tmp_path):
    cases, ours = [], []
    for index, (op, parameters, weights) in enumerate(encoded_matrices()):
        text = one_layer(op, parameters, [(70, 70)])
        model = open_files(tmp_path, {f"{index}.param": text, f"{index}.bin": weights})
        assert not model.findings
        ours.append(model.graph.nodes[-1].weights[0].dequantized().astype(np.float32))
        cases.append(
            {"param": text.decode(), "values": [np.eye(70).tolist()], "weights": str(tmp_path / f"{index}.bin")}
        )
    for case, matrix, outputs in zip(cases, ours, run_in_child(cases), strict=True):
        np.testing.assert_allclose(matrix.T, outputs[0], rtol=1e-4, atol=1e-6, err_msg=case["param"])


def test_encoded_weights_convert(tmp_path):
    x, paths = np.random.default_rng(0).normal(size=(3, 70)).astype(np.float32), []
    for index, (op, parameters, weights) in enumerate(encoded_matrices()):
        paths.append(tmp_path / f"{index}.param")
        paths[-1].write_bytes(one_layer(op, parameters, [x.shape]))
        paths[-1].with_suffix(".bin").write_bytes(weights)
    cases = [{"param": p.read_text(), "values": [x.tolist()], "weights": str(p.with_suffix(".bin"))} for p in paths]
    for path, (expected,) in zip(paths, run_in_child(cases), strict=True):
        why = refusal(Case(path, [x], [np.array(expected)]))
        assert "with blocks of 8 bits" in why if "18=802" in path.read_text() else not why
