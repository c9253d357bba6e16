"""The protocol is stated once: the page's types, the handlers and their answers must all agree with it."""

import runpy
import typing
from pathlib import Path

import msgspec
import pytest

import netloupe
from netloupe.example import write_example
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.handlers.dispatch import HANDLERS, handler_of
from netloupe.viewer.protocol import REQUESTS
from netloupe.viewer.replies import Download, RequestError
from netloupe.viewer.session import Session
from tests.viewer.nets import write_residual

CHANGING = {"open", "open-batch", "close", "inputs", "overlay-file"}
PARAMS = {"node": 1, "slot": 0, "value": 1, "group": 0, "op": "Convolution", "name": "macs", "row": 0}


def test_the_pages_types_are_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "web" / "make_protocol.py"))
    assert generator["TARGET"].read_text(encoding="utf-8") == generator["typescript"](), "run web/make_protocol.py"


def test_every_request_has_a_handler_of_its_types():
    assert REQUESTS.keys() - HANDLERS.keys() == {"export", "select", "selected"}
    for name in HANDLERS:
        hints = typing.get_type_hints(handler_of(name))
        params, answer = REQUESTS[name]
        assert (*typing.get_args(hints["call"]), hints["return"]) == (params, answer or type(None)), name


@pytest.mark.parametrize("name", sorted(HANDLERS.keys() - CHANGING))
def test_answers_have_their_stated_types(tmp_path, name):
    left, right = netloupe.load(write_example(tmp_path)), netloupe.load(write_residual(tmp_path / "net.param"))
    session = Session(comparison=Comparison(left, right, netloupe.diff(left, right)))
    reply = session.reply(name, {"name": "ncnn-vulkan"} if name == "target" else PARAMS)
    session.close()
    if REQUESTS[name].answer is Download:
        assert isinstance(reply, Download)
    else:
        assert msgspec.json.decode(reply, type=REQUESTS[name].answer) is not None


def test_ids_of_an_earlier_revision_are_refused(tmp_path):
    session = Session()
    opened = session.open(write_residual(tmp_path / "net.param"))
    assert session.answer("node", {"node": 2, "revision": 0}).name == "block0/conv"
    opened.reload()
    with pytest.raises(RequestError, match="has changed"):
        session.answer("node", {"node": 2, "revision": 0})
