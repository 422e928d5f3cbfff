"""Ranks that take different steps get one message, and those that are only slow, or differ harmlessly, get none."""

from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from harness import case, needs_hdf5, on, setups

OUT_OF_STEP = "the ranks are out of step"
OWN_COLLECTIVE = "MPI_Barrier"
FLUX = 'loop "flux" on set "edges"'
BUMP = 'loop "bump"'


@dataclass(frozen=True)
class Ending:
    words: Sequence[str] = ()  # of the one message, if there is to be one
    status: int = 1
    prints_the_sum: bool = False


def parted(*words: str) -> Ending:
    return Ending((OUT_OF_STEP, *words))


FINE = Ending(status=0, prints_the_sum=True)
EXITED = Ending(("rank 1", "exited with status 3"), 3)

WAYS = {
    "skipped-exchange": parted('loop "wall" on set "walls"', 'rank 1 has reached loop "put"'),
    "other-exchange": parted('loop "wall" on set "walls"', f"rank 1 has reached {FLUX}"),
    "barrier-for-exchange": parted('loop "wall"', "rank 1 is in", OWN_COLLECTIVE),
    "exec-halo": parted(BUMP, f"rank 1 has reached {FLUX}"),
    "missed-write": parted('the halo exchange of dat "y"', "rank 1"),
    "skipped-wall": parted('rank 0 has reached loop "put" on set "walls"', "rank 2"),
    "extra-loop": parted(FLUX, 'rank 1 has reached loop "put"'),
    "other-dat": parted('OP_WRITE "y"', 'OP_WRITE "x"'),
    "swapped-kernels": parted(BUMP, 'rank 1 has reached loop "twice"', "LOP2_LENIENT"),
    "other-sum": parted('OP_READ "y"', 'OP_READ "x"'),
    "other-sum-by-hand": parted('OP_READ "y"', 'OP_READ "x"'),
    "other-halo-by-hand": parted('OP_READ "y"', 'OP_READ "x"'),
    "skipped-operator": parted('operator "shift"', FLUX),
    "other-size": parted('op_get_size on set "nodes"', 'op_get_size on set "edges"'),
    "other-file": Ending(("different arguments", '"a.h5"', '"b.h5"')),
    "other-dataset": Ending(("different arguments", 'dataset "a"', 'dataset "b"')),
    "old-slip": parted('loop "put"', "rank 1"),
    "lone-size": parted(FLUX, "rank 1 has reached op_get_size"),
    "lone-timers": parted(FLUX, "rank 1 has reached op_timers"),
    "lone-fetch": parted(FLUX, "rank 1 has reached op_fetch_data"),
    "lone-barrier": parted(FLUX, "rank 1 is in", OWN_COLLECTIVE),
    "early-op-exit": parted(FLUX, "rank 1 has reached op_exit"),
    "early-finalize own-mpi": parted(FLUX, "rank 1 has reached MPI_Finalize"),
    "exit-0-at-once": parted("op_partition", "rank 1 has reached the program's exit"),
    "exit-0-midway": parted(FLUX, "rank 1 has reached the program's exit"),
    "exit-0-at-last own-mpi": Ending((OUT_OF_STEP, "rank 1 has exited", OWN_COLLECTIVE), prints_the_sum=True),
    "exit-3-at-once": EXITED,
    "exit-3-midway own-mpi": EXITED,
    "exit-3-at-last own-mpi": Ending(EXITED.words, 3, prints_the_sum=True),
    "exit-3-at-last coupled": Ending(status=3, prints_the_sum=True),
    "lone-barrier coupled": parted(FLUX, "rank 1 is in", OWN_COLLECTIVE),
    "harmless coupled": FINE,
    "harmless": FINE,
    "slow": FINE,
    "all-exit-0": FINE,
    "all-exit-0 own-mpi": FINE,
    "all-exit-3": Ending(status=3, prints_the_sum=True),
    "mixed-ends": FINE,
    "mixed-ends own-mpi": FINE,
    "destructor": FINE,
}
IN_FORTRAN = {
    "lone-barrier": parted("rank 1 is in", OWN_COLLECTIVE),
    "other-kernel": parted('loop "kernel 1 on cells"'),
    "stop": parted("rank 1 has reached the program's exit"),
    "stop-3": EXITED,
}
# These show each way of finding a difference, and each way of ending, on so many ranks.
QUICK = {
    "skipped-exchange": 3,
    "skipped-wall": 3,
    "swapped-kernels": 2,
    "other-halo-by-hand": 2,
    "lone-barrier": 2,
    "exit-0-midway": 2,
    "exit-3-at-last own-mpi": 2,
    "harmless": 3,
    "all-exit-0 own-mpi": 2,
    "destructor": 2,
}
WITH_FILES = ("other-file", "other-dataset")

pytestmark = [pytest.mark.program("out_of_step"), pytest.mark.timeout(60)]


def expect_ending(result, ending):
    result.expect(status=ending.status)
    assert len(result.messages) == bool(ending.words)
    for word in ending.words:
        assert word in result.messages[0]
    sums = [line for line in result.stdout.splitlines() if line.startswith("sum ")]
    # A job that is aborted may lose what it has printed.
    assert (ending.prints_the_sum and sums == ["sum 2"]) or (ending.status != 0 and not sums)


@pytest.mark.parametrize(
    ("way", "setup"),
    [
        case(way, setup, long=QUICK.get(way) != setup.ranks, marks=[needs_hdf5] if way in WITH_FILES else [])
        for way in WAYS
        for setup in setups("untranslated np2", "untranslated np3")
        # Of two ranks, only one has a wall.
        if way != "skipped-wall" or setup.ranks > 2
    ],
)
def test_ending(program, way):
    expect_ending(program(*way.split()), WAYS[way])


@pytest.mark.long
@on("untranslated np5", "threads np3", "emulated-soa np3", "gpu-aos np3")
@pytest.mark.parametrize(
    "way", ["skipped-exchange", "swapped-kernels", "lone-timers", "exit-0-midway", "harmless", "all-exit-0"]
)
def test_ending_in_other_setups(program, way):
    expect_ending(program(way), WAYS[way])


@pytest.mark.long
@on("untranslated np3")
def test_lenient_mode_warns_of_an_extra_loop(program):
    warning = Ending(("warning", OUT_OF_STEP, 'loop "put"'), 0, prints_the_sum=True)
    expect_ending(program("extra-loop", env={"LOP2_LENIENT": "1"}), warning)


@pytest.mark.long
@on("untranslated np3")
@pytest.mark.parametrize(
    ("way", "mode"),
    [("lone-timers", "LOP2_LENIENT"), ("extra-loop", "LOP2_CHECK"), ("extra-loop", "LOP2_REPRODUCIBLE")],
)
def test_ending_in_a_mode(program, way, mode):
    expect_ending(program(way, env={mode: "1"}), WAYS[way])


@pytest.mark.long
@pytest.mark.program("fortran_out_of_step")
@on("untranslated np3")
@pytest.mark.parametrize("way", IN_FORTRAN)
def test_ending_in_fortran(program, way):
    expect_ending(program(way), IN_FORTRAN[way])
