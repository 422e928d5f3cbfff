"""The structures are the program's too: what it does to the arrays on its handles counts."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator

from harness import ROOT, Build, Case, Context, Setup, program_case, setups

CHANGED_MAP = 'the program has changed map "ends"'
MISTAKES = {
    "short-array": ['dat "wide"', "needs 61952 bytes", "has 15488"],
    "null-array": ['the data of dat "x" to NULL'],
    "other-dim": ['the set, dim or size of dat "x"'],
    "longer-set": ['size of set "nodes" to 1937', "declared it with 1936"],
}
MAPS_ON_RANKS = {
    "read-halo": [],
    "write-halo": [CHANGED_MAP, "row 0 now reaches an element of rank 0"],
    "outside": [CHANGED_MAP, "row 0 points to"],
    "owned-rows-only": [CHANGED_MAP, "not alike on all ranks"],
}


def case(setup: Setup, deed: str, error: list[str] | None = None, long: bool = False) -> Case:
    return program_case(
        f"structs/{deed.replace(' ', '-')}", "structs", setup, deed.split(), error=error or (), long=long
    )


def load_a_plugin(context: Context) -> None:
    prefix, sources = context.build.folder, ROOT / "ffi-tests/plugin"
    compiler = [os.environ.get("CXX", "c++"), "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    libraries = [f"-L{prefix}/lib", "-llop2", "-ldl", f"-Wl,-rpath,{prefix}/lib"]
    context.run(prefix / "bin/lop2", "translate", "-t", "cuda", "-o", ".", sources / "main.cpp").expect()
    context.run(*compiler, "-shared", "-fPIC", sources / "plugin.cpp", *libraries, "-o", "libplugin.so").expect()
    context.run(*compiler, "main.cpp", *libraries, "-o", "program").expect()
    context.run("./program", env=context.case.env).expect("from 22 to 22")


def cases(build: Build) -> Iterator[Case]:
    usual = setups(build, "untranslated serial", "threads np3", "emulated-soa serial", "emulated-aos np2")
    usual += setups(build, "gpu-aos serial", "gpu-soa np2")
    for setup in setups(build):
        for deed in ("at-random", "kept-pointer", "before-partition", "late-dats"):
            yield case(setup, deed, long=setup not in usual)
    for setup in setups(build, "serial"):
        yield case(setup, "on-one-rank", long=setup.backend.name in ("seq", "emulated-aos"))
    for setup in setups(build, "emulated-soa serial", "gpu-aos serial"):
        yield case(setup, "other-fields")
        yield case(setup, "many")
        for deed, status in (("crash", -signal.SIGSEGV), ("handled-crash", 42)):
            yield program_case(f"structs/{deed}", "structs", setup, [deed], words=["arrays are right"], status=status)
    for setup in setups(build, "emulated-aos serial"):
        yield setup.case("structs/plugin", load_a_plugin, [])
    for setup in setups(build, "threads np2"):
        for how, error in MAPS_ON_RANKS.items():
            yield case(setup, f"map {how}", error)
    for setup in setups(build, "untranslated serial"):
        for mistake, error in MISTAKES.items():
            yield case(setup, mistake, error)
