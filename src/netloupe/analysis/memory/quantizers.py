"""What the layers of a QDQ graph read and write once a runtime has fused Dequantize → layer → Quantize.

The rules are conservative: a float value loses its buffer only if no layer can need its real numbers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.memory.integer_kernels import FLOAT, Role, role_of
from netloupe.model import Graph, Node, Value
from netloupe.model.dtypes import bit_width, is_integer
from netloupe.model.facts import Table
from netloupe.ops import Dequantize, Lowered

WIDEST_CODES = 16
"""Most bits in an operand of an integer kernel. Wider integers, such as sums, occur only as a constant bias."""
LONGEST_CHAIN = 4
"""Most clamps between a layer and its Quantize, and most moves between a weight's Dequantize and its layer."""


class Ports(NamedTuple):
    inputs: Sequence[Value]
    outputs: Sequence[Value]


def fused_ports(graph: Graph, table: Table[Lowered]) -> Mapping[Node, Ports]:
    """The values that each fused layer really reads and writes. Layers that run as written are left out."""
    if not table.fuses_quantizers:
        return {}
    distinct = {id(lowered): lowered for lowered in table.layers}
    if not any(isinstance(step.op, Dequantize) for lowered in distinct.values() for step in lowered.steps):
        return {}
    roles = {key: role_of(lowered) for key, lowered in distinct.items()}
    return _Fusion(graph, {node: roles[id(each)] for node, each in zip(graph.nodes, table.layers, strict=False)}).run()


class _Fusion:
    def __init__(self, graph: Graph, roles: Mapping[Node, Role]) -> None:
        self._graph, self._roles = graph, roles
        self._results = set(graph.outputs)
        self._codes: dict[Value, Value] = {}
        """For the output of each Dequantize, the codes that it reads."""
        self._ports: dict[Node, Ports] = {}

    def run(self) -> dict[Node, Ports]:
        for node, role in self._roles.items():
            if role.kind == "dequantize":
                self._note_codes(node, role)
            elif role.kind != "float" and node not in self._ports:
                self._fuse(node, role)
        for real in self._codes:
            if real.producer and real.consumers and real not in self._results and not self._is_still_read(real):
                self._ports[real.producer] = Ports(real.producer.inputs, ())
        return self._ports

    def _note_codes(self, node: Node, role: Role) -> None:
        (index,) = role.operands
        codes = node.inputs[index]
        is_narrow = codes.constant is not None or (bit_width(codes.dtype) or 64) <= WIDEST_CODES
        if is_narrow and len(node.outputs) == 1 and _has_fixed_scale(node, role):
            self._codes[node.outputs[0]] = codes

    def _is_still_read(self, value: Value) -> bool:
        return any(node not in self._ports or value in self._ports[node].inputs for node in value.consumers)

    def _fuse(self, node: Node, role: Role) -> None:
        if not all(self._has_codes(node.inputs[index]) for index in role.operands):
            return
        inputs = [self._codes.get(value, value) if i in role.operands else value for i, value in enumerate(node.inputs)]
        if role.kind == "quantize":  # requantises from one scale to another
            self._ports[node] = Ports(inputs, node.outputs)
            return
        outputs, absorbed = [], {}
        for value in node.outputs:
            if value.absent or is_integer(value.dtype):
                outputs.append(value)
            elif followers := self._path_to_quantizer(value):
                codes = followers[-1].outputs[0]
                outputs.append(codes)
                for follower in followers:
                    is_quantizer = self._roles[follower].kind == "quantize"
                    absorbed[follower] = Ports([codes], follower.outputs if is_quantizer else ())
            else:
                return
        self._ports.update(absorbed)
        self._ports[node] = Ports(inputs, outputs)

    def _has_codes(self, value: Value) -> bool:
        """Whether a value is a Dequantize's output, or a quantised weight, which may have been rearranged."""
        if value in self._codes:
            return True
        for _ in range(LONGEST_CHAIN):
            if value.constant is not None:
                return value.constant.quantization is not None
            role = self._roles.get(value.producer, FLOAT) if value.producer else FLOAT
            if value.producer is None or role.kind != "move" or len(role.operands) != 1:
                break
            value = value.producer.inputs[min(role.operands)]
            if value in self._codes:
                return self._is_weight(self._codes[value])
        return False

    def _is_weight(self, codes: Value) -> bool:
        """Whether codes are a weight: stored, or a Quantize of a constant, as after quantisation-aware training."""
        node = codes.producer
        is_quantized = node is not None and self._roles.get(node, FLOAT).kind == "quantize"
        sources = node.inputs if node and is_quantized else [codes]
        return all(value.absent or value.constant is not None for value in sources)

    def _path_to_quantizer(self, value: Value) -> list[Node]:
        """The clamps and Quantize layers that are a value's only use, with the first Quantize last. Else empty."""
        clamps: list[Node] = []
        while value not in self._results and value.consumers and len(clamps) <= LONGEST_CHAIN:
            first, *others = value.consumers
            role = self._roles.get(first, FLOAT)
            if len(role.operands) != 1 or len(first.outputs) != 1 or first.inputs[min(role.operands)] is not value:
                break
            if role.kind == "quantize" and _has_fixed_scale(first, role):
                are_copies = all(self._roles.get(other) == role and _is_same(first, other) for other in others)
                return [*clamps, *others, first] if are_copies else []
            if role.kind != "clamp" or others or not _has_fixed_scale(first, role):
                break
            clamps.append(first)
            value = first.outputs[0]
        return []


def _has_fixed_scale(node: Node, role: Role) -> bool:
    """Whether all that a layer reads besides its data is known before the run."""
    others = (value for index, value in enumerate(node.inputs) if index not in role.operands)
    return all(value.absent or value.constant is not None or value.fact.contents is not None for value in others)


def _is_same(one: Node, other: Node) -> bool:
    return one.op == other.op and one.attributes == other.attributes and list(one.inputs) == list(other.inputs)
