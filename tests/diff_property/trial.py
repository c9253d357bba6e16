"""One seed's trial: a network in two conversions, the second of them also with one edit, run and compared."""

import itertools
import math
import random
import textwrap
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

import netloupe
from tests.diff_property.conversion import WRITERS, Conversion, Target, reference_outputs
from tests.diff_property.generate import KINDS, mutate, random_network
from tests.diff_property.network import InvalidError
from tests.diff_property.spelling import Spelling, keeps_layout

NOISE = {"float32": 5e-4, "float16": 5e-3, "int8": 3e-2}
"""By storage, the error in an output, relative to its largest value, that rounding commonly explains."""


def _random_targets(rng):
    def target(name):
        storage = rng.choice(WRITERS[name].STORAGES) if rng.random() < 0.4 else "float32"
        return Target(name, Spelling(rng.getrandbits(32), storage))

    names = [name for name in WRITERS for _ in range(1 if name == "caffe" else 3)]
    first, second = target(rng.choice(names)), target(rng.choice(names))
    if second.format == first.format and rng.random() < 0.4:
        return first, first  # only the edit sets the files apart
    if rng.random() < 0.2:
        exported = rng.choice([first, second])
        # An export keeps TFLite's layout of inputs, and hides that ncnn's weights were rounded to float16.
        is_telling = exported.format == "tflite" or exported.spelling.storage == "float16"
        return exported if is_telling else first, replace(exported, is_exported=True)
    if first.format == second.format == "tflite" and keeps_layout(first.spelling) != keeps_layout(second.spelling):
        return first, first  # in one format, another layout of the inputs is a change for their callers
    targets, index = [first, second], rng.randint(0, 1)
    if targets[index].format == "ncnn" and rng.random() < 0.4:
        targets[index] = replace(targets[index], spelling=replace(targets[index].spelling, has_input_sizes=False))
    return targets


def _error(expected, actual):
    """The largest error in any output, relative to that output's largest value. Infinite if shapes differ.

    Formats differ in axes of 1, which leave the data as it is.
    """
    errors = [
        np.abs(a - b).max() / max(np.abs(a).max(), 0.1) if a.shape == b.shape else math.inf
        for a, b in zip(map(np.squeeze, expected), map(np.squeeze, actual), strict=True)
    ]
    return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max())


def _readings(arrays, is_moved, must_fit):
    """Each way to pass arrays between two models that don't say whether their channels are first or last."""
    choices = [[a, np.moveaxis(a, 1, -1), np.moveaxis(a, -1, 1)] if is_moved and a.ndim > 2 else [a] for a in arrays]
    fitting = [[b for b in options if b.shape == options[0].shape or not must_fit] for options in choices]
    return itertools.product(*fitting)


class Trial:
    """Each seed in turn has, and mostly edits, another kind of layer, so a short run covers them all."""

    def __init__(self, seed, folder):
        self.seed, self.folder, self.mutation = seed, folder, None
        rng, wanted = random.Random(seed), KINDS[seed % len(KINDS)]
        edited = None if seed // len(KINDS) % 4 == 3 else wanted
        while not self.mutation:
            self.targets = _random_targets(rng)
            for _ in range(10):
                with suppress(InvalidError):
                    self.network = random_network(rng, wanted, self._can_write)
                    self.mutation = mutate(rng, self.network, edited, self._can_write)
                    break
        self.is_reversed = rng.random() < 0.5
        draw = np.random.default_rng(seed).normal
        self.arrays = [draw(0, 2, (1, *shape)).astype(np.float32) for shape in self.network.inputs.values()]
        self.first = Conversion(self.network, self.targets[0], folder / "first")
        self.second = Conversion(self.network, self.targets[1], folder / "second")
        self.mutant = Conversion(self.mutation.network, self.targets[1], folder / "mutant")

    def _can_write(self, layer, *shapes):
        # An export hands TFLite's recurrent state to the caller, in further inputs and outputs.
        if layer.kind == "lstm" and any(target.label == "export of tflite" for target in self.targets):
            return False
        formats = ["onnx", *(target.format for target in self.targets)]  # the reference outputs come from ONNX
        return all(WRITERS[name].can_write(layer, *shapes) for name in formats)

    @cached_property
    def outputs(self):
        return {side: side.run(self.arrays) for side in (self.first, self.second)}

    @cached_property
    def outputs_differ(self):
        """Whether the edit shows in the runtimes, well beyond the noise between the two faithful conversions."""
        noise = max(NOISE[target.spelling.storage] for target in self.targets)
        noise = max(noise, 5 * _error(*self.outputs.values()))
        # On a cube, an edit can amount to a change of layout at the model's inputs or outputs, which is no fault.
        is_moved = (self.first.path.suffix == ".tflite") != (self.mutant.path.suffix == ".tflite")
        runs = map(self.mutant.run, _readings(self.arrays, is_moved, must_fit=True))
        readings = (reading for outputs in runs for reading in _readings(outputs, is_moved, must_fit=False))
        return all(_error(self.outputs[self.first], reading) > noise for reading in readings)

    def unfaithful_writers(self):
        """Failures of this test's own writers, or of the export."""
        expected = reference_outputs(self.network, self.arrays)
        for side, outputs in self.outputs.items():
            error, spelling = _error(expected, outputs), side.target.spelling
            if error > NOISE[spelling.storage] and spelling.storage != "float32":
                # Some networks magnify the rounding of their weights. Without it, they must still agree.
                target = replace(side.target, spelling=replace(spelling, storage="float32"))
                error = _error(expected, Conversion(self.network, target, self.folder / "float32").run(self.arrays))
                spelling = target.spelling
            if error > NOISE[spelling.storage]:
                yield "runtimes disagree", f"{side.target.label} is off by {error:.2g}"

    def _diff(self, other):
        models = [netloupe.load(side.path) for side in (self.first, other)]
        return netloupe.diff(*models[:: -1 if self.is_reversed else 1])

    def _edits_one_layer(self):
        """A format may need other layers, or edits to several, for what is one setting in the network."""
        sides = [list(map(_stated, netloupe.load(side.path).graph.nodes)) for side in (self.second, self.mutant)]
        return len(sides[0]) == len(sides[1]) and sum(a != b for a, b in zip(*sides, strict=True)) <= 1

    def wrong_verdicts(self):
        unchanged = self._diff(self.second)
        if unchanged.verdict != "same":
            yield f"unchanged, but {unchanged.verdict}", _changes(unchanged)
        if not self.outputs_differ:
            return
        diff = self._diff(self.mutant)
        if diff.verdict != "different":
            yield f"outputs differ, but {diff.verdict}", _changes(diff)
        # New shapes also change the sizes that later layers spell out; and false differences are reported above.
        is_countable = self.mutation.keeps_shapes and unchanged.verdict == "same"
        if is_countable and self._edits_one_layer() and len(diff.changed) + len(diff.removed) + len(diff.added) > 1:
            yield "one edit, several differences", _changes(diff)

    def failures(self, with_diff=True):
        """A report for each kind of failure."""
        found = dict(self.unfaithful_writers())
        try:
            found.update(self.wrong_verdicts() if with_diff else ())
        except Exception:
            found["the diff raises"] = traceback.format_exc(limit=-4)
        return {kind: self._report(kind, details) for kind, details in found.items()}

    def _report(self, kind, details):
        sides = ("right", "left") if self.is_reversed else ("left", "right")
        lines = [f"first, on the {sides[0]}: {self.targets[0]}", f"second, on the {sides[1]}: {self.targets[1]}"]
        lines += [str(self.network)]
        if not kind.startswith(("unchanged", "runtimes")):
            lines += [f"edit to the second: {self.mutation.text}"]
        return f"seed {self.seed}: {kind}\n" + textwrap.indent("\n".join([*lines, details]), "    ")


def _stated(node):
    tensors = [*node.weights, *(value.constant for value in node.inputs if value.constant)]
    sources = [value.producer.index if value.producer else value.name for value in node.inputs if not value.constant]
    return node.op, repr(node.attributes), sources, [tensor.numpy().tobytes() for tensor in tensors if tensor.has_data]


def _changes(diff):
    def names(nodes):
        return " + ".join(node.name or node.op for node in nodes) or "nothing"

    lines = [f"~ {names(m.left)} → {names(m.right)}: {'; '.join(map(str, m.changes))}" for m in diff.changed]
    lines += [f"- {names([node])}" for node in diff.removed] + [f"+ {names([node])}" for node in diff.added]
    lines += [f"? {names(m.left)} → {names(m.right)}: {m.uncompared}" for m in diff.unchecked]
    return "\n".join([repr(diff), *lines])
