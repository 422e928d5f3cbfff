"""The operators' benchmark: reads bench/operators.cpp's lines, and then runs the block-structured solvers."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence

import block_solvers
from cases import UNTRANSLATED
from measure import Bench, Variant
from report import print_table

PROGRAM = "bin/operators_seq"
# Cargo builds it, so the GPU bundle goes without.
TRAFFIC_PROGRAM = "bin/boundary_traffic"
LEAST_OVER_CSR, LEAST_OVER_A_LOOP = 2, 1
TOLERANCE = 1e-12

# A case's title, and its figures.
Lines = Sequence[tuple[str, Sequence[float]]]


def needs(variants: Iterable[str]) -> list[str]:
    return ["bin/memory_floor", PROGRAM, *block_solvers.needs(variants)]


def measure(bench: Bench, seconds: float) -> dict[str, Lines]:
    result = bench.run([bench.build.folder / PROGRAM, seconds], UNTRANSLATED, bench.scratch)
    lines: dict[str, list[tuple[str, Sequence[float]]]] = {}
    for kind, title, *figures, error in (line.split("|") for line in result.stdout.splitlines() if "|" in line):
        if not float(error) <= TOLERANCE:
            bench.problems.append(f"wrong answer: the {kind} operator for {title} is out by {error}")
        lines.setdefault(kind, []).append((title, [float(figure) for figure in figures]))
    return dict(lines)


def microseconds(*seconds: float) -> list[str]:
    return [f"{it * 1e6:.1f}" for it in seconds]


def print_verdict(gains: Mapping[str, float], target: float) -> None:
    missed = [title for title, gain in gains.items() if gain < target]
    print(f"  The speed-ups' geometric mean is {statistics.geometric_mean(gains.values()):.2f}.", end=" ")
    print(f"At least {target}: {'missed by ' + '; '.join(missed) if missed else 'met by each'}.\n")


def print_structured(lines: Lines, bandwidth: float) -> None:
    gains = {title: csr / ours for title, (_, _, ours, csr, _) in lines}
    rows = [
        [title, f"{count:.0f}", *microseconds(ours, csr, loop), f"{gains[title]:.2f}", f"{ours * bandwidth / size:.2f}"]
        for title, (count, size, ours, csr, loop) in lines
    ]
    print("Structured pieces against the same operator in CSR, in microseconds on 1 thread")
    print_table(["operator", "rows", "pieces", "lop2's CSR", "plain CSR loop", "speed-up", "x floor"], rows)
    print_verdict(gains, LEAST_OVER_CSR)


def print_irregular(lines: Lines, bandwidth: float) -> None:
    gains = {title: loop / ours for title, (_, _, ours, _, loop) in lines}
    rows = [
        [title, f"{count:.0f}", *microseconds(ours, loop), f"{gains[title]:.2f}", f"{ours * bandwidth / size:.2f}"]
        for title, (count, size, ours, _, loop) in lines
    ]
    print("Irregular pieces against a plain CSR loop, in microseconds on 1 thread")
    print_table(["operator", "rows", "lop2", "plain CSR loop", "speed-up", "x floor"], rows)
    print_verdict(gains, LEAST_OVER_A_LOOP)


def print_pruning(lines: Lines) -> None:
    rows = [
        [title, f"{count:.0f}", f"{kept:.0f}", *microseconds(whole, pruned), f"{whole / pruned:.2f}"]
        for title, (count, kept, whole, pruned) in lines
    ]
    print("Pruning periodic ghosts under a star stencil, in microseconds on 1 thread")
    print_table(["block", "ghosts", "kept", "whole", "pruned", "speed-up"], rows)


def print_traffic(bench: Bench) -> None:
    result = bench.run([bench.build.folder / TRAFFIC_PROGRAM], UNTRANSLATED, bench.scratch)
    kinds, counts = {"pruned": "ghosts", "halo": "halo"}, ("most_messages", "most_bytes", "mean_bytes")
    rows = [
        [str(line["ranks"]), *(str(line[kind][count]) for kind in kinds for count in counts)]
        for line in map(json.loads, result.stdout.splitlines())
    ]
    print("What a rank sends for the ghosts of 6x90x90 cells, 3 deep with dim 4, and for the stencil's own halo")
    header = (it for title in kinds.values() for it in (f"{title}: most messages", "most bytes", "mean bytes"))
    print_table(["ranks", *header], rows, names=0)


def run_boundaries(bench: Bench, variants: Sequence[Variant], short: bool) -> None:
    lines, bandwidth = measure(bench, 0.01 if short else 0.3 * bench.repeats), bench.bandwidth(UNTRANSLATED)
    print_structured(lines["structured"], bandwidth)
    print_irregular(lines["irregular"], bandwidth)
    print_pruning(lines["pruning"])
    if bench.build.in_checkout:
        bench.build.make([TRAFFIC_PROGRAM])
        print_traffic(bench)
    block_solvers.run_block_solvers(bench, variants, short)
