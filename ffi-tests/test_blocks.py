"""A block's dats go through checkpoints between counts of ranks, and pruning hides no ghost from a loop."""

import pytest

from harness import PLAIN, needs_hdf5, on, run

SERIAL = PLAIN.program("blocks")

pytestmark = pytest.mark.program("blocks")


@needs_hdf5
@pytest.mark.needs(SERIAL)
@on("threads np3")
def test_a_checkpoint_changes_ranks(program):
    program("save", "grid.h5").expect()
    run(SERIAL, "load", "grid.h5").expect()
    run(program.path, "load", "grid.h5", ranks=2).expect()


@on("untranslated serial", "threads np3")
def test_a_loop_cannot_read_a_pruned_ghost(program):
    ghost = 'map "around" reads the ghost (9, 7) of dat "by_loop"'
    program("pruned").expect_error('loop "add_corner"', ghost, '"fill" has pruned it')


@on("threads np3")
@pytest.mark.parametrize("mode", ["LOP2_CHECK", "LOP2_REPRODUCIBLE"])
def test_passes_in_a_mode(program, mode):
    program(env={mode: "1"}).expect()


@pytest.mark.long
@on("emulated-aos np3")
def test_passes_with_gpudirect(program):
    program("-gpudirect").expect()
