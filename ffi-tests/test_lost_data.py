"""A full disk or a kill leaves the previous file whole, and a failed write is an error."""

from __future__ import annotations

import random
import re
import shutil
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, product
from pathlib import Path

from harness import Build, Case, Context, Result, Setup, Skip, process, require, setups
from test_checkpoints import GRID, needing_hdf5, outcome
from test_hdf5 import Hdf5

KINDS = ("text", "binary", "csv", "json", "hdf5", "checkpoint")
IN_HDF5 = ("hdf5", "checkpoint")
KILLED = -signal.SIGKILL
PREVIOUS = b"an earlier result"
# It limits the files that the command writes. Its output goes through a pipe, which has no size.
WITH_A_SIZE_LIMIT = """
import resource, subprocess, sys
limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))
result = subprocess.run(sys.argv[1:], preexec_fn=limit, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
print(result.stdout.decode())
sys.exit(result.returncode if result.returncode >= 0 else 0)
"""
# The disk exists only for this shell. $1 is how many KiB are free, and what the disk holds at the end goes to `after`.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=$(($1 + 4))k none disk && cp file disk/ && shift || exit 77
"$@"; status=$?
cp -a disk after; exit $status
"""


def drafts(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.name.startswith(".")]


def require_only_the_previous(folder: Path, name: str = "file") -> None:
    require((folder / name).read_bytes() == PREVIOUS, "the previous file has changed")
    require(not drafts(folder), f"{drafts(folder)} were left behind")


def meets_the_size_limit(program: str, arguments: Sequence[str], context: Context) -> None:
    (context.folder / "file").write_bytes(PREVIOUS)
    result = context.run(sys.executable, "-c", WITH_A_SIZE_LIMIT, context.build.folder / program, *arguments, "file")
    result.expect_error("cannot write", "file")
    require_only_the_previous(context.folder)


def meets_a_full_disk(setup: Setup, kind: str, free_kib: int, context: Context) -> None:
    if not shutil.which("unshare") or context.run("unshare", "-rm", "true").status:
        raise Skip("this user cannot make a mount namespace")
    (context.folder / "file").write_bytes(PREVIOUS)
    (context.folder / "disk").mkdir()
    launcher = [*context.build.mpirun, "-n", setup.ranks] if setup.ranks else []
    command = [*launcher, context.build.folder / setup.program("writes"), kind, "disk/file"]
    result = context.run("unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", free_kib, *command)
    if result.status == 77:
        raise Skip("this user cannot mount a tmpfs")
    result.expect_error("disk/file", "No space")
    require_only_the_previous(context.folder / "after")


def meets_a_failing_disk(program: str, kind: str, hdf5: Hdf5 | None, context: Context) -> None:
    """Each write or sync fails in turn: once, or from then on. HDF5 keeps many back until it closes."""
    if not shutil.which("strace") or context.run("strace", "true").status:
        raise Skip("strace is missing, or may not trace here")
    file, command = context.folder / "file", [context.build.folder / program, kind, "file"]
    for call, lasting in product(("pwrite64", "fsync"), ("", "+")):
        for turn in count(1):
            file.write_bytes(PREVIOUS)
            failing = ["strace", "-o", "/dev/null", "-e", f"inject={call}:error=EIO:when={turn}{lasting}"]
            result = context.run(*failing, *command, env={"LOP2_HDF5_LIBRARY": hdf5.library if hdf5 else None})
            if not result.status:
                break
            result.expect_error("file", "Input/output error")
            require_only_the_previous(context.folder)
        # The first run to succeed must be the first whose calls all did. Only the folder's sync comes later.
        context.run("strace", "-o", "calls", "-e", f"trace={call}", *command).expect()
        calls = (context.folder / "calls").read_text().count(f"{call}(") - (call == "fsync")
        result.require(turn > calls, f"{call} {turn} of {calls} has failed unnoticed")


def writes_to_standard_output(program: str, context: Context) -> None:
    """Here that is a file, which must be neither replaced nor emptied."""
    lines = context.launch(program, "text", "/dev/stdout").expect().stdout.splitlines()
    require(
        (lines[:2], lines[602:]) == (["before", "600 40"], ["after"]), f"the output is {lines[:2]} ... {lines[-1:]}"
    )


def damaged_kernels_are_rebuilt(airfoil: str, context: Context) -> None:
    cache = context.folder / "cache"
    solve = partial(context.launch, airfoil, *GRID, "--iters", 2, "--out", "q.bin", env={"LOP2_CACHE_DIR": str(cache)})
    expected = outcome(solve(), context.folder / "q.bin")
    entries = sorted(cache.glob("*.kernel"))
    require(len(entries) >= 5, f"the cache has only {entries}")
    require(all(path.stat().st_mode & 0o077 == 0 for path in [cache, *entries]), "the cache is open to others")
    damaged = {path: path.read_bytes()[: 1000 * number] for number, path in enumerate(entries)}
    for path, contents in damaged.items():
        path.write_bytes(contents)
    require(outcome(solve(), context.folder / "q.bin") == expected, "the damaged cache has changed the result")
    # Kernels that are compiled ahead in case they are needed may still be under way at the end.
    rebuilt = [path for path, contents in damaged.items() if len(path.read_bytes()) > len(contents)]
    require(len(rebuilt) >= 5, f"only {rebuilt} were rebuilt")


def is_replaced(file: Path) -> process.Condition:
    """Whether the file has been written since this call."""

    def version() -> tuple[int, int] | None:
        return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None

    before = version()
    return lambda: version() != before


class Pause:
    """Says when to kill: `seconds` after `has_begun` first holds."""

    def __init__(self, has_begun: process.Condition, seconds: float) -> None:
        self._has_begun, self._seconds = has_begun, seconds

    def __call__(self) -> bool:
        if not self._has_begun():
            return False
        time.sleep(self._seconds)
        return True


def is_killed_while_writing(program: str, kind: str, context: Context) -> None:
    file, chance, hits = context.folder / "file", random.Random(7), 0
    context.launch(program, kind, file.name).expect()
    size = file.stat().st_size
    for _ in range(30):
        moment = Pause(is_replaced(file), chance.uniform(0, 0.05))
        context.run(context.build.folder / program, kind, file.name, "forever", kill_when=moment).expect(status=KILLED)
        require(file.stat().st_size == size, f"the file has {file.stat().st_size} bytes, not {size}")
        require(len(drafts(context.folder)) <= 2, f"{drafts(context.folder)} have piled up")
        hits += bool(drafts(context.folder))
    require(hits, "no kill came during a write")
    context.launch(program, kind, file.name).expect()
    require(not drafts(context.folder), f"{drafts(context.folder)} were left behind")


def restarts_end_with_the_same_bits(jobs: Sequence[Setup], context: Context) -> None:
    """Fifty jobs that would never end are killed. Each goes on from the checkpoint, on another rank count."""
    folder, chance, flags = context.folder, random.Random(7), ("--grid", "12x16", "--shuffle", "--out", "q.bin")
    restart, checkpoint = ("--checkpoint", "state.h5", "--every", 7, "--restart"), folder / "state.h5"

    def solve(job: Setup, iterations: int, *more: object, kill_when: process.Condition | None = None) -> Result:
        # A killed Open MPI leaves its own files behind.
        env = {"TMPDIR": str(folder), "OMPI_MCA_btl_vader_backing_directory": str(folder)}
        env |= {"LOP2_REPRODUCIBLE": "1", "OMP_NUM_THREADS": str(job.threads)}
        command = [context.build.folder / job.app("airfoil"), *flags, "--iters", iterations, *more]
        return context.run(*command, ranks=job.ranks, env=env, kill_when=kill_when)

    job, moved_on, during_a_save = jobs[0], 0, 0
    for kill in range(50):
        job = chance.choice([other for other in jobs if max(other.ranks, 1) != max(job.ranks, 1)])
        has_saved = is_replaced(checkpoint)
        # Every fifth is killed while it starts, loads or takes its first steps.
        moment = Pause(has_saved, chance.uniform(0, 0.1)) if kill % 5 else Pause(lambda: True, chance.uniform(0, 0.5))
        solve(job, 2_000_000_000, *restart, kill_when=moment).expect(status=KILLED)
        require(len(drafts(folder)) <= 2, f"{drafts(folder)} have piled up")
        moved_on += has_saved()
        during_a_save += has_saved() and bool(drafts(folder))
    require(moved_on >= 40 and during_a_save >= 5, f"{moved_on} jobs moved on; {during_a_save} died during a save")

    refusal = solve(jobs[0], 1, *restart).expect_error("from iteration")
    reached = int(re.findall(r"from iteration (\d+)", refusal.output)[0])
    require(reached >= 7 * moved_on, f"{moved_on} jobs have only got to iteration {reached}")
    last = solve(jobs[-1], reached + 10, *restart).expect(f"after iteration {reached}")
    restarted = outcome(last, folder / "q.bin")
    require(not drafts(folder), f"{drafts(folder)} were left behind")
    uninterrupted = solve(jobs[0], reached + 10)
    last.require(outcome(uninterrupted, folder / "q.bin") == restarted, f"expected the bits of\n{uninterrupted}")


def kind_cases(build: Build, kind: str) -> Iterator[Case]:
    alone, on_three = setups(build, "untranslated serial", "untranslated np3")
    program = alone.program("writes")
    yield alone.case(f"lost-data/size-limit/{kind}", partial(meets_the_size_limit, program, [kind]), [program])
    if kind in ("csv", "json"):
        yield alone.case(f"lost-data/full-disk/{kind}", partial(meets_a_full_disk, alone, kind, 0), [program])
        return
    for setup in (alone, on_three):
        body, needs = partial(meets_a_full_disk, setup, kind, 100), [setup.program("writes")]
        yield setup.case(f"lost-data/full-disk/{kind}", body, needs, long=setup is on_three)
    # The two kinds of HDF5 shut down differently after a failure.
    hdf5 = Hdf5.of(build, "SERIAL" if kind == "hdf5" else "PARALLEL")
    body = partial(meets_a_failing_disk, program, kind, hdf5)
    yield alone.case(f"lost-data/failing-disk/{kind}", body, [program], long=True)
    yield alone.case(f"lost-data/kills/{kind}", partial(is_killed_while_writing, program, kind), [program], long=True)


def cases(build: Build) -> Iterator[Case]:
    for kind in KINDS:
        yield from (needing_hdf5(case, build) if kind in IN_HDF5 else case for case in kind_cases(build, kind))
    alone, emulated = setups(build, "untranslated serial", "emulated-aos serial")
    writes, airfoil = alone.program("writes"), alone.app("airfoil")
    yield alone.case("lost-data/standard-output", partial(writes_to_standard_output, writes), [writes])
    for flags in (["--iters=1", "--out"], ["--write-mesh"]):
        body = partial(meets_the_size_limit, airfoil, [*GRID, *flags])
        yield alone.case(f"lost-data/size-limit/airfoil{flags[-1][1:]}", body, [airfoil])
    jobs = setups(build, "seq serial", "seq np3", "seq np5", "threads serial", "threads np2")
    body, needs = partial(restarts_end_with_the_same_bits, jobs), [job.app("airfoil") for job in jobs]
    yield needing_hdf5(setups(build, "seq np5")[0].case("lost-data/fifty-kills", body, needs, long=True), build)
    on_device = emulated.app("airfoil")
    yield emulated.case("lost-data/kernel-cache", partial(damaged_kernels_are_rebuilt, on_device), [on_device], True)
