"""The renumbering that happens by default: that it does, and that no program can tell."""

import json
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import BUILD, HAS_HDF5, on, setups
from harness.outputs import PROFILE, PROFILED, read_profile

GOES_BACK = "the mesh goes back to its declared order"
NOT_RENUMBERED = "the mesh is not renumbered"
EVERY_KIND = ("threads serial", "emulated-aos serial", "gpu-soa serial")
CAN_COMPARE_HDF5 = HAS_HDF5 and find_spec("h5py") and find_spec("meshio")

pytestmark = pytest.mark.program("hidden_order")


def expect_course(result, times, is_renumbered, words=()):
    """How often the mesh was renumbered, whether it still was at the end, and what the program was told, once."""
    result.expect()
    profile = read_profile()
    last_rank = len(profile["ranks"]) - 1
    records = [record for it in profile["activities"] if it["kind"] == "renumber" for record in it["records"]]
    assert sum(it["count"] for it in records if it["rank"] == last_rank) == times
    assert profile["renumbered"] == is_renumbered
    for word in words:
        assert result.output.count(word) == 1
    assert any("the mesh" in word for word in words) or "the mesh" not in result.stderr


def contents(file):
    """HDF5 stamps its objects with the time, so only its datasets count."""
    if file.suffix != ".h5":
        return file.read_bytes()
    return {name: repr(values.tolist()) for name, values in import_module("meshes").tables(file).items()}


@on("translated", quick=["threads", "seq serial", "seq np2", "emulated-aos serial", "emulated-soa np3", "gpu"])
def test_nothing_shows(program, setup, tmp_path):
    def run_in(folder, **env):
        folder.mkdir()
        checkpoint = [tmp_path / "off/saved.h5"] if CAN_COMPARE_HDF5 else []
        return program("all", *checkpoint, env={"LOP2_PROFILE": str(tmp_path / PROFILE), **env}, cwd=folder)

    before = run_in(Path("off"), LOP2_RENUMBER="0")
    expect_course(before, 0, False)
    after = run_in(Path("default"))
    expect_course(after, 1, True)
    for loop in read_profile()["kernels"]:
        if loop["name"] == "pick_peak" and loop["processor"] == "cpu":
            assert "lanes" in json.dumps(loop["paths"]), "ties have cost the lanes"
    assert after.stdout == before.stdout
    assert after.stderr == before.stderr
    for file in Path("off").iterdir():
        assert contents(file) == contents(Path("default", file.name)), file.name


@on("translated serial")
@pytest.mark.parametrize("part", ["many-to-one", "overlay"])
def test_stays_renumbered(program, part):
    expect_course(program(part, env=PROFILED), 1, True)


@on("translated serial")
def test_goes_back_when_a_set_is_shortened(program):
    expect_course(program("shorten", env=PROFILED), 1, False, [GOES_BACK, 'size of set "edges"'])


@on("threads serial")
def test_is_renumbered_again_for_a_later_stage(program):
    expect_course(program("stages", env=PROFILED), 2, True)


@on("threads serial")
def test_goes_back_when_most_loops_run_in_order(program):
    expect_course(program("mostly-in-turn", env=PROFILED), 1, False, [GOES_BACK, 'loops such as "count_calls"'])


@on("threads serial")
def test_goes_back_when_reproducible(program):
    result = program("all", env={**PROFILED, "LOP2_REPRODUCIBLE": "1"})
    expect_course(result, 1, False, [GOES_BACK, "LOP2_REPRODUCIBLE is set"])


@on("threads serial")
def test_spares_lent_arrays(program):
    expect_course(program("none", "OP_NO_REALLOC", env=PROFILED), 0, False, [NOT_RENUMBERED, "OP_NO_REALLOC"])


def test_spares_an_untranslated_program(program):
    expect_course(program("all", env=PROFILED), 0, False)


@on("seq serial", "threads serial", "threads np3", "emulated-aos np2", "gpu-soa serial")
def test_temporary_dats(program):
    program("temporaries").expect()


@on("threads serial")
def test_an_error_has_the_declared_numbers(program):
    program("bad-map").expect_error('"bad" row 17 points to 1048576')


# looking/main.cpp says what LOOKS and WHEN are. With each go the setups, and the course that `expect_course` expects.
LOOKING = {
    (0, "last"): (EVERY_KIND, 1, False, [GOES_BACK, "has not read", "plugin.cpp"]),
    (0, "addresses"): (["threads serial"], 1, False, [GOES_BACK, '"lower_end" compares the addresses']),
    (0, "printing"): (["seq serial"], 1, True, ["0 1000 2000 3000 4000 5000 "]),
    (1, "first"): (EVERY_KIND, 1, True),
    (1, "last"): (EVERY_KIND, 1, False),
    (1, "once"): (["threads serial"], 2, True),
    (1, "often"): (["threads serial"], 1, False, [NOT_RENUMBERED, "main.cpp:"]),
    (2, "never"): (EVERY_KIND, 1, True),
    (2, "in-a-kernel"): (EVERY_KIND, 1, False, [GOES_BACK, "looks at the library's arrays"]),
    (2, "first"): (["threads serial"], 0, False, [NOT_RENUMBERED, "main.cpp:"]),
    (2, "keeps"): (["threads serial"], 1, False, [NOT_RENUMBERED, "op_fetch_data"]),
}
PLUGIN = BUILD / "test/looking_plugin.so"


@pytest.mark.needs(PLUGIN, *(BUILD / f"test/looking_{looks}" for looks in range(3)))
@pytest.mark.parametrize(
    ("looks", "when", "setup"), [(*key, setup) for key, (where, *_) in LOOKING.items() for setup in setups(*where)]
)
def test_a_program_that_looks_at_its_arrays(setup, looks, when):
    Path("libplugin.so").symlink_to(PLUGIN)
    _, *course = LOOKING[looks, when]
    expect_course(setup.run(BUILD / f"test/looking_{looks}", when, env=PROFILED), *course)
