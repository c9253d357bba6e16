"""Writing operations as ONNX nodes. An operation on constants alone is folded, lazily, when the file is written."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np
import onnx_ir as ir

from netloupe.convert.element_types import check_types
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.names import Names
from netloupe.convert.nodes import NodeWriter
from netloupe.convert.operands import PLAIN, Arrangement, Computed, Const, Operand, onnx_type
from netloupe.errors import ModelError
from netloupe.model import Dim, Fact
from netloupe.model.dtypes import numpy_dtype
from netloupe.model.shape import element_count
from netloupe.ops import (
    Binary,
    Cast,
    Dequantize,
    GatherElements,
    Op,
    Quantize,
    ReadState,
    Reshape,
    ShapeError,
    WriteState,
)
from netloupe.ops.control import Control
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

F = TypeVar("F", bound=Callable[..., Any])

_MAX_FOLDED_COST = 256
_MAX_FOLDED_GROWTH = 2**16
"""Most elements by which a folded constant may be larger than its inputs together."""
_NEVER_FOLDED = (Control, Dequantize, Quantize, ReadState, WriteState)
_FOLDING_OPSET = 21


class Written(NamedTuple):
    """An output that an emit function has written."""

    value: ir.Value
    arrangement: Arrangement = PLAIN


Result = Written | Operand
"""What an emit function returns for an output: a value that it wrote, or an operand from other operations."""


class Emits(dict[type[Op], Callable[..., Result | Sequence[Result]]]):
    """Emit functions by class of operation. Each takes the emitter, the operation, and the operands."""

    def __call__(self, *classes: type[Op]) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.update(dict.fromkeys(classes, function))
            return function

        return register


class Scope(Protocol):
    """The layer that is being converted, for the operations that reach beyond their operands."""

    def run_body(
        self, emitter: Emitter, name: str, operands: Sequence[Operand | None], is_setup: bool = False
    ) -> list[Operand]: ...

    def read_state(self, emitter: Emitter, name: str, fact: Fact) -> Operand: ...

    def write_state(self, emitter: Emitter, name: str, x: Operand, is_setup: bool = False) -> None: ...


class Emitter(NodeWriter):
    def __init__(
        self,
        emits: Mapping[type[Op], Callable[..., Any]],
        opset: int,
        value_names: Names,
        node_names: Names,
        outer: Emitter | None = None,
    ) -> None:
        super().__init__(opset, value_names, node_names, outer)
        self._emits = emits
        self.is_outermost = outer is None
        self.scope: Scope | None = outer.scope if outer else None
        self.widens_bfloat16: bool = outer.widens_bfloat16 if outer else False
        """Whether to compute bfloat16 in float32 and round each result, as CPUs do. ONNX Runtime has no other way."""

    def for_subgraph(self) -> Emitter:
        return Emitter(self._emits, self.opset, self.value_names, self.node_names, self)

    def apply(self, op: Op, *operands: Operand | None) -> Operand:
        """Write an operation, and return its first output."""
        return self.apply_all(op, *operands)[0]

    def binary(self, function: BinaryFunction, left: Operand | float, right: Operand | float) -> Operand:
        """Write an element-wise binary operation. Either operand may be a number, which takes the other's type."""
        dtype = next(x.dtype for x in (left, right) if isinstance(x, Operand))
        return self.apply(
            Binary(function), *(x if isinstance(x, Operand) else Const.of(x, dtype) for x in (left, right))
        )

    def reshaped(self, x: Operand, shape: Sequence[Dim]) -> Operand:
        return x if x.fact.shape == tuple(shape) else self.apply(Reshape(tuple(shape)), x)

    def facts_of(self, op: Op, *operands: Operand | None) -> Sequence[Fact]:
        try:
            return op.infer(*(x.fact if x else None for x in operands)).outputs
        except ShapeError as error:
            raise NotConvertibleError(f"it {error}") from None

    def apply_all(self, op: Op, *operands: Operand | None) -> list[Operand]:
        facts = self.facts_of(op, *operands)
        constants = [x for x in operands if isinstance(x, Const)]
        is_constant = constants and len(constants) == sum(x is not None for x in operands)
        if (
            is_constant
            and not isinstance(op, _NEVER_FOLDED)
            and (folded := self._folded(op, operands, constants, facts))
        ):
            return folded
        if self.widens_bfloat16 and not isinstance(op, (Cast, *_NEVER_FOLDED)) and any(map(_is_bfloat16, operands)):
            return self._in_float32(op, operands, facts)
        return self._emit(op, operands, facts)

    def _in_float32(self, op: Op, operands: Sequence[Operand | None], facts: Sequence[Fact]) -> list[Operand]:
        wide = [self.apply(Cast("float32"), x) if _is_bfloat16(x) else x for x in operands]
        wide_facts = [like(fact, "float32") if fact.dtype == "bfloat16" else fact for fact in facts]
        results = zip(self._emit(op, wide, wide_facts), facts, strict=True)
        return [self.apply(Cast("bfloat16"), x) if fact.dtype == "bfloat16" else x for x, fact in results]

    def _emit(self, op: Op, operands: Sequence[Operand | None], facts: Sequence[Fact]) -> list[Operand]:
        emit = self._emits.get(type(op))
        if emit is None:
            raise NotConvertibleError("only its shapes are known, not what it computes")
        first = len(self.nodes)
        made = emit(self, op, *operands)
        results = [made] if isinstance(made, Written | Operand) else made
        outputs = [
            Computed(fact, *result) if isinstance(result, Written) else result
            for result, fact in zip(results, facts, strict=True)
        ]
        if not isinstance(op, Control):  # the layers of its bodies have been checked one by one
            unquantized = [x for x in (*operands, *outputs) if x and not x.codes]
            dtypes = {
                x.value if isinstance(x, Computed) else self.initializers.get(x): x.fact.dtype for x in unquantized
            }
            for node in self.nodes[first:]:
                check_types(node, dtypes, self.opset)
        return outputs

    def _folded(
        self, op: Op, operands: Sequence[Operand | None], constants: Sequence[Const], facts: Sequence[Fact]
    ) -> list[Operand] | None:
        """Fold an operation on constants. `None` leaves it to the emit function, as for large or
        quantised constants.
        """
        sizes, cost = [element_count(fact.shape) for fact in facts], 1 + sum(const.cost for const in constants)
        allowed = _MAX_FOLDED_GROWTH + sum(math.prod(const.sizes) for const in constants)
        if None in sizes or sum(filter(None, sizes)) > allowed or cost > _MAX_FOLDED_COST:
            return None
        if any(const.codes for const in constants) or getattr(self._emits.get(type(op)), "moves_constants", False):
            return None
        if isinstance(op, GatherElements):  # older releases of ONNX's reference get it wrong
            return None
        largest = max(constants, key=lambda const: (bool(const.name), math.prod(const.sizes)))
        key = op, *operands
        if (key, 0) not in largest.derived:
            compute = self._computation(op, operands, facts)
            for index, fact in enumerate(facts):
                load = functools.partial(compute, index)
                largest.derived[key, index] = Const(Fact(fact.shape, fact.dtype), load, largest.name, cost)
        return [largest.derived[key, index] for index in range(len(facts))]

    def _computation(self, op: Op, operands: Sequence[Operand | None], facts: Sequence[Fact]) -> Callable[[int], Array]:
        """A function that computes an output of the operation, by running its ONNX nodes in ONNX's
        reference evaluator.
        """
        scratch = Emitter(self._emits, max(self.opset, _FOLDING_OPSET), Names(), Names())
        constants = {f"input{index}": x for index, x in enumerate(operands) if isinstance(x, Const)}
        inputs = {name: ir.Value(name=name, type=ir.TensorType(onnx_type(x.dtype))) for name, x in constants.items()}
        stand_ins = [Computed(x.fact, inputs[f"input{index}"]) if x else None for index, x in enumerate(operands)]
        outputs = [scratch.node("Identity", scratch.read(x)) for x in scratch._emit(op, stand_ins, facts)]
        graph, layer_name = scratch.graph("constant", list(inputs.values()), outputs), self.layer_name

        def compute(index: int) -> Array:
            from onnx.reference import ReferenceEvaluator

            proto: Any = ir.to_proto(ir.Model(graph, ir_version=10))
            arrays = {name: x.load() for name, x in constants.items()}
            try:
                with np.errstate(all="ignore"):
                    results: Any = ReferenceEvaluator(proto).run(None, arrays)
            except (IndexError, TypeError, ValueError) as error:  # such as a stored index that is outside its axis
                raise ModelError(f"{layer_name}: can't be computed from its constants: {error!s:.200}") from None
            return np.asarray(results[index], numpy_dtype(facts[index].dtype or "float32"))

        return compute

    def graph(self, name: str, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]) -> ir.Graph:
        """The ONNX graph of all nodes written so far."""
        initializers = list(dict.fromkeys(self.initializers.values())) if self.is_outermost else []
        imports = {"": self.opset} if self.is_outermost else None
        return ir.Graph(inputs, outputs, nodes=self.nodes, initializers=initializers, opset_imports=imports, name=name)


def _is_bfloat16(x: Operand | None) -> bool:
    return x is not None and x.fact.dtype == "bfloat16"


def moves_constants(function: F) -> F:
    """Mark an emit function that handles constant operands itself, so that its operation is not folded."""
    function.moves_constants = True  # type: ignore[attr-defined]
    return function


def arrangement_of(x: Operand) -> Arrangement:
    return x.arrangement if isinstance(x, Computed) else PLAIN


def leading_arrangement(operands: Sequence[Operand], rank: int) -> Arrangement:
    """The arrangement in which to combine operands of this rank: that of the first one whose axes are reordered."""
    own = [x.arrangement for x in operands if isinstance(x, Computed) and x.rank == rank]
    return next((each for each in own if each.order), Arrangement(None, any(each.batched for each in own)))
