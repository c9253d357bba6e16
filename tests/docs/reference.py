"""Writes docs/commands.md from the commands' own help: python -m tests.docs.reference"""

import copy
from pathlib import Path

import click

from netloupe.cli import COMMANDS, commands
from netloupe.cli.options import load_options

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
WIDTH = 110

INTRODUCTION = """# Commands

This page lists netloupe's commands and their options. It is generated from the help that `netloupe COMMAND --help`
prints. `view` is the default command, so `netloupe MODEL` opens the viewer. `python -m netloupe` is the same as
`netloupe`.

A `MODEL` can be a file, or [a folder, URL or archive](remote-and-packed.md). On Windows, netloupe expands wildcards,
`~` and environment variables in paths, but not in other arguments.

## Exit statuses

| Status | Meaning |
|---|---|
| 0 | Success |
| 1 | `check` found an error, or `diff` found a difference or a part that it could not check |
| 2 | The command could not do its work: wrong usage, an unreadable file, unwritable output or an internal error |
| 130 | Stopped by Ctrl+C. A server is normally stopped that way, so there it does not change the status |

Closing the output pipe early, as `head` does, does not change the status.

## Output formats

- Tables shorten long names to fit the terminal, or 80 columns in a pipe. Set `COLUMNS` for more room, and `NO_COLOR`
  to turn colour off.
- `--json` prints one strict JSON object with a `version` key. Warnings and progress go to stderr. An unknown or
  infinite number is `null`.
- `--csv` prints UTF-8, with an empty cell for an unknown value. Text that a spreadsheet would evaluate as a formula is
  prefixed with `'`.

No output shows a URL's password or query string.

## Options for opening a model

Every command except `ops` and `example` takes these options, so they are not repeated below. `diff` applies them to
both models, and has `--left-weights` and `--right-weights` in place of `--weights`.
"""


def page():
    widths = {"terminal_width": WIDTH, "max_content_width": WIDTH}
    root = click.Context(commands, info_name="netloupe", **widths, **commands.context_settings)
    shared = click.command()(load_options(lambda: None)).params
    formatter = root.make_formatter()
    formatter.write_dl([option.get_help_record(root) for option in shared])
    sections = [INTRODUCTION, f"```text\n{formatter.getvalue()}```\n"]
    for name in COMMANDS:
        command = copy.copy(commands.get_command(root, name))
        command.add_help_option = False
        if name != "ops":
            command.params = [each for each in command.params if each.name not in {option.name for option in shared}]
        text = command.get_help(click.Context(command, root, info_name=name))
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
