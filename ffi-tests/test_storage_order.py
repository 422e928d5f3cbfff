"""Iteration order follows storage, as the addresses show that loops really load from.

The compiler instruments every load of storage_order/main.cpp and of the emulated device's kernels. The translator and
the library know nothing of that, so the loops take their usual paths.
"""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import BUILD, TESTS, on
from harness.compilers import CXX

SOURCES = TESTS / "storage_order"
INSTRUMENT = ["-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0"]
# Of recorder.h.
ROWS = 12000
DIM = 3
VALUE_BYTES = 8
ROW_BYTES = DIM * VALUE_BYTES
# SIMD lanes read the rows of a batch across one another. No batch is longer than this.
BATCH = 64
WARP = 32

pytestmark = pytest.mark.needs(BUILD / "test/storage_order_plain", BUILD / "test/storage_order_translated")


class Load(NamedTuple):
    thread: int
    address: int
    element: int  # as the program declared it
    component: int


def record(setup, **env):
    """Each loop's loads, in the order that they were made."""
    way = "translated" if setup.has("translated") else "plain"
    lines = setup.run(BUILD / f"test/storage_order_{way}", env=env).expect().stdout.split("loop ")[1:]
    loops = {name: [Load(*map(int, it.split())) for it in loads] for name, *loads in map(str.splitlines, lines)}
    assert {name: len(it) for name, it in loops.items()} == dict.fromkeys(
        ["indirect", "direct", "reduction"], ROWS * DIM
    )
    return loops


def offsets_by_thread(loads):
    start = min(load.address for load in loads)
    offsets = defaultdict(list)
    for load in loads:
        offsets[load.thread].append(load.address - start)
    return offsets


def check_layout(loads, row_step, component_step):
    """Rows follow one another without gaps, in whatever order the library has given the elements."""
    first = {load.element: load.address for load in loads if load.component == 0}
    start = min(first.values())
    assert sorted(first.values()) == list(range(start, start + ROWS * row_step, row_step))
    assert all(load.address == first[load.element] + load.component * component_step for load in loads)


def count_jumps(offsets):
    """How often a thread leaves its ascending walk through storage."""
    jumps = 0
    furthest = offsets[0]
    for offset in offsets:
        if abs(offset - furthest) > BATCH * ROW_BYTES:
            jumps += 1
            furthest = offset
        furthest = max(furthest, offset)
    return jumps


@on("host serial")
def test_each_thread_walks_up_its_own_share(setup):
    loops = record(setup)
    shares = {}
    for name, loads in loops.items():
        check_layout(loads, ROW_BYTES, VALUE_BYTES)
        walks = offsets_by_thread(loads)
        assert len(walks) == setup.threads
        shares[name] = {thread: set(offsets) for thread, offsets in walks.items()}
        # Only the few blocks of edges that reach into another thread's share of the nodes wait for a later phase.
        most_jumps = ROWS // 1000 if name == "indirect" and setup.threads > 1 else 0
        assert max(map(count_jumps, walks.values())) <= most_jumps, name
    for thread, share in shares["direct"].items():
        assert share == set(range(min(share), max(share) + 1, VALUE_BYTES)), "the share has gaps"
        assert shares["reduction"][thread] == share
        assert len(shares["indirect"][thread] & share) > 0.75 * len(share)


@on("emulated serial")
def test_neighbouring_device_threads_load_neighbouring_rows(setup, tmp_path):
    Path("compile").write_text(f"""
        for file; do case $file in *.cpp)
            echo '#define LOADER blockIdx.x * blockDim.x + threadIdx.x' | cat - '{SOURCES}/hooks.h' >>"$file"
        esac; done
        exec {shlex.join([*CXX, *INSTRUMENT])} "$@"
    """)
    is_soa = setup.has("emulated-soa")
    row_step = VALUE_BYTES if is_soa else ROW_BYTES
    for name, loads in record(setup, CXX="sh compile", LOP2_CACHE_DIR=str(tmp_path / "cache")).items():
        check_layout(loads, row_step, ROWS * VALUE_BYTES if is_soa else VALUE_BYTES)
        walks = offsets_by_thread(loads)
        # A warp's threads take their steps together, so each step should cover one short stretch of memory.
        steps = {
            theirs - ours
            for thread, offsets in walks.items()
            if (thread + 1) % WARP
            for ours, theirs in zip(offsets, walks.get(thread + 1, []))
        }
        assert 0 < min(steps) <= max(steps) <= row_step, name
