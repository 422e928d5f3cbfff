"""What a kernel does outranks what its call declares."""

import pytest

from harness import on

# Each loop that ranks cannot run, with the argument at fault.
IMPOSSIBLE = {
    "largest_and_place": "argument 1: a global is passed as OP_MAX",
    "largest_magnitude": "argument 1: a global is passed as OP_MAX",
    "last": "argument 1: a global is passed as OP_MIN",
    "number": "argument 1: a global is passed as OP_READ",
    "take_turns": 'argument 0: dat "x" is passed as OP_INC',
}
UNTRANSLATED = {"number": IMPOSSIBLE["number"], "bump": 'argument 0: dat "x" is passed as OP_READ'}

pytestmark = pytest.mark.program("misdeclared")


@on("translated mpi", quick=["threads np1", "threads np3", "emulated-soa np1", "emulated-aos np2"])
def test_gives_the_kernels_answer(program):
    program().expect()


@on("translated mpi", quick=["threads np1", "threads np3"])
@pytest.mark.parametrize("mode", ["LOP2_RENUMBER", "LOP2_REPRODUCIBLE"])
def test_gives_the_kernels_answer_in_a_mode(program, mode):
    program(env={mode: "1"}).expect()


@on("untranslated mpi", quick=["np3"])
def test_untranslated_it_goes_by_the_types(program):
    program("types").expect()


@on("threads np3")
@pytest.mark.parametrize("loop", IMPOSSIBLE)
def test_ranks_stop(program, loop):
    program(loop).expect_error(f'loop "{loop}"', IMPOSSIBLE[loop], "several ranks")


@on("untranslated np3")
@pytest.mark.parametrize("loop", UNTRANSLATED)
def test_untranslated_ranks_stop(program, loop):
    program(loop).expect_error(f'loop "{loop}"', UNTRANSLATED[loop], "several ranks")
