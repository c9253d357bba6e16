"""A workspace that answers the page's requests, over any carrier."""

from __future__ import annotations

from typing import Any

from netloupe.errors import LimitError, within_memory
from netloupe.viewer.replies import Download, RequestError, to_json
from netloupe.viewer.workspace import Workspace


class Session(Workspace):
    def answer(self, name: str, params: dict[str, Any] | None = None) -> Any:
        """Answer a request of `protocol.REQUESTS`. Raises `RequestError`, with a message for the user."""
        from netloupe.viewer.handlers.dispatch import answer

        if name == "export":  # dispatched here to avoid an import cycle: an HTML export makes requests itself
            from netloupe.viewer.exporting import download

            return answer(self, name, params or {}, download)
        return answer(self, name, params or {})

    def reply(self, name: str, params: dict[str, Any] | None = None) -> bytes | Download:
        """Like `answer`, but as JSON."""
        answer = self.answer(name, params)
        try:
            return answer if isinstance(answer, Download) else within_memory(lambda: to_json(answer), "This request")
        except LimitError as error:
            raise RequestError(str(error)) from None
