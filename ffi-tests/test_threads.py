"""Stacks, signals, forks and floating-point modes on the library's threads, and what ThreadSanitizer makes of them."""

from __future__ import annotations

import os
import platform
import resource
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from harness import ROOT, Build, Case, Context, Result, Setup, Skip, program_case, require, setups

FORKED_RANK = "a process forked from a rank"
ON_THE_CPU = "run on the CPU while"


def stack(setup: Setup, name: str, limits: str, env: Mapping[str, str], error: tuple[str, ...] = ()) -> Case:
    def body(context: Context) -> None:
        if "-s" in limits and resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
            raise Skip("the stack has a hard limit")
        command = f"{limits} exec {shlex.quote(str(context.build.folder / setup.program('threads')))} stack"
        result = context.run("bash", "-c", command, ranks=setup.ranks, env={**context.case.env, **env})
        if error:
            result.expect_error(*error)
            result.require("panick" not in result.output, "expected no panic")
        else:
            result.expect()

    return setup.case(f"threads/stack/{name}", body, [setup.program("threads")])


def forks_while_compiling(setup: Setup, part: str, *words: str) -> Case:
    """The cache starts empty, and must end with nothing but entries."""

    def body(context: Context) -> None:
        cache = context.folder / "cache"
        context.launch(setup.program("threads"), part, env={"LOP2_CACHE_DIR": str(cache)}).expect(*words)
        require({file.suffix for file in cache.iterdir()} == {".kernel"}, f"the cache has {list(cache.iterdir())}")

    return setup.case("threads/fork", body, [setup.program("threads")])


def reproducible_when_rounding_up(setup: Setup) -> Case:
    def body(context: Context) -> None:
        settings = ({"LOP2_REPRODUCIBLE": "1", "OMP_NUM_THREADS": threads} for threads in "125")
        sums = {context.launch(setup.program("threads"), "sum", env=env).expect("0x").stdout for env in settings}
        require(len(sums) == 1, f"the sums are {sums}")

    return setup.case("threads/reproducible-when-rounding-up", body, [setup.program("threads")])


def sanitized(context: Context, *arguments: str, **env: str) -> Result:
    """Runs races.cpp, which alone is instrumented."""
    prefix, tests = context.build.folder, ROOT / "ffi-tests"
    compiler = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-O1", "-fsanitize=thread"]
    # Older sanitizers cannot start under newer kernels' address randomisation.
    fixed_addresses = ["setarch", platform.machine(), "-R"]

    def build(folder: Path) -> list[object]:
        (folder / "empty.cpp").write_text("int main() {}\n")
        if context.run(*compiler, "empty.cpp", "-o", "empty", cwd=folder).status:
            raise Skip("the compiler has no ThreadSanitizer")
        works = (start for start in (fixed_addresses, []) if context.run(*start, folder / "empty").status == 0)
        if (start := next(works, None)) is None:
            raise Skip("ThreadSanitizer cannot run here")
        context.run(prefix / "bin/lop2", "translate", tests / "races.cpp", cwd=folder).expect()
        linking = [f"-L{prefix / 'lib'}", f"-Wl,-rpath,{prefix / 'lib'}", "-llop2", "-o", "races"]
        context.run(*compiler, f"-I{prefix / 'include'}", "generated/races.cpp", *linking, cwd=folder).expect()
        return [*start, folder / "races"]

    return context.run(*context.once("races", build), *arguments, env={"OMP_NUM_THREADS": "3", **env})


def is_silent(env: Mapping[str, str], context: Context) -> None:
    result = sanitized(context, **env).expect()
    result.require("ThreadSanitizer" not in result.output, "expected no report")


def finds_a_race(context: Context) -> None:
    sanitized(context, "overrun").expect("ThreadSanitizer: data race", status=66)


def cases(build: Build) -> Iterator[Case]:
    [threads], [ranks] = setups(build, "threads serial"), setups(build, "threads np3")
    yield stack(threads, "omp", "", {"OMP_STACKSIZE": " 100 m"})
    yield stack(threads, "gomp", "", {"GOMP_STACKSIZE": "102400"})
    yield stack(threads, "ulimit", "ulimit -s 102400;", {})
    yield stack(threads, "unlimited", "ulimit -s unlimited;", {"OMP_STACKSIZE": "1M"})
    yield stack(threads, "misspelt", "", {"OMP_STACKSIZE": "1 GB"}, ("OMP_STACKSIZE", '"1 GB"'))
    for setup in (threads, ranks):
        yield stack(setup, "too-large", "", {"OMP_STACKSIZE": "9000000G"}, ("cannot start", "OMP_NUM_THREADS"))
    many = {"OMP_NUM_THREADS": "200"}
    yield stack(threads, "too-many", "ulimit -v 2000000;", many, ("cannot start 200 threads", "ulimit"))

    yield program_case("threads/fork", "threads", threads, ["fork"])
    yield program_case("threads/fork", "threads", ranks, ["fork-without-loops"], words=[FORKED_RANK])
    for setup in setups(build, "emulated-aos serial"):
        yield forks_while_compiling(setup, "fork")
    for setup in setups(build, "gpu-aos serial"):
        yield forks_while_compiling(setup, "fork-without-loops", "cannot use its parent's GPU")

    for setup in setups(build, "threads serial", "gpu-aos serial"):
        yield program_case("threads/signals", "threads", setup, ["signals"])
    yield program_case("threads/flags", "threads", threads, ["flags"])
    yield reproducible_when_rounding_up(threads)
    team = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active"}
    for part in ("usual-stack", "fork", "modes", "flags", "spare"):
        yield program_case(f"threads/on-openmp/{part}", "threads", threads, [part, "openmp"], env=team)
    for setup in setups(build, "threads serial", "threads np2", "emulated-aos serial", "gpu-aos serial", "gpu-aos np3"):
        notice = [ON_THE_CPU] if "device" in setup.tags else []
        yield program_case("threads/modes", "threads", setup, ["modes"], words=notice)
        if not setup.ranks:
            yield program_case("threads/traps", "threads", setup, ["traps"], words=[*notice, "so far\ntrapped"])

    skip = None if build.in_checkout else "this is not a checkout"
    yield Case("threads/sanitizer/race", finds_a_race, skip=skip)
    modes = {
        "threads": {},
        "reproducible": {"LOP2_REPRODUCIBLE": "1"},
        "renumbered-and-profiled": {"LOP2_RENUMBER": "1", "LOP2_PROFILE": "profile.json"},
    }
    for name, env in modes.items():
        yield Case(f"threads/sanitizer/{name}", partial(is_silent, env), skip=skip)
