"""From an unpickled module to a model."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.catalog import Catalog
from netloupe.dialects.aten.catalog import load_catalog
from netloupe.formats import Context
from netloupe.formats.pytorch.modules.layers import NoWiringError
from netloupe.formats.pytorch.modules.module import Module, Place, walk
from netloupe.formats.pytorch.modules.tree import Tree
from netloupe.formats.pytorch.modules.wiring import INPUT, in_training_mode, wire
from netloupe.model import Finding, Model
from netloupe.model.text import list_some


def read_module(context: Context, name: str, module: Module, may_wire: bool = True) -> Model:
    """Read a module as a graph called `name`. Without `may_wire`, even a `Sequential` is shown as a tree."""
    places = walk(module, context.name)
    catalog = context.catalog(load_catalog("pytorch"))
    obstacle = "the main graph has none"
    if may_wire:
        try:
            return _wired(context, name, places, catalog)
        except NoWiringError as error:
            obstacle = str(error)
    tree = Tree(catalog, context.name)
    graph = tree.graph(name, places)
    remedy = "For edges, shapes and MACs, save it with torch.export.save or torch.jit.save."
    message = f"{context.name} has no wiring, so it is shown as a tree of modules: {obstacle}. {remedy}"
    return Model(
        "pytorch",
        graph,
        metadata={"class": module.class_path, "wiring": "none; the file holds the modules, not their forward code"},
        findings=[Finding("info", "no-wiring", message)],
        catalog=Catalog(tree.operators.values(), "pytorch"),
    )


def _wired(context: Context, name: str, places: Sequence[Place], catalog: Catalog) -> Model:
    graph = wire(name, places, catalog, context.name, context.inputs.get(INPUT))
    from netloupe.dialects.aten.semantics import SEMANTICS

    metadata = {"class": places[0].module.class_path, "wiring": "the order of its layers"}
    model = Model("pytorch", graph, metadata=metadata, catalog=catalog, semantics=SEMANTICS)
    if training := in_training_mode(places):
        model.metadata["mode"] = "saved for training; shown as after eval()"
        cause = f"{context.name} was saved in training mode ({list_some(training)})"
        effect = "It is shown, converted and run as after eval(): without dropout, and with the stored statistics."
        model.findings.append(Finding("info", "training-mode", f"{cause}. {effect}"))
    return model
