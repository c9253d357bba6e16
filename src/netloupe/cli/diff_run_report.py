"""The part of a diff's terminal report that shows the results of `--run`."""

from __future__ import annotations

import math
from collections import defaultdict

from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.measurements import Closeness, LayerAccuracy, OutputAccuracy, Run
from netloupe.cli import terminal
from netloupe.cli.diff_text import arrowed, match_title, short_name, show_rest
from netloupe.cli.terminal import Column
from netloupe.model.text import list_some, plural

_MAX_SUSPECTS = 3
_MAX_LAYERS = 5
_CLOSENESS = (Column("Cosine", is_number=True), Column("Max error", is_number=True))


def show_run(result: Diff, run: Run, most: int | None) -> None:
    ranked = [(match, match.accuracy) for match in run.ranking if match.accuracy]
    suspects = [entry for entry in ranked if entry[1].is_suspect]
    if ranked:
        terminal.heading("Loses most")
        _show_loss(*ranked[0])
    if suspects[1:]:
        terminal.heading("Also worse than their storage explains")
        for entry in suspects[1 : most and _MAX_SUSPECTS + 1]:
            _show_loss(*entry)
        show_rest(len(suspects) - 1, most and _MAX_SUSPECTS)
    if most is None:
        _show_layers("Layers, in order", [(match, match.accuracy) for match in result.matches if match.accuracy])
    elif ranked[1:]:
        _show_layers("Layers, the worst first", ranked[:_MAX_LAYERS])
        show_rest(len(ranked), _MAX_LAYERS)
    _show_outputs(run, most)
    _show_unmeasured(result, most)


def _decibels(snr: float | None) -> str:
    if snr is None:
        return ""
    return f"{round(snr, 1) + 0.0:.1f} dB" if math.isfinite(snr) else "exact" if snr > 0 else "-∞ dB"


def _figures(closeness: Closeness | None) -> list[str]:
    if closeness is None:
        return ["", "", ""]
    return [_decibels(closeness.snr), f"{closeness.cosine:.5f}", f"{closeness.max_error:.3g}"]


def _show_loss(match: Match, accuracy: LayerAccuracy) -> None:
    sign, colour = ("  ! ", "red") if accuracy.is_suspect else ("    ", None)
    terminal.paragraph(match_title(match), sign, colour, indent=4)
    if accuracy.alone:
        expected = accuracy.expected_snr or 0.0
        explained = (
            f"where its storage explains {_decibels(expected)}" if math.isfinite(expected) else "and should be exact"
        )
        verdict = explained if accuracy.is_suspect else "which is no more than rounding"
        terminal.paragraph(f"{_decibels(accuracy.alone.snr)} signal to noise alone, {verdict}", indent=6)
    if accuracy.cause:
        terminal.paragraph(accuracy.cause, indent=6)


def _name(match: Match, accuracy: LayerAccuracy) -> str:
    return short_name(match.left[0].name if match.left else accuracy.left_value)


def _show_layers(title: str, layers: list[tuple[Match, LayerAccuracy]]) -> None:
    rows = [_layer_row(match, accuracy) for match, accuracy in layers if accuracy.accumulated]
    if rows:
        terminal.heading(title)
        ratios = [Column(title, is_number=True) for title in ("Alone", "Expected", "So far")]
        terminal.table([Column("", colour="red"), Column("Layer", least=12), *ratios, *_CLOSENESS], rows, indent=2)


def _layer_row(match: Match, accuracy: LayerAccuracy) -> list[str]:
    alone, expected = _figures(accuracy.alone)[0], _decibels(accuracy.expected_snr)
    return ["!" * accuracy.is_suspect, _name(match, accuracy), alone, expected, *_figures(accuracy.accumulated)]


def _show_outputs(run: Run, most: int | None) -> None:
    outputs = sorted(run.outputs, key=lambda output: (not output.failure, output.has_passed))
    if not outputs:
        return
    terminal.heading("Outputs")
    columns = [Column(""), Column("Output", least=12), *(Column(title, is_number=True) for title in ("Limit", "Ratio"))]
    terminal.table([*columns, *_CLOSENESS], map(_output_row, outputs[:most]), indent=2)
    show_rest(len(outputs), most)
    reasons = defaultdict(list)
    for output in outputs:
        if not output.has_passed:
            reasons[output.failure or f"not measured: {output.unmeasured}"].append(output.left_value)
    for reason, names in list(reasons.items())[:most]:
        terminal.paragraph(f"{list_some(names)}: {reason}", indent=2)


def _output_row(output: OutputAccuracy) -> list[str]:
    state = "fails" if output.failure else "?" if output.unmeasured else "passes"
    return [state, output.left_value, _decibels(output.min_snr), *_figures(output.closeness)]


def _show_unmeasured(result: Diff, most: int | None) -> None:
    groups = defaultdict(list)
    for match in result.matches:
        if (accuracy := match.accuracy) and accuracy.unmeasured and not accuracy.is_suspect:
            groups[bool(accuracy.accumulated), accuracy.unmeasured].append(_name(match, accuracy))
    if groups:
        terminal.heading("Not measured")
    for (is_partly, reason), names in list(groups.items())[: most and _MAX_LAYERS]:
        terminal.paragraph(f"{plural(len(names), 'layer')}{' alone' * is_partly}: {reason}", "  ? ", "yellow", indent=4)
        terminal.paragraph(list_some(names, 5 if most else len(names)), indent=6)
    show_rest(len(groups), most and _MAX_LAYERS)


def run_lines(run: Run) -> list[tuple[str, str]]:
    """The report's closing lines about the runtimes and inputs, as (label, text)."""
    inputs = [f"{plural(run.samples, 'sample')} from {run.data}", *run.notes]
    return [("Run", arrowed(*run.runtimes)), *(("Inputs", line) for line in inputs)]
