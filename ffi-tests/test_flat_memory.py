"""Loops on temporary dats leave memory flat, however many there are."""

import pytest

from harness import on

MILLION = 1_000_000
# Enough to fill all that the library remembers in the first half, and then to show 30 bytes lost with each dat.
FEW = 40_000
# The least that does, since the emulated device takes milliseconds for a launch.
FEWEST = 10_000

pytestmark = pytest.mark.program("flat_memory")


def test_stays_flat(program):
    program(FEW, "new-names").expect("grew by")


@pytest.mark.long
@pytest.mark.timeout(1800)
@on(
    "untranslated serial",
    "untranslated np2",
    "threads serial",
    "emulated-aos serial",
    "emulated-soa np2",
    "gpu-aos serial",
    "gpu-soa np2",
)
@pytest.mark.parametrize("arguments", [[], ["new-names"]], ids=["one-name", "new-names"])
def test_stays_flat_for_long(program, setup, arguments):
    program(FEWEST if setup.has("emulated") else MILLION, *arguments).expect("grew by")
