"""op_partition's methods, with the real libraries where they are installed and without them."""

import re

import pytest

from harness import on, run, setups
from harness.compilers import LIB

PREFIXES = {name: f"{name}_INSTALL_PATH" for name in ("PARMETIS", "PTSCOTCH", "KAHIP")}
NO_LIBRARIES = dict.fromkeys(PREFIXES.values(), ".")
FALLBACK = "uses the built-in partitioner instead of"
GOOD = "balanced compact"

# A method, the setup's ranks, and the traits of partition.cpp.
WITH_LIBRARIES = [
    *(
        (f"{name} KWAY", ranks, traits)
        for name in PREFIXES
        for ranks, traits in [(2, GOOD), (3, f"{GOOD} lopsided"), (5, f"{GOOD} isolated"), (5, "balanced tiny")]
    ),
    ("PARMETIS GEOM", 2, "balanced float"),
    ("PARMETIS GEOM", 3, "balanced lopsided 3d"),
    ("PARMETIS GEOM", 5, "balanced tiny"),
    ("PARMETIS GEOMKWAY", 2, f"{GOOD} float 3d"),
    ("PARMETIS GEOMKWAY", 5, f"{GOOD} lopsided isolated"),
]
OUR_OWN = [
    ("INERTIAL any", 1, "blocks"),
    ("INERTIAL any", 2, "balanced straight"),
    ("INERTIAL any", 3, "balanced straight float 3d lopsided"),
    ("INERTIAL any", 5, "balanced isolated"),
    ("INERTIAL any", 5, "balanced tiny"),
    ("INERTIAL any", 3, "forced"),
    ("RANDOM any", 3, "balanced lopsided"),
    ("RANDOM any", 5, "forced by-array"),
    ("EXTERNAL any", 3, "lopsided"),
    ("EXTERNAL any", 2, "by-call"),
    ("BLOCK any", 2, "blocks"),
    (" ", 2, "blocks null"),
]
WARNINGS = [
    ("METIS KWAY", "blocks", '"METIS"'),
    ("PTSCOTCH GEOM", "blocks", '"GEOM"'),
    ("PARMETIS KWAY", "blocks null", "needs a map"),
    ("INERTIAL any", "blocks null", "needs a dat"),
    ("EXTERNAL any", "blocks null", "needs a dat"),
]
ON_RANKS = {setup.ranks: setup for setup in setups("untranslated mpi")}

pytestmark = pytest.mark.program("partition")


def each_of(rows):
    return pytest.mark.parametrize(
        ("method", "setup", "traits"), [(method, ON_RANKS[ranks], traits) for method, ranks, traits in rows]
    )


def partition(program, method, traits, env=None):
    """It passes its own checks. Returns the lines that it prints."""
    return program(*method.split(" "), *traits.split(), env=env).expect().output.splitlines()


def expect_silence(lines):
    """Skips if the library is missing, or is for another MPI."""
    if len(lines) == 1 and re.search(f"{FALLBACK}.*(_INSTALL_PATH|is built for)", lines[0]):
        pytest.skip(lines[0])
    assert not lines


@each_of(WITH_LIBRARIES)
def test_with_a_library(program, method, traits):
    expect_silence(partition(program, method, traits))


@each_of([*OUR_OWN, *((method, 1, "blocks null") for method in ("PTSCOTCH KWAY", "BLOCK any"))])
def test_without_a_library(program, method, traits):
    assert not partition(program, method, traits)


@on("untranslated np3")
@pytest.mark.parametrize(
    "method", ["PARMETIS KWAY", "PARMETIS GEOM", "PARMETIS GEOMKWAY", "PTSCOTCH KWAY", "KAHIP KWAY"]
)
def test_stands_in_for_a_missing_library(program, method):
    [line] = partition(program, method, f"{GOOD} lopsided", NO_LIBRARIES)
    assert FALLBACK in line


@on("untranslated np2")
@pytest.mark.parametrize(("method", "traits", "words"), WARNINGS)
def test_warns(program, method, traits, words):
    [line] = partition(program, method, traits)
    assert words in line


@on("untranslated np1")
def test_one_rank_warns_only_of_a_misspelt_name(program):
    assert not partition(program, " ", "blocks null")
    [line] = partition(program, "PARMETS KWAY", "blocks")
    assert '"PARMETS"' in line


@on("emulated-aos np3")
@pytest.mark.parametrize("method", ["PARMETIS KWAY", "PARMETIS GEOM", "PTSCOTCH KWAY", "INERTIAL any", "RANDOM any"])
def test_weighs_a_hybrid_jobs_ranks(program, method):
    expect_silence(partition(program, method, "weighted balanced"))


@on("emulated-aos np3")
def test_stands_in_for_kahip_in_a_hybrid_job(program):
    [line] = partition(program, "KAHIP KWAY", "weighted balanced")
    assert FALLBACK in line


@on("untranslated np3")
def test_refuses_a_bad_rank(program):
    program("EXTERNAL", "", "out-of-range").expect_error('"owners"', "77", "rank 41")


@on("untranslated np3")
def test_refuses_a_bad_point(program):
    program("INERTIAL", "", "nan").expect_error('"x"', "77", "NaN")


def test_keeps_its_metis_private():
    symbols = run("nm", "-D", LIB / "liblop2.so").expect("op_partition").stdout
    assert "metis" not in symbols.lower()
    assert " gk_" not in symbols


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.xdist_group("gigabytes")
@pytest.mark.program("huge_dat")
@on("untranslated np2")
def test_moves_a_huge_dat(program):
    """It needs about 9 GB of memory."""
    program().expect()
