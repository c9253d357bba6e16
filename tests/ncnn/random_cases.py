"""One-layer models with random weights and inputs, and how their conversions compare with the runtime."""

import math
import random
from typing import NamedTuple

import numpy as np

import netloupe
from tests.convert.running import convert, run
from tests.ncnn.builders import FLOAT16, FLOAT32, INT8, TABLE, flagged, one_layer, raw
from tests.ncnn.oracle import run_in_child
from tests.ncnn.random_layers import MAKERS, spell


class Case(NamedTuple):
    path: object
    arrays: list
    expected: list

    def __str__(self):
        return f"{self.path.read_text().splitlines()[-1]} on {[array.shape for array in self.arrays]}"


def weight_file(node, rng):
    """The runtime reads the same file, so it would show a buffer of the wrong size."""
    is_quantized = any(tensor.role == "quantization" for tensor in node.weights)
    parts = []
    for tensor in node.weights:
        values = rng.uniform(-1, 1, tensor.size)
        if tensor.role == "quantization":
            parts.append(
                raw(
                    rng.uniform(0.01, 0.05, tensor.size)
                    if node.op == "Requantize" and "in" in tensor.label
                    else 70 + 20 * values
                )
            )
        elif tensor.dtype:
            parts.append(raw(abs(values) + 0.1 if tensor.role == "variance" else values))
        elif is_quantized and tensor.role == "weight" and (node.op in ("Gemm", "Embed") or rng.random() < 0.7):
            parts.append(flagged(INT8, (values * 127).astype(np.int8).tobytes()))
        else:
            table = raw(rng.uniform(-1, 1, 256)) + rng.bytes(tensor.size)
            forms = [(FLOAT32, raw(values)), (FLOAT16, values.astype("<f2").tobytes()), (TABLE, table)]
            parts.append(flagged(*forms[rng.integers(3)]))
    return b"".join(parts)


def input_arrays(node, rng):
    low, high = -2, 2
    if node.kind in ("log", "sqrt", "rsqrt", "pow", "acosh") or node.label("operation") == "logsum":
        low, high = 1, 3
    elif node.kind in ("asin", "acos", "atanh", "unary", "tan"):
        low, high = 0.1, 0.9
    arrays = [rng.uniform(low, high, value.shape).astype(np.float32) for value in node.inputs]
    if node.inputs[0].dtype == "int32":
        arrays[0] = (arrays[0] * 4).astype(np.int32)
    if node.kind in ("roi_pool", "roi_align"):
        arrays[1] = np.sort(rng.uniform(0, 7, 4)).astype(np.float32)
    return arrays


def random_cases(folder, counts, seed=""):
    """By maker, those of so many cases that the runtime accepts."""
    made = []
    for name, count in counts.items():
        rng = random.Random(name + seed)
        numbers = np.random.default_rng(rng.getrandbits(32))
        for index in range(count):
            op, parameters, shapes, *outputs = MAKERS[name](rng)
            text, path = one_layer(op, spell(parameters), shapes, *outputs), folder / f"{name}{index}.param"
            node = netloupe.load(text).graph.nodes[-1]
            path.write_bytes(text)
            path.with_suffix(".bin").write_bytes(weight_file(node, numbers))
            made.append((name, path, input_arrays(node, numbers)))
    results = run_in_child(
        [
            {
                "param": path.read_text(),
                "weights": str(path.with_suffix(".bin")),
                "values": [x.tolist() for x in arrays],
                "dtype": arrays[0].dtype.name,
            }
            for _, path, arrays in made
        ]
    )
    cases = {name: [] for name in counts}
    for (name, path, arrays), outputs in zip(made, results, strict=True):
        if outputs:
            cases[name].append(Case(path, arrays, list(map(np.array, outputs))))
    return cases


def with_free_sizes(case):
    """Each input's last two axes become symbols, but never its channels or features. Equal sizes get the same one."""
    last = -1 if any(op in case.path.read_text() for op in ("RotaryEmbed", "SDPA")) else None
    sizes = {}
    for index, array in enumerate(case.arrays):
        free = range(array.ndim)[max(1, array.ndim - 2) : last]
        sizes[f"in{index}"] = [f"s{n}" if axis in free and n > 1 else n for axis, n in enumerate(array.shape)]
    return sizes


def refusal(case, inputs=None, **options):
    """Why it is not converted. If it is, its shapes and its results must be the runtime's."""
    model = netloupe.load(case.path, inputs=inputs)
    try:
        converted = convert(model, **options)
    except netloupe.ModelError as error:
        return str(error)
    feed = [case.arrays[int(value.name[2:])][None] for value in converted.graph.input]
    outputs = model.graph.nodes[-1].outputs
    for value, got, expected in zip(outputs, run(converted, *feed), case.expected, strict=True):
        assert inputs or value.shape == expected.shape, str(case)
        assert got.shape == (1, *expected.shape), str(case)
        # A sum in another order may round to the next code.
        error, largest = np.abs(got[0] - expected), np.nanmax(np.abs(expected), initial=1)
        if got.dtype == np.int8:
            assert error.max() <= 1, str(case)
            assert np.count_nonzero(error) <= math.ceil(error.size / 100), str(case)
        else:
            np.testing.assert_allclose(got[0], expected, rtol=1e-3, atol=1e-4 * largest, err_msg=str(case))
    return ""
