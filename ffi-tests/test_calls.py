"""What is known only at run time keeps a call on the fast path, and a call that must leave it says so once.

A loop's name ends in its path: `lanes` (and the device), `device` (and threads), `threads` (on the host) or `serial`.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import ROOT, Build, Case, Context, Result, Setup, Skip, program_case, setups

ACROSS = ROOT / "ffi-tests/calls_across"


def check_paths(result: Result, profile: Path, setup: Setup, sources: Sequence[Path]) -> None:
    text = "".join(source.read_text() for source in sources)
    kernels = json.loads(profile.read_text())["kernels"]
    named = set(re.findall(r'"([^"\n]+: (?:lanes|device|threads|serial))"', text))
    result.require({kernel["name"] for kernel in kernels} == named, "the profile lacks some loops")
    has_device = "device" in setup.tags
    for kernel in kernels:
        name = kernel["name"]
        wanted = name.split()[-1]
        is_slow = wanted == "serial" or (wanted == "threads" and has_device)
        for path in kernel["paths"]:
            holds = path["one_thread"] == (wanted == "serial")
            holds &= path["body"].startswith("device") == (has_device and not is_slow)
            holds &= wanted != "lanes" or has_device or path["body"] != "scalar"
            holds &= not is_slow or "; " in path["why_not_faster"]
            result.require(holds, f"{name} ran as {path}")
        notices = re.findall(rf'\.cpp:\d+: loop "{re.escape(name)}" runs on .*: .*; .*', result.stderr)
        result.require(len(notices) == is_slow, f"{name} has {len(notices)} notices")


def takes_its_paths(setup: Setup, long: bool) -> Case:
    def body(context: Context) -> None:
        profile = context.folder / "profile.json"
        result = context.launch(setup.program("calls"), env={"LOP2_PROFILE": str(profile)}).expect()
        check_paths(result, profile, setup, [ROOT / "ffi-tests/calls.cpp"])
        [reads] = [it for it in json.loads(profile.read_text())["kernels"] if it["name"] == "only read: lanes"]
        result.require(reads["launches"][-1]["halo_bytes"] == 0, "a dat that is only read must keep its halo")
        report = context.run(context.build.folder / "bin/lop2", "report", "--top", "100", profile)
        report.expect("Why not faster", "writes a member: serial (scalar, one thread): it may write the member")

    return setup.case("calls/paths", body, [setup.program("calls")], long)


def build_across(context: Context, folder: Path) -> Path:
    prefix = context.build.folder
    read = [ACROSS / "main.cpp", ACROSS / "kernels.cpp"]
    notes = context.run(prefix / "bin/lop2", "translate", *read, cwd=folder).expect()
    notes.require(not notes.stderr, "every call has a kernel that is translated")
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    sources = [*(f"generated/{source.name}" for source in read), ACROSS / "unread.cpp"]
    context.run(*compiler, *sources, f"-L{prefix}/lib", "-llop2", f"-Wl,-rpath,{prefix}/lib", cwd=folder).expect()
    return folder / "a.out"


def across_files(setup: Setup) -> Case:
    def body(context: Context) -> None:
        program = context.once("calls-across", lambda folder: build_across(context, folder))
        profile = context.folder / "profile.json"
        result = context.run(program, env={**context.case.env, "LOP2_PROFILE": str(profile)})
        result.expect("0 wrong rows", "its file is not translated", "its kernel is chosen at run time")
        check_paths(result, profile, setup, sorted(ACROSS.glob("*.cpp")))

    return setup.case("calls/across-files", body, [])


def with_clang(setup: Setup) -> Case:
    """Clang's lambdas have no names for their captures, so those are found in another way."""

    def body(context: Context) -> None:
        compiler = next(
            filter(shutil.which, ["clang++", *(f"clang++-{version}" for version in range(22, 13, -1))]), None
        )
        if not compiler:
            raise Skip("Clang is not installed")
        prefix, source = context.build.folder, ROOT / "ffi-tests/calls.cpp"
        context.run(prefix / "bin/lop2", "translate", source).expect()
        libraries = [f"-L{prefix}/lib", "-llop2", f"-Wl,-rpath,{prefix}/lib"]
        context.run(compiler, "-std=c++17", f"-I{prefix}/include", "generated/calls.cpp", *libraries).expect()
        profile = context.folder / "profile.json"
        result = context.run(context.folder / "a.out", env={**context.case.env, "LOP2_PROFILE": str(profile)})
        check_paths(result.expect(), profile, setup, [source])

    return setup.case("calls/clang", body, [], long=True)


def stays_silent(setup: Setup) -> Case:
    def body(context: Context) -> None:
        result = context.launch(setup.program("calls")).expect()
        result.require("runs on" not in result.stderr, "a program that is not built for speed gets no notices")

    return setup.case("calls/silent", body, [setup.program("calls")])


def cases(build: Build) -> Iterator[Case]:
    quick = setups(build, "threads", "emulated-soa np2", "gpu")
    for setup in setups(build, "threads", "device"):
        yield takes_its_paths(setup, long=setup not in quick)
    for setup in setups(build, "threads serial", "emulated-aos serial"):
        yield across_files(setup)
    for setup in setups(build, "untranslated np2", "seq serial"):
        yield stays_silent(setup)
    for setup in setups(build, "threads np3", "emulated-aos serial", "gpu-aos serial"):
        env = {"LOP2_REPRODUCIBLE": "1"}
        yield program_case("calls/reproducible", "calls", setup, env=env, long="emulated" in setup.tags)
    for setup in setups(build, "threads serial"):
        yield with_clang(setup)
        yield program_case("calls/renumbered", "calls", setup, env={"LOP2_RENUMBER": "1"})
