"""Ways to find things in the toolbar and the panels."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def started(page):
    expect(page.locator(".nl-totals")).to_be_visible()
    return page


def details(page):
    return page.get_by_role("complementary", name="Details")


def fact(page, label):
    return details(page).locator(".nl-facts dt", has_text=re.compile(f"^{label}$")).locator("+ dd")


def select(page, **part):
    page.evaluate("part => netloupe.graph.reveal(part)", part)


def choose(page, menu, *items):
    page.get_by_role("button", name=menu, exact=True).click()
    for item in items:
        page.get_by_role("menu").get_by_text(item, exact=True).click()
