"""The structures are the program's too: what it does to the arrays on its handles counts."""

import signal

import pytest

from harness import TESTS, on
from harness.compilers import LINK_SHARED, compile_cxx, translate

CHANGED_MAP = 'the program has changed map "ends"'
MISTAKES = {
    "short-array": ['dat "wide"', "needs 61952 bytes", "has 15488"],
    "null-array": ['the data of dat "x" to NULL'],
    "other-dim": ['the set, dim or size of dat "x"'],
    "longer-set": ['size of set "nodes" to 1937', "declared it with 1936"],
}
MAP_MISTAKES = {
    "write-halo": [CHANGED_MAP, "row 0 now reaches an element of rank 0"],
    "outside": [CHANGED_MAP, "row 0 points to"],
    "owned-rows-only": [CHANGED_MAP, "not alike on all ranks"],
}

pytestmark = pytest.mark.program("structs")
on_a_device = on("emulated-soa serial", "gpu-aos serial")


@on(
    quick=[
        "untranslated serial",
        "threads np3",
        "emulated-soa serial",
        "emulated-aos np2",
        "gpu-aos serial",
        "gpu-soa np2",
    ]
)
@pytest.mark.parametrize("part", ["at-random", "kept-pointer", "before-partition", "late-dats"])
def test_edits_count(program, part):
    program(part).expect()


@on("serial", quick=["untranslated", "threads", "emulated-soa", "gpu"])
def test_edits_that_only_one_rank_may_make(program):
    program("on-one-rank").expect()


@on_a_device
@pytest.mark.parametrize("part", ["other-fields", "many"])
def test_guarded_handles(program, part):
    program(part).expect()


@on_a_device
@pytest.mark.parametrize(("part", "status"), [("crash", -signal.SIGSEGV), ("handled-crash", 42)])
def test_a_crash_is_still_the_programs_own(program, part, status):
    program(part).expect("arrays are right", status=status)


@on("emulated-aos serial")
def test_a_plugins_edits_count(setup):
    translate("-t", "cuda", "-o", ".", TESTS / "plugin/main.cpp")
    compile_cxx("-shared", "-fPIC", TESTS / "plugin/plugin.cpp", *LINK_SHARED, "-o", "libplugin.so")
    compile_cxx("main.cpp", *LINK_SHARED, "-ldl")
    setup.run("./a.out").expect("from 22 to 22")


@on("threads np2")
def test_a_map_may_be_changed_to_read_the_halo(program):
    program("map", "read-halo").expect()


@on("threads np2")
@pytest.mark.parametrize("mistake", MAP_MISTAKES)
def test_names_a_mistake_with_a_map(program, mistake):
    program("map", mistake).expect_error(*MAP_MISTAKES[mistake])


@pytest.mark.parametrize("mistake", MISTAKES)
def test_names_a_mistake(program, mistake):
    program(mistake).expect_error(*MISTAKES[mistake])
