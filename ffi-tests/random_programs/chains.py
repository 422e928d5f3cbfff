"""Random solvers whose loops can wait, with all that must make them run in between.

A program takes a mesh's seed and a number of iterations. Each of its solvers iterates on its own, and prints a
checksum of all that it has seen, and of its dats.
"""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from .chain_loops import Dat, Loop, Result

SOLVERS = 4
DATS_OF_A_SET = {"nodes": 6, "cells": 5, "edges": 3, "walls": 2}
STARTS = {"INC": "0", "MIN": "1e9", "MAX": "-1"}
# A stage in another function takes these as parameters.
LOCALS = "[[maybe_unused]] int level, [[maybe_unused]] int is_odd"


class ChainProgram:
    def __init__(self, seed: int) -> None:
        self.dice = Random(seed)
        self.dats: list[Dat] = []
        for on, count in DATS_OF_A_SET.items():
            shapes = [
                (self.dice.randrange(1, 5), self.dice.choice(["double", "double", "float", "int"])) for _ in "abc"
            ]
            self.dats += [Dat(f"{on[0]}{number}", on, *self.dice.choice(shapes)) for number in range(count)]
        # Loops read these so that values never settle, and fold other dats into them so that no wrong value is lost.
        self.histories = {on: Dat(f"{on}_history", on, 1, "int") for on in DATS_OF_A_SET}
        self.names = 0
        self.kernels: list[str] = []
        self.stages: dict[str, list[str]] = {"first": [], "second": []}
        self.declarations: list[str] = []
        # A program that looks at the library's arrays runs with more care, so some never do.
        rare = [self.steer, self.discard, self.use_later, self.feed, self.accumulate, self.in_a_stage, self.repeat]
        rare += [self.capture, self.change_a_constant, self.change_an_input, self.use_a_temporary, self.fetch]
        rare += [self.look] * (2 if seed % 2 else 0)
        self.dice.shuffle(rare)
        self.solvers = [self.solver(rare[number::SOLVERS]) for number in range(SOLVERS)]

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def new_loop(self, *likely: Dat) -> Loop:
        on = likely[0].set if likely else self.dice.choice(["nodes", "nodes", "edges", "edges", "cells", "walls"])
        loop = Loop(self.dice, self.name("loop"), on, self.dats.copy())
        loop.fill()
        if self.dice.random() < 0.7:
            loop.read(loop.add_dat(self.histories[on], "READ"), self.histories[on])
        return loop

    def remember(self, on: str) -> str:
        loop = Loop(self.dice, self.name("loop"), on, self.dats.copy())
        for _ in range(3):
            loop.add_direct("READ")
        history = loop.add_dat(self.histories[on], "RW")
        loop.stores.append(f"*{history} = (*{history} * 5 + t) & 1023;")
        return self.call(loop)

    def call(self, loop: Loop) -> str:
        self.kernels.append(f"inline void {loop.name}{loop.definition()}")
        return loop.call(loop.name)

    def plain(self) -> str:
        return self.call(self.new_loop())

    def new_result(self) -> tuple[Result, str]:
        result = Result(self.name("result"), self.dice.choice(list(STARTS)))
        return result, f"double {result.name} = {STARTS[result.access]};"

    def reduce_into(self, result: Result) -> str:
        loop = self.new_loop()
        loop.add_result(result)
        return self.call(loop)

    def steer(self) -> list[str]:
        result, declaration = self.new_result()
        branches = f"if (long({result.name}) % 5) {self.plain()}\nelse {self.plain()}"
        return [declaration, self.reduce_into(result), branches, note(result.name)]

    def discard(self) -> list[str]:
        result, declaration = self.new_result()
        stage = f"{result.name} = {STARTS[result.access]};\n{self.plain()}\n{self.reduce_into(result)}"
        return [declaration, f"for (int stage = 0; stage < 2; ++stage) {{\n{stage}\n}}", note(result.name)]

    def use_later(self) -> list[str]:
        (first, declare_first), (second, declare_second) = self.new_result(), self.new_result()
        loops = [self.reduce_into(first), self.reduce_into(second), self.plain()]
        return [declare_first, declare_second, *loops, note(first.name), note(second.name)]

    def feed(self) -> list[str]:
        result, declaration = self.new_result()
        reader = self.new_loop()
        reader.add_input(result.name, "double")
        return [declaration, self.reduce_into(result), self.call(reader)]

    def accumulate(self) -> list[str]:
        # On ranks, a second sum would count the first once for each.
        result = Result(self.name("result"), "MAX")
        return [f"double {result.name} = -1;", self.reduce_into(result), self.reduce_into(result), note(result.name)]

    def in_a_stage(self) -> list[str]:
        result, declaration = self.new_result()
        stage = self.name("stage")
        self.declarations.append(f"double {stage}({LOCALS});")
        body = "\n".join([declaration, self.plain(), self.reduce_into(result), f"return {result.name};"])
        self.stages[self.dice.choice(list(self.stages))].append(f"double {stage}({LOCALS}) {{\n{body}\n}}")
        return [f"{stage}(level, is_odd);", note(f"{stage}(level + 1, is_odd)")]

    def repeat(self) -> list[str]:
        return [f"for (int sweep = 0; sweep < 1 + iteration % 3; ++sweep) {{\n{self.plain()}\n++level;\n}}"]

    def capture(self) -> list[str]:
        by_value, by_reference = self.new_loop(), self.new_loop()
        shift = self.name("shift")
        return [
            f"int {shift} = iteration;",
            by_value.call(f"[{shift}]{by_value.definition(shift)}"),
            f"{shift} += 3;",
            by_reference.call(f"[&{shift}]{by_reference.definition(shift)}"),
            f"{shift} += 5;",
            self.plain(),
        ]

    def change_a_constant(self) -> list[str]:
        before, after = self.new_loop(), self.new_loop()
        constant = self.dice.choice(["scale", "weights[2]"])
        before.terms.append(constant)
        after.terms.append(constant)
        return [self.call(before), f"{constant} = 1 + iteration % 7;", self.call(after)]

    def change_an_input(self) -> list[str]:
        loop = self.new_loop()
        loop.add_input("level", "int")
        return [self.call(loop), "level = (level * 5 + 1) % 97;"]

    def use_a_temporary(self) -> list[str]:
        dat = Dat(self.name("temporary"), self.dice.choice(["nodes", "cells"]), 2, "double")
        writer, reader = self.new_loop(dat), self.new_loop(dat)
        access = self.dice.choice(["INC", "WRITE"])
        writer.change(writer.add_dat(dat, access), dat, access)
        reader.read(reader.add_dat(dat, "READ"), dat)
        return [
            f'op_dat {dat.name} = op_decl_dat_temp(mesh.{dat.set}, 2, "double", (double *)nullptr, "{dat.name}");',
            self.call(writer),
            self.plain(),
            self.call(reader),
            f"op_free_dat_temp({dat.name});",
        ]

    def fetch(self) -> list[str]:
        return [self.plain(), f"if (iteration % 16 == 5) {note(checksum(self.dice.choice(self.dats)))}"]

    def look(self) -> list[str]:
        dat = self.dice.choice([dat for dat in self.dats if dat.set == "nodes"])
        loop = Loop(self.dice, self.name("loop"), dat.set, [other for other in self.dats if other != dat])
        loop.change(loop.add_dat(dat, "RW"), dat, "RW")
        loop.fill()
        total = self.name("total")
        value = f"reinterpret_cast<const {dat.type} *>({dat.name}->data)[at]"
        summing = f"for (int at = 0; at < {dat.dim} * mesh.nodes->size; ++at) {total} += long({value});"
        looking = f"if (iteration % 8 == 7) {summing}"
        return [f"long {total} = 0;", self.call(loop), looking, self.plain(), note(f"sum_over_ranks({total})")]

    def solver(self, kinds: list[Callable[[], list[str]]]) -> str:
        groups = [kind() for kind in kinds] + [[self.plain()] for _ in range(self.dice.randrange(1, 4))]
        groups += [[self.remember(on)] for on in ["nodes", self.dice.choice(["cells", "edges", "walls"])]]
        self.dice.shuffle(groups)
        statements = "\n".join(statement for group in groups for statement in group)
        return (
            "(int iterations) {\nunsigned seen = 0;\n[[maybe_unused]] int level = 1;\n"
            "for (int iteration = 0; iteration < iterations; ++iteration) {\n"
            f"[[maybe_unused]] int is_odd = iteration % 2;\n{statements}\n}}\nreturn seen;\n}}"
        )

    def files(self) -> dict[str, str]:
        dats = [*self.dats, *self.histories.values()]
        names = ", ".join(dat.name for dat in dats)
        header = ['#include "chain_mesh.h"', f"extern op_dat {names};", *self.declarations, *self.kernels]
        main = ['#include <cstdlib>\n#include "solver.h"', f"op_dat {names};"]
        main += [f"static unsigned solve{number}{solver}" for number, solver in enumerate(self.solvers)]
        main += ["int main(int argc, char **argv) {", "op_init(argc, argv, 0);", "declare_mesh(atoi(argv[1]));"]
        main += [f'{dat.name} = declare_dat(mesh.{dat.set}, {dat.dim}, "{dat.type}", "{dat.name}");' for dat in dats]
        main.append("partition_mesh();")
        for number in range(SOLVERS):
            main.append(f'op_printf("solver {number}: %08x", solve{number}(atoi(argv[2])));')
            main += [f'op_printf(" %08x", {checksum(dat)});' for dat in dats]
            main.append(r'op_printf("\n");')
        main += [r'op_printf("end:\n");', "op_exit();", "}"]
        files = {f"{file}.cpp": ['#include "solver.h"', *stages] for file, stages in self.stages.items()}
        files |= {"solver.h": header, "main.cpp": main, "helpers.cpp": ['#include "chain_mesh_definitions.h"']}
        return {name: "\n".join(lines) + "\n" for name, lines in files.items()}


def note(value: str) -> str:
    return f"seen = seen * 31 + unsigned({value});"


def checksum(dat: Dat) -> str:
    return f'checksum({dat.name}, {dat.dim}, "{dat.type}")'
