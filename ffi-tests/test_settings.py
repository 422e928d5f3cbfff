"""Upstream's run-time arguments and variables, and the reports of where time goes."""

import csv
import json
import re
from pathlib import Path

import pytest

from harness import PLAIN, on, setups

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
EVERY_LOOP = ["flux", "flux_2", "update", "pre_update", "update"]
# The file's lines, OP_FALLBACK_MODE, the loops that it allows, and those that it warns of.
WHITELISTS = {
    "whole-names": ("flux\nup.*\n", None, ["flux", "update", "update"], ["flux_2", "pre_update"]),
    "silent": (r"flux_\d|(?!flux|up).*", "silent", ["flux_2", "pre_update"], []),
    "warned-once": ("flux.*\r\n", "warn", ["flux", "flux_2"], ["update", "pre_update"]),
    "empty": ("", "error", EVERY_LOOP, []),
    "missing": (None, "error", EVERY_LOOP, []),
}
BAD_WHITELISTS = {
    "error": ("flux", "error", ["flux_2", "OP_FALLBACK_MODE"]),
    "bad-mode": ("flux", "loud", ["OP_FALLBACK_MODE", "loud"]),
    "bad-pattern": ("flux\na)(b", None, ["OP_WHITELIST", "line 2", "a)(b"]),
}

pytestmark = pytest.mark.program("settings")
alone_and_on_ranks = on("untranslated serial", "untranslated np3")


@pytest.mark.parametrize(("arguments", "words"), ARGUMENTS.values(), ids=ARGUMENTS)
def test_argument(program, arguments, words):
    program("variables", *arguments).expect(*words)


def test_refuses_a_frequency_of_zero(program):
    program("variables", "OP_TEST_FREQ=0").expect_error("OP_TEST_FREQ", "0")


def test_any_value_of_auto_soa_turns_it_on(program):
    program("variables", env={"OP_AUTO_SOA": "0"}).expect("soa=1")


def test_copies_arrays(program):
    program("aliasing").expect("aliased=0")


@alone_and_on_ranks
def test_borrows_arrays_if_asked(program):
    program("aliasing", "OP_NO_REALLOC").expect("aliased=1")


def with_whitelist(program, lines, mode):
    if lines is not None:
        Path("whitelist").write_text(lines)
    return program("fallbacks", env={"OP_WHITELIST": "whitelist", "OP_FALLBACK_MODE": mode})


@pytest.mark.parametrize(("lines", "mode", "allowed", "warned"), WHITELISTS.values(), ids=WHITELISTS)
def test_whitelist(program, lines, mode, allowed, warned):
    output = with_whitelist(program, lines, mode).expect().output
    assert re.findall(r"main variant of (\w+)", output) == allowed
    assert re.findall(r"fallback kernel for (\w+)", output) == warned
    assert ("cannot read" in output) == (lines is None)


@pytest.mark.parametrize(("lines", "mode", "words"), BAD_WHITELISTS.values(), ids=BAD_WHITELISTS)
def test_whitelist_stops_the_program(program, lines, mode, words):
    with_whitelist(program, lines, mode).expect_error(*words)


@alone_and_on_ranks
def test_timing_reports(program, setup):
    result = program("reports").expect()
    ranks = max(setup.ranks, 1)
    table = Path("table.txt").read_text()
    assert result.stdout.count(table) == 1
    assert re.search(rf"^ +2 +0.500000 .* {4 * ranks}.00  tabled$", table, re.MULTILINE)
    if ranks > 1:
        tabled, untabled = re.findall(r"(\S+): height: (\d+) messages, (\d+) bytes", table)
        assert tabled[:2] == ("tabled", "12"), "expected 6 messages a call"
        assert untabled == ("untabled", *tabled[1:])

    header, *rows = csv.reader(Path("times.csv").read_text().splitlines())
    columns = "rank,thread,nranks,nthreads,count,total time,plan time,mpi time,GB used,GB total,kernel name"
    assert ",".join(header) == columns
    tabled = ["2", "0.500000", "0.000000", "2.000000", "4.000000", "tabled"]
    by_hand = ["1", "2.000000", "0.000000", "0.000000", "0.000000", "'=by,hand"]
    expected = [[str(rank), "0", str(ranks), "1", *row] for rank in range(ranks) for row in (tabled, by_hand)]
    assert [row[:7] + row[8:] for row in rows] == expected


def outline(node, ranks):
    assert list(node) == ["children", "clock", "name", "num_ranks", "type"]
    clock = node["clock"]
    assert list(clock) == ["max", "min", "n", "total"]
    assert clock["min"] <= clock["max"] <= clock["total"]
    assert node["num_ranks"] == ranks
    assert clock["n"] in (ranks, 2 * ranks)
    return [node["name"], node["type"], [outline(child, ranks) for child in node["children"]]]


def test_profile_level_0_records_nothing(program):
    result = program("reports", env={"OP_PROFILE_LEVEL": "0", "OP_PROFILE_JSON_OUTPUT": "also.json"}).expect()
    assert "solve" not in result.output
    assert not list(Path().glob("*.json"))


@pytest.mark.parametrize(
    ("level", "setup"), [(None, PLAIN), ("2", PLAIN), ("3", PLAIN), ("3", *setups("untranslated np3"))]
)
def test_profile_level(program, setup, level):
    result = program("reports", env={"OP_PROFILE_LEVEL": level, "OP_PROFILE_JSON_OUTPUT": "also.json"}).expect()
    first, second = (path.read_text() for path in Path().glob("*.json"))
    assert first == second
    assert result.stdout.count('solve "it"') == 1
    kernels = [[f"{name}/seq/Indirect", 1, PHASES if level == "3" else []] for name in ("tabled", "untabled")]
    assert outline(json.loads(first), max(setup.ranks, 1)) == [
        "wheel",
        0,
        [['solve "it"', 0, kernels if level else []]],
    ]
