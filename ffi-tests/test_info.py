"""`lop2 info` says what it finds, and what to install for the rest."""

import re

from harness import CONFIG, HAS_GPU, HAS_HDF5, HAS_MPI, LOP2, run


def rows_of(result):
    return dict(re.findall(r"^(\S+(?: \w+)?)  +(.+)$", result.expect().stdout, re.MULTILINE))


def test_agrees_with_the_build():
    result = run(LOP2, "info")
    rows = rows_of(result)
    assert result.stdout.startswith(f"lop2 {CONFIG['VERSION']}\n")
    assert rows["MPI"].startswith("missing") != HAS_MPI
    assert ("MPI" in rows["back ends"]) == HAS_MPI
    assert not HAS_HDF5 or re.search(r"\d\.\d", rows["HDF5"])
    assert {"PARMETIS", "PTSCOTCH", "KAHIP"} <= rows.keys()
    assert rows["CUDA devices"].startswith("missing") != HAS_GPU
    assert HAS_GPU or "cuda" not in rows["back ends"]


def test_names_a_remedy(tmp_path):
    rows = rows_of(run(LOP2, "info", env={"LIBCLANG_PATH": str(tmp_path)}))
    assert re.match("missing: .*libclang-dev", rows["translator"])
