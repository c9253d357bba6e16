import re

import pytest

from tests.docs import reference
from tests.docs.pages import PAGES, ROOT, name_of, prose, text_of


def links_of(page):
    targets = re.findall(r'\]\(([^)\s]+)\)|(?:src|srcset)="([^"]+)"', prose(page))
    return [markdown or html for markdown, html in targets if "://" not in markdown]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_page_is_linked_from_another():
    linked = {(page.parent / link.partition("#")[0]).resolve() for page in PAGES for link in links_of(page)}
    assert [name_of(page) for page in PAGES if page.resolve() not in linked and page != ROOT / "README.md"] == []


def test_the_command_reference_is_current():
    def words(text):  # versions of click wrap lines differently
        return re.sub(r"\s", "", text)

    assert words(text_of(reference.PAGE)) == words(reference.page()), "run python -m tests.docs.reference"
