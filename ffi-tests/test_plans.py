"""Plans on a device, and corrupt ones. plans.c runs by itself on the host."""

import pytest

from harness import on

DEVICE = {"LOP2_DEVICE": "emulated"}

pytestmark = pytest.mark.program("plans")


@on("untranslated serial", "untranslated np3")
def test_uploaded(program):
    program("device", env=DEVICE).expect()


@pytest.mark.parametrize("place", ["host", "device"])
@pytest.mark.parametrize("table", ["thrcol", "loc_map", "nblocks"])
def test_corrupt(program, place, table):
    program(place, table, env=DEVICE).expect_error("op_plan_check", '"pull"', table)
