"""LOP2_PROFILE records every launch on every back end, and counters leave a program's results as they are."""

import json
import os
import re
import signal
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from harness import LOP2, NO_HARDWARE, PLAIN, case, on, run, setups
from harness.outputs import PROFILE, PROFILED, kernels_of, printed, read_profile

# Of profiled.cpp.
NODES = 600
EDGES = 800
STEPS = 3
LOOPS = ["lift", "pull", '<"=1\\>']
OWN_LOOPS = ["named first", "named last", "timed by hand", "loop on edges (height, pull)"]
# Of airfoil: enough for its chains to get plans and graphs.
ITERATIONS = 40
CALLS = {"save_soln": ITERATIONS} | dict.fromkeys(["adt_calc", "res_calc", "bres_calc", "update"], 2 * ITERATIONS)
ALONE = "untranslated serial"
PAIR = "untranslated np2"
QUICK = [ALONE, PAIR, "threads serial", "threads np3", "seq np5", "emulated-aos np2", "gpu"]
# Counters that take a pass each, and that need no hardware.
SOFTWARE = {"cpu": ["task-clock", "cpu-clock", "page-faults"], "gpu": ["kernels", "blocks", "threads"]}
ON_A_GPU = ["instructions", "dram__bytes_read.sum", "cache-misses", "memory-reads", "memory-writes", "stalls"]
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

pytestmark = pytest.mark.program("profiled")
# Only one process can have a GPU's counters, so these tests take turns, and none has ranks on a GPU.
counts_events = pytest.mark.xdist_group("counters")


def checked_profile():
    """Checks what must hold of any profile."""
    profile = read_profile()
    assert (profile["format"], profile["version"]) == ("lop2-profile", 1)
    lasts = {rank["rank"]: rank["seconds"] for rank in profile["ranks"]}
    lists = [kernel["launches"] for kernel in profile["kernels"]] + [it["records"] for it in profile["activities"]]
    for records in [*lists, *(chain["runs"] for chain in profile.get("chains", []))]:
        assert records == sorted(records, key=lambda it: (it["rank"], it["start"]))
        for it in records:
            assert 0 <= it["start"] <= it["end"] <= lasts[it["rank"]] + 1e-3
            assert 0 <= it["wait_seconds"] <= it["seconds"] <= it["end"] - it["start"] + 2e-9
    run(LOP2, "report", PROFILE).expect()
    return profile


def record(program, *arguments, **env):
    program(*arguments, env={**PROFILED, **env}).expect()
    return checked_profile()


def total(kernel, figure):
    return sum(launch[figure] for launch in kernel["launches"])


def totals(kernel, *figures):
    return [total(kernel, figure) for figure in figures]


def activities_of(profile):
    return {(activity["kind"], activity["name"]) for activity in profile["activities"]}


def processor_of(setup):
    return "gpu" if setup.has("device") else "cpu"


def check_figures(lift, pull, ranks):
    assert totals(lift, "elements", "bytes", "halo_bytes") == [STEPS * NODES, STEPS * NODES * 16, 0]
    assert [(it["name"], it["entries"]) for it in pull["maps"]] == [("ends", 2 * EDGES)]
    if ranks == 1:
        assert totals(pull, "elements", "bytes") == [STEPS * EDGES, STEPS * (EDGES * 8 + NODES * 24)]
        assert totals(pull, "halo_bytes", "wait_seconds") == [0, 0]
    else:
        assert total(pull, "elements") > STEPS * EDGES, "expected the exec halo among the elements"
        assert all(it["halo_bytes"] > 0 for it in pull["launches"])
        assert all(it["wait_seconds"] > 0 for it in lift["launches"]), "expected reductions to count as waiting"


def expected_activities(setup):
    expected = {("renumber", "")}
    if setup.ranks > 1:
        expected |= {("partition", "RANDOM"), ("halos", "")}
    if setup.has("threads"):
        expected |= {("plan", "pull")}
    if setup.has("device"):
        expected |= {("compile", "pull"), ("plan", LOOPS[2])}
        expected |= {("copy_to_gpu", "ends"), ("copy_to_gpu", "height"), ("copy_from_gpu", "pull")}
    return expected


@on(quick=QUICK)
def test_records_each_launch(program, setup):
    profile = record(program, LOP2_RENUMBER="1")
    ranks = max(setup.ranks, 1)
    processor = processor_of(setup)
    back_end = {"untranslated": "seq", "seq": "seq", "threads": "openmp"}.get(setup.backend.name, "cuda")
    assert (profile["back_end"], profile["renumbered"], profile["merged"]) == (back_end, True, False)
    assert [(it["rank"], it["threads"]) for it in profile["ranks"]] == [(n, setup.threads) for n in range(ranks)]
    assert all(rank[f"{processor}_floor"]["bytes_per_second"] > 0 for rank in profile["ranks"])
    kernels = kernels_of(profile)
    assert list(kernels) == LOOPS
    for kernel in kernels.values():
        code = "translated" if setup.has("translated") else "untranslated"
        assert (kernel["processor"], kernel["code"], kernel["passes"]) == (processor, code, 1)
        launches = [(launch["rank"], launch["count"], launch["seconds"] > 0) for launch in kernel["launches"]]
        assert launches == [(rank, 1, True) for rank in range(ranks) for _ in range(STEPS)]
    check_figures(kernels["lift"], kernels["pull"], ranks)
    assert activities_of(profile) >= expected_activities(setup)


def counters_for(setup):
    return ON_A_GPU if setup.has("gpu") else SOFTWARE[processor_of(setup)]


def record_counters(program, setup, *arguments, **env):
    """Returns the profile, and the program's output."""
    counting = {**PROFILED, "LOP2_PROFILE_METRICS": ",".join(counters_for(setup)), "LOP2_TEST_REPLAY": "1"}
    result = program(*arguments, env={**counting, **env}).expect()
    profile = checked_profile()
    for counter in profile["counters"]:
        if counter["unavailable"] and re.search(WITHHELD, counter["unavailable"]):
            pytest.skip(f"{NO_HARDWARE} {counter['unavailable']}")
        assert counter["unavailable"] is None
    return profile, result.stdout


def check_replay(program, setup, reproducible):
    """The program checks its dats. Its sum depends on the number of ranks, so that is compared with a plain run's."""
    mode = {"LOP2_REPRODUCIBLE": "1" if reproducible else "0"}
    profile, output = record_counters(program, setup, **mode)
    assert output == program(env=mode).expect().stdout
    names = counters_for(setup)
    kernels = kernels_of(profile)
    if reproducible and setup.ranks > 1:
        sends_as_it_runs = kernels.pop(LOOPS[2])
        assert (sends_as_it_runs["passes"], len(sends_as_it_runs["uncounted"])) == (1, len(names) - 1)
    for kernel in kernels.values():
        assert kernel["passes"] > 1
        assert not kernel["uncounted"]
        assert len(kernel["launches"]) == STEPS * max(setup.ranks, 1)
        for counts in (launch["counters"] for launch in kernel["launches"]):
            assert counts.keys() == set(names)
            assert counts[names[0]] > 0
            assert counts[names[1]] >= 0
    if setup.has("emulated"):
        assert {it["counters"]["kernels"] for it in kernels["lift"]["launches"]} == {1}


@counts_events
@on("host", "emulated", "gpu serial", quick=QUICK)
def test_replays(program, setup):
    check_replay(program, setup, reproducible=False)


@counts_events
@on("host", "emulated", "gpu serial", quick=["threads np2", "gpu"])
def test_replays_when_reproducible(program, setup):
    check_replay(program, setup, reproducible=True)


@counts_events
@on(ALONE, "threads np2", "emulated-aos serial", "gpu serial")
def test_records_operators(program, setup):
    profile, _ = record_counters(program, setup, "operator")
    [kernel] = profile["kernels"]
    sends = setup.ranks > 1
    assert (kernel["name"], kernel["code"], kernel["processor"]) == ("shift", "library", processor_of(setup))
    assert total(kernel, "elements") == STEPS * (NODES - 1)
    assert (total(kernel, "halo_bytes") > 0) == sends
    assert (kernel["passes"] > 1) != sends
    assert all(it["seconds"] > 0 and it["bytes"] > 0 and it["counters"] for it in kernel["launches"])
    assert ("plan", "shift") in activities_of(profile)


@on("threads serial")
def test_never_replays_side_effects(program, setup):
    profile, _ = record_counters(program, setup, "side-effects")
    [kernel] = profile["kernels"]
    assert kernel["passes"] == 1
    assert list(kernel["launches"][0]["counters"]) == ["task-clock"]
    assert "more than its arguments" in kernel["uncounted"]["page-faults"]


def own_loops_of(setup):
    return "own-device" if setup.has("device") else "own-host"


@on(ALONE, PAIR, "emulated-aos serial", "emulated-aos np2", "gpu-aos serial")
def test_records_own_loops(program, setup):
    profile = record(program, own_loops_of(setup))
    assert list(kernels_of(profile)) == OWN_LOOPS
    # Each takes 2 ms. A GPU that other processes share may come to a loop's first event late.
    assert max(it["seconds"] for kernel in profile["kernels"] for it in kernel["launches"]) > 0.0015
    least_seconds = 0 if setup.has("gpu") else 0.0015
    for kernel in profile["kernels"]:
        launches = kernel["launches"]
        assert (kernel["code"], kernel["processor"]) == ("upstream", processor_of(setup))
        assert len(launches) == STEPS * max(setup.ranks, 1)
        assert all(it["seconds"] > least_seconds and it["bytes"] > 0 for it in launches)
        assert {it["halo_bytes"] > 0 for it in launches} == {setup.ranks > 1}
    assert ("plan", "named first") in activities_of(profile)


@on(ALONE, "emulated-aos serial")
def test_gives_own_loops_one_pass(program, setup):
    first, *others = counters_for(setup)
    profile, _ = record_counters(program, setup, own_loops_of(setup))
    assert list(kernels_of(profile)) == OWN_LOOPS
    for kernel in profile["kernels"]:
        assert kernel["passes"] == 1
        assert {tuple(it["counters"]) for it in kernel["launches"]} == {(first,)}
        assert all("cannot be replayed" in kernel["uncounted"][name] for name in others)


@on(PAIR)
def test_shows_a_rank_that_waits(program):
    early, *_ = kernels_of(record(program, "late"))["lift"]["launches"]
    assert early["wait_seconds"] > 0.1


def test_merges_a_long_run(program):
    profile = record(program, "long")
    [kernel] = profile["kernels"]
    assert totals(kernel, "count", "elements", "bytes") == [2e5, 2e5, 32e5]
    assert len(kernel["launches"]) <= 1 << 15 | 1
    assert profile["merged"]
    assert "merged" in profile["notes"][0]


def test_never_estimates_a_counter(program):
    program(env={**PROFILED, "LOP2_PROFILE_METRICS": "all no-such-event,instructions"}).expect('"no-such-event"')
    profile = checked_profile()
    why_not = {counter["name"]: counter["unavailable"] for counter in profile["counters"]}
    assert {"instructions", "branches", "memory-reads", "memory-writes", "stalls"} < why_not.keys()
    assert why_not["no-such-event"]
    available = {name for name, reason in why_not.items() if reason is None}
    for kernel in profile["kernels"]:
        counted = {name for launch in kernel["launches"] for name in launch.get("counters", {})}
        assert counted | kernel["uncounted"].keys() == available
    listed = re.search(r"^CPU counters +(.*)$", run(LOP2, "info").expect().stdout, re.MULTILINE)
    assert why_not.keys() & listed[1].split(", ") == available


def test_writes_to_standard_output_last(program):
    before, text = program("fork", env={"LOP2_PROFILE": "-"}).expect().stdout.splitlines()
    assert before.startswith("total ")
    assert text.startswith('{"format":"lop2-profile"')
    assert list(kernels_of(json.loads(text))) == LOOPS
    assert not os.listdir()


@pytest.mark.parametrize(("part", "setup"), [("no-exit", PLAIN), ("move", PLAIN), ("finalize", *setups(PAIR))])
def test_is_written_anyway(program, setup, part):
    profile = record(program, part)
    assert list(kernels_of(profile)) == LOOPS
    assert len(profile["ranks"]) == max(setup.ranks, 1)


def endings():
    for ending in ENDINGS:
        yield case(ending, PLAIN)
    for ending, setup in product(
        ("mistake", "sigterm"), setups("threads serial", "emulated-aos serial", "gpu-aos serial")
    ):
        yield case(ending, setup, long=not setup.has("gpu"))
    for ending, setup in product(ENDINGS_ON_RANKS, setups(PAIR, "untranslated np3")):
        yield case(ending, setup, long=not (setup.has(PAIR) and ending in ("twice lone-mistake", "sigterm")))


@pytest.mark.timeout(60)
@pytest.mark.parametrize(("ending", "setup"), list(endings()))
def test_outlives_the_program(program, setup, ending):
    status, note = (ENDINGS_ON_RANKS if setup.ranks else ENDINGS)[ending]
    Path(PROFILE).write_text("earlier")
    result = program(*ending.split(), env=PROFILED)
    assert result.status == status or (status is None and result.status != 0)
    profile = checked_profile()
    launches = {name: total(kernel, "count") for name, kernel in kernels_of(profile).items()}
    ranks = max(setup.ranks, 1)
    expected = {**({"first part": ranks} if "twice" in ending else {}), **dict.fromkeys(LOOPS, STEPS * ranks)}
    if ending == "busy":
        assert launches.pop("lift") > expected.pop("lift"), "expected the loops that the signal interrupted"
    assert launches == expected
    assert len(profile["ranks"]) == ranks
    notes = [it for it in profile["notes"] if "merged" not in it]
    assert any(note in it for it in notes) if note else not notes
    assert os.listdir() == [PROFILE]


@on(ALONE, PAIR, "emulated-aos serial", quick=[ALONE])
def test_holds_every_part_of_a_program_that_starts_twice(program):
    kernels = kernels_of(record(program, "twice"))
    assert list(kernels) == ["first part", *LOOPS]
    assert kernels["first part"]["launches"][0]["end"] < kernels["lift"]["launches"][0]["start"]
    Path("output").write_text(program("twice", env={"LOP2_PROFILE": "-"}).expect().stdout)
    run(LOP2, "report", "output").expect("first part", "lift")


@on(PAIR)
def test_needs_only_one_rank_to_ask(program):
    run(program.path, ":", "-n", 1, "env", f"LOP2_PROFILE={PROFILE}", program.path, ranks=1).expect()
    assert len(read_profile()["ranks"]) == 2


@on(ALONE, PAIR)
def test_refuses_a_path_that_it_cannot_write(program):
    program(env={"LOP2_PROFILE": "absent/p.json"}).expect_error("op_init", "LOP2_PROFILE", "absent/p.json")


@pytest.mark.app("airfoil")
@on("emulated-aos serial", "gpu-aos serial", quick=["gpu"])
def test_a_gpu_build_records_the_same_work_on_the_cpu(app):
    def work(target, processor):
        kernels = record(app, "--grid", "7x9", "--iters", 2, LOP2_TARGET=target)["kernels"]
        assert [kernel["processor"] for kernel in kernels] == [processor] * 5
        return [(kernel["name"], totals(kernel, "count", "elements", "bytes")) for kernel in kernels]

    assert work("cuda", "gpu") == work("cpu", "cpu")


def run_chains(app, setup, **env):
    """Runs airfoil so that its loops come to run as one. Fronts need a larger mesh than an emulated GPU could bear."""
    grid = "7x9" if setup.has("device") else "120x120"
    return app("--grid", grid, "--iters", ITERATIONS, env={"LOP2_GPU_FUSION": "gather", **env}).expect()


with_chains = on("threads serial", "emulated-aos serial", "gpu-aos serial")


@pytest.mark.app("airfoil")
@with_chains
def test_shows_chains_and_changes_none(app, setup):
    result = run_chains(app, setup, **PROFILED)
    profile = checked_profile()
    way = "gathered" if setup.has("device") else "fronts"
    calls = Counter()
    for chain in profile["chains"]:
        assert chain["processor"] == processor_of(setup)
        assert "why_loop_by_loop" in chain or any("way" in part for part in chain["parts"])
        calls.update([name for part in chain["parts"] for name in part["loops"]] * len(chain["runs"]))
    assert all(0 <= count - calls[name] <= 2 for name, count in CALLS.items()), "only first calls run alone"
    launches = [it for kernel in profile["kernels"] for it in kernel["launches"]]
    last = max(profile["chains"], key=lambda chain: chain["runs"][-1]["start"])
    whole = last["runs"][-1]
    within = [it for it in launches if it["start"] >= whole["start"]]
    assert len(within) == sum(len(part["loops"]) for part in last["parts"])
    assert whole["seconds"] == pytest.approx(sum(it["seconds"] for it in within), abs=1e-8)
    saved = sum(it["bytes"] for it in within) - whole["bytes"]
    assert way in [part.get("way") for part in last["parts"]]
    assert (last["as_graph"], saved > 0) == (setup.has("device"), setup.has("device"))
    assert way in [path.get("chained") for path in kernels_of(profile)["res_calc"]["paths"]]
    run(LOP2, "report", PROFILE).expect(f"[{way}: ")
    assert setup.has("gpu") or printed(result, "rms") == printed(run_chains(app, setup), "rms")


@pytest.mark.app("airfoil")
@with_chains
def test_sections_have_each_loop_of_a_chain(app, setup):
    run_chains(app, setup, OP_PROFILE_LEVEL="2", OP_PROFILE_JSON_OUTPUT="sections.json")
    (timed,) = json.loads(Path("sections.json").read_text())["children"]
    clocks = {loop["name"].partition("/")[0]: loop["clock"] for loop in timed["children"]}
    assert {name: clock["n"] for name, clock in clocks.items()} == CALLS
    assert all(clock["min"] > 0 for clock in clocks.values())
    assert sum(clock["total"] for clock in clocks.values()) < timed["clock"]["total"]


@pytest.mark.app("airfoil")
@with_chains
def test_the_timing_table_has_the_same_times(app, setup):
    output = run_chains(app, setup, **PROFILED).stdout
    table = re.findall(r"^ +(\d+) +(\S+) +\S+ +(\S+) +\S+  (\w+)$", output, re.MULTILINE)
    kernels = kernels_of(checked_profile())
    assert [name for *_, name in table] == list(kernels)
    for count, seconds, plan_seconds, name in table:
        expected = [int(count), float(seconds) - float(plan_seconds)]
        assert totals(kernels[name], "count", "seconds") == pytest.approx(expected, abs=2e-6)


@pytest.mark.app("airfoil_fortran")
@on(ALONE, "threads np2")
def test_records_fortran(app, setup):
    profile = record(app, "--grid", "7x9", "--iters", 2)
    assert sorted(total(kernel, "count") / max(setup.ranks, 1) for kernel in profile["kernels"]) == [2, 4, 4, 4, 4]
    assert profile["command"][1:3] == ["--grid", "7x9"]


@pytest.mark.program("fortran_own_loops")
def test_names_fortrans_own_loops(program):
    assert kernels_of(record(program))["pass_along"]["code"] == "upstream"
