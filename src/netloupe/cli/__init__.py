"""The command line. Each command is the `command` object of the module with its name, imported only when it runs."""

from __future__ import annotations

import gc
import importlib
import os
import sys

import click

from netloupe import __version__
from netloupe.cli.arguments import prepare_arguments, without_secrets
from netloupe.cli.streams import StdoutError, set_up_streams
from netloupe.errors import OUT_OF_MEMORY, ModelError, printable

COMMANDS = ("view", "info", "layers", "weights", "check", "diff", "run", "export", "ops", "example")
UNREADABLE = 2
"""The exit status of a command that could not do its work, for whatever reason. 1 means that a model failed."""
INTERRUPTED = 130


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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        return name, command, prepare_arguments(command, words) if command else words

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ModelError as error:
            click.echo(str(error), err=True)
            ctx.exit(UNREADABLE)
        except (EOFError, BrokenPipeError) as error:  # click would treat these as the user's exit, with status 1
            raise RuntimeError(f"unexpected {type(error).__name__}") from error
        except OUT_OF_MEMORY:
            pass  # report it below, once the traceback has released the model's memory
        gc.unfreeze()
        gc.collect()
        click.echo(
            f"netloupe {ctx.invoked_subcommand}: the model takes more memory than this process can get", err=True
        )
        raise click.exceptions.Exit(UNREADABLE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
def commands() -> None:
    """View and inspect neural-network model files. `netloupe MODEL` opens the viewer."""


def main() -> None:
    set_up_streams()
    try:
        status = _run()
    except (KeyboardInterrupt, click.Abort):
        status = INTERRUPTED
    except StdoutError as error:
        click.echo(f"netloupe: standard output can't be written: {error}", err=True)
        status = UNREADABLE
    except Exception:
        import traceback

        for line in traceback.format_exc().splitlines():
            click.echo(printable(without_secrets(line)), err=True)
        click.echo("netloupe: internal error. This is a bug in netloupe or in a plug-in.", err=True)
        status = UNREADABLE
    sys.exit(status)


def _run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    try:
        status: int | None = commands.main(prog_name="netloupe", standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        return UNREADABLE
    if sys.stdout:
        sys.stdout.flush()
    return status or 0
