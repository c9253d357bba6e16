"""Matrix products, and the recurrent and attention layers that are made of them."""

from __future__ import annotations

from typing import Literal

from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.ops.dims import differs, per_group, product, total
from netloupe.ops.errors import ShapeError
from netloupe.ops.norms import weight_problem
from netloupe.ops.op import Inferred, Op
from netloupe.ops.pointwise import Activation
from netloupe.ops.shapes import broadcast, with_rank
from netloupe.ops.windows import bias_problem


def _better_known(first: Dim, second: Dim) -> Dim:
    """The better known of two dimensions that must be equal."""
    return first if isinstance(first, int) or second is None else second


class Dense(Op, frozen=True):
    """Multiplies the last axis by a matrix. The bias is a vector or a single number."""

    kernel_layout: Literal["oi", "io"] = "oi"

    def infer(self, x: Fact, kernel: Fact, bias: Fact | None = None) -> Inferred:
        if kernel.shape is not None and len(kernel.shape) != 2:
            details: Details = {"shape": kernel.shape, "value": len(kernel.shape), "expected": 2, "unit": "axes"}
            message = f"its weight is {format_shape(kernel.shape)}, but needs 2 axes"
            raise ShapeError(message, "weight-shape", details=details)
        outputs, features = with_rank(kernel.shape, 2)[:: 1 if self.kernel_layout == "oi" else -1]
        if x.shape is None:
            return Inferred([Fact(None, x.dtype)], None)
        if not x.shape:
            raise ShapeError("can't multiply a scalar by a matrix")
        problem = weight_problem("weight", features, x.shape[-1], "features") or bias_problem(bias, outputs)
        macs = None if problem else product((*x.shape[:-1], outputs, _better_known(features, x.shape[-1])))
        return Inferred([Fact((*x.shape[:-1], outputs), x.dtype)], macs, problem)


class ExpertDense(Op, frozen=True):
    """The dense layer of a mixture of experts: each row is multiplied by the matrices of the experts chosen for it.

    `choices` is rows × active, the kernel experts × outputs × inputs, and the bias experts × outputs. `x` is rows ×
    active × inputs or rows × 1 × inputs, and the result is rows × active × outputs.
    """

    def infer(self, x: Fact, kernel: Fact, bias: Fact | None, choices: Fact) -> Inferred:
        (rows, _, given), (chosen, active) = with_rank(x.shape, 3), with_rank(choices.shape, 2)
        experts, outputs, features = with_rank(kernel.shape, 3)
        if differs(rows, chosen):
            details: Details = {"value": chosen, "expected": rows}
            raise ShapeError(f"has experts chosen for {chosen} rows, but its input has {rows}", details=details)
        problem = weight_problem("weight", features, given, "features")
        problem = problem or bias_problem(bias, product((experts, outputs)))
        shape = _better_known(chosen, rows), active, outputs
        return Inferred([Fact(shape, x.dtype)], product((*shape, _better_known(features, given))), problem)


class MatMul(Op, frozen=True):
    """NumPy's `matmul`. The last two axes of either operand may be transposed first."""

    transposes_left: bool = False
    transposes_right: bool = False

    def infer(self, left: Fact, right: Fact) -> Inferred:
        if left.shape is None or right.shape is None:
            return Inferred([Fact(None, left.dtype)], None)
        if not left.shape or not right.shape:
            raise ShapeError("can't take the matrix product of a scalar")
        a, b = _swapped(left.shape, self.transposes_left), _swapped(right.shape, self.transposes_right)
        inner_a, inner_b = a[-1], b[-2] if len(b) > 1 else b[0]
        if differs(inner_a, inner_b):
            details: Details = {"shape": a, "other_shape": b, "value": inner_a, "expected": inner_b}
            message = f"can't multiply {format_shape(a)} by {format_shape(b)}: {inner_a} is not {inner_b}"
            raise ShapeError(message, details=details)
        shape = (*(broadcast([a[:-2], b[:-2]]) or ()), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
        return Inferred([Fact(shape, left.dtype)], product((*shape, _better_known(inner_a, inner_b))))


def _swapped(shape: Shape, transposes: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if transposes and len(shape) > 1 else shape


class Einsum(Op, frozen=True):
    """ONNX's Einsum. With more than two operands its MACs are unknown, since they depend on the contraction order."""

    equation: str

    def infer(self, *inputs: Fact) -> Inferred:
        terms, arrow, result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        if terms.count(",") + 1 != len(inputs):
            details: Details = {"value": len(inputs), "expected": terms.count(",") + 1, "unit": "inputs"}
            message = f"the equation {self.equation} does not fit {len(inputs)} inputs"
            raise ShapeError(message, "port-count", details=details)
        sizes: dict[str, Shape] = {}
        for term, fact in zip(terms.split(","), inputs, strict=True):
            if fact.shape is None:
                return Inferred([Fact(None, inputs[0].dtype)], None if len(inputs) > 1 else 0)
            spare = len(fact.shape) - len(term.replace(".", ""))
            if spare < 0 or (spare and "." not in term):
                details = {"shape": fact.shape}
                raise ShapeError(f"the term {term} does not fit {format_shape(fact.shape)}", details=details)
            position = 0
            for letter in term:
                width = spare if letter == "." else 1
                sizes[letter] = broadcast([sizes.get(letter, ()), fact.shape[position : position + width]]) or ()
                position += width
        if not arrow:
            result = "".join(sorted(letter for letter in sizes if letter == "." or terms.count(letter) == 1))
        if not set(result) <= {*sizes, "."}:
            raise ShapeError(f"the equation {self.equation} has an output axis that no input has", "invalid-attribute")
        macs = {1: 0, 2: product(dim for dims in sizes.values() for dim in dims)}.get(len(inputs))
        return Inferred([Fact(tuple(dim for letter in result for dim in sizes.get(letter, ())), inputs[0].dtype)], macs)


GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class Recurrent(Op, frozen=True):
    """ONNX's RNN, GRU or LSTM, with its inputs, outputs and order of gates (z r h; i o f c).

    The input is steps × batch × features, and the result steps × directions × batch × width. The last hidden
    state and an LSTM's last cell state follow.
    Beyond ONNX, an LSTM may clip, project and normalise, as TensorFlow's does.
    """

    cell: Literal["rnn", "gru", "lstm"]
    hidden_size: Dim
    direction: Literal["forward", "reverse", "bidirectional"] = "forward"
    activations: tuple[Activation, ...] = ()
    """The activations of one direction, in ONNX's order. Empty for the usual sigmoid and tanh."""
    clip: float | None = None
    linear_before_reset: bool = False
    couples_input_and_forget: bool = False
    cell_clip: float | None = None
    """The bound on an LSTM's cell state, whereas `clip` bounds the inputs of the activations."""
    projection_clip: float | None = None
    norm_epsilon: float = 0.0

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def infer(
        self,
        x: Fact,
        kernel: Fact,
        recurrence: Fact,
        bias: Fact | None = None,
        lengths: Fact | None = None,
        initial_hidden: Fact | None = None,
        initial_cell: Fact | None = None,
        peepholes: Fact | None = None,
        projection: Fact | None = None,
        projection_bias: Fact | None = None,
        norms: Fact | None = None,
    ) -> Inferred:
        """`projection` is directions × width × hidden_size, and its bias directions × width.

        With `norms`, of directions × 4 hidden_size, each gate's sum is layer-normalised and scaled by them before its
        bias is added.
        """
        steps, batch, features = with_rank(x.shape, 3)
        taken, rows = with_rank(kernel.shape, 3)[2], product((GATES[self.cell], self.hidden_size))
        width = with_rank(projection.shape, 3)[1] if projection else self.hidden_size
        problem = weight_problem("weight", taken, features, "features")
        for name, matrix, columns in (("weight", kernel, taken), ("recurrent weight", recurrence, width)):
            needed = (self.directions, rows, columns)
            if not problem and any(map(differs, with_rank(matrix.shape, 3), needed)):
                sizes = f"{format_shape(matrix.shape)}, but the layer needs {format_shape(needed)}"
                details: Details = {"tensor": name, "shape": matrix.shape, "expected_shape": needed}
                problem = ShapeError(f"its {name} is {sizes}", "weight-shape", details=details)
        projected = product((width, self.hidden_size)) if projection else 0
        each_step = total((product((rows, total((_better_known(taken, features), width)))), projected))
        shapes = [(steps, self.directions, batch, width), (self.directions, batch, width)]
        outputs = [Fact(shape, x.dtype) for shape in shapes]
        if self.cell == "lstm":
            outputs.append(Fact((self.directions, batch, self.hidden_size), x.dtype))
        return Inferred(outputs, None if problem else product((steps, batch, self.directions, each_step)), problem)


class Attention(Op, frozen=True):
    """softmax(query × keyᵀ × scale + mask) × value, where each input is … × heads × steps × width.

    Keys and values may have fewer heads, each shared by consecutive query heads. A boolean mask is true where a query
    may attend to a key, and a query with all keys masked gives zeros.

    Query i has the position of key `start` + i, as it does after a cache. A sink is an extra score in the softmax that
    has no value. `start` and the sinks are broadcast against the scores. The MACs are those of the full products,
    whatever is masked.
    """

    scale: float | None = None
    """By default 1 / sqrt(width)."""
    is_causal: bool = False
    """Whether a query attends to no key after its own position."""
    softcap: float = 0.0
    window: int | None = None
    """The sliding window: how many keys a query attends to, up to and including its own position."""
    zeroes_empty_rows: bool = False
    """Whether a query with all keys masked gives zeros even if the mask is not boolean."""

    def infer(
        self,
        query: Fact,
        key: Fact,
        value: Fact,
        mask: Fact | None = None,
        start: Fact | None = None,
        sinks: Fact | None = None,
    ) -> Inferred:
        rank = len(query.shape or key.shape or value.shape or ())
        if not rank:
            return Inferred([Fact(None, query.dtype)], None)
        if rank < 2:
            raise ShapeError("needs queries with steps and a width")
        q, k, v = (with_rank(fact.shape, rank) for fact in (query, key, value))
        if differs(q[-1], k[-1]) or differs(k[-2], v[-2]):
            details: Details = {"shape": k, "other_shape": q}
            raise ShapeError(f"the keys {format_shape(k)} do not fit the queries or the values", details=details)
        if rank > 2 and (heads := element_count(k[-3:-2])) is not None:
            per_group(q[-3], heads, "heads")
        macs = product((*q[:-1], _better_known(k[-2], v[-2]), total((_better_known(q[-1], k[-1]), v[-1]))))
        return Inferred([Fact((*q[:-1], v[-1]), query.dtype)], macs)
