"""What working out the shapes has found, and the sizes that no rule looks at."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.model import Finding, Graph, Node, Tensor, Value
from netloupe.model.shape import element_count

_FROM_SHAPES = ("shape-mismatch", "window-too-large", "group-mismatch", "weight-shape")


def shape_findings(graph: Graph) -> Iterator[Finding]:
    graph.analyse()
    doubts = _after_custom_layers(graph) if graph.findings else {}
    for finding in graph.findings:
        custom = doubts.get(finding.node) if finding.node and finding.code in _FROM_SHAPES else None
        if custom and finding.severity == "error":
            cause = finding.message.partition(". ")[0]
            cure = f"This rests on the size that the file states for {custom.name}, which {custom.op} may overrule."
            yield finding._replace(severity="warning", message=f"{cause}. {cure}")
        else:
            yield finding
    faulty = {finding.node for finding in graph.findings}
    for node in graph.nodes:
        if node.kind in ("convolution", "deconvolution", "dense") and node not in faulty:
            yield from _wrong_bias(node)


def _after_custom_layers(graph: Graph) -> dict[Node, Node]:
    """The layers whose input sizes go back to what is stored for a layer of unknown type, each with that layer."""
    sources: dict[Value, Node] = {}
    doubts = {}
    for node in graph.nodes:
        source = next((sources[value] for value in node.inputs if value in sources), None)
        if node.operator is None:
            sources.update((value, node) for value in node.outputs if value.shape is not None)
        elif source:
            doubts[node] = source
            sources.update(dict.fromkeys(node.outputs, source))
    return doubts


def _wrong_bias(node: Node) -> Iterator[Finding]:
    """A single value may be broadcast. Where the axes have no names, any of them may be the channels."""
    biases = [tensor for tensor in node.weights if tensor.role == "bias"]
    output = node.outputs[0] if len(node.outputs) == 1 else None
    if len(biases) != 1 or biases[0].axes != "o" or output is None or not output.shape:
        return
    has_named_channels = "c" in output.axes and node.kind != "dense"
    sizes = [output.shape[output.axes.index("c")]] if has_named_channels else output.shape
    size = biases[0].size
    # A layer such as Maxout has more rows than outputs.
    rows = [_rows(tensor) for tensor in node.weights if tensor.role == "weight"]
    if all(isinstance(dim, int) for dim in sizes) and size not in (None, 0, 1, *sizes, *rows):
        message = f"its {biases[0].label} has {size:,} values, but it has {sizes[-1]:,} output channels"
        yield Finding("error", "weight-shape", message, node)


def _rows(kernel: Tensor) -> int | None:
    return element_count([dim for axis, dim in zip(kernel.axes, kernel.shape or (), strict=False) if axis in "go"])
