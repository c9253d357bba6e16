"""Writing ONNX nodes: their constants, the order of their operands' axes, and sizes that are known only at run time."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from netloupe.convert.errors import NotConvertibleError, OpsetTooOldError
from netloupe.convert.names import Names
from netloupe.convert.operands import CODE_OPSETS, PLAIN, Arrangement, Codes, Computed, Const, Operand, onnx_type
from netloupe.inference.engine import INVENTED_SYMBOL
from netloupe.model import Dim, Fact
from netloupe.ops import expressions

_MAX_SHARED_ELEMENTS = 8


class NodeWriter:
    """Writes the nodes of one ONNX graph. A subgraph's writer can use the values and constants of the outer ones."""

    def __init__(self, opset: int, value_names: Names, node_names: Names, outer: NodeWriter | None = None) -> None:
        self.opset = opset
        self.value_names = value_names
        self.node_names = node_names
        self.nodes: list[ir.Node] = []
        self.size_arithmetic: set[ir.Node] = set()
        self.initializers: dict[Hashable, ir.Value] = outer.initializers if outer else {}
        self.layer_name: str = outer.layer_name if outer else ""
        """The prefix of generated names."""
        self._made: ChainMap[Hashable, ir.Value] = outer._made.new_child() if outer else ChainMap()
        self._size_sources: ChainMap[str, tuple[ir.Value, int]] = (
            outer._size_sources.new_child() if outer else ChainMap()
        )

    def require(self, opset: int, what: str) -> None:
        if self.opset < opset:
            raise OpsetTooOldError(what, opset)

    def node(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        """Write a node with one output, and return that output. Attributes that are `None` are left out."""
        return self.node_outputs(op_type, inputs, 1, attributes)[0]

    def node_outputs(
        self, op_type: str, inputs: Sequence[ir.Value | None], count: int, attributes: dict[str, Any], domain: str = ""
    ) -> Sequence[ir.Value]:
        present = list(inputs)
        while present and present[-1] is None:
            present.pop()
        stem = f"{self.layer_name}/{op_type}"
        node = ir.Node(domain, op_type, present, ir.convenience.convert_attributes(attributes), num_outputs=count)
        node.name = self.node_names.invent(stem)
        for value in node.outputs:
            value.name = self.value_names.invent(stem)
        self.nodes.append(node)
        return node.outputs

    def literal(self, values: object, dtype: str = "int64") -> ir.Value:
        """A constant for a number or a short list, such as axes. Equal constants are written once."""
        const = Const.of(values, dtype)
        array = const.load()
        return self._initializer(
            const, (dtype, array.shape, array.tobytes()) if array.size <= _MAX_SHARED_ELEMENTS else const
        )

    def _initializer(self, const: Const, key: Hashable) -> ir.Value:
        if key not in self.initializers:
            name = (
                self.value_names.claim(const.name)
                if const.name
                else self.value_names.invent(f"{self.layer_name}/constant")
            )
            dtype, shape = onnx_type(const.codes.dtype if const.codes else const.dtype), ir.Shape(const.sizes)
            tensor = ir.LazyTensor(functools.partial(_loaded, const, dtype), dtype, shape, name=name)
            self.initializers[key] = ir.Value(name=name, shape=shape, type=ir.TensorType(dtype), const_value=tensor)
        return self.initializers[key]

    def read(self, x: Operand, arrangement: Arrangement = PLAIN) -> ir.Value:
        """The ONNX value of an operand, dequantised and with its axes in this arrangement."""
        if isinstance(x, Const) and arrangement != PLAIN:
            turned = x.transposed(arrangement.axes(x.rank))
            if (placed := turned.reshaped((1,) * arrangement.batched + turned.sizes)) is not None:
                return self.read(placed)
            x = Computed(x.fact, self.read(x))
        stored = self.stored(x, arrangement)
        if x.codes is None:
            return stored
        if (key := ("real", stored, id(x.codes.scale))) not in self._made:
            self._made[key] = self.requantized("DequantizeLinear", stored, x.codes, x, arrangement)
        return self._made[key]

    def optional(self, x: Operand | None) -> ir.Value | None:
        return self.read(x) if x else None

    def stored(self, x: Operand, arrangement: Arrangement = PLAIN) -> ir.Value:
        """Like `read`, but a quantised operand is not dequantised."""
        if isinstance(x, Const):
            if arrangement == PLAIN:
                return self._initializer(x, x)
            x = Computed(x.fact, self._initializer(x, x))
        assert isinstance(x, Computed)
        if arrangement == x.arrangement:
            return x.value
        if (key := (x.value, x.arrangement, arrangement)) not in self._made:
            value = self._made[key] = self._rearranged(x, arrangement)
            if x.deferred_names and arrangement.order is None and (node := value.producer()):
                node.name, value.name = (
                    self.node_names.claim(x.deferred_names[0]),
                    self.value_names.claim(x.deferred_names[1]),
                )
        return self._made[key]

    def _rearranged(self, x: Computed, wanted: Arrangement) -> ir.Value:
        value, own = x.value, x.arrangement
        if own.order == wanted.order:
            return self.node("Unsqueeze" if wanted.batched else "Squeeze", value, self.literal([0]))
        before, after = own.axes(x.rank), wanted.axes(x.rank)
        only_ones_move = [a for a in before if x.shape[a] != 1] == [a for a in after if x.shape[a] != 1]
        if only_ones_move and sum(not isinstance(dim, int) for dim in x.shape) < 2 and 0 not in x.shape:
            if own.placed(x.shape) == wanted.placed(x.shape):
                return self.node("Identity", value) if x.deferred_names else value
            return self.reshape(value, own.placed(x.shape), wanted.placed(x.shape))
        if own.batched != wanted.batched:
            value = self.node("Unsqueeze" if wanted.batched else "Squeeze", value, self.literal([0]))
        order = [0] * wanted.batched + [wanted.batched + before.index(axis) for axis in after]
        return self.node("Transpose", value, perm=order)

    def requantized(
        self, op_type: str, value: ir.Value, codes: Codes, x: Operand, arrangement: Arrangement
    ) -> ir.Value:
        """A QuantizeLinear or a DequantizeLinear of `value`, which is `x` in this arrangement."""
        self.require(21 if codes.block_size else CODE_OPSETS[codes.dtype], f"quantising to {codes.dtype} in this way")
        if (key := ("scales", id(codes.scale))) not in self.initializers:
            stem = x.name if isinstance(x, Const) and x.name else self.layer_name
            for part, array, dtype in (
                ("scales", codes.scale, "float32"),
                ("zero_points", codes.zero_point, codes.dtype),
            ):
                const = Const(Fact(array.shape, dtype), functools.partial(np.asarray, array), f"{stem}/{part[:-1]}")
                self._initializer(const, (part, id(codes.scale)))
            self.initializers[key].meta["codes"] = codes  # keeps the arrays alive, so the ids in the keys stay unique
        axis = None if codes.axis is None else arrangement.position(codes.axis, x.rank)
        scale, zero_point = self.initializers[key], self.initializers["zero_points", id(codes.scale)]
        return self.node(op_type, value, scale, zero_point, axis=axis, block_size=codes.block_size or None)

    def reshape(self, value: ir.Value, before: Sequence[Dim], after: Sequence[Dim]) -> ir.Value:
        """Write a reshape. The target shape is a constant wherever ONNX's 0 and -1 can stand for the symbolic sizes."""
        if len(after) == 2 and len(before) > 2 and after[0] == before[0] is not None:
            return self.node("Flatten", value, axis=1)
        if 0 in after:
            self.require(14, "reshaping an empty tensor")
            return self.node("Reshape", value, self.sizes(after), allowzero=1)
        target = [0 if isinstance(dim, str) and [dim] == before[i : i + 1] else dim for i, dim in enumerate(after)]
        if free := [index for index, dim in enumerate(target) if not isinstance(dim, int)]:
            target[next((index for index in free if target[index] is None), free[-1])] = -1
        return self.node("Reshape", value, self.sizes(target))

    @staticmethod
    def describe(value: ir.Value, fact: Fact, arrangement: Arrangement = PLAIN) -> None:
        """State a value's type and shape in the file. Symbols that inference has made up are left out."""
        if fact.dtype == "sequence":
            return
        value.dtype = onnx_type(fact.dtype)
        if fact.shape is not None:
            dims = arrangement.placed(fact.shape)
            value.shape = ir.Shape([None if isinstance(dim, str) and INVENTED_SYMBOL in dim else dim for dim in dims])

    def note_sizes(self, x: Operand) -> None:
        """Remember a value as the place from which its symbolic sizes can be read at run time."""
        if isinstance(x, Computed):
            for axis, dim in enumerate(x.fact.shape or ()):
                if isinstance(dim, str) and dim not in self._size_sources:
                    self._size_sources[dim] = x.value, x.arrangement.position(axis, x.rank)

    def sizes(self, dims: Sequence[Dim]) -> ir.Value:
        """The dimensions as an int64 vector, which is computed at run time if they have symbols."""
        if all(isinstance(dim, int) for dim in dims):
            return self.literal(list(dims))
        first = len(self.nodes)
        parts = [self._size(dim) for dim in dims]
        vector = parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=0)
        self.size_arithmetic.update(self.nodes[first:])
        return vector

    def _size(self, dim: Dim) -> ir.Value:
        if isinstance(dim, int):
            return self.literal([dim])
        if dim is None:
            raise NotConvertibleError("it needs a size that is not known")
        if (key := ("size", dim)) not in self._made:
            if dim in self._size_sources:
                value, axis = self._size_sources[dim]
                self._made[key] = self.node("Gather", self.node("Shape", value), self.literal([axis]))
            else:
                self._made[key] = self._evaluate(expressions.parse(dim), dim)
        return self._made[key]

    def _evaluate(self, polynomial: expressions.Polynomial | None, text: str) -> ir.Value:
        terms = []
        for term, number in (polynomial or {}).items():
            factors = [self._factor(factor) for factor in term] + [self.literal([number])] * (number != 1 or not term)
            terms.append(functools.reduce(functools.partial(self.node, "Mul"), factors))
        if not terms:
            raise NotConvertibleError(f"it needs the size {text:.60}, which no earlier value has")
        return functools.reduce(functools.partial(self.node, "Add"), terms)

    def _factor(self, factor: str) -> ir.Value:
        if division := expressions.as_floor_division(factor):
            # The dividend is never negative, so ONNX's division rounds it down.
            return self.node("Div", self._evaluate(division.dividend, factor), self.literal([division.divisor]))
        name = expressions.symbol_name(factor)
        return self._size(name) if name in self._size_sources else self._evaluate(None, name)


def _loaded(const: Const, dtype: ir.DataType) -> ir.TensorProtocol:
    array = const.load()
    if dtype == ir.DataType.STRING:
        return ir.StringTensor(np.char.encode(array.astype(str), "utf-8"))
    return ir.Tensor(np.asarray(array, order="C"), dtype)
