"""From a cfg file and its weight file to a model."""

from __future__ import annotations

import functools
from collections.abc import Container, Sequence

from msgspec.structs import replace

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.darknet.lower import SEMANTICS
from netloupe.formats.darknet.remarks import Remarks
from netloupe.formats.darknet.settings import Settings, SettingsReader
from netloupe.formats.darknet.text import read_sections
from netloupe.formats.darknet.trees import Trees
from netloupe.formats.darknet.weights import attach_weights, find_weights
from netloupe.formats.darknet.wiring import Wiring
from netloupe.model import Finding, Graph, Model, Node, Value
from netloupe.model.text import format_value

Places = dict[Node | None, tuple[int, Settings]]
"""Each layer's section, with the line of its header. `None` stands for [net]."""

_LOWERING_COST = 20
"""The `budget` cost for each weight of a unique section, which must be lowered on its own."""


def read(context: Context, catalog: Catalog) -> Model:
    remarks, reader, trees = Remarks(), SettingsReader(catalog), Trees(context)
    weight_file = find_weights(context)
    sections = read_sections(context, remarks)
    net, net_line = reader.read_net(sections[0]), sections[0].line
    if net.operator and net.operator.kind == "input":
        del sections[0]
    else:
        net = Settings("net", None)
        message = "the first section must be [net], with the input's width, height and channels. Add it."
        remarks.add(Finding("error", "runtime-rejects", message), net_line)
    if not sections:
        raise ModelError(f"{context.name}: has no layer after its [net] on line {net_line}. Is the file cut short?")
    for offset, finding in net.remarks:
        remarks.add(finding, net_line + offset)

    wiring = Wiring(_input(net), remarks)
    places: Places = {None: (net_line, net)}
    weight_counts: dict[Settings, int] = {}
    tensors = 0
    for section in sections:
        settings = reader.read(section)
        if settings not in weight_counts:
            weight_counts[settings] = _weight_count(settings)
            budget.spend(_LOWERING_COST * weight_counts[settings])
            if isinstance(settings.attributes.get("tree"), str) and "tree" in settings.offsets:
                trees.attach(settings)
        tensors += weight_counts[settings]
        limits.TENSORS.check(tensors, context.name)
        budget.spend(budget.TENSOR * weight_counts[settings])
        node = wiring.add(settings, section.line)
        places[node] = section.line, settings
        if settings.remarks:
            budget.spend(len(settings.remarks))
            for offset, finding in settings.remarks:
                remarks.add(finding, section.line + offset, node)

    graph = wiring.graph()
    metadata = {key: format_value(value, 64) for key, value in net.attributes.items()}
    header, findings = attach_weights(context, weight_file, graph, wiring.shared, catalog)
    return Model(
        "darknet",
        graph,
        version=f"weights {header.version}" if header else "",
        metadata=({"images seen": f"{header.seen:,}"} if header else {}) | metadata,
        findings=[*remarks.findings(), *findings],
        catalog=catalog,
        semantics=replace(SEMANTICS, refusals=functools.partial(_refusals, places)),
    )


def _weight_count(settings: Settings) -> int:
    """An upper bound on a section's weights, so that a file can be refused before its tensors are made."""
    normalizes = any(settings.attributes.get(key) for key in ("batch_normalize", "cbn"))
    weights = settings.operator.weights if settings.operator else ()
    return sum(normalizes or not weight.optional or weight.role in ("weight", "bias") for weight in weights)


def _input(net: Settings) -> Value:
    """The model's input, as one sample. `batch` and `time_steps` apply only to training."""
    stated = (net.attributes.get(key) for key in ("channels", "height", "width", "inputs"))
    *image, length = (size if isinstance(size, int) and size > 0 else None for size in stated)
    if length and None in image:
        return Value("input", (1, length), "float32", axes="nc")
    return Value("input", (1, *image), "float32", axes="nchw")


def _refusals(places: Places, graphs: Sequence[Graph], explained: Container[Node | None]) -> list[Finding]:
    from netloupe.formats.darknet.checks import refusals

    return refusals(places, graphs[0], explained)
