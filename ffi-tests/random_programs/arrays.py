"""Steps that work on the library's structures between loops, as upstream lets a program do."""

from __future__ import annotations

from . import helpers, loops
from .loops import Kind
from .program import Program, Ranks, Step

ALL_ROWS = "(nodes->size + nodes->exec_size + nodes->nonexec_size)"
MAP_ROWS = "(edges->size + edges->exec_size)"


def between_loops(program: Program, step: Step, action: str, setup: str = "") -> str:
    """Runs one loop before and after each of two turns of an action on `dat` or the map, so that whatever the library
    has remembered of them is out of date. The loop reads one dat through the map, and adds to another."""
    x, y = program.nodes(2)
    body = f"const double flux = wrap({helpers.in_sight(program, step)}(a[0] - b[1])); c[0] += flux; d[1] -= flux;"
    arguments = [loops.through(dat, slot, access) for dat, access in [(x, "READ"), (y, "INC")] for slot in (0, 1)]
    call = loops.loop(
        program, step, "const double *a, const double *b, double *c, double *d", body, "edges", *arguments
    )
    dat, other = program.dice.sample([x, y], 2)
    names = f"[[maybe_unused]] op_dat &dat = {dat}, &other = {other};"
    if not setup and program.dice.random() < 0.5:
        name = program.name("action")
        program.function(program.home(step), f"void {name}()", f"{names} {action}")
        action = f"{name}();"
    return f"{names} {setup} for (int turn = 0; turn < 3; ++turn) {{ if (turn > 0) {{ {action} }} {call} }}"


def poke_through(program: Program, values: str) -> str:
    every = program.dice.choice([1, 7, 1500])
    chosen = f"((const int *)node_numbers->data)[row] % {every} == 0"
    poke = f"{values}[2 * row] = wrap({values}[2 * row + 1] + 9);"
    return f"for (int row = 0; row < nodes->size; ++row) if ({chosen}) {poke} dat->dirtybit = 1;"


def poke(program: Program, step: Step) -> str:
    return between_loops(program, step, poke_through(program, "((double *)dat->data)"))


def poke_through_kept_pointer(program: Program, step: Step) -> str:
    return between_loops(program, step, poke_through(program, "kept"), "double *const kept = (double *)dat->data;")


def peek(program: Program, step: Step) -> str:
    total = "double sum = 0; for (int at = 0; at < 2 * nodes->size; ++at) sum += ((const double *)dat->data)[at];"
    return between_loops(program, step, f'{total} op_printf("{step.number} peek: %ld\\n", long(sum_over_ranks(sum)));')


def swap(program: Program, step: Step) -> str:
    ways = [
        "std::swap(dat->data, other->data);",
        "std::swap(dat->data, other->data); std::swap(dat->dirtybit, other->dirtybit);",
        "std::swap(*dat, *other);",
        "char *const first = on_nodes[0]->data;"
        "for (int at = 0; at < 3; ++at) on_nodes[at]->data = on_nodes[at + 1]->data;"
        "on_nodes[3]->data = first;",
    ]
    action = program.deal("swaps", ways)
    if program.dice.random() < 0.3:
        action += poke_through(program, "((double *)dat->data)")
    return between_loops(program, step, action)


def copy_rows(program: Program, step: Step) -> str:
    return between_loops(
        program, step, "memcpy(dat->data, other->data, size_t(nodes->size) * dat->size); dat->dirtybit = 1;"
    )


def shorten_set(program: Program, step: Step) -> str:
    step.limit(Ranks.DIFFER)
    return between_loops(program, step, "edges->size = edges->size / 2;") + "edges->size = EDGES;"


def replace(program: Program, step: Step) -> str:
    size = f"size_t({ALL_ROWS}) * dat->size"
    copy = f"char *const copy = (char *)memcpy(malloc({size}), dat->data, {size});"
    ways = [
        f"{copy} free(dat->data); dat->data = copy;",
        f"{copy} dat->data = copy;",
        f"dat->data = (char *)realloc(dat->data, 2 * {size});",
        # The new array may well have the address of the old one.
        f"{copy} free(dat->data); dat->data = (char *)memcpy(malloc({size}), copy, {size}); free(copy);",
    ]
    return between_loops(program, step, program.deal("arrays", ways) + poke_through(program, "((double *)dat->data)"))


def turn_edges(program: Program) -> str:
    chosen = f"((const int *)edge_numbers->data)[row] % {program.dice.choice([2, 2500])} == 0"
    turn = "std::swap(ends->map[2 * row], ends->map[2 * row + 1]);"
    return f"for (int row = 0; row < {MAP_ROWS}; ++row) if ({chosen}) {turn}"


def edit_map(program: Program, step: Step) -> str:
    return between_loops(program, step, turn_edges(program))


def rewire_map(program: Program, step: Step) -> str:
    """Edges that were far apart come to share a node, so that no plan holds. The entries are local numbers."""
    step.limit(Ranks.DIFFER)
    rewire = f"ends->map[2 * row + 1] = (ends->map[2 * row + 1] + row) % {program.dice.choice(['5', 'NODES'])};"
    return between_loops(program, step, f"for (int row = 0; row < edges->size; row += 3) {rewire}")


def replace_map(program: Program, step: Step) -> str:
    size = f"size_t({MAP_ROWS}) * 2 * sizeof(int)"
    free = program.dice.choice(["free(ends->map);", ""])
    replace = f"int *const copy = (int *)memcpy(malloc({size}), ends->map, {size}); {free} ends->map = copy;"
    return between_loops(program, step, f"{replace} {turn_edges(program)}")


def late_dat(program: Program, step: Step) -> str:
    return between_loops(program, step, f'dat = declare_dat(nodes, {step.number}, "late{step.number}");')


def temporary_dat(program: Program, step: Step) -> str:
    """A dat stands in for another for one loop, and is freed."""
    (dat,) = program.nodes(1)
    call = loops.calling(helpers.in_sight)(program, step)
    declare = f'op_decl_dat_temp(nodes, 2, "double", (double *)nullptr, "temporary{step.number}")'
    return (
        f"op_dat spare = {declare}; std::swap(spare, {dat}); {call} std::swap(spare, {dat}); op_free_dat_temp(spare);"
    )


DECLARATIONS: list[Kind] = [late_dat, temporary_dat]
LOOKS: list[Kind] = [
    poke,
    poke_through_kept_pointer,
    peek,
    swap,
    swap,
    copy_rows,
    shorten_set,
    replace,
    replace,
    edit_map,
    rewire_map,
    replace_map,
]
