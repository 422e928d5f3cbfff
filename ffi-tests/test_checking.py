"""LOP2_CHECK names each kernel bug, and leaves correct programs as they are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from harness import Build, Case, Context, Result, Setup, program_case, setups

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
PROGRAMS = ("loops", "reductions", "fortran_api", "fortran_constructs")
HABITS = ("permute-a-map", "names", "declare-loosely", "declare-after-a-loop", "overlay")


def bug_cases(setup: Setup) -> Iterator[Case]:
    def is_long(name: str) -> bool:
        if "untranslated" not in setup.tags:
            return True
        return bool(setup.ranks) and (setup.ranks != 3 or name not in QUICK_ON_RANKS)

    def case(name: str, program: str, bug: str, loop: str, argument: str, *words: str) -> Case:
        element = CULPRIT.replace("77", "76") if bug in PAIRS else CULPRIT
        error = [loop, f"argument {argument}: {element}: ", *words, "LOP2_CHECK"]
        return program_case(f"checking/{name}", program, setup, [bug], error=error, env=RENUMBERED, long=is_long(name))

    for bug, (loop, *words) in BUGS.items():
        # Edge 78 may be another rank's, and then its old value is read in any order.
        if bug != "read_neighbour" or not setup.ranks:
            yield case(bug, "kernel_bugs", bug, f'loop "{loop}"', *words)
    name = "flux" if "translated" in setup.tags else "kernel 1 on edges"
    for bug, said in FORTRAN_BUGS.items():
        yield case(f"fortran/{bug}", "fortran_kernel_bugs", bug, name, *said)


def warnings(result: Result) -> list[str]:
    return re.findall(r'warning: LOP2_CHECK: loop "(.*?)"', result.expect().stderr)


def odd_kernels_pass(setup: Setup, context: Context) -> None:
    result = context.launch(setup.program("kernel_bugs"), env=CHECKED)
    result.require(warnings(result) == ["draw", "append"], "expected a warning for each kernel with side effects")
    result.require(result.stdout.count("drawn") == 120, "expected each element to print once")


def lenient_warns(setup: Setup, context: Context) -> None:
    launch = partial(context.launch, setup.program("kernel_bugs"), env={**CHECKED, "LOP2_LENIENT": "1"})
    for bug, loop in ("last_wins", "mark_pair"), ("make_infinity", "flux"), ("assign_inc", "flux"):
        result = launch(bug)
        result.require(warnings(result) == [loop], "expected one warning")
    launch("read_past").expect_error(CULPRIT, "past its end")


def kernel_that_exits_is_heard(setup: Setup, context: Context) -> None:
    result = context.launch(setup.program("kernel_bugs"), "give_up", env=CHECKED).expect(CULPRIT, status=3)
    result.expect_error("the kernel gives up")


def runs_as_usual(program: str, arguments: Sequence[object], context: Context) -> None:
    """The lines of numbers that are not times agree to the last digit."""

    def answers(result: Result) -> list[str]:
        result.require(not warnings(result), "expected no warning")
        lines = re.findall(r"^(?:[a-z ]+|iteration .*|step .*) [-+.\de]+$", result.stdout, re.MULTILINE)
        return [line for line in lines if "seconds" not in line]

    usual, checked = (context.launch(program, *arguments, env=env, timeout=600) for env in ({}, CHECKED))
    checked.require(answers(checked) == answers(usual) != [], f"expected the answers of\n{usual}")


def runs_clean(program: str, arguments: Sequence[object], context: Context) -> None:
    result = context.launch(program, *arguments, env=CHECKED, timeout=600).expect()
    result.require(not warnings(result), "expected no warning")


def correct_cases(setup: Setup) -> Iterator[Case]:
    def case(name: str, body: partial[None], program: str, is_quick: bool) -> Case:
        return setup.case(f"checking/clean/{name}", body, [program], long=not is_quick)

    is_plain = setup.name == "untranslated/serial"
    for name, flags in APPLICATIONS.items():
        # Atomics add in any order.
        body = partial(runs_clean if "gpu" in setup.tags else runs_as_usual, setup.app(name), flags)
        is_quick = (is_plain and name != "heat") or (name, setup.name) == ("airfoil", "threads/np3")
        yield case(name, body, setup.app(name), is_quick)
    for name in PROGRAMS:
        yield case(name, partial(runs_clean, setup.program(name), ()), setup.program(name), is_plain)
    for name in HABITS:
        yield case(name, partial(runs_clean, setup.program("habits"), [name]), setup.program("habits"), is_plain)
    yield case("odd", partial(odd_kernels_pass, setup), setup.program("kernel_bugs"), is_plain)
    fortran = setup.program("fortran_kernel_bugs")
    yield case("fortran", partial(runs_clean, fortran, ()), fortran, is_plain)


def cases(build: Build) -> Iterator[Case]:
    plain = ("untranslated serial", "untranslated np2", "untranslated np3")
    for setup in setups(build, *plain, "threads np2", "emulated-soa serial", "gpu-aos serial"):
        yield from bug_cases(setup)
        yield from correct_cases(setup)
    for setup in setups(build, "untranslated serial"):
        needs = [setup.program("kernel_bugs")]
        yield setup.case("checking/lenient", partial(lenient_warns, setup), needs)
        yield setup.case("checking/exit", partial(kernel_that_exits_is_heard, setup), needs)
        stall = [CULPRIT, 'argument 3: dat "out"', "does not return"]
        yield program_case(
            "checking/stall", "kernel_bugs", setup, ["never_return"], error=stall, env=CHECKED, long=True
        )
