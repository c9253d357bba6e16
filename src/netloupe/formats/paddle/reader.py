"""From any of Paddle's files to a model."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.encodings import encoding_fault
from netloupe.formats.paddle.catalog import Operators, load_catalog
from netloupe.formats.paddle.detect import file_kind
from netloupe.formats.paddle.lower import SEMANTICS
from netloupe.formats.paddle.program import Program
from netloupe.formats.paddle.weights import load_weights
from netloupe.formats.paddle.wiring import Wiring
from netloupe.model import Finding, Model
from netloupe.storage.text import wide_or_marked_encoding

_NEWEST_JSON_VERSION = 4


def read(context: Context) -> Model:
    kind = file_kind(context)
    if kind == "lite":
        raise ModelError(
            f"{context.name}: is a Paddle Lite model, which its opt tool has compiled for one kind of device. "
            "It is not read: open the .pdmodel or .json that it was made from."
        )
    if kind in ("state_dict", "tensors"):
        from netloupe.formats.paddle.state_dict import read_bare_tensors, read_state_dict

        return read_state_dict(context) if kind == "state_dict" else read_bare_tensors(context)
    operators = Operators(context.catalog(load_catalog()))
    program, findings = _json_program(context, operators) if kind == "json" else _binary_program(context, operators)
    tensors, faults = load_weights(context, program)
    wiring = Wiring(program, tensors, operators)
    graph = wiring.main_graph(context.stem(".pdmodel"))
    if faults:
        layers = [node for each in (*wiring.bodies, graph) for node in each.nodes]
        owners = {tensor: node for node in reversed(layers) for tensor in node.stored_weights or ()}
        findings += [fault.finding(owners) for fault in faults]
    return Model(
        "paddle",
        graph,
        graphs=[graph, *wiring.bodies],
        version=program.version,
        findings=findings,
        catalog=operators.catalog,
        semantics=SEMANTICS,
    )


def _binary_program(context: Context, operators: Operators) -> tuple[Program, list[Finding]]:
    from netloupe.formats.paddle.binary_program import read_binary_program

    return read_binary_program(context.source, operators), []


def _json_program(context: Context, operators: Operators) -> tuple[Program, list[Finding]]:
    from netloupe.formats.paddle.json_program import read_json_program

    program, version = read_json_program(context.source, operators)
    findings = []
    if (encoding := wide_or_marked_encoding(context.head)) and encoding != "utf-8-sig":  # Paddle skips a UTF-8 BOM
        findings.append(encoding_fault(encoding, context.name))
    if version > _NEWEST_JSON_VERSION:
        message = (
            f"{context.name}: has version {version} of the JSON program, and {_NEWEST_JSON_VERSION} is the newest that "
            "is known. It needs a Paddle after 3.3, and some operators may have changed."
        )
        details = {"value": version, "limit": _NEWEST_JSON_VERSION}
        findings.append(Finding("warning", "outdated-format", message, details=details))
    return program, findings
