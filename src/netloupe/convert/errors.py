"""The errors for a layer that can't be written as ONNX."""

from __future__ import annotations


class NotConvertibleError(Exception):
    """A layer can't be converted. The message is the reason, shown after the layer's name: "it draws
    random numbers".
    """


class OpsetTooOldError(NotConvertibleError):
    def __init__(self, what: str, needed: int) -> None:
        super().__init__(f"{what} needs opset {needed}")
        self.needed = needed
