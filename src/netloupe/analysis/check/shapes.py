"""Findings from shape inference, and a check of the biases of layers that inference could not cover."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.inference import lowering_of
from netloupe.model import Details, Finding, Graph, Node, Tensor
from netloupe.model.shape import element_count


def shape_findings(graph: Graph) -> Iterator[Finding]:
    """A graph's findings about shapes. Raises RuntimeError if a lowering crashed, since that layer has not passed."""
    graph.analyse()
    yield from graph.findings
    for node in graph.nodes:
        lowered = lowering_of(node)
        if lowered.has_crashed:
            raise RuntimeError(f"the layer {node.name!a:.200} can't be checked: {lowered.inexact}")
        if lowered.inexact and not lowered.problem and node.kind in ("convolution", "deconvolution", "dense"):
            yield from _wrong_bias(node)


def _wrong_bias(node: Node) -> Iterator[Finding]:
    """Checks a bias's length against the output channels, or any axis if none is named. One value always fits."""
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
        details: Details = {"tensor": biases[0].label, "value": size, "expected": sizes[-1], "unit": "values"}
        yield Finding("error", "weight-shape", message, node, details)


def _rows(kernel: Tensor) -> int | None:
    return element_count([dim for axis, dim in zip(kernel.axes, kernel.shape or (), strict=False) if axis in "go"])
