"""Lists all that a program may rely on, one fact a line. To accept additions: python -m tests.surface.current"""

import ast
import csv
import inspect
import json
import re
import tempfile
from pathlib import Path

import click
import numpy as np
import onnx
from click.testing import CliRunner

import netloupe
from netloupe.cli import COMMANDS, commands
from netloupe.example import write_example
from netloupe.model import Code
from netloupe.render.export import Options
from tests.docs.pages import ROOT, text_of

RELEASED = Path(__file__).with_name("released.txt")
# Their keys are the model's own words.
FREE_MAPPINGS = ("metadata", "operators", "parameters_by_role", "enum")


def documented_attributes():
    """By type, the names in the first column of its table in docs/python.md."""
    sections = re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", text_of(ROOT / "docs/python.md"), re.MULTILINE | re.DOTALL)
    return {
        kind: re.findall(r"`(\w+)", " ".join(re.findall(r"^\|([^|]*)\|", text, re.MULTILINE)))
        for kind, text in sections
    }


def python_names():
    for name in netloupe.__all__:
        yield f"netloupe.{name}"
        if inspect.isfunction(function := getattr(netloupe, name)):
            for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
                position = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
                yield f"netloupe.{name}({parameter.replace(annotation=parameter.empty)}){position}"
    yield from (f"netloupe.export({option}=)" for option in Options.__annotations__)
    yield from (f"{kind}.{name}" for kind, names in documented_attributes().items() for name in names)
    for statement in ast.parse(text_of(ROOT / "examples/plugin/netloupe_chain.py")).body:
        if isinstance(statement, ast.ImportFrom):
            yield from (f"plug-in: {statement.module}.{alias.name}" for alias in statement.names)


def flags():
    for name in COMMANDS:
        yield f"netloupe {name}"
        for option in commands.get_command(click.Context(commands), name).params:
            if isinstance(option, click.Option):
                value = "" if option.is_flag else " VALUE"
                yield from (f"netloupe {name} {flag}{value}" for flag in (*option.opts, *option.secondary_opts))


def key_paths(record, path=""):
    if isinstance(record, list):
        for item in record:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(record, dict) and not path.endswith(FREE_MAPPINGS):
        for key, item in record.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


def write_models(folder):
    """The example; a copy with a changed, a removed and an unknown layer; and a model with a quantised weight."""
    example = write_example(folder)
    edited = folder / "edited.param"
    text = example.read_text(encoding="ascii").replace("Softmax scores", "Mystery other").replace(" 3=2 ", " 3=1 ", 1)
    edited.write_text(text, encoding="ascii")
    graph = onnx.parser.parse_graph(
        "g (float[1,2] x) => (float[1,2] y) { w = DequantizeLinear(q, s)\n y = MatMul(x, w) }"
    )
    arrays = {"q": np.ones((2, 2), np.int8), "s": np.array(0.5, np.float32)}
    graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in arrays.items())
    onnx.save(onnx.helper.make_model(graph), folder / "quantised.onnx")
    return example, edited, folder / "quantised.onnx"


def printed_keys(folder):
    example, edited, quantised = write_models(folder)
    runs = [
        ("info", edited),
        ("info", example, edited),
        ("layers", example),
        ("weights", example),
        ("weights", quantised),
        ("weights", example, "-o", folder / "saved.npz"),
        ("check", edited),
        ("diff", example, example),
        ("diff", example, edited),
        ("diff", example, quantised),
        ("ops", "ncnn"),
    ]
    for name, *arguments in runs:
        as_json, as_csv = (
            CliRunner().invoke(commands, [name, *map(str, arguments), flag], catch_exceptions=False).stdout
            for flag in ("--json", "--csv")
        )
        record = json.loads(as_json)
        yield f"netloupe {name} --json: version {record['version']}"
        yield from (f"netloupe {name} --json: {path}" for path in key_paths(record))
        header = next(csv.reader(as_csv.splitlines()), []) if "-o" not in arguments else []
        yield from (f"netloupe {name} --csv: {column} at {place}" for place, column in enumerate(header, 1))


def exported_keys():
    def properties(schema, owner):
        for key, part in schema.get("properties", {}).items():
            yield f"exported JSON: {owner}.{key}"
            yield from properties(part.get("items", part), f"{owner}.{key}")

    schema = json.loads(text_of(ROOT / "docs/export.schema.json"))
    for owner, part in {"": schema, **schema["$defs"]}.items():
        yield from properties(part, owner)


def current():
    with tempfile.TemporaryDirectory() as folder:
        keys = list(printed_keys(Path(folder)))
    return {*python_names(), *flags(), *keys, *exported_keys(), *(f"finding: {code}" for code in Code.__args__)}


def released():
    return set(text_of(RELEASED).splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released() | current())), "utf-8", newline="\n")
