"""Upstream's run-time arguments and variables, and the reports of where time goes."""

import csv
import json
import re
from functools import partial

from harness import program_case, require, setups

DEFAULTS = "block=64 part=0 line=128 frequency=1073741824 base=0 soa=0 direct=0"
ARGUMENTS = {
    "none": ([], [DEFAULTS, "nelems=768 waste=1 entry=0"]),
    "OP_BLOCK_SIZE": (["OP_BLOCK_SIZE=128"], ["block=128 "]),
    "OP_PART_SIZE": (["OP_PART_SIZE=100"], ["part=100 ", "nelems=100 "]),
    "OP_CACHE_LINE_SIZE": (["OP_CACHE_LINE_SIZE=8"], ["line=8 ", "waste=0"]),
    "OP_TEST_FREQ": (["OP_TEST_FREQ=7"], ["frequency=7 "]),
    "OP_MAPS_BASE_INDEX": (["OP_MAPS_BASE_INDEX=1"], ["base=1 ", "entry=0"]),
    "OP_AUTO_SOA": (["OP_AUTO_SOA"], ["soa=1"]),
    "gpudirect": (["-gpudirect"], ["direct=1"]),
    "within-others": (["--op2=OP_PART_SIZE=50,OP_BLOCK_SIZE=32"], ["block=32 part=50 "]),
}
PHASES = [["MPI Exchanges", 0, []], ["Computation", 0, []]]


def fall_back(lines, mode, context):
    if lines is not None:
        (context.folder / "whitelist").write_text(lines)
    env = {"OP_WHITELIST": "whitelist", "OP_FALLBACK_MODE": mode}
    return context.launch("test/settings_seq", "fallbacks", env=env)


def whitelist(lines, mode, allowed, warned, context):
    result = fall_back(lines, mode, context).expect()
    result.require(re.findall(r"main variant of (\w+)", result.output) == allowed, f"expected {allowed} to be allowed")
    result.require(re.findall(r"fallback kernel for (\w+)", result.output) == warned, f"expected warnings of {warned}")
    result.require(("cannot read" in result.output) == (lines is None), "expected a word about a missing file only")


def refused(lines, mode, words, context):
    fall_back(lines, mode, context).expect_error(*words)


def timing_reports(setup, context):
    result, ranks = context.launch(setup.program("settings"), "reports").expect(), max(setup.ranks, 1)
    table = (context.folder / "table.txt").read_text()
    result.require(result.stdout.count(table) == 1, "expected the table once, as in the file")
    result.require(re.search(rf"^ +2 +0.500000 .* {4 * ranks}.00  tabled$", table, re.MULTILINE), "expected its row")
    traffic = re.findall(r"(\S+): height: (\d+) messages, (\d+) bytes", table)
    if ranks > 1:
        result.require([loop for loop, *_ in traffic] == ["tabled", "untabled"], "expected both loops' traffic")
        result.require(traffic[0][1:] == traffic[1][1:] and traffic[0][1] == "12", "expected 6 messages a call")

    header, *rows = csv.reader((context.folder / "times.csv").read_text().splitlines())
    columns = "rank,thread,nranks,nthreads,count,total time,plan time,mpi time,GB used,GB total,kernel name"
    require(",".join(header) == columns, f"the header is {header}")
    tabled = ["2", "0.500000", "0.000000", "2.000000", "4.000000", "tabled"]
    by_hand = ["1", "2.000000", "0.000000", "0.000000", "0.000000", "'=by,hand"]
    expected = [[str(rank), "0", str(ranks), "1", *row] for rank in range(ranks) for row in (tabled, by_hand)]
    require([row[:7] + row[8:] for row in rows] == expected, f"the rows are {rows}")


def outline(node, ranks):
    require(list(node) == ["children", "clock", "name", "num_ranks", "type"], f"the keys are {list(node)}")
    clock = node["clock"]
    require(list(clock) == ["max", "min", "n", "total"] and clock["min"] <= clock["max"] <= clock["total"], str(clock))
    require(node["num_ranks"] == ranks and clock["n"] in (ranks, 2 * ranks), f"{node} does not count every rank")
    return [node["name"], node["type"], [outline(child, ranks) for child in node["children"]]]


def profile(setup, level, context):
    env = {"OP_PROFILE_LEVEL": level, "OP_PROFILE_JSON_OUTPUT": "also.json"}
    result = context.launch(setup.program("settings"), "reports", env=env).expect()
    files = [path.read_text() for path in context.folder.glob("*.json")]
    if level == "0":
        result.require(not files and "solve" not in result.output, "expected no profile")
        return
    result.require(len(files) == 2 and files[0] == files[1], "expected the same JSON twice")
    result.require(result.stdout.count('solve "it"') == 1, "expected the tree once")
    kernels = [[f"{name}/seq/Indirect", 1, PHASES if level == "3" else []] for name in ("tabled", "untabled")]
    found = outline(json.loads(files[0]), max(setup.ranks, 1))
    require(found == ["wheel", 0, [['solve "it"', 0, kernels if level else []]]], f"the tree is {found}")


def cases(build):
    alone, several = setups(build, "untranslated serial", "untranslated np3")
    run = partial(program_case, program="settings", setup=alone)
    for name, (arguments, words) in ARGUMENTS.items():
        yield run(f"settings/argument/{name}", arguments=["variables", *arguments], words=words)
    yield run("settings/zero-frequency", arguments=["variables", "OP_TEST_FREQ=0"], error=["OP_TEST_FREQ", "0"])
    yield run("settings/OP_AUTO_SOA", arguments=["variables"], env={"OP_AUTO_SOA": "0"}, words=["soa=1"])
    yield run("settings/copied", arguments=["aliasing"], words=["aliased=0"])

    needs, everything = [alone.program("settings")], ["flux", "flux_2", "update", "pre_update", "update"]
    for name, body in {
        "whole-names": partial(whitelist, "flux\nup.*\n", None, ["flux", "update", "update"], ["flux_2", "pre_update"]),
        "silent": partial(whitelist, r"flux_\d|(?!flux|up).*", "silent", ["flux_2", "pre_update"], []),
        "warned-once": partial(whitelist, "flux.*\r\n", "warn", ["flux", "flux_2"], ["update", "pre_update"]),
        "empty": partial(whitelist, "", "error", everything, []),
        "missing": partial(whitelist, None, "error", everything, []),
        "error": partial(refused, "flux", "error", ["flux_2", "OP_FALLBACK_MODE"]),
        "bad-mode": partial(refused, "flux", "loud", ["OP_FALLBACK_MODE", "loud"]),
        "bad-pattern": partial(refused, "flux\na)(b", None, ["OP_WHITELIST", "line 2", "a)(b"]),
    }.items():
        yield alone.case(f"settings/whitelist/{name}", body, needs)

    for setup in (alone, several):
        needs = [setup.program("settings")]
        yield run("settings/OP_NO_REALLOC", setup=setup, arguments=["aliasing", "OP_NO_REALLOC"], words=["aliased=1"])
        yield setup.case("settings/timing-reports", partial(timing_reports, setup), needs)
        for level in ("3",) if setup.ranks else ("0", None, "2", "3"):
            yield setup.case(f"settings/profile-level-{level or 'default'}", partial(profile, setup, level), needs)
