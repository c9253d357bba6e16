"""Writes docs/commands.md from the commands' own help: python -m tests.docs.reference"""

from pathlib import Path

import click

from netloupe.cli import COMMANDS, commands

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"

INTRODUCTION = """# Commands

This page is generated from the commands' help. `python -m netloupe` is the same as `netloupe`.
`view` is the default.

| Exit status | Meaning |
|---|---|
| 0 | Fine |
| 1 | `check` found an error, or `diff` a difference or a part that it could not check |
| 2 | No verdict: bad usage, a file that can't be read, output that can't be written, or an internal error |
| 130 | Stopped by Ctrl+C. For a server, that is its normal end and does not change the status |

A reader that closes the pipe early, as `head` does, does not change the status. No output shows an address's password
or query string. On Windows, netloupe expands wildcards, `~` and variables in paths, and in no other argument.

`--json` prints one strict JSON object with a `version`, alone on stdout; warnings and progress go to stderr. An
unknown or infinite number is `null`. `--csv` is UTF-8, with an empty cell for unknown, and a `'` before text that a
spreadsheet would take for a formula. Tables shorten long names to fit the terminal, or 80 columns in a pipe; set
`COLUMNS` for more. `NO_COLOR` turns colour off.
"""


def page():
    widths = {"terminal_width": 110, "max_content_width": 110}
    root = click.Context(commands, info_name="netloupe", **widths, **commands.context_settings)
    sections = [INTRODUCTION]
    for name in COMMANDS:
        command = commands.get_command(root, name)
        text = command.get_help(click.Context(command, root, info_name=name))
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
