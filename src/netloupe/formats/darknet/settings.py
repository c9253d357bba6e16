"""A section's type and keys as Darknet reads them, with a remark wherever that is not what they seem to say."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import Any

from netloupe import budget
from netloupe.catalog import Attribute, Catalog, Operator
from netloupe.formats.darknet.catalog import AttributeExtra
from netloupe.formats.darknet.lower.activations import ACTIVATIONS
from netloupe.formats.darknet.remarks import quoted
from netloupe.formats.darknet.text import Section, leading_integer, leading_real, statements, without_blanks
from netloupe.model import Code, Details, Finding, Severity
from netloupe.model.text import format_value

_MAX_SUGGESTIONS = 50
_OTHER_NAMES = {"silu": "swish", "sigmoid": "logistic", "leaky_relu": "leaky", "none": "linear", "identity": "linear"}
_ENDS_AT_COMMENT = ("mask", "anchors", "steps", "scales", "counters_per_class")
"""The lists that end at a comment. In any other list, Darknet also counts the commas in the comment."""
_SPLIT_NUMBER = re.compile(r"[^#;/]*?[0-9][ \t]+[0-9]")
"""Two numbers without a comma. Darknet removes the blanks between them, and so joins them into one."""
_MISCASED_SIZE = r"(?m)^[ \t]*(?![a-z]+\b)((?i:width|height|channels|inputs))[ \t]*="
_REMARK_COST = 30


class Settings:
    """The parsed settings of a section, shared by all sections with the same text."""

    def __init__(self, op: str, operator: Operator | None) -> None:
        self.op = op
        self.operator = operator
        self.attributes: dict[str, Any] = {}
        self.offsets: dict[str, int] = {}
        """For each key, how many lines after the header it is."""
        self.remarks: list[tuple[int, Finding]] = []
        """The section's findings, each with the offset of its line."""

    def remark(self, offset: int, severity: Severity, code: Code, message: str, details: Details | None = None) -> None:
        budget.spend(_REMARK_COST)
        self.remarks.append((offset, Finding(severity, code, message, details=details)))


class SettingsReader:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._spellings = {name.lower(): name for entry in catalog for name in (entry.name, *entry.aliases)}
        self._keys = {name for entry in catalog for name in entry.attribute_by_name}
        self._known: dict[tuple[str, str], Settings] = {}
        self._meant = dict(_OTHER_NAMES)
        """For a word that Darknet does not know, the word that was probably meant."""
        self._ignores_case = False

    def read_net(self, section: Section) -> Settings:
        """Read [net].

        If the size keys are in the wrong case, Darknet stops, and we read all keys as they were meant.
        """
        settings = self._read(section)
        wrong = re.search(_MISCASED_SIZE, section.body)
        if wrong and settings.operator and wrong[1].lower() not in settings.attributes:
            self._ignores_case = True
            settings = self._read(section)
            message = f"Darknet does not know {wrong[1]}, and stops without the size. Write all keys in lower case."
            settings.remark(section.body.count("\n", 0, wrong.start()), "error", "runtime-rejects", message)
        return settings

    def read(self, section: Section) -> Settings:
        key = section.header, section.body
        if key not in self._known:
            self._known[key] = self._read(section)
        return self._known[key]

    def _read(self, section: Section) -> Settings:
        budget.spend(budget.LAYER + budget.VALUE * section.body.count("\n"))
        typed = re.split(r"[]#;]", section.header.partition("[")[2], maxsplit=1)[0].strip()
        budget.spend_on_named(0, typed)
        op = typed if self._catalog.get(typed) else self._spellings.get(typed.lower(), typed)
        settings = Settings(op, self._catalog.get(op))
        if settings.operator and section.header != f"[{op}]":
            message = f"Darknet does not know the section {quoted(section.header)}. Write [{op}], alone on its line."
            settings.remark(0, "error", "runtime-rejects", message)
        if settings.operator and settings.operator.fork:
            message = f"[{op}] exists only in {settings.operator.fork}. AlexeyAB's Darknet does not know it."
            settings.remark(0, "warning", "needs-fork", message)
        # Darknet never gets as far as the keys under a header in the wrong case, so they are read as they are meant.
        self._read_keys(settings, section.body, self._ignores_case or op != typed)
        return settings

    def _read_keys(self, settings: Settings, body: str, ignores_case: bool) -> None:
        known = settings.operator.attribute_by_name if settings.operator else {}
        spellings = {name.lower(): name for name in known} if ignores_case else {}
        texts: dict[str, str] = {}
        ignored: list[tuple[int, str, str]] = []
        for offset, line in statements(body):
            key, equals, typed = line.partition("=")
            key, text = without_blanks(key), without_blanks(typed)
            budget.spend_on_named(0, key)
            key = spellings.get(key.lower(), key)
            if not text:
                if line.strip():
                    message = f"{quoted(line)} is not a key=value line, so Darknet ignores it."
                    settings.remark(offset, "warning", "unknown-field", f"{message} A comment starts with #.")
                if not equals:  # Darknet keeps such a key, without a value, and it hides a later one
                    texts.setdefault(key, "")
            elif key in texts:
                if texts[key] != text:
                    message = f"{key:.60} is stated twice. Darknet takes the first, and ignores {quoted(line)}."
                    settings.remark(offset, "warning", "invalid-attribute", message, {"attribute": f"{key:.60}"})
            elif settings.operator is None:
                settings.attributes[key] = texts[key] = text
            elif key not in known or AttributeExtra.of(known[key]).computed:
                ignored.append((offset, key, line))
            else:
                texts[key], settings.offsets[key] = text, offset
                settings.attributes[key] = self._value(settings, known[key], typed, ignores_case)
        for offset, key, line in ignored:
            self._remark_on_ignored(settings, offset, key, line)

    def _value(self, settings: Settings, attribute: Attribute, typed: str, ignores_case: bool) -> Any:
        extra, name, text = AttributeExtra.of(attribute), attribute.name, without_blanks(typed)
        offset, stated = settings.offsets[name], quoted(f"{name}={typed.strip()}")
        details: Details = {"attribute": name, "value": f"{typed.strip():.60}"}
        if extra.original:
            message = f"only pjreddie's original Darknet reads {name}. AlexeyAB's ignores it."
            settings.remark(offset, "warning", "needs-fork", message, {"attribute": name})
        if attribute.type.startswith(("int", "float")):
            value, misreading = _numbers(attribute, typed)
            if misreading:
                message = f"Darknet reads {misreading}. Is that what is meant?"
                settings.remark(offset, "warning", "invalid-attribute", message, details)
            return value
        choices, otherwise = (ACTIVATIONS, "relu") if extra.activation else (extra.choices, extra.otherwise)
        text = text.lower() if ignores_case and choices else text
        if not choices or text in choices:
            return text
        if re.search("[#;]", text):
            remedy = "Put the comment on a line of its own."
        else:
            meant = self._closest(text, choices)
            remedy = f"Did you mean {meant}?" if meant else f"It knows {', '.join(choices)}."
        outcome = f"takes {otherwise}" if otherwise else "refuses the file"
        message = f"Darknet does not know {stated}, and {outcome}. {remedy}"
        settings.remark(offset, "warning" if otherwise else "error", "invalid-attribute", message, details)
        return otherwise or text

    def _remark_on_ignored(self, settings: Settings, offset: int, key: str, line: str) -> None:
        known = settings.operator.attribute_by_name if settings.operator else {}
        unstated = (name for name in known if name not in settings.attributes and name != key)
        message = f"[{settings.op}] has no key {quoted(key)}, so Darknet ignores {quoted(line)}"
        if key not in self._keys and (meant := self._closest(key, unstated)):
            default = known[meant].default
            message += "." if default is None else f" and takes {meant}={format_value(default)}."
            message += f" Did you mean {meant}?"
        else:
            message += ". Is it under the right header?" if key in self._keys else ". Is it for another fork?"
        settings.remark(offset, "warning", "unknown-field", message, {"attribute": f"{key:.60}"})

    def _closest(self, word: str, choices: Iterable[str]) -> str:
        spellings, word = {choice.lower(): choice for choice in choices}, word[:60].lower()
        if word not in spellings and word not in self._meant and len(self._meant) < _MAX_SUGGESTIONS:
            self._meant[word] = next(iter(difflib.get_close_matches(word, spellings, 1, 0.75)), "")
        return spellings.get(word) or spellings.get(self._meant.get(word, ""), "")


def _numbers(attribute: Attribute, typed: str) -> tuple[Any, str]:
    """Parse a numeric value. Also returns how Darknet reads it, if that differs from what the text seems to say."""
    name, is_list = attribute.name, attribute.type.endswith("[]")
    read = leading_integer if attribute.type.startswith("int") else leading_real
    if name in _ENDS_AT_COMMENT:
        typed = typed.partition("#")[0]
    if name == "anchors":  # Darknet reads only as many as num asks for
        typed = typed.rstrip().removesuffix(",")
    budget.spend(budget.VALUE * typed.count(","))
    numbers, misreading = [], ""
    for item in typed.split(",") if is_list else [typed]:
        number, is_plain = read(without_blanks(item))
        numbers.append(number)
        if not misreading and (not is_plain or _SPLIT_NUMBER.match(item)):
            part = f"{quoted(item.strip())} in {name}" if is_list else quoted(f"{name}={item.strip()}")
            misreading = f"{part if item.strip() else f'the empty place in {name}'} as {format_value(number)}"
    if is_list and "," in typed.partition("#")[2]:
        misreading = f"the commas in the comment too, and so {name} as {format_value(numbers)}"
    return numbers if is_list else numbers[0], misreading
