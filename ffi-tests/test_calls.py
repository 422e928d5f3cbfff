"""What is known only at run time keeps a call on the fast path, and a call that must leave it says so once.

A loop's name ends in its path: `lanes` (and the device), `device` (and threads), `threads` (on the host) or `serial`.
"""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, LOP2, TESTS, needs_tools, on, run
from harness.compilers import INCLUDE, LINK_SHARED, compile_cxx, translate
from harness.outputs import PROFILE, PROFILED, kernels_of, read_profile

SOURCE = TESTS / "calls.cpp"
ACROSS = BUILD / "test/calls_across"
CLANG = next(filter(shutil.which, ["clang++", *(f"clang++-{version}" for version in range(22, 13, -1))]), "clang++")

pytestmark = pytest.mark.program("calls")


def check_paths(result, setup, sources):
    text = "".join(source.read_text() for source in sources)
    kernels = kernels_of(read_profile())
    assert kernels.keys() == set(re.findall(r'"([^"\n]+: (?:lanes|device|threads|serial))"', text))
    has_device = setup.has("device")
    for name, kernel in kernels.items():
        wanted = name.split()[-1]
        is_slow = wanted == "serial" or (wanted == "threads" and has_device)
        for path in kernel["paths"]:
            assert path["one_thread"] == (wanted == "serial"), name
            assert path["body"].startswith("device") == (has_device and not is_slow), name
            assert wanted != "lanes" or has_device or path["body"] != "scalar", name
            assert not is_slow or "; " in path["why_not_faster"], name
        notices = re.findall(rf'\.cpp:\d+: loop "{re.escape(name)}" runs on .*: .*; .*', result.stderr)
        assert len(notices) == is_slow, name


@on("threads", "device", quick=["threads", "emulated-soa np2", "gpu"])
def test_each_call_takes_its_path(program, setup):
    check_paths(program(env=PROFILED).expect(), setup, [SOURCE])
    last_launch = kernels_of(read_profile())["only read: lanes"]["launches"][-1]
    assert last_launch["halo_bytes"] == 0, "a dat that is only read must keep its halo"
    report = run(LOP2, "report", "--top", 100, PROFILE)
    report.expect("Why not faster", "writes a member: serial (scalar, one thread): it may write the member")


@pytest.mark.needs(ACROSS)
@on("threads serial", "emulated-aos serial")
def test_calls_across_files(setup):
    assert not ACROSS.with_suffix(".notes").read_text(), "every call has a kernel that is translated"
    result = setup.run(ACROSS, env=PROFILED)
    result.expect("0 wrong rows", "its file is not translated", "its kernel is chosen at run time")
    check_paths(result, setup, TESTS.glob("calls_across/*.cpp"))


@pytest.mark.long
@needs_tools(CLANG)
@on("threads serial")
def test_calls_compiled_by_clang(setup):
    """Clang's lambdas have no names for their captures, so those are found in another way."""
    translate(SOURCE)
    run(CLANG, "-std=c++17", INCLUDE, "generated/calls.cpp", *LINK_SHARED).expect()
    check_paths(setup.run("./a.out", env=PROFILED).expect(), setup, [SOURCE])


@on("untranslated np2", "seq serial")
def test_a_program_that_is_not_built_for_speed_gets_no_notices(program):
    assert "runs on" not in program().expect().stderr


@on("threads np3", "emulated-aos serial", "gpu-aos serial", quick=["threads", "gpu"])
def test_passes_when_reproducible(program):
    program(env={"LOP2_REPRODUCIBLE": "1"}).expect()


@on("threads serial")
def test_passes_when_renumbered(program):
    program(env={"LOP2_RENUMBER": "1"}).expect()


GLOBALS = """\
#include <cstdio>
#include "op_seq.h"
void add(const double *whole, const double *understated, const double *indexed, const int *at, double *sum) {
  *sum += whole[1] + understated[2] + indexed[*at];
}
int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  op_set set = op_decl_set(2, "set");
  double values[] = {1, 10, 100, 1000};
  int at = 3;
  for (int call = 0; call < 2; call++, values[1] += 10) {
    double sum = 0;
    op_par_loop(add, "add", set, op_arg_gbl(values, 2, "double", OP_READ), op_arg_gbl(values, 1, "double", OP_READ),
                op_arg_gbl(values, 1, "double", OP_READ), op_arg_gbl(&at, 1, "int", OP_READ),
                op_arg_gbl(&sum, 1, "double", OP_INC));
    printf("%g\\n", sum);
  }
  op_exit();
}
"""


@on("threads serial")
def test_a_global_is_copied_only_if_its_kernel_stays_within_it(setup):
    Path("globals.cpp").write_text(GLOBALS)
    translate("globals.cpp")
    extents = re.findall(r"extent_bytes = (\w+)", Path("generated/globals.cpp").read_text())
    assert extents == ["16", "24", "LOP2_UNKNOWN", "4", "8"]
    compile_cxx("generated/globals.cpp", *LINK_SHARED)
    assert setup.run("./a.out").expect().stdout.split() == ["2220", "2240"]
