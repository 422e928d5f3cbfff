"""Fortran kernels with tables, run-time sizes and error paths keep the fast paths, and behave as untranslated."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness import Case, fortran
from harness.build import Build
from harness.cases import Context, require
from harness.process import Result

TESTS = Path(__file__).parent
SOURCES = [
    TESTS / "support/checks.f90",
    *sorted(TESTS.glob("fortran_paths/[a-z]_*.f90")),
    TESTS / "fortran_paths/main.f90",
]
BACKENDS: dict[str, dict[str, str]] = {
    "threads": {"LOP2_TARGET": "cpu", "OMP_NUM_THREADS": "2"},
    "emulated": {"LOP2_DEVICE": "emulated"},
    "gpu": {},
}
ENDINGS = {"stop": 3, "error": 1, "exit": 7}


def program(context: Context, name: str) -> Path:
    """`plain` or `translated`, with MPI if the case has ranks."""

    def build(folder: Path) -> Path:
        sources = fortran.Program(context, [str(source) for source in SOURCES], ["-O1"])
        sources.fortran("-O0", "-c", TESTS / "fortran_paths/blas.f90").expect()
        sources.translate("--target", "cuda")
        sources.compile_loops().expect()
        sources.compile_fortran().expect()
        for suffix in ["", "_mpi"][: 1 if context.build.why_no_mpi else 2]:
            sources.link_translated(f"{folder}/translated{suffix}", mpi=bool(suffix))
        sources.fortran("-c", *SOURCES).expect()
        objects = ["blas.o", *(f"{source.stem}.o" for source in SOURCES)]
        for suffix in ["", "_mpi"][: 1 if context.build.why_no_mpi else 2]:
            sources.link(f"{folder}/plain{suffix}", *objects, mpi=bool(suffix))
        return folder

    return context.once("fortran-paths", build) / (name + "_mpi" * bool(context.case.ranks))


def run(context: Context, name: str, *arguments: str, **settings: str) -> Result:
    env = {**(context.case.env if name == "translated" else {}), "GFORTRAN_ERROR_BACKTRACE": "0", **settings}
    return context.run(program(context, name), *arguments, ranks=context.case.ranks, env=env)


def expect_fast(context: Context, count: int, unconverted: Mapping[str, str]) -> None:
    """Reads the profile. `unconverted` has the kernels that run as Fortran, each with a word of its reason."""
    kernels = json.loads((context.folder / "profile.json").read_text())["kernels"]
    require(len(kernels) == count, f"the profile has {[kernel['name'] for kernel in kernels]}")
    for kernel in kernels:
        word = unconverted.get(kernel["name"])
        processor = "cpu" if word or "LOP2_TARGET" in context.case.env else "gpu"
        is_right = all(not it["one_thread"] and (not word or word in it["why_not_faster"]) for it in kernel["paths"])
        require(kernel["processor"] == processor and is_right, f"{kernel['name']} ran as {kernel['paths']}")


def ordinary_kernels(context: Context) -> None:
    result = run(context, "translated", LOP2_PROFILE="profile.json").expect()
    notices = [line for line in result.stderr.splitlines() if "lop2:" in line and "profile" not in line]
    words = ["a_runner.f90:27", '"turn"', "on the threads", "b_kernels.f90:159", "`cmplx`"]
    result.require(len(notices) == 1 and all(word in notices[0] for word in words), "expected one notice")
    expect_fast(context, 10, {"turn": "`cmplx`"})


def warnings(context: Context) -> None:
    def lines(result: Result) -> list[str]:
        # Ranks print at the same time.
        return sorted(result.output.splitlines()) if context.case.ranks else result.output.splitlines()

    expected = lines(run(context, "plain", "go on").expect("only once", "edge 4801"))
    result = run(context, "translated", "go on").expect()
    result.require(lines(result) == expected, f"expected {expected}")
    run(context, "translated", "go on", LOP2_PROFILE="profile.json").expect()
    expect_fast(context, 3, {})
    result = run(context, "translated", "go on", LOP2_REPRODUCIBLE="1").expect("LOP2_REPRODUCIBLE is set")
    result.require([line for line in lines(result) if "lop2:" not in line] == expected, f"expected {expected}")


def endings(context: Context) -> None:
    for ending, status in ENDINGS.items():
        result = run(context, "translated", ending).expect("last words of", status=status)
        if not context.case.ranks:
            plain = run(context, "plain", ending).expect("last words of 9", status=status)
            result.require((result.stdout, result.stderr) == (plain.stdout, plain.stderr), f"expected {plain.output}")


def hidden_order(context: Context) -> None:
    def printed(**settings: str) -> tuple[list[str], bool]:
        has_hdf5 = any(context.build.config[f"HDF5_{kind}"] for kind in ("SERIAL", "PARALLEL"))
        (context.folder / "saved.h5").unlink(missing_ok=True)
        result = run(context, "translated", "order" + "-hdf5" * has_hdf5, LOP2_PROFILE="profile.json", **settings)
        lines = result.expect("late dat", "odd cell").stdout.splitlines()
        is_renumbered = json.loads((context.folder / "profile.json").read_text())["renumbered"]
        return sorted(lines) if context.case.ranks else lines, is_renumbered

    (before, was_renumbered), (after, is_renumbered) = printed(LOP2_RENUMBER="0"), printed()
    require(is_renumbered and not was_renumbered, "the mesh should be renumbered by default, and only then")
    require(after == before, f"the output was {before}, and is {after}")


def cases(build: Build) -> Iterator[Case]:
    needs = [*fortran.NEEDS, *([] if build.why_no_mpi else ["lib/lop2_use_mpi.o"])]
    for backend, env in BACKENDS.items():
        for ranks in [0, 2, 3, 5] if backend != "gpu" else [0]:
            skip = fortran.why_not(build) or (build.why_no_mpi if ranks else None)
            skip = skip or (build.why_no_gpu if backend == "gpu" else None)
            long = ranks in (2, 5) or (ranks > 0 and backend != "threads")
            for body in [ordinary_kernels, warnings, endings, hidden_order]:
                name = f"fortran/paths/{body.__name__.replace('_', '-')}/{backend}/{ranks or 'serial'}"
                yield Case(name, body, needs, skip, long, gpu=backend == "gpu", ranks=ranks, env=env)
