"""Cut and mutated files end in a model that can be used, or in a ModelError. fuzz/ does the same for longer."""

import random

import numpy as np
import pytest

from netloupe.analysis.query import parse
from tests.robustness import samples
from tests.robustness.exercise import OUTPUTS, exercise
from tests.robustness.mutations import mutated
from tests.robustness.targets import TARGETS, vocabulary
from tests.weights_only.builders import saved

CUTS = 6
MUTATIONS = 60

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def seeds_of(target):
    return TARGETS[target]() or pytest.skip("the program that writes its samples is not installed")


@pytest.mark.parametrize("family", samples.families())
def test_whole_samples_open(family):
    for case, files in samples.models(family).items():
        assert exercise(files, outputs=OUTPUTS), case


@pytest.mark.parametrize("target", TARGETS)
def test_cut_files(target):
    chance = random.Random(target)
    for seed in seeds_of(target):
        size = len(seed.data)
        for end in {0, 4, 9, size - 1, *chance.sample(range(size), min(CUTS, size))}:
            seed.run(seed.data[:end])


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_files(target):
    chance, seeds, words = random.Random(target), seeds_of(target), vocabulary(target)
    for turn in range(MUTATIONS):
        seed = seeds[turn % len(seeds)]
        data = mutated(seed.data, chance, words)
        seed.run(mutated(data, chance, words) if turn % 3 == 0 else data)


def test_mutations_reach_beyond_the_first_checks():
    chance, seed = random.Random(0), TARGETS["onnx"]()[0]
    changed = [data for _ in range(40) if (data := mutated(seed.data, chance, ["Relu"])) != seed.data]
    assert 20 < sum(map(seed.run, changed)) < len(changed)


def test_a_signalling_nan_makes_numpy_print_no_warning():
    values = np.full((2, 2), 0x7FA00000, "<u4").view("<f4")
    assert exercise({"m.npy": saved(np.save, values)}, outputs=OUTPUTS)


def test_a_long_run_of_digits_in_a_query_does_not_backtrack():
    assert parse(f"name={'9' * 10**6}!")[0].numbers == []
