"""Diffs that are made by hand, so that the panes can be tested on every kind of result without running a model."""

import math
from dataclasses import replace

import netloupe
from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.measurements import Closeness, Histograms, LayerAccuracy, OutputAccuracy, Run
from tests.viewer.nets import write_residual

CAUSE = "its range clips 41% of the values"


def twins(folder, blocks):
    return [netloupe.load(write_residual(folder / f"{name}.param", blocks)) for name in "ab"]


def matched(left, right, **fields_by_name):
    """Each layer matches its twin, with the fields that are given for its name."""
    pairs = zip(left.graph.nodes, right.graph.nodes, strict=True)
    return Diff([Match([a], [b], **fields_by_name.get(a.name, {})) for a, b in pairs], [], [])


def closeness(snr):
    return Closeness(snr, 0.9375, 0.25)


def accuracy(alone, accumulated, **fields):
    return LayerAccuracy("ours", "theirs", closeness(accumulated), closeness(alone), **fields)


def spoiled(left, right, block):
    """Convolutions keep 40 dB, but that of one block only 6.5. ReLUs are exact, and sums keep 45 dB.

    The first sum can't be run alone, and the last gives NaN on one side.
    """
    result = matched(left, right)
    accuracies = {}
    for index in range((len(left.graph.nodes) - 1) // 4):
        so_far = 35.0 if index < block else 6.0
        accuracies[f"block{index}/conv"] = accuracy(40.0, so_far, expected_snr=38.0)
        accuracies[f"block{index}/relu"] = accuracy(math.inf, so_far)
        accuracies[f"block{index}/sum"] = accuracy(45.0, so_far)
    accuracies[f"block{index}/sum"] = accuracy(45.0, -math.inf)
    accuracies["block0/sum"] = replace(accuracies["block0/sum"], alone=None, unmeasured="it does not convert")
    bins = Histograms(-2.0, 2.0, (10, 40, 40, 10), (0, 50, 50, 0))
    accuracies[f"block{block}/conv"] = accuracy(
        6.5, 6.0, expected_snr=38.0, is_suspect=True, cause=CAUSE, histograms=bins
    )
    matches = [replace(match, accuracy=accuracies.get(match.left[0].name)) for match in result.matches]
    losing = [match for match in matches if match.accuracy and match.accuracy.alone]
    ranking = sorted((m for m in losing if m.accuracy.alone.snr < math.inf), key=lambda m: m.accuracy.alone.snr)
    output = OutputAccuracy("scores", "scores", closeness(6.0), 20.0, failure="it is 14 dB too noisy")
    run = Run(("ncnn 1.0", "dump.npz"), "seeded random numbers", 2, [output], ranking, ["extra.npy matches no value."])
    return replace(result, matches=matches, run=run)
