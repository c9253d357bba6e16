"""The explanations of a layer's attributes."""

import re

from tests.browser.chrome import details, expect, select, started
from tests.viewer.panel_nets import write_net


def test_attributes_are_explained_by_tooltips_and_by_keyboard(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    select(page, kind="node", node=1)
    attributes = details(page).get_by_role("region", name="Attributes")
    expect(attributes.get_by_text("stride_w", exact=True)).to_have_attribute("title", re.compile("along the width"))
    attributes.get_by_role("button", name="Explain").press("Enter")
    expect(attributes).to_contain_text("The number of output channels.")
    select(page, kind="node", node=5)
    expect(attributes).to_contain_text("its maximum or its average")
    attributes.get_by_role("button", name="Hide help").press("Enter")
    expect(attributes).not_to_contain_text("its maximum or its average")
