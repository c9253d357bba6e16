"""Symbolic sizes. Python's own arithmetic, on the text of an expression, is the judge."""

import random

import pytest

from netloupe.model import format_shape
from netloupe.ops import END, Span, Window, dims

SYMBOLS = ("N", "H", "past")


def value_of(dim, sizes):
    return eval(dim, {}, sizes) if isinstance(dim, str) else dim


def random_dim(rng, sizes, depth):
    """A dimension, and the number that it stands for."""
    if depth == 0:
        leaf = rng.choice([*SYMBOLS, rng.randint(0, 9)])
        return leaf, sizes.get(leaf, leaf)
    (a, x), (b, y), k = (
        random_dim(rng, sizes, depth - 1),
        random_dim(rng, sizes, rng.randrange(depth)),
        rng.randint(1, 6),
    )
    return rng.choice(
        [
            (dims.total((a, b)), x + y),
            (dims.difference(a, b), x - y),
            (dims.product((a, b)), x * y),
            (dims.quotient(a, k), x // k),
            (dims.ceil_quotient(a, k), -(-x // k)),
        ]
    )


def test_expressions_have_the_value_of_the_arithmetic_that_made_them():
    rng, known = random.Random(0), 0
    for _ in range(3000):
        sizes = {name: rng.randint(0, 50) for name in SYMBOLS}
        (a, x), (b, y) = random_dim(rng, sizes, 4), random_dim(rng, sizes, 2)
        known += a is not None
        assert value_of(a, sizes) in (x, None), a
        assert dims.total((dims.total((a, 1)), -1)) in (a, None)
        assert x <= y or not dims.is_at_most(a, b), (a, b)
        if (ratio := dims.exact_quotient(a, b)) is not None:
            assert value_of(ratio, sizes) * y == x, (a, b)
    assert known > 2900


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        (dims.total(("N", "N")), "2*N"),
        (dims.total(("past", "length", 1)), "length + past + 1"),
        (dims.difference("past + 1", "past"), 1),
        (dims.product(("W", 3, "H")), "3*H*W"),
        (dims.quotient("6*N", 4), "N + (N//2)"),
        (dims.ceil_quotient(dims.ceil_quotient("H", 2), 2), "(H + 3)//4"),
        (dims.exact_quotient("12*N*past + 12*N", "past + 1"), "12*N"),
        (dims.product(("batch size", 2)), "2*{batch size}"),
        (dims.quotient("2*{batch size}", 2), "batch size"),
        (dims.total(("seq-len", "seq-len")), "2*{seq-len}"),
        (dims.total(("N", None)), None),
    ],
)
def test_spelling(dim, text):
    assert dim == text


def test_a_sum_in_a_shape_has_parentheses():
    assert format_shape((1, "past + 1", "(H + 1)//2")) == "1×(past + 1)×(H + 1)//2"


def test_an_expression_that_keeps_growing_becomes_unknown():
    dim = "a + b + c"
    for _ in range(40):
        dim = dims.product((dim, dim))
    assert dim is None


@pytest.mark.parametrize(
    "text", ["(" * 99 + "N" + ")" * 99, "-" * 199 + "N", "N//0", "1e9", "7", "{", "", "a**b", "N*" * 999]
)
def test_any_text_is_a_symbol_or_unknown(text):
    assert not isinstance(dims.total((text, 1)), int)


@pytest.mark.parametrize("rounding", ["floor", "ceil", "ceil_inside"])
def test_a_window_gives_a_free_size_the_length_that_it_gives_each_number(rounding):
    rng = random.Random(rounding)
    for _ in range(300):
        window = Window(*(rng.randint(1, 4) for _ in range(3)), rng.randint(0, 2), rng.randint(0, 2), rounding)
        size, formula = rng.randint(13, 60), window.output_size("H")
        assert value_of(formula, {"H": size}) in (window.output_size(size), None)
        assert formula is not None or rounding == "ceil_inside"


def test_a_slice_of_a_free_size_has_the_length_that_python_gives_it():
    rng, known = random.Random(1), 0
    for _ in range(1000):
        size = rng.randint(12, 40)
        start, end = (rng.choice([0, 1, 3, -1, -3, END, -END, "N//2", "N"]) for _ in range(2))
        step = rng.choice([1, 2, -1, -2])
        length = Span(0, start, end, step).length("N")
        bounds = [value_of(bound, {"N": size}) for bound in (start, end)]
        known += length is not None
        assert value_of(length, {"N": size}) in (len(range(size)[bounds[0] : bounds[1] : step]), None), (
            start,
            end,
            step,
        )
    assert known > 100
