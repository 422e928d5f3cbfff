"""Loops wait as far as the translator has proved, unless the program's build or its run could tell."""

import json

import pytest

from harness import TESTS, on
from harness.compilers import LINK_SHARED, compile_cxx, translate

FOLDER = TESTS / "waiting"

pytestmark = pytest.mark.xdist_group("waiting")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The program as it was read; with an unread file's copy of an inline function; and with another macro."""
    folder = tmp_path_factory.mktemp("waiting")
    translate("-o", ".", FOLDER / "main.cpp", cwd=folder)
    compile_cxx("-c", "main.cpp", FOLDER / "unread.cpp", cwd=folder)
    compile_cxx("main.o", "unread.o", *LINK_SHARED, "-pthread", "-o", "as-read", cwd=folder)
    compile_cxx("unread.o", "main.o", *LINK_SHARED, "-pthread", "-o", "other-copy", cwd=folder)
    compile_cxx("-DPEEK", "main.cpp", "unread.o", *LINK_SHARED, "-pthread", "-o", "other-macro", cwd=folder)
    return folder


def longest_chain(setup, tmp_path, *command):
    profile = tmp_path / "profile.json"
    setup.run(*command, env={"LOP2_PROFILE": str(profile)}).expect()
    chains = json.loads(profile.read_text()).get("chains", [])
    return max((sum(len(part["loops"]) for part in chain["parts"]) for chain in chains), default=1)


@on("threads serial")
@pytest.mark.parametrize(
    ("program", "arguments", "loops"),
    [
        ("as-read", "results", 5),
        ("as-read", "constants", 4),
        ("as-read", "tables", 3),
        ("as-read", "saved_pointer", 1),
        ("as-read", "lent_array OP_NO_REALLOC", 1),
        ("as-read", "other_macros", 3),
        ("other-macro", "other_macros", 1),
        ("as-read", "exception", 3),
        ("as-read", "threads", 3),
        ("as-read", "unread_caller", 6),
    ],
)
def test_a_chain_is_as_long_as_nothing_can_tell(built, setup, tmp_path, program, arguments, loops):
    assert longest_chain(setup, tmp_path, built / program, *arguments.split()) == loops


@on("threads serial")
def test_the_linker_may_keep_an_unread_copy_of_a_function(built, setup):
    setup.run(built / "other-copy", "unread_caller").expect()


@on("threads serial")
def test_a_whole_program_has_chains_across_its_functions_unless_it_is_linked_with_more(setup, tmp_path):
    translate("-o", ".", FOLDER / "whole.cpp", FOLDER / "whole_setup.cpp", cwd=tmp_path)
    (tmp_path / "more.cpp").write_text("#include <op_lib_core.h>\n")
    compile_cxx("-c", "whole.cpp", "whole_setup.cpp", "more.cpp", cwd=tmp_path)
    for more, loops in ([], 2), (["more.o"], 1):
        compile_cxx("whole.o", "whole_setup.o", *more, *LINK_SHARED, "-o", "whole", cwd=tmp_path)
        assert longest_chain(setup, tmp_path, tmp_path / "whole") == loops
