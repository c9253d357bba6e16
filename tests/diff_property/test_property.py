"""The diff's verdicts on random networks, judged by the formats' own runtimes. explore.py tries more seeds."""

from collections import defaultdict

import pytest

from tests.diff_property.conversion import WRITERS
from tests.diff_property.generate import EDITS, KINDS
from tests.diff_property.trial import Trial

SEEDS = range(4 * len(KINDS))


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    return [Trial(seed, folder / str(seed)) for seed in SEEDS]


@pytest.fixture(scope="module")
def failures(trials):
    reports = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: len(trial.network.layers)):
        for kind, report in trial.failures().items():
            reports[kind].append(report)
    return reports


def assert_none(failures, *kinds):
    if reports := [report for kind in kinds for report in failures[kind]]:
        pytest.fail("\n\n".join([f"{len(reports)} of {len(SEEDS)} trials; the smallest:", *reports[:3]]), pytrace=False)


def test_the_runtimes_agree_where_nothing_was_changed(failures):
    assert_none(failures, "runtimes disagree")


def test_a_faithful_conversion_is_the_same(failures):
    assert_none(failures, "unchanged, but different", "unchanged, but unchecked", "the diff raises")


def test_an_edit_that_changes_the_outputs_is_a_difference(failures):
    assert_none(failures, "outputs differ, but same", "outputs differ, but unchecked", "the diff raises")


def test_one_edit_is_one_difference(failures):
    assert_none(failures, "one edit, several differences")


def test_the_trials_cover_each_kind_of_layer_edit_and_pair_of_formats(trials):
    visible = [trial for trial in trials if trial.outputs_differ]
    assert len(visible) > 0.7 * len(trials)
    assert {trial.mutation.kind for trial in trials} == set(KINDS)
    # Which edits stand out from the noise depends a little on the runtimes that are installed.
    assert len({trial.mutation.kind for trial in visible}) > 0.9 * len(KINDS)
    assert {trial.mutation.edit for trial in visible} == set(EDITS)
    assert {trial.is_reversed for trial in visible} == {False, True}
    pairs = {tuple(target.label for target in trial.targets) for trial in visible}
    runnable = WRITERS.keys() - {"caffe"}
    assert pairs >= {(first, second) for first in runnable for second in runnable}
    assert {second for _, second in pairs} == {*WRITERS, *(f"export of {name}" for name in WRITERS)}
    spellings = [target.spelling for trial in trials for target in trial.targets]
    assert {spelling.storage for spelling in spellings} == {"float32", "float16", "int8"}
    assert not all(spelling.has_input_sizes for spelling in spellings)
    choices = {choice for spelling in spellings for choice, _ in spelling.used}
    assert choices >= {"folded", "fused", "padding as a layer", "split as slices", "other names", "another order"}
    assert choices >= {f"{kind} in parts" for kind in ("swish", "hard_swish", "gelu", "shuffle", "layer_norm")}
