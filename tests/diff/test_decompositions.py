"""Operations that converters take apart or put together, each with near misses. ONNX Runtime says which agree."""

import numpy as np
import pytest

import netloupe
from tests.diff.forms import FORMS, KERNEL, SLOPES
from tests.diff.test_verdicts import IMAGE, MATRIX, agree, lines, net
from tests.tflite.builders import noise


def across_formats(left, right):
    """Some rewritings are seen through only in a conversion."""
    converted = netloupe.load(right)
    converted.format = "other"
    return netloupe.diff(netloupe.load(left), converted)


@pytest.mark.parametrize("name", FORMS)
def test_another_form_is_the_same_and_its_near_misses_are_not(name):
    original, faithful, *wrong = (net(*steps, shape=IMAGE) for steps in FORMS[name])
    assert agree(original, faithful)
    for pair in ((original, faithful), (faithful, original)):
        result = across_formats(*pair)
        assert (result.verdict, lines(result)) == ("same", [])
    for each in wrong:
        assert not agree(original, each)
        assert across_formats(original, each).verdict == across_formats(each, original).verdict == "different"


def test_a_run_compares_no_value_that_still_lacks_its_folded_scale():
    gain, turn = MATRIX[0] + 2, {"perm": [0, 1, 3, 2]}
    source = net(("MatMul", "x", MATRIX), ("Mul", 0, gain), ("Transpose", 1, turn), ("Tanh", 2))
    rows = [("Reshape", "x", [24, 6]), ("MatMul", 0, MATRIX * 2), ("Reshape", 1, [1, 4, 6, 12])]
    converted = net(*rows, ("Mul", 2, gain / 2), ("Transpose", 3, turn), ("Tanh", 4))
    result = netloupe.diff(netloupe.load(source), netloupe.load(converted), run=True)
    assert result.verdict == "same"
    assert [match.accuracy.is_suspect for match in result.matches if match.accuracy] == [False] * 3


def gated(kernel, *gate):
    norm = ("BatchNormalization", 0, *np.abs(noise(4, 4)) + np.float32(1))
    return net(("Conv", "x", kernel, {"group": 2}), norm, *gate)


def test_a_change_beside_a_rewriting_is_one_difference():
    changed = KERNEL.copy()
    changed[0, 0, 0, 0] += 1
    spelled_out = ("Mul", 1, 0.2), ("Add", 2, 0.5), ("Clip", 3, 0.0, 1.0)
    scaled = ("Conv", "x", changed * SLOPES.reshape(2, 2, 1, 1)[[0, 0, 1, 1]], {"group": 2})
    for pair in [
        (gated(KERNEL, ("HardSigmoid", 1)), gated(changed, *spelled_out)),
        (net(("Mul", "x", SLOPES), ("Conv", 0, KERNEL, {"group": 2})), net(scaled)),
    ]:
        ((line,),) = lines(across_formats(*pair))
        assert line.startswith("weight: 1 of 72 values differs")
