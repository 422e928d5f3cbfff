"""A compiler that runs while the process exits would crash."""

import pytest

from harness import on

pytestmark = pytest.mark.program("ending")


@on("emulated-aos serial")
@pytest.mark.parametrize("way", ["main", "kernel", "thread", "signal"])
def test_waits_for_background_compilers(program, way, tmp_path):
    program(way, env={"LOP2_CACHE_DIR": str(tmp_path / "empty"), "OMP_NUM_THREADS": "3"}).expect("no compiler runs")
