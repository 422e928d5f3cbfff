"""Kernels that read tables through pointers, or call the BLAS, run on threads and on the device."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, Build, Case, Context, Setup, Skip, setups

SOURCES = ROOT / "ffi-tests/tables"
PROGRAMS = {"tables": (["main.cpp", "tables.cpp"], []), "blas": (["blas.cpp"], ["-lblas"])}
UNBOUNDED = 'loop "mapped" runs on the CPU: the length of its table `weights` cannot be found'


def build_program(context: Context, folder: Path, name: str, with_mpi: bool) -> Path:
    """Without MPI it is translated for CPUs, so that only LOP2_TARGET has it note its heap blocks."""
    prefix = context.build.folder
    files, libraries = PROGRAMS[name]
    compiler = context.build.config["MPICC"].replace("mpicc", "mpicxx") if with_mpi else os.environ.get("CXX", "c++")
    flags = ["-std=c++17", *(["-DUSE_MPI", "-DOMPI_SKIP_MPICXX"] if with_mpi else [])]
    if libraries:
        (folder / "probe.cpp").write_text("#include <cblas.h>\nint main() { return cblas_idamax(0, nullptr, 1); }\n")
        if context.run(compiler, "probe.cpp", *libraries, cwd=folder).status:
            raise Skip("there is no CBLAS to compare with")

    sources = [SOURCES / file for file in files]
    notes = context.run(prefix / "bin/lop2", "translate", "-t", "cuda", *sources, "--", *flags, cwd=folder).expect()
    notes.require(not notes.stderr, "expected every loop on the device")
    if not with_mpi:
        context.run(prefix / "bin/lop2", "translate", *sources, "--", *flags, cwd=folder).expect()
    flags += ["-Wall", "-Wextra", "-Werror", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    outputs = [f"generated/{file}" for file in files]
    context.run(compiler, *flags, *outputs, "-llop2", *libraries, "-o", name, cwd=folder).expect()
    return folder / name


def case(name: str, setup: Setup, long: bool = False) -> Case:
    def body(context: Context) -> None:
        with_mpi = setup.ranks > 0
        program = context.once(f"{name}-{with_mpi}", lambda folder: build_program(context, folder, name, with_mpi))
        result = context.launch(program, env={"OPENBLAS_NUM_THREADS": "1"}).expect()
        slow = [line for line in result.stderr.splitlines() if " runs on " in line]
        expected = int(name == "tables" and "device" in setup.tags)
        result.require(len(slow) == expected and all(UNBOUNDED in line for line in slow), "the wrong notices")

    return setup.case(f"tables/{name}", body, [], long)


def cases(build: Build) -> Iterator[Case]:
    quick = setups(build, "threads serial", "emulated-aos serial", "gpu-aos serial")
    for setup in setups(build, "translated"):
        yield case("tables", setup, long=setup not in quick)
    for setup in quick:
        yield case("blas", setup)
