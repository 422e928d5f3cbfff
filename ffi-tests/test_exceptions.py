"""A kernel's exception in each mode, one that nothing catches, and programs without exceptions."""

import os
import shlex
from collections.abc import Iterator

from harness import ROOT, Build, Case, Context, Setup, program_case, setups

MODES = {
    "reproducible": ({"LOP2_REPRODUCIBLE": "1"}, ["untranslated serial", "threads serial", "threads np3"]),
    "renumbered": ({"LOP2_RENUMBER": "1"}, ["threads serial"]),
    "checked": ({"LOP2_CHECK": "1"}, ["threads serial", "untranslated np2"]),
}


def uncaught(setup: Setup) -> Case:
    def body(context: Context) -> None:
        result = context.launch(setup.program("exceptions"), "uncaught", timeout=60)
        result.require(result.status != 0 and "negative density" in result.stderr, "expected an abort with its text")

    return setup.case("exceptions/uncaught", body, [setup.program("exceptions")])


def switched_off(context: Context) -> None:
    source, include = ROOT / "ffi-tests/consumer/loops/main.cpp", context.build.folder / "include"
    compiler = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-fno-exceptions", "-fsyntax-only"]
    flags = [f"-I{ROOT / 'ffi-tests/consumer/kernels'}", "-DFACTOR=2"]
    context.run(context.build.folder / "bin/lop2", "translate", source, "--", *flags, "-fno-exceptions").expect()
    context.run(*compiler, f"-I{include}", *flags, "generated/main.cpp").expect()


def cases(build: Build) -> Iterator[Case]:
    for mode, (env, wanted) in MODES.items():
        for setup in setups(build, *wanted):
            yield program_case(f"exceptions/{mode}", "exceptions", setup, env=env)
    yield from map(uncaught, setups(build, "threads serial", "threads np3"))
    yield Case("exceptions/switched-off", switched_off, skip=None if build.in_checkout else "this is not a checkout")
