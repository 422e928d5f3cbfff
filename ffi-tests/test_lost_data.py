"""A full disk or a kill leaves the previous file whole, and a failed write is an error."""

import os
import random
import re
import signal
import sys
import time
from functools import partial
from itertools import count, product
from pathlib import Path

import pytest

from harness import MPIRUN, PARALLEL_HDF5, PLAIN, SERIAL_HDF5, case, needs_hdf5, needs_tools, on, run, setups, start
from harness.outputs import airfoil_bits, temporary_files

FILE = Path("file")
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
GRID = ("--grid", "7x9", "--shuffle")
REPORTS = ["csv", "json"]
DATS = ["text", "binary", case("hdf5", marks=[needs_hdf5]), case("checkpoint", marks=[needs_hdf5])]
WRITES = PLAIN.program("writes")
AIRFOIL = PLAIN.app("airfoil")

pytestmark = pytest.mark.program("writes")


def expect_only_the_previous(folder="."):
    assert (folder / FILE).read_bytes() == PREVIOUS
    assert not temporary_files(folder)


def meet_the_size_limit(*command):
    FILE.write_bytes(PREVIOUS)
    run(sys.executable, "-c", WITH_A_SIZE_LIMIT, *command, FILE).expect_error("cannot write", "file")
    expect_only_the_previous()


@pytest.mark.needs(WRITES)
@pytest.mark.parametrize("kind", [*REPORTS, *DATS])
def test_the_library_meets_the_size_limit(kind):
    meet_the_size_limit(WRITES, kind)


@pytest.mark.needs(AIRFOIL)
@pytest.mark.parametrize("flag", ["--out", "--write-mesh"])
def test_airfoil_meets_the_size_limit(flag):
    meet_the_size_limit(AIRFOIL, *GRID, "--iters=1", flag)


def meet_a_full_disk(free_kib, *command):
    if run("unshare", "-rm", "true").status:
        pytest.skip("this user cannot make a mount namespace")
    FILE.write_bytes(PREVIOUS)
    os.mkdir("disk")
    result = run("unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", free_kib, *command, "disk/file")
    if result.status == 77:
        pytest.skip("this user cannot mount a tmpfs")
    result.expect_error("disk/file", "No space")
    expect_only_the_previous("after")


@needs_tools("unshare")
@pytest.mark.needs(WRITES)
@pytest.mark.parametrize("kind", REPORTS)
def test_a_report_meets_a_full_disk(kind):
    meet_a_full_disk(0, WRITES, kind)


@needs_tools("unshare")
@on("untranslated serial", "untranslated np3", quick=["serial"])
@pytest.mark.parametrize("kind", DATS)
def test_a_dat_meets_a_full_disk(program, setup, kind):
    launcher = [*MPIRUN, "-n", setup.ranks] if setup.ranks else []
    meet_a_full_disk(100, *launcher, program.path, kind)


@pytest.mark.long
@needs_tools("strace")
@pytest.mark.needs(WRITES)
@pytest.mark.parametrize("kind", DATS)
def test_meets_a_failing_disk(kind):
    """Each write or sync fails in turn: once, or from then on. HDF5 keeps many back until it closes."""
    if run("strace", "true").status:
        pytest.skip("strace may not trace here")
    # The two kinds of HDF5 shut down differently after a failure.
    env = {"LOP2_HDF5_LIBRARY": next(iter(SERIAL_HDF5 if kind == "hdf5" else PARALLEL_HDF5), None)}
    for call, lasting in product(("pwrite64", "fsync"), ("", "+")):
        for turn in count(1):
            FILE.write_bytes(PREVIOUS)
            failing = ["strace", "-o", "/dev/null", "-e", f"inject={call}:error=EIO:when={turn}{lasting}"]
            result = run(*failing, WRITES, kind, FILE, env=env)
            if not result.status:
                break
            result.expect_error("file", "Input/output error")
            expect_only_the_previous()
        # The first run to succeed must be the first whose calls all did. Only the folder's sync comes later.
        run("strace", "-o", "calls", "-e", f"trace={call}", WRITES, kind, FILE).expect()
        calls = Path("calls").read_text().count(f"{call}(") - (call == "fsync")
        assert turn > calls, f"a {call} has failed unnoticed"


def test_writes_to_standard_output(program):
    """Here that is a file, which must be neither replaced nor emptied."""
    lines = program("text", "/dev/stdout").expect().stdout.splitlines()
    assert lines[:2] == ["before", "600 40"]
    assert lines[602:] == ["after"]


@pytest.mark.long
@pytest.mark.app("airfoil")
@on("emulated-aos serial")
def test_damaged_kernels_are_rebuilt(app, tmp_path):
    folder = tmp_path / "cache"
    solve = partial(app, *GRID, "--iters", 2, "--out", "q.bin", env={"LOP2_CACHE_DIR": str(folder)})
    expected = airfoil_bits(solve())
    entries = sorted(folder.glob("*.kernel"))
    assert len(entries) >= 5
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *entries]), "the cache is open to others"
    damaged = {path: path.read_bytes()[: 1000 * number] for number, path in enumerate(entries)}
    for path, contents in damaged.items():
        path.write_bytes(contents)
    assert airfoil_bits(solve()) == expected
    # Kernels that are compiled ahead in case they are needed may still be under way at the end.
    assert sum(len(path.read_bytes()) > len(contents) for path, contents in damaged.items()) >= 5


def version_of(file):
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


def wait_until_replaced(file, version, job):
    while version_of(file) == version and job.is_running():
        time.sleep(0.0005)


@pytest.mark.long
@pytest.mark.parametrize("kind", DATS)
def test_is_killed_while_writing(program, kind):
    chance = random.Random(7)
    program(kind, FILE).expect()
    size = FILE.stat().st_size
    during_a_write = 0
    for _ in range(30):
        before = version_of(FILE)
        with start(WRITES, kind, FILE, "forever") as job:
            wait_until_replaced(FILE, before, job)
            time.sleep(chance.uniform(0, 0.05))
            job.kill().expect(status=KILLED)
        assert FILE.stat().st_size == size
        assert len(temporary_files()) <= 2
        during_a_write += bool(temporary_files())
    assert during_a_write
    program(kind, FILE).expect()
    assert not temporary_files()


JOBS = setups("seq serial", "seq np3", "seq np5", "threads serial", "threads np2")
CHECKPOINT = Path("state.h5")
RESTART = ("--checkpoint", CHECKPOINT, "--every", 7, "--restart")


def start_airfoil(setup, env, iterations, *flags):
    command = [setup.app("airfoil"), "--grid", "12x16", "--shuffle", "--out", "q.bin", "--iters", iterations, *flags]
    return start(*command, ranks=setup.ranks, env={**env, **setup.env, "LOP2_REPRODUCIBLE": "1"})


def kill_fifty_jobs(env):
    """Each goes on from the checkpoint, on another rank count. Returns how many moved on, and died during a save."""
    chance = random.Random(7)
    setup = JOBS[0]
    moved_on = 0
    during_a_save = 0
    for kill in range(50):
        setup = chance.choice([other for other in JOBS if max(other.ranks, 1) != max(setup.ranks, 1)])
        before = version_of(CHECKPOINT)
        with start_airfoil(setup, env, 2_000_000_000, *RESTART) as job:
            # Every fifth is killed while it starts, loads or takes its first steps.
            if kill % 5:
                wait_until_replaced(CHECKPOINT, before, job)
            time.sleep(chance.uniform(0, 0.1 if kill % 5 else 0.5))
            job.kill().expect(status=KILLED)
        assert len(temporary_files()) <= 2
        if version_of(CHECKPOINT) != before:
            moved_on += 1
            during_a_save += bool(temporary_files())
    return moved_on, during_a_save


@pytest.mark.long
@pytest.mark.mpi
@needs_hdf5
@pytest.mark.needs(*(setup.app("airfoil") for setup in JOBS))
def test_restarts_end_with_the_same_bits(killed_jobs_env):
    def solve(setup, iterations, *flags):
        with start_airfoil(setup, killed_jobs_env, iterations, *flags) as job:
            return job.wait()

    moved_on, during_a_save = kill_fifty_jobs(killed_jobs_env)
    assert moved_on >= 40
    assert during_a_save >= 5

    refusal = solve(JOBS[0], 1, *RESTART).expect_error("from iteration")
    reached = int(re.search(r"from iteration (\d+)", refusal.output)[1])
    assert reached >= 7 * moved_on
    restarted = airfoil_bits(solve(JOBS[-1], reached + 10, *RESTART).expect(f"after iteration {reached}"))
    assert not temporary_files()
    assert airfoil_bits(solve(JOBS[0], reached + 10)) == restarted
