"""Loops whose kernels do whatever they like to one argument, however it is declared.

Their results may follow from the order of the elements, so several ranks may have to stop.
"""

from __future__ import annotations

from .loops import direct, loop, result, through, with_result
from .program import HEADER, Program, Ranks, Step

# What a kernel does to the value T, given a whole number v. U is the value beside T.
UPDATES = (
    "T += v;",
    "T = T - v;",
    "T = v + T;",
    "++T;",
    "T = v;",
    "T = 1;",
    "T = 0;",
    "T = fmax(T, v);",
    "T = fmin(-v, T);",
    "if (v > T) T = v;",
    "T = v < T ? v : T;",
    "if (v > T) T = v, U = -v;",
    "if (fabs(v - 300) > fabs(T)) T = v - 300;",
    "T = wrap(3 * T + v);",
    "T = v - T;",
    "T += wrap(U);",
    "if (T < 2000) T += v;",
    "std::swap(T, U);",
    "memcpy(&T, &v, sizeof v);",
)
# Where it does that.
CONTEXTS = (
    "{}",
    "{}",
    "if (v > 900) {{ {} }}",
    "for (int k = 0; k < int(v) % 3; ++k) {{ {} }}",
    "if (v < 100) return; {}",
    "[&] {{ {} }}();",
    "switch (int(v) % 3) {{ case 1: {{ {} }} break; default: break; }}",
)


def update(program: Program, step: Step, is_alone: bool) -> str:
    """A statement on y[0] and y[1], which it may reach by another name or in a helper."""
    first = program.dice.choice(["0", "0", "1", "int(v) % 2"])
    statement = program.deal("updates", UPDATES)
    changes_both = "U =" in statement or "swap" in statement
    if "swap" in statement and first not in ("0", "1"):
        first = "0"  # two places that are known only at run time may be one, which counts as unseen code too
    route = program.dice.choice(["index", "index", "reference", "pointer", "helper", "reference helper"])
    if route == "index":
        statement = statement.replace("T", f"y[{first}]").replace("U", f"y[1 - {first}]")
    elif route == "reference":
        statement = f"{{ [[maybe_unused]] double &T = y[{first}], &U = y[1 - {first}]; {statement} }}"
    elif route == "pointer":
        pointers = f"[[maybe_unused]] double *t = y, *u = y; t += {first}; u += 1 - {first};"
        statement = f"{{ {pointers} {statement.replace('T', '(*t)').replace('U', '(*u)')} }}"
    else:
        name = program.name("change")
        unused = "[[maybe_unused]] double"
        if route == "helper":
            parameters = f"{unused} *t, {unused} *u"
            arguments = f"y + {first}, &y[1 - {first}]"
            statement = statement.replace("T", "t[0]").replace("U", "(*u)")
        else:
            parameters = f"{unused} &T, {unused} &U"
            arguments = f"y[{first}], y[1 - {first}]"
        home = program.home(step)
        # A summary does not say which value of a row a helper changes, so several changes count as unseen code.
        program.function(
            home if is_alone and not changes_both else HEADER, f"void {name}({parameters}, {unused} v)", statement
        )
        statement = f"{name}({arguments}, v);"
    return program.dice.choice(CONTEXTS).format(statement)


def misusing(program: Program, step: Step, over: str, argument: str, spare: str) -> str:
    """A loop that misuses `argument`. It reads the dat `spare`, and may leave there what it has seen."""
    step.limit(Ranks.MAY_STOP)
    count = program.dice.choice([1, 1, 2])
    body = " ".join(update(program, step, count == 1) for _ in range(count))
    tells = program.dice.random() < 0.25
    body = f"[[maybe_unused]] const double v = wrap(*x); {body} {'*x = wrap(y[0]);' if tells else ''}"
    parameters = f"{'' if tells else 'const '}double *x, double *y"
    return loop(program, step, parameters, body, over, direct(spare, "RW" if tells else "READ"), argument)


def misused_row(program: Program, step: Step) -> str:
    x, y = program.nodes(2)
    return misusing(program, step, "nodes", direct(y, program.deal("rows", ["READ", "WRITE", "INC"])), x)


def misused_shared_row(program: Program, step: Step) -> str:
    # OP_WRITE and OP_RW would leave the order to the library.
    argument = through(program.nodes(1)[0], program.dice.randrange(2), program.deal("shared rows", ["READ", "INC"]))
    return misusing(program, step, "edges", argument, program.edges(1)[0])


def misused_global(program: Program, step: Step) -> str:
    argument = result(program.deal("globals", ["READ", "INC", "MIN", "MAX"]), 2)
    return with_result(step, "0, 0", misusing(program, step, "nodes", argument, program.nodes(1)[0]))


KINDS = [misused_row, *[misused_shared_row] * 3, *[misused_global] * 3]
