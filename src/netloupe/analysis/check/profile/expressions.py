"""The language of conditions, such as `stride <= 3 or padding == 0`.

Python's parser gives the syntax tree. Only the few forms below are given a meaning, and nothing is executed.
"""

from __future__ import annotations

import ast
import difflib
import operator
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from netloupe.analysis.check.profile import logic
from netloupe.analysis.check.profile.logic import ANY, FLAG, FUNCTIONS, NUMBER, Type, Unknown, itemwise, truth_of

MAX_LENGTH = 1000
MAX_DEPTH = 32

Lookup = Callable[[str], Any]
"""Gives the value of a name such as `stride` or `input.dtype`."""


def _negated(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: itemwise(operator.ne, function(left, right), True)


_ARITHMETIC: Mapping[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
}
_COMPARISONS: Mapping[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Lt: ("<", partial(itemwise, operator.lt)),
    ast.LtE: ("<=", partial(itemwise, operator.le)),
    ast.Gt: (">", partial(itemwise, operator.gt)),
    ast.GtE: (">=", partial(itemwise, operator.ge)),
    ast.Eq: ("==", logic.equality),
    ast.NotEq: ("!=", _negated(logic.equality)),
    ast.In: ("in", logic.membership),
    ast.NotIn: ("not in", _negated(logic.membership)),
}


class ExpressionError(Exception):
    """The text is not a valid condition."""


class Term(NamedTuple):
    text: str
    type: Type
    evaluate: Callable[[Lookup], Any]
    bare_words: tuple[str, ...] = ()
    """The literal words in the term. Each must be a possible value of the other side of its comparison."""
    comparison: tuple[Term, str, Term] | None = None
    """The term's left side, operator and right side, if it is a single comparison."""


class Expression(NamedTuple):
    term: Term
    names: tuple[str, ...]
    """The names that the expression looks up."""


def parse_condition(text: str, types: Mapping[str, Type]) -> Expression:
    """Compiles a condition. `types` has the names that it may use, besides `attributes.NAME`."""
    text = " ".join(text.replace("≤", "<=").replace("≥", ">=").split())
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"a condition may have at most {MAX_LENGTH:,} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ExpressionError(f"{text!r} is not a condition such as `stride <= 2` or `groups == 1`") from None
    if _depth(tree) > MAX_DEPTH:
        raise ExpressionError(f"a condition may have at most {MAX_DEPTH} levels of nesting")
    compiler = _Compiler(types)
    return Expression(compiler.of_kind("flag", tree), tuple(compiler.names))


def did_you_mean(word: str, choices: Collection[str]) -> str:
    by_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word[:100].lower(), by_case, n=1, cutoff=0.7):
        return f" Did you mean {by_case[close[0]]}?"
    return f" The choices are {', '.join(sorted(choices))}." if len(choices) <= 16 else " docs/targets.md lists them."


class _Compiler:
    def __init__(self, types: Mapping[str, Type]) -> None:
        self._types = types
        self.names: dict[str, None] = {}

    def of_kind(self, kind: str, node: ast.expr) -> Term:
        term = self._term(node)
        if term.bare_words:
            raise self._unknown_name(term.bare_words[0])
        if term.type.kind not in (kind, "any"):
            wanted = "a number" if kind == "number" else "true or false. Compare it with something"
            raise ExpressionError(f"{term.text} is a {term.type.kind}, not {wanted}")
        return term

    def _unknown_name(self, name: str) -> ExpressionError:
        return ExpressionError(f"{name} is not a name that a condition can use.{did_you_mean(name, self._types)}")

    def _term(self, node: ast.expr) -> Term:
        text = ast.unparse(node)
        match node:
            case ast.Constant(value=str(word)):
                return Term(text, Type("word"), lambda _: word, (word,))
            case ast.Constant(value=int(number) | float(number)):
                return Term(text, FLAG if isinstance(number, bool) else NUMBER, lambda _: number)
            case ast.Name() | ast.Attribute(value=ast.Name()):
                return self._name(text)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._list(text, [self._term(item) for item in items])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = self.of_kind("flag", operand).evaluate
                return Term(text, FLAG, lambda lookup: logic.negation(truth_of(inner(lookup))))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                term = self.of_kind("number", operand)
                return Term(text, term.type, lambda lookup: itemwise(operator.sub, 0, term.evaluate(lookup)))
            case ast.BoolOp(op=joint, values=values):
                parts = [self.of_kind("flag", value).evaluate for value in values]
                join = logic.every if isinstance(joint, ast.And) else logic.some
                return Term(text, FLAG, lambda lookup: join(truth_of(part(lookup)) for part in parts))
            case ast.BinOp(op=sign) if type(sign) in _ARITHMETIC:
                a, b = (self.of_kind("number", side) for side in (node.left, node.right))
                function, result = _ARITHMETIC[type(sign)], Type("number", a.type.is_list or b.type.is_list)
                return Term(text, result, lambda lookup: itemwise(function, a.evaluate(lookup), b.evaluate(lookup)))
            case ast.Compare(ops=signs) if all(type(sign) in _COMPARISONS for sign in signs):
                sides = [self._term(side) for side in (node.left, *node.comparators)]
                return self._comparison(text, sides, signs)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                return self._call(text, name, argument)
            case ast.Subscript():
                return self._items(text, self._term(node.value), node.slice)
        raise ExpressionError(f"{text} is not a form that conditions have")

    def _name(self, name: str) -> Term:
        if name in ("true", "false"):
            return Term(name, FLAG, lambda _: name == "true")
        if name in self._types or name.startswith("attributes."):
            self.names[name] = None
            return Term(name, self._types.get(name, ANY), lambda lookup: lookup(name))
        return Term(name, Type("word"), lambda _: name, (name,))

    def _list(self, text: str, items: list[Term]) -> Term:
        words = tuple(word for item in items for word in item.bare_words)
        kinds = {item.type.kind for item in items} - {"any"}
        if len(kinds) > 1:
            raise self._unknown_name(words[0]) if words else ExpressionError(f"{text} mixes values of several types")
        result = Type(kinds.pop() if kinds else "any", True)
        return Term(text, result, lambda lookup: tuple(item.evaluate(lookup) for item in items), words)

    def _comparison(self, text: str, sides: list[Term], signs: list[ast.cmpop]) -> Term:
        links = [(a, *_COMPARISONS[type(sign)], b) for a, sign, b in zip(sides, signs, sides[1:], strict=False)]
        for left, sign, _, right in links:
            self._check_comparable(left, sign, right)

        def evaluate(lookup: Lookup) -> Any:
            results = [compare(left.evaluate(lookup), right.evaluate(lookup)) for left, _, compare, right in links]
            return results[0] if len(results) == 1 else logic.every(map(truth_of, results))

        result = Type("flag", any(side.type.is_list for side in sides))
        return Term(text, result, evaluate, comparison=(sides[0], links[0][1], sides[1]) if len(links) == 1 else None)

    def _check_comparable(self, left: Term, sign: str, right: Term) -> None:
        for side, other in ((left, right), (right, left)):
            if side.bare_words and (other.bare_words or other.type.kind not in ("word", "any")):
                raise self._unknown_name(side.bare_words[0])
            if strays := [word for word in side.bare_words if other.type.words and word not in other.type.words]:
                raise ExpressionError(f"{other.text} is never {strays[0]}.{did_you_mean(strays[0], other.type.words)}")
        kinds = {left.type.kind, right.type.kind} - {"any"}
        if len(kinds) > 1 or (sign[0] in "<>" and kinds - {"number"}):
            sides = f"{left.text}, a {left.type.kind}, and {right.text}, a {right.type.kind}"
            raise ExpressionError(f"{sign} can't compare {sides}")
        if sign.endswith("in") and not right.type.is_list:
            raise ExpressionError(f"{sign} needs a list after it, such as [{right.text}]")

    def _call(self, text: str, name: str, argument: ast.expr) -> Term:
        if name not in FUNCTIONS:
            raise ExpressionError(f"{name} is no function.{did_you_mean(name, FUNCTIONS)}")
        function, result = FUNCTIONS[name]
        inner = self._term(argument) if name == "len" else self.of_kind(result.kind, argument)
        return Term(text, result, self._on_list(inner, function))

    def _items(self, text: str, inner: Term, place: ast.expr) -> Term:
        if isinstance(place, ast.Slice) and place.step is None:
            part = slice(*(_integer(bound) if bound else None for bound in (place.lower, place.upper)))
            return Term(text, inner.type, self._on_list(inner, lambda items: items[part]))
        index = _integer(place)

        def item(items: tuple[Any, ...]) -> Any:
            return items[index] if -len(items) <= index < len(items) else Unknown(f"{inner.text} has no item {index}")

        return Term(text, inner.type._replace(is_list=False), self._on_list(inner, item))

    def _on_list(self, inner: Term, function: Callable[[tuple[Any, ...]], Any]) -> Callable[[Lookup], Any]:
        if inner.bare_words:
            raise self._unknown_name(inner.bare_words[0])
        if not inner.type.is_list:
            raise ExpressionError(f"{inner.text} is not a list")

        def evaluate(lookup: Lookup) -> Any:
            value = inner.evaluate(lookup)
            return value if isinstance(value, Unknown) else function(value if isinstance(value, tuple) else (value,))

        return evaluate


def _integer(node: ast.expr) -> int:
    try:
        return int(ast.unparse(node))
    except ValueError:
        raise ExpressionError(f"an index is a whole number, not {ast.unparse(node)}") from None


def _depth(node: ast.AST) -> int:
    level, depth = [node], 0
    while level:
        level, depth = [child for each in level for child in ast.iter_child_nodes(each)], depth + 1
    return depth
