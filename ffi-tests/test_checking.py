"""LOP2_CHECK names each kernel bug, and leaves correct programs as they are."""

import re

import pytest

from harness import PLAIN, case, on, setups

CHECKED = {"LOP2_CHECK": "1"}
# Whatever the ranks and the numbering, the message has the index that the program gave.
RENUMBERED = {**CHECKED, "LOP2_RENUMBER": "1"}
CULPRIT = 'element 77 of set "edges"'

# The loop, the argument, and what is wrong.
BUGS = {
    "write_read": ("flux", '1: dat "x"', "OP_READ, but the kernel writes its value 1"),
    "write_same": ("flux", '1: dat "x"', "OP_READ, but the kernel writes its value 0"),
    "write_global": ("flux", "8: a global", "OP_READ, but the kernel writes"),
    "write_vector": ("flux", '2: dat "at_node"', "OP_READ, but the kernel writes"),
    "write_alias": ("in_place", '1: dat "x"', "OP_READ, but the kernel writes"),
    "read_write": ("flux", '3: dat "out"', "OP_WRITE, but the kernel reads it: its value 0"),
    "test_write": ("flux", '3: dat "out"', "OP_WRITE, but the kernel reads it: its value 1"),
    "copy_write": ("flux", '3: dat "out"', "reads it: argument 9, a global, depends on it"),
    "index_by_write": ("flux", '4: dat "label"', "OP_WRITE, but the kernel reads it"),
    "read_struct": ("flux", '5: dat "mixed"', "OP_WRITE, but the kernel reads it"),
    "assign_inc": ("flux", '6: dat "sums"', "OP_INC, but the kernel reads or assigns its value 1"),
    "scale_inc": ("flux", '6: dat "sums"', "OP_INC, but the kernel reads or assigns its value 0"),
    "limit_inc": ("flux", '6: dat "sums"', "OP_INC, but the kernel reads or assigns its value 0"),
    "test_inc": ("flux", '6: dat "sums"', "OP_INC, but the kernel reads or assigns its value 0"),
    "copy_inc": ("flux", '6: dat "sums"', 'OP_INC, but the kernel reads it: argument 3, dat "out", depends'),
    "assign_count": ("flux", '7: dat "count"', "OP_INC, but the kernel reads or assigns"),
    "assign_sum": ("flux", "9: a global", "OP_INC, but the kernel reads or assigns"),
    "read_past": ("flux", '1: dat "x"', "dim 2, but the kernel reaches past its end, to value 2"),
    "read_before": ("flux", '2: dat "at_node"', "before its start, to value -1"),
    "write_past": ("flux", '3: dat "out"', "past its end, to value 2"),
    "write_before": ("flux", '6: dat "sums"', "before its start, to value -2"),
    "global_past": ("flux", "8: a global", "dim 1, but the kernel reaches past its end"),
    "assign_min": ("flux", "10: a global", "OP_MIN, but the kernel assigns"),
    "reverse_max": ("flux", "11: a global", "OP_MAX, but the kernel assigns"),
    "add_max": ("flux", "11: a global", "OP_MAX, but the kernel assigns"),
    "make_nan": ("flux", '3: dat "out"', "makes its value 1 NaN"),
    "make_infinity": ("flux", '3: dat "out"', "makes its value 1 infinity"),
    "sum_nan": ("flux", "9: a global", "makes its value 0 NaN"),
    "use_inactive": ("flux", "12", "switched off"),
    "last_wins": ("mark_pair", '1: dat "mark"', "38.0 to row 38, and element 77 writes -1.0, so the result depends"),
    "halve_and_add": ("mark_pair", '2: dat "level"', "the order of elements: row 38", "write that row: 77"),
    "read_neighbour": ("smooth", '2: dat "x"', "the order of elements: row 77", 'argument 1, dat "x", reads rows'),
}
FORTRAN_BUGS = {
    "write_read": ('1: dat "x"', "OP_READ, but the kernel writes its value 1"),
    "read_write": ('2: dat "out"', "OP_WRITE, but the kernel reads it"),
    "assign_inc": ('3: dat "sums"', "OP_INC, but the kernel reads or assigns its value 1"),
    "read_past": ('1: dat "x"', "past its end, to value 2"),
    "assign_min": ("4: a global", "OP_MIN, but the kernel assigns"),
    "make_nan": ('2: dat "out"', "NaN"),
    "make_infinity": ('2: dat "out"', "infinity"),
    "last_wins": ('5: dat "mark"', "element 77 writes -1.0, so the result depends on their order"),
    "assign_flag": ("6: a global", "OP_INC, but the kernel reads or assigns"),
}
# Two elements are at fault, and the message starts with the lower.
PAIRS = ("last_wins", "halve_and_add")
# One found in each way: by a fault, by a poison, by a value, and by another order.
QUICK_ON_RANKS = ("read_past", "assign_inc", "make_nan", "last_wins")

APPLICATIONS = {
    "airfoil": ("--grid", "7x9", "--shuffle", "--iters", 3),
    "airfoil_fortran": ("--grid", "7x9", "--iters", 3),
    "euler": ("--size", 6, "--iters", 2),
    "shallow": ("--size", 11, "--iters", 5),
    "poisson": ("--size", 11, "--iters", 5),
    "dg": ("--size", 5, "--iters", 1),
    "heat": (),
}
HABITS = ("permute-a-map", "names", "declare-loosely", "declare-after-a-loop", "overlay")
# Each correct program, and its arguments.
CORRECT = [
    *((name, []) for name in ("loops", "reductions", "fortran_api", "fortran_constructs", "fortran_kernel_bugs")),
    *(("habits", [habit]) for habit in HABITS),
]
SETUPS = (
    "untranslated serial",
    "untranslated np2",
    "untranslated np3",
    "threads np2",
    "emulated-soa serial",
    "gpu-aos serial",
)

pytestmark = [pytest.mark.program("kernel_bugs"), pytest.mark.timeout(600)]
in_each_setup = on(*SETUPS, quick=["untranslated serial"])


def each_bug(bugs, quick_on_ranks=()):
    rows = [
        case(setup, bug, long=not (setup == PLAIN or (setup.has("untranslated np3") and bug in quick_on_ranks)))
        for setup in setups(*SETUPS)
        for bug in bugs
        # Edge 78 may be another rank's, and then its old value is read in any order.
        if not (bug == "read_neighbour" and setup.ranks)
    ]
    return pytest.mark.parametrize(("setup", "bug"), rows)


def expect_named(program, bug, loop, argument, *words):
    element = CULPRIT.replace("77", "76") if bug in PAIRS else CULPRIT
    program(bug, env=RENUMBERED).expect_error(loop, f"argument {argument}: {element}: ", *words, "LOP2_CHECK")


def warnings(result):
    return re.findall(r'warning: LOP2_CHECK: loop "(.*?)"', result.expect().stderr)


@each_bug(BUGS, QUICK_ON_RANKS)
def test_names_a_bug(program, bug):
    loop, *words = BUGS[bug]
    expect_named(program, bug, f'loop "{loop}"', *words)


@pytest.mark.program("fortran_kernel_bugs")
@each_bug(FORTRAN_BUGS)
def test_names_a_bug_in_fortran(program, setup, bug):
    expect_named(program, bug, "flux" if setup.has("translated") else "kernel 1 on edges", *FORTRAN_BUGS[bug])


@in_each_setup
def test_kernels_with_side_effects_run_once_with_a_warning(program):
    result = program(env=CHECKED)
    assert warnings(result) == ["draw", "append"]
    assert result.stdout.count("drawn") == 120


def test_lenient_mode_warns(program):
    lenient = {**CHECKED, "LOP2_LENIENT": "1"}
    for bug, loop in ("last_wins", "mark_pair"), ("make_infinity", "flux"), ("assign_inc", "flux"):
        assert warnings(program(bug, env=lenient)) == [loop]
    program("read_past", env=lenient).expect_error(CULPRIT, "past its end")


def test_a_kernel_that_exits_is_heard(program):
    program("give_up", env=CHECKED).expect(CULPRIT, status=3).expect_error("the kernel gives up")


@pytest.mark.long
def test_names_a_kernel_that_never_returns(program):
    program("never_return", env=CHECKED).expect_error(CULPRIT, 'argument 3: dat "out"', "does not return")


@pytest.mark.parametrize(
    ("setup", "name"),
    [
        case(setup, name, long=name == "heat" if setup == PLAIN else True, marks=[pytest.mark.app(name)])
        for setup in setups(*SETUPS)
        for name in APPLICATIONS
    ],
)
def test_an_application_runs_as_usual(app, setup, name):
    """The lines of numbers that are not times agree to the last digit."""

    def answers(env):
        result = app(*APPLICATIONS[name], env=env)
        assert not warnings(result)
        lines = re.findall(r"^(?:[a-z ]+|iteration .*|step .*) [-+.\de]+$", result.stdout, re.MULTILINE)
        return [line for line in lines if "seconds" not in line]

    checked = answers(CHECKED)
    assert checked
    # Atomics add in any order.
    assert setup.has("gpu") or checked == answers({})


@in_each_setup
@pytest.mark.parametrize(
    ("name", "arguments"),
    [case(name, more, marks=[pytest.mark.program(name)], id="-".join([name, *more])) for name, more in CORRECT],
)
def test_a_correct_program_gets_no_warning(program, name, arguments):
    assert not warnings(program(*arguments, env=CHECKED))
