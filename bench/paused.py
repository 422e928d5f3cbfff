"""A solver that is started early with --wait, so that many can set up side by side and yet be timed one at a time."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import Result


class Paused:
    """If the benchmark dies, the solver's input ends, and it runs to its own end."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str], cwd: Path) -> None:
        self._words = [*map(str, command), "--wait"]
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            self._words, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, errors="replace"
        )
        self._printed = ""

    def await_set_up(self) -> None:
        """Returns when the solver waits, or has ended."""
        assert self._child.stdout
        for line in self._child.stdout:
            self._printed += line
            if line == "waiting\n":
                return

    def finish(self) -> Result:
        assert self._child.stdin and self._child.stdout
        self._child.stdin.close()
        self._printed += self._child.stdout.read()
        _, wait_status, usage = os.wait4(self._child.pid, 0)
        self._child.returncode = os.waitstatus_to_exitcode(wait_status)
        return Result(shlex.join(self._words), self._child.returncode, self._printed, "", usage.ru_maxrss * 1024)
