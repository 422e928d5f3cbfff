"""A signal or a full disk at any write spares all that a file held, as h5py and meshio find it."""

from __future__ import annotations

import shutil
import signal
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Callable

from files import Steps, steps_cases, with_serial_hdf5
from harness import Build, Case, require
from meshes import oracle

FAULTS = ("term", "kill", "full")
SIGNALS = {"term": signal.SIGTERM, "kill": signal.SIGKILL}


@dataclass(frozen=True)
class Scenario:
    """`prepare` makes the file, and `action` is then stopped in `step`."""

    prepare: Callable[[Steps], object]
    action: str
    step: int
    quick: bool = False


def by_lop2(last: int, *actions: str) -> Callable[[Steps], object]:
    return lambda steps: steps.run(1, last, *actions).expect()


def by_h5py(last: int, steps: Steps, storage: dict[str, object], **options: object) -> None:
    with oracle().h5py.File(steps.file, "w", **options) as file:
        file.attrs["note"] = "another program's"
        file.create_dataset("q", data=steps.values(last), **storage)
        for step in range(1, last):
            file[f"step{step}"] = steps.values(step)


# Each group has eight names, so that the next splits a node of HDF5's old index, or starts its new one.
SCENARIOS = {
    "add": Scenario(by_lop2(8, "add"), "add", 9, quick=True),
    "add-to-h5py": Scenario(partial(by_h5py, 8, storage={}, userblock_size=512), "add", 9, quick=True),
    "add-to-latest": Scenario(partial(by_h5py, 8, storage={}, libver="latest"), "add", 9),
    "add-to-dump": Scenario(by_lop2(1, "dump", "add"), "add", 2),
    "create": Scenario(lambda steps: None, "add", 1, quick=True),
    "constant": Scenario(by_lop2(8, "constant"), "constant", 9),
    "overwrite": Scenario(by_lop2(2, "add", "overwrite"), "overwrite", 3, quick=True),
    "overwrite-compressed": Scenario(partial(by_h5py, 2, storage={"compression": "gzip"}), "overwrite", 3),
    "overwrite-big-endian": Scenario(partial(by_h5py, 2, storage={"dtype": ">f8"}), "overwrite", 3),
    "checkpoint": Scenario(by_lop2(2, "save"), "save", 3, quick=True),
    "dump": Scenario(by_lop2(2, "dump"), "dump", 3),
    "series": Scenario(by_lop2(2, "series"), "series", 3, quick=True),
    # The step before has given the index room, so the second of these two goes in place.
    "long-series": Scenario(by_lop2(90, "series"), "series", 92),
}


def contents(steps: Steps, scenario: Scenario) -> dict[str, int]:
    if not steps.file.exists():
        return {}
    return steps.listed(scenario.step - 3) if scenario.action == "series" else steps.held()


def is_stopped_at_every_write(scenario: Scenario, fault: str, rank: int, steps: Steps) -> None:
    steps = replace(steps, name="flow.pvd") if scenario.action == "series" else steps
    folder, step = steps.context.folder, scenario.step
    first = step - 1 if step > 90 else step
    scenario.prepare(steps)
    prepared = {path: path.read_bytes() for path in folder.iterdir()}
    # The file as it is before each of the steps, and after them.
    states = [contents(steps, scenario)]
    for done in range(first, step + 1):
        steps.run(done, done, scenario.action).expect()
        states.append(contents(steps, scenario))
    require(step in states[-1].values() and step not in states[0].values(), f"the step does not show in {states}")

    for call in count(1):
        shutil.rmtree(folder)
        folder.mkdir()
        for path, data in prepared.items():
            path.write_bytes(data)
        result = steps.run(first, step, scenario.action, FAULT=fault, FAULT_AT=call, FAULT_RANK=rank)
        if "the fault has come" not in result.stderr:
            result.expect().require(call > 1, "no write was seen")
            return
        if fault == "full" and result.status:
            result.expect_error("No space left")
            result.require(not steps.hidden_files(), f"{steps.hidden_files()} were left behind")
        elif fault != "full":
            result.require(result.status in (-SIGNALS[fault], 128 + SIGNALS[fault]), "expected the signal to end it")
        if fault == "kill" and scenario.action in ("add", "constant", "overwrite"):
            # Until it is repaired the file may be refused, but must not mislead. An empty one is as good as none.
            if steps.file.stat().st_size == 0:
                steps.file.unlink()
            try:
                result.require(contents(steps, scenario) in states, f"h5py was misled after call {call}")
            except OSError:
                steps.run(0, 0, "open").expect()
        found = contents(steps, scenario)
        result.require(found in (states if result.status else states[-1:]), f"after call {call} the file has {found}")
        steps.run(first, step, scenario.action).expect()
        result.require(contents(steps, scenario) == states[-1], f"the next run has failed after call {call}")
        result.require(not steps.hidden_files(), f"the next run has left {steps.hidden_files()}")
        steps.context.log.clear()


def half_changed(steps: Steps) -> bytes:
    """A file as a kill leaves it, when some of its old rows have been overwritten."""
    steps.run(1, 2, "add", "overwrite").expect()
    whole = steps.file.read_bytes()
    for call in count(1):
        steps.file.write_bytes(whole)
        steps.run(3, 3, "overwrite", FAULT="kill", FAULT_AT=call).expect(status=-signal.SIGKILL)
        if steps.values(3).tobytes() in steps.file.read_bytes():
            break
    return steps.file.read_bytes()


def any_open_repairs(steps: Steps) -> None:
    """It does so for a copy under another name, and when the repair is itself killed."""
    damaged = half_changed(steps)
    copy = replace(steps, name="copy.h5")
    for call in count(1):
        copy.file.write_bytes(damaged)
        interrupted = copy.run(2, 2, "reread", FAULT="kill", FAULT_AT=call)
        copy.run(4, 4, "add").expect()
        require(copy.held() == {"step1": 1, "step2": 2, "step4": 4, "q": 2}, f"the file has {copy.held()}")
        if not interrupted.status:
            interrupted.require(call > 3, "expected the reader to repair the file")
            return


def killed_runs_leave_no_pile(steps: Steps) -> None:
    for number in range(4):
        replace(steps, name=f"state{number}.h5").run(1, 1, "save", FAULT="kill", FAULT_AT=2)
        require(len(steps.hidden_files()) == 2, f"expected a draft and its claim, and found {steps.hidden_files()}")


def cases(build: Build) -> Iterator[Case]:
    for name, scenario in SCENARIOS.items():
        for fault in FAULTS:
            body = partial(is_stopped_at_every_write, scenario, fault)
            title = f"interrupted/{name}/{fault}"
            yield from steps_cases(build, title, partial(body, 0), "serial", long=not scenario.quick)
            if name in ("add", "overwrite", "checkpoint"):
                for rank in (0, 1):
                    yield from steps_cases(build, f"{title}/rank{rank}", partial(body, rank), "np3", long=True)
                for case in steps_cases(build, title, partial(body, 0), "serial", long=True):
                    yield with_serial_hdf5(build, case)
    yield from steps_cases(build, "interrupted/repair", any_open_repairs, "serial")
    yield from steps_cases(build, "interrupted/no-pile", killed_runs_leave_no_pile, "serial")
