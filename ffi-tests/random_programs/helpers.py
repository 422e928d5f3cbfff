"""What kernels call. Each function here defines a helper from whole numbers to whole numbers, and returns its name."""

from __future__ import annotations

from typing import Callable

from .program import HEADER, SOURCES, Program, Ranks, Step

Helper = Callable[[Program, Step], str]

# Namespace, signature, body and a call. Each gives something else than the library's function of that name.
NAMESAKES = (
    ("", "double lerp(double t, double a, double b)", "return a + t * (b - a);", "lerp(2., x, 5.)"),
    (
        "",
        "double clamp(double low, double high, double v)",
        "return v < low ? low : fmin(v, high);",
        "clamp(9., 600., x)",
    ),
    ("", "double max(double a, double b)", "return fabs(a) > fabs(b) ? a : b;", "max(-x, 300.)"),
    ("", "double midpoint(double a, double b)", "return a + 3 * b;", "midpoint(x, 8.)"),
    ("", "double round(double v, int unit)", "return unit * floor(v / unit);", "round(x, 8)"),
    ("", "float cbrt(int k)", "return float(k % 9 * k);", "cbrt(int(x))"),
    ("own", "double sqrt(double v)", "return v + 3;", "own::sqrt(x)"),
    ("own", "double erf(double v)", "return 5 * v;", "own::erf(x)"),
    ("own", "double min(double a, double b)", "return a - b;", "own::min(x, 77.)"),
)


def define(program: Program, step: Step, stem: str, body: str, file: str = "") -> str:
    """A helper with this body, in which x is wrapped."""
    name = program.name(stem)
    program.function(file or program.home(step), f"double {name}(double x)", f"x = wrap(x); {body}")
    return name


def arithmetic(program: Program, step: Step, file: str = "") -> str:
    a = program.dice.randrange(2, 40)
    b = program.dice.randrange(1024)
    bodies = [
        f"return wrap(x * x + {b});",
        f"return x > {b} ? x - {a} : {a} * x;",
        f"double sum = 0; for (int k = 0; k < int(x) % 4; ++k) sum += x + k; return sum + {a};",
    ]
    return define(program, step, "arithmetic", program.dice.choice(bodies), file)


def namesake(program: Program, step: Step) -> str:
    namespace, signature, body, call = program.deal("namesakes", NAMESAKES)
    if program.is_new(signature):
        program.function(program.dice.choice([*SOURCES, HEADER]), signature, body, namespace)
    return define(program, step, "namesake", f"return {call};", HEADER)


def effects_in_arguments(program: Program, step: Step) -> str:
    if program.is_new("draw"):
        program.function(HEADER, "double draw(unsigned &seed)", "seed = seed * 1664525u + 12345u; return seed >> 22;")
        program.function(HEADER, "double blend(double a, double b, double c)", "return a + 2 * b - 5 * c;")
    values = [
        "blend(draw(seed), draw(seed), draw(seed))",
        "draw(seed) - 3 * draw(seed)",
        "fdim(draw(seed), draw(seed))",
    ]
    return define(
        program, step, "effects", f"unsigned seed = unsigned(x); return {program.deal('effects', values)};", HEADER
    )


def guarded(program: Program, step: Step) -> str:
    """It raises no floating-point exception, but would if both sides of its branch were computed."""
    bodies = [
        "const double d = int(x) % 4; return d != 0 ? floor(x / d) : 7;",
        "if (x < 512) return x; return floor(std::sqrt(x - 512));",
        "const int d = int(x) % 3; return d ? 1000 / d : 5;",
        "double r = x; if (x > 500) r += floor(4096 / floor(x / 500)); return r;",
    ]
    return define(program, step, "guarded", program.deal("guards", bodies), HEADER)


def last_bits(program: Program, step: Step) -> str:
    """It shows how a division was rounded."""
    return define(program, step, "last_bits", "return wrap(floor((x + 12) / 3 * 0x1p50));", HEADER)


def setting(program: Program, step: Step) -> str:
    """It reads a variable that the step sets."""
    name = program.name("setting")
    storage = program.deal("settings", ["", "thread_local "])
    program.variable(program.home(step), f"{storage}double {name}", "1")
    step.before += f"{name} = {program.dice.randrange(2, 50)}; "
    return define(program, step, "scaled", f"return x * {name};")


def stateful(program: Program, step: Step) -> str:
    """It keeps a workspace, which threads would share; or a history, which shows the order of the elements."""
    state = program.name("state")
    file = program.home(step)
    if program.dice.random() < 0.5:
        body = f"for (double &w : {state}) w = x++; double sum = 0; for (double w : {state}) sum += w; return sum;"
    else:
        body = f"return {state}[0] = wrap(3 * {state}[0] + x);"
        step.limit(Ranks.DIFFER)
    keeper = program.deal("keepers", ["global", "thread_local", "static", "mutable", "pointer"])
    if keeper == "static":
        return define(program, step, "static_state", f"static double {state}[8]; {body}", file)
    if keeper == "mutable":
        kind = program.name("Cache")
        holder = program.name("cache")
        program.add(HEADER, f"struct {kind} {{ mutable double {state}[8]; double at(double x) const {{ {body} }} }};")
        program.variable(file, f"const {kind} {holder}", "{}")
        return define(program, step, "mutable_state", f"return {holder}.at(x);")
    if keeper == "pointer":
        program.variable(file, f"double (*const {state}_at)[8]", "new double[1][8]()")
        return define(program, step, "pointed_state", f"double (&{state})[8] = *{state}_at; {body}")
    program.variable(file, f"{'thread_local ' if keeper == 'thread_local' else ''}double {state}[8]", "{}")
    return define(program, step, f"{keeper}_state", body)


def indirectly(program: Program, step: Step, helper: str) -> str:
    """Reaches a helper in a way that its caller does not show."""
    route = program.deal("routes", ["virtual", "function", "pointer", "reassigned", "table", "template", "call"])
    name = program.name("route")
    file = program.home(step)
    if route == "virtual":
        base = program.name("Law")
        derived = program.name("Gas")
        program.add(HEADER, f"struct {base} {{ virtual double at(double x) const {{ return x; }} }};")
        program.add(
            file, f"struct {derived} : {base} {{ double at(double x) const override {{ return {helper}(x); }} }};"
        )
        program.variable(file, f"const {base} *{name}", f"new {derived}")
        return define(program, step, "by_virtual", f"return {name}->at(x);")
    if route == "function":
        program.variable(file, f"std::function<double(double)> {name}", f"[](double x) {{ return {helper}(x); }}")
    elif route == "pointer":
        program.variable(file, f"double (*const {name})(double)", helper)
    elif route == "reassigned":
        program.variable(file, f"double (*{name})(double)", "wrap")
        step.before += f"{name} = {helper}; "
    elif route == "table":
        program.variable(file, f"double (*const {name}[2])(double)", f"{{wrap, {helper}}}")
        name += "[int(x) % 2]"
    elif route == "template":
        program.add(HEADER, f"template <class F> double {name}(F f, double x) {{ return f(x); }}")
        return define(program, step, "by_template", f"return {name}({helper}, x);")
    else:
        name = helper
    return define(program, step, f"by_{route}", f"return {name}(x);")


def hidden_state(program: Program, step: Step) -> str:
    return indirectly(program, step, stateful(program, step))


def hidden_arithmetic(program: Program, step: Step) -> str:
    return indirectly(program, step, arithmetic(program, step))


def in_sight(program: Program, step: Step) -> str:
    """It leaves a kernel free to run in lanes and on a GPU."""
    return arithmetic(program, step, HEADER)
