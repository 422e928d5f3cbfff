"""Kernels that write rows which their elements share run in lanes."""

import pytest

from harness import on
from harness.outputs import PROFILED, read_profile

pytestmark = pytest.mark.program("shared_rows")


@on("threads serial", "threads np2")
def test_runs_in_lanes(program):
    # On so small a mesh, a hidden renumbering would have writes through maps run in their former order.
    program(env={**PROFILED, "LOP2_RENUMBER": "0"}).expect()
    bodies = {kernel["name"]: {path["body"] for path in kernel["paths"]} for kernel in read_profile()["kernels"]}
    for name in ("write", "raise"):
        assert bodies[name] == {"lanes"}
    # These time lanes against other bodies. Their first calls are the trial, whichever body wins it.
    for name in ("update", "add", "copy"):
        assert bodies[name] & {"lanes", "several, on trial"}


@on("threads serial")
def test_passes_when_reproducible(program):
    program(env={"LOP2_REPRODUCIBLE": "1"}).expect()
