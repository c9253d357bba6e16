"""What a layer's type and parameters mean. Layers mostly repeat a few combinations, so each is built once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from netloupe.catalog import Attribute, Operator
from netloupe.errors import ModelError
from netloupe.formats.ncnn.buffers import Buffer, Scope, plan_buffers
from netloupe.formats.ncnn.catalog import OperatorExtra
from netloupe.formats.ncnn.formulas import FormulaError, NoValueError
from netloupe.formats.ncnn.numbers import Misreading, float_from_bits, integers_for_floats, looks_like_float
from netloupe.model import Details, Finding, Node, Shape

Parameters = Mapping[int | str, Any]
"""A layer's parameters as the file has them: by id, or by name if they are positional."""

UNSET = -233
HINTS_ID = 30
LAST_ID = 31


class Settings(Struct, eq=False):
    op: str
    operator: Operator | None
    attributes: dict[str, Any]
    hints: Sequence[Shape | None] = ()
    """The shape of each output, as the optimiser saw it."""
    buffers: tuple[Buffer, ...] = ()
    activation: str | None = None
    findings: Sequence[Finding] = ()
    """Findings about these settings, not yet attached to a layer."""
    misreadings: Sequence[Misreading] = ()


def make_settings(
    op: str,
    operator: Operator | None,
    parameters: Parameters,
    outputs: int,
    found: Sequence[Finding] = (),
    misread: Sequence[Misreading] = (),
    is_binary: bool = False,
) -> Settings:
    """Interpret a layer's parameters. `found` and `misread` are the problems found while parsing them."""
    findings = list(found)
    hints = _shape_hints(parameters.get(HINTS_ID), outputs)
    if operator is None:
        raw = {str(key): value for key, value in parameters.items() if key != HINTS_ID}
        return Settings(op, None, raw, hints, findings=findings, misreadings=misread)
    extra = OperatorExtra.of(operator)
    try:
        if extra.former and isinstance(parameters.get(0), float):
            operator = replace(operator, attributes=extra.former.attributes, weights=extra.former.weights)
            message = "keeps its scale in a parameter, which runtimes since March 2021 misread. Quantise it again."
            findings.append(Finding("warning", "outdated-format", message))
        attributes = _attributes(operator, parameters, findings)
        scope = Scope(operator, attributes)
        buffers, no_size = plan_buffers(operator, scope)
        if no_size and not any(finding.code in ("placeholder", "invalid-attribute") for finding in findings):
            findings.append(Finding("error", "invalid-attribute", no_size))
        findings += _outdated(extra.outdated, scope)
    except (FormulaError, RecursionError) as error:
        raise ModelError(f"the catalogue's entry for {operator.name} can't be used: {error}") from None
    if operator.outputs and outputs and operator.output_port(outputs - 1) is None:
        message = f"has {outputs} outputs, but a {op} writes at most {len(operator.outputs)}"
        details: Details = {"value": outputs, "limit": len(operator.outputs), "unit": "outputs"}
        findings.append(Finding("error", "port-count", message, details=details))
    misread = [*misread, *_integers_for_floats(operator, parameters, is_binary)]
    return Settings(op, operator, attributes, hints, buffers, _activation(operator, attributes), findings, misread)


def shared_findings(places: Iterable[tuple[Finding, list[Node]]]) -> list[Finding]:
    """Each finding once, for the first of its layers."""
    findings = []
    for finding, found in places:
        others = len(set(found)) - 1
        message = f"{finding.message.rstrip('.')} (likewise {others:,} more)" if others else finding.message
        details = {**finding.details, "layers": others + 1}
        findings.append(finding._replace(message=message, node=found[0], details=details))
    return findings


def fits_type(value: object, type: str) -> bool:
    if type == "string":
        return isinstance(value, str)
    numbers = int if type.startswith("int") else (int, float)
    if type.endswith("[]"):
        return isinstance(value, list) and all(isinstance(item, numbers) for item in value)
    return isinstance(value, numbers)


def _attributes(operator: Operator, parameters: Parameters, findings: list[Finding]) -> dict[str, Any]:
    attributes = {}
    harmless = OperatorExtra.of(operator).harmless
    for key, value in parameters.items():
        known = operator.attribute_by_id.get(key) if isinstance(key, int) else operator.attribute_by_name.get(key)
        if known is not None:
            attributes[known.name] = _typed(value, known, findings) if known.type else value
        elif key != HINTS_ID:
            attributes[str(key)] = value
            is_possible = isinstance(key, str) or 0 <= key <= LAST_ID  # any other has been reported
            if is_possible and operator.kind != "custom" and {str(key): value} != harmless:
                message = f"{operator.name} has no parameter {key}, so the runtime ignores it. Is it from a fork?"
                findings.append(Finding("warning", "unknown-field", message, details={"attribute": str(key)}))
    return attributes


def _typed(value: Any, attribute: Attribute, findings: list[Finding]) -> Any:
    """A value in the type that the catalogue gives it, whatever its spelling."""
    name, type = attribute.name, attribute.type
    if type == "string" and isinstance(value, list) and all(isinstance(c, int) and 0 < c < 128 for c in value):
        return "".join(map(chr, value))
    if type.endswith("[]") and isinstance(value, int | float):
        message = f"its {name} is written as one number, which no runtime reads as an array. Write it with its length."
        findings.append(Finding("warning", "runtime-rejects", message, details={"attribute": name}))
        value = [value]
    if fits_type(value, type):
        if not type.startswith("float"):
            return value
        return list(map(_array_float, value)) if isinstance(value, list) else float(value)
    if isinstance(value, str) and any(mark in value for mark in "${%<"):
        message = f"holds a placeholder, so the file is a template. Fill it in: {name} is {value}."
        if not any(finding.code == "placeholder" for finding in findings):
            findings.append(Finding("warning", "placeholder", message))
    elif fits_type(value, type.replace("int", "float")) and (whole := _whole(value)) is not None:
        details: Details = {"attribute": name, "value": value, "expected": whole}
        if any(whole) if isinstance(whole, list) else whole:
            message = f"its {name} is written as {value}, which no runtime reads as that integer. Write {whole}."
            findings.append(Finding("warning", "runtime-rejects", message, details=details))
        else:
            message = f"its {name} is written as {value}, which runtimes since October 2026 may refuse. Write {whole}."
            findings.append(Finding("warning", "outdated-format", message, details=details))
        return whole
    else:
        details = {"attribute": name, "value": f"{value!s:.60}"}
        findings.append(
            Finding("error", "invalid-attribute", f"its {name} must be {type}, but is {value!s:.60}", details=details)
        )
    return value


def _integers_for_floats(operator: Operator, parameters: Parameters, is_binary: bool) -> Iterator[Misreading]:
    """The misreadings of integers in float parameters. Positional parameters were always read in their own type."""
    for key, value in parameters.items():
        known = operator.attribute_by_id.get(key) if isinstance(key, int) else None
        items = value if isinstance(value, list) else [value]
        if known and known.type.startswith("float") and fits_type(items, "float32[]"):
            takes_bits = known.name in OperatorExtra.of(operator).takes_bits
            if misreading := integers_for_floats(known.name, items, is_binary, takes_bits):
                yield misreading


def _whole(value: Any) -> Any:
    if isinstance(value, list):
        items = list(map(_whole, value))
        return None if None in items else items
    return int(value) if abs(value) < 2**31 and value == int(value) else None


def _array_float(item: float) -> float:
    """An item of a float array. The optimiser writes some of these as the integers with the same bits."""
    return float_from_bits(item) if isinstance(item, int) and looks_like_float(item) else float(item)


def _outdated(warnings: Mapping[str, str], scope: Scope) -> Iterator[Finding]:
    for condition, message in warnings.items():
        try:
            if scope.evaluate(condition):
                yield Finding("warning", "outdated-format", message)
        except NoValueError:
            continue


def _activation(operator: Operator, attributes: Mapping[str, Any]) -> str | None:
    code, attribute = attributes.get("activation_type"), operator.attribute_by_name.get("activation_type")
    return attribute.label(code) if code and attribute else None


def _shape_hints(numbers: Any, outputs: int) -> list[Shape | None]:
    """Each output's shape, from a group of (rank, w, h, c) or, since February 2026, of (rank, w, h, d, c)."""
    if not outputs or not fits_type(numbers, "int32[]") or len(numbers) not in (4 * outputs, 5 * outputs):
        return []
    width = len(numbers) // outputs
    hints: list[Shape | None] = []
    for start in range(0, len(numbers), width):
        rank, w, h, *outer = numbers[start : start + width]
        shape = {1: (w,), 2: (h, w), 3: (outer[-1], h, w), 4: (*reversed(outer), h, w)}.get(rank, ())
        hints.append(shape if len(shape) == rank and min(shape, default=0) > 0 else None)
    return hints
