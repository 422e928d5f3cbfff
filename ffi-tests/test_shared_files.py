"""Files that other runs, programs, names and machines share, and files that grow long."""

from __future__ import annotations

import fcntl
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from files import Steps, steps_cases, with_serial_hdf5
from harness import Build, Case, Skip, require
from meshes import oracle


def named(prefix: str, last: int) -> dict[str, int]:
    return {f"{prefix}{step}": step for step in range(1, last + 1)}


def writers_take_turns(env: dict[str, int], steps: Steps) -> None:
    """Three runs add to one new file, and one of them reads it meanwhile."""
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(steps.run, 1, 20, "add", GROUP=group, **env) for group in ("a", "b/")]
        steps.run(1, 20, "add", *([] if env else ["read"]), GROUP="c", **env).expect()
    for run in runs:
        run.result().expect()
    require(steps.held() == named("a", 20) | named("b/", 20) | named("c", 20), f"the file has {steps.held()}")
    require(not steps.hidden_files(), f"{steps.hidden_files()} were left behind")


def waits_for_a_lock(steps: Steps) -> None:
    steps.run(1, 1, "add").expect()
    for lock, step, action in ((fcntl.LOCK_SH, 2, "add"), (fcntl.LOCK_EX, 3, "add"), (fcntl.LOCK_EX, 3, "read")):
        with steps.file.open("rb") as held, ThreadPoolExecutor() as pool:
            fcntl.flock(held, lock)
            before = held.read()
            run = pool.submit(steps.run, step, step, action)
            threading.Event().wait(0.5)
            is_waiting = not run.done() and steps.file.read_bytes() == before
            fcntl.flock(held, fcntl.LOCK_UN)
            run.result().expect().require(is_waiting, "it has not waited for the lock")
    require(steps.held() == named("step", 3), f"the file has {steps.held()}")


def outlasts_a_viewer(steps: Steps) -> None:
    """The viewer keeps the file as it was. One with a second name can only be changed in place."""
    steps.run(1, 1, "add", "overwrite").expect()
    with oracle().h5py.File(steps.file, "r") as viewer:
        steps.run(2, 30, "add", "overwrite").expect()
        seen = {name: steps.step_in(viewer[name][()], name) for name in viewer}
        require(seen == {"step1": 1, "q": 1}, f"the viewer sees {seen}")
    twin = replace(steps, name="twin.h5")
    os.link(steps.file, twin.file)
    with oracle().h5py.File(steps.file, "r"):
        result = steps.run(31, 60, "add", "read").expect()
        result.require(result.stderr.count("while a program reads it") == 1, "expected one notice")
    require(twin.held() == named("step", 60) | {"q": 30}, f"the file has {twin.held()}")


def needs_no_locks(steps: Steps) -> None:
    steps.run(1, 2, "dump", "add", "read", "overwrite", "reread", NO_LOCKS=1).expect()
    replace(steps, name="state.h5").run(1, 2, "save", "load", NO_LOCKS=1).expect()
    require(steps.held().items() >= {("q", 2), ("step2", 2)}, f"the file has {steps.held()}")


def survives_stale_names(steps: Steps) -> None:
    """A file is replaced, and then added to and read, by ranks whose machines remember the one before."""
    steps.run(1, 3, "dump", "reread", "add", "read", STALE_NAMES=1).expect()
    require(steps.held().items() >= {("q", 3), ("step3", 3)}, f"the file has {steps.held()}")
    state = replace(steps, name="state.h5")
    state.run(1, 3, "save", "load", STALE_NAMES=1).expect()
    require(state.held() == {"dats/q": 3}, f"the checkpoint has {state.held()}")


def respects_links_and_other_programs(steps: Steps) -> None:
    h5py, folder = oracle().h5py, steps.context.folder
    with h5py.File(folder / "real.h5", "w", userblock_size=512) as file, h5py.File(folder / "far.h5", "w") as far:
        file["q"] = steps.values(0)
        file["q"].attrs["unit"] = "kg"
        file["alias"] = file["q"]
        file["linked"] = h5py.ExternalLink("far.h5", far.create_group("deep/down").name)
    with (folder / "real.h5").open("r+b") as file:
        file.write(b"the user's own block")
    (folder / "real.h5").chmod(0o640)
    os.link(folder / "real.h5", folder / "twin.h5")
    steps.file.symlink_to("real.h5")

    steps.run(1, 1, "add", "overwrite").expect()
    steps.run(2, 2, "add", "read", GROUP="linked/step").expect()
    twin = replace(steps, name="twin.h5")
    require(steps.file.is_symlink() and twin.file.stat().st_mode & 0o777 == 0o640, "the link or the mode has changed")
    require(twin.file.read_bytes().startswith(b"the user's own block"), "the user's block has changed")
    with h5py.File(twin.file, "r") as file:
        found = [steps.step_in(file[name][()], name) for name in ("q", "alias", "step1", "linked/step2")]
        require((found, file["q"].attrs["unit"]) == ([1, 1, 1, 2], "kg"), f"the file has the steps {found}")
    require(replace(steps, name="far.h5").held() == {"deep/down/step2": 2}, "the external link was not followed")


def refuses_values_that_are_not_there(steps: Steps) -> None:
    h5py, shape = oracle().h5py, (steps.rows, 1)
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


def bytes_follow_the_work(name: str, action: str, few: int, steps: Steps) -> None:
    """Ten times the steps, or the dats, read and write little more than ten times the bytes."""

    def bytes_for(count: int) -> int:
        first = count if action == "many" else 1
        result = replace(steps, name=f"{count}-{name}").run(first, count, action, rows=4).expect("bytes ")
        return int(result.stdout.split("bytes ")[1])

    small = bytes_for(few)
    if not small:
        raise Skip("this system does not count a process's reads and writes")
    large = bytes_for(10 * few)
    require(large < 20 * small, f"{few} took {small} bytes, and ten times as many took {large}")


def overwriting_keeps_the_size(steps: Steps) -> None:
    steps.run(1, 1, "overwrite").expect()
    size = steps.file.stat().st_size
    steps.run(2, 9, "overwrite", "reread").expect()
    require(steps.file.stat().st_size == size, f"the file has grown from {size} to {steps.file.stat().st_size} bytes")


def cases(build: Build) -> Iterator[Case]:
    each = partial(steps_cases, build)
    yield from each("shared/writers", partial(writers_take_turns, {}), "serial")
    yield from each("shared/writers", partial(writers_take_turns, {}), "np2", long=True)
    yield from each("shared/writers-without-locks", partial(writers_take_turns, {"NO_LOCKS": 1}), "serial")
    yield from each("shared/lock", waits_for_a_lock, "serial")
    yield from each("shared/viewer", outlasts_a_viewer, "serial", "np2", long=True)
    yield from each("shared/no-locks", needs_no_locks, "serial", "np2")
    for case in each("shared/stale-names", survives_stale_names, "np3"):
        yield from (case, replace(with_serial_hdf5(build, case), long=True))
    yield from each("shared/links", respects_links_and_other_programs, "serial", "np2")
    yield from each("shared/unwritten", refuses_values_that_are_not_there, "serial")
    yield from each("growth/overwrite", overwriting_keeps_the_size, "serial", "np5")
    for name, action, few in (("a.h5", "add", 100), ("a.pvd", "series", 30), ("a.h5", "many", 200)):
        yield from each(f"growth/{action}", partial(bytes_follow_the_work, name, action, few), "serial")
