"""The device sources of any loops can stand in one kernel."""

import json
from pathlib import Path

import pytest

from harness import on


@pytest.mark.program("fused_kernels")
@on("emulated serial", "gpu serial", quick=["emulated-aos serial", "gpu serial"])
@pytest.mark.parametrize("reproducible", ["0", "1"])
def test_each_loop_keeps_its_own_constants_and_types(program, reproducible):
    env = {"LOP2_GPU_FUSION": "gather", "LOP2_PROFILE": "profile.json", "LOP2_REPRODUCIBLE": reproducible}
    program(env=env).expect()
    chains = json.loads(Path("profile.json").read_text())["chains"]
    gathered = [part["loops"] for chain in chains for part in chain["parts"] if part.get("way") == "gathered"]
    assert any(loops[:4] == ["start", "pull", "spread", "measure"] for loops in gathered)
