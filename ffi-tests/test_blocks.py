"""A block's dats go through checkpoints between counts of ranks, and pruning hides no ghost from a loop."""

from __future__ import annotations

from collections.abc import Iterator

from harness import Build, Case, Context, program_case, setups
from test_checkpoints import needing_hdf5

SERIAL, ON_RANKS = "test/blocks_seq", "test/blocks_mpi_genseq"
PRUNED = ('loop "add_corner"', 'map "around" reads the ghost (9, 7) of dat "by_loop"', '"fill" has pruned it')


def changes_ranks(context: Context) -> None:
    context.launch(ON_RANKS, "save", "grid.h5").expect()
    context.run(context.build.folder / SERIAL, "load", "grid.h5").expect()
    context.run(context.build.folder / ON_RANKS, "load", "grid.h5", ranks=2).expect()


def cases(build: Build) -> Iterator[Case]:
    alone, on_three = setups(build, "untranslated serial", "threads np3")
    yield needing_hdf5(on_three.case("blocks/checkpoint", changes_ranks, [SERIAL, ON_RANKS]), build)
    for setup in (alone, on_three):
        yield program_case("blocks/pruned", "blocks", setup, ["pruned"], error=PRUNED)
    for mode in ("LOP2_CHECK", "LOP2_REPRODUCIBLE"):
        yield program_case(f"blocks/{mode}", "blocks", on_three, env={mode: "1"})
    yield program_case("blocks/gpudirect", "blocks", setups(build, "emulated-aos np3")[0], ["-gpudirect"], long=True)
