"""Runs cases side by side, as far as there are cores for them, and reports."""

from __future__ import annotations

import shutil
import tempfile
import textwrap
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from . import process
from .build import Build
from .cases import Case, Context, Shared, Skip


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str  # passed, failed or skipped
    detail: str
    seconds: float = 0


def run_case(context: Context, verbose: bool) -> Outcome:
    started = time.monotonic()
    try:
        context.case.body(context)
        verdict, detail = "passed", "\n".join(map(str, context.log)) if verbose else ""
    except Skip as reason:
        verdict, detail = "skipped", str(reason)
    except Exception as error:
        explained = isinstance(error, AssertionError) and error.args
        verdict, detail = "failed", str(error) if explained else traceback.format_exc()
    shutil.rmtree(context.folder, ignore_errors=True)
    return Outcome(context.case.name, verdict, detail, time.monotonic() - started)


def report(outcome: Outcome) -> Outcome:
    if outcome.verdict != "skipped":
        print(
            f"{'ok  ' if outcome.verdict == 'passed' else 'FAIL'} {outcome.seconds:6.1f} s  {outcome.name}", flush=True
        )
        if outcome.detail:
            print(textwrap.indent(outcome.detail, "    "), flush=True)
    return outcome


def run_side_by_side(build: Build, cases: list[Case], jobs: int, verbose: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    waiting = list(cases)
    running: dict[Future[Outcome], int] = {}
    with tempfile.TemporaryDirectory(prefix="lop2-test-") as scratch, ThreadPoolExecutor(jobs) as pool:
        shared = Shared(Path(scratch))
        try:
            while waiting or running:
                free = jobs - sum(running.values())
                at = next((i for i, case in enumerate(waiting) if min(case.cores, jobs) <= free), None)
                if at is not None:
                    case = waiting.pop(at)
                    context = Context(build, case, Path(tempfile.mkdtemp(dir=scratch)), shared)
                    running[pool.submit(run_case, context, verbose)] = min(case.cores, jobs)
                    continue
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[done]
                    outcomes.append(report(done.result()))
        finally:
            process.stop_all()
    return outcomes


def run_cases(build: Build, cases: list[Case], jobs: int, verbose: bool) -> bool:
    """Returns whether none failed."""
    outcomes = [Outcome(case.name, "skipped", case.skip) for case in cases if case.skip]
    outcomes += run_side_by_side(build, [case for case in cases if not case.skip], jobs, verbose)

    skipped = [outcome for outcome in outcomes if outcome.verdict == "skipped"]
    for reason, count in Counter(outcome.detail for outcome in skipped).items():
        names = [outcome.name for outcome in skipped if outcome.detail == reason]
        shown = names if verbose or count <= 3 else [*names[:2], "..."]
        print(f"skipped {count}, because {reason}: {', '.join(shown)}")
    for outcome in outcomes:
        if outcome.verdict == "failed":
            print(f"failed: {outcome.name}")
    counts = Counter(outcome.verdict for outcome in outcomes)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return not counts["failed"]
