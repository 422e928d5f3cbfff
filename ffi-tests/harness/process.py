"""Runs commands, and checks what came of them. Each is printed with its output, for pytest to show on a failure."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Optional

from .build import BUILD, MPIRUN

# None unsets a variable.
Environment = Mapping[str, Optional[str]]

# For Open MPI 4 and 5. Jobs may run as root, as in containers, and with more ranks than cores. They run side by side,
# so must neither bind to the same cores nor spin, and one machine needs no network.
SHARED_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Looking for I/O devices is most of what a start costs in a virtual machine.
    "HWLOC_COMPONENTS": "-pci,-linuxio,-opencl,-gl",
}
# The caller's settings for lop2 and make would change what a case tests, unlike where HDF5 is.
NOT_INHERITED = re.compile("LOP2_(?!HDF5_LIBRARY)|OP_|OMP_|MAKEFLAGS|MAKELEVEL|MFLAGS")
CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}


@dataclass(frozen=True, repr=False)
class Result:
    status: int
    stdout: str
    stderr: str
    peak_bytes: int  # of the largest process

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def messages(self) -> list[str]:
        """What the library had to say."""
        return [line for line in self.stderr.splitlines() if line.startswith("lop2: ")]

    def expect(self, *words: str, status: int = 0) -> Result:
        """The command ended with `status`, and printed each of `words`."""
        __tracebackhide__ = True
        assert self.status == status
        for word in words:
            assert word in self.output
        return self

    def expect_error(self, *words: str, once: bool = True, status: int | None = None) -> Result:
        """The command failed without crashing, and one line (or more, unless `once`) has all of `words`."""
        __tracebackhide__ = True
        assert self.status != 0 and status in (None, self.status)
        assert not {-self.status, self.status - 128} & CRASHES, "expected an error, not a crash"
        count = sum(all(word in line for word in words) for line in self.output.splitlines())
        assert count == 1 or (count > 1 and not once), f"expected one line with {words}"
        return self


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


@dataclass(frozen=True)
class Job:
    """A command that has been started."""

    child: subprocess.Popen[bytes]
    stdout: IO[str]
    stderr: IO[str]

    def is_running(self) -> bool:
        return os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def wait(self) -> Result:
        _, wait_status, usage = os.wait4(self.child.pid, 0)
        self.child.returncode = os.waitstatus_to_exitcode(wait_status)
        self.stdout.seek(0)
        self.stderr.seek(0)
        result = Result(self.child.returncode, self.stdout.read(), self.stderr.read(), usage.ru_maxrss * 1024)
        print(*result.output.splitlines()[-60:], f"[status {result.status}]", sep="\n")
        return result

    def kill(self) -> Result:
        """Kills the command and its descendants, as a batch system does, and waits until they are gone."""
        # Ranks leave mpirun's group. All are stopped first, so that none forks or sees another die.
        stopped: set[int] = set()
        found = {self.child.pid}
        while found:
            _signal_each(found, signal.SIGSTOP)
            stopped |= found
            found = {child for child, parent in _parents().items() if parent in stopped} - stopped
        _signal_each(stopped, signal.SIGKILL)
        while stopped & _parents().keys():
            time.sleep(0.001)
        return self.wait()


def _environment(settings: Environment) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not NOT_INHERITED.match(name)}
    merged = {**SHARED_MACHINE, **inherited, "LOP2_CACHE_DIR": str(BUILD / "kernel-cache"), **settings}
    return {name: value for name, value in merged.items() if value is not None}


@contextlib.contextmanager
def start(*command: object, ranks: int = 0, env: Environment | None = None, cwd: Path | None = None) -> Iterator[Job]:
    """Starts a command, under mpirun if it has `ranks`. It does not outlive the block, nor so the test's time limit."""
    env = env or {}
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    words = [*launcher, *map(str, command)]
    print("$", shlex.join([f"{name}={value}" for name, value in env.items() if value is not None] + words))
    with (
        tempfile.TemporaryFile("w+", errors="replace", newline="") as stdout,
        tempfile.TemporaryFile("w+", errors="replace", newline="") as stderr,
    ):
        child = subprocess.Popen(
            words,
            env=_environment(env),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        job = Job(child, stdout, stderr)
        try:
            yield job
        finally:
            if child.returncode is None:
                job.kill()


def run(*command: object, ranks: int = 0, env: Environment | None = None, cwd: Path | None = None) -> Result:
    with start(*command, ranks=ranks, env=env, cwd=cwd) as job:
        return job.wait()
