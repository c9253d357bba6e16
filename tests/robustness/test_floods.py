"""All work on a file is counted against one limit. Work is measured in calls here, so that no clock is needed."""

import contextlib
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import netloupe
from netloupe import budget, limits
from tests.robustness import samples
from tests.robustness.exercise import OUTPUTS, complaints, exercise, opened, use
from tests.robustness.floods import files_of, floods
from tests.robustness.made_floods import FAMILIES, made_floods

MOST_CALLS_PER_ITEM = 20
UNCHARGED_CALLS = 3000  # some work is done only for the first few, such as looking for a likelier name


def calls(work, *arguments):
    count = 0

    def note(_, event, __):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        with contextlib.suppress(netloupe.ModelError):
            work(*arguments)
    finally:
        sys.setprofile(None)
    return count


def cost(files):
    """The calls that opening makes, and the items that it is charged."""
    with budget.opening("") as count:
        return calls(opened, files), limits.ITEMS.most - count.left


def some_floods(family):
    everything = [*floods(family), *made_floods(family)]
    return random.Random(0).sample(everything, min(len(everything), 40))


@pytest.mark.parametrize("family", FAMILIES)
def test_opening_is_charged_for_its_work(family):
    for flood in some_floods(family):
        few, many = (files_of(flood, count) or flood.make(1) for count in (100, 250))
        exercise(many, outputs=())  # imports are not to be counted
        (base_calls, base_items), (all_calls, all_items) = cost(few), cost(many)
        assert all_calls - base_calls <= MOST_CALLS_PER_ITEM * abs(all_items - base_items) + UNCHARGED_CALLS, flood.name


@pytest.mark.parametrize("flood", [*made_floods("onnx"), *made_floods("graphs")], ids=lambda flood: flood.name)
def test_what_follows_opening_grows_in_proportion(flood):
    exercise(flood.make(5), outputs=OUTPUTS)
    small, large = (calls(use, opened(flood.make(count)), OUTPUTS) for count in (150, 600))
    assert large < 6 * small


def test_a_companion_that_is_beyond_what_is_left_is_refused_by_name(monkeypatch):
    files = samples.models("acuity")["cnn"]
    _, items = cost(files)
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=items + 1000))
    model = opened(files | {"net.quantize": files["net.quantize"] + b"\n" * 10_000})
    assert model.parameters == opened(files).parameters
    assert any(f"net.quantize: beyond {limits.ITEMS}" in finding.message for finding in model.findings)


def test_the_files_of_a_model_share_one_count(monkeypatch):
    files = samples.models("acuity")["cnn"]
    first, second = ({name: files[name] + b"\n" * 20_000} for name in ("net.json", "net.quantize"))
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=40_000))
    assert limits.ITEMS.name not in complaints(files | first) + complaints(files | second)
    assert limits.ITEMS.name in complaints(files | first | second)


def test_each_opening_and_each_thread_has_its_own_count(monkeypatch):
    files = {"net.param": samples.GAIN_NET}
    opened(files)
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=cost(files)[1]))
    assert [len(opened(files).graph.nodes) for _ in range(2)] == [3, 3]
    with budget.opening("other") as count, ThreadPoolExecutor() as pool:
        budget.spend(count.left)
        assert len(pool.submit(opened, files).result().graph.nodes) == 3
