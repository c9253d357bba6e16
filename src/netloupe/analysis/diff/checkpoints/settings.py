"""Comparing the config.json of two Hugging Face folders, which decides what is computed with their weights."""

from __future__ import annotations

from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.result import Change
from netloupe.model import Model
from netloupe.model.text import list_some

# Settings that record how the folder was made or stored, or that matter only for training or speed.
_BOOKKEEPING = frozenset(
    """
    transformers_version _diffusers_version peft_version _name_or_path _commit_hash _attn_implementation_autoset
    dtype torch_dtype use_cache gradient_checkpointing initializer_range inference_mode
    """.split()  # noqa: SIM905
)


def compare_settings(left: Model, right: Model) -> Findings:
    """Compares two config.json files. A setting that only one has is unchecked: it may be the other's default."""
    found = Findings()
    ours, theirs = left.settings, right.settings
    names = [name for name in {**ours, **theirs} if name.rpartition(".")[2] not in _BOOKKEEPING]
    shared = [name for name in names if name in ours and name in theirs]
    found.changes += (
        Change("attribute", n, ours[n], theirs[n], "in config.json") for n in shared if ours[n] != theirs[n]
    )
    if ours and theirs and (lone := [name for name in names if name not in ours or name not in theirs]):
        found.unchecked["settings"] = f"only one config.json states {list_some(lone)}"
    return found
