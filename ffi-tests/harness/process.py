"""Runs a command with a time limit, and checks what came of it."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

# Lets Open MPI 4 and 5 run as root, as they do in containers, and with more ranks than cores.
MPIRUN_PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
GRACE_SECONDS = 3
CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}

Condition = Callable[[], bool]

_running: set[int] = set()


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    stdout: str
    stderr: str
    peak_bytes: int  # of the largest process

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def __str__(self) -> str:
        return "\n".join([f"$ {self.command}", *self.output.splitlines()[-60:], f"[status {self.status}]"])

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise AssertionError(f"{problem}\n{self}")

    def expect(self, *words: str, status: int = 0) -> Result:
        """The command ended with `status`, and printed each of `words`."""
        self.require(self.status == status, f"expected status {status}")
        for word in words:
            self.require(word in self.output, f"expected {word!r} in the output")
        return self

    def expect_error(self, *words: str, once: bool = True) -> Result:
        """The command failed without crashing, and one line (or more, unless `once`) has all of `words`."""
        self.require(self.status != 0, "expected a failure")
        self.require(not {-self.status, self.status - 128} & CRASHES, "expected an error, not a crash")
        count = sum(all(word in line for word in words) for line in self.output.splitlines())
        self.require(count == 1 or (count > 1 and not once), f"expected one line with {words}, and found {count}")
        return self


def _signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, number)


def stop_all() -> None:
    """Each command has a session of its own, which Ctrl-C does not reach."""
    for leader in list(_running):
        _signal_group(leader, signal.SIGTERM)


def _parents() -> dict[int, int]:
    """Each living process, and its parent."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, parent, *_ = stat.read_text().rpartition(")")[2].split()
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


def _signal_each(processes: set[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def _kill_job(leader: int, is_due: Condition, ended: threading.Event) -> None:
    """Kills a command and its descendants, as a batch system does, and waits until they are gone."""
    while not is_due():
        if ended.wait(0.0005):
            return
    # Ranks leave mpirun's group, and some its session. All are stopped first, so that none forks or sees another die.
    job: set[int] = set()
    found = set() if ended.is_set() else {leader}
    while found:
        _signal_each(found, signal.SIGSTOP)
        job |= found
        found = {child for child, parent in _parents().items() if parent in job} - job
    _signal_each(job, signal.SIGKILL)
    while job & _parents().keys():
        time.sleep(0.001)


def run(
    command: Sequence[object], env: Mapping[str, str], cwd: Path, timeout: float, kill_when: Condition | None = None
) -> Result:
    """Kills the command once `kill_when` holds. Raises AssertionError if it is running after `timeout` seconds."""
    words = [str(word) for word in command]
    ended, overran = threading.Event(), threading.Event()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        child = subprocess.Popen(
            words, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
        )

        def watch() -> None:
            # SIGTERM comes first, so that mpirun can end its ranks.
            for number, patience in ((signal.SIGTERM, timeout), (signal.SIGKILL, GRACE_SECONDS)):
                if ended.wait(patience):
                    return
                overran.set()
                _signal_group(child.pid, number)

        _running.add(child.pid)
        threading.Thread(target=watch, daemon=True).start()
        killer = threading.Thread(target=_kill_job, args=(child.pid, kill_when, ended), daemon=True)
        if kill_when:
            killer.start()
        _, wait_status, usage = os.wait4(child.pid, 0)
        ended.set()
        if kill_when:
            killer.join()
        _running.discard(child.pid)
        child.returncode = os.waitstatus_to_exitcode(wait_status)
        stdout.seek(0)
        stderr.seek(0)
        printed, complained = (stream.read().decode(errors="replace") for stream in (stdout, stderr))

    settings = [f"{name}={value}" for name, value in env.items() if name.startswith(("LOP2_", "OP_", "OMP_"))]
    result = Result(shlex.join(settings + words), child.returncode, printed, complained, usage.ru_maxrss * 1024)
    result.require(not overran.is_set(), f"still running after {timeout:g} s")
    return result
