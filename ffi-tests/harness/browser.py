"""Drives headless Chromium through its DevTools pipe, which needs no driver, no package and no port."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# Chromium reads commands from descriptor 3, and answers on 4.
THROUGH_PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
COMPLAINTS = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")


def find_chromium() -> str | None:
    names = [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else ["chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Tab:
    """Any call fails once the page has thrown, logged an error or opened a dialog."""

    def __init__(self, commands: int, answers: int) -> None:
        self.requests: list[str] = []  # the addresses that the page has asked for
        self._commands, self._answers = commands, answers
        self._unread = b""
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            is_ready = select.select([self._answers], [], [], PATIENCE_SECONDS)[0]
            more = os.read(self._answers, 1 << 20) if is_ready else b""
            if not more:
                raise AssertionError("Chromium does not answer; see chromium.log")
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        is_a_hint = message.get("params", {}).get("entry", {}).get("source") == "rendering"
        if "error" in message or (message.get("method") in COMPLAINTS and not is_a_hint):
            raise AssertionError(f"Chromium reports {message}")
        if message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def _send(self, method: str, parameters: object) -> None:
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")

    def call(self, method: str, **parameters: object) -> Any:
        self._send(method, parameters)
        return next(message for message in iter(self._receive, None) if "id" in message)["result"]

    def open(self, page: Path, width: int = 1160, height: int = 900) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self._send("Page.navigate", {"url": page.as_uri()})
        awaited = {"an answer", "Page.loadEventFired"}
        while awaited:
            awaited.discard(self._receive().get("method", "an answer"))

    def evaluate(self, script: str) -> Any:
        outcome = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        if "exceptionDetails" in outcome:
            raise AssertionError(f"{script} gives {outcome['result']}")
        return outcome["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => it.innerText)"))

    def mouse(self, selector: str, *steps: tuple[str, float]) -> None:
        """Each step is Moved, Pressed or Released, at a share of the element's width, just inside its top."""
        element = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(
            f"{element}.scrollIntoView({{block: 'center'}}), {element}.getBoundingClientRect().toJSON()"
        )
        for kind, share in steps:
            x, y = box["x"] + share * box["width"], box["y"] + 8
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button="left", clickCount=1)

    def click(self, selector: str) -> None:
        self.mouse(selector, ("Pressed", 0.5), ("Released", 0.5))


@contextlib.contextmanager
def new_tab(chromium: str, folder: Path) -> Iterator[Tab]:
    # Chromium's sandbox refuses root.
    flags = [*FLAGS, f"--user-data-dir={folder / 'chromium'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command, pipe = [*THROUGH_PIPES, chromium, *flags], subprocess.PIPE
    with (
        open(folder / "chromium.log", "wb") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True) as process,
    ):
        try:
            assert process.stdin and process.stdout
            yield Tab(process.stdin.fileno(), process.stdout.fileno())
        finally:
            os.killpg(process.pid, signal.SIGKILL)
