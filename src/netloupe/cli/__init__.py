"""The command line. Each command is the `command` of the module with its name, imported when it is run."""

from __future__ import annotations

import codecs
import gc
import importlib
import io
import os
import sys

import click

from netloupe import __version__
from netloupe.errors import OUT_OF_MEMORY, ModelError, printable

COMMANDS = ("view", "info", "layers", "weights", "check", "diff", "export", "ops", "example")
UNREADABLE = 2
_PLAIN = str.maketrans("×…→≥·─█▏▎▍▌▋▊▉", "x~>>--#   ####")


def _command_meant_by(word: str) -> str | None:
    if not word.isalpha() or os.path.lexists(word):
        return None
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), COMMANDS, 1, cutoff=0.7)), None)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"netloupe.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "--help", "-h", "--version"):
            if args and (meant := _command_meant_by(args[0])):
                ctx.fail(f"{printable(args[0])} is neither a file nor a command. Did you mean {meant}?")
            args = ["view", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ModelError as error:
            click.echo(str(error), err=True)
            ctx.exit(UNREADABLE)
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OUT_OF_MEMORY:
            pass  # there is no room to say so until the traceback has let go of the model
        gc.unfreeze()
        gc.collect()
        click.echo(
            f"netloupe {ctx.invoked_subcommand}: the model takes more memory than this process can get", err=True
        )
        raise click.exceptions.Exit(UNREADABLE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
def commands() -> None:
    """Look inside neural-network model files. `netloupe MODEL` opens the viewer."""


def _plain_spelling(error: UnicodeError) -> tuple[str, int]:
    """What to print for characters that the terminal's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace").decode("ascii"), error.end


def main() -> None:
    codecs.register_error("netloupe-plain", _plain_spelling)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="netloupe-plain")
    commands(prog_name="netloupe")
