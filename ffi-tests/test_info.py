"""`lop2 info` says what it finds, and what to install for the rest."""

import re

from harness import Case


def rows_of(result):
    return dict(re.findall(r"^(\S+(?: \w+)?)  +(.+)$", result.expect().stdout, re.MULTILINE))


def agrees_with_the_build(context):
    build = context.build
    result = context.run(build.folder / "bin/lop2", "info")
    rows, has_mpi = rows_of(result), bool(build.config["HAVE_MPI"])
    result.require(result.stdout.startswith(f"lop2 {build.config['VERSION']}\n"), "expected the version first")
    result.require(rows["MPI"].startswith("missing") != has_mpi, "expected MPI as it was built")
    result.require(("MPI" in rows["back ends"]) == has_mpi, "expected MPI variants only with MPI")
    result.require(not build.config["HAVE_HDF5"] or re.search(r"\d\.\d", rows["HDF5"]), "expected HDF5's version")
    result.require({"PARMETIS", "PTSCOTCH", "KAHIP"} <= rows.keys(), "expected a line for each partitioner")
    result.require(rows["CUDA devices"].startswith("missing") == bool(build.why_no_gpu), "expected the GPUs there are")
    result.require(not build.why_no_gpu or "cuda" not in rows["back ends"], "expected no cuda without a GPU")


def names_a_remedy(context):
    result = context.run(context.build.folder / "bin/lop2", "info", env={"LIBCLANG_PATH": str(context.folder)})
    result.require(re.match("missing: .*libclang-dev", rows_of(result)["translator"]), "expected the package's name")


def cases(_):
    yield Case("info/found", agrees_with_the_build)
    yield Case("info/missing", names_a_remedy)
