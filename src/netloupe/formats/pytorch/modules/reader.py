"""From the modules of a file to a model, with a graph for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten.catalog import load_catalog
from netloupe.formats import Context
from netloupe.formats.pytorch.modules.layers import NoWiringError
from netloupe.formats.pytorch.modules.module import Module, Place, walk
from netloupe.formats.pytorch.modules.tree import Trees
from netloupe.formats.pytorch.modules.wiring import INPUT, in_training_mode, wire
from netloupe.model import Finding, Graph, Model
from netloupe.model.text import list_some


def read_modules(context: Context, modules: Mapping[str, Module]) -> Model:
    """`modules` are by the names of their graphs. The main one is the first, unless the user has asked for another."""
    asked = context.graph or ""
    main = next((name for name in modules if name == asked), None)
    main = main or next((name for name in modules if name.lower() == asked.lower()), next(iter(modules)))
    places = {name: walk(module, context.name) for name, module in modules.items()}
    catalog = context.catalog(load_catalog("pytorch"))
    trees = Trees(catalog, context.name)
    graphs: dict[str, Graph] = {}
    obstacle = ""
    # A model either computes or does not. So if the main module has no wiring, the others are shown as trees too.
    for name in sorted(modules, key=lambda name: name != main):
        try:
            if not obstacle:
                graphs[name] = wire(name, places[name], catalog, context.name, context.inputs.get(INPUT))
        except NoWiringError as error:
            obstacle = str(error) if name == main else ""
        if name not in graphs:
            graphs[name] = trees.graph(name, places[name])
    model = Model(
        "pytorch",
        graphs[main],
        graphs=[graphs[name] for name in modules],
        metadata={"class": modules[main].class_path},
        catalog=catalog.with_operators(trees.operators.values()),
    )
    if obstacle:
        _state_no_wiring(model, obstacle, context.name)
    else:
        from netloupe.dialects.aten.semantics import SEMANTICS

        model.semantics = SEMANTICS
        _state_mode(model, places[main], context.name)
    return model


def _state_no_wiring(model: Model, obstacle: str, file: str) -> None:
    model.metadata["wiring"] = "none in the file, so there are no edges, shapes or MACs"
    cure = "For edges, shapes and MACs, save it with torch.export.save or torch.jit.save."
    message = f"{file} has no wiring, so it is shown as a tree of modules: {obstacle}. {cure}"
    model.findings.append(Finding("info", "no-wiring", message))


def _state_mode(model: Model, places: Sequence[Place], file: str) -> None:
    model.metadata["wiring"] = "the order of its layers"
    if training := in_training_mode(places):
        model.metadata["mode"] = "saved for training; shown as after eval()"
        cause = f"{file} was saved in training mode ({list_some(training)})"
        effect = "It is shown, converted and run as after eval(): without dropout, and with the stored statistics."
        model.findings.append(Finding("info", "training-mode", f"{cause}. {effect}"))
