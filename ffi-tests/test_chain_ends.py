"""Ranks may end their chains at different calls, and one that strays within a chain is still named."""

import json
from pathlib import Path

import pytest

from harness import on

pytestmark = [pytest.mark.program("chain_ends"), pytest.mark.timeout(60)]
SETUPS = on("threads np2", "threads np3", "seq np5", "emulated-soa np3", "gpu-aos np3", quick=["threads np3"])


@SETUPS
@pytest.mark.parametrize(("way", "lengths"), [("reads-at-once", {4, 6, 10}), ("skips-the-walls", {9, 10})])
def test_chains_may_differ(program, way, lengths):
    program(way, env={"LOP2_PROFILE": "profile.json"}).expect()
    chains = json.loads(Path("profile.json").read_text())["chains"]
    assert lengths <= {sum(len(part["loops"]) for part in chain["parts"]) for chain in chains}


@SETUPS
def test_a_stray_loop_is_named(program):
    words = ('loop "twice" on set "nodes" (OP_RW "y")', 'rank 1 has reached loop "twice" on set "nodes" (OP_RW "x")')
    program("uses-another-dat").expect_error("the ranks are out of step", *words)


@pytest.mark.long
@on("emulated-aos np2", "gpu-soa np3")
def test_a_loop_that_runs_before_its_turn_starts_no_exchange(program):
    program("walls", env={"LOP2_GPU_FUSION": "sets"}).expect()
