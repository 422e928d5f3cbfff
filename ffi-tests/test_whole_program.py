"""A program whose kernels call into another file gives the untranslated answer, however its files were translated."""

import pytest

from harness import TESTS, on
from harness.compilers import LINK_SHARED, compile_cxx, translate

MAIN = TESTS / "whole_program/main.cpp"
HELPERS = TESTS / "whole_program/helpers.cpp"

pytestmark = pytest.mark.xdist_group("whole-program")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The program translated in one command, in two, and in one but linked with the original helpers."""
    folder = tmp_path_factory.mktemp("whole-program")
    notes = translate("-o", "together", MAIN, HELPERS, cwd=folder)
    assert "own_names" not in notes.expect("in_order will run on one thread: it may write the variable `next`").stderr
    translate("-o", "apart", MAIN, cwd=folder).expect("name its file too")

    for name in ("together", "apart"):
        compile_cxx("-c", f"{name}/main.cpp", "-o", f"{name}.o", cwd=folder)
    compile_cxx("together.o", "together/helpers.cpp", *LINK_SHARED, "-o", "together.exe", cwd=folder)
    compile_cxx("together.o", HELPERS, *LINK_SHARED, "-o", "other-helpers.exe", cwd=folder)
    compile_cxx("apart.o", HELPERS, *LINK_SHARED, "-o", "apart.exe", cwd=folder)
    return folder


@on("threads serial", "emulated-aos serial")
@pytest.mark.parametrize("name", ["together", "apart", "other-helpers"])
def test_gives_the_untranslated_answer(built, setup, name):
    result = setup.run(built / f"{name}.exe").expect("0 wrong rows")
    assert ("not linked as it was translated" in result.stderr) == (name == "other-helpers")
