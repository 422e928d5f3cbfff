"""Random loops on the mesh of chain_mesh.h. Their values are small whole numbers, so every order gives the same."""

from __future__ import annotations

from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

# Each set's maps, with the set that they lead to and their slots. One with a single slot names no row twice.
MAPS = {
    "nodes": [],
    "edges": [("edge_nodes", "nodes", 2), ("edge_cells", "cells", 2)],
    "cells": [("cell_nodes", "nodes", 3)],
    "walls": [("wall_node", "nodes", 1), ("wall_cell", "cells", 1)],
}


class Dat(NamedTuple):
    name: str
    set: str
    dim: int
    type: str


class Result(NamedTuple):
    """A variable of type double that a loop reduces into."""

    name: str
    access: str


@dataclass
class Loop:
    """A kernel and its call, built up argument by argument. The kernel mixes all that it reads into `t`."""

    dice: Random
    name: str
    set: str
    unused: list[Dat]
    parameters: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)

    def take(self, on: str) -> Dat | None:
        """Earlier dats are likelier, so that neighbouring loops depend on one another."""
        choices = [dat for dat in self.unused if dat.set == on]
        if not choices:
            return None
        dat = choices[min(self.dice.randrange(len(choices)), self.dice.randrange(len(choices)))]
        self.unused.remove(dat)
        return dat

    def add(self, declaration: str, argument: str) -> str:
        parameter = f"a{len(self.parameters)}"
        self.parameters.append(declaration + parameter)
        self.arguments.append(argument)
        return parameter

    def add_dat(self, dat: Dat, access: str, way: str = "-1, OP_ID", stars: str = "*") -> str:
        const = "const " if access == "READ" else ""
        argument = f'op_arg_dat({dat.name}, {way}, {dat.dim}, "{dat.type}", OP_{access})'
        return self.add(f"{const}{dat.type} {stars}", argument)

    def read(self, row: str, dat: Dat) -> None:
        self.terms += [f"{self.dice.randrange(1, 8, 2)} * int({row}[{d}])" for d in range(dat.dim)]

    def change(self, row: str, dat: Dat, access: str) -> None:
        if access == "RW":
            self.read(row, dat)
        style = self.dice.choice(["plain"] * 4 + ["sometimes"] * 2 + ["zeros"])
        guard = f"if (t % {self.dice.randrange(2, 5)}) " if style == "sometimes" and access != "WRITE" else ""
        for d in range(dat.dim):
            mixed = f"(t + {self.dice.randrange(99)})"
            value = f"{mixed} & 7" if access == "INC" else "0" if style == "zeros" else f"{mixed} & 1023"
            self.stores.append(f"{guard}{row}[{d}] {'+=' if access == 'INC' else '='} {dat.type}({value});")

    def use(self, row: str, dat: Dat, access: str) -> None:
        if access == "READ":
            self.read(row, dat)
        else:
            self.change(row, dat, access)

    def add_direct(self, access: str) -> None:
        if dat := self.take(self.set):
            self.use(self.add_dat(dat, access), dat, access)

    def add_indirect(self, is_written: bool) -> None:
        name, target, slots = self.dice.choice(MAPS[self.set])
        if not (dat := self.take(target)):
            return
        access = "READ" if not is_written else "INC" if slots > 1 else self.dice.choice(["INC", "RW", "WRITE"])
        if slots > 1 and self.dice.random() < 0.2:
            vector = self.add_dat(dat, access, f"-{slots}, mesh.{name}", "**")
            rows = [f"{vector}[{slot}]" for slot in range(slots)]
        else:
            chosen = [slot for slot in range(slots) if self.dice.random() < 0.9] or [0]
            rows = [self.add_dat(dat, access, f"{slot}, mesh.{name}") for slot in chosen]
        for row in rows:
            self.use(row, dat, access)

    def add_copy(self) -> None:
        source = self.take(self.set)
        twins = [dat for dat in self.unused if source and dat[1:] == source[1:]]
        if source and twins:
            self.unused.remove(twins[0])
            old, new = self.add_dat(source, "READ"), self.add_dat(twins[0], "WRITE")
            self.stores.append(f"for (int d = 0; d < {source.dim}; ++d) {new}[d] = {old}[d];")

    def add_optional(self) -> None:
        if dat := self.take(self.set):
            flag = self.add("const int *", 'op_arg_gbl(&is_odd, 1, "int", OP_READ)')
            argument = f'op_opt_arg_dat(is_odd, {dat.name}, -1, OP_ID, {dat.dim}, "{dat.type}", OP_READ)'
            self.terms.append(f"(*{flag} ? int({self.add(f'const {dat.type} *', argument)}[0]) : 0)")

    def add_input(self, variable: str, c_type: str) -> None:
        parameter = self.add(f"const {c_type} *", f'op_arg_gbl(&{variable}, 1, "{c_type}", OP_READ)')
        self.terms.append(f"(int(*{parameter}) & 255)")

    def add_result(self, result: Result) -> None:
        parameter = self.add("double *", f'op_arg_gbl(&{result.name}, 1, "double", OP_{result.access})')
        comparison = "<" if result.access == "MIN" else ">"
        extreme = f"if (t {comparison} *{parameter}) *{parameter} = t;"
        self.stores.append(f"*{parameter} += t & 15;" if result.access == "INC" else extreme)

    def fill(self) -> None:
        dice = self.dice
        if dice.random() < 0.15:
            self.add_copy()
        is_scatter = bool(MAPS[self.set]) and dice.random() < 0.6
        for _ in range(dice.choice([1, 1, 2]) if is_scatter else 0):
            self.add_indirect(is_written=True)
        for _ in range(dice.choice([0, 0, 1] if is_scatter else [1, 1, 2])):
            self.add_direct(dice.choice(["WRITE", "WRITE", "RW", "RW", "INC"]))
        for _ in range(dice.randrange(3) if MAPS[self.set] else 0):
            self.add_indirect(is_written=False)
        for _ in range(dice.randrange(1, 3)):
            self.add_direct("READ")
        if dice.random() < 0.1:
            self.add_optional()
        if dice.random() < 0.3:
            self.add_input("level", "int")
        self.terms += [term for term in ("scale", "weights[2]") if dice.random() < 0.3]

    def definition(self, *captured: str) -> str:
        """What follows the kernel's name."""
        mixed = " + ".join(["1", *self.terms, *captured])
        body = "".join(f"\n  {store}" for store in self.stores)
        return f"({', '.join(self.parameters)}) {{\n  [[maybe_unused]] const int t = ({mixed}) & 65535;{body}\n}}"

    def call(self, kernel: str) -> str:
        arguments = "".join(f",\n    {argument}" for argument in self.arguments)
        return f'op_par_loop({kernel}, "{self.name}", mesh.{self.set}{arguments});'
