"""The options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
catalog_option = click.option(
    "--catalog", "catalogs", multiple=True, metavar="FILE", help="A catalogue of your own operators."
)

_LOAD_OPTIONS = (
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME=SIZE",
        help="An input's size, such as data=1x3x224x224. The name is optional with one input.",
    ),
    click.option("--weights", metavar="FILE", help="The weight file, if it is not found beside the model."),
    click.option("--graph", metavar="NAME", help="The main graph, such as Caffe's TRAIN."),
    click.option("--stage", "stages", multiple=True, metavar="NAME", help="A Caffe stage."),
    catalog_option,
)


def load_options(command: Command) -> Command:
    """Add the options of `netloupe.load`. The command gets them as one argument, `loading`, to pass on with **."""

    @functools.wraps(command)
    def with_loading(**arguments: Any) -> None:
        loading = {name: arguments.pop(name) for name in ("weights", "graph", "stages", "catalogs")}
        loading["inputs"] = _parse_inputs(arguments.pop("inputs"))
        command(loading=loading, **arguments)

    decorated: Command = with_loading
    for option in reversed(_LOAD_OPTIONS):
        decorated = option(decorated)
    return decorated


def _parse_inputs(texts: tuple[str, ...]) -> dict[str, Any]:
    if not texts:
        return {}
    from netloupe.analysis.input_sizes import parse_input

    return dict(map(parse_input, texts))
