"""After op_exit, nothing has leaked and no access was bad."""

import pytest

from harness import BUILD, case, needs_tools, run

VALGRIND = ["valgrind", "-q", "--error-exitcode=88", "--leak-check=full", "--errors-for-leak-kinds=definite,possible"]
RUNS = ["plans device", "own_loops", "upstream_bugs", "settings reports", "settings aliasing OP_NO_REALLOC"]


def executable(command):
    """The usual test programs are built for this processor, whose newest instructions Valgrind may not know."""
    return BUILD / f"test/{command.split()[0]}_generic"


@needs_tools("valgrind")
@pytest.mark.parametrize("command", [case(it, marks=[pytest.mark.needs(executable(it))]) for it in RUNS])
def test_is_clean(command):
    env = {"LOP2_DEVICE": "emulated", "OP_PROFILE_LEVEL": "3"}
    run(*VALGRIND, executable(command), *command.split()[1:], env=env).expect()
