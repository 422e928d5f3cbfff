"""The protected pages that notice a look at a handle: who gets them, and that no signal mask makes them fatal."""

import signal
from pathlib import Path

import pytest

from harness import BUILD, EMULATED, TESTS, case, needs_checkout, run
from harness.compilers import CC, LIB, LINK_SHARED, STRICT, compile_cxx, sanitizer_launcher

SOURCES = TESTS / "guards"
THREADS = {"LOP2_TARGET": "openmp", "OMP_NUM_THREADS": "2"}
LIBRARIES = {"shared": LINK_SHARED, "static": [f"-L{LIB}", "-lop2_openmp"]}
MASKS = BUILD / "test/masks.o"

pytestmark = needs_checkout


@pytest.mark.needs(MASKS)
@pytest.mark.parametrize("linkage", LIBRARIES)
def test_blocked_signals_are_not_fatal(linkage):
    compile_cxx("-pthread", MASKS, *LIBRARIES[linkage])
    for env in (EMULATED, THREADS):
        run("./a.out", "wait", "interrupt", env=env).expect()
        run("./a.out", "crash", env=env).expect("looked twice", status=-signal.SIGSEGV)


@pytest.mark.needs(MASKS)
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("linkage", ["shared", case("static", long=True)])
def test_blocked_signals_are_not_fatal_under_a_sanitizer(linkage, sanitizer, tmp_path):
    """It is a sanitizer's own stand-ins that matter, so it is only linked."""
    launcher = sanitizer_launcher(sanitizer, tmp_path)
    compile_cxx("-pthread", f"-fsanitize={sanitizer}", MASKS, *LIBRARIES[linkage])
    # ThreadSanitizer holds signals back until it likes, and reports handlers that allocate.
    parts = [] if sanitizer == "thread" else ["wait", "interrupt"]
    for env in (EMULATED, THREADS):
        run(*launcher, "./a.out", *parts, env=env).expect()


@pytest.mark.parametrize(
    ("link_name", "expected"), [("seq", "open, map 1 open, 1 open"), ("openmp", "guarded, map 1 guarded, 1 open")]
)
def test_which_handles_are_guarded(link_name, expected):
    Path("empty.c").write_text("int main(void) { return 0; }\n")
    if run(*CC, "-fopenmp", "empty.c").status:
        pytest.skip("the compiler has no OpenMP")
    inputs = [SOURCES / "probe.c", LIB / f"lop2_use_{link_name}.o", *LINK_SHARED]
    run(*CC, *STRICT, "-pthread", "-Wl,--no-as-needed", "-fopenmp", *inputs).expect()
    run("./a.out").expect(expected)
