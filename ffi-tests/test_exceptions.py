"""A kernel's exception in each mode, one that nothing catches, and programs without exceptions."""

import pytest

from harness import TESTS, on, setups
from harness.compilers import compile_cxx, translate

pytestmark = pytest.mark.program("exceptions")

MODES = {
    "LOP2_REPRODUCIBLE": ["untranslated serial", "threads serial", "threads np3"],
    "LOP2_RENUMBER": ["threads serial"],
    "LOP2_CHECK": ["threads serial", "untranslated np2"],
}


@pytest.mark.parametrize(("mode", "setup"), [(mode, setup) for mode in MODES for setup in setups(*MODES[mode])])
def test_is_caught_in_a_mode(program, mode):
    program(env={mode: "1"}).expect()


@on("threads serial", "threads np3")
def test_an_uncaught_one_aborts_with_its_text(program):
    result = program("uncaught")
    assert result.status != 0
    assert "negative density" in result.stderr


def test_a_translation_compiles_without_exceptions():
    flags = [f"-I{TESTS}/consumer/kernels", "-DFACTOR=2", "-fno-exceptions"]
    translate(TESTS / "consumer/loops/main.cpp", "--", *flags)
    compile_cxx(*flags, "-fsyntax-only", "generated/main.cpp")
