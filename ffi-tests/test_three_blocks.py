"""The manual's chapter on boundary conditions quotes its program truly, and that program prints what it says."""

import re
from functools import partial

from harness import ROOT, Case, require, setups

ANSWER = "largest error in the Laplacian: 0.000000"
QUICK = {"untranslated/np1", "untranslated/np3", "gpu-aos/serial"}


def quotes_the_program(_context):
    page = (ROOT / "docs/boundaries.md").read_text()
    source = (ROOT / "c-apps/three_blocks/three_blocks.cpp").read_text().split()
    quotations = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
    require(quotations and ANSWER in page, "the page lacks its code or its answer")
    for quotation in quotations:
        require(" ".join(quotation.split()) in " ".join(source), f"the program does not have\n{quotation}")


def is_exact(setup, context):
    context.launch(setup.app("three_blocks")).expect(ANSWER)


def cases(build):
    yield Case("three-blocks/manual", quotes_the_program, skip=None if build.in_checkout else "this is not a checkout")
    for setup in setups(build):
        needs = [setup.app("three_blocks")]
        yield setup.case("three-blocks/run", partial(is_exact, setup), needs, long=setup.name not in QUICK)
