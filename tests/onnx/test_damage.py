import contextlib
import random

import pytest

import netloupe
from tests.onnx.builders import samples


def survive(data):
    with contextlib.suppress(netloupe.ModelError):
        model = netloupe.load(data)
        netloupe.check(model)
        for tensor in model.graph.weights:
            if tensor.has_data:
                assert tensor.read(0, 16, real=True).size <= 16
        return True
    return False


@pytest.mark.parametrize("case", samples())
def test_cut_and_mutated_files_end_in_a_model_or_a_model_error(case):
    data, chance = samples()[case]["model.onnx"], random.Random(case)
    assert survive(data)
    outcomes = [survive(data[:end]) for end in range(0, len(data), 7)]
    for _ in range(300):
        changed = bytearray(data)
        for _ in range(chance.randint(1, 2)):
            changed[chance.randrange(len(data))] = chance.choice([0, 1, 2, 127, 255, chance.randrange(256)])
        outcomes.append(survive(bytes(changed)))
    assert set(outcomes) == {True, False}
