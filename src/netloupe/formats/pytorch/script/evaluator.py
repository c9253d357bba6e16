"""Following the code: calls are inlined, what constants decide is folded, and the rest goes to the recorder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.formats.pytorch.script import branches, containers, known_functions, loops, operators, syntax, unfollowed
from netloupe.formats.pytorch.script.blocks import joined
from netloupe.formats.pytorch.script.code import Class, Code, Function
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.objects import Objects
from netloupe.formats.pytorch.script.syntax import Expression, Invocation, Name, Statement
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.types import TAKE_TYPES, call_with_type
from netloupe.formats.pytorch.script.values import (
    Forked,
    Instance,
    Method,
    NotFollowedError,
    RaisedError,
    Record,
    Symbol,
    describe,
)


def _called_from(caller: tuple[str, ...], path: tuple[str, ...]) -> tuple[str, ...]:
    """The scope of a module's layers. A shared module, such as an activation, belongs to its caller."""
    if path[: len(caller)] == caller:
        return path
    return caller if caller[-1] == path[-1] else (*caller, path[-1])


class Evaluator:
    def __init__(self, code: Code, objects: Objects, tracer: Tracer) -> None:
        self.code = code
        self.objects = objects
        self.tracer = tracer
        self._depth = 0

    def call_method(self, owner: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        function = owner.type.methods.get(name) if isinstance(owner, Instance) and owner.type else None
        if function is None:
            return operators.call_method(self.tracer, owner, name, list(arguments))
        outer = self.tracer.scope
        if owner.path:
            self.tracer.scope = _called_from(outer, owner.path)
            self.tracer.recorder.module(self.tracer.scope, owner.name)
        try:
            return self.call_function(function, [owner, *arguments], keywords)
        finally:
            self.tracer.scope = outer

    def call_function(self, function: Function, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        self.tracer.step()
        parameters = function.signature[0]
        budget.spend(len(parameters))
        frame = Frame(self, function, {p.name: value for p, value in zip(parameters, arguments, strict=False)})
        for parameter in parameters[len(arguments) :]:
            if parameter.name in keywords:
                frame.variables[parameter.name] = keywords[parameter.name]
            elif parameter.default is None:
                raise NotFollowedError(f"a call of {function.name:.80} lacks its argument {parameter.name:.80}")
            else:
                frame.variables[parameter.name] = self.evaluate(parameter.default, frame)
        if function.is_from_torch and (answer := known_functions.enter(self.tracer, frame)) is not None:
            return answer
        try:
            self.run(function.body.statements, frame)
        except (NotFollowedError, RaisedError) as error:
            return unfollowed.stand_in(self.tracer, frame, error)
        return frame.result

    def run(self, block: Sequence[Statement], frame: Frame) -> None:
        self._enter()
        try:
            position, is_outermost = 0, block is frame.function.body.statements
            while position < len(block) and not frame.has_returned:
                self.tracer.step()
                statement = block[position]
                frame.line = frame.function.body.starts[position] if is_outermost else frame.line
                position += 1
                while isinstance(statement, syntax.If) and position < len(block):
                    if (both := joined(statement, block[position])) is None:
                        break
                    statement, position = both, position + 1
                self._execute(statement, frame)
        finally:
            self._depth -= 1

    def _enter(self) -> None:
        limits.NESTING.check(self._depth + 1, f"{self.tracer.file}: its code")
        self._depth += 1

    def _execute(self, statement: Statement, frame: Frame) -> None:
        if isinstance(statement, syntax.Assignment):
            self._assign(statement, frame)
        elif isinstance(statement, syntax.Return):
            frame.result, frame.has_returned = self.evaluate(statement.value, frame), True
        elif isinstance(statement, syntax.If):
            branches.follow(statement, frame)
        elif isinstance(statement, syntax.For | syntax.While):
            loops.follow(statement, frame)
        elif isinstance(statement, syntax.With):
            manager = self.evaluate(statement.manager, frame)
            frame.variables[statement.name] = self.call_method(manager, "__enter__", (), {})
            self.run(statement.body, frame)
            self.call_method(manager, "__exit__", (None, None, None), {})
        elif isinstance(statement, syntax.Closure):
            frame.variables[statement.name] = Forked(frame.function, statement.body, frame.variables)
        else:
            raise NotFollowedError(statement.reason)

    def _assign(self, statement: syntax.Assignment, frame: Frame) -> None:
        targets, source = statement.targets, statement.value
        count = len(targets) if statement.unpacks and len(targets) > 1 else None
        value = self._invoke(source, frame, count) if isinstance(source, Invocation) else self.evaluate(source, frame)
        values = containers.unpack(self.tracer, value, len(targets)) if statement.unpacks else (value,)
        for target, item in zip(targets, values, strict=False):
            if isinstance(target, Name) and not target.attributes:
                frame.variables[target.root] = item
            elif isinstance(target, Name):
                owner = self._look_up(Name(target.text, target.root, target.attributes[:-1]), frame)
                self.objects.set_attribute(owner, target.attributes[-1], item)
            elif isinstance(target, syntax.Attribute):
                self.objects.set_attribute(self.evaluate(target.owner, frame), target.name, item)
            else:
                raise NotFollowedError("it assigns to something other than a variable or an attribute")

    def evaluate(self, expression: Expression, frame: Frame) -> Any:
        if isinstance(expression, Name):
            return self._look_up(expression, frame)
        if isinstance(expression, syntax.Literal):
            return expression.value
        if isinstance(expression, Invocation):
            return self._invoke(expression, frame)
        if isinstance(expression, syntax.Attribute):
            return self.objects.attribute(self.evaluate(expression.owner, frame), expression.name)
        parts = expression.items if isinstance(expression, syntax.Display) else (expression.owner, *expression.indices)
        budget.spend(1 + len(parts))
        self._enter()
        try:
            items = [self.evaluate(part, frame) for part in parts]
        finally:
            self._depth -= 1
        if isinstance(expression, syntax.Subscript):
            return operators.call(self.tracer, "__getitem__", items, {})
        if expression.bracket == "{":
            keys = (containers.as_key(self.tracer, key) for key in items[::2])
            return self.tracer.heap.made(dict(zip(keys, items[1::2], strict=True)))
        return tuple(items) if expression.bracket == "(" else self.tracer.heap.made(items)

    def _look_up(self, name: Name, frame: Frame) -> Any:
        if name.root not in frame.variables:
            return self._global(name)
        value = frame.variables[name.root]
        for attribute in name.attributes:
            value = self.objects.attribute(value, attribute)
        return value

    def _global(self, name: Name) -> Any:
        budget.spend(len(name.text) >> 5)
        if name.root == "CONSTANTS":
            return self.objects.constant(name.text)
        if name.root != "__torch__":
            return Symbol(name.text)
        if found := self.code.find(name.text):
            return found
        owner, _, member = name.text.rpartition(".")
        if (type := self.code.find_class(owner)) is None:
            raise NotFollowedError(f"the file has no code for {name.text:.200}")
        return self.objects.class_member(type, member)

    def _invoke(self, invocation: Invocation, frame: Frame, count: int | None = None) -> Any:
        """Follow a call. `count` is the number of results that the statement expects, if there are several."""
        self.tracer.step()
        budget.spend(len(invocation.arguments) + len(invocation.keywords))
        self._enter()
        try:
            target = self.evaluate(invocation.target, frame)
            if isinstance(target, Symbol) and target.name in TAKE_TYPES:
                return call_with_type(target.name, invocation.arguments, frame)
            arguments = [self.evaluate(argument, frame) for argument in invocation.arguments]
            keywords = {name: self.evaluate(argument, frame) for name, argument in invocation.keywords}
            return self._call(target, arguments, keywords, count)
        finally:
            self._depth -= 1

    def _call(self, target: Any, arguments: list[Any], keywords: dict[str, Any], count: int | None) -> Any:
        if isinstance(target, Symbol):
            match target.name, arguments:
                case "getattr", [owner, str(name)]:
                    return self.objects.attribute(owner, name)
                case "setattr", [owner, str(name), value]:
                    return self.objects.set_attribute(owner, name, value)
                case "fork" | "awaitable", [Forked() | Function() | Method() as forked, *rest]:
                    return self._call(forked, rest, keywords, None)
            return operators.call(self.tracer, operators.name_of(target.name), arguments, keywords, count)
        if isinstance(target, Method):
            if isinstance(target.owner, Class):
                return self.objects.new(target.owner)
            return self.call_method(target.owner, target.name, arguments, keywords)
        if isinstance(target, Function):
            return self.call_function(target, arguments, keywords)
        if isinstance(target, Forked):
            budget.spend(len(target.variables))
            self.run(target.statements, inner := Frame(self, target.function, dict(target.variables)))
            return inner.result
        if isinstance(target, Class) and target.base == "NamedTuple":
            return Record.of(arguments, target.fields)
        raise NotFollowedError(f"it calls {describe(target)}")
