"""The benchmark reports each loop and peer, and refuses a wrong answer. No time is checked."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

from harness import ROOT, Case, require

NEEDS = ["bin/memory_floor", "bin/airfoil_seq", "bin/airfoil_genseq"]


def bench(context, *options):
    brief = ["--solvers", "airfoil", "--meshes", "45k", "--variants", "genseq", "--iters", 20]
    where = ["--build", context.build.folder, "--no-build"]
    return context.run(sys.executable, ROOT / "bench/run.py", *brief, *where, *options)


def reports_loops_and_peers(context):
    (context.folder / "airfoil_genseq_twin").symlink_to(context.build.folder / "bin/airfoil_seq")
    result = bench(context, "--peers", context.folder, "--save", "rows.json").expect("All answers agree")
    result.expect("LOP2_REPRODUCIBLE=1: the time")
    for row in ("save_soln", "adt_calc", "res_calc", "update", "lop2", "lop2, reproducible", "airfoil_genseq_twin"):
        result.require(re.search(rf"^  {row}( +\d+\.\d+){{3}}", result.stdout, re.MULTILINE), f"no figures for {row}")


def sets_nothing_but_for_comparison(context):
    """Each solver's own flags and its mesh reach the program, and no setting does."""
    script = f"""
import sys
from pathlib import Path
from types import SimpleNamespace
sys.path[:0] = [{str(ROOT / "bench")!r}, {str(ROOT / "ffi-tests")!r}]
from cases import Case, Session
from measure import CORES, Bench, Variant
from solvers import dg
bench, solver = Bench(SimpleNamespace(folder=Path("b")), Path.cwd(), 1), dg(4)
mesh = solver.with_file(solver.meshes[-1], Path("b"))
for job in Session(bench, None, None, False)._our_jobs(Case(solver, mesh, Variant("openmp", CORES, 0))):
    command, settings = bench._invocation(job)
    print(*command[:5], mesh.elements, [name for name in settings if name.startswith(("OMP_", "OP_", "LOP2_RE"))])
"""
    (context.folder / "b/meshes").mkdir(parents=True)
    (context.folder / "b/meshes/square-180k.dat").write_text("4 2 1 4\n")
    command = "b/bin/dg_openmp --order 4 --mesh b/meshes/square-180k.dat 4"
    context.run(sys.executable, "-c", script).expect(f"{command} []\n{command} ['LOP2_RENUMBER']\n")


def publishes_results(context):
    def publish(on, machine, milliseconds):
        row = {"solver": "airfoil", "mesh": "720k", "on": on, "machine": machine, "milliseconds": milliseconds}
        row |= {"floor_ratio": 1.0, "peak_mib": 9.0, "peer": "up", "peer_milliseconds": 6.0, "peer_peak_mib": 9.0}
        (context.folder / "run.json").write_text(json.dumps([row]))
        context.run(sys.executable, ROOT / "bench/publish.py", "run.json", "--docs", context.folder).expect()

    page = context.folder / "benchmark.md"
    page.write_text("Above\n<!-- bench/publish.py writes from here -->\n<!-- to here -->\nBelow\n")
    publish("GPU", "Old", 1.0)
    publish("1 thread", "A <CPU>", 2.0)
    publish("GPU", "New", 6.0)
    text = page.read_text()
    wanted = ("Above", "Below", "On New", "| 2.000 | 3.00 |", "| 6.000 | 1.00 |")
    require(all(words in text for words in wanted) and "Old" not in text, text)
    labels = list(ElementTree.parse(context.folder / "benchmark.svg").getroot().itertext())
    require({"1 thread, A <CPU>", "3.0x", "1.0x"} <= set(labels), f"the plot says {labels}")


def sets_up_side_by_side(context):
    """As on a GPU, but with a CPU program."""
    script = f"""
import sys
from pathlib import Path
sys.path[:0] = [{str(ROOT / "bench")!r}, {str(ROOT / "ffi-tests")!r}]
from measure import Bench, Job, Variant
from solvers import AIRFOIL
program = Path({str(context.build.folder / "bin/airfoil_genseq")!r})
jobs = [Job(f"run {{n}}", program, Variant("cuda", 1, 0), AIRFOIL, AIRFOIL.meshes[0], n) for n in (11, 12)]
jobs.append(Job("a failure", Path("false"), Variant("cuda", 1, 0), AIRFOIL, AIRFOIL.meshes[0], 11))
bench = Bench(None, Path.cwd(), 1)
print(len({{run.answer for run in bench.fastest(jobs, 2).values()}}), "answers", *bench.problems)
"""
    context.run(sys.executable, "-c", script).expect("2 answers a failure did not run")


def refuses_a_wrong_answer(context):
    peer = context.folder / "airfoil_genseq"
    peer.write_text("#!/bin/sh\nprintf 'timed_iterations 1\\nsetup_seconds 1\\nrms 0.5\\nsolve_seconds 1\\n'\n")
    peer.chmod(0o755)
    bench(context, "--peers", context.folder).expect_error("wrong answer: lop2 on", "0.5")


def times_translators(context):
    (context.folder / "translate_nothing").symlink_to(shutil.which("true"))
    result = bench(context, "--only", "translation", "--translate-loops", 19, "--peers", context.folder)
    result.expect("19 loops in 2 files", "translate_nothing", "gives the untranslated program's answer")


def times_the_profiler(context):
    result = bench(context, "--only", "profiler", "--iters", 2).expect("LOP2_PROFILE on airfoil 45k")
    result.require(
        re.search(r"^  1 thread( +\d+\.\d+){3} +[-+]\d+\.\d%", result.stdout, re.MULTILINE), "expected a row"
    )


def cases(build):
    yield Case("bench/profiler", times_the_profiler, NEEDS, long=True)
    yield Case("bench/translation", times_translators, cores=2)
    yield Case("bench/report", reports_loops_and_peers, NEEDS)
    yield Case("bench/wrong-answer", refuses_a_wrong_answer, NEEDS)
    yield Case("bench/defaults", sets_nothing_but_for_comparison, [])
    yield Case("bench/publish", publishes_results, [])
    yield Case("bench/side-by-side", sets_up_side_by_side, NEEDS)
