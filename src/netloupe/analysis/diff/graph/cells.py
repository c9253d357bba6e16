"""Recognising the arithmetic of an LSTM or GRU cell, and collecting its weights in the usual order of gates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.elements.moves import RESHAPES, Take, known_sizes
from netloupe.analysis.diff.graph.following import map_after
from netloupe.analysis.diff.graph.kernels import bias_vector, kernel_by_output
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, concatenated
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model.shape import element_count

_ADD, _SUB, _MUL = ops.Binary("add"), ops.Binary("sub"), ops.Binary("mul")
_SIGMOID, _TANH = ops.Activation("sigmoid"), ops.Activation("tanh")


class _Columns(NamedTuple):
    """One gate's columns in a vertex's result: as many as the cell is wide, from `start`. Rows are samples."""

    vertex: Vertex
    start: int = 0


class _Gate(NamedTuple):
    of_input: _Columns
    of_state: _Columns


class Cell(NamedTuple):
    kind: Literal["gru", "lstm"]
    gates: Sequence[_Gate]
    states: Sequence[Vertex]
    """The body's inputs for the hidden state and for an LSTM's cell state."""


def _require(condition: object) -> None:
    if not condition:
        raise IncomparableError


class CellReader:
    """Matches a loop's body against an LSTM or GRU cell. Its methods raise IncomparableError if it is neither."""

    def __init__(self, states: Mapping[Vertex, Operand]) -> None:
        """`states` maps each input of the loop's body that changes between steps to its next value."""
        self._states = states
        self.batch = self.width = 0
        self.step_input: Vertex | None = None
        """The slice that takes one step's rows of the projected input."""

    def read(self, result: Operand) -> Cell:
        """Recognises the cell that computes `result`, the next hidden state."""
        products = (reader for state in self._states for reader in state.readers if reader.kernel)
        product = next(products, None)
        if product is None:
            raise IncomparableError
        hidden, self.width = product.edges[0].source, self._matrix(product).sizes[1]
        self.batch = (element_count(hidden.outputs[0].shape) or 0) // self.width
        last = self._whole(result)
        cell = self._lstm(last, hidden) if last.op == _MUL else self._gru(last, hidden)
        _require(self._whole(self._states.get(hidden)) is last and set(cell.states) == set(self._states))
        for gate in cell.gates:
            _require(self._whole(gate.of_state.vertex.operands[0]) is hidden)
        slices = {gate.of_input.vertex for gate in cell.gates}
        self.step_input = slices.pop() if len(slices) == 1 else None
        return cell

    def _lstm(self, last: Vertex, hidden: Vertex) -> Cell:
        """Matches c = forget × c + input × tanh(…), and h = output × tanh(c)."""
        output, squashed = self._either_order(last, _MUL, _SIGMOID)
        (memory,) = self._operands(squashed, _TANH)
        terms = [self._either_order(term, _MUL, _SIGMOID) for term in self._operands(memory, _ADD)]
        (forget, state), (input_gate, candidate) = sorted(terms, key=lambda term: term[1].op == _TANH)
        _require(candidate.op == _TANH and self._whole(self._states.get(state)) is memory)
        return Cell("lstm", [self._gate(each) for each in (input_gate, output, forget, candidate)], [hidden, state])

    def _gru(self, last: Vertex, hidden: Vertex) -> Cell:
        """Matches n = tanh(… + reset × …), and h = n − update × (n − h)."""
        candidate, change = self._operands(last, _SUB)
        update, difference = self._either_order(change, _MUL, _SIGMOID)
        _require(self._operands(difference, _SUB) == [candidate, hidden])
        (total,) = self._operands(candidate, _TANH)
        _require(total.op == _ADD)
        gated, of_input = sorted(map(self._columns, total.operands), key=lambda each: each.vertex.op != _MUL)
        _require(gated.vertex.op == _MUL and self._size(gated.vertex) == self.batch * self.width)
        reset, of_state = sorted(map(self._columns, gated.vertex.operands), key=lambda each: each.vertex.op != _SIGMOID)
        _require(reset.vertex.op == _SIGMOID and self._size(reset.vertex) == self.batch * self.width)
        return Cell("gru", [self._gate(update), self._gate(reset.vertex), self._sum(of_input, of_state)], [hidden])

    def _gate(self, activation: Vertex) -> _Gate:
        total, start = self._columns(activation.operands[0])
        _require(total.op == _ADD)
        width = self._size(total) // self.batch
        terms = [self._columns(x, width) for x in total.operands]
        terms.sort(key=lambda term: term.vertex.kernel is not None)
        return self._sum(*(_Columns(term.vertex, term.start + start) for term in terms))

    def _sum(self, of_input: _Columns, of_state: _Columns) -> _Gate:
        op = of_input.vertex.op
        _require(isinstance(op, ops.OnnxOp) and op.name == "Slice" and isinstance(of_input.vertex.operands[0], Edge))
        _require(of_state.vertex.kernel and self._matrix(of_state.vertex).sizes[1] == self.width)
        return _Gate(of_input, of_state)

    def input_weights(self, cell: Cell, projected: Edge, steps: int) -> tuple[Edge, Constant, Constant]:
        """Undoes the input projection that was hoisted out of the loop: returns its input, kernel and both biases."""
        product = projected.source
        _require(all(isinstance(move.op, RESHAPES) for move in projected.moves) and not projected.roundings)
        _require(self._size(product) == steps * self.batch * self._matrix(product).sizes[0])
        parts = [_Columns(product, gate.of_input.start) for gate in cell.gates]
        biases = [self._bias(part) for part in (*parts, *(gate.of_state for gate in cell.gates))]
        return product.edges[0], self._kernel(parts), _for_one_direction(concatenated(biases, 0))

    def recurrent_kernel(self, cell: Cell) -> Constant:
        return self._kernel([gate.of_state for gate in cell.gates])

    def _kernel(self, parts: Sequence[_Columns]) -> Constant:
        return _for_one_direction(concatenated([self._rows(self._matrix(vertex), start) for vertex, start in parts], 0))

    def _bias(self, part: _Columns) -> Constant:
        return self._rows(bias_vector(part.vertex, self._matrix(part.vertex).sizes[0]), part.start)

    def _rows(self, weight: Constant, start: int) -> Constant:
        return weight.moved(Take(0, range(start, start + self.width)), (self.width, *weight.sizes[1:]))

    def _matrix(self, product: Vertex) -> Constant:
        """The kernel of a dense layer, as outputs × inputs."""
        _require(product.family == "dense" and product.kernel and product.kernel.size)
        return kernel_by_output(product)

    def _operands(self, vertex: Vertex, op: ops.Op) -> list[Vertex]:
        _require(vertex.op == op)
        return [self._whole(x) for x in vertex.operands]

    def _either_order(self, vertex: Vertex, op: ops.Op, first: ops.Op) -> tuple[Vertex, Vertex]:
        a, b = sorted(self._operands(vertex, op), key=lambda each: each.op != first)
        _require(a.op == first)
        return a, b

    def _whole(self, x: Operand) -> Vertex:
        """The vertex behind an operand, which must be that vertex's whole result, in order, and of the state's size."""
        vertex = self._columns(x).vertex
        _require(self._size(vertex) == self.batch * self.width)
        return vertex

    def _columns(self, x: Operand, width: int = 0) -> _Columns:
        """The columns of its source that an operand holds. There must be `width` of them, by default the cell's."""
        if not isinstance(x, Edge) or x.port or x.roundings or not (self.batch and x.source.outputs):
            raise IncomparableError
        shape, moves = known_sizes(x.source.outputs[0].shape), x.moves
        if shape is None and moves and isinstance(moves[0].op, RESHAPES):  # the source is a slice with computed bounds
            shape, moves = known_sizes(moves[0].after.shape), moves[1:]
        all_columns, rest = divmod(math.prod(shape or [0]), self.batch)
        taken = map_after(moves, ElementMap.identity(shape or ()))
        columns = range(taken.offset, taken.offset + (width or self.width))
        _require(not rest and columns.start >= 0 and columns.stop <= all_columns)
        expected = ElementMap.identity((self.batch, all_columns)).moved(Take(1, columns))
        _require(taken.flattened() == expected.flattened())
        return _Columns(x.source, columns.start)

    def _size(self, vertex: Vertex) -> int:
        if not vertex.outputs or (sizes := known_sizes(vertex.outputs[0].shape)) is None:
            raise IncomparableError
        return math.prod(sizes)


def _for_one_direction(weight: Constant) -> Constant:
    return weight.reshaped([1, *weight.sizes])
