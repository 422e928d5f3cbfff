"""A Fortran program that could tell that a loop waits prints what it does untranslated, and `--explain` says why."""

import re
import shutil
from pathlib import Path

import pytest

from harness import EMULATED, ROOT, case, needs_fortran, run
from harness.compilers import FortranProgram
from harness.outputs import PROFILED, read_profile

pytestmark = needs_fortran

FLAGS = ["-O2", "-ffree-line-length-none", "-std=legacy", "-I."]
THREADS = {"OMP_NUM_THREADS": "2"}


def program(files, *flags):
    shutil.copytree(ROOT / "ffi-tests/fortran_chains", ".", dirs_exist_ok=True)
    return FortranProgram(["base.F90", *files], [*FLAGS, *flags])


def expect_comments(files, explanation):
    said = {}
    for report in re.split(r"\n(?=\S)", explanation):
        said[report.split(": ")[0]] = "\n".join(re.findall(r"Chain: (.*)", report))
    wrong = []
    for file in files:
        for number, line in enumerate(Path(file).read_text().splitlines(), 1):
            comment = re.search(r"! (waits|discards|ends):? ?(.*)", line)
            if not comment:
                continue
            outcome = said[f"{file}:{number}"]
            holds = {
                "waits": "waits" in outcome and "ends" not in outcome and "nothing reads" not in outcome,
                "discards": "nothing reads its results" in outcome,
                "ends": "ends here" in outcome and comment[2] in outcome,
            }
            wrong += [] if holds[comment[1]] else [f"{file}:{number}: {line.strip()}: {outcome}"]
    assert not wrong, "\n".join(wrong)


def count_runs(loops):
    chains = [
        it for it in read_profile()["chains"] if [loop for part in it["parts"] for loop in part["loops"]] == loops
    ]
    return sum(record["count"] for chain in chains for record in chain["runs"])


def outcome(result):
    return result.status, [line for line in result.stdout.splitlines() if "got" in line]


@pytest.mark.parametrize("flags", [case(""), case("-fopenmp -O3 -flto", long=True)])
def test_ways_to_tell(flags):
    files = ["results.F90", "constants.F90", "legacy.F90", "main.F90"]
    cases = program(files, *flags.split())
    expect_comments(files, cases.translate("--explain").stdout)
    expected = outcome(run(cases.link("untranslated", *cases.files)))
    assert sum("got stages" in line for line in expected[1]) == 20
    translated = cases.translated()
    assert outcome(run(translated, env={**THREADS, **PROFILED})) == expected
    # A path that the flows lacked would have ended all waiting.
    assert count_runs(["step", "add", "step", "add"]) == 19
    if flags:
        assert outcome(run(translated, env=EMULATED)) == expected


LIBRARY = """#include "loops.h"
subroutine inner()
use base
STEP
STEP
end
subroutine outer()
use base
call inner()
STEP
print *
end
"""
DRIVER = """use base
use op2_fortran_rt_support
call start()
do i = 1, 3
call {}()
end do
call op_exit()
end
"""


@pytest.mark.long
def test_callers_are_known_only_with_the_main_program_that_was_read():
    Path("library.F90").write_text(LIBRARY)
    Path("driver.F90").write_text(DRIVER.format("outer"))
    cases = program(["library.F90", "driver.F90"])
    run(cases.translated(), env=PROFILED).expect()
    assert count_runs(["step"] * 3) == 2
    Path("other.F90").write_text(DRIVER.format("inner"))
    library = ["base.o", "base_loops.o", "library.o", "library_loops.o"]
    run(cases.link("other", "other.F90", *library), env=PROFILED).expect()
    assert "chains" not in read_profile()


@pytest.mark.parametrize(("flags", "arguments"), [case("-DBY_POINTER", "", long=True), case("", "OP_NO_REALLOC")])
def test_arrays_of_dats(flags, arguments):
    cases = program(["arrays.F90"], *flags.split())
    expect_comments(["arrays.F90"], cases.translate("--explain").stdout)
    expected = outcome(run(cases.link("untranslated", *cases.files), *arguments.split()).expect("got array"))
    assert len({line.split()[2] for line in expected[1] if "array" in line}) == 3
    assert outcome(run(cases.translated(), *arguments.split(), env=THREADS)) == expected
