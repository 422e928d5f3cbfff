"""Writes an OP2 program of many loops, which ends by printing `sum` and its answer."""

from __future__ import annotations

import math
import random
from pathlib import Path

LOOPS_IN_A_FILE = 17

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
