"""The site's Python packages, and how they are divided into archives that a browser fetches when it needs them."""

from __future__ import annotations

import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NODE_MODULES = ROOT / "web" / "node_modules"


class Part(NamedTuple):
    name: str
    title: str
    """What the page calls it while it loads."""
    modules: tuple[str, ...]
    """Importing one of these fetches it."""
    projects: tuple[str, ...] = ()
    """Their names on PyPI. The versions are in requirements.txt."""


CORE = Part("core", "netloupe", (), ("cachetools", "charset-normalizer", "gguf", "msgspec", "pyyaml"))
PARTS = (
    Part("numpy", "NumPy", ("numpy", "ml_dtypes"), ("numpy",)),
    Part(
        "onnx", "the onnx package", ("onnx", "google", "typing_extensions"), ("onnx", "protobuf", "typing-extensions")
    ),
    Part("converter", "the ONNX converter", ("onnx_ir",), ("onnx-ir", "sympy", "mpmath", "packaging")),
    Part("export", "the files for export", ("netloupe.viewer.exporting",)),
    Part("resvg", "the PNG renderer", ("resvg_py",)),
)
IMPORTS = (
    "netloupe.viewer.in_browser",
    "netloupe.viewer.handlers.opening",
    "netloupe.viewer.handlers.scene",
    "netloupe.viewer.handlers.findings",
    "netloupe.viewer.exporting",
    "netloupe.convert.model",
    "importlib.metadata",
    "compression.zstd",
    "tempfile",
    "onnx.reference",
    "gguf",
    "yaml",
)
"""Together these import nearly every module that the site will."""

_FOR_EXPORT = ("viewer/static/file.*", "render/fonts/*CJK*.ttf", "render/fonts/*Extended*.ttf")
# Tests, headers, type stubs and scripts.
_UNUSED = ("tests", "bin", "include", "backend", "f2py", "*.pyi", "*.a", "*.h", "*.cc", "*.proto", "*-linux-gnu.so")


def stage_parts(stage: Path, pyodide: dict[str, str]) -> None:
    """Make a folder for each part. `pyodide` is the `info` of Pyodide's lock file."""
    _download(stage, pyodide)
    _copy_netloupe(stage)
    shutil.copy(HERE / "stand_ins" / "ml_dtypes.py", stage / "numpy")
    _write_widening_tables(stage / "numpy" / "ml_dtypes_tables")
    shutil.copy(HERE / "stand_ins" / "resvg_py.py", stage / "resvg")
    shutil.copy(NODE_MODULES / "@resvg" / "resvg-wasm" / "index_bg.wasm", stage / "resvg" / "resvg.wasm")


def _download(stage: Path, pyodide: dict[str, str]) -> None:
    # PyYAML has no wheel without native code, but any of its wheels works once that is removed.
    platforms = [f"--platform=pyemscripten_{pyodide['abi_version']}_wasm32"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
    pip += [
        "--only-binary=:all:",
        f"--python-version={pyodide['python']}",
        "--constraint",
        str(HERE / "requirements.txt"),
    ]
    names = [name for part in (CORE, *PARTS) for name in part.projects if name != "pyyaml"]
    subprocess.run([*pip, "--dest", str(stage / "wheels"), *platforms, *names], check=True)
    subprocess.run([*pip, "--dest", str(stage / "wheels"), "--platform=manylinux2014_x86_64", "pyyaml"], check=True)
    wheels = {path.name.partition("-")[0].lower().replace("_", "-"): path for path in (stage / "wheels").iterdir()}
    for part in (CORE, *PARTS):
        unpacked = stage / "wheels" / part.name
        unpacked.mkdir()
        for name in part.projects:
            shutil.unpack_archive(wheels[name], unpacked, "zip")
        shutil.copytree(unpacked, stage / part.name, ignore=_unused)


def _unused(folder: str, names: list[str]) -> set[str]:
    return set() if ".dist-info" in folder else shutil.ignore_patterns(*_UNUSED)(folder, names)


def _copy_netloupe(stage: Path) -> None:
    source, package = ROOT / "src" / "netloupe", stage / CORE.name / "netloupe"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__", "cli", "static"))
    for path in (path for pattern in _FOR_EXPORT for path in source.glob(pattern)):
        name = path.relative_to(source)
        (package / name).unlink(missing_ok=True)
        (stage / "export" / "netloupe" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, stage / "export" / "netloupe" / name)
    # Formats are found through their entry points.
    installed = importlib.metadata.distribution("netloupe")
    record = stage / CORE.name / f"netloupe-{installed.version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: netloupe\nVersion: {installed.version}\n", encoding="utf-8")
    (record / "entry_points.txt").write_text(installed.read_text("entry_points.txt") or "", encoding="utf-8")


def _write_widening_tables(folder: Path) -> None:
    """For each type of ml_dtypes up to 16 bits, the value of every bit pattern."""
    folder.mkdir()
    for name, scalar in vars(ml_dtypes).items():
        if isinstance(scalar, type) and issubclass(scalar, np.generic) and (size := np.dtype(scalar).itemsize) <= 2:
            values = np.arange(256**size, dtype=f"u{size}").view(scalar)
            np.save(folder / f"{name}.npy", values.astype(np.int8 if "int" in name else np.float32))
