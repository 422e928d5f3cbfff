"""Runs lop2's executables, the peers and the memory floor, and reads what they print."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Build, Result, process
from solvers import Mesh, Solver

TIMEOUT_SECONDS = 3600
# What upstream's own airfoil is fixed to.
PLAIN_MESH_FILE, PLAIN_ITERATIONS, PLAIN_TOLERANCE = "new_grid.dat", 1000, 1e-5
PEER_VARIANT = r"(?:par_)?(mpi_)?(?:c_)?(genseq|seq|openmp|cuda|hip)"


@dataclass(frozen=True)
class Variant:
    name: str
    threads: int
    ranks: int  # 0: no mpirun

    @property
    def memory(self) -> str:
        return "gpu" if self.name.endswith(("cuda", "hip")) else "cpu"

    def __str__(self) -> str:
        counts = {"rank": self.ranks, "thread": self.threads if self.name.endswith("openmp") else 0}
        return ", ".join([self.name, *(f"{n} {unit}{'s' * (n > 1)}" for unit, n in counts.items() if n)])


@dataclass(frozen=True)
class Run:
    label: str
    iterations: int
    seconds: float
    answer: float
    tolerance: float  # that the printed digits of the answer allow
    peak_bytes: int
    setup_seconds: float | None = None
    loop_seconds: Mapping[str, float] = field(default_factory=dict)

    @property
    def pace(self) -> float:
        return self.seconds / self.iterations


def find_peers(folder: Path, solver: Solver) -> dict[Path, str]:
    """Each executable named SOLVER_VARIANT[suffix], with the variant of ours that it stands against."""
    named = ((path, re.match(f"{solver.name}_{PEER_VARIANT}", path.name)) for path in sorted(folder.iterdir()))
    return {
        path: (name[1] or "") + name[2] for path, name in named if name and path.is_file() and os.access(path, os.X_OK)
    }


def last_number(result: Result, pattern: str) -> float:
    found = re.findall(pattern, result.stdout, re.MULTILINE)
    result.require(found, f"printed no line like {pattern}")
    return float(found[-1])


def loop_seconds(printed: str) -> dict[str, float]:
    """From the table of op_timing_output."""
    table = printed.partition("\n  count")[2]
    rows = re.findall(r"^ *\d+ +([\d.]+)(?: +[\d.]+){3} +(\S+) *$", table, re.MULTILINE)
    return {name: float(seconds) for seconds, name in rows}


class Bench:
    def __init__(self, build: Build, scratch: Path, repeats: int) -> None:
        self.build = build
        self.scratch = scratch
        self.repeats = repeats

    def run(self, command: Sequence[object], variant: Variant, cwd: Path, **settings: str) -> Result:
        env = {**process.MPIRUN_PERMISSIONS, "OMP_PROC_BIND": "true", **os.environ, **settings}
        env["OMP_NUM_THREADS"] = str(variant.threads)
        launcher = [*self.build.mpirun, "-n", variant.ranks] if variant.ranks else []
        return process.run([*launcher, *command], env, cwd, TIMEOUT_SECONDS).expect()

    def _tool(self, name: str, *arguments: object) -> Result:
        return self.run([self.build.folder / "bin" / name, *arguments], Variant("seq", 1, 0), self.scratch)

    def bandwidth(self, variant: Variant) -> float:
        """Bytes a second, on the cores or the GPU that the variant uses."""
        cores = [variant.threads * max(variant.ranks, 1)] if variant.memory == "cpu" else []
        return float(self._tool("memory_floor", variant.memory, *cores).stdout)

    def solve(
        self, label: str, program: Path, variant: Variant, solver: Solver, mesh: Mesh, iterations: int, **env: str
    ) -> Run:
        result = self.run([program, *mesh.flags, "--iters", iterations], variant, self.scratch, **env)
        seconds, answer, setup = (
            last_number(result, rf"^{word} (\S+)$") for word in ("solve_seconds", solver.answer, "setup_seconds")
        )
        loops = loop_seconds(result.stdout)
        return Run(label, iterations, seconds, answer, solver.tolerance, result.peak_bytes, setup, loops)

    def ours(self, variant: Variant, solver: Solver, mesh: Mesh, iterations: int) -> list[Run]:
        """On a GPU there is a run for each layout, after a short one that fills the kernel cache.

        A shuffled mesh is also run with renumbering.
        """
        program = self.build.folder / f"bin/{solver.name}_{variant.name}"
        layouts = {"lop2": {}, "lop2, SoA": {"OP_AUTO_SOA": "1"}} if variant.memory == "gpu" else {"lop2": {}}
        if mesh.name.endswith("-shuffled") and variant.name != "seq":
            layouts |= {f"{label}, renumbered": {**env, "LOP2_RENUMBER": "1"} for label, env in layouts.items()}
        runs = []
        for label, env in layouts.items():
            if variant.memory == "gpu":
                self.solve(label, program, variant, solver, solver.meshes[0], 1, **env)
            trials = [self.solve(label, program, variant, solver, mesh, iterations, **env) for _ in range(self.repeats)]
            runs.append(min(trials, key=lambda run: run.seconds))
        return runs

    def peer(self, program: Path, variant: Variant, solver: Solver, mesh: Mesh, iterations: int) -> Run:
        # Read in pieces, as a child's peak memory starts from this process's.
        with program.open("rb") as file:
            plain = any(PLAIN_MESH_FILE.encode() in piece for piece in file)
        trials = [
            self._plain_airfoil(program, variant, mesh)
            if plain
            else self.solve(program.name, program, variant, solver, mesh, iterations)
            for _ in range(self.repeats)
        ]
        return min(trials, key=lambda run: run.seconds)

    def _plain_airfoil(self, program: Path, variant: Variant, mesh: Mesh) -> Run:
        folder = self.scratch / mesh.name
        if not folder.exists():
            folder.mkdir()
            self._tool("airfoil_seq", *mesh.flags, "--write-mesh", folder / PLAIN_MESH_FILE)
        profile = folder / "profile.json"
        profile.unlink(missing_ok=True)
        result = self.run([program], variant, folder, OP_PROFILE_JSON_OUTPUT=str(profile))
        if profile.exists():
            seconds = json.loads(profile.read_text())["clock"]["max"] * 1e-9
        else:  # releases before op_profile
            seconds = last_number(result, r"^Max total runtime = (\S+)")
        rms = last_number(result, rf"^ *{PLAIN_ITERATIONS} +([^\s,]+)")
        return Run(program.name, PLAIN_ITERATIONS, seconds, rms, PLAIN_TOLERANCE, result.peak_bytes)
