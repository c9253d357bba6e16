"""ATen's arithmetic, reductions, movement, indexing and creation, against NumPy."""

import numpy as np
import pytest

from netloupe.errors import ModelError
from tests.aten.calling import Free, Number, Program, Size, Weight, call

END = 2**63 - 1
_random = np.random.default_rng(0)
X = _random.normal(size=(2, 3, 4)).astype("float32")
Y = _random.normal(size=(3, 4)).astype("float32")
POSITIVE = np.abs(X) + 0.5
WHOLE = np.array([[-7, 5, 0, 9], [8, -3, 4, -1]])
MASK = X > 0
ROWS, COLUMNS = np.array([2, 0]), np.array([-1, 1])
ODD = np.array([np.nan, np.inf, -np.inf, 2], "float32")
LARGEST = np.finfo("float32").max


def f32(values):
    return np.asarray(values, "float32")


def assigned(array, where, values):
    changed = array.copy()
    changed[where] = values
    return changed


def added(array, where, values):
    changed = array.copy()
    np.add.at(changed, where, values)
    return changed


def case(op, *arguments, gives, **keywords):
    return pytest.param(op, arguments, keywords, gives, id=op)


# A list is a list of tensors, and a tuple the several results of an operator.
CASES = [
    case("rsqrt", POSITIVE, gives=POSITIVE**-0.5),
    case("log2", POSITIVE, gives=np.log2(POSITIVE)),
    case("cos", WHOLE, gives=f32(np.cos(WHOLE))),
    case("frac", X * 3, gives=np.modf(X * 3)[0]),
    case("round", f32([1.26, -0.34]), decimals=1, gives=f32([1.3, -0.3])),
    case("isfinite", ODD, gives=np.isfinite(ODD)),
    case("bitwise_not", WHOLE, gives=~WHOLE),
    case("logical_not", WHOLE, gives=WHOLE == 0),
    case("logit", f32([0, 0.5, 0.8]), 0.1, gives=f32(np.log([1 / 9, 1, 4]))),
    case("nan_to_num", ODD, 1.0, None, -5.0, gives=f32([1, LARGEST, -5, 2])),
    case("add", X, Y, alpha=2, gives=X + 2 * Y),
    case("sub", WHOLE, 0.5, gives=f32(WHOLE - 0.5)),
    case("rsub", X, 1.0, 2, gives=1 - 2 * X),
    case("pow", 2, X, gives=2**X),
    case("mul", np.array([1e4], "float16"), 1e-8, gives=np.array([1e-4], "float16")),
    case("div", WHOLE, 2, gives=f32(WHOLE / 2)),
    case("div", WHOLE, 2, rounding_mode="floor", gives=WHOLE // 2),
    case("div", WHOLE, 2, rounding_mode="trunc", gives=np.trunc(WHOLE / 2).astype("int64")),
    case("div", X, 0.3, rounding_mode="trunc", gives=np.trunc(X / f32(0.3))),
    case("remainder", WHOLE, -4, gives=WHOLE % -4),
    case("fmod", WHOLE, 4, gives=np.fmod(WHOLE, 4)),
    case("heaviside", WHOLE, WHOLE + 7, gives=np.heaviside(WHOLE, 7).astype("int64")),
    case("fmax", ODD, f32([1, np.nan, 0, 3]), gives=f32([1, np.inf, 0, 3])),
    case("__and__", MASK, Y > 0, gives=MASK & (Y > 0)),
    case("__rshift__", WHOLE, 1, gives=WHOLE >> 1),
    case("logical_or", WHOLE, WHOLE * 0, gives=WHOLE != 0),
    case("lt", MASK, Y > 0, gives=~MASK & (Y > 0)),
    case("ge", WHOLE, 4.5, gives=WHOLE > 4),
    case("isclose", ODD, ODD + f32(1e-6), gives=np.array([False, True, True, True])),
    case("isin", WHOLE, np.array([5, -1]), invert=True, gives=~np.isin(WHOLE, [5, -1])),
    case("addcmul", X, Y, X, value=0.5, gives=X + Y * X / 2),
    case("lerp", X, Y, 0.25, gives=0.75 * X + 0.25 * Y),
    case("clamp", WHOLE, -2.5, None, gives=f32(np.maximum(WHOLE, -2.5))),
    case("clamp", X, None, Y, gives=np.minimum(X, Y)),
    case("where", MASK, 1, 0.5, gives=f32(np.where(MASK, 1, 0.5))),
    case("where", MASK, gives=list(np.nonzero(MASK))),
    case("masked_fill", X, Y > 0, float("nan"), gives=f32(np.where(Y > 0, np.nan, X))),
    # Reductions
    case("sum", MASK, gives=MASK.sum(dtype="int64")),
    case("sum", WHOLE, [1], True, dtype=3, gives=WHOLE.sum(1, "int32", keepdims=True)),
    case("mean", X, [], gives=X.mean()),
    case("max", X, gives=X.max()),
    case("max", X, 1, True, gives=(X.max(1, keepdims=True), X.argmax(1)[:, None])),
    case("min", X, Y, gives=np.minimum(X, Y)),
    case("max", MASK, -1, gives=(MASK.max(-1), MASK.argmax(-1))),
    case("var", X, [1], False, gives=X.var(1)),
    case("std_mean", X, [0, 2], correction=2, gives=(X.std((0, 2), ddof=2), X.mean((0, 2)))),
    case("linalg_vector_norm", X, 3, [-1], gives=np.linalg.norm(X, 3, -1)),
    case("linalg_norm", Y, "fro", gives=np.linalg.norm(Y)),
    case("any", MASK, 0, gives=MASK.any(0)),
    case("all", WHOLE, [], gives=WHOLE != 0),
    case("topk", X, 2, 1, False, gives=(np.sort(X, 1)[:, :2], np.argsort(X, 1)[:, :2])),
    case("sort", X, -1, True, gives=(-np.sort(-X), np.argsort(-X))),
    case("argsort", MASK, stable=True, gives=np.argsort(MASK, kind="stable")),
    case("median", X, -1, gives=(np.sort(X)[..., 1], np.argsort(X)[..., 1])),
    case("cumsum", MASK, 1, gives=MASK.cumsum(1, "int64")),
    case("diff", X, 2, -1, X, gives=np.diff(X, 2, prepend=X)),
    case("bucketize", WHOLE, np.array([0, 4]), right=True, gives=np.searchsorted([0, 4], WHOLE, "right")),
    case("_unique2", np.array([[3, 1], [3, 3]]), True, True, True, gives=([1, 3], [[1, 0], [1, 1]], [1, 3])),
    # Movement
    case("view", X, [-1, 4], gives=X.reshape(-1, 4)),
    case("view_as", X, np.zeros((4, 6)), gives=X.reshape(4, 6)),
    case("unflatten", X, -1, [2, -1], gives=X.reshape(2, 3, 2, 2)),
    case("movedim", X, [0, 1], [-1, 0], gives=np.moveaxis(X, [0, 1], [-1, 0])),
    case("atleast_2d", ROWS, gives=ROWS[None]),
    case("mT", X, gives=X.swapaxes(1, 2)),
    case("expand", Y[:, :1], [2, -1, 5], gives=np.broadcast_to(Y[:, :1], (2, 3, 5))),
    case("repeat", Y, [2, 1, 2], gives=np.tile(Y, (2, 1, 2))),
    case("repeat_interleave", X, 2, 1, gives=X.repeat(2, 1)),
    case("repeat_interleave", X, np.array([2, 0, 1]), 1, gives=X.repeat([2, 0, 1], 1)),
    case("cat", [WHOLE, Y], gives=f32(np.concatenate([WHOLE, Y]))),
    case("stack", [Y, -Y], -1, gives=np.stack([Y, -Y], -1)),
    case("split", X, 3, -1, gives=np.split(X, [3], -1)),
    case("split_with_sizes", X, [1, 2], 1, gives=np.split(X, [1], 1)),
    case("chunk", X, 2, 1, gives=np.split(X, [2], 1)),
    case("tensor_split", X, 3, 2, gives=np.array_split(X, 3, 2)),
    case("unbind", X, gives=list(X)),
    case("meshgrid", [ROWS, WHOLE[0]], indexing="xy", gives=list(np.meshgrid(ROWS, WHOLE[0]))),
    case("broadcast_tensors", [X, Y], gives=list(np.broadcast_arrays(X, Y))),
    case("constant_pad_nd", Y, [1, -1, 0, 2], 7.0, gives=np.pad(Y[:, :-1], [(0, 2), (1, 0)], constant_values=7)),
    case("pad", X, [1, 2], "circular", gives=np.pad(X, [(0, 0), (0, 0), (1, 2)], "wrap")),
    case("reflection_pad2d", X, [1, 2, 1, 0], gives=np.pad(X, [(0, 0), (1, 0), (1, 2)], "reflect")),
    case("replication_pad1d", X, [2, 0], gives=np.pad(X, [(0, 0), (0, 0), (2, 0)], "edge")),
    case("roll", X, [1, -1], [1, 2], gives=np.roll(X, (1, -1), (1, 2))),
    case("rot90", X, 3, [1, 2], gives=np.rot90(X, 3, (1, 2))),
    case("triu", MASK, 1, gives=np.triu(MASK, 1)),
    case("diagonal", X, -1, 2, 1, gives=np.diagonal(X, -1, 2, 1)),
    case("diag", Y[0], -1, gives=np.diag(Y[0], -1)),
    case("diagonal_scatter", Y, f32([7, 8]), 2, gives=assigned(Y, ([0, 1], [2, 3]), [7, 8])),
    case("unfold", X, 1, 2, 1, gives=np.lib.stride_tricks.sliding_window_view(X, 2, 1)),
    # Indexing
    case("slice", X, 2, 1, END, 2, gives=X[..., 1::2]),
    case("slice", X, 1, None, -1, gives=X[:, :-1]),
    case("select", X, 1, -1, gives=X[:, -1]),
    case("narrow", X, 2, np.array(-3), 2, gives=X[..., 1:3]),
    case("index", X, [None, ROWS, COLUMNS], gives=X[:, ROWS, COLUMNS]),
    case("index", X, [np.array([[1], [0]]), None, COLUMNS], gives=X[[[1], [0]], :, COLUMNS]),
    case("index", X, [None, Y > 0], gives=X[:, Y > 0]),
    case("index_select", X, 1, ROWS, gives=X[:, ROWS]),
    case("gather", Y, 0, np.array([[2, 0]]), gives=Y[[[2, 0]], [0, 1]]),
    case("take_along_dim", Y, ROWS[None], 1, gives=Y[:, ROWS]),
    case("masked_select", X, Y > 0, gives=X[:, Y > 0].ravel()),
    case("nonzero", WHOLE, gives=np.argwhere(WHOLE)),
    case("one_hot", ROWS, gives=np.eye(3, dtype="int64")[ROWS]),
    case("one_hot", ROWS, 4, gives=np.eye(4, dtype="int64")[ROWS]),
    case("copy", X, WHOLE[0], gives=assigned(X, ..., WHOLE[0])),
    case("fill", WHOLE, f32(2.5), gives=np.full_like(WHOLE, 2)),
    case("slice_scatter", X, -X[..., 1:3], 2, 1, -1, gives=assigned(X, np.s_[..., 1:3], -X[..., 1:3])),
    case("slice_scatter", X, -X[..., :2], 2, None, None, 2, gives=assigned(X, np.s_[..., ::2], -X[..., :2])),
    case("select_scatter", X, Y, 0, -1, gives=assigned(X, -1, Y)),
    case("scatter", Y, 0, np.array([[2, 0]]), 5, gives=assigned(Y, ([2, 0], [0, 1]), 5)),
    case("scatter_add", Y, 1, np.array([[1, 1]]), Y, gives=added(Y, (0, [1, 1]), Y[0, :2])),
    case("scatter_reduce", f32([9, 9]), 0, np.array([1, 1]), f32([1, 4]), "mean", False, gives=f32([9, 2.5])),
    case("index_add", Y, 0, np.array([1, 1]), Y[:2], alpha=2, gives=added(Y, [1, 1], 2 * Y[:2])),
    case("index_copy", X, 1, ROWS, -X[:, :2], gives=assigned(X, np.s_[:, ROWS], -X[:, :2])),
    case("index_fill", X, 2, ROWS, 1, gives=assigned(X, np.s_[..., ROWS], 1)),
    case("index_put", X, [None, ROWS, COLUMNS], Y[:2, :1], gives=assigned(X, np.s_[:, ROWS, COLUMNS], Y[:2, :1])),
    case("index_put", X, [np.array([1, 1])], Y, True, gives=added(X, [1, 1], Y)),
    case("index_put", X, [MASK[..., 0]], f32(3), gives=assigned(X, MASK[..., 0], 3)),
    case("index_put", X, [MASK[..., 0]], Y[0], gives=assigned(X, MASK[..., 0], Y[0])),
    case("masked_scatter", X, MASK, POSITIVE, gives=assigned(X, MASK, POSITIVE.ravel()[: MASK.sum()])),
    # Creation and casts
    case("full", [2, 3], True, gives=np.ones((2, 3), bool)),
    case("new_zeros", WHOLE, [2], device="cpu", gives=np.zeros(2, "int64")),
    case("ones_like", X, dtype=11, gives=np.ones(X.shape, bool)),
    case("arange", 5, gives=np.arange(5)),
    case("arange", 0, 0.3, 0.1, gives=f32([0, 0.1, 0.2])),
    case("linspace", -1, 1, 5, gives=f32(np.linspace(-1, 1, 5))),
    case("eye", 2, 3, gives=f32(np.eye(2, 3))),
    case("scalar_tensor", 3, gives=f32(3)),
    case("tensor", [[1, 2.5], [3, 4]], gives=f32([[1, 2.5], [3, 4]])),
    case("tensor", [Size(3), 2], gives=np.array([3, 2])),
    case("to", X * 4, 3, False, False, gives=(X * 4).astype("int32")),
    case("to", X, "cpu", 11, gives=X != 0),
    case("to", X, "cuda:0", gives=X),
    case("to", WHOLE, X, gives=f32(WHOLE)),
    case("_to_copy", MASK, dtype="float32", gives=f32(MASK)),
    case("_cast_Long", X * 4, False, gives=(X * 4).astype("int64")),
    # Numbers
    case("size", X, gives=np.array([2, 3, 4])),
    case("sym_size", X, -1, gives=4),
    case("numel", X, gives=24),
    case("dim", X, gives=3),
    case("len", X, gives=2),
    case("item", f32([2.5]), gives=2.5),
    case("item", np.array([True]), gives=True),
    case("Int", f32(-2.5), gives=-2),
    case("Bool", WHOLE[0, :1], gives=True),
]


def _free(argument):
    """An axis of one stays so, since it may be meant to broadcast."""
    if isinstance(argument, list):
        return [_free(item) for item in argument]
    if isinstance(argument, np.ndarray):
        return Free(argument, tuple(1 if size == 1 else None for size in argument.shape))
    return argument


@pytest.mark.parametrize(("op", "arguments", "keywords", "expected"), CASES)
@pytest.mark.parametrize("sizes", ["fixed", "free"])
def test_an_operator_computes_what_numpy_does(op, arguments, keywords, expected, sizes):
    count = len(expected) if isinstance(expected, list) else None
    called = call(op, *(map(_free, arguments) if sizes == "free" else arguments), count=count, **keywords)
    called.check(*(expected if isinstance(expected, list | tuple) else [expected]))
    assert called.macs == 0


@pytest.mark.parametrize("computed", [Size, Number])
@pytest.mark.parametrize(
    ("op", "arguments", "expected"),
    [
        ("view", lambda n: (X, [n, -1]), X.reshape(2, 12)),
        ("expand", lambda n: (Y, [n, -1, 4]), np.stack([Y, Y])),
        ("repeat", lambda n: (Y, [1, n]), np.tile(Y, 2)),
        ("repeat_interleave", lambda n: (Y, n, 0), Y.repeat(2, 0)),
        ("zeros", lambda n: ([n, 3],), np.zeros((2, 3), "float32")),
        ("arange", lambda n: (n,), np.arange(2)),
        ("slice", lambda n: (X, 2, n), X[..., 2:]),
        ("slice", lambda n: (X, 2, 0, END, n), X[..., ::2]),
        ("select", lambda n: (X, 1, n), X[:, 2]),
        ("narrow", lambda n: (X, 2, 1, n), X[..., 1:3]),
        ("pad", lambda n: (Y, [0, n]), np.pad(Y, [(0, 0), (0, 2)])),
        ("roll", lambda n: (Y, [n], [0]), np.roll(Y, 2, 0)),
        ("tril", lambda n: (Y, n), np.tril(Y, 2)),
        ("kthvalue", lambda n: (X, n), np.sort(X)[..., 1]),
        ("slice_scatter", lambda n: (Y, Y[:1], 0, n), assigned(Y, 2, Y[0])),
        ("select_scatter", lambda n: (Y, Y[0], 0, n), assigned(Y, 2, Y[0])),
        ("mul", lambda n: (WHOLE.astype("int32"), n), WHOLE.astype("int32") * 2),
        ("div", lambda n: (n, POSITIVE), 2 / POSITIVE),
    ],
)
def test_a_whole_number_may_be_known_only_at_run_time(op, arguments, expected, computed):
    call(op, *arguments(computed(2)), outputs=1).check(expected)


def test_a_split_may_be_known_only_at_run_time():
    call("split", X, Number(3), 2, count=2).check(X[..., :3], X[..., 3:])
    call("split_with_sizes", X, [Number(1), 2], 1, count=2).check(X[:, :1], X[:, 1:])


@pytest.mark.parametrize(
    ("op", "arguments", "expected"),
    [
        ("add", (Number(2**40), 1), 2**40 + 1),
        ("sub", (1, Number(1e-9)), 1 - 1e-9),
        ("div", (Number(1), 3), 1 / 3),
        ("floordiv", (Number(-7), 2), -4),
        ("remainder", (Number(-7), 4), 1),
        ("pow", (Number(4), -1), 0.25),
        ("sqrt", (Size(2),), 2**0.5),
        ("floor", (Number(-2.5),), -3),
        ("lt", (Number(2**24), 2**24 + 0.5), True),
        ("__not__", (Number(False),), True),
        ("__and__", (Number(True), False), False),
        ("sym_max", (Size(2), 3), 3),
        ("prim::min", (Number(2), 1.5), 1.5),
        ("prim::max", ([Size(2), 1],), 2),
        ("sym_float", (Size(2),), 2.0),
        ("eq", ([Size(2), 3], [2, 3]), True),
        ("ne", ([Size(2), 3], [2]), True),
        ("add", ([Size(2), 3], [4]), [2, 3, 4]),
        ("__getitem__", ([5, 6, 7], Number(-1)), 7),
        ("__contains__", ([1, 2], Size(2)), True),
    ],
)
def test_numbers_follow_the_arithmetic_of_python(op, arguments, expected):
    call(op, *arguments).check(expected, rtol=1e-12, atol=0)


def test_a_computed_number_promotes_as_a_number_and_not_as_a_tensor():
    call("mul", WHOLE, Number(0.5)).check(f32(WHOLE / 2))
    call("mul", WHOLE, np.array(0.5)).check(WHOLE / 2)
    call("mul", f32(3), Number(0.5)).check(f32(1.5))
    call("full", [1], Number(0.5)).check(f32([0.5]))


def test_sizes_stay_expressions_through_traced_arithmetic():
    """Padding to whole windows, as a Swin transformer does."""
    program, array = Program(), X.reshape(-1)[:10]
    x = program.argument(Free(array, ("W",)))
    width = program.call("prim::NumToTensor", program.call("size", x, 0))
    missing = program.call("remainder", program.call("rsub", program.call("remainder", width, 4), 4), 4)
    padded = program.call("pad", x, [0, program.call("Int", missing)])
    windows = program.call("floordiv", program.call("size", padded, 0), 4)
    called = program.finish(program.call("view", padded, [windows, 4])).check(np.pad(array, (0, 2)).reshape(3, 4))
    assert "W" in called.shapes[0][0]


def test_a_free_bound_may_count_from_the_end():
    program = Program()
    x, back = program.argument(Free(X, ("B", 3, "W"))), program.call("neg", Size(1))
    cut = program.call("slice", x, 2, 0, back)
    outputs = program.call("size", cut, 2), program.call("narrow", x, 2, back, 1), program.call("select", x, 2, back)
    program.finish(*outputs).check(3, X[..., -1:], X[..., -1])


def test_weights_are_indexed_and_overwritten_during_conversion():
    call("index_put", Weight(X), [None, Weight(ROWS)], Weight(f32(1))).check(assigned(X, np.s_[:, ROWS], 1))
    call("gather", Weight(Y), 0, Weight(np.array([[2, 0]]))).check(Y[[[2, 0]], [0, 1]])
    five = X.reshape(2, 1, 3, 2, 2)
    call("select_scatter", Weight(five), Weight(five[0]), 0, 1).check(assigned(five, 1, five[0]))


def test_a_stored_index_outside_its_axis_is_an_error_and_no_crash():
    with pytest.raises(ModelError, match="can't be computed from its constants"):
        call("index_select", Weight(Y), 0, Weight(np.array([3]))).values()


def test_as_strided_is_exact_only_where_it_moves_nothing():
    pooled = Y.reshape(3, 4, 1, 1)
    call("as_strided", pooled, [3, 4, 1, 1], [4, 1, 4, 4]).check(pooled)
    moved = call("as_strided", Y, [3, 4], [1, 3])
    assert (moved.shapes, moved.inexact) == ([(3, 4)], "it depends on how its input lies in memory")


@pytest.mark.parametrize(
    ("op", "arguments", "shape", "dtype", "reason"),
    [
        ("randn", ([2, 3],), (2, 3), "float32", "random"),
        ("randint", (1, 5, [2]), (2,), "int64", "random"),
        ("rand_like", (X,), (2, 3, 4), "float32", "random"),
        ("multinomial", (POSITIVE[0], 2), (3, 2), "int64", "random"),
        ("histc", (X, 5), (5,), "float32", "not fixed"),
        ("inverse", (X[:, :, :3],), (2, 3, 3), "float32", "no operator"),
        ("view", (X, 0), (2, 3, 16), "uint8", "bits"),
        ("view_as_complex", (X.reshape(12, 2),), (12,), "complex64", "complex"),
        ("linalg_norm", (Y, 2), (), "float32", "matrices"),
    ],
)
def test_what_is_not_computed_exactly_still_has_its_shape(op, arguments, shape, dtype, reason):
    called = call(op, *arguments)
    assert (called.shapes, called.dtypes) == ([shape], [dtype])
    assert reason in called.inexact


@pytest.mark.parametrize(
    ("op", "arguments", "count", "message"),
    [
        ("split", (X, 1, 2), 2, "into 2 parts of 1"),
        ("index", (X, [MASK[0]]), None, "a mask of 3×4 does not fit"),
        ("index", (Y, [ROWS, ROWS, ROWS]), None, "can't index"),
        ("select_scatter", (X, Y, 0, 2), None, "index 2 is outside"),
        ("slice_scatter", (X, X, 2, 1), None, "needs equal shapes"),
        ("unfold", (X, 2, 5, 1), None, "window of 5"),
        ("movedim", (X, [0, 0], [1, 2]), None, "can't move"),
    ],
)
def test_what_pytorch_refuses_gets_a_finding(op, arguments, count, message):
    (problem,) = call(op, *arguments, count=count).problems
    assert message in problem
