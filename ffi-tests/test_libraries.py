"""Two libraries, translated apart and with the same names for everything, serve one untranslated program."""

import re

from harness import TESTS, on
from harness.compilers import LINK_SHARED, compile_cxx, translate

SOURCES = TESTS / "libraries"
TRANSLATED = ("increase", "flow_step", "flow_update", "heat_step", "heat_update", "halve_double", "halve_float")


@on("emulated-aos serial")
def test_each_keeps_its_own_kernels(setup, tmp_path):
    for library in ("flow", "heat"):
        translate("-t", "cuda", "-o", library, SOURCES / library / "solver.cpp", "--", "-std=c++20")
    compile_cxx("-std=c++20", "-c", "flow/solver.cpp", "-o", "flow.o")
    compile_cxx("-std=c++20", "-shared", "-fPIC", "heat/solver.cpp", "-o", "libheat.so")
    compile_cxx("-std=c++20", SOURCES / "main.cpp", "flow.o", tmp_path / "libheat.so", *LINK_SHARED)

    result = setup.run("./a.out", env={"OP_PROFILE_LEVEL": "2"})
    result.expect(f"x {((2 + 1 + 10) * 3 + 1 + 200 - 5) / 2 + 3000} y 2.5")
    for name, place in {**dict.fromkeys(TRANSLATED, "gpu"), "main_step": "cpu"}.items():
        assert re.search(rf"\b{name}\W.*\b{place}\b", result.stdout)
