"""What `check` says that PyTorch refuses. Where torch is installed, it confirms each case."""

import numpy as np
import pytest

import netloupe
from tests.aten.calling import Free, Program, Weight, call


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


IMAGE, KERNEL, MATRIX = ones(1, 2, 4, 4), ones(2, 2, 1, 1), ones(2, 2)
CASES = [
    ("conv2d", (ones(1, 2, 4, 4, dtype="uint8"), KERNEL), "error", "its input is uint8, but its weight is float32"),
    ("conv2d", (IMAGE, KERNEL, ones(2, dtype="float64")), "error", "its bias is float64"),
    ("linear", (MATRIX, ones(2, 2, dtype="float16")), "warning", "only under torch.autocast"),
    ("matmul", (MATRIX, ones(2, 2, dtype="int64")), "error", "its other is int64"),
    ("embedding", (MATRIX, ones(3)), "error", "no float32 as its indices"),
    ("embedding", (MATRIX, ones(3, dtype="int16")), "error", "no int16 as its indices"),
    ("index_select", (MATRIX, 0, ones(3)), "error", "no float32 as its index"),
    ("gather", (MATRIX, 0, MATRIX), "error", "no float32 as its index"),
    ("masked_fill", (MATRIX, MATRIX, 0), "error", "Convert it to bool"),
    ("softmax", (ones(3, dtype="int64"), 0), "error", "no int64 as its input"),
    ("mean", (ones(3, dtype="int64"),), "error", "no int64 as its input"),
    ("max_pool2d", (IMAGE, [2, 2], [2, 2], [2, 2]), "error", "more than half of its kernel"),
    ("conv_transpose2d", (IMAGE, KERNEL, None, [1, 1], [0, 0], [1, 1]), "error", "less than its stride"),
    ("conv2d", (ones(1, 3, 4, 4), KERNEL), "error", "3"),
    ("conv2d", (IMAGE, KERNEL), None, ""),
    ("outer", (ones(2), ones(2, dtype="float16")), None, ""),
    ("embedding", (MATRIX, ones(3, dtype="int32")), None, ""),
    ("layer_norm", (ones(2, 2, dtype="float16"), [2], ones(2)), None, ""),
    ("max_pool2d", (IMAGE, [3, 3], [2, 2], [1, 1]), None, ""),
    ("conv_transpose2d", (IMAGE, KERNEL, None, [2, 2], [0, 0], [1, 1]), None, ""),
    ("scaled_dot_product_attention", (IMAGE, IMAGE, IMAGE, ones(4, 4, dtype="bool")), None, ""),
]
cases = pytest.mark.parametrize(("op", "arguments", "severity", "words"), CASES, ids=[case[0] for case in CASES])


@cases
def test_finding(op, arguments, severity, words):
    findings = netloupe.check(call(op, *arguments).model)
    assert [(finding.severity, words in finding.message) for finding in findings] == [(severity, True)] * bool(severity)


@cases
def test_torch_agrees(op, arguments, severity, words):
    torch = pytest.importorskip("torch")
    given = [torch.from_numpy(each) if isinstance(each, np.ndarray) else each for each in arguments]
    if severity:
        with pytest.raises(RuntimeError):
            getattr(torch.ops.aten, op)(*given)
    else:
        assert getattr(torch.ops.aten, op)(*given).numel()


def test_a_guessed_type_is_blamed_for_nothing():
    program = Program()
    x = program.call("add", Free(ones(2, 2), None), 1)
    rows = program.call("embedding", Weight(MATRIX), x)
    model = program.finish(program.call("linear", rows, Weight(ones(2, 2, dtype="float64")))).model
    refused = [finding.node.op for finding in netloupe.check(model, values=False) if finding.code == "type-mismatch"]
    assert refused == ["linear"]
