"""A signal or a full disk at any write spares all that a file held, as h5py and meshio find it."""

import signal
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Callable

import pytest

from files import FAULTS, Steps
from harness import case, needs_hdf5, needs_serial_hdf5, on
from harness.outputs import temporary_files
from meshes import h5py

SIGNALS = {"term": signal.SIGTERM, "kill": signal.SIGKILL}

pytestmark = [needs_hdf5, pytest.mark.program("steps"), pytest.mark.needs(FAULTS), pytest.mark.timeout(900)]
each_fault = pytest.mark.parametrize("fault", ["term", "kill", "full"])


@pytest.fixture
def steps(program, killed_jobs_env):
    return Steps(program, killed_jobs_env)


@dataclass(frozen=True)
class Scenario:
    """`prepare` makes the file, and `action` is then stopped in `step`."""

    prepare: Callable[[Steps], object]
    action: str
    step: int
    quick: bool = False


def by_lop2(last, *actions):
    return lambda steps: steps.run(1, last, *actions).expect()


def by_h5py(last, steps, storage, **options):
    with h5py.File(steps.file, "w", **options) as file:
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
    # The step before has left spare capacity in the index, so the second of these two goes in place.
    "long-series": Scenario(by_lop2(90, "series"), "series", 92),
}
EACH_WAY_OF_WRITING = ("add", "overwrite", "checkpoint")


def contents(steps, scenario):
    if not steps.file.exists():
        return {}
    return steps.listed(scenario.step - 3) if scenario.action == "series" else steps.held()


def restore(files):
    for path in Path().iterdir():
        path.unlink()
    for path, data in files.items():
        path.write_bytes(data)


def check_what_a_kill_leaves(steps, scenario, states):
    """Until it is repaired the file may be refused, but must not mislead. An empty one is as good as none."""
    if steps.file.stat().st_size == 0:
        steps.file.unlink()
    try:
        assert contents(steps, scenario) in states
    except OSError:
        steps.run(0, 0, "open").expect()


def stop_at_every_write(steps, scenario, fault, rank=0):
    steps = steps.on("flow.pvd") if scenario.action == "series" else steps
    step = scenario.step
    first = step - 1 if step > 90 else step
    scenario.prepare(steps)
    prepared = {path: path.read_bytes() for path in Path().iterdir()}
    # The file as it is before each of the steps, and after them.
    states = [contents(steps, scenario)]
    for done in range(first, step + 1):
        steps.run(done, done, scenario.action).expect()
        states.append(contents(steps, scenario))
    assert step in states[-1].values()
    assert step not in states[0].values()

    for call in count(1):
        restore(prepared)
        result = steps.run(first, step, scenario.action, FAULT=fault, FAULT_AT=call, FAULT_RANK=rank)
        if "the fault has come" not in result.stderr:
            result.expect()
            assert call > 1, "no write was seen"
            return
        if fault != "full":
            assert result.status in (-SIGNALS[fault], 128 + SIGNALS[fault])
        elif result.status:
            result.expect_error("No space left")
            assert not temporary_files()
        if fault == "kill" and scenario.action in ("add", "constant", "overwrite"):
            check_what_a_kill_leaves(steps, scenario, states)
        assert contents(steps, scenario) in (states if result.status else states[-1:])
        steps.run(first, step, scenario.action).expect()
        assert contents(steps, scenario) == states[-1]
        assert not temporary_files()


@each_fault
@pytest.mark.parametrize("name", [case(name, long=not it.quick) for name, it in SCENARIOS.items()])
def test_is_stopped_at_every_write(steps, name, fault):
    stop_at_every_write(steps, SCENARIOS[name], fault)


@pytest.mark.long
@on("untranslated np3")
@each_fault
@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("name", EACH_WAY_OF_WRITING)
def test_one_rank_is_stopped_at_every_write(steps, name, fault, rank):
    stop_at_every_write(steps, SCENARIOS[name], fault, rank)


@pytest.mark.long
@needs_serial_hdf5
@each_fault
@pytest.mark.parametrize("name", EACH_WAY_OF_WRITING)
def test_serial_hdf5_is_stopped_at_every_write(steps, name, fault):
    stop_at_every_write(steps.with_serial_hdf5(), SCENARIOS[name], fault)


def half_changed(steps):
    """A file as a kill leaves it, when some of its old rows have been overwritten."""
    steps.run(1, 2, "add", "overwrite").expect()
    whole = steps.file.read_bytes()
    for call in count(1):
        steps.file.write_bytes(whole)
        steps.run(3, 3, "overwrite", FAULT="kill", FAULT_AT=call).expect(status=-signal.SIGKILL)
        if steps.values(3).tobytes() in steps.file.read_bytes():
            break
    return steps.file.read_bytes()


def test_any_open_repairs(steps):
    """It does so for a copy under another name, and when the repair is itself killed."""
    damaged = half_changed(steps)
    copy = steps.on("copy.h5")
    for call in count(1):
        copy.file.write_bytes(damaged)
        interrupted = copy.run(2, 2, "reread", FAULT="kill", FAULT_AT=call)
        copy.run(4, 4, "add").expect()
        assert copy.held() == {"step1": 1, "step2": 2, "step4": 4, "q": 2}
        if not interrupted.status:
            break
    assert call > 3, "expected the reader to repair the file"


def test_killed_runs_leave_no_pile(steps):
    for number in range(4):
        steps.on(f"state{number}.h5").run(1, 1, "save", FAULT="kill", FAULT_AT=2)
        assert len(temporary_files()) == 2, "expected one temporary file and its lock"
