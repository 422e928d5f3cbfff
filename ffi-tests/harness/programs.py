"""Cases for the programs in ffi-tests/."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .build import ROOT, Build
from .cases import Case, Context, Skip
from .setups import Setup, setups

SKIP_STATUS = 77
# The emulated device is slow, so in a quick run its two layouts share the rank counts between them.
SLOW = {"emulated-aos/np1", "emulated-aos/np3", "emulated-soa/np2", "emulated-soa/np5"}


def program_case(
    name: str,
    program: str,
    setup: Setup,
    arguments: Sequence[object] = (),
    *,
    words: Sequence[str] = (),
    status: int = 0,
    error: Sequence[str] = (),
    once: bool = True,
    env: Mapping[str, str | None] | None = None,
    long: bool = False,
) -> Case:
    """Expects `status` and `words`; or, given `error`, a failure with those words on a line (just one, if `once`)."""

    def body(context: Context) -> None:
        result = context.launch(setup.program(program), *arguments, env=env)
        if result.status == SKIP_STATUS:
            raise Skip((result.stdout.strip() or "the program gave no reason").splitlines()[-1])
        if error:
            result.expect_error(*error, once=once)
        else:
            result.expect(*words, status=status)

    return setup.case(name, body, [setup.program(program)], long)


def programs() -> Iterator[tuple[str, str, list[Path]]]:
    """Each program's name in its cases and in its executables, and its files."""
    folder = ROOT / "ffi-tests"
    for source in sorted([*folder.glob("*.cpp"), *folder.glob("*.c")]):
        yield source.stem, source.stem, [source]
    for entry in sorted(folder.glob("fortran/*")):
        yield f"fortran/{entry.stem}", f"fortran_{entry.stem}", sorted(entry.iterdir()) if entry.is_dir() else [entry]


def program_cases(build: Build) -> Iterator[Case]:
    for name, program, files in programs():
        text = "\n".join(file.read_text() for file in files)
        limits = re.findall(r"^(?://|/\*|!) *test-on: *([\w -]*\w)", text, re.MULTILINE)
        tags = [limit for limit in limits if limit not in ("none", "long")]
        usual = setups(build, *tags) if tags or not limits else []
        for setup in setups(build, "untranslated" if all(file.suffix == ".c" for file in files) else ""):
            if setup in usual or "long" in limits:
                yield program_case(name, program, setup, long=setup not in usual or setup.name in SLOW)
