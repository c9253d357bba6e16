"""Every request that the page can make, with the types of its parameters and its answer.

web/make_protocol.py writes the page's TypeScript types from this package.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from netloupe.viewer.protocol import blocks, comparison, lists, models, panels, scene, targets
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.replies import Download


class Request(NamedTuple):
    params: type[Address]
    answer: Any


REQUESTS: Mapping[str, Request] = {
    # The open models
    "models": Request(Address, models.Listing),
    "open": Request(models.RemoteFile, models.Opened),
    "open-batch": Request(models.Batch, models.Opened),
    "example": Request(Address, models.Opened),
    "close": Request(Address, None),
    "inputs": Request(models.InputSizes, list[str]),
    # The canvas
    "scene": Request(scene.SceneParams, scene.PackedScene | None),
    "structure": Request(Address, scene.PackedStructure),
    "export": Request(scene.ExportParams, Download),
    # A whole graph
    "summary": Request(Address, lists.Summary),
    "layers": Request(Address, lists.Layers),
    "weights": Request(Address, list[lists.Weight]),
    "receptive-fields": Request(Address, list[str | None]),
    "index": Request(Address, lists.SearchIndex),
    "findings": Request(Address, lists.Findings),
    "weight-findings": Request(Address, lists.Findings),
    "overlay": Request(lists.OverlayChoice, lists.OverlayReading),
    "overlay-file": Request(lists.OverlayFile, lists.OverlayReading),
    "blocks": Request(Address, list[blocks.Block]),
    "targets": Request(Address, targets.Targets),
    "target": Request(targets.TargetChoice, targets.TargetPlacement),
    # One part of a graph
    "node": Request(panels.NodeId, panels.NodeDetails),
    "value": Request(panels.ValueId, panels.ValueDetails),
    "operator": Request(panels.OperatorName, panels.OperatorHelp),
    "group": Request(panels.GroupId, panels.GroupDetails),
    "tensor": Request(panels.TensorChoice, panels.TensorDetails),
    "statistics": Request(panels.TensorChoice, panels.Statistics | None),
    "tensor-values": Request(panels.TensorChoice, panels.ValuePage),
    "tensor-slice": Request(panels.TensorChoice, panels.Slice),
    "tensor-file": Request(panels.TensorChoice, Download),
    # A diff
    "comparison": Request(Address, comparison.ComparisonOverview),
    "match": Request(comparison.RowId, comparison.MatchDetails),
    # Only a notebook's widget answers these
    "select": Request(models.Selection, None),
    "selected": Request(Address, models.SelectedLayer | None),
}
