"""The benchmark reports each row, and fails one whose answer is wrong. No time is checked."""

import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BUILD, ROOT, needs_checkout, needs_hdf5, needs_tools, run

BENCH = [sys.executable, ROOT / "bench/run.py"]
BRIEFLY = ["--meshes", "45k", "--variants", "genseq", "--iters", 3]
SOLVER = ["solvers", "--solvers", "airfoil", *BRIEFLY]
SOLVERS_TABLE = "Solvers: an iteration"
OUR_WAYS = {"lop2", "lop2, no chains", "lop2, reproducible"}


def needs(*programs):
    return pytest.mark.needs(*(BUILD / "bin" / program for program in programs))


needs_airfoil = needs("memory_floor", "airfoil_seq", "airfoil_genseq")
needs_blocks = needs(
    *(f"{name}_{kind}" for name in ("cubed_sphere", "multigrid") for kind in ("by_hand", "seq", "mpi_openmp"))
)


def bench(*words, status=0):
    """What it printed, and the rows that it saved."""
    options = ["--build", BUILD, "--no-build", "--save", "rows.json"]
    result = run(*BENCH, *words, *options).expect(status=status)
    return result, json.loads(Path("rows.json").read_text())


def programs(rows, having):
    return {row["program"] for row in rows if having in row}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def other_build(**scripts):
    """A build folder with the same programs, but for these."""
    folder = Path("other").resolve()
    for name, text in scripts.items():
        script(folder / "bin" / name, text)
    for program in (BUILD / "bin").iterdir():
        if program.name not in scripts:
            (folder / "bin" / program.name).symlink_to(program)
    (folder / "share").symlink_to(BUILD / "share")
    return folder


def claims(answer):
    return f"printf 'timed_iterations 1\\nsetup_seconds 1\\n{answer}\\nsolve_seconds 1\\n'"


@needs_airfoil
def test_reports_loops_and_peers():
    Path("airfoil_genseq_twin").symlink_to(BUILD / "bin/airfoil_seq")
    result, rows = bench(*SOLVER, "--peers", Path.cwd())
    result.expect("Fastest peer", "Chains' gain", "All answers agree")
    for loop in ("", " save_soln", " adt_calc", " res_calc", " update"):
        timed = programs((row for row in rows if row["case"] == f"airfoil 45k{loop}"), "seconds")
        assert timed == {*OUR_WAYS, "airfoil_genseq_twin"}
    run(*BENCH, "report", "rows.json").expect("airfoil 45k res_calc", "x floor")


@needs_airfoil
def test_fails_a_wrong_peer():
    script(Path("airfoil_genseq"), claims("rms 0.5"))
    script(Path("airfoil_openmp"), "exit 3")
    result, rows = bench(*SOLVER, "--no-loops", "--peers", Path.cwd(), status=1)
    result.expect("wrong answer: rms is 0.5", "status 3", "2 of 5 rows failed", status=1)
    assert programs(rows, "failure") == {"airfoil_genseq", "airfoil_openmp"}
    assert programs(rows, "seconds") == OUR_WAYS


@needs_airfoil
def test_compares_with_a_baseline():
    """The baseline's best run counts, and by default it is given no setting."""
    real = BUILD / "bin/airfoil_genseq"
    log = Path("log").resolve()
    slowly = f"""env | grep -E '^(OMP_|OP_|LOP2_RE)' >>{log}.settings; echo >>{log}
{real} "$@" && echo solve_seconds $((2000 + $(wc -l <{log}) % 2 * 1000))"""
    baseline = other_build(airfoil_genseq=slowly)
    alone = ["--no-loops", "--no-reproducible", "--no-unchained"]
    result, (row,) = bench(*SOLVER, *alone, "--baseline", baseline, "--repeat", 3)
    result.expect("against the baseline: -")
    assert row["baseline_seconds"] == 1000
    assert log.read_text() == "\n" * 3
    assert Path("log.settings").read_text() == ""


@needs_airfoil
def test_compares_with_no_chains():
    """The stand-in takes twice as long without chains, and then spends less on plans."""
    table = "      3    1.000000     0.000000      0.${LOP2_CHAINS:-2}50000        1.00  flux"
    real = BUILD / "bin/airfoil_genseq"
    stand_in = f'{real} "$@" | grep ^[rts]; echo "{table}"; echo solve_seconds $((4 - ${{LOP2_CHAINS:-2}}))'
    options = ["--no-loops", "--no-reproducible", "--build", other_build(airfoil_genseq=stand_in), "--no-build"]
    result = run(*BENCH, *SOLVER, *options).expect("Their plans, ms")
    assert result.stdout.splitlines()[-3].split()[-3:-1] == ["2.00", "200"]


@needs_airfoil
def test_fails_a_wrong_baseline():
    baseline = other_build(airfoil_genseq=claims("rms 0.5"))
    result, _ = bench(*SOLVER, "--no-loops", "--baseline", baseline, status=1)
    result.expect("with the baseline, wrong answer", status=1)


@needs_airfoil
def test_sets_up_side_by_side():
    """As on a GPU, but with a CPU's programs."""
    real = BUILD / "bin/airfoil_genseq"
    build = other_build(lop2="", memory_floor="echo 1e9", airfoil_cuda=f'exec {real} "$@"')
    script(Path("peers/airfoil_cuda"), "exit 3")
    options = ["--only", "gpu", "--solvers", "airfoil", "--meshes", "45k", "--iters", 11, "--peers", "peers"]
    result = run(*BENCH, *options, "--no-loops", "--build", build, "--no-build")
    result.expect("lop2, reproducible", "--warm-up 10 --wait", "1 of 4 rows failed", status=1)


def test_checks_translations():
    lop2 = BUILD / "bin/lop2"
    script(Path("translate_twin"), f'exec {lop2} translate "$@"')
    script(Path("translate_badly"), f'{lop2} translate "$@" && echo "double g = gain = 1;" >>part0.cpp')
    result, rows = bench("translation", "--translate-loops", 2, "--peers", Path.cwd(), status=1)
    result.expect("2 loops in 1 files", "wrong answer: sum", status=1)
    assert programs(rows, "seconds") == {"lop2", "translate_twin"}
    assert programs(rows, "failure") == {"translate_badly"}


@pytest.mark.long
@needs_airfoil
def test_times_the_profiler():
    _, rows = bench("--only", "profiler", *BRIEFLY)
    assert programs(rows, "seconds") == {"lop2", "lop2, profiled", "lop2, again"}
    assert {row["case"] for row in rows} == {"45k", "3 cells"}


@pytest.mark.mpi
@needs("setup_mpi_seq")
def test_sets_up_against_a_peer():
    Path("setup_mpi_twin").symlink_to(BUILD / "bin/setup_mpi_seq")
    _, rows = bench("set-up", "--setup-meshes", "30k", "--peers", Path.cwd())
    ours, twin = (row["figures"]["halo"] for row in rows if row["case"] == "INERTIAL 30k")
    assert ours == twin > 0
    assert "lop2, built-in" in programs(rows, "seconds")


@pytest.mark.long
@pytest.mark.mpi
@needs_blocks
@needs("memory_floor", "operators_seq", "boundary_traffic")
def test_reports_boundaries():
    _, rows = bench("--only", "boundaries", "--short", "--variants", "mpi_openmp")
    kinds = {row["case"].partition(":")[0] for row in rows if "seconds" in row}
    assert kinds == {"structured", "irregular", "pruning", "cubed_sphere", "multigrid"}
    assert [row["figures"]["most bytes"] > 0 for row in rows if row["on"] == "96 ranks"] == [True, True]


@pytest.mark.long
@pytest.mark.mpi
@needs_blocks
def test_fails_a_wrong_twin():
    build = other_build(multigrid_by_hand=claims("residual 0.5"))
    options = ["block-solvers", "--short", "--variants", "mpi_openmp", "--build", build, "--no-build"]
    result = run(*BENCH, *options)
    result.expect("by hand, on 1 thread failed multigrid", "wrong answer", "1 of 4 rows failed", status=1)


def test_publishes_results():
    def publish(on, machine, seconds):
        case = {"table": SOLVERS_TABLE, "case": "airfoil 720k", "on": on, "machine": machine}
        ours = {**case, "program": "lop2", "seconds": seconds, "figures": {"x floor": 1.0, "peak MiB": 9.0}}
        peers = [{**case, "program": f"peer{time}", "seconds": time} for time in (0.009, 0.006)]
        unchained = {**ours, "program": "lop2, no chains", "seconds": 1.5 * seconds}
        Path("run.json").write_text(json.dumps([ours, unchained, *peers]))
        run(*BENCH, "publish", "run.json", "--docs", Path.cwd()).expect()

    page = Path("benchmark.md")
    page.write_text("Above\n<!-- bench/run.py publish writes from here -->\n<!-- to here -->\nBelow\n")
    publish("GPU", "Old", 0.001)
    publish("1 thread", "A <CPU>", 0.002)
    publish("GPU", "New", 0.006)
    text = page.read_text()
    assert all(words in text for words in ("Above", "Below", "On New", "| 2.000 | 3.00 |", "| 6.000 | 1.00 |"))
    assert "| 9.000 | 1.50 | 0 | 9.0 |" in text
    assert "Old" not in text
    labels = ElementTree.parse("benchmark.svg").getroot().itertext()
    assert {"1 thread, A <CPU>", "3.0x", "1.0x"} <= set(labels)


@needs_checkout
def test_manual_is_as_published():
    docs = shutil.copytree(ROOT / "docs", Path("docs"))
    run(*BENCH, "publish", "--docs", docs).expect()
    run("diff", "-r", ROOT / "docs", docs).expect()


@pytest.mark.long
@needs_hdf5
@needs_tools("gmsh")
def test_times_the_mesh_import():
    pytest.importorskip("meshio")
    result, _ = bench("mesh-import", "--cells", 2000, "--repeat", 1)
    result.expect("x floor", "meshio", "2.2-text")
