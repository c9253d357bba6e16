"""The bodies of If, Loop and TensorIterator, with their inputs and outputs in the order that `ops.control` takes.

A port map ties a body's Parameters and Results to the layer's ports. What it says becomes attributes of the layer:
`BODY_inputs` lists the layer's input for each of the body's, and `BODY_outputs` the body's output for each of the
layer's. `states` counts the values that back edges carry. `cuts` and `joins` describe the sliced and the joined ports.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from netloupe.formats.openvino.document import Element, LayerRecord
from netloupe.model import Graph, Node, Value
from netloupe.model.ordering import execution_order

_SLICING = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}


class PortMapError(Exception):
    """Raised for a port map that does not fit its layer or its body. The message follows the layer's name."""


class _Link(NamedTuple):
    port: int
    inner: Node
    """The Parameter or the Result."""
    slicing: dict[str, int] | None
    purpose: str

    @property
    def value(self) -> Value:
        return (self.inner.outputs or self.inner.inputs)[0]


def _number(element: Element, name: str, default: int | None = None) -> int:
    text = element.attributes.get(name, "" if default is None else str(default)).strip()
    if not (text.removeprefix("-").isdecimal() and len(text) < 20):
        raise PortMapError(f"its port map has no whole number as the {name} of an <{element.tag}>")
    return int(text)


def _end(by_id: Mapping[int, Node], number: int, kind: str) -> Node:
    node = by_id.get(number)
    if node is None or node.kind != kind or len(node.inputs) + len(node.outputs) != 1:
        wanted = "Parameter" if kind == "input" else "Result"
        raise PortMapError(f"its port map names the layer with the id {number}, which is no {wanted} of its body")
    return node


def _links(port_map: Element, tag: str, by_id: Mapping[int, Node]) -> list[_Link]:
    links = []
    for entry in port_map.find_all(tag):
        is_sliced = "axis" in entry.attributes
        slicing = {name: _number(entry, name, default) for name, default in _SLICING.items()} if is_sliced else None
        inner = _end(by_id, _number(entry, "internal_layer_id"), tag)
        links.append(_Link(_number(entry, "external_port_id"), inner, slicing, entry.attributes.get("purpose", "")))
    return sorted(links, key=lambda link: link.port)


def _graph(node: Node, name: str, nodes: Sequence[Node], inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
    """A body's graph.

    Parameters and Results become its inputs and outputs, but a slicing or counting Parameter stays.
    """
    layers = [each for each in nodes if each.kind not in ("input", "output")]
    graph = Graph(f"{node.name}/{name}", execution_order(layers), inputs, outputs)
    graph.effects = {each for each in layers if each.op == "Parameter" or each.kind == "assign_variable"}
    return graph


def unconnected(node: Node, name: str, nodes: Sequence[Node]) -> Graph:
    """A body's graph without its connections, for when its port map is unusable."""
    inputs = [value for each in nodes if each.kind == "input" for value in each.outputs]
    return _graph(node, name, nodes, inputs, [v for each in nodes if each.kind == "output" for v in each.inputs])


def connect(node: Node, record: LayerRecord, name: str, nodes: Sequence[Node], by_id: Mapping[int, Node]) -> Graph:
    port_map = record.parts.get(name.removesuffix("body") + "port_map")
    if port_map is None:
        raise PortMapError(f"has no port map for its {name}")
    inputs, outputs = _links(port_map, "input", by_id), _links(port_map, "output", by_id)
    fed = [link for link in inputs if link.port >= 0]
    given = [link for link in outputs if link.port >= 0]
    if len({link.inner for link in fed}) < len(fed) or any(link.port >= len(node.inputs) for link in fed):
        raise PortMapError(f"its port map does not fit its {len(node.inputs)} inputs")
    if len(given) != len(node.outputs):
        raise PortMapError(f"its port map has {len(given)} outputs, but it has {len(node.outputs)}")
    edges = record.parts["back_edges"].find_all("edge") if "back_edges" in record.parts else []
    carried = {
        _end(by_id, _number(e, "to-layer"), "input"): _end(by_id, _number(e, "from-layer"), "output") for e in edges
    }
    states = [link for link in fed if link.inner in carried and not link.slicing]
    sliced = [link for link in fed if link.slicing]
    ordered = [*states, *sliced, *(link for link in fed if link.inner not in carried and not link.slicing)]
    results = [carried[link.inner].inputs[0] for link in states]
    state_of = {value: index for index, value in enumerate(results)}
    places = []
    for link in given:
        places.append(len(results) if link.slicing else state_of.get(link.value, len(results)))
        results += [link.value] if places[-1] == len(results) else []
    settings: dict[str, Any] = {f"{name}_inputs": [link.port for link in ordered], f"{name}_outputs": places}
    parameters = [link.value for link in ordered]
    if name == "body":
        joins = [link.slicing for link in given]
        settings |= {"states": len(states), "cuts": [link.slicing for link in sliced], "joins": joins}
    if node.operator and node.operator.rule == "loop":
        condition = next((link.value for link in outputs if link.purpose == "execution_condition"), None)
        if condition is None:
            raise PortMapError("its port map names no Result as the condition")
        counter = next((link for link in inputs if link.purpose == "current_iteration"), None)
        parameters, results = _loop_inputs(counter, ordered), [condition, *results]
    node.attributes = {**node.attributes, **settings}
    return _graph(node, name, nodes, parameters, results)


def _loop_inputs(counter: _Link | None, links: Sequence[_Link]) -> list[Value]:
    """A loop body's inputs. A Parameter that counts steps or takes a slice becomes a layer that reads the counter."""
    step = Value("step", (), "int64")
    parameters = [step, Value("goes on", (), "bool")]
    for link in links:
        if link.slicing or (counter and link.inner is counter.inner):
            parameters.append(Value(f"{link.value.name} (given)"))
        else:
            parameters.append(link.value)
        if link.slicing:
            _make_layer(link.inner, "slice", "step_slice", [parameters[-1], step])
            link.inner.attributes = {**link.inner.attributes, **link.slicing}
    if counter:
        _make_layer(counter.inner, "cast", "step_count", [step])
    return parameters


def _make_layer(parameter: Node, kind: str, rule: str, inputs: Sequence[Value]) -> None:
    parameter.inputs = inputs
    parameter.operator = parameter.operator and replace(parameter.operator, kind=kind, rule=rule)
