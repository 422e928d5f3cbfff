"""Files that other runs, programs, names and machines share, and files that grow long."""

import fcntl
import os
import time
from pathlib import Path

import pytest

from files import FAULTS, Steps
from harness import case, needs_hdf5, needs_serial_hdf5, on
from harness.outputs import temporary_files
from meshes import h5py

pytestmark = [needs_hdf5, pytest.mark.program("steps"), pytest.mark.needs(FAULTS)]
alone_and_on_ranks = on("untranslated serial", "untranslated np2")


@pytest.fixture
def steps(program):
    return Steps(program, {})


def named(prefix, last):
    return {f"{prefix}{step}": step for step in range(1, last + 1)}


def write_from_three_runs(steps, *also, **faults):
    with steps.start(1, 20, "add", GROUP="a", **faults) as a, steps.start(1, 20, "add", GROUP="b/", **faults) as b:
        steps.run(1, 20, "add", *also, GROUP="c", **faults).expect()
        a.wait().expect()
        b.wait().expect()
    assert steps.held() == named("a", 20) | named("b/", 20) | named("c", 20)
    assert not temporary_files()


@on("untranslated serial", "untranslated np2", quick=["serial"])
def test_writers_and_a_reader_take_turns(steps):
    write_from_three_runs(steps, "read")


def test_writers_take_turns_without_locks(steps):
    write_from_three_runs(steps, NO_LOCKS=1)


def test_waits_for_a_lock(steps):
    steps.run(1, 1, "add").expect()
    for lock, step, action in ((fcntl.LOCK_SH, 2, "add"), (fcntl.LOCK_EX, 3, "add"), (fcntl.LOCK_EX, 3, "read")):
        with steps.file.open("rb") as held:
            fcntl.flock(held, lock)
            before = held.read()
            with steps.start(step, step, action) as job:
                time.sleep(0.5)
                assert job.is_running()
                assert steps.file.read_bytes() == before
                fcntl.flock(held, fcntl.LOCK_UN)
                job.wait().expect()
    assert steps.held() == named("step", 3)


@pytest.mark.long
@alone_and_on_ranks
def test_outlasts_a_viewer(steps):
    """The viewer keeps the file as it was. One with a second name can only be changed in place."""
    steps.run(1, 1, "add", "overwrite").expect()
    with h5py.File(steps.file, "r") as viewer:
        steps.run(2, 30, "add", "overwrite").expect()
        assert {name: steps.step_in(viewer[name][()], name) for name in viewer} == {"step1": 1, "q": 1}
    twin = steps.on("twin.h5")
    os.link(steps.file, twin.file)
    with h5py.File(steps.file, "r"):
        assert steps.run(31, 60, "add", "read").expect().stderr.count("while a program reads it") == 1
    assert twin.held() == named("step", 60) | {"q": 30}


@alone_and_on_ranks
def test_needs_no_locks(steps):
    steps.run(1, 2, "dump", "add", "read", "overwrite", "reread", NO_LOCKS=1).expect()
    steps.on("state.h5").run(1, 2, "save", "load", NO_LOCKS=1).expect()
    assert steps.held().items() >= {("q", 2), ("step2", 2)}


@on("untranslated np3")
@pytest.mark.parametrize("library", ["usual", case("serial", long=True, marks=[needs_serial_hdf5])])
def test_survives_stale_names(steps, library):
    """A file is replaced, and then added to and read, by ranks whose machines remember the one before."""
    steps = steps.with_serial_hdf5() if library == "serial" else steps
    steps.run(1, 3, "dump", "reread", "add", "read", STALE_NAMES=1).expect()
    assert steps.held().items() >= {("q", 3), ("step3", 3)}
    state = steps.on("state.h5")
    state.run(1, 3, "save", "load", STALE_NAMES=1).expect()
    assert state.held() == {"dats/q": 3}


@alone_and_on_ranks
def test_respects_links_and_other_programs(steps):
    real = Path("real.h5")
    twin = Path("twin.h5")
    with h5py.File(real, "w", userblock_size=512) as file, h5py.File("far.h5", "w") as far:
        file["q"] = steps.values(0)
        file["q"].attrs["unit"] = "kg"
        file["alias"] = file["q"]
        file["linked"] = h5py.ExternalLink("far.h5", far.create_group("deep/down").name)
    with real.open("r+b") as file:
        file.write(b"the user's own block")
    real.chmod(0o640)
    os.link(real, twin)
    steps.file.symlink_to(real)

    steps.run(1, 1, "add", "overwrite").expect()
    steps.run(2, 2, "add", "read", GROUP="linked/step").expect()
    assert steps.file.is_symlink()
    assert twin.stat().st_mode & 0o777 == 0o640
    assert twin.read_bytes().startswith(b"the user's own block")
    with h5py.File(twin, "r") as file:
        assert [steps.step_in(file[name][()], name) for name in ("q", "alias", "step1", "linked/step2")] == [1, 1, 1, 2]
        assert file["q"].attrs["unit"] == "kg"
    assert steps.on("far.h5").held() == {"deep/down/step2": 2}


def test_refuses_values_that_are_not_there(steps):
    shape = (steps.rows, 1)
    with h5py.File(steps.file, "w") as file:
        file.create_dataset("step1", shape, "f8")
        file.create_dataset("step2", shape, "f8", chunks=True)
        layout = h5py.VirtualLayout(shape, "f8")
        layout[:] = h5py.VirtualSource("absent.h5", "q", shape)
        file.create_virtual_dataset("step3", layout)
    for step, cause in ((1, "never written"), (2, "never written"), (3, "claims more than the file holds")):
        steps.run(step, step, "read").expect_error(f'"step{step}" of "results.h5"', cause)
    steps.run(3, 3, "add").expect_error('"step3"', "in another file")
    steps.run(1, 2, "add", "read").expect()


@pytest.mark.parametrize(
    ("name", "action", "few"), [("a.h5", "add", 100), ("a.pvd", "series", 30), ("a.h5", "many", 200)]
)
def test_bytes_follow_the_work(steps, name, action, few):
    """Ten times the steps, or the dats, read and write little more than ten times the bytes."""

    def bytes_for(last):
        first = last if action == "many" else 1
        result = steps.on(f"{last}-{name}").run(first, last, action, rows=4).expect("bytes ")
        return int(result.stdout.split("bytes ")[1])

    small = bytes_for(few)
    if not small:
        pytest.skip("this system does not count a process's reads and writes")
    assert bytes_for(10 * few) < 20 * small


@on("untranslated serial", "untranslated np5")
def test_overwriting_keeps_the_size(steps):
    steps.run(1, 1, "overwrite").expect()
    size = steps.file.stat().st_size
    steps.run(2, 9, "overwrite", "reread").expect()
    assert steps.file.stat().st_size == size
