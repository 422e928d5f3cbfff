"""Steps that run a loop. Each function here defines a kernel, and returns the statements that call it."""

from __future__ import annotations

from typing import Callable

from . import helpers
from .helpers import Helper
from .program import Program, Step

Kind = Callable[[Program, Step], str]


def direct(dat: str, access: str) -> str:
    dim = 2 if dat.startswith("on_nodes") else 1
    return f'op_arg_dat({dat}, -1, OP_ID, {dim}, "double", OP_{access})'


def through(dat: str, slot: int, access: str) -> str:
    return f'op_arg_dat({dat}, {slot}, ends, 2, "double", OP_{access})'


def result(access: str, dim: int = 1) -> str:
    return f'op_arg_gbl(result, {dim}, "double", OP_{access})'


def loop(program: Program, step: Step, parameters: str, body: str, over: str, *arguments: str) -> str:
    program.function(program.home(step), f"void {step.loop}({parameters})", body)
    return f'op_par_loop({step.loop}, "{step.loop}", {over}, {", ".join(arguments)});'


def with_result(step: Step, start: str, call: str) -> str:
    shown = f'op_printf("{step.number} {step.title}: %ld %ld\\n", long(result[0]), long(result[1]));'
    return f"double result[2] = {{{start}}}; {call} {shown}"


# The shapes of loops, each with a helper f.


def update(program: Program, step: Step, f: str) -> str:
    x, y = program.nodes(2)
    body = f"y[0] = wrap({f}(x[0] + y[1]) + y[0]); y[1] = wrap(x[1] - y[1]);"
    return loop(program, step, "const double *x, double *y", body, "nodes", direct(x, "READ"), direct(y, "RW"))


def gather(program: Program, step: Step, f: str) -> str:
    (x,) = program.nodes(1)
    (old, new) = program.edges(2)
    arguments = through(x, 0, "READ"), through(x, 1, "READ"), direct(old, "READ"), direct(new, "WRITE")
    parameters = "const double *a, const double *b, const double *old, double *e"
    return loop(program, step, parameters, f"*e = wrap({f}(a[0] - 2 * b[1]) + *old);", "edges", *arguments)


def scatter(program: Program, step: Step, f: str) -> str:
    (x, y) = program.nodes(2)
    (e,) = program.edges(1)
    arguments = direct(e, "READ"), through(x, 1, "READ"), through(y, 0, "INC"), through(y, 1, "INC")
    body = f"const double flux = wrap({f}(*e + x[0])); a[0] += flux; b[0] -= flux; b[1] += 2 * flux;"
    return loop(program, step, "const double *e, const double *x, double *a, double *b", body, "edges", *arguments)


def vector(program: Program, step: Step, f: str) -> str:
    x, y = program.nodes(2)
    body = f"for (int end = 0; end < 2; ++end) y[end][1] += wrap({f}(x[1 - end][end]));"
    return loop(
        program, step, "const double **x, double **y", body, "edges", through(x, -2, "READ"), through(y, -2, "INC")
    )


def as_lambda(program: Program, step: Step, f: str) -> str:
    kernel = f"[](double *e) {{ *e = wrap({f}(*e) + *e); }}"
    return f'op_par_loop(+{kernel}, "{step.loop}", edges, {direct(program.edges(1)[0], "RW")});'


def reduction(program: Program, step: Step, f: str) -> str:
    access, fold = program.deal(
        "folds", [("INC", "*r += v;"), ("MIN", "*r = fmin(*r, v);"), ("MAX", "if (v > *r) *r = v;")]
    )
    body = f"const double v = 4096 * wrap({f}(x[0])) + x[1]; {fold}"
    call = loop(
        program, step, "const double *x, double *r", body, "nodes", direct(program.nodes(1)[0], "READ"), result(access)
    )
    # Each rank's start would count in a sum.
    return with_result(step, "0" if access == "INC" else "2000000", call)


def calling(helper: Helper) -> Kind:
    def kind(program: Program, step: Step) -> str:
        shape = program.deal("shapes", [update, gather, scatter, vector, as_lambda, reduction])
        return shape(program, step, helper(program, step))

    kind.__name__ = helper.__name__
    return kind


def with_traps(program: Program, step: Step) -> str:
    call = calling(helpers.guarded)(program, step)
    return f"feenableexcept(FE_DIVBYZERO | FE_INVALID); {call} fedisableexcept(FE_ALL_EXCEPT);"


def with_rounding(program: Program, step: Step) -> str:
    """The same loop runs in two modes."""
    call = calling(helpers.last_bits)(program, step)
    mode = program.dice.choice(["UPWARD", "DOWNWARD", "TOWARDZERO"])
    return (
        f"for (const int mode : {{FE_TONEAREST, FE_{mode}}}) {{ fesetround(mode); {call} }} fesetround(FE_TONEAREST);"
    )


def throwing(program: Program, step: Step) -> str:
    check = helpers.define(program, step, "check", 'if (x < 8) throw std::domain_error("too small"); return x;')
    f = helpers.indirectly(program, step, check) if program.dice.random() < 0.5 else check
    call = loop(program, step, "const double *x", f"{f}(x[0]);", "nodes", direct(program.nodes(1)[0], "READ"))
    handler = 'catch (const std::domain_error &e) { caught = !strcmp(e.what(), "too small"); }'
    shown = f'op_printf("{step.number} caught: %d\\n", sum_over_ranks(caught) > 0);'
    return f"bool caught = false; try {{ {call} }} {handler} {shown}"


KINDS: list[Kind] = [
    *[calling(helpers.hidden_state)] * 7,
    *[calling(helpers.namesake)] * 3,
    *[calling(helpers.setting)] * 2,
    *[calling(helpers.effects_in_arguments)] * 2,
    calling(helpers.hidden_arithmetic),
    calling(helpers.arithmetic),
    *[with_traps] * 2,
    with_rounding,
    throwing,
]
