"""Ranks that take different steps get one message, and those that are only slow, or differ harmlessly, get none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from harness import Build, Case, Context, Setup, Skip, setups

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
# These show each way of finding a difference, and each way of ending.
QUICK = {
    "skipped-exchange/untranslated/np3",
    "skipped-wall/untranslated/np3",
    "swapped-kernels/untranslated/np2",
    "other-halo-by-hand/untranslated/np2",
    "lone-barrier/untranslated/np2",
    "exit-0-midway/untranslated/np2",
    "exit-3-at-last-own-mpi/untranslated/np2",
    "harmless/untranslated/np3",
    "all-exit-0-own-mpi/untranslated/np2",
    "destructor/untranslated/np2",
}


def run(program: str, way: str, ending: Ending, env: dict[str, str], context: Context) -> None:
    if way in ("other-file", "other-dataset") and not context.build.config["HAVE_HDF5"]:
        raise Skip("lop2 was built without HDF5")
    result = context.launch(program, *way.split(), env=env, timeout=30).expect(status=ending.status)
    messages = [line for line in result.stderr.splitlines() if line.startswith("lop2: ")]
    result.require(len(messages) == bool(ending.words), f"expected {'one' if ending.words else 'no'} message")
    result.require(all(word in messages[0] for word in ending.words), f"expected {ending.words} in the message")
    sums = [line for line in result.stdout.splitlines() if line.startswith("sum ")]
    # A job that is aborted may lose what it has printed.
    allowed: list[list[str]] = [[]] * (ending.status != 0) + [["sum 2"]] * ending.prints_the_sum
    result.require(sums in allowed, "expected no other sum")


def case(setup: Setup, program: str, way: str, ending: Ending, **env: str) -> Case:
    name = "-".join([*way.split(), *(variable.removeprefix("LOP2_").lower() for variable in env)])
    is_quick = program == "out_of_step" and f"{name}/{setup.name}" in QUICK
    body = partial(run, setup.program(program), way, ending, env)
    return setup.case(f"{program.replace('_', '-')}/{name}", body, [setup.program(program)], not is_quick)


def cases(build: Build) -> Iterator[Case]:
    for setup in setups(build, "untranslated np2", "untranslated np3"):
        # Of two ranks, only one has a wall.
        ways = {way: ending for way, ending in WAYS.items() if way != "skipped-wall" or setup.ranks > 2}
        yield from (case(setup, "out_of_step", way, ending) for way, ending in ways.items())
    for setup in setups(build, "untranslated np5", "threads np3", "emulated-soa np3", "gpu-aos np3"):
        for way in ("skipped-exchange", "swapped-kernels", "lone-timers", "exit-0-midway", "harmless", "all-exit-0"):
            yield case(setup, "out_of_step", way, WAYS[way])
    for setup in setups(build, "untranslated np3"):
        warning = Ending(("warning", OUT_OF_STEP, 'loop "put"'), 0, prints_the_sum=True)
        yield case(setup, "out_of_step", "extra-loop", warning, LOP2_LENIENT="1")
        yield case(setup, "out_of_step", "lone-timers", WAYS["lone-timers"], LOP2_LENIENT="1")
        yield case(setup, "out_of_step", "extra-loop", WAYS["extra-loop"], LOP2_CHECK="1")
        yield case(setup, "out_of_step", "extra-loop", WAYS["extra-loop"], LOP2_REPRODUCIBLE="1")
        yield from (case(setup, "fortran_out_of_step", way, ending) for way, ending in IN_FORTRAN.items())
