"""Deciding for each layer of a model whether a profile's target runs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.check.profile.conditions import Condition, LayerView, Verdict, judge
from netloupe.analysis.check.profile.operands import Operands, quantizer_of
from netloupe.analysis.check.profile.pieces import Pieces, count_pieces, turns
from netloupe.analysis.check.profile.reading import Link, Profile
from netloupe.analysis.check.target import computing_layers
from netloupe.analysis.check.target.names import Vocabulary, own_name
from netloupe.analysis.check.target.verdicts import Gap, Judge
from netloupe.analysis.figures import sum_known
from netloupe.analysis.shown_costs import shown_macs
from netloupe.catalog import kinds
from netloupe.errors import InputError
from netloupe.model import Graph, Model, Node, Value

NOT_LISTED = "the target has no such operator"
_AFTER_THE_CUT = "it comes after a layer on the CPU, and the target runs only one piece of a model"
_QUANTIZERS = ("quantize", "dequantize")

Group = Sequence[tuple[Node, Verdict]]
"""The layers that fall back, or are not checked, for the same cause."""


class Placement(NamedTuple):
    profile: Profile
    model: Model
    layers: Mapping[Node, Verdict | None]
    """The verdict of each layer that computes, including those in bodies. `None` means that the target runs it."""
    pieces: Pieces
    """The number of pieces, counting the layers that could not be checked as on the target."""
    unknown_names: Mapping[str, str | None]
    """The profile's operator names that are not recognised, each with a suggested spelling."""

    @property
    def needs_conversion(self) -> bool:
        return self.profile.format not in ("", self.model.format)

    def nodes(self, place: str) -> list[Node]:
        """The layers in one place: "target", "cpu" or "unknown"."""
        return [node for node, verdict in self.layers.items() if (verdict.place if verdict else "target") == place]

    def groups(self) -> list[Group]:
        groups: defaultdict[tuple[str, str], list[tuple[Node, Verdict]]] = defaultdict(list)
        for node, verdict in self.layers.items():
            if verdict:
                groups[verdict.place, verdict.cause].append((node, verdict))
        return list(groups.values())

    def macs(self, nodes: Sequence[Node]) -> int | None:
        """The layers' MACs, for one sample if the batch is free. A body's layers count once, however often they run."""
        by_graph: defaultdict[Graph | None, list[Node]] = defaultdict(list)
        for node in nodes:
            if not node.subgraphs:
                by_graph[node.graph].append(node)
        total = sum_known([shown_macs(own).number for own in by_graph.values()])
        return total.value if total.is_complete else None


def place_layers(model: Model, profile: Profile) -> Placement:
    if model.semantics is None:
        raise InputError(f"{model.name}: holds weights alone, so it has no layers to place on {profile.name}.")
    placer = _Placer(model, profile)
    layers: dict[Node, Verdict | None] = {}
    on_target = on_cpu = 0
    for graph in model.graph.with_bodies():
        own = placer.place(graph)
        layers |= own
        places = _on_target(own)
        caller = _on_target({graph.parent: layers[graph.parent]}) if graph.parent and graph.parent in layers else {}
        # A body that runs on the same processor as its caller adds no piece.
        if set(places.values()) != set(caller.values()):
            pieces = count_pieces(graph, places)
            on_target, on_cpu = on_target + pieces.on_target, on_cpu + pieces.on_cpu
    return Placement(profile, model, layers, Pieces(on_target, on_cpu), placer.unknown_names)


def _on_target(layers: Mapping[Node, Verdict | None]) -> dict[Node, bool]:
    return {node: verdict is None or verdict.place != "cpu" for node, verdict in layers.items()}


class _Placer:
    def __init__(self, model: Model, profile: Profile) -> None:
        self._model, self._profile = model, profile
        self._needs_conversion = profile.format not in ("", model.format)
        self._simplifies = profile.simplifies_graph or self._needs_conversion
        self._sees_codes = self._simplifies and bool(model.semantics and model.semantics.fuses_quantizers)
        vocabulary = Vocabulary(model, profile.format)
        names = [name for name in profile.operators if name in vocabulary]
        strays = [name for name in profile.operators if name not in vocabulary]
        self.unknown_names = {name: vocabulary.suggestion(name, names) for name in strays[:50]}
        entries = vocabulary.entries(names, {})
        self._judge = Judge(entries)
        self._whole_kinds = {entry.kind: entry.name for entry in entries if entry.kind}
        self._own: defaultdict[str, list[str]] = defaultdict(list)
        for entry in entries:
            for name in entry.own_names:
                self._own[name].append(entry.name)
        self._conditions = {
            name: [*(each for each in profile.general if name not in each.exceptions), *profile.operators[name]]
            for name in names
        }

    def place(self, graph: Graph) -> dict[Node, Verdict | None]:
        layers: dict[Node, Verdict | None] = {}
        constants: set[Value] = {value for node in graph.nodes if node.kind == "constant" for value in node.outputs}
        operands = Operands(constants, sees_codes=self._sees_codes, free_batch=self._profile.free_batch)
        for node, is_removable, fixed in computing_layers(graph, with_calls=not self._simplifies):
            if self._simplifies:
                constants.update(value for value, is_fixed in zip(node.inputs, fixed, strict=True) if is_fixed)
                if is_removable or self._is_absorbed(node, graph):
                    continue
            view = LayerView(node, self._model, operands, needs_conversion=self._needs_conversion)
            layers[node] = self._verdict(view, fixed)
        for chain in self._profile.fuses:
            for found in _chains(layers, chain):
                if all(verdict.cause == NOT_LISTED for verdict in map(layers.get, found) if verdict):
                    layers.update(dict.fromkeys(found))
        if self._profile.ignores_size_inputs and not self._needs_conversion:
            for node in self._unneeded(graph, layers):
                layers.pop(node, None)
        if self._profile.single_piece:
            on_target = _on_target(layers)
            turn = turns(graph, on_target, target_first=False)
            late = (node for node in layers if on_target[node] and turn[node] > 1)
            layers.update(dict.fromkeys(late, Verdict("cpu", _AFTER_THE_CUT, _AFTER_THE_CUT)))
        return layers

    def _unneeded(self, graph: Graph, layers: Mapping[Node, Verdict | None]) -> Iterator[Node]:
        """The layers that only compute sizes which the target's compiler takes from the file instead."""
        needed, spared = set(graph.outputs), set[Value]()
        for node in reversed(graph.nodes):
            if not node.subgraphs and needed.isdisjoint(node.outputs) and not spared.isdisjoint(node.outputs):
                spared.update(node.inputs)
                yield node
                continue
            ignores = node in layers and layers[node] is None and node.op.lower() in self._profile.ignores_size_inputs
            for index, value in enumerate(node.inputs):
                port = node.operator.input_port(index) if ignores and node.operator else None
                (spared if port and port.role == "shape" else needed).add(value)

    def _is_absorbed(self, node: Node, graph: Graph) -> bool:
        """Whether a layer is merged into its neighbour: a quantiser of a QDQ model, or a layer that converters fold."""
        source = node.inputs[0].producer if node.inputs else None
        if self._needs_conversion:
            is_folded = node.kind in kinds.CHANNEL_AFFINE and source is not None and source.kind in kinds.PRODUCTS
            return is_folded or node.kind in _QUANTIZERS
        if not self._sees_codes or node.kind not in _QUANTIZERS or not (node.inputs and node.outputs):
            return False
        if node.kind == "quantize":
            return source is not None and quantizer_of(node.inputs[0]) is not None
        return node.outputs[0] not in graph.outputs

    def _verdict(self, view: LayerView, fixed: Sequence[bool]) -> Verdict | None:
        node = view.node
        if node.op in self._profile.custom_operators and not self._needs_conversion:
            return None
        if names := self._own.get(own_name(node.operator, node.op)):
            # Both its name and its kind may be listed, each with conditions.
            names = [*names, *filter(None, [self._whole_kinds.get(node.kind)])]
            return _worst([each for name in names for each in self._conditions[name]], view)
        if gap := self._judge.gap(node, fixed):
            return self._unlisted(node, gap)
        hosts = self._judge.hosts(node, fixed)
        if not hosts:
            return self._unlisted(node, Gap(False, reason="it takes several operators together"))
        verdicts = [_worst(self._conditions[name], view) for name in hosts]
        return min(verdicts, key=lambda verdict: (verdict is not None, verdict and verdict.place == "cpu"))

    def _unlisted(self, node: Node, gap: Gap) -> Verdict:
        is_own = self._profile.format == self._model.format and not self._whole_kinds
        if is_own or (gap.is_certain and not gap.needs and not gap.reason):
            return Verdict("cpu", NOT_LISTED, NOT_LISTED)
        what = f"{node.op} as {gap.needs}" if gap.needs else node.op
        reason = f"the target has no operator for {what}"
        if not gap.is_certain:
            reason = f"it can't be told whether the target has an operator for {what}"
        reason += f": {gap.reason}" if gap.reason else ""
        return Verdict("cpu" if gap.is_certain else "unknown", reason, reason)


def _worst(conditions: Sequence[Condition], view: LayerView) -> Verdict | None:
    """The verdict of the first condition that fails, or else of the first that can't be evaluated."""
    doubt = None
    for condition in conditions:
        verdict = judge(condition, view)
        if verdict and verdict.place == "cpu":
            return verdict
        doubt = doubt or verdict
    return doubt


def _chains(layers: Mapping[Node, object], chain: Sequence[Link]) -> Iterator[list[Node]]:
    """The sequences of layers that match a chain, in which each layer is the only reader of the one before."""
    for first in layers:
        found: list[Node] = []
        node: Node | None = first
        for link in chain:
            if node and node in layers and node.op.lower() in link.operators:
                found.append(node)
                readers = [reader for value in node.outputs for reader in value.consumers]
                node = readers[0] if len(readers) == 1 else None
            elif not link.is_optional:
                break
        else:
            yield found
