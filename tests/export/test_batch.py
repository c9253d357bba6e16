"""A file that will be too big is refused at the start, and one that just fits is written."""

import dataclasses
import functools

import pytest

import netloupe
from netloupe import limits
from netloupe.render.export import plan
from netloupe.viewer.standalone import to_html
from netloupe.viewer.standalone.batch import Batch
from netloupe.viewer.standalone.recording import Recording
from tests.robustness.exercise import opened
from tests.robustness.made_floods import WIRINGS, wired

COUNT = 20_000
WRAPPING = len('{"answer":""}')
SIZES = {
    "even": lambda n: 100,
    "growing": lambda n: n // 100,
    "periodic": lambda n: 0 if n % 100 else 10_000,
    "a few large": lambda n: 0 if n % 397 else 100_000,
}


def limit_to(monkeypatch, most):
    monkeypatch.setattr(limits, "HTML_BYTES", limits.HTML_BYTES._replace(most=most))


def record_all(size_of, done):
    recording = Recording("net")

    def task(n):
        done.append(n)
        recording.add("panel", "x" * size_of(n), key=str(n))

    batch = Batch(recording, lambda: (functools.partial(task, n) for n in range(COUNT)))
    assert batch.left == COUNT - len(done)
    for rest in batch.rest():
        rest()


@pytest.mark.parametrize("name", SIZES)
def test_what_fits_to_the_byte_is_recorded_once_each_and_one_byte_more_is_not(monkeypatch, name):
    size, done = sum(map(SIZES[name], range(COUNT))) + COUNT * WRAPPING, []
    limit_to(monkeypatch, size)
    record_all(SIZES[name], done)
    assert sorted(done) == list(range(COUNT))
    limit_to(monkeypatch, size - 1)
    with pytest.raises(netloupe.ModelError, match="bytes of data in an HTML file"):
        record_all(SIZES[name], [])


def test_twice_the_limit_is_refused_after_the_sample(monkeypatch):
    limit_to(monkeypatch, COUNT * (100 + WRAPPING) // 2)
    with pytest.raises(netloupe.ModelError, match="bytes of data in an HTML file"):
        record_all(SIZES["even"], done := [])
    assert len(done) < COUNT / 50


def test_an_export_with_too_many_panels_is_refused_before_any_stage(monkeypatch):
    stages = []

    def progress(steps, count, description):
        stages.append((len(steps := list(steps)), count))
        return steps

    job = dataclasses.replace(plan(opened(wired(WIRINGS["chain"], str, 3_000))), progress=progress)
    to_html(job)
    assert [given == announced for given, announced in stages] == [True, True]
    stages.clear()
    limit_to(monkeypatch, 6_000 * 150)  # less than the field names of its layers' and values' panels
    with pytest.raises(netloupe.ModelError, match="bytes of data in an HTML file"):
        to_html(job)
    assert stages == []
