"""Paddle saves and runs each program, and its shapes and results are compared with ours.

Paddle 2 writes the binary program and Paddle 3 the JSON one, so run this with both.
"""

import numpy as np
import pytest

import netloupe
from netloupe.formats.paddle.catalog import Operators, load_catalog
from netloupe.model.shape import conflicts
from tests.convert.running import convert, run

paddle = pytest.importorskip("paddle")

from tests.paddle.sweep import CASES, IS_JSON  # noqa: E402


def saved_and_run(folder, function, arrays):
    """Gives the arrays of the inputs that the program reads, and its results."""
    paddle.enable_static()
    static, prefix = paddle.static, str(folder / "inference")
    main, start, executor = static.Program(), static.Program(), static.Executor(paddle.CPUPlace())
    with static.scope_guard(static.Scope()):
        with static.program_guard(main, start), paddle.utils.unique_name.guard():
            inputs = [static.data(f"x{index}", array.shape, array.dtype.name) for index, array in enumerate(arrays)]
            results = paddle.utils.flatten(function(*inputs))
        executor.run(start)
        static.save_inference_model(prefix, inputs, results, executor, program=main)
        program, names, fetched = static.load_inference_model(prefix, executor)
        feed = {name: arrays[int(name[1:])] for name in names}
        return feed, executor.run(program, feed=feed, fetch_list=fetched)


def test_the_catalogue_has_every_operator_that_paddle_registers():
    operators = Operators(load_catalog())
    names = [definition.type for definition in paddle.base.framework.get_all_op_protos()]
    assert len(names) > 700
    assert [name for name in names if operators.of_binary(name) is None] == []


@pytest.mark.parametrize("name", CASES)
def test_a_program_computes_what_paddle_does(name, tmp_path):
    feed, expected = saved_and_run(tmp_path, *CASES[name])
    model = netloupe.load(tmp_path / ("inference.json" if IS_JSON else "inference.pdmodel"))
    assert [str(finding) for finding in netloupe.check(model) if finding.severity == "error"] == []
    results = run(convert(model), *(feed[value.name] for value in model.graph.inputs))
    for value, result, reference in zip(model.graph.outputs, results, expected, strict=True):
        assert not conflicts(value.shape, reference.shape)
        assert (result.shape, result.dtype) == (reference.shape, reference.dtype)
        np.testing.assert_allclose(result, reference, rtol=1e-4, atol=1e-4)
