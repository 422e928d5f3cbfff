"""The set-up benchmark reports each method against a peer. No time is checked."""

import sys

from harness import ROOT, Case

PROGRAM = "bin/setup_mpi_seq"


def reports_against_a_peer(context):
    (context.folder / "setup_mpi_twin").symlink_to(context.build.folder / PROGRAM)
    options = ["--only", "setup", "--setup-meshes", "30k", "--build", context.build.folder, "--no-build"]
    result = context.run(sys.executable, ROOT / "bench/run.py", *options, "--peers", context.folder)
    result.expect("INERTIAL on 30k", "PARMETIS KWAY on 30k", "Against setup_mpi_twin", "1.00x the halo")


def cases(build):
    yield Case("bench/set-up", reports_against_a_peer, [PROGRAM], skip=build.why_no_mpi, cores=2)
