"""The benchmark reports each row, and fails one whose answer is wrong. No time is checked."""

import json
import shutil
import sys
from xml.etree import ElementTree

from harness import ROOT, Case

AIRFOIL = ["bin/memory_floor", "bin/airfoil_seq", "bin/airfoil_genseq"]
BLOCKS = [f"bin/{name}_{kind}" for name in ("cubed_sphere", "multigrid") for kind in ("by_hand", "seq", "mpi_openmp")]
BRIEFLY = ["--meshes", "45k", "--variants", "genseq", "--iters", 3]
SOLVER = ["solvers", "--solvers", "airfoil", *BRIEFLY]
SOLVERS_TABLE = "Solvers: an iteration"


def bench(context, *words, status=0):
    """What it printed, and the rows that it saved."""
    options = ["--build", context.build.folder, "--no-build", "--save", "rows.json"]
    result = context.run(sys.executable, ROOT / "bench/run.py", *words, *options).expect(status=status)
    return result, json.loads((context.folder / "rows.json").read_text())


def programs(rows, having):
    return {row["program"] for row in rows if having in row}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def other_build(context, **scripts):
    """A build folder with the same programs, but for these."""
    folder = context.folder / "other"
    for name, text in scripts.items():
        script(folder / "bin" / name, text)
    for program in (context.build.folder / "bin").iterdir():
        if program.name not in scripts:
            (folder / "bin" / program.name).symlink_to(program)
    (folder / "share").symlink_to(context.build.folder / "share")
    return folder


def claims(answer):
    return f"printf 'timed_iterations 1\\nsetup_seconds 1\\n{answer}\\nsolve_seconds 1\\n'"


def reports_loops_and_peers(context):
    (context.folder / "airfoil_genseq_twin").symlink_to(context.build.folder / "bin/airfoil_seq")
    result, rows = bench(context, *SOLVER, "--peers", context.folder)
    result.expect("Fastest peer", "All answers agree")
    for loop in ("", " save_soln", " adt_calc", " res_calc", " update"):
        timed = programs((row for row in rows if row["case"] == f"airfoil 45k{loop}"), "seconds")
        assert timed == {"lop2", "lop2, reproducible", "airfoil_genseq_twin"}
    context.run(sys.executable, ROOT / "bench/run.py", "report", "rows.json").expect("airfoil 45k res_calc", "x floor")


def fails_a_wrong_peer(context):
    script(context.folder / "airfoil_genseq", claims("rms 0.5"))
    script(context.folder / "airfoil_openmp", "exit 3")
    result, rows = bench(context, *SOLVER, "--no-loops", "--peers", context.folder, status=1)
    result.expect("wrong answer: rms is 0.5", "status 3", "2 of 4 rows failed", status=1)
    assert programs(rows, "failure") == {"airfoil_genseq", "airfoil_openmp"}
    assert programs(rows, "seconds") == {"lop2", "lop2, reproducible"}


def compares_with_a_baseline(context):
    """The baseline's best run counts, and by default it is given no setting."""
    real = context.build.folder / "bin/airfoil_genseq"
    log = context.folder / "log"
    slowly = f"""env | grep -E '^(OMP_|OP_|LOP2_RE)' >>{log}.settings; echo >>{log}
{real} "$@" && echo solve_seconds $((2000 + $(wc -l <{log}) % 2 * 1000))"""
    baseline = other_build(context, airfoil_genseq=slowly)
    result, (row,) = bench(context, *SOLVER, "--no-loops", "--no-reproducible", "--baseline", baseline, "--repeat", 3)
    result.expect("against the baseline: -")
    assert row["baseline_seconds"] == 1000
    assert log.read_text() == "\n" * 3
    assert (context.folder / "log.settings").read_text() == ""


def fails_a_wrong_baseline(context):
    baseline = other_build(context, airfoil_genseq=claims("rms 0.5"))
    result, _ = bench(context, *SOLVER, "--no-loops", "--baseline", baseline, status=1)
    result.expect("with the baseline, wrong answer", status=1)


def sets_up_side_by_side(context):
    """As on a GPU, but with a CPU's programs."""
    real = context.build.folder / "bin/airfoil_genseq"
    build = other_build(context, lop2="", memory_floor="echo 1e9", airfoil_cuda=f'exec {real} "$@"')
    script(context.folder / "peers/airfoil_cuda", "exit 3")
    options = ["--only", "gpu", "--solvers", "airfoil", "--meshes", "45k", "--iters", 11, "--peers", "peers"]
    result = context.run(sys.executable, ROOT / "bench/run.py", *options, "--no-loops", "--build", build, "--no-build")
    result.expect("lop2, reproducible", "--warm-up 10 --wait", "1 of 3 rows failed", status=1)


def checks_translations(context):
    lop2 = context.build.folder / "bin/lop2"
    script(context.folder / "translate_twin", f'exec {lop2} translate "$@"')
    script(context.folder / "translate_badly", f'{lop2} translate "$@" && echo "double g = gain = 1;" >>part0.cpp')
    result, rows = bench(context, "translation", "--translate-loops", 2, "--peers", context.folder, status=1)
    result.expect("2 loops in 1 files", "wrong answer: sum", status=1)
    assert programs(rows, "seconds") == {"lop2", "translate_twin"}
    assert programs(rows, "failure") == {"translate_badly"}


def times_the_profiler(context):
    _, rows = bench(context, "--only", "profiler", *BRIEFLY)
    assert programs(rows, "seconds") == {"lop2", "lop2, profiled", "lop2, again"}
    assert {row["case"] for row in rows} == {"45k", "3 cells"}


def sets_up_against_a_peer(context):
    (context.folder / "setup_mpi_twin").symlink_to(context.build.folder / "bin/setup_mpi_seq")
    _, rows = bench(context, "set-up", "--setup-meshes", "30k", "--peers", context.folder)
    ours, twin = (row["figures"]["halo"] for row in rows if row["case"] == "INERTIAL 30k")
    assert ours == twin > 0
    assert "lop2, built-in" in programs(rows, "seconds")


def reports_boundaries(context):
    _, rows = bench(context, "--only", "boundaries", "--short", "--variants", "mpi_openmp")
    kinds = {row["case"].partition(":")[0] for row in rows if "seconds" in row}
    assert kinds == {"structured", "irregular", "pruning", "cubed_sphere", "multigrid"}
    assert [row["figures"]["most bytes"] > 0 for row in rows if row["on"] == "96 ranks"] == [True, True]


def fails_a_wrong_twin(context):
    build = other_build(context, multigrid_by_hand=claims("residual 0.5"))
    options = ["block-solvers", "--short", "--variants", "mpi_openmp", "--build", build, "--no-build"]
    result = context.run(sys.executable, ROOT / "bench/run.py", *options)
    result.expect("by hand, on 1 thread failed multigrid", "wrong answer", "1 of 4 rows failed", status=1)


def publishes_results(context):
    def publish(on, machine, seconds):
        case = {"table": SOLVERS_TABLE, "case": "airfoil 720k", "on": on, "machine": machine}
        ours = {**case, "program": "lop2", "seconds": seconds, "figures": {"x floor": 1.0, "peak MiB": 9.0}}
        peers = [{**case, "program": f"peer{time}", "seconds": time} for time in (0.009, 0.006)]
        (context.folder / "run.json").write_text(json.dumps([ours, *peers]))
        context.run(sys.executable, ROOT / "bench/run.py", "publish", "run.json", "--docs", context.folder).expect()

    page = context.folder / "benchmark.md"
    page.write_text("Above\n<!-- bench/run.py publish writes from here -->\n<!-- to here -->\nBelow\n")
    publish("GPU", "Old", 0.001)
    publish("1 thread", "A <CPU>", 0.002)
    publish("GPU", "New", 0.006)
    text = page.read_text()
    assert all(words in text for words in ("Above", "Below", "On New", "| 2.000 | 3.00 |", "| 6.000 | 1.00 |"))
    assert "Old" not in text
    labels = ElementTree.parse(context.folder / "benchmark.svg").getroot().itertext()
    assert {"1 thread, A <CPU>", "3.0x", "1.0x"} <= set(labels)


def manual_is_as_published(context):
    docs = shutil.copytree(ROOT / "docs", context.folder / "docs")
    context.run(sys.executable, ROOT / "bench/run.py", "publish", "--docs", docs).expect()
    context.run("diff", "-r", ROOT / "docs", docs).expect()


def cases(build):
    boundaries = [*BLOCKS, "bin/memory_floor", "bin/operators_seq", "bin/boundary_traffic"]
    yield Case("bench/report", reports_loops_and_peers, AIRFOIL)
    yield Case("bench/wrong-peer", fails_a_wrong_peer, AIRFOIL)
    yield Case("bench/baseline", compares_with_a_baseline, AIRFOIL)
    yield Case("bench/wrong-baseline", fails_a_wrong_baseline, AIRFOIL)
    yield Case("bench/side-by-side", sets_up_side_by_side, AIRFOIL)
    yield Case("bench/translation", checks_translations, cores=2)
    yield Case("bench/profiler", times_the_profiler, AIRFOIL, long=True)
    yield Case("bench/set-up", sets_up_against_a_peer, ["bin/setup_mpi_seq"], skip=build.why_no_mpi, cores=2)
    yield Case("bench/boundaries", reports_boundaries, boundaries, build.why_no_mpi, long=True, cores=2)
    yield Case("bench/wrong-twin", fails_a_wrong_twin, BLOCKS, build.why_no_mpi, long=True, cores=2)
    yield Case("bench/publish", publishes_results, [])
    yield Case("bench/published", manual_is_as_published, [])
