"""LOP2_PROFILE records every launch on every back end, and counters leave a program's results as they are."""

from __future__ import annotations

import json
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from harness import Build, Case, Context, Result, Setup, Skip, program_case, require, setups

Json = dict[str, Any]

FILE = "profile.json"
# Of profiled.cpp.
NODES, EDGES, STEPS = 600, 800, 3
LOOPS = ["lift", "pull", '<"=1\\>']
OWN_LOOPS = ["named first", "named last", "timed by hand", "loop on edges (height, pull)"]
QUICK = {"untranslated/serial", "untranslated/np2", "threads/serial", "threads/np3", "seq/np5", "emulated-aos/np2"}
# Counters that take a pass each, and that need no hardware.
SOFTWARE = {"cpu": ["task-clock", "cpu-clock", "page-faults"], "gpu": ["kernels", "blocks", "threads"]}
ON_A_GPU = ["instructions", "dram__bytes_read.sum", "cache-misses", "memory-reads", "memory-writes", "stalls"]
# Only one process can have a GPU's counters.
GPU_COUNTERS = threading.Lock()
WITHHELD = "forbids|no perf events|administrators|libcupti|another process"

# The ways that profiled.cpp ends early: its status on one process, and a word of the profile's note.
ENDINGS = {
    "mistake": (1, "op_decl_set"),
    "twice mistake": (1, "op_decl_set"),
    "kernel-exit": (5, "exited"),
    "sigterm": (-signal.SIGTERM, "SIGTERM"),
    "sigint": (-signal.SIGINT, "SIGINT"),
    "busy": (-signal.SIGTERM, "SIGTERM"),
    "handler-first sigterm": (7, "SIGTERM"),
    "handler-later sigterm": (7, "SIGTERM"),
    "handler-last sigterm": (7, ""),
    "handler-that-returns sigterm": (0, ""),
    "chained sigterm": (0, ""),
    "ignored sigterm": (0, ""),
    "failure": (3, ""),
}
# Launchers differ in the status that they make of a signal.
ENDINGS_ON_RANKS = {
    "mistake": (1, "op_decl_set"),
    "twice lone-mistake": (1, "op_decl_set"),
    "lone-exit": (3, "status 3"),
    "failure": (3, "exited"),
    "no-exit": (0, ""),
    "sigterm": (None, "SIGTERM"),
    "busy": (None, "SIGTERM"),
    "handler-that-returns sigterm": (0, ""),
}


def record(context: Context, program: str, *arguments: object, **env: str) -> Json:
    """Runs a program, and checks what must hold of any profile."""
    return written_by(context.launch(program, *arguments, env={"LOP2_PROFILE": FILE, **env}).expect(), context)


def written_by(result: Result, context: Context) -> Json:
    profile: Json = json.loads((context.folder / FILE).read_text())
    result.require((profile["format"], profile["version"]) == ("lop2-profile", 1), "expected the format and version")
    lasts = {rank["rank"]: rank["seconds"] for rank in profile["ranks"]}
    lists = [kernel["launches"] for kernel in profile["kernels"]] + [it["records"] for it in profile["activities"]]
    for records in lists:
        result.require(
            records == sorted(records, key=lambda it: (it["rank"], it["start"])), "expected records in order"
        )
        for it in records:
            result.require(0 <= it["start"] <= it["end"] <= lasts[it["rank"]] + 1e-3, f"{it} lies outside the run")
            result.require(0 <= it["wait_seconds"] <= it["seconds"] <= it["end"] - it["start"] + 2e-9, f"times of {it}")
    context.run(context.build.folder / "bin/lop2", "report", FILE).expect()
    return profile


def kernels_of(profile: Json) -> dict[str, Json]:
    return {kernel["name"]: kernel for kernel in profile["kernels"]}


def total(kernel: Json, figure: str) -> float:
    return float(sum(launch[figure] for launch in kernel["launches"]))


def activities_of(profile: Json) -> set[tuple[str, str]]:
    return {(activity["kind"], activity["name"]) for activity in profile["activities"]}


def processor_of(setup: Setup) -> str:
    return "gpu" if "device" in setup.tags else "cpu"


def expect_equal(found: object, expected: object, what: str) -> None:
    require(found == expected, f"{what}: expected {expected}, but found {found}")


def records_each_launch(setup: Setup, context: Context) -> None:
    profile = record(context, setup.program("profiled"), LOP2_RENUMBER="1")
    ranks, processor, kernels = max(setup.ranks, 1), processor_of(setup), kernels_of(profile)
    back_end = {"untranslated": "seq", "seq": "seq", "threads": "openmp"}.get(setup.backend.name, "cuda")
    expect_equal((profile["back_end"], profile["renumbered"], profile["merged"]), (back_end, True, False), "the job")
    expect_equal(
        [(it["rank"], it["threads"]) for it in profile["ranks"]], [(n, setup.threads) for n in range(ranks)], "ranks"
    )
    require(all(rank[f"{processor}_floor"]["bytes_per_second"] > 0 for rank in profile["ranks"]), "expected floors")
    expect_equal(list(kernels), LOOPS, "the loops")
    for name, kernel in kernels.items():
        code = "translated" if "translated" in setup.tags else "untranslated"
        expect_equal((kernel["processor"], kernel["code"], kernel["passes"]), (processor, code, 1), name)
        launches = [(launch["rank"], launch["count"], launch["seconds"] > 0) for launch in kernel["launches"]]
        expect_equal(launches, [(rank, 1, True) for rank in range(ranks) for _ in range(STEPS)], f"launches of {name}")

    lift, pull = kernels["lift"], kernels["pull"]
    figures = [total(lift, figure) for figure in ("elements", "bytes", "halo_bytes")]
    expect_equal(figures, [STEPS * NODES, STEPS * NODES * 16, 0], "lift's elements, bytes and halo bytes")
    expect_equal([(it["name"], it["entries"]) for it in pull["maps"]], [("ends", 2 * EDGES)], "pull's maps")
    if ranks == 1:
        figures = [total(pull, figure) for figure in ("elements", "bytes", "halo_bytes", "wait_seconds")]
        expect_equal(figures, [STEPS * EDGES, STEPS * (EDGES * 8 + NODES * 24), 0, 0], "pull's figures")
    else:
        require(total(pull, "elements") > STEPS * EDGES, "expected the exec halo among the elements")
        require(all(it["halo_bytes"] > 0 for it in pull["launches"]), "expected halo bytes")
        require(all(it["wait_seconds"] > 0 for it in lift["launches"]), "expected reductions to count as waiting")

    expected = {("renumber", "")} | ({("partition", "RANDOM"), ("halos", "")} if ranks > 1 else set())
    if setup.backend.name == "threads":
        expected |= {("plan", "pull")}
    if processor == "gpu":
        expected |= {("compile", "pull"), ("plan", LOOPS[2])}
        expected |= {("copy_to_gpu", "ends"), ("copy_to_gpu", "height"), ("copy_from_gpu", "pull")}
    expect_equal(expected - activities_of(profile), set(), "activities that are missing")


def counters_for(setup: Setup) -> list[str]:
    return ON_A_GPU if "gpu" in setup.tags else SOFTWARE[processor_of(setup)]


def record_counters(context: Context, setup: Setup, *arguments: object, **env: str) -> Json:
    settings = {"LOP2_PROFILE_METRICS": ",".join(counters_for(setup)), "LOP2_TEST_REPLAY": "1", **env}
    with GPU_COUNTERS if "gpu" in setup.tags else nullcontext():
        profile = record(context, setup.program("profiled"), *arguments, **settings)
    for counter in profile["counters"]:
        if counter["unavailable"] and re.search(WITHHELD, counter["unavailable"]):
            raise Skip(counter["unavailable"])
        expect_equal(counter["unavailable"], None, f"why {counter['name']} is unavailable")
    return profile


def replays(setup: Setup, mode: str, context: Context) -> None:
    """The program checks its dats. Its sum depends on the number of ranks, so that is compared with a plain run's."""
    plain = context.launch(setup.program("profiled"), env={"LOP2_REPRODUCIBLE": mode}).expect().stdout
    profile = record_counters(context, setup, LOP2_REPRODUCIBLE=mode)
    expect_equal(context.log[1].stdout, plain, "the output")
    names = counters_for(setup)
    for name, kernel in kernels_of(profile).items():
        if mode == "1" and setup.ranks > 1 and name == LOOPS[2]:
            expect_equal(
                (kernel["passes"], len(kernel["uncounted"])), (1, len(names) - 1), "a loop that sends as it runs"
            )
            continue
        require(kernel["passes"] > 1 and not kernel["uncounted"], f"expected {name} to be replayed")
        expect_equal(len(kernel["launches"]), STEPS * max(setup.ranks, 1), f"launches of {name}")
        for counts in (launch["counters"] for launch in kernel["launches"]):
            require(counts.keys() == set(names) and counts[names[0]] > 0 and counts[names[1]] >= 0, f"{name}: {counts}")
    if "emulated" in setup.tags:
        expect_equal(
            {it["counters"]["kernels"] for it in kernels_of(profile)["lift"]["launches"]}, {1}, "lift's kernels"
        )


def records_operators(setup: Setup, context: Context) -> None:
    profile = record_counters(context, setup, "operator")
    [kernel], sends = profile["kernels"], setup.ranks > 1
    expect_equal((kernel["name"], kernel["code"], kernel["processor"]), ("shift", "library", processor_of(setup)), "it")
    figures = (total(kernel, "elements"), total(kernel, "halo_bytes") > 0, kernel["passes"] > 1)
    expect_equal(figures, (STEPS * (NODES - 1), sends, not sends), "its elements, and whether it sends or is replayed")
    require(all(it["seconds"] > 0 and it["bytes"] > 0 and it["counters"] for it in kernel["launches"]), f"{kernel}")
    require(("plan", "shift") in activities_of(profile), "expected its plan")


def spares_side_effects(setup: Setup, context: Context) -> None:
    [kernel] = record_counters(context, setup, "side-effects")["kernels"]
    expect_equal(
        (kernel["passes"], list(kernel["launches"][0]["counters"])), (1, ["task-clock"]), "what one pass counts"
    )
    require("more than its arguments" in kernel["uncounted"]["page-faults"], "expected the reason")


def records_own_loops(setup: Setup, context: Context) -> None:
    processor = processor_of(setup)
    profile = record(context, setup.program("profiled"), "own-device" if processor == "gpu" else "own-host")
    expect_equal(list(kernels_of(profile)), OWN_LOOPS, "the loops")
    for name, kernel in kernels_of(profile).items():
        launches = kernel["launches"]
        expect_equal((kernel["code"], kernel["processor"]), ("upstream", processor), name)
        expect_equal(len(launches), STEPS * max(setup.ranks, 1), f"launches of {name}")
        require(all(it["seconds"] > 0.0015 and it["bytes"] > 0 for it in launches), f"expected {name} to take 2 ms")
        expect_equal({it["halo_bytes"] > 0 for it in launches}, {setup.ranks > 1}, f"halos of {name}")
    require(("plan", "named first") in activities_of(profile), "expected the plan")


def gives_own_loops_one_pass(setup: Setup, context: Context) -> None:
    part = "own-device" if processor_of(setup) == "gpu" else "own-host"
    first, *others = counters_for(setup)
    for kernel in record_counters(context, setup, part)["kernels"]:
        expect_equal(
            (kernel["passes"], {tuple(it["counters"]) for it in kernel["launches"]}), (1, {(first,)}), "counts"
        )
        require(all("cannot be replayed" in kernel["uncounted"][name] for name in others), "expected the reason")


def shows_waiting(setup: Setup, context: Context) -> None:
    early, *_ = kernels_of(record(context, setup.program("profiled"), "late"))["lift"]["launches"]
    require(early["wait_seconds"] > 0.1, f"expected rank 0 to wait for the others: {early}")


def merges_a_long_run(setup: Setup, context: Context) -> None:
    profile = record(context, setup.program("profiled"), "long")
    [kernel] = profile["kernels"]
    expect_equal([total(kernel, figure) for figure in ("count", "elements", "bytes")], [2e5, 2e5, 32e5], "the sums")
    require(len(kernel["launches"]) <= 1 << 15 | 1, "expected merged records")
    require(profile["merged"] and "merged" in profile["notes"][0], "expected the file to say so")


def never_estimates(setup: Setup, context: Context) -> None:
    profile = record(context, setup.program("profiled"), LOP2_PROFILE_METRICS="all no-such-event,instructions")
    counters = {counter["name"]: counter["unavailable"] for counter in profile["counters"]}
    require({"instructions", "branches", "memory-reads", "memory-writes", "stalls"} < counters.keys(), f"{counters}")
    require(counters["no-such-event"] and '"no-such-event"' in context.log[0].stderr, "expected a reason and a notice")
    for kernel in profile["kernels"]:
        counted = {name for launch in kernel["launches"] for name in launch.get("counters", {})}
        available = {name for name, why_not in counters.items() if why_not is None}
        expect_equal(counted | kernel["uncounted"].keys(), available, "the counters with values")
    listed = context.run(context.build.folder / "bin/lop2", "info").expect().stdout
    line = re.search(r"^CPU counters +(.*)$", listed, re.MULTILINE)
    names = line[1].split(", ") if line else []
    expect_equal({name for name in counters if name in names}, available, "what `lop2 info` lists")


def writes_to_standard_output(setup: Setup, context: Context) -> None:
    before, text = (
        context.launch(setup.program("profiled"), "fork", env={"LOP2_PROFILE": "-"}).expect().stdout.splitlines()
    )
    require(before.startswith("total ") and text.startswith('{"format":"lop2-profile"'), "expected the profile last")
    expect_equal((list(kernels_of(json.loads(text))), list(context.folder.iterdir())), (LOOPS, []), "loops and files")


def is_written_anyway(setup: Setup, part: str, context: Context) -> None:
    profile = record(context, setup.program("profiled"), part)
    expect_equal((list(kernels_of(profile)), len(profile["ranks"])), (LOOPS, max(setup.ranks, 1)), "loops and ranks")


def outlives_the_program(setup: Setup, ending: str, context: Context) -> None:
    status, note = (ENDINGS_ON_RANKS if setup.ranks else ENDINGS)[ending]
    (context.folder / FILE).write_text("earlier")
    result = context.launch(setup.program("profiled"), *ending.split(), env={"LOP2_PROFILE": FILE}, timeout=60)
    result.require(result.status == status or (status is None and result.status != 0), f"expected status {status}")
    profile = written_by(result, context)
    launches = {name: total(kernel, "count") for name, kernel in kernels_of(profile).items()}
    ranks = max(setup.ranks, 1)
    expected = {**({"first part": ranks} if "twice" in ending else {}), **dict.fromkeys(LOOPS, STEPS * ranks)}
    if ending == "busy":
        require(launches.pop("lift") > expected.pop("lift"), "expected the loops that the signal interrupted")
    expect_equal((launches, len(profile["ranks"])), (expected, ranks), "launches and ranks")
    notes = [it for it in profile["notes"] if "merged" not in it]
    require(any(note in it for it in notes) if note else not notes, f"expected {note!r}, but found {notes}")
    expect_equal([path.name for path in context.folder.iterdir()], [FILE], "the folder")


def holds_every_part(setup: Setup, context: Context) -> None:
    profile = record(context, setup.program("profiled"), "twice")
    first, *later = kernels_of(profile).values()
    expect_equal(list(kernels_of(profile)), ["first part", *LOOPS], "the loops")
    require(first["launches"][0]["end"] < later[0]["launches"][0]["start"], "expected one clock for both parts")
    printed = context.launch(setup.program("profiled"), "twice", env={"LOP2_PROFILE": "-"}).expect().stdout
    (context.folder / "output").write_text(printed)
    context.run(context.build.folder / "bin/lop2", "report", "output").expect("first part", "lift")


def needs_only_one_rank_to_ask(setup: Setup, context: Context) -> None:
    program = context.build.folder / setup.program("profiled")
    context.run(program, ":", "-n", 1, "env", f"LOP2_PROFILE={FILE}", program, ranks=1).expect()
    expect_equal(len(json.loads((context.folder / FILE).read_text())["ranks"]), 2, "the ranks")


def runs_a_gpu_build_on_both(setup: Setup, name: str, context: Context) -> None:
    loops = []
    for target, processor in ("cuda", "gpu"), ("cpu", "cpu"):
        profile = record(context, setup.app(name), "--grid", "7x9", "--iters", 2, LOP2_TARGET=target)
        expect_equal({kernel["processor"] for kernel in profile["kernels"]}, {processor}, "where loops ran")
        loops.append(
            [(it["name"], total(it, "count"), total(it, "elements"), total(it, "bytes")) for it in profile["kernels"]]
        )
    require(len(loops[0]) == 5 and loops[0] == loops[1], f"expected the same five loops: {loops}")


def records_fortran(setup: Setup, context: Context) -> None:
    profile = record(context, setup.app("airfoil_fortran"), "--grid", "7x9", "--iters", 2)
    counts = sorted(total(kernel, "count") / max(setup.ranks, 1) for kernel in profile["kernels"])
    expect_equal((counts, profile["command"][1:3]), ([2, 4, 4, 4, 4], ["--grid", "7x9"]), "launches and arguments")


def names_fortrans_own_loops(setup: Setup, context: Context) -> None:
    kernels = kernels_of(record(context, setup.program("fortran_own_loops")))
    expect_equal(kernels["pass_along"]["code"], "upstream", "whose loop it is")


def cases(build: Build) -> Iterator[Case]:
    def each(
        name: str, body: Any, *tags: str, more: Sequence[str] = (), quick: set[str] | None = None
    ) -> Iterator[Case]:
        for setup in setups(build, *tags):
            long = quick is not None and setup.name not in quick and "gpu" not in setup.tags
            yield setup.case(f"profile/{name}", partial(body, setup, *more), [setup.program("profiled")], long)

    alone, pair = "untranslated serial", "untranslated np2"
    # Ranks that share a GPU cannot all have its counters.
    counted = ("host", "emulated", "gpu serial")
    yield from each("launches", records_each_launch, quick=QUICK)
    yield from each("replay", replays, *counted, more=["0"], quick=QUICK)
    yield from each("replay-reproducible", replays, *counted, more=["1"], quick={"threads/np2"})
    yield from each("operator", records_operators, alone, "threads np2", "emulated-aos serial", "gpu serial")
    yield from each("side-effects", spares_side_effects, "threads serial")
    yield from each(
        "own-loops", records_own_loops, alone, pair, "emulated-aos serial", "emulated-aos np2", "gpu-aos serial"
    )
    yield from each("own-loops-one-pass", gives_own_loops_one_pass, alone, "emulated-aos serial")
    yield from each("waiting", shows_waiting, pair)
    yield from each("long-run", merges_a_long_run, alone)
    yield from each("unavailable", never_estimates, alone)
    yield from each("standard-output", writes_to_standard_output, alone)
    yield from each("without-op-exit", is_written_anyway, alone, more=["no-exit"])
    yield from each("in-another-folder", is_written_anyway, alone, more=["move"])
    yield from each("after-mpi-finalize", is_written_anyway, pair, more=["finalize"])
    yield from each("twice", holds_every_part, alone, pair, "emulated-aos serial", quick={"untranslated/serial"})
    for ending in ENDINGS:
        elsewhere = (
            ("threads serial", "emulated-aos serial", "gpu-aos serial") if ending in ("mistake", "sigterm") else ()
        )
        name = f"ending/{ending.replace(' ', '-')}"
        yield from each(name, outlives_the_program, alone, *elsewhere, more=[ending], quick={"untranslated/serial"})
    for ending in ENDINGS_ON_RANKS:
        quick = {"untranslated/np2"} if ending in ("twice lone-mistake", "sigterm") else set()
        name = f"ending/{ending.replace(' ', '-')}"
        yield from each(name, outlives_the_program, pair, "untranslated np3", more=[ending], quick=quick)
    yield from each("asked-by-one-rank", needs_only_one_rank_to_ask, pair)
    for setup in setups(build, alone, pair):
        words = ["op_init", "LOP2_PROFILE", "absent/p.json"]
        yield program_case("profile/unwritable", "profiled", setup, env={"LOP2_PROFILE": "absent/p.json"}, error=words)
    for setup in setups(build, "emulated-aos serial", "gpu-aos serial"):
        body = partial(runs_a_gpu_build_on_both, setup, "airfoil")
        yield setup.case("profile/gpu-and-cpu", body, [setup.app("airfoil")], long="emulated" in setup.tags)
    for setup in setups(build, alone, "threads np2"):
        yield setup.case("profile/fortran", partial(records_fortran, setup), [setup.app("airfoil_fortran")])
    for setup in setups(build, alone):
        body = partial(names_fortrans_own_loops, setup)
        yield setup.case("profile/fortran-own-loops", body, [setup.program("fortran_own_loops")])
