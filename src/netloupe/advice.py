"""The parts of messages that name a command-line option, and the wording that the viewer uses in their place."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

NAME_WEIGHTS = "Name the file with --weights."
GIVE_INPUT_SIZES = "set the input sizes with --input"
GIVE_FREE_SIZES = "give it a number with --dim"
DESCRIBE_LAYERS = "describe custom layers with --catalog"
CHOOSE_STAGE = "--stage names one of"
DRAW_LESS = "Fold more (--fold all), or take a part (--from, --to)"
LOWER_SCALE = "Or lower --scale, or export SVG"
CHOOSE_OPSET = "Give --opset"
CONVERT_PART = "The part before that converts with"
RAISE_TIMEOUT = "If it needs longer, raise --timeout."
GIVE_DATA = "give real inputs with --data"
CHOOSE_VALUES = "Other values can be had with --all or --value."
COMPARE_PART = "--graph picks a part."
TRY_CHECK = "`netloupe check` may find the cause."
INSTALL_RUN = 'pip install "netloupe[run]"'

_VIEWER_WORDING = {
    NAME_WEIGHTS: "Open the weight file too.",
    GIVE_INPUT_SIZES: "set the input sizes",
    GIVE_FREE_SIZES: "give it a number",
    DESCRIBE_LAYERS: "describe custom layers in a catalogue",
    CHOOSE_STAGE: "the model is opened with one of the stages",
    DRAW_LESS: "Fold more groups",
    LOWER_SCALE: "Or export SVG",
    CHOOSE_OPSET: "Use the command netloupe export, with opset",
    CONVERT_PART: "The command netloupe export converts the part before that, with",
    RAISE_TIMEOUT: "If it needs longer, raise the time limit.",
    GIVE_DATA: "give real inputs",
    CHOOSE_VALUES: "Other values can be had.",
    COMPARE_PART: "The command netloupe diff can pick a part.",
}


def convert_part(ends: Iterable[str]) -> str:
    """Advice to convert only up to the values `ends`. A final full stop would look like part of the last name."""
    return " ".join([CONVERT_PART, *(f"--to {shlex.quote(end)}" for end in ends)])


def without_options(message: str) -> str:
    """Reword the advice in a message for the viewer, whose user may have no command line."""
    if "--" in message:
        for advice, wording in _VIEWER_WORDING.items():
            message = message.replace(advice, wording)
    return message
