"""What working out the shapes has found, and the sizes that no rule looks at."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from netloupe.model import Finding, Graph, Node, Tensor
from netloupe.model.shape import element_count


def shape_findings(graph: Graph) -> Iterator[Finding]:
    graph.analyse()
    yield from graph.findings
    faulty = {finding.node for finding in graph.findings}
    # A finding about weights also stands for the layers that repeat its fault.
    forms = {_form(finding.node) for finding in graph.findings if finding.node and finding.code == "weight-shape"}
    for node in graph.nodes:
        is_product = node.kind in ("convolution", "deconvolution", "dense")
        if is_product and node not in faulty and not (forms and _form(node) in forms):
            yield from _wrong_bias(node)


def _form(node: Node) -> Hashable:
    return node.op, tuple(tensor.shape for tensor in node.weights)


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
