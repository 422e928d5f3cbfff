"""Runs a program, and keeps what it printed and what it cost."""

from __future__ import annotations

import math
import os
import re
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_SECONDS = 3600


class RunError(Exception):
    """A program failed, or did not print what it should."""


@dataclass(frozen=True)
class Output:
    command: str
    folder: Path  # where it ran
    stdout: str
    stderr: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of the largest process

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            last_lines = (self.stdout + self.stderr).splitlines()[-60:]
            raise RunError("\n".join([problem, f"$ {self.command}", *last_lines]))

    def number(self, word: str) -> float:
        """From the last line that is `word` and a number."""
        found = re.findall(rf"^{word} (\S+)$", self.stdout, re.MULTILINE)
        self.require(found, f"it printed no {word}")
        return float(found[-1])

    def require_answer(self, word: str, expected: float, tolerance: float) -> None:
        """The tolerance is relative, but for an answer that is all rounding error."""
        answer = self.number(word)
        is_right = math.isclose(answer, expected, rel_tol=tolerance, abs_tol=1e-14)
        self.require(is_right, f"wrong answer: {word} is {answer!r}, and should be {expected!r}")


class Process:
    """A program that has been started. Its input stays open until `finish`."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str], cwd: Path) -> None:
        self._words = [str(word) for word in command]
        self._folder = cwd
        self._stdout = ""
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - `finish` closes it
        self._started = time.perf_counter()
        pipe = subprocess.PIPE
        # Through a shell, so that a program that is missing fails as any other does.
        words = ["sh", "-c", 'exec "$@"', "sh", *self._words]
        self._child = subprocess.Popen(
            words, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=self._stderr, errors="replace"
        )
        self._watchdog = threading.Timer(TIMEOUT_SECONDS, self._child.terminate)
        self._watchdog.daemon = True
        self._watchdog.start()

    def await_line(self, wanted: str) -> None:
        """Returns when the program has printed that line, or has ended."""
        assert self._child.stdout
        for line in self._child.stdout:
            self._stdout += line
            if line.rstrip() == wanted:
                return

    def finish(self) -> Output:
        assert self._child.stdin and self._child.stdout
        self._child.stdin.close()
        with self._child.stdout, self._stderr:
            self._stdout += self._child.stdout.read()
            # Popen.wait would lose the use of resources.
            _, wait_status, usage = os.wait4(self._child.pid, 0)
            seconds = time.perf_counter() - self._started
            self._watchdog.cancel()
            self._child.returncode = os.waitstatus_to_exitcode(wait_status)
            self._stderr.seek(0)
            output = Output(
                command=shlex.join(self._words),
                folder=self._folder,
                stdout=self._stdout,
                stderr=self._stderr.read(),
                seconds=seconds,
                cpu_seconds=usage.ru_utime + usage.ru_stime,
                peak_bytes=usage.ru_maxrss * 1024,
            )
        output.require(self._child.returncode == 0, f"it ended with status {self._child.returncode}")
        return output


def run(*command: object, cwd: Path) -> Output:
    return Process(command, os.environ, cwd).finish()
