"""Which argument each input of a layer is. `$size=7` says that the blob 7 is the argument `size`."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.catalog import Operator, Port


class Ports:
    """Names each layer's ports. The catalogue can't, since any argument may be an input or an attribute."""

    def __init__(self) -> None:
        self._variants: dict[tuple[str, ...], Operator] = {}

    def named(self, operator: Operator, blobs: Sequence[str], arguments: Sequence[tuple[str, str]]) -> Operator:
        """The operator with a port for each input. `arguments` pair names with blobs, in the order of the inputs."""
        if operator.inputs:  # a user's catalogue has named them
            return operator
        names, unmatched = [""] * len(blobs), iter(enumerate(blobs))
        for name, blob in arguments:
            index = next((index for index, each in unmatched if each == blob), None)
            if index is not None:
                names[index] = name
        key = operator.name, *names
        if key not in self._variants:
            self._variants[key] = replace(operator, inputs=tuple(Port(name, optional=True) for name in names))
        return self._variants[key]
