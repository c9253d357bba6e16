"""The notebook's carrier: the page's requests and their answers, as messages on the kernel's channel."""

from __future__ import annotations

import contextvars
import hashlib
import threading
from typing import TYPE_CHECKING, Any

import anywidget
import msgspec
import traitlets

from netloupe.errors import ModelError, printable
from netloupe.model import Model, Node
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.dispatch import answer
from netloupe.viewer.handlers.links import node_name
from netloupe.viewer.page import bundle
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.models import SelectedLayer, Selection
from netloupe.viewer.replies import Download, RequestError, fault_message, to_json
from netloupe.viewer.session import Session

if TYPE_CHECKING:
    from collections.abc import Sequence

_LACKS = ("open", "open-batch", "example", "close")


class _Request(msgspec.Struct):
    id: str
    name: str
    params: dict[str, Any]


class Widget(anywidget.AnyWidget):
    """The viewer in a notebook. Closing it also closes its session."""

    _esm = bundle("widget-loader.js")
    _summary = traitlets.Unicode().tag(sync=True)
    _height = traitlets.Int().tag(sync=True)

    selected = traitlets.Instance(Node, allow_none=True, read_only=True)
    """The selected layer, or the layer of the selected weight. Use `observe(function, "selected")` to follow it."""

    def __init__(self, session: Session, height: int) -> None:
        self._session = session
        super().__init__(_summary=self.model._repr_html_(), _height=height)
        self.on_msg(self._receive)
        session.find(None).on_revision = self._follow_revision

    @property
    def model(self) -> Model:
        """The displayed model, with the input sizes that were set in the viewer."""
        return self._session.find(None).graph().model

    def close(self) -> None:
        self._session.close()
        super().close()

    def __repr__(self) -> str:
        return f"<netloupe widget of {self.model!r}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Add the HTML summary, for programs that display a saved notebook but run no widgets."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "text/html": self._summary}, metadata

    def _receive(self, _widget: object, content: object, _buffers: Sequence[bytes]) -> None:
        request = msgspec.convert(content, _Request)
        if request.name == "select":  # on this thread, so that it is handled in order and before the next cell
            self._answer(request)
        else:
            # The context tells the kernel which message this answers.
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(self._answer, request), name="netloupe-request", daemon=True).start()

    def _answer(self, request: _Request) -> None:
        message: dict[str, object] = {"id": request.id}
        data = b""
        try:
            reply = self._reply(request.name, request.params)
            if isinstance(reply, Download):
                message["file"], data = [printable(reply.name), reply.media_type], reply.data
            else:
                data = reply
        except (RequestError, ModelError) as error:
            message["error"] = str(error).encode(errors="backslashreplace").decode()
        except Exception as error:
            message["error"] = fault_message(error)
            raise
        finally:
            self.send(message, [data])

    def _reply(self, name: str, params: dict[str, Any]) -> bytes | Download:
        if name in _LACKS:
            raise RequestError("A widget shows only the model that it was given.")
        if name in ("bundle", "digest"):
            both = to_json({"script": bundle("widget.js"), "style": bundle("widget.css")})
            return both if name == "bundle" else to_json(hashlib.sha256(both).hexdigest())
        if name in ("select", "selected"):
            return to_json(answer(self._session, name, params, self._select if name == "select" else self._selection))
        return self._session.reply(name, params)

    def _select(self, call: Call[Selection]) -> None:
        node = call.params.node
        self.set_trait("selected", None if node is None else call.open_graph.node(node))

    def _selection(self, call: Call[Address]) -> SelectedLayer | None:
        """The current selection, which a page asks for after it loads."""
        node, graph_ids = self.selected, call.open_graph.revision.graph_ids
        return SelectedLayer(graph_ids[node.graph], node.index) if node and node.graph in graph_ids else None

    def _follow_revision(self) -> None:
        """After a reload, select the layer of the same name, even if no page is open. An open page then overrides
        it.
        """
        old, model = self.selected, self.model
        if old and old.graph and old.graph not in model.graphs:
            nodes = [node for graph in model.graphs if graph.name == old.graph.name for node in graph.nodes]
            named = [node for node in nodes if node_name(node) == node_name(old)]
            self.set_trait("selected", named[0] if len(named) == 1 else None)
