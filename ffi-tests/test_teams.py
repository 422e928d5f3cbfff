"""Several GPU threads for an element, and kernels that are compiled for their counts."""

import pytest

from harness import case, on, setups
from harness.outputs import PROFILED, read_profile

TEAMS = "device, teams"
UNCOLOURED = "device, teams, without colours"
LAUNCHES = {
    "volume": {TEAMS: 2},
    "by_columns": {TEAMS: 3},
    "limit": {TEAMS: 1},
    "shift": {TEAMS: 2},
    "add_traces": {TEAMS: 1},
    "write_traces": {TEAMS: 1, UNCOLOURED: 2},
    "tag": {TEAMS: 3, UNCOLOURED: 1},
    "at_step": {TEAMS: 30},
}
ALONE = ["in_turn", "exchange", "axpy"]
QUICK_SIZES = {0: ["emulated-aos serial"], 3: ["emulated-soa np3"]}

pytestmark = pytest.mark.program("teams")


@on("emulated-aos serial", "gpu serial")
def test_by_default(program):
    program(env=PROFILED).expect()
    profile = read_profile()
    assert {it["processor"] for it in profile["kernels"]} == {"gpu"}
    found = {it["name"]: {path["body"]: path["launches"] for path in it["paths"]} for it in profile["kernels"]}
    assert {name: found[name] for name in LAUNCHES} == LAUNCHES
    assert not [name for name in ALONE if TEAMS in found[name]]
    [compiles] = [it for it in profile["activities"] if (it["kind"], it["name"]) == ("compile", "at_step")]
    assert 1 < sum(record["count"] for record in compiles["records"]) < 10, "the count has had 30 values"


@pytest.mark.program("fortran_teams")
@on("emulated-aos serial", "gpu serial")
def test_in_fortran(program):
    program(env=PROFILED).expect()
    [kernel] = read_profile()["kernels"]
    assert [path["body"] for path in kernel["paths"]] == [TEAMS]


@pytest.mark.parametrize(
    ("size", "setup"),
    [
        case(size, setup, long=not setup.has("gpu", *QUICK_SIZES.get(size, [])))
        for size in (0, 1, 3, 32)
        for setup in setups("device serial", "device np3")
    ],
)
def test_of_a_set_size(program, size):
    program(env={"LOP2_GPU_TEAM": str(size)}).expect()


@pytest.mark.long
@on("device serial", "device np3")
def test_reproducible(program):
    program(env={"LOP2_REPRODUCIBLE": "1"}).expect()


@pytest.mark.program("loops")
def test_refuses_a_bad_size(program):
    program(env={"LOP2_GPU_TEAM": "33"}).expect_error("LOP2_GPU_TEAM", "33", "0 to 32")
