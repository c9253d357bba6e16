"""Checking the types that If, Loop, Scan, SequenceMap and function calls pass to and from their subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.checks.causes import Causes
from netloupe.formats.onnx.checks.operators import Use
from netloupe.formats.onnx.checks.results import Type, content_type, sequence_of
from netloupe.model.text import plural

_FIRST_SCAN_WITHOUT_BATCH = 9


class BodyCheck:
    """Checks one layer that has subgraphs."""

    def __init__(self, use: Use, causes: Causes, enter: Callable[[Body, Sequence[Type]], list[Type]]) -> None:
        """`enter` checks a subgraph, given the types of its parameters, and returns the types of its outputs."""
        self._use = use
        self._causes = causes
        self._enter = enter
        self._bodies = {name: body for name, body in use.node.subgraphs.items() if isinstance(body, Body)}

    def results(self, inputs: Sequence[Type]) -> list[Type]:
        """The types of the layer's outputs."""
        node = self._use.node
        rule = node.operator.rule if node.operator and node not in self._causes.refused else ""
        if rule == "if" and self._bodies.keys() == {"then_branch", "else_branch"}:
            return self._branches()
        if self._bodies.keys() == {"body"}:
            match rule:
                case "call":
                    return self._call(inputs)
                case "loop":
                    condition = "bool" if any(self._use.entry.inputs[1:2]) else None
                    return self._steps(["int64", condition, *inputs[2:]], is_loop=True)
                case "scan":
                    scanned = self._use.attributes.get("num_scan_inputs")
                    inputs = inputs[1:] if self._use.opset < _FIRST_SCAN_WITHOUT_BATCH else inputs
                    return self._steps(inputs, max(0, len(inputs) - scanned) if isinstance(scanned, int) else 0)
                case "sequence_map":
                    items = [content_type(each) or each for each in inputs]
                    return list(map(sequence_of, self._run("body", items, len(self._use.entry.outputs))))
        for body in self._bodies.values():
            self._enter(body, ())
        return []

    def _call(self, inputs: Sequence[Type]) -> list[Type]:
        """Check a function call, which may omit trailing inputs and outputs."""
        body, entry = self._bodies["body"], self._use.entry
        sides = ("input", entry.inputs, body.parameters), ("output", entry.outputs, body.outputs)
        for side, names, ports in sides:
            if len(names) > len(ports):
                self._miscount(f"has {plural(len(names), side)}, but its function has {len(ports)}", names, ports)
                break
        return self._enter(body, inputs)

    def _branches(self) -> list[Type]:
        count = len(self._use.entry.outputs)
        then, otherwise = (self._run(name, (), count) for name in ("then_branch", "else_branch"))
        for name, first, second in zip(self._use.entry.outputs, then, otherwise, strict=False):
            if first and second and first != second:
                self._mismatch(f"its branches give {first} and {second} for {name}", second, first)
        return [first or second for first, second in zip(then, otherwise, strict=False)]

    def _steps(self, arguments: Sequence[Type], state_count: int = 0, is_loop: bool = False) -> list[Type]:
        """Check the body of a Scan or Loop. A Loop's also takes a counter and a condition, and returns one first."""
        results = self._run("body", arguments, len(self._use.entry.outputs) + is_loop)
        carried = ["bool", *arguments[2:]] if is_loop else arguments[:state_count]
        for value, before, after in zip(self._bodies["body"].outputs, carried, results, strict=False):
            if before and after and before not in (after, f"optional({after})") and after != f"optional({before})":
                self._mismatch(
                    f"its body gives {value.name} as {after}, but the next step needs {before}", after, before
                )
        return results[is_loop:]

    def _run(self, name: str, arguments: Sequence[Type], output_count: int) -> list[Type]:
        body = self._bodies[name]
        if len(body.parameters) != len(arguments):
            cause = f"its {name} has {plural(len(body.parameters), 'input')}, but is given {len(arguments)}"
            self._miscount(cause, body.parameters, arguments)
            arguments = ()
        elif len(body.outputs) != output_count:
            cause = f"its {name} has {plural(len(body.outputs), 'output')}, but needs {output_count}"
            self._miscount(cause, body.outputs, range(output_count))
        return self._enter(body, arguments)

    def _miscount(self, message: str, actual: Sequence[object], expected: Sequence[object]) -> None:
        if self._use.node not in self._causes.refused:
            self._causes.add(self._use.error("port-count", message, {"value": len(actual), "expected": len(expected)}))

    def _mismatch(self, cause: str, actual: str, expected: str) -> None:
        if self._use.node not in self._causes.refused:
            details = {"value": actual, "expected": expected}
            self._causes.add(self._use.error("type-mismatch", f"{cause}. Cast one of them.", details))
