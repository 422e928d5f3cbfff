"""Operators agree with dense matrices, on every back end and count of ranks."""

import pytest

from harness import on

pytestmark = pytest.mark.program("operators")


@on(quick=["threads np1", "threads np3", "threads np5", "emulated-soa np2", "gpu"])
def test_agrees(program, setup):
    # The emulated device is slow to launch.
    rounds = 1 if setup.has("emulated") else 3
    program(rounds).expect("operators agree")


@on("threads np3")
def test_agrees_when_reproducible(program):
    program(2, env={"LOP2_REPRODUCIBLE": "1"}).expect("operators agree")


@pytest.mark.long
@on("threads np3")
def test_many_agree(program):
    program(30).expect("operators agree")
