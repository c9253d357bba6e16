"""Parses a target profile. Anything unrecognised is an error, since a skipped condition would let a layer pass."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

import yaml

from netloupe.analysis.check.amounts import parse_amount
from netloupe.analysis.check.profile.conditions import TYPES, Condition
from netloupe.analysis.check.profile.expressions import Expression, ExpressionError, did_you_mean, parse_condition
from netloupe.analysis.check.profile.tensors import GROUPS, ONLY_THE_FIRST
from netloupe.analysis.check.targets import format_names
from netloupe.errors import ModelError
from netloupe.wire.yaml_text import parse_yaml

VERSION = 1

_MARKER = "netloupe_target"
_KEYS = (
    *(_MARKER, "name", "title", "source", "version", "format", "free_batch", "simplifies_graph", "single_piece"),
    *("budgets", "all_layers", "operators", "custom_operators", "fuses", "ignores_size_inputs"),
)
_BUDGETS = ("macs", "parameters", "weight_bytes", "memory", "pieces")
_CONDITION_KEYS = ("require", "when", "note", "unpublished")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_NULLS = ("", "~", "null")


class Link(NamedTuple):
    """One position in a chain of layers that the target's compiler fuses."""

    operators: frozenset[str]
    is_optional: bool


class Profile(NamedTuple):
    name: str
    title: str
    source: str
    version: str
    """The version of the device's compiler or runtime, not of the profile format."""
    format: str
    """The format that the target reads; empty for any."""
    free_batch: int | None
    simplifies_graph: bool
    single_piece: bool
    budgets: Mapping[str, int]
    """The profile's budgets, as keyword arguments of `budget_findings`."""
    max_pieces: int | None
    general: Sequence[Condition]
    operators: Mapping[str, Sequence[Condition]]
    custom_operators: frozenset[str]
    """The operators outside any catalogue that the target runs unconditionally."""
    fuses: Sequence[Sequence[Link]]
    ignores_size_inputs: frozenset[str]
    """Operators, in lower case, whose sizes the compiler takes from the shapes in the file."""


def read_profile(text: str, file: str) -> Profile:
    # Text pasted from a page may have full-width letters, invisible marks, code fences or tabs, which break YAML.
    text = re.sub("[\u200b\ufeff\x1a]", "", unicodedata.normalize("NFKC", text)).expandtabs(4)
    text = re.sub(r"(?m)^ *(#|```).*", "", text)
    # This only enforces the limits on nesting and aliases. Composed nodes keep line numbers and repeated keys.
    parse_yaml(text, file)
    try:
        root = yaml.compose(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        raise ModelError(f"{file}: holds more than one YAML document. Delete the --- between them.") from None
    if root is None:
        raise ModelError(f"{file}: is empty.")
    return _Reader(file).profile(root)


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file

    def _error(self, node: yaml.Node, cause: str) -> ModelError:
        return ModelError(f"{self._file}: line {node.start_mark.line + 1}: {cause}")

    def profile(self, root: yaml.Node) -> Profile:
        self._check_version(root)
        fields = self._fields(root, "a profile", _KEYS)
        texts = {key: self._text(fields[key], key) for key in _KEYS[1:6] if key in fields}
        formats = format_names()
        if (format := texts.get("format", "").lower()) and format not in formats:
            raise self._error(fields["format"], f"{format} is no format with operators.{did_you_mean(format, formats)}")
        if "operators" not in fields or not (operators := self._operators(fields["operators"])):
            raise ModelError(f"{self._file}: lists no operator. Name those that the target runs under `operators:`.")
        name = texts.get("name") or PurePath(self._file).stem
        budgets = self._fields(fields["budgets"], "budgets", _BUDGETS) if "budgets" in fields else {}
        return Profile(
            name=name,
            title=texts.get("title") or name,
            source=texts.get("source", ""),
            version=texts.get("version", ""),
            format=format,
            free_batch=self._amount(fields["free_batch"], "free_batch") if "free_batch" in fields else None,
            simplifies_graph=self._flag(fields, "simplifies_graph", True),
            single_piece=self._flag(fields, "single_piece", False),
            budgets={key: self._amount(node, key) for key, node in budgets.items() if key != "pieces"},
            max_pieces=self._amount(budgets["pieces"], "pieces") if "pieces" in budgets else None,
            general=[self._condition(node, operators) for node in self._items(fields.get("all_layers"))],
            operators=operators,
            custom_operators=frozenset(self._names(fields.get("custom_operators"))),
            fuses=[self._chain(node) for node in self._items(fields.get("fuses"))],
            ignores_size_inputs=frozenset(map(str.lower, self._names(fields.get("ignores_size_inputs")))),
        )

    def _check_version(self, root: yaml.Node) -> None:
        """Checks the format's version. This comes first, since a newer version may have other keys."""
        node = next((node for key, node in self._pairs(root, "a profile") if key.value.lower() == _MARKER), None)
        if node is None:
            raise ModelError(f"{self._file}: a target profile must state its version. Begin it with `{_MARKER}: 1`.")
        if (version := self._text(node, _MARKER)) != str(VERSION):
            remedy = "Update netloupe." if version.isdigit() and version != "0" else f"Write `{_MARKER}: {VERSION}`."
            raise self._error(node, f"the profile is of version {version:.20}, but this netloupe reads 1. {remedy}")

    def _pairs(self, node: yaml.Node, what: str) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, f"{what} must be lines of the form `key: value`.")
        for key, value in node.value:
            self._text(key, "a key")
            yield key, value

    def _fields(self, node: yaml.Node, what: str, keys: Collection[str]) -> dict[str, yaml.Node]:
        fields: dict[str, yaml.Node] = {}
        for key, value in self._pairs(node, what):
            if (name := key.value.lower()) not in keys:
                raise self._error(key, f"{key.value:.100} is no key of {what}.{did_you_mean(name, keys)}")
            if name in fields:
                raise self._error(key, f"{name} is given twice.")
            fields[name] = value
        return fields

    def _text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            form = "a list" if isinstance(node, yaml.SequenceNode) else "`key: value`"
            raise self._error(node, f"{what} must be text, not {form}.")
        return " ".join(node.value.split())

    def _items(self, node: yaml.Node | None) -> list[yaml.Node]:
        """The items of a list. A single item may be written without a list around it."""
        if node is None or (isinstance(node, yaml.ScalarNode) and node.value in _NULLS):
            return []
        return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]

    def _names(self, node: yaml.Node | None) -> list[str]:
        return [name for item in self._items(node) for name in re.findall(r"[^\s,;]+", self._text(item, "a name"))]

    def _flag(self, fields: Mapping[str, yaml.Node], key: str, default: bool) -> bool:
        if key not in fields:
            return default
        if (text := self._text(fields[key], key).lower()) not in _FLAGS:
            raise self._error(fields[key], f"{key} must be true or false, not {text!r:.100}.")
        return _FLAGS[text]

    def _amount(self, node: yaml.Node, key: str) -> int:
        try:
            return parse_amount(self._text(node, key))
        except ValueError as error:
            raise self._error(node, f"{key}: {error}") from None

    def _operators(self, node: yaml.Node) -> dict[str, list[Condition]]:
        """The conditions by operator. An operator that is named more than once gets those of all its entries."""
        operators: dict[str, list[Condition]] = {}
        spellings: dict[str, str] = {}
        for entry in self._items(node):
            pairs = self._pairs(entry, "operators") if isinstance(entry, yaml.MappingNode) else [(entry, None)]
            for key, value in pairs:
                if re.search("[<>=]", self._text(key, "an operator")):
                    raise self._error(key, "a condition must be indented under the operator that it is for.")
                conditions = [self._condition(item) for item in self._items(value)]
                for name in self._names(key):
                    operators.setdefault(spellings.setdefault(name.lower(), name), []).extend(conditions)
        return operators

    def _condition(self, node: yaml.Node, operators: Collection[str] | None = None) -> Condition:
        """Parses a condition. Pass `operators` for one under `all_layers`, which may exempt some of them."""
        is_general = operators is not None
        if isinstance(node, yaml.ScalarNode):
            return self._checked(node, Condition(self._expression(node), is_general=is_general))
        if isinstance(node, yaml.MappingNode) and node.value and str(node.value[0][0].value) in TYPES:
            name = node.value[0][0].value
            raise self._error(node, f"a condition is a comparison, such as `{name} == …` or `{name} in […]`.")
        fields = self._fields(node, "a condition", (*_CONDITION_KEYS, *["except"] * is_general))
        if ("require" in fields) == ("unpublished" in fields):
            raise self._error(node, "a condition needs either `require` or `unpublished`.")
        require, when = (self._expression(fields[key]) if key in fields else None for key in ("require", "when"))
        note = " ".join(self._text(fields[key], key) for key in ("unpublished", "note") if key in fields)
        listed = {name.lower(): name for name in operators or ()}
        exceptions = self._names(fields.get("except"))
        if stray := next((name for name in exceptions if name.lower() not in listed), None):
            cause = f"{stray:.100} is not among the operators.{did_you_mean(stray, listed.values())}"
            raise self._error(fields["except"], cause)
        excepted = frozenset(listed[name.lower()] for name in exceptions)
        return self._checked(node, Condition(require, when, note.rstrip("."), excepted, is_general))

    def _checked(self, node: yaml.Node, condition: Condition) -> Condition:
        names = [name for part in (condition.require, condition.when) if part for name in part.names]
        several = {name.partition(".")[0] for name in names} & (
            GROUPS.keys() - {*ONLY_THE_FIRST, "weight", "bias", "slope"}
        )
        if len(several) > 1:
            raise self._error(node, f"a condition can name only one of {' and '.join(sorted(several))}.")
        return condition

    def _expression(self, node: yaml.Node) -> Expression:
        try:
            return parse_condition(self._text(node, "a condition"), TYPES)
        except ExpressionError as error:
            raise self._error(node, f"{error}{'' if str(error).endswith(('.', '?')) else '.'}") from None

    def _chain(self, node: yaml.Node) -> list[Link]:
        words = self._text(node, "a chain").split()
        chain = [Link(frozenset(word.rstrip("?").lower().split("|")), word.endswith("?")) for word in words]
        if len(chain) < 2 or chain[0].is_optional or chain[-1].is_optional:
            raise self._error(node, "a chain is two or more operators, of which the first and last are not optional.")
        return chain
