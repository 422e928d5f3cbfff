"""What real programs do, and upstream accepts, keeps working."""

import pytest

from harness import on

ANYWHERE = (
    "permute-a-map",
    "names",
    "declare-loosely",
    "declare-after-a-loop",
    "declare-maps-between-loops",
    "one-based-long-maps",
    "overlay",
    "dump",
)
UNDER_MPI = ("exchange-by-hand", "finalize-before", "finalize-after", "never-finalize", "split")

pytestmark = pytest.mark.program("habits")


@on(quick=["untranslated serial", "threads np3", "emulated-soa serial", "gpu-aos serial", "gpu-soa np2"])
@pytest.mark.parametrize("habit", ANYWHERE)
def test_habit(program, habit):
    program(habit).expect()


@on("threads mpi", quick=["np3"])
@pytest.mark.parametrize("habit", UNDER_MPI)
def test_habit_under_mpi(program, habit):
    program(habit).expect()
