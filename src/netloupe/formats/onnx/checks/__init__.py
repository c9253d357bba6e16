"""What ONNX Runtime refuses to load, or always fails to run. Only `check` imports this, since it needs `onnx`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence

from msgspec.structs import replace

from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.checks.bodies import BodyCheck
from netloupe.formats.onnx.checks.causes import Causes
from netloupe.formats.onnx.checks.element_types import Types
from netloupe.formats.onnx.checks.operators import OperatorCheck, Use
from netloupe.formats.onnx.checks.results import Type, listed_type
from netloupe.formats.onnx.checks.scales import scale_findings
from netloupe.formats.onnx.checks.settings import setting_findings
from netloupe.formats.onnx.checks.signatures import Signatures
from netloupe.formats.onnx.checks.versions import Versions
from netloupe.formats.onnx.graphs import bound_attributes
from netloupe.formats.onnx.types import UNKNOWN_TYPE
from netloupe.inference.causes import merged
from netloupe.model import Finding, Graph, Node, Severity, Value


def refusals(graph: Graph, explained: set[Node | None]) -> list[Finding]:
    """One finding for each cause of refusal in a graph and its subgraphs. `explained` layers already have an error."""
    if not isinstance(graph, Body):
        return []
    walk = _Walk(graph, explained)
    if graph.context:
        walk.check_untyped(graph)
    walk.visit(graph, (), None)
    explained |= walk.causes.refused | walk.downstream_of_bad_scales
    return list(map(merged, walk.causes.findings.values()))


class _Walk:
    def __init__(self, root: Body, explained: Container[Node | None]) -> None:
        self.causes = Causes(explained)
        self.downstream_of_bad_scales: set[Node] = set()
        """The layers whose shapes derive from mismatched scales. Their shape errors only repeat that fault."""
        self._signatures = Signatures()
        self._operators = OperatorCheck(self._signatures, self.causes)
        self._versions = Versions(root.origin.header)
        for finding in self._versions.findings():
            self.causes.add(finding)

    def visit(self, graph: Body, arguments: Sequence[Type], outer: Types | None) -> list[Type]:
        """Check a graph, given the types that its parent layer passes in. Returns the types of its outputs."""
        origin = graph.origin
        types = self._start(graph, arguments, outer)
        entries = dict(zip(origin.nodes, origin.definition.nodes, strict=True))
        self._check_names(graph)
        for node in graph.nodes:
            entry = entries[node]
            if types.left_out:
                entry = replace(entry, inputs=["" if name in types.left_out else name for name in entry.inputs])
            opset = self._versions.opset(entry.domain, origin.function_opsets)
            attributes = bound_attributes(entry, origin.bindings) if entry.attributes else {}
            self._visit_layer(graph, Use(node, entry, attributes, opset or 0), types)
        return types.of(origin.definition.outputs)

    def _start(self, graph: Body, arguments: Sequence[Type], outer: Types | None) -> Types:
        """The types of a graph's inputs, initializers and captured values."""
        definition = graph.origin.definition
        types, severity = Types(definition, self._signatures, self.causes), _stated_type_severity(graph)
        for _, value in graph.captures:
            types.known[value.name] = outer.known.get(value.name) if outer else value.stored_dtype
            types.doubted.update({value.name} & outer.doubted if outer else ())
            types.left_out.update({value.name} & outer.left_out if outer else ())
        if outer and graph.parent and not _is_subgraph(graph):
            passed = graph.parent.inputs[: graph.argument_count]
            pairs = zip(graph.parameters, passed, strict=False)
            given_names = {inner.name for inner, value in pairs if value.name and value.name not in outer.left_out}
            types.left_out.update(value.name for value in graph.parameters if value.name not in given_names)
        is_doubted = bool(outer and graph.parent and any(v.name in outer.doubted for v in graph.parent.inputs))
        for index, value in enumerate(graph.parameters):
            given = arguments[index] if index < len(arguments) else None
            if given is None and is_doubted:
                types.doubted.add(value.name)
            else:
                types.define(value.name, given, graph.parent, severity, "the subgraph is given")
        inputs, stored = set(definition.inputs), {tensor.name for tensor in definition.initializers}
        values = (*(value for node in graph.nodes for value in node.inputs), *graph.outputs)
        for name, value in {value.name: value for value in values if value.name in stored}.items():
            reader = value.consumers[0] if value.consumers else None
            severity = "error" if name in inputs else "warning"
            types.define(name, _stored_type(graph, value), reader, severity, "its initializer is")
        return types

    def check_untyped(self, graph: Body) -> None:
        """Report missing types. The main graph's inputs need one; other values may omit theirs, but not in part."""
        stated = graph.origin.definition.types
        values = (*graph.parameters, *(value for node in graph.nodes for value in node.outputs if not value.constant))
        untyped = (v for v in values if v.name in stated and stated[v.name].container == UNKNOWN_TYPE)
        if value := next((v for v in graph.parameters if not v.stored_dtype), None) or next(untyped, None):
            message = f"the file gives {value.name} no element type, or one that does not exist. State its type."
            self.causes.add(Finding("error", "type-mismatch", message, None, {"tensor": value.name}))

    def _visit_layer(self, graph: Body, use: Use, types: Types) -> None:
        node, refused = use.node, self.causes.refused
        self._check_import(graph, use)
        checks_constants = _is_subgraph(graph) and graph.origin.function_opsets is None
        signature = self._operators.check(use, checks_constants) if use.opset and node.kind != "call" else None
        if signature is None and node not in refused:
            self._operators.check_by_catalog(use)
        results: Sequence[Type] = ()
        severity = _stated_type_severity(graph)
        if node.kind == "constant" and node.op == "Constant" and node.outputs:
            results, severity = [listed_type(use, "value_") or _stored_type(graph, node.outputs[0])], "warning"
        elif signature and node not in refused:
            results = types.results(use, signature)
            for finding in setting_findings(use, signature, types.of(use.entry.inputs)) if node not in refused else ():
                self.causes.add(finding)
        if node.subgraphs:
            check = BodyCheck(use, self.causes, lambda body, arguments: self.visit(body, arguments, types))
            results = check.results(types.of(use.entry.inputs))
        types.write(use, results, severity)
        if signature and node not in refused and (failure := next(scale_findings(use), None)):
            self._add_failure(failure, graph)
            if node.kind not in ("quantize", "dequantize"):
                self.downstream_of_bad_scales.add(node)
        elif self.downstream_of_bad_scales and any(
            value.producer in self.downstream_of_bad_scales for value in node.inputs
        ):
            self.downstream_of_bad_scales.add(node)

    def _add_failure(self, finding: Finding, graph: Graph) -> None:
        """Report a run-time failure: as a warning if its branch may not run, and not at all if it never runs."""
        runs = set()
        while graph.parent and graph.parent.graph:
            lowered = graph.parent.graph.analyse().layers[graph.parent.index]
            runs.add(next((body.runs for _, body in lowered.bodies if body.graph is graph), "maybe"))
            graph = graph.parent.graph
        if "never" not in runs:
            # Layers that share a wrong scale, as a QuantizeLinear and its DequantizeLinear do, share the fault.
            cause = finding.code, finding.details.get("tensor") or finding.message
            self.causes.add(finding._replace(severity="warning") if "maybe" in runs else finding, cause)

    def _check_import(self, graph: Body, use: Use) -> None:
        """Report a domain that is used but not imported. ONNX Runtime adds missing imports, but not for functions."""
        domain, imports = use.entry.domain, graph.origin.function_opsets
        if imports is None and use.node.kind == "call" and domain and domain not in graph.origin.header.opsets:
            importer = "the model"
        elif imports is not None and domain not in imports:
            importer = "its function"
        else:
            return
        message = f"{importer} imports no opset of the domain {domain or 'ai.onnx'}. Add one to its opset_import."
        self.causes.add(use.error("opset-mismatch", message))

    def _check_names(self, graph: Body) -> None:
        named: defaultdict[str, list[Node]] = defaultdict(list)
        for node, entry in zip(graph.origin.nodes, graph.origin.definition.nodes, strict=True):
            if entry.name and entry.op != "Constant":
                named[entry.name].append(node)
        for name, nodes in named.items():
            if len(nodes) > 1:
                message = f"{len(nodes):,} layers have this name, which ONNX Runtime refuses. Rename the others."
                self.causes.add(Finding("error", "repeated-name", message, nodes[1], {"layers": len(nodes)}), name)


def _is_subgraph(graph: Body) -> bool:
    """Whether a graph is a branch or a loop's body, rather than the main graph or a function."""
    return graph.parent is not None and graph.parent.kind != "call"


def _stated_type_severity(graph: Body) -> Severity:
    """The severity of a wrong declared type: a warning inside a function, whose types ONNX Runtime ignores."""
    return "error" if graph.origin.function_opsets is None or _is_subgraph(graph) else "warning"


def _stored_type(graph: Body, value: Value) -> Type:
    """A constant's type in the file; `None` if an earlier call of its function may have unpacked it to another type."""
    is_unpacked = value.constant and value.constant.stated_bytes and graph.origin.function_opsets is not None
    return None if is_unpacked or not value.constant else value.stored_dtype
