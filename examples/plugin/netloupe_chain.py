"""A toy format: the line "chain 1", then one layer a line, such as "dense 128"."""

import re

from netloupe import ModelError
from netloupe.catalog import Catalog, Operator
from netloupe.formats import Context, Format
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.rules import Outcome, Semantics
from netloupe.storage import read_text

INPUT = Operator(name="input", kind="input", category="Data", rule="stored", summary="Where data enter.")
DENSE = Operator(name="dense", kind="dense", category="Layer", rule="dense", summary="Multiplies by a matrix.")
RELU = Operator(name="relu", kind="relu", category="Activation", rule="same", summary="Zeroes negative elements.")
CATALOG = Catalog([INPUT, DENSE, RELU], "chain")


def dense(node: Node) -> Outcome:
    batch, features = node.inputs[0].current_shape
    units = node.get("size")
    weight = Tensor("weight", (units, features), "float32", axes="oi")
    return Outcome([(batch, units)], macs=batch * features * units, weights=[weight])


def read(context: Context) -> Model:
    catalog, nodes = context.catalog(CATALOG), []
    for number, line in enumerate(read_text(context.source).strip().splitlines()[1:], 2):
        if not (match := re.fullmatch(r"(\w+)(?: (\d{1,9}))?", line)):
            raise ModelError(f"{context.name}: line {number}: expected a layer, such as 'dense 128'")
        op, size = match[1], match[2] and int(match[2])
        output = Value(f"{op}{len(nodes)}", (1, size) if op == "input" else None)
        inputs, attributes = nodes[-1].outputs if nodes else [], {"size": size} if size else {}
        nodes.append(Node(output.name, op, catalog.get(op), inputs, [output], attributes, weights=None))
    graph = Graph(context.stem(), nodes, inputs=nodes[0].outputs if nodes else [])
    return Model("chain", graph, catalog=catalog, semantics=Semantics(rules={"dense": dense}))


def detect(context: Context) -> bool:
    return context.head_text.startswith("chain 1\n")


FORMAT = Format("chain", "Chain", (".chain",), detect, read, lambda: CATALOG)
