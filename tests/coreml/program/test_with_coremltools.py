"""Programs that coremltools writes: its type and value inference, and its decompression, are the judges."""

import gc
import itertools

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.coreml.program.builders import codes, noise
from tests.coreml.program.cases import CASES, Fed, as_fed

ct = pytest.importorskip("coremltools")
mb, types = ct.converters.mil.Builder, ct.converters.mil.mil.types
compress = ct.optimize.coreml

TARGETS = {5: ct.target.iOS15, 6: ct.target.iOS16, 7: ct.target.iOS17, 8: ct.target.iOS18, 9: ct.target.iOS26}


@pytest.fixture(autouse=True)
def _no_collections(monkeypatch):
    """The converter ends with a full one, which takes a second once TensorFlow and PyTorch are imported."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


def saved(folder, program, opset, **options):
    model = ct.convert(program, minimum_deployment_target=TARGETS[opset], skip_model_load=True, **options)
    model.save(str(folder / "net.mlpackage"))
    return netloupe.load(folder / "net.mlpackage")


def built(case, opset, is_constant=False):
    """With `is_constant`, the inputs are constants too, so that the builder works out the results where it can."""
    specs = {
        f"input{i}": mb.placeholder(x.shape, types.numpy_type_to_builtin_type(as_fed(x).dtype))
        for i, x in enumerate(case.fed)
    }
    with ct.converters.mil.mil.Function(specs, opset_version=TARGETS[opset]) as function:
        inputs = iter(function.inputs.values())

        def argument(value):
            if type(value) is tuple:
                return tuple(map(argument, value))
            if not isinstance(value, Fed):
                return value
            if is_constant:
                return value.array.copy()
            x = next(inputs)
            return x if as_fed(value.array).dtype == value.array.dtype else mb.cast(x=x, dtype=value.array.dtype.name)

        results = getattr(mb, case.op)(**{name: argument(value) for name, value in case.arguments.items()})
        function.set_outputs(list(results) if isinstance(results, list | tuple) else [results])
    program = ct.converters.mil.Program()
    program.add_function("main", function)
    return program, function.outputs


def test_the_catalogue_has_every_operation_and_parameter():
    from netloupe.formats.coreml.program.catalog import OperatorExtra, load_catalog

    for name, versions in ct.converters.mil.mil.ops.registry.SSAOpRegistry.core_ops.items():
        if not name.startswith("_"):
            operator = load_catalog().get(name)
            assert OperatorExtra.of(operator).opset == max(min(versions).value - 1, 5), name
            known = {each.name for each in (*operator.inputs, *operator.attributes)}
            parameters = {key for form in versions.values() for key in form.input_spec.input_types if key[0] != "_"}
            assert operator.kind == "constant" or name == "read_state" or parameters <= known, name


def _is_beyond_the_builder(case):
    """What the operation's documentation allows, but the builder refuses or gives another shape."""
    given = case.arguments
    return (
        (case.op == "layer_norm" and "axes" not in given)
        or (case.op == "matmul" and np.ndim(given["y"]) == 1 and not isinstance(given["y"], Fed))
        or isinstance(given.get("split_sizes"), Fed)
        or ("roi" in given and given["roi"].array.shape[2] == 5)
    )


def _breaks_value_inference(case):
    """It fails for these, or passes over the setting."""
    given = case.arguments
    return (
        "interleave" in given
        or "exclusive" in given
        or (case.op, given.get("axis"), given.get("axes")) in (("flatten2d", 3, None), ("squeeze", None, [0, 1]))
    )


BUILT = [case for case in CASES if not _is_beyond_the_builder(case)]


@pytest.mark.parametrize("case", BUILT, ids=lambda case: case.op)
def test_our_expected_values_are_the_builders(case):
    results = built(case, case.opset, is_constant=not _breaks_value_inference(case))[1]
    for result, expected in zip(results, case.expected, strict=True):
        assert case.op == "non_zero" or result.shape == expected.shape
        if result.val is not None:
            np.testing.assert_allclose(np.asarray(result.val, float), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("case", BUILT, ids=lambda case: case.op)
def test_operation(tmp_path, case, precision):
    """In float16 it also goes through the converter's passes for the newest opset that has its arguments."""
    opset = case.opset if precision == "float32" or "roi" in case.arguments else 9
    options = {"pass_pipeline": ct.PassPipeline.EMPTY} if precision == "float32" else {}
    model = saved(tmp_path, built(case, opset)[0], opset, compute_precision=ct.precision(precision), **options)
    assert [finding for finding in netloupe.check(model) if finding.code != "dead-layer"] == []
    for got, expected in zip(run(convert(model), *map(as_fed, case.fed)), case.expected, strict=True):
        assert got.shape == expected.shape
        tolerance = (1e-5 if precision == "float32" else 1e-2) * np.abs(expected.astype(float)).max(initial=1)
        np.testing.assert_allclose(got.astype(float), expected, atol=tolerance)


def palette(bits, **more):
    return compress.palettize_weights, compress.OpPalettizerConfig("uniform", bits, weight_threshold=64, **more)


def linear(dtype, granularity="per_channel", mode="linear", **more):
    config = compress.OpLinearQuantizerConfig(mode, dtype, granularity, weight_threshold=64, **more)
    return compress.linear_quantize_weights, config


PRUNE = compress.prune_weights, compress.OpMagnitudePrunerConfig(0.6, weight_threshold=64)
GROUPS = {"granularity": "per_grouped_channel", "group_size": 4}
SCHEMES = {
    **{f"old table {bits}": (6, [palette(bits)]) for bits in (1, 2, 4, 6, 8)},
    **{f"table {bits}": (8, [palette(bits)]) for bits in (1, 2, 3, 4, 6, 8)},
    **{
        f"old {dtype} {each}": (7, [linear(dtype, each)])
        for dtype in ("int8", "uint8")
        for each in ("per_channel", "per_tensor")
    },
    **{
        f"{dtype} {each} {mode}": (8, [linear(dtype, each, mode, block_size=4)])
        for dtype, each, mode in itertools.product(
            ("int4", "uint4", "int8", "uint8"),
            ("per_tensor", "per_channel", "per_block"),
            ("linear", "linear_symmetric"),
        )
    },
    "old sparse": (6, [PRUNE]),
    "sparse": (8, [PRUNE]),
    "tables": (8, [palette(3, **GROUPS)]),
    "tables along the inputs": (8, [palette(2, channel_axis=1, **GROUPS)]),
    "table with scales": (8, [palette(4, enable_per_channel_scale=True)]),
    "tables with scales": (8, [palette(2, enable_per_channel_scale=True, **GROUPS)]),
    "quantised table": (8, [palette(4), linear("int8", "per_tensor")]),
    "sparse table": (8, [PRUNE, palette(2)]),
    "sparse blocks": (8, [PRUNE, linear("int4", "per_block", block_size=4)]),
    "sparse channels": (8, [PRUNE, linear("uint8")]),
    "sparse quantised table": (8, [PRUNE, palette(4), linear("int8", "per_tensor")]),
}


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_compressed_weights(tmp_path, scheme, precision):
    opset, steps = SCHEMES[scheme]

    @mb.program([mb.TensorSpec((1, 8, 6, 6))], opset_version=TARGETS[opset])
    def program(x):
        x = mb.reduce_mean(x=mb.conv(x=x, weight=noise(16, 8, 3, 3)), axes=[2, 3])
        return mb.matmul(x=mb.linear(x=x, weight=noise(24, 16)), y=noise(24, 16, seed=1))

    options = {"minimum_deployment_target": TARGETS[opset], "compute_precision": ct.precision(precision)}
    made = ct.convert(program, skip_model_load=True, **options)
    for index, (function, config) in enumerate(steps):
        made = function(made, compress.OptimizationConfig(config), **({"joint_compression": True} if index else {}))
    made.save(str(tmp_path / "small.mlpackage"))
    compress.decompress_weights(made).save(str(tmp_path / "plain.mlpackage"))
    small, plain = (netloupe.load(tmp_path / f"{name}.mlpackage") for name in ("small", "plain"))
    assert [finding for finding in netloupe.check(small) if finding.severity == "error"] == []
    assert (small.parameters, small.macs) == (plain.parameters, plain.macs)
    for ours, theirs in zip(small.graph.weights, plain.graph.weights, strict=True):
        np.testing.assert_allclose(ours.dequantized(), theirs.numpy(), rtol=1e-6 if precision == "float32" else 2e-3)
        runs = np.concatenate(list(ours.chunks(real=True, length=37)))
        np.testing.assert_array_equal(runs, ours.dequantized().ravel())
        if ours.quantization and ours.data.follows_quantization:
            by_scales = ours.quantization.dequantize(ours.numpy().ravel(), 0, ours.shape)
            np.testing.assert_allclose(by_scales, runs, rtol=1e-3)
    got, expected = (run(convert(model), noise(1, 8, 6, 6))[0] for model in (small, plain))
    np.testing.assert_allclose(got, expected, atol=5e-3 * np.abs(expected).max())


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("tables", "axis"), [((1, 1, 1), 0), ((2, 1, 1), 1), ((1, 3, 2), -1)])
def test_tables_of_vectors(tmp_path, tables, axis, is_sparse):
    mask, table = codes((4, 6, 2), 0, 2), noise(*tables, 8, 3, dtype="float16")
    indices, expected = codes(mask.shape, 0, 8).astype(types.np_uint3_dtype), []

    @mb.program([mb.TensorSpec((1,), types.fp16)], opset_version=TARGETS[8])
    def program(x):
        if is_sparse:
            parts = {"indices_mask": mask.astype(types.np_uint1_dtype), "indices_nonzero_data": indices[mask == 1]}
            wide, nonzero = mb.constexpr_lut_to_sparse(lut=table, vector_axis=axis, **parts)
            weight = mb.constexpr_sparse_to_dense(nonzero_data=nonzero, mask=wide)
            expected.append(weight.op.decompress(*nonzero.op.materialized_val_inference()[::-1]))
        else:
            weight = mb.constexpr_lut_to_dense(indices=indices, lut=table, vector_axis=axis)
            expected.append(weight.op.materialized_val_inference())
        return mb.mul(x=x, y=weight)

    model = saved(tmp_path, program, 8)
    np.testing.assert_array_equal(model.graph.weights[0].dequantized(), expected[0])
    np.testing.assert_array_equal(run(convert(model), np.ones(1, "float16"))[0], expected[0])
