"""Runs the command as a process of its own, for what only a process shows: pipes, signals and exit statuses."""

import subprocess
import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, pipes and permissions")


def run_process(*arguments, before="", **options):
    """`before` is Python code that runs first, to put a fault in place."""
    script = f"import os, signal\n{before}\nfrom netloupe.cli import main\nmain()"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], text=True, **streams | options)


def in_place_of(name, statement):
    """Code that makes the function with this dotted name run a statement."""
    return f"from unittest.mock import patch\ndef fault(*_, **__): {statement}\npatch({name!r}, fault).start()"
