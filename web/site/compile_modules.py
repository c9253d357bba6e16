"""Replaces source files of the site with bytecode, since compiling them would take most of its start-up time.

It runs in Pyodide, on the folders that build.py has put into /stage. Bytecode is larger than source, so of other
projects' packages only the modules that netloupe imports are compiled. Importing them also shows that they work.
"""

from __future__ import annotations

import importlib
import json
import py_compile
import sys
from pathlib import Path

STAGE = Path("/stage")
STANDARD_LIBRARY = f"python{sys.version_info.major}{sys.version_info.minor}.zip/"


def compile_in_place(source: Path) -> None:
    name = source.relative_to(STAGE).as_posix().partition("/")[2]
    py_compile.compile(str(source), str(source.with_suffix(".pyc")), name, doraise=True, optimize=2)  # no docstrings
    source.unlink()


def main() -> None:
    plan = json.loads((STAGE / "plan.json").read_text(encoding="utf-8"))
    sys.path += [str(STAGE / folder) for folder in plan["folders"]]
    for source in list((STAGE / "core").rglob("*.py")):
        compile_in_place(source)
    sys.dont_write_bytecode = False
    for name in plan["imports"]:
        importlib.import_module(name)
    sys.dont_write_bytecode = True
    for cached in list(STAGE.rglob("__pycache__/*.pyc")):
        source = cached.parent.with_name(f"{cached.name.partition('.')[0]}.py")
        cached.rename(source.with_suffix(".pyc"))
        source.unlink()
    # The modules that are frozen into the interpreter name a file too, though it is never read.
    files = {str(getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values())}
    for file in files:
        source = STAGE / "stdlib" / file.partition(STANDARD_LIBRARY)[2]
        if source.is_file():
            compile_in_place(source)


main()
