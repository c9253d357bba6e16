"""Attaching a dropped file that is not a model to an open model that lacks its weights."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from netloupe.errors import ModelError
from netloupe.model import Model
from netloupe.viewer.open_model import OpenModel


def attach_weights(path: Path, refusal: str, candidates: Sequence[OpenModel]) -> OpenModel:
    """Return the first candidate that the file fits. `refusal` says why it did not open as a model.

    Raw weights have no signature, so any file would fill some tensors. A file named differently from the model must
    therefore cause no new finding. One with the model's name is accepted even with faults, as it would be from beside
    the model.
    """
    misfit = None
    lacking = [(each, each.model) for each in candidates if each.model and _lacks_weights(each.model)]
    for opened, before in sorted(lacking, key=lambda pair: not _is_named_after(path, pair[1])):
        try:
            model = opened.read_with_weights(path)
        except ModelError:
            continue
        known = {finding.code for finding in before.findings} - {"weights-missing"}
        faults = [each for each in model.findings if each.code not in known and each.severity != "info"]
        has_more_values = _count_with_data(model) > _count_with_data(before)
        if has_more_values and (not faults or _is_named_after(path, before)):
            opened.attach_weights(path, model)
            return opened
        if faults and not misfit:
            misfit = f"It does not fit as the weights of {opened.name} either: {faults[0].message}"
    raise ModelError(f"{refusal.rstrip('.')}. {misfit}" if misfit else refusal)


def _lacks_weights(model: Model) -> bool:
    return any(finding.code.startswith(("weights-missing", "weight-file-")) for finding in model.findings)


def _is_named_after(path: Path, model: Model) -> bool:
    return path.stem.lower() in (model.name.lower(), Path(model.name).stem.lower())


def _count_with_data(model: Model) -> int:
    """The number of weights that have data. This need not wait for shapes, since implied weights have no data."""
    held = (tensor for graph in model.graphs for node in graph.nodes for tensor in node.known_weights or ())
    return sum(tensor.has_data for tensor in held)
