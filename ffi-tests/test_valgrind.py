"""After op_exit, nothing has leaked and no access was bad."""

import os
import shlex
import shutil
from functools import partial

from harness import ROOT, Case

VALGRIND = ["valgrind", "-q", "--error-exitcode=88", "--leak-check=full", "--errors-for-leak-kinds=definite,possible"]
RUNS = {
    "plans": ("plans.c", ["device"]),
    "own-loops": ("own_loops.cpp", []),
    "upstream-bugs": ("upstream_bugs.c", []),
    "reports": ("settings.c", ["reports"]),
    "lent-arrays": ("settings.c", ["aliasing", "OP_NO_REALLOC"]),
}


def check(source, arguments, context):
    # The usual test programs are built for this processor, whose newest instructions Valgrind may not know.
    compiler = shlex.split(os.environ.get("CC", "cc") if source.endswith(".c") else os.environ.get("CXX", "c++"))
    include, lib = context.build.folder / "include", context.build.folder / "lib"
    flags = [f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-llop2", "-lm"]
    context.run(*compiler, ROOT / "ffi-tests" / source, *flags, "-o", "program").expect()
    env = {"LOP2_DEVICE": "emulated", "OP_PROFILE_LEVEL": "3"}
    context.run(*VALGRIND, "./program", *arguments, env=env).expect()


def cases(build):
    skip = None if shutil.which("valgrind") else "Valgrind is missing"
    for name, (source, arguments) in RUNS.items():
        body = partial(check, source, arguments)
        yield Case(f"valgrind/{name}", body, skip=skip if build.in_checkout else "this is not a checkout")
