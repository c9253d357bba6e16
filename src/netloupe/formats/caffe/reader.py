"""Opening each kind of Caffe file, with the companions that it needs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.caffe import caffemodel, phases
from netloupe.formats.caffe.binary import decode_binary
from netloupe.formats.caffe.blobs import Blob, binary_blob
from netloupe.formats.caffe.caffemodel import WeightFile
from netloupe.formats.caffe.catalog import load_catalog
from netloupe.formats.caffe.detect import file_kind
from netloupe.formats.caffe.findings import net_findings
from netloupe.formats.caffe.graphs import Plan, build_graphs, plan_net
from netloupe.formats.caffe.inputs import check_net_inputs
from netloupe.formats.caffe.lower import semantics
from netloupe.formats.caffe.lower.phase import Phase
from netloupe.formats.caffe.net import Net, build_net
from netloupe.formats.caffe.records import Fields
from netloupe.formats.caffe.solver import Solver
from netloupe.formats.caffe.text_net import read_text_net
from netloupe.formats.caffe.unreadable import syntax_findings
from netloupe.formats.caffe.wiring import Wiring
from netloupe.model import Finding, Graph, Model, Tensor
from netloupe.wire.protobuf import Message

_INPUT_FIELDS = ("input", "input_dim", "input_shape")


def read(context: Context) -> Model:
    catalog = context.catalog(load_catalog())
    kind = file_kind(context)
    if kind == "hdf5":
        raise ModelError(caffemodel.hdf5_message(context.name))
    if kind == "mean":
        return _tensor_model("mean image", {"mean": binary_blob(Message(context.source))}, {}, catalog)
    if kind == "solver state":
        fields, _ = decode_binary(Message(context.source), "SolverState")
        history = {f"history {index}": blob for index, blob in enumerate(fields.pop("history", ()))}
        return _tensor_model("solver state", history, fields, catalog)
    if kind == "binary net":
        return _read_caffemodel(context, catalog)
    if kind == "solver":
        return _read_solver(context, catalog)
    net = read_text_net(context.source, catalog)
    if not net.layers and "input" not in net.fields:
        raise ModelError(f"{context.name}: has no layers")
    return _net_model(context, catalog, plan_net(net, context), caffemodel.find_weight_file(context, net.layers))


def _read_solver(context: Context, catalog: Catalog) -> Model:
    solver = Solver(context, catalog)
    plans = solver.plans()
    model = _net_model(context, catalog, plans, caffemodel.find_weight_file(context, plans[-1].net.layers))
    model.version += ", from a solver"
    model.metadata |= {f"solver {name}": _as_text(value) for name, value in solver.settings.items()}
    model.findings += solver.findings
    return model


def _read_caffemodel(context: Context, catalog: Catalog) -> Model:
    """Open a caffemodel. It holds the net as trained, so a matching prototxt beside it is preferred as the net."""
    stored = build_net(*decode_binary(Message(context.source), "Net"), context.name, catalog, is_binary=True)
    for layer in stored.layers:
        layer.blobs = layer.blobs or []
    if context.weights:
        return _net_model(context, catalog, plan_net(stored, context), caffemodel.read_weight_file(context.weights))
    own = WeightFile(context.source, {layer.name: layer.blobs for layer in stored.layers if layer.blobs})
    described = _find_prototxt(context, catalog, own)
    if described is None:
        return _net_model(context, catalog, plan_net(stored, context), None)
    model = _net_model(context, catalog, plan_net(described, context), own)
    model.metadata["structure"] = described.file_name
    model.graphs.append(Wiring().graph("caffemodel", stored, plan_net(stored, context)[0].layers))
    return model


def _find_prototxt(context: Context, catalog: Catalog, weights: WeightFile) -> Net | None:
    """A prototxt whose layers all have weights here: the one with the same stem, else one that states its inputs."""
    stem = context.stem()
    others = caffemodel.by_name_similarity(
        [name for name in context.neighbours(".prototxt") if "solver" not in name], stem
    )
    for name in dict.fromkeys([f"{stem}.prototxt", *others]):
        source = context.folder.open(name)
        if source is None or file_kind(Context(source)) != "text net":
            continue
        try:
            net = read_text_net(source, catalog)
        except ModelError:
            continue  # the caffemodel is a whole net without it
        if net.damage:
            continue
        is_deployed = "input" in net.fields or any(layer.op == "Input" for layer in net.layers)
        is_namesake = name.lower() == f"{stem}.prototxt".lower()
        if (is_namesake or is_deployed) and caffemodel.fitting_share(
            caffemodel.weighted(net.layers), weights.blobs
        ) == 1:
            context.companions.append(source)
            return net
    return None


def _net_model(context: Context, catalog: Catalog, plans: Sequence[Plan], weights: WeightFile | None) -> Model:
    nets = list(dict.fromkeys(plan.net for plan in plans))
    if weights:
        for net in nets:
            caffemodel.attach(net.layers, weights)
    wiring = Wiring()
    graphs = build_graphs(plans, context, wiring)
    findings = [finding for net in nets for finding in syntax_findings(net, wiring.nodes, graphs[0])]
    findings += [finding for net in nets for finding in (*net_findings(net, wiring.nodes), *check_net_inputs(net))]
    findings += wiring.findings
    findings += caffemodel.weight_findings(
        wiring.nodes, context.stem(), weights.source.name if weights else None, weights.problem if weights else None
    )
    metadata = {name: _as_text(value) for name, value in nets[0].fields.items() if name not in _INPUT_FIELDS}
    if stages := phases.known_stages(nets[0]):
        metadata["stages"] = ", ".join(stages)
    if weights and weights.blobs:
        metadata["weights"] = weights.source.name
    return Model(
        "caffe",
        graphs[0],
        graphs=graphs,
        version=nets[0].version,
        metadata=metadata,
        findings=findings,
        catalog=catalog,
        semantics=semantics(Phase.of(plans)),
    )


def _tensor_model(version: str, blobs: dict[str, Blob], fields: Fields, catalog: Catalog) -> Model:
    budget.spend(budget.GRAPH + len(blobs) * budget.TENSOR)
    tensors = [Tensor(name, blob.shape, blob.dtype, blob.data, role="constant") for name, blob in blobs.items()]
    return Model(
        "caffe",
        Graph(version, [], loose_weights=tensors),
        version=version,
        metadata={name: _as_text(value) for name, value in fields.items()},
        findings=[
            Finding("error", "damaged-file", f"{name} {blob.problem}") for name, blob in blobs.items() if blob.problem
        ],
        catalog=catalog,
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
