"""The benchmark reports each loop and peer, and refuses a wrong answer. No time is checked."""

import re
import sys

from harness import ROOT, Case

NEEDS = ["bin/memory_floor", "bin/airfoil_seq", "bin/airfoil_genseq"]


def bench(context, *options):
    brief = ["--solvers", "airfoil", "--meshes", "45k", "--variants", "genseq", "--iters", 20]
    where = ["--build", context.build.folder, "--no-build"]
    return context.run(sys.executable, ROOT / "bench/run.py", *brief, *where, *options)


def reports_loops_and_peers(context):
    (context.folder / "airfoil_genseq_twin").symlink_to(context.build.folder / "bin/airfoil_seq")
    result = bench(context, "--peers", context.folder).expect("agrees with airfoil_genseq_twin")
    for row in ("save_soln", "adt_calc", "res_calc", "update", "lop2", "airfoil_genseq_twin"):
        result.require(re.search(rf"^  {row}( +\d+\.\d+){{3}}", result.stdout, re.MULTILINE), f"no figures for {row}")


def refuses_a_wrong_answer(context):
    peer = context.folder / "airfoil_genseq"
    peer.write_text("#!/bin/sh\nprintf 'setup_seconds 1\\nrms 0.5\\nsolve_seconds 1\\n'\n")
    peer.chmod(0o755)
    bench(context, "--peers", context.folder).expect_error("wrong answer", "0.5")


def cases(build):
    yield Case("bench/report", reports_loops_and_peers, NEEDS)
    yield Case("bench/wrong-answer", refuses_a_wrong_answer, NEEDS)
