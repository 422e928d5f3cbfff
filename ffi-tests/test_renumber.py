"""op_renumber and LOP2_RENUMBER."""

import pytest

from harness import on

RENUMBERED = {"LOP2_RENUMBER": "1"}

pytestmark = pytest.mark.program("renumber")
on_threads = on("threads serial", "threads np3")


@on()
def test_a_call_between_loops(program):
    program("between").expect()


@on()
def test_late_declarations(program):
    program("late", env=RENUMBERED).expect()


@on_threads
def test_a_call_before_loops(program):
    program("before").expect()


@on_threads
@pytest.mark.parametrize("state", ["partitioned", "unpartitioned"])
def test_the_setting(program, state):
    program(state, env=RENUMBERED).expect()


@on_threads
def test_lent_arrays(program, setup):
    result = program("before", "OP_NO_REALLOC").expect()
    assert setup.ranks or "not renumbered" in result.output
