"""Element maps and alignments, against NumPy moving a tensor of its own indices."""

import math
import random

import numpy as np
import pytest

from netloupe import ops
from netloupe.analysis.diff.elements.alignment import by_maps
from netloupe.analysis.diff.elements.maps import ElementMap, after_move
from netloupe.analysis.diff.elements.moves import Take


def random_shape(rng, count):
    sizes = [1] * rng.randint(1, 4)
    for prime in (2, 3, 5):
        while count % prime == 0:
            count //= prime
            sizes[rng.randrange(len(sizes))] *= prime
    sizes[0] *= count
    return tuple(sizes)


def random_move(rng, array, only_rearranges):
    axis = rng.randrange(array.ndim)
    size = array.shape[axis]
    match rng.choice(
        ["reshape", "transpose"] if only_rearranges else ["reshape", "transpose", "slice", "take", "tile"]
    ):
        case "reshape":
            shape = random_shape(rng, array.size)
            return ops.Reshape(shape), array.reshape(shape)
        case "transpose":
            order = tuple(rng.sample(range(array.ndim), array.ndim))
            return ops.Transpose(order), array.transpose(order)
        case "slice":
            start, step = rng.randrange(size), rng.choice([1, 1, 2, -1])
            span = ops.Span(axis, start, ops.END if step > 0 else -ops.END, step)
            return ops.Slice((span,)), np.take(array, range(size)[start::step], axis)
        case "take":
            indices = tuple(rng.choices(range(size), k=rng.randint(1, 4)))
            return Take(axis, indices), np.take(array, indices, axis)
    repeats = tuple(2 if each == axis else 1 for each in range(array.ndim))
    return ops.Tile(repeats), np.tile(array, repeats)


def moved(rng, shape, count, only_rearranges=False):
    array, elements = np.arange(math.prod(shape)).reshape(shape), ElementMap.identity(shape)
    for _ in range(count):
        op, array = random_move(rng, array, only_rearranges)
        elements = after_move(elements, op, 0, array.shape)
    return array, elements


def listed(elements):
    """The indices that a map stands for, by its definition."""
    indices = np.array(elements.offset)
    for stride in (stride for strides in elements.axes for stride in strides):
        indices = np.add.outer(indices, stride.offsets or np.arange(stride.size) * stride.step)
    indices = indices.reshape(elements.shape)
    return indices if elements.source is None else listed(elements.source).ravel()[indices]


def test_a_map_lists_the_elements_that_numpy_ends_with():
    for seed in range(500):
        array, elements = moved(random.Random(seed), (4, 6, 10), 5)
        assert np.array_equal(listed(elements), array), f"seed {seed}"


@pytest.mark.parametrize("only_rearranges", [False, True])
def test_an_alignment_turns_one_tensor_into_the_other(only_rearranges):
    found = 0
    for seed in range(500):
        rng = random.Random(seed)
        (left, ours), (right, theirs) = (moved(rng, (4, 6, 2), rng.randint(0, 3), only_rearranges) for _ in range(2))
        if alignment := by_maps(ours, theirs):
            way = alignment.rearrangement(left.shape)
            assert np.array_equal(way.apply(left, right.shape) if way else left.reshape(right.shape), right), seed
            found += 1
    assert found > (250 if only_rearranges else 50)
