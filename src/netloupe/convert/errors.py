"""Why a layer can't be written as ONNX."""

from __future__ import annotations


class NotConvertibleError(Exception):
    """The message is the reason, and follows the layer's name: "it draws random numbers"."""


class OpsetTooOldError(NotConvertibleError):
    def __init__(self, what: str, needed: int) -> None:
        super().__init__(f"{what} needs opset {needed}")
        self.needed = needed
