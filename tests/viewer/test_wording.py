"""The page cites no option of the command line, and no secret of an address."""

import re
from pathlib import Path

import pytest

import netloupe
from netloupe import advice, limits
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.viewer.panel_nets import write_net

OPTION = re.compile(r"(?<![\w-])--(?!nl-)[a-z]")
PACKAGE = Path(netloupe.__file__).parent


def test_options_are_named_only_by_the_commands_and_in_advice_that_the_page_rewords():
    sources = [path for path in PACKAGE.rglob("*.py") if "cli" not in path.relative_to(PACKAGE).parts]
    sources += (Path(__file__).parents[2] / "web" / "src").rglob("*.ts*")
    lines = [
        (f"{path.parent.name}/{path.name}", line)
        for path in sources
        for line in path.read_text(encoding="utf-8").splitlines()
    ]
    # A minus sign before a name decrements it, and pip has options of its own.
    naming = {name for name, line in lines if OPTION.search(line) and not re.search(r'"""|[(\[]--\w|pip install', line)}
    # app.py refuses the page itself to a proxy.
    own = {"netloupe/advice.py", "viewer/app.py"}
    of_other_programs = {"gguf/parts.py", "profiles/__init__.py", "profiles/tensorrt.py"}
    assert naming == own | of_other_programs
    texts = [text for name, text in vars(advice).items() if name.isupper() and isinstance(text, str)]
    assert [text for text in texts if OPTION.search(advice.without_options(text))] == []


def test_findings_unknown_shapes_and_refusals_are_reworded(tmp_path, monkeypatch):
    path = write_net(tmp_path, size="", last="Mystery")
    path.with_suffix(".bin").unlink()
    assert "--weights" in str(netloupe.check(netloupe.load(path)))
    session = Session()
    session.open(path)
    for name in ("findings", "structure", "node", "value"):
        assert not OPTION.search(session.reply(name, {"node": 1, "value": 0}).decode()), name
    monkeypatch.setattr(limits, "PNG_PIXELS", limits.PNG_PIXELS._replace(most=10))
    with pytest.raises(RequestError, match=r"Fold more groups\. Or export SVG\.$"):
        session.answer("export", {"format": "png"})


@pytest.mark.parametrize("path", ["", "/", "/a/net.param"])
def test_the_name_of_an_address_has_no_secret(path):
    session = Session()
    for _ in range(2):
        session.open(f"https://me:hunter2@models.invalid{path}?key=hunter2")
    assert b"hunter2" not in session.reply("models")
