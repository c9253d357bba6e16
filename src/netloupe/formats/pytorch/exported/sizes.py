"""A program's symbolic sizes, and binding them to the input sizes that the user gives."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from netloupe import budget, limits
from netloupe.formats.pytorch.exported import schema
from netloupe.formats.pytorch.exported.expressions import to_dim
from netloupe.model import Details, Dim, Finding, Shape, format_shape
from netloupe.ops import expressions

_SIZE_IN_GUARD = re.compile(r"L\['(\w+)'\]\.size\(\)\[(\d{1,2})\]")
_ALWAYS_ALLOWED = 2
"""The exporter assumes that a size is at least 2, but PyTorch runs its programs for 0 and 1 as well."""


class Sizes:
    def __init__(self, place: str) -> None:
        self._place = place
        self._known: dict[str, Dim] = {}
        """The symbols that the given sizes fix."""
        self._dims: dict[str, Dim] = {}

    def shape(self, type: schema.TensorType) -> Shape:
        limits.RANK.check(len(type.sizes), self._place)
        found = (self._dim(size.as_expr.expr_str) if size.as_expr else size.as_int for size in type.sizes)
        return tuple(None if isinstance(dim, int) and dim < 0 else dim for dim in found)

    def _dim(self, text: str) -> Dim:
        if text not in self._dims:
            self._dims[text] = to_dim(text, self._known)
        return self._dims[text]

    def bind(
        self, program: schema.Program, inputs: Mapping[str, schema.TensorType], given: Mapping[str, Shape]
    ) -> list[Finding]:
        """Bind the symbols to the given sizes, for all later shapes. Returns findings if PyTorch would refuse them."""
        stated = {name: self.shape(type) for name, type in inputs.items()}
        given = {next(iter(inputs)) if not name and len(inputs) == 1 else name: size for name, size in given.items()}
        given = {name: size for name, size in given.items() if name in stated and len(size) == len(stated[name])}
        if not given:
            return []
        for name, shape in given.items():
            for dim, size in zip(stated[name], shape, strict=True):
                self._solve(dim, size)
        self._dims = {}
        findings = [*self._misfits(inputs, stated, given), *self._out_of_range(program, stated)]
        return findings or self._failed_guards(program, {name: self.shape(type) for name, type in inputs.items()})

    def _solve(self, dim: Dim, size: Dim) -> None:
        """Solve `dim = size` for its symbol. An input's dimension is a symbol, perhaps with a factor and an offset."""
        terms = dict((isinstance(dim, str) and expressions.parse(dim)) or {})
        offset = terms.pop((), 0)
        match list(terms.items()), size:
            case [((symbol,), factor)], int(number):
                self._known.setdefault(symbol, (number - offset) // factor)
            case [((symbol,), 1)], str() if not offset:
                self._known.setdefault(symbol, size)

    def _misfits(
        self, inputs: Mapping[str, schema.TensorType], stated: Mapping[str, Shape], given: Mapping[str, Shape]
    ) -> Iterator[Finding]:
        for name, shape in given.items():
            pairs = zip(self.shape(inputs[name]), shape, strict=True)
            wrong = [axis for axis, (needed, size) in enumerate(pairs) if isinstance(needed, int) and size != needed]
            if not wrong or all(shape[axis] is None for axis in wrong):
                continue
            cause = (
                "The exporter has written that size into the layers, so the shapes shown may be wrong. "
                "Export it at this size, or with dynamic_shapes."
                if isinstance(stated[name][wrong[0]], int)
                else "A symbol stands for the same whole number in all inputs."
            )
            sizes = f"{format_shape(stated[name])}, so PyTorch refuses {format_shape(shape)}"
            details: Details = {"tensor": name, "shape": shape, "expected_shape": stated[name]}
            yield Finding("error", "shape-mismatch", f"input {name} was exported as {sizes}. {cause}", None, details)

    def _out_of_range(self, program: schema.Program, stated: Mapping[str, Shape]) -> Iterator[Finding]:
        owners = {dim: name for name, shape in stated.items() for dim in shape if isinstance(dim, str)}
        for text, bounds in program.range_constraints.items():
            dim, size = to_dim(text, {}), self._dim(text)
            least, most = bounds.min_val or 0, bounds.max_val
            if not isinstance(dim, str) or dim not in owners or not isinstance(size, int):
                continue
            if (least > _ALWAYS_ALLOWED and size < least) or (most is not None and size > most):
                name = owners[dim]
                message = (
                    f"input {name} was exported as {format_shape(stated[name])} with {_describe_range(dim, bounds)}, "
                    f"so PyTorch refuses {size:,}. Export it with a wider range."
                )
                yield Finding("error", "shape-mismatch", message, None, {"tensor": name, "size": size})

    def _failed_guards(self, program: schema.Program, shapes: Mapping[str, Shape]) -> list[Finding]:
        """Report a guard that the shapes break.

        Guards are the conditions under which the model took the recorded path.
        """

        def size(match: re.Match[str]) -> str:
            shape, axis = shapes.get(match[1], ()), int(match[2])
            return str(shape[axis]) if axis < len(shape) and isinstance(shape[axis], int) else "?"

        for guard in program.guards_code:
            budget.spend(len(guard) // budget.TEXT_BYTES)
            if to_dim(_SIZE_IN_GUARD.sub(size, guard), {}) == 0:
                condition = _SIZE_IN_GUARD.sub(r"\1.shape[\2]", guard)[:200]
                message = (
                    f"the program was exported on the condition {condition}, which the given sizes do not meet. "
                    "PyTorch may refuse them, and the model may take another path for them."
                )
                return [Finding("warning", "shape-mismatch", message)]
        return []


def describe_ranges(program: schema.Program, inputs: Mapping[str, schema.TensorType]) -> str:
    """The bounds of the inputs' symbolic sizes."""
    sizes = (size.as_expr for type in inputs.values() for size in type.sizes)
    used = {to_dim(text, {}) for text in {size.expr_str for size in sizes if size}}
    bounded = ((to_dim(text, {}), bounds) for text, bounds in program.range_constraints.items())
    return ", ".join(_describe_range(dim, bounds) for dim, bounds in bounded if isinstance(dim, str) and dim in used)


def _describe_range(dim: str, bounds: schema.Range) -> str:
    least, most = bounds.min_val or 0, bounds.max_val
    if most is None or most >= limits.DIMENSION.most - 1:
        return f"{dim} ≥ {least}"
    return f"{least} ≤ {dim} ≤ {most}"
