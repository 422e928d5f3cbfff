"""The translation benchmark: a generated program of many loops, through `lop2 translate` and each peer."""

from __future__ import annotations

import math
import os
import random
import shlex
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import UNTRANSLATED
from harness.build import CORES
from measure import Bench, last_number
from report import print_table

PEER_NAMES = "translate*"
USUAL_LOOPS, LOOPS_IN_A_FILE = 500, 17
TARGETS = ("openmp", "cuda")

COMMON = """#pragma once
#include <math.h>
#include "op_seq.h"
extern double gain;
extern op_set nodes, edges;
extern op_map ends;
extern op_dat q, res;
inline double tamed(double a) { return a / (1 + fabs(a)); }
"""
MAIN = """
double gain = 0.3;
op_set nodes, edges;
op_map ends;
op_dat q, res;
int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  static int table[2 * 99];
  static double values[4 * 100];
  for (int i = 0; i < 2 * 99; i++) table[i] = (i + 1) / 2;
  for (int i = 0; i < 4 * 100; i++) values[i] = sin(i);
  nodes = op_decl_set(100, "nodes");
  edges = op_decl_set(99, "edges");
  ends = op_decl_map(edges, nodes, 2, table, "ends");
  q = op_decl_dat(nodes, 4, "double", values, "q");
  res = op_decl_dat(nodes, 4, "double", values, "res");
  op_decl_const(1, "double", &gain);
  double sum = 0;
%s  op_printf("sum %%.17g\\n", sum);
  op_exit();
}
"""


def argument(dat: str, slot: int, access: str) -> str:
    return f'op_arg_dat({dat}, {slot}, {"OP_ID" if slot < 0 else "ends"}, 4, "double", OP_{access})'


def kernel_and_call(number: int) -> tuple[str, str]:
    """Fluxes and updates take turns."""
    choose = random.Random(number)

    def term() -> str:
        return f"{choose.uniform(0.1, 0.9):.3f} * {choose.choice('ab')}[{choose.randrange(4)}]"

    if number % 2:
        parameters = "double *a, double *b, double *sum"
        store = "a[i] = 0.5 * a[i] + 0.1 * tamed(b[i] + t[i]);\n    b[i] *= 0.5;\n    *sum += a[i] * a[i];"
        over = ["nodes", argument("q", -1, "RW"), argument("res", -1, "RW"), 'op_arg_gbl(sum, 1, "double", OP_INC)']
    else:
        parameters = "const double *a, const double *b, double *left, double *right"
        store = "left[i] += t[i];\n    right[i] -= t[i];"
        uses = (("q", "READ"), ("res", "INC"))
        over = ["edges", *(argument(dat, slot, access) for dat, access in uses for slot in (0, 1))]
    lines = [
        f"inline void kernel{number}({parameters}) {{\n  double t[4];",
        *(f"  t[{i}] = gain * tamed({term()} - {term()}) + 0.1 * sqrt(1 + fabs({term()}));" for i in range(4)),
        f"  if (t[0] > t[1]) t[2] += gain * (t[0] - t[1]);\n  for (int i = 0; i < 4; i++) {{\n    {store}\n  }}\n}}\n",
    ]
    return "\n".join(lines), f'  op_par_loop(kernel{number}, "kernel{number}", {", ".join(over)});\n'


def write_program(folder: Path, loops: int) -> list[Path]:
    """Each source has a header of kernels. The first has `main` too."""
    (folder / "common.h").write_text(COMMON)
    parts = range(math.ceil(loops / LOOPS_IN_A_FILE))
    for part in parts:
        kernels, calls = zip(*map(kernel_and_call, range(loops)[part * LOOPS_IN_A_FILE :][:LOOPS_IN_A_FILE]))
        (folder / f"kernels{part}.h").write_text("".join(kernels))
        text = "".join(f'#include "{name}.h"\n' for name in ("op_seq", "common", f"kernels{part}"))
        text += f"void part{part}(double *sum) {{\n{''.join(calls)}}}\n"
        if part == 0:
            text += "".join(f"void part{it}(double *);\n" for it in parts)
            text += MAIN % "".join(f"  part{it}(&sum);\n" for it in parts)
        (folder / f"part{part}.cpp").write_text(text)
    return [folder / f"part{part}.cpp" for part in parts]


def find_translation_peers(folder: Path | None) -> list[Path]:
    return [path for path in sorted(folder.resolve().glob(PEER_NAMES)) if os.access(path, os.X_OK)] if folder else []


def seconds_to_translate(bench: Bench, command: Sequence[object], output: Path) -> float:
    def trial() -> float:
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        start = time.perf_counter()
        bench.run([*command, "-o", output], UNTRANSLATED, output.parent)
        return time.perf_counter() - start

    return min(trial() for _ in range(bench.repeats))


def answer(bench: Bench, sources: Sequence[Path]) -> float:
    """Builds the program and runs it."""
    prefix, compiler = bench.build.folder, shlex.split(os.environ.get("CXX", "c++"))

    def compiled(source: Path) -> Path:
        flags = ["-std=c++17", "-O1", f"-I{prefix}/include", "-c"]
        bench.run([*compiler, *flags, source, "-o", source.with_suffix(".o")], UNTRANSLATED, bench.scratch)
        return source.with_suffix(".o")

    with ThreadPoolExecutor(CORES) as pool:
        objects = list(pool.map(compiled, sources))
    program = bench.scratch / "many_loops"
    bench.run([*compiler, *objects, f"-L{prefix}/lib", "-lop2_seq", "-o", program], UNTRANSLATED, bench.scratch)
    return last_number(bench.run([program], UNTRANSLATED, bench.scratch), r"^sum (\S+)$")


def run_translation(bench: Bench, loops: int, peers: Sequence[Path]) -> None:
    folder = bench.scratch / "translation"
    folder.mkdir()
    sources = write_program(folder, loops)
    ours = [bench.build.folder / "bin/lop2", "translate"]
    rows = []
    for target in TARGETS:
        arguments = ["-t", target, *sources]
        own = seconds_to_translate(bench, [*ours, *arguments], folder / target)
        rows.append([target, "lop2", f"{own:.2f}", "1.00"])
        for peer in peers:
            seconds = seconds_to_translate(bench, [peer, *arguments], folder / "peer")
            rows.append([target, peer.name, f"{seconds:.2f}", f"{seconds / own:.2f}"])
    print(f"Translating {loops} loops in {len(sources)} files")
    print_table(["target", "translator", "seconds", "x lop2"], rows, names=2)

    explained = bench.run([*ours, "--explain", *sources], UNTRANSLATED, folder)
    explained.require(explained.stdout.count("CPU: SIMD lanes") == loops, f"expected {loops} loops in SIMD lanes")
    plain, translated = answer(bench, sources), answer(bench, [folder / TARGETS[0] / it.name for it in sources])
    if math.isclose(plain, translated, rel_tol=1e-8):
        print("The translation gives the untranslated program's answer.\n", flush=True)
    else:
        bench.problems.append(f"wrong answer: the translation gave {translated!r}, and the program {plain!r}")
