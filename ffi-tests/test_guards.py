"""The protected pages that notice a look at a handle: who gets them, and that no signal mask makes them fatal."""

from __future__ import annotations

import os
import platform
import shlex
import signal
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import ROOT, Build, Case, Context, Skip

SOURCES = ROOT / "ffi-tests/guards"
FLAGS = ["-Wall", "-Wextra", "-Werror", "-pthread"]
EMULATED = {"LOP2_TARGET": "cuda", "LOP2_DEVICE": "emulated"}
THREADS = {"LOP2_TARGET": "openmp", "OMP_NUM_THREADS": "2"}


def libraries(prefix: Path, linkage: str) -> list[str]:
    chosen = ["-lop2_openmp"] if linkage == "static" else [f"-Wl,-rpath,{prefix}/lib", "-llop2"]
    return [f"-L{prefix}/lib", *chosen]


def blocked(linkage: str, sanitizer: str | None, context: Context) -> None:
    prefix, compiler = context.build.folder, [*shlex.split(os.environ.get("CXX", "c++")), *FLAGS]

    def compile_once(folder: Path) -> Path:
        context.run(prefix / "bin/lop2", "translate", "-o", ".", SOURCES / "masks.cpp", cwd=folder).expect()
        context.run(*compiler, f"-I{prefix}/include", "-c", "masks.cpp", cwd=folder).expect()
        return folder / "masks.o"

    # It is a sanitizer's own stand-ins that matter, so it is only linked.
    start, linker = [], compiler
    if sanitizer:
        start, linker = ["setarch", platform.machine(), "-R"], [*compiler, f"-fsanitize={sanitizer}"]
        (context.folder / "empty.cpp").write_text("int main() {}\n")
        if context.run(*linker, "empty.cpp", "-o", "empty").status or context.run(*start, "./empty").status:
            raise Skip(f"-fsanitize={sanitizer} does not work here")
    context.run(*linker, context.once("masks", compile_once), *libraries(prefix, linkage), "-o", "masks").expect()
    # ThreadSanitizer holds signals back until it likes, and reports handlers that allocate.
    deeds = [] if sanitizer == "thread" else ["wait", "interrupt"]
    for env in (EMULATED, THREADS):
        context.run(*start, "./masks", *deeds, env=env, timeout=60).expect()
        if not sanitizer:
            context.run("./masks", "crash", env=env).expect("looked twice", status=-signal.SIGSEGV)


def probe(link_name: str, expected: str, context: Context) -> None:
    prefix, compiler = context.build.folder, [*shlex.split(os.environ.get("CC", "cc")), *FLAGS]
    (context.folder / "empty.c").write_text("int main(void) { return 0; }\n")
    if context.run(*compiler, "-fopenmp", "empty.c", "-o", "empty").status:
        raise Skip("the compiler has no OpenMP")
    inputs = [f"-I{prefix}/include", SOURCES / "probe.c", prefix / f"lib/lop2_use_{link_name}.o"]
    context.run(
        *compiler, "-Wl,--no-as-needed", "-fopenmp", *inputs, *libraries(prefix, "shared"), "-o", "probe"
    ).expect()
    context.run("./probe").expect(expected)


def cases(build: Build) -> Iterator[Case]:
    skip = None if build.in_checkout else "this is not a checkout"
    for linkage in ("shared", "static"):
        for sanitizer in (None, "address", "thread"):
            body, long = partial(blocked, linkage, sanitizer), linkage == "static" and sanitizer is not None
            yield Case(f"guards/blocked/{linkage}/{sanitizer or 'plain'}", body, skip=skip, long=long)
    yield Case("guards/none-in-the-reference", partial(probe, "seq", "open, map 1 open, 1 open"), skip=skip)
    yield Case("guards/other-fields-of-a-map", partial(probe, "openmp", "guarded, map 1 guarded, 1 open"), skip=skip)
