"""A program whose kernels call into another file gives the untranslated answer, however its files were translated."""

import os

from harness import ROOT, setups

SOURCES = ROOT / "ffi-tests/whole_program"
MAIN, HELPERS = SOURCES / "main.cpp", SOURCES / "helpers.cpp"
NOT_AS_TRANSLATED = "not linked as it was translated"


def build_all(context, folder):
    """The program translated in one command, in two, and in one but linked with the original helpers."""
    prefix = context.build.folder
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    libraries = [f"-L{prefix}/lib", "-llop2", f"-Wl,-rpath,{prefix}/lib"]

    def run(*command):
        return context.run(*command, cwd=folder).expect()

    notes = run(prefix / "bin/lop2", "translate", "-o", "together", MAIN, HELPERS)
    notes.require("own_names" not in notes.stderr, "own_names has no state")
    notes.require("in_order will run on one thread: it may write the variable `next`" in notes.stderr, "no note")
    notes = run(prefix / "bin/lop2", "translate", "-o", "apart", MAIN)
    notes.require("name its file too" in notes.stderr, "no note of the helpers that were not read")

    for name in ("together", "apart"):
        run(*compiler, "-c", f"{name}/main.cpp", "-o", f"{name}.o")
    run(*compiler, "together.o", "together/helpers.cpp", *libraries, "-o", "together.exe")
    run(*compiler, "together.o", HELPERS, *libraries, "-o", "other-helpers.exe")
    run(*compiler, "apart.o", HELPERS, *libraries, "-o", "apart.exe")
    return folder


def run_all(context):
    folder = context.once("whole-program", lambda folder: build_all(context, folder))
    for name in ("together", "apart", "other-helpers"):
        result = context.run(folder / f"{name}.exe", env=context.case.env)
        result.expect("0 wrong rows")
        result.require((NOT_AS_TRANSLATED in result.stderr) == (name == "other-helpers"), "the wrong notices")


def cases(build):
    for setup in setups(build, "threads serial", "emulated-aos serial"):
        yield setup.case("whole-program", run_all, [])
