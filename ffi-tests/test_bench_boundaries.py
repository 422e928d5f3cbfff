"""The operators' benchmark reports each of its parts, and refuses a wrong answer. No time is checked."""

import re
import sys

from harness import ROOT, Case

NEEDS = ["bin/memory_floor", "bin/operators_seq", "bin/cubed_sphere_by_hand", "bin/multigrid_by_hand"]
NEEDS += ["bin/boundary_traffic", "bin/cubed_sphere_mpi_openmp", "bin/multigrid_mpi_openmp"]


def bench(context, folder):
    options = ["--only", "boundaries", "--short", "--variants", "mpi_openmp", "--build", folder, "--no-build"]
    return context.run(sys.executable, ROOT / "bench/run.py", *options)


def reports_each_part(context):
    result = bench(context, context.build.folder)
    result.expect("Structured pieces", "Irregular pieces", "Pruning", "cubed_sphere: 6x20x20", "multigrid: 15^3")
    result.require(re.search(r"^ +96( +[1-9]\d*){6}$", result.stdout, re.MULTILINE), "no traffic for 96 ranks")
    result.require(re.search(r"boundary code has .*30%: met", result.stdout), "the boundary code is too long")


def refuses_a_wrong_answer(context):
    (context.folder / "bin").mkdir()
    for name in ("share", *NEEDS[:-1]):
        (context.folder / name).symlink_to(context.build.folder / name)
    solver = context.folder / NEEDS[-1]
    solver.write_text("#!/bin/sh\nprintf 'setup_seconds 1\\nresidual 0.5\\nsolve_seconds 1\\n'\n")
    solver.chmod(0o755)
    bench(context, context.folder).expect_error("wrong answer: multigrid_mpi_openmp gave 0.5")


def cases(build):
    skip = build.why_no_mpi if build.in_checkout else "this is not a checkout"
    yield Case("bench/boundaries/report", reports_each_part, NEEDS, skip, long=True, cores=2)
    yield Case("bench/boundaries/wrong-answer", refuses_a_wrong_answer, NEEDS, skip, long=True, cores=2)
