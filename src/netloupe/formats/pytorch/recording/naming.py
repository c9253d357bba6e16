"""Naming layers and groups after the modules that make the calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from netloupe import budget
from netloupe.model import Node, Value

Scope = tuple[str, ...]


def name_outputs(outputs: Sequence[Value], inputs: Sequence[Value]) -> None:
    """Name a program's outputs by position, since the file does not name them."""
    names = _Names(value.name for value in (*inputs, *outputs))
    for index, value in enumerate(outputs):
        value.name = value.name or names.unique(f"output.{index}" if len(outputs) > 1 else "output")


def name_layers(nodes: Sequence[Node], inputs: Sequence[Value], classes: Mapping[Scope, str]) -> None:
    """Name a module's only layer by its path, `layer1.0.conv1`, and others by path and operator, `layer1.0.add`."""
    members: dict[Scope, list[Node]] = {}
    for node in nodes:
        members.setdefault(node.scope, []).append(node)
    containers = {scope[:length] for scope in members for length in range(len(scope))}
    weights = (value.name for node in nodes for value in node.inputs if value.constant)
    stated = (name for node in nodes for name in (node.name, *(value.name for value in node.outputs)))
    names = _Names([*(value.name for value in inputs), *weights, *stated])
    preferred_names: dict[Node, str] = {}
    for scope, layers in members.items():
        path, shown = ".".join(scope), [node for node in layers if not node.auxiliary]
        is_leaf = bool(scope) and scope not in containers
        is_one_layer = is_leaf and len({node.op for node in shown}) == 1
        weighted = [node for node in shown if node.stored_weights]
        main = set(shown if is_one_layer else weighted if is_leaf and len(weighted) == 1 else ())
        groups = _groups(scope[:-1] if is_one_layer else scope, classes)
        for node in layers:
            op = node.op.rpartition("::")[2].strip("_")
            preferred_names[node], node.scope = path if node in main else f"{path}.{op}" if path else op, groups
    for node in nodes:
        node.name = node.name or names.unique(preferred_names[node])
        for index, value in enumerate(node.outputs):
            value.name = value.name or (node.name if len(node.outputs) == 1 else f"{node.name}:{index}")


def group_title(name: str, class_path: str) -> str:
    """A module's name followed by its class, unless the class is a plain container or repeats the name."""
    title = class_path.rpartition(".")[2]
    says_nothing = "torch.nn.modules.container." in class_path or title.lower() in ("", name.lower())
    return name if says_nothing else f"{name} ({title:.60})"


def _groups(scope: Scope, classes: Mapping[Scope, str]) -> Scope:
    """The titles of a scope's groups. An index is joined to its list, so `layers.0` is one group."""
    titles: list[str] = []
    for depth, part in enumerate(scope):
        title = group_title(part, classes.get(scope[: depth + 1], ""))
        if part.isdigit() and depth and titles[-1] == scope[depth - 1] and not titles[-1].isdigit():
            titles[-1] += f".{title}"
        else:
            titles.append(title)
    return tuple(titles)


class _Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: Counter[str] = Counter()

    def unique(self, preferred: str) -> str:
        budget.spend_on_named(0, name := preferred)
        while name in self._taken:
            self._counts[preferred] += 1
            name = f"{preferred}_{self._counts[preferred]}"
        self._taken.add(name)
        return name
