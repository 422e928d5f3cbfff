"""Two libraries, translated apart and with the same names for everything, serve one untranslated program."""

import os
import re

from harness import ROOT, setups

SOURCES = ROOT / "ffi-tests/libraries"
TRANSLATED = ("increase", "flow_step", "flow_update", "heat_step", "heat_update", "halve_double", "halve_float")


def link_and_run(context):
    prefix = context.build.folder
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    for library in ("flow", "heat"):
        source = SOURCES / library / "solver.cpp"
        context.run(prefix / "bin/lop2", "translate", "-t", "cuda", "-o", library, source, "--", "-std=c++20").expect()
    context.run(*compiler, "-c", "flow/solver.cpp", "-o", "flow.o").expect()
    context.run(*compiler, "-shared", "-fPIC", "heat/solver.cpp", "-o", "libheat.so").expect()
    libraries = ["-L.", "-lheat", f"-L{prefix}/lib", "-llop2", f"-Wl,-rpath,{prefix}/lib:{context.folder}"]
    context.run(*compiler, SOURCES / "main.cpp", "flow.o", *libraries, "-o", "program").expect()

    result = context.run("./program", env={**context.case.env, "OP_PROFILE_LEVEL": "2"})
    result.expect(f"x {((2 + 1 + 10) * 3 + 1 + 200 - 5) / 2 + 3000} y 2.5")
    for name, place in {**dict.fromkeys(TRANSLATED, "gpu"), "main_step": "cpu"}.items():
        result.require(re.search(rf"\b{name}\W.*\b{place}\b", result.stdout), f"expected {name} on the {place}")


def cases(build):
    for setup in setups(build, "emulated-aos serial"):
        yield setup.case("libraries", link_and_run, [])
