import pytest

from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.export.outputs import exported, texts


@pytest.fixture
def session(prototxt):
    session = Session()
    session.open(prototxt)
    yield session
    session.close()


def test_the_menu_gives_what_a_script_gets(session, model):
    download = session.answer("export", {"format": "svg", "theme": "dark", "names": True, "folds": {"base": "all"}})
    assert (download.name, download.media_type) == ("net.svg", "image/svg+xml")
    assert download.data == exported(model, "svg", theme="dark", names=True, fold="all")


def timed(numbers):
    rest = {"combine": "sum", "lowIsHot": False, "unknown": 0, "unmatchedCount": 0, "unmatched": []}
    return {"title": "Time", "unit": "ms", "numbers": numbers, **rest}


def test_the_menu_paints_the_numbers_that_the_page_shows(session):
    overlay = timed([1, None, 2, None, 7])
    assert {"Time", "7 ms"} <= set(texts(session.answer("export", {"format": "svg", "overlay": overlay}).data))


@pytest.mark.parametrize("params", [{"format": "exe"}, {"format": "svg", "overlay": timed([1])}])
def test_a_bad_request_is_refused(session, params):
    with pytest.raises(RequestError):
        session.answer("export", params)
