"""Each program that checks itself passes, in each of its setups."""

import pytest

from harness import case
from harness.programs import runs


@pytest.mark.parametrize(
    "setup",
    [
        case(it.setup, long=it.long, marks=[pytest.mark.program(it.program)], id=f"{it.program}-{it.setup.name}")
        for it in runs()
    ],
)
def test_passes(program):
    program().expect()
