"""Read the examples out of the manual."""

import re

from conftest import ROOT


def examples(page):
    """Yield the heading, language and text of each code block."""
    text, heading = (ROOT / "docs" / page).read_text(encoding="utf-8"), None
    for found in re.finditer(r"^#+ ([^\n]+)|^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if found[1]:
            heading = found[1]
        else:
            yield heading, found[2], found[3]


def example(page, heading):
    return next(text for under, _, text in examples(page) if under == heading)
