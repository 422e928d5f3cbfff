"""The manual's chapter on boundary conditions quotes its program truly, and that program prints what it says."""

import re

import pytest

from harness import ROOT, needs_checkout, on

ANSWER = "largest error in the Laplacian: 0.000000"


@needs_checkout
def test_the_manual_quotes_the_program():
    page = (ROOT / "docs/boundaries.md").read_text()
    source = " ".join((ROOT / "c-apps/three_blocks/three_blocks.cpp").read_text().split())
    quotations = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
    assert quotations
    assert ANSWER in page
    for quotation in quotations:
        assert " ".join(quotation.split()) in source


@pytest.mark.app("three_blocks")
@on(quick=["untranslated np1", "untranslated np3", "gpu-aos serial"])
def test_is_exact(app):
    app().expect(ANSWER)
