"""Compressed weights, and weight files that are missing or damaged."""

import numpy as np
import pytest

import netloupe
from netloupe import ModelError
from netloupe.analysis.statistics.codes import code_use
from tests.convert.running import convert, op_types, run
from tests.coreml.program import builders
from tests.coreml.program.builders import WEIGHTS, Function, Narrow, bits, codes, load, noise, tensor

SHAPE, WHOLE = (4, 6), tensor((4, 6))
SIGNED, MASK = codes(SHAPE, -8, 8, "int8"), codes(SHAPE, 0, 2)
INDICES, SCALES, TABLES = codes(SHAPE, 0, 8), noise(4, 2), noise(2, 1, 8, 1)
BY_ROW = np.take_along_axis(TABLES.reshape(2, 8).repeat(2, 0), INDICES, 1)


def constexpr(op, types=WHOLE, **parts):
    """A function that adds it to a program. A part may be such a function too."""

    def add(main):
        given = {name: part(main) if callable(part) else part for name, part in parts.items()}
        return main.op(f"constexpr_{op}", types, in_place=True, **given)

    return add


def old(op, **parts):
    return constexpr(op, attributes=parts)


def sparse(op, **parts):
    def add(main):
        mask, nonzero = constexpr(op, [tensor(SHAPE, "uint1"), tensor((int(MASK.sum()),))], **parts)(main)
        return main.op("constexpr_sparse_to_dense", WHOLE, mask=mask, nonzero_data=nonzero)

    return add


def with_weight(weight):
    main = Function()
    return main.give(main.op("linear", tensor((6, 4)), x=main.input("x", (6, 6)), weight=weight(main)))


TABLED = constexpr("lut_to_dense", indices=Narrow(INDICES, "uint3"), lut=TABLES)
# By name: the operations, the type that is shown, and the real numbers.
COMPRESSED = {
    "affine": (
        old("affine_dequantize", quantized_data=SIGNED, scale=noise(6), zero_point=np.int8(2), axis=-1),
        "int8",
        (SIGNED - 2) * noise(6),
    ),
    "blocks": (
        constexpr("blockwise_shift_scale", data=Narrow(SIGNED, "int4"), scale=SCALES),
        "int4",
        SIGNED * SCALES.repeat(3, 1),
    ),
    "tiles with offsets": (
        constexpr(
            "blockwise_shift_scale", data=Narrow(INDICES, "uint4"), scale=noise(2, 3), offset=noise(2, 3, seed=1)
        ),
        "uint4",
        (INDICES - np.kron(noise(2, 3, seed=1), np.ones((2, 2)))) * np.kron(noise(2, 3), np.ones((2, 2))),
    ),
    "cast": (old("cast", source_val=SIGNED.astype("float16"), output_dtype="fp32"), "float32", SIGNED),
    "old table": (
        old("lut_to_dense", indices=bits(INDICES * 9, 6), lut=noise(64), shape=np.uint32(SHAPE)),
        "uint6",
        noise(64)[INDICES * 9],
    ),
    "tables": (TABLED, "uint3", BY_ROW),
    "vectors": (
        constexpr("lut_to_dense", indices=Narrow(MASK[:, :2], "uint1"), lut=noise(1, 1, 2, 3), vector_axis=1),
        "uint1",
        noise(1, 1, 2, 3)[0, 0][MASK[:, :2]].reshape(SHAPE),
    ),
    "tables with scales": (
        constexpr("blockwise_shift_scale", data=TABLED, scale=noise(4, 1)),
        "uint3",
        BY_ROW * noise(4, 1),
    ),
    "quantised table": (
        constexpr(
            "lut_to_dense",
            indices=Narrow(INDICES, "uint3"),
            lut=constexpr(
                "blockwise_shift_scale", tensor((1, 1, 8, 1)), data=codes((1, 1, 8, 1), 0, 99), scale=noise(1, 1, 1, 1)
            ),
        ),
        "uint3",
        codes((1, 1, 8, 1), 0, 99).ravel()[INDICES] * noise(1, 1, 1, 1).item(),
    ),
    "old sparse": (
        old("sparse_to_dense", nonzero_data=BY_ROW[MASK == 1], mask=bits(MASK, 1), shape=np.uint32(SHAPE)),
        "float32",
        BY_ROW * MASK,
    ),
    "sparse table": (
        sparse(
            "lut_to_sparse",
            indices_mask=Narrow(MASK, "uint1"),
            indices_nonzero_data=Narrow(INDICES[MASK == 1], "uint3"),
            lut=TABLES,
        ),
        "uint3",
        BY_ROW * MASK,
    ),
    "sparse blocks": (
        sparse(
            "sparse_blockwise_shift_scale",
            data_mask=Narrow(MASK, "uint1"),
            nonzero_data=SIGNED[MASK == 1],
            scale=SCALES,
            offset=np.ones((4, 2), "int8"),
        ),
        "int8",
        (SIGNED - 1) * SCALES.repeat(3, 1) * MASK,
    ),
}


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_compressed_weight_is_one_tensor_of_its_full_shape(tmp_path, name):
    weight, dtype, real = COMPRESSED[name]
    model = load(tmp_path, with_weight(weight))
    (node,), (held,) = model.graph.nodes, model.graph.weights
    assert (node.weights, held.shape, held.dtype, held.role, model.findings) == ([held], SHAPE, dtype, "weight", [])
    np.testing.assert_allclose(np.concatenate(list(held.chunks(real=True, length=5))), real.ravel(), rtol=1e-5)
    if held.quantization and held.data.follows_quantization:
        np.testing.assert_allclose(
            held.quantization.dequantize(held.numpy().ravel(), 0, SHAPE), real.ravel(), rtol=1e-5
        )
    np.testing.assert_allclose(run(convert(model), np.eye(6, dtype="float32"))[0], real.T, rtol=1e-5)


def test_codes_stay_codes(tmp_path):
    model = load(tmp_path, with_weight(COMPRESSED["blocks"][0]))
    (weight,) = model.graph.weights
    assert (weight.numpy().tolist(), weight.nbytes) == (SIGNED.tolist(), 24 // 2 + SCALES.nbytes)
    assert (weight.quantization.axis, weight.quantization.block_size) == (1, 3)
    assert "DequantizeLinear" in op_types(convert(model))


def test_the_use_of_codes_is_counted_within_one_table(tmp_path):
    (weight,) = load(tmp_path, with_weight(TABLED)).graph.weights
    use = code_use(weight.chunks(), weight.quantization)
    assert (use.used, use.available) == (len(np.unique(INDICES)), 8)


def test_a_weight_that_is_turned_round_belongs_to_the_layer_after_that(tmp_path):
    main = Function()
    turned = main.op("transpose", tensor((6, 4)), x=TABLED(main), perm=[1, 0])
    model = load(tmp_path, main.give(main.op("matmul", tensor((1, 4)), x=main.input("x", (1, 6)), y=turned)))
    turn, product = model.graph.nodes
    assert (turn.auxiliary, [weight.role for weight in product.weights], model.parameters) == (True, ["weight"], 24)
    np.testing.assert_allclose(run(convert(model), np.ones((1, 6), "float32"))[0], BY_ROW.sum(1)[None], rtol=1e-5)


def doubling_chain(main):
    value = main.const(noise(*SHAPE))
    for _ in range(40):
        value = main.op("constexpr_blockwise_shift_scale", WHOLE, data=value, scale=value)
    return value


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        (constexpr("blockwise_shift_scale", data=SIGNED, scale=noise(4, 4)), "has scales for 4×4 blocks of 4×6"),
        (
            constexpr("blockwise_shift_scale", data=SIGNED.T, scale=noise(1, 1)),
            "give float32 of 6×4, but the file states",
        ),
        (constexpr("blockwise_shift_scale", data=SIGNED), "has no numbers as its scale"),
        (constexpr("lut_to_dense", indices=Narrow(INDICES, "uint4"), lut=TABLES), "uint4 for a table of 2×1×8×1"),
        (
            old("lut_to_dense", indices=bits(INDICES, 4), lut=noise(4), shape=np.uint32(SHAPE)),
            "12 bytes for 4×6 codes of 2 bits",
        ),
        (doubling_chain, "more than 64 parts"),
    ],
)
def test_parts_that_do_not_fit_are_an_error(tmp_path, weight, cause):
    model = load(tmp_path, with_weight(weight))
    (finding,) = model.findings
    assert (finding.severity, finding.code, model.macs) == ("error", "damaged-file", 144)
    assert cause in finding.message
    assert not model.graph.weights[0].has_data


def test_a_mask_must_mark_as_many_elements_as_there_are_values(tmp_path):
    model = load(tmp_path, with_weight(constexpr("sparse_to_dense", nonzero_data=noise(3), mask=Narrow(MASK, "uint1"))))
    assert any(f"marks {MASK.sum()} elements, but it has 3" in finding.message for finding in netloupe.check(model))


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda data: None, "weights-missing", "weights/weight.bin: this file of weights is not beside model.mlmodel"),
        (
            lambda data: data[:200],
            "weight-file-short",
            "ends at byte 200, but tensor stem_weight needs 216 bytes from byte 128",
        ),
        (lambda data: b"", "weight-file-short", "ends at byte 0"),
        (lambda data: data[:64] + bytes(len(data)), "weight-file-mismatch", "no record of a tensor at byte 64"),
        (lambda data: data[:72] + b"\1" + data[73:], "weight-file-mismatch", "has 1 bytes at byte 64"),
        (
            lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "weight-file-damaged",
            "LFS",
        ),
    ],
)
def test_without_its_weights_there_is_the_graph_and_a_finding(tmp_path, change, code, words):
    files = builders.classifier().files()
    files[WEIGHTS] = change(files[WEIGHTS])
    model = load(tmp_path, {name: data for name, data in files.items() if data is not None})
    (finding,) = model.findings
    assert (finding.code, model.parameters, model.macs) == (code, 120, 108 * 16 + 8)
    assert words in finding.message
    with pytest.raises(ModelError, match="without its weights"):
        convert(model)


def test_compressed_weights_keep_their_shapes_and_types_without_the_file(tmp_path):
    files = builders.compressed().files()
    del files[WEIGHTS]
    model = load(tmp_path, files)
    assert [(t.shape, t.dtype) for t in model.graph.weights] == [
        ((4, 4), t) for t in ("int4", "uint3", "uint2", "int8")
    ]
    assert [finding.code for finding in netloupe.check(model)] == ["weights-missing"]
