"""Each operation alone: its shapes are worked out, and its conversion computes what MIL's definition says."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, run
from tests.coreml.program.builders import Function, load, tensor
from tests.coreml.program.cases import CASES, Fed, as_fed

SIZES = ("shape", "begin", "end", "size", "pad", "reps", "split_sizes")


def one_operation(case):
    """The file states no size of the results."""
    main = Function(case.opset)

    def argument(value):
        if type(value) is tuple:
            return tuple(map(argument, value))
        if not isinstance(value, Fed):
            return value
        shape, dtype, name = value.array.shape, value.array.dtype.name, f"input{len(main.inputs)}"
        if dtype in ("float32", "float16", "int32"):
            return main.input(name, shape, dtype)
        return main.op("cast", tensor(shape, dtype), x=main.input(name, shape, "int32"), dtype=dtype)

    types = [tensor([None] * each.ndim, each.dtype.name) for each in case.expected]
    return main.give(*main.op(case.op, types, **{name: argument(value) for name, value in case.arguments.items()}))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_operation(tmp_path, case):
    if IS_OLD_RUNTIME and case.op in ("avg_pool", "l2_pool") and case.arguments.get("ceil_mode"):
        pytest.skip(OLD_RUNTIME)
    model = load(tmp_path, one_operation(case))
    assert [finding for finding in netloupe.check(model) if finding.severity != "info"] == []
    if case.op != "non_zero" and not any(isinstance(case.arguments.get(name), Fed) for name in SIZES):
        assert [value.shape for value in model.graph.outputs] == [each.shape for each in case.expected]
    for got, expected in zip(run(convert(model), *map(as_fed, case.fed)), case.expected, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
