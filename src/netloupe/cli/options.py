"""The options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from netloupe.storage.names import from_system

Command = Callable[..., None]

overlay_column_option = click.option(
    "--overlay-column", metavar="NAME|N", help="The column of the overlay file to use, by header or number."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
catalog_option = click.option(
    "--catalog", "catalogs", multiple=True, metavar="FILE", help="Load a catalogue that describes custom operators."
)

_SHARED_OPTIONS = (
    click.option(
        "--input",
        "inputs",
        type=from_system,
        multiple=True,
        metavar="NAME=SIZE",
        help="Set an input's shape, such as data=1x3x224x224. NAME can contain * and ?, and is optional if there is "
        "only one input.",
    ),
    click.option(
        "--dim",
        "dims",
        type=from_system,
        multiple=True,
        metavar="NAME=N",
        help="Set a free (dynamic) size in all inputs, such as length=128.",
    ),
    click.option(
        "--graph", type=from_system, metavar="NAME", help="Select one of the file's graphs, such as Caffe's TRAIN."
    ),
    click.option("--stage", "stages", type=from_system, multiple=True, metavar="NAME", help="Select a Caffe stage."),
    catalog_option,
)
_WEIGHTS_OPTION = click.option("--weights", metavar="FILE", help="The weight file, if it is not beside the model.")
_SIDES = ("left", "right")


def load_options(command: Command) -> Command:
    """Add the options of `netloupe.load`. The command gets them as one argument, `loading`, to pass on with **."""

    @functools.wraps(command)
    def with_loading(weights: str | None, **arguments: Any) -> None:
        loading = _take_shared(arguments) | {"weights": weights}
        command(loading=loading, **arguments)

    return with_options(with_loading, [_WEIGHTS_OPTION, *_SHARED_OPTIONS])


def sweep_options(command: Command) -> Command:
    """Like `load_options`, but --dim may list several numbers. The command gets those sizes separately, as `sweep`."""

    @functools.wraps(command)
    def with_loading(weights: str | None, **arguments: Any) -> None:
        sweep: dict[str, list[int]] = {}
        loading = _take_shared(arguments, sweep) | {"weights": weights}
        command(loading=loading, sweep=sweep, **arguments)

    return with_options(with_loading, [_WEIGHTS_OPTION, *_SHARED_OPTIONS])


def pair_options(command: Command) -> Command:
    """Like `load_options`, for two models: `loading` holds the shared options, and `sides` those of each model."""

    @functools.wraps(command)
    def with_loading(**arguments: Any) -> None:
        given = [(arguments.pop(f"{side}_weights"), arguments.pop(f"{side}_input")) for side in _SIDES]
        sides = [{"weights": weights} | ({"inputs": _parse_inputs(sizes)} if sizes else {}) for weights, sizes in given]
        loading = _take_shared(arguments)
        command(loading=loading, sides=sides, **arguments)

    own = [
        option
        for side in _SIDES
        for option in (
            click.option(
                f"--{side}-input",
                type=from_system,
                multiple=True,
                metavar="NAME=SIZE",
                help=f"Like --input, but only for {side.upper()}.",
            ),
            click.option(f"--{side}-weights", metavar="FILE", help=f"The weight file of {side.upper()}."),
        )
    ]
    return with_options(with_loading, [*_SHARED_OPTIONS, *own])


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def _take_shared(arguments: dict[str, Any], sweep: dict[str, list[int]] | None = None) -> dict[str, Any]:
    loading = {name: arguments.pop(name) for name in ("graph", "stages", "catalogs")}
    dims = _parse_dims(arguments.pop("dims"))
    for name in [name for name, numbers in dims.items() if len(numbers) > 1]:
        if sweep is None:
            raise click.BadParameter(f"give {name} one number. Only `info` takes several.", param_hint="--dim")
        sweep[name] = dims.pop(name)
    return loading | {
        "inputs": _parse_inputs(arguments.pop("inputs")),
        "dims": {n: each[0] for n, each in dims.items()},
    }


def _parse_dims(texts: tuple[str, ...]) -> dict[str, list[int]]:
    if not texts:
        return {}
    from netloupe.analysis.input_sizes import parse_dim

    return dict(map(parse_dim, texts))


def _parse_inputs(texts: tuple[str, ...]) -> dict[str, Any]:
    if not texts:
        return {}
    from netloupe.analysis.input_sizes import parse_input

    return dict(map(parse_input, texts))
