"""Each mistake stops all ranks, with one message that names the call, the object and the value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from harness import PLAIN, Setup, case, needs_hdf5, setups

pytestmark = pytest.mark.timeout(60)


@dataclass(frozen=True)
class Mistake:
    words: Sequence[str]  # all on one line
    lenient: bool = False  # whether LOP2_LENIENT=1 makes it a warning
    status: int = 1


def stops(*words: str, status: int = 1) -> Mistake:
    return Mistake(words, status=status)


def tolerable(*words: str) -> Mistake:
    return Mistake(words, lenient=True)


GATHER = 'loop "gather"'
X_THROUGH_ENDS = f'{GATHER}: argument 0, dat "x", through map "ends"'
NO_FOLDER = ("no/such/folder/file", "does not exist")

CALLS = {
    "before-init": stops("op_decl_set", "before op_init"),
    "init-twice": stops("op_init", "already running"),
    "after-exit": stops("op_decl_set", "after op_exit"),
    "negative-size": stops("op_decl_set", '"nodes"', "-3"),
    "entry-too-high": stops("op_decl_map", 'map "ends"', "points to 9001", 'set "nodes"'),
    "entry-never-used": stops("op_decl_map", 'map "ends"', "points to 9001"),
    "entry-negative": stops("op_decl_map", 'map "ends" row', "points to -1"),
    "long-entry": stops("op_decl_map", 'map "far"', "points to 4294967296"),
    "one-based": stops("op_decl_map", 'map "ends"', "looks 1-based"),
    "null-set": stops("op_decl_map", '"ends"', "set is NULL"),
    "garbage-set": stops("op_decl_map", '"ends"', "0x1230 is not a declared set"),
    "map-dim": stops("op_decl_map", '"ends"', "dim is 0"),
    "null-table": stops("op_decl_map", '"ends"', "table is NULL"),
    "type-string": stops("op_decl_dat", '"x"', '"float"', "holds double"),
    "long-as-int": stops("op_decl_dat", '"counts"', '"int"', "holds another type"),
    "long-as-double": stops("op_decl_dat", '"counts"', '"double"', "holds another type"),
    "dat-null-set": stops("op_decl_dat", '"w"', "set is NULL"),
    "dat-dim": stops("op_decl_dat", '"w"', "dim is -1"),
    "value-size": stops("op_decl_dat", '"bad"', "size of its values is -8"),
    "overlay-size": stops("op_decl_dat_overlay", '"nodes" has 4', '"w"', "has 3"),
    "overlay-null": stops("op_decl_dat_overlay", "dat is NULL"),
    "const-type": stops("op_decl_const", '"int"', "holds double"),
    "const-dim": tolerable("op_decl_const", '"gam"', "dim is 0"),
    "const-null": tolerable("op_decl_const", "data is NULL"),
    "partition-garbage": stops("op_partition", "0x1230 is not a declared map"),
    "temporary-dim": stops("op_decl_dat_temp", '"scratch"', "dim is 0"),
    "temporary-type": tolerable("op_decl_dat_temp", '"scratch"', '"ll"', "holds double"),
    "twin": stops("op_decl_dat_temp", '"scratch"', "already exists", status=2),
    "freed-fetch": stops("op_fetch_data", '"scratch" has been freed'),
    "freed-dump": stops("op_print_dat_to_binfile", '"scratch" has been freed'),
    "freed-download": stops("op_download_dat", '"scratch" has been freed'),
    "not-a-copy": stops("op_mpi_free_data", '"x"', "not a copy"),
    "kernel-type": stops('loop "other"', '"narrow"', "4 bytes", "values of 8"),
    "not-a-vector": stops('loop "other"', 'dat "x", through map "ends"', "one pointer"),
    "info": stops(GATHER, "op_arg_info follows argument 0"),
    "call-from-kernel": stops("op_diagnostic_output", "kernel"),
    "plan-slot": stops("op_plan_get", 'loop "planned"', '"x"', '"ends"', "no index 7"),
    "plan-size": stops("op_plan_get", 'loop "planned"', "part_size is -4"),
    "checked-slot": stops("op_arg_check", 'loop "checked"', '"x"', '"ends"', "no index 7"),
    "argument-count": stops("op_mpi_halo_exchanges", "number of arguments is -1"),
    "null-arguments": stops("op_mpi_set_dirtybit", "arguments is NULL"),
    "size-of-null": stops("op_get_size", "set is NULL"),
    "size-of-unknown": stops("op_size_of_set", '"faces"'),
    "local-size": stops("compute_local_size", "size is -5"),
    "renumber-garbage": stops("op_renumber", "0x1230 is not a declared map"),
    "range": stops("op_fetch_data_idx", '"x"', "2 to 99"),
    "negative-range": stops("op_fetch_data_idx", '"x"', "-1 to 1"),
    "backward-range": stops("op_fetch_data_idx", '"x"', "3 to 1"),
    "narrow-range": stops("op_fetch_data_idx", '"x" holds double', "array holds float"),
    "narrow-fetch": stops("op_fetch_data", '"x" holds double', "array holds float"),
    "wide-fetch": tolerable("op_fetch_data", '"narrow" holds float', "array holds double"),
    "fetch-null-dat": stops("op_fetch_data", "dat is NULL"),
    "fetch-null-array": stops("op_fetch_data", '"x"', "array to fill is NULL"),
    "text-path": stops("op_print_dat_to_txtfile", *NO_FOLDER),
    "binary-path": stops("op_print_dat_to_binfile", '"."', "directory"),
    "null-path": stops("op_print_dat_to_txtfile", "name is NULL"),
    "table-path": stops("op_timing_output_2_file", *NO_FOLDER),
    "csv-path": stops("op_timings_to_csv", *NO_FOLDER),
    "profile-path": stops("op_profile_output_json", *NO_FOLDER),
    "hdf5-dump-path": stops("op_dump_to_hdf5", *NO_FOLDER, status=2),
    "hdf5-dat-path": stops("op_fetch_data_hdf5_file", *NO_FOLDER, status=2),
    "hdf5-const-path": stops("op_write_const_hdf5", *NO_FOLDER, status=2),
}

LIMITS = {
    "set-name": stops("op_decl_set", '"nnnn', "5000 bytes", "limit is 4096"),
    "map-name": stops("op_decl_map", '"nnnn', "5000 bytes", "limit is 4096"),
    "dat-name": stops("op_decl_dat", '"nnnn', "5000 bytes", "limit is 4096"),
    "loop-name": stops("op_par_loop", '"nnnn', "5000 bytes", "limit is 4096"),
    "map-dim-limit": stops("op_decl_map", '"ends"', "dim is 2000000000", "limit is 16777216"),
    "dat-dim-limit": stops("op_decl_dat", '"bad"', "dim is 2000000000", "limit is 16777216"),
    "row-limit": stops("op_decl_dat", '"bad"', "1099511627776", "limit is 2147483647"),
    "argument-limit": stops("op_mpi_halo_exchanges", "arguments is 1000000", "limit is 4096"),
    "kernel-limit": stops("op_timing_realloc", "2000000000", "limit is 1048576"),
}

# Each is made in op_par_loop, and in the steps of upstream's generated code.
ARGUMENTS = {
    "freed": stops(GATHER, 'argument 1, through map "ends"', 'dat "scratch" has been freed'),
    "loop-set": stops(X_THROUGH_ENDS, 'from set "edges"', 'over "nodes"'),
    "loop-null-set": stops(GATHER, "set is NULL"),
    "null-dat": stops(GATHER, 'argument 0, through map "ends"', "dat is NULL"),
    "garbage-dat": stops(GATHER, "argument 0", "0x1230 is not a declared dat"),
    "garbage-map": stops(GATHER, 'dat "x"', "0x1230 is not a declared map"),
    "slot": stops(X_THROUGH_ENDS, "no index 2"),
    "slots": stops(X_THROUGH_ENDS, "no index 2"),
    "dim": stops(X_THROUGH_ENDS, "has dim 2", "with dim 3"),
    "no-dim": stops(X_THROUGH_ENDS, "has dim 2", "with dim 0"),
    "short-dim": tolerable(X_THROUGH_ENDS, "has dim 2", "with dim 1"),
    "argument-type": tolerable(X_THROUGH_ENDS, 'type "double"', 'as "float"'),
    "dat-access": stops(X_THROUGH_ENDS, "OP_MAX"),
    "no-access": stops(X_THROUGH_ENDS, "17 is not an access mode"),
    "not-an-argument": stops(GATHER, "argument 1", "argtype is 99"),
    "dat-set": stops(GATHER, 'dat "w"', 'on set "edges"', 'over "nodes"'),
    "map-target": stops(GATHER, 'dat "w", through map "ends"', 'on set "edges"', 'leads to "nodes"'),
    "ignored-map": tolerable(GATHER, 'dat "w", through map "ends"', "index is -1"),
    "direct-index": tolerable(GATHER, 'dat "w"', "index is 0", "map is NULL"),
    "index-slot": stops(GATHER, 'map "ends"', "no index 5"),
    "global-dim": stops(GATHER, "argument 1", "dim is -2"),
    "empty-global": tolerable(GATHER, "argument 1", "dim is 0"),
    "global-limit": stops(GATHER, "argument 1", "8589934592", "limit is 2147483647"),
    "global-size": stops(GATHER, "argument 1", "values is 0"),
    "global-type": tolerable(GATHER, "argument 1", '"float"', "holds double"),
    "global-access": stops(GATHER, "argument 1", "17 is not an access mode"),
    "info-type": tolerable(GATHER, "argument 1", '"int"', "holds double"),
}
# Generated code takes these at their word, and would leave its arrays. The library checks the kernel's parameters.
WIDE_TYPES = {
    "wide-type": (GATHER, 'dat "narrow"', 'type "float"', 'as "double"'),
    "wide-global": (GATHER, "argument 1", '"double"', "holds float"),
}
NULL_MAP = (GATHER, 'dat "x"', "index is 1", "map is NULL")

DIFFERENT = "the ranks have declared different things"
OUT_OF_STEP = "the ranks are out of step"

# The last rank's declarations are compared at op_partition, or else when the first loop builds halos.
DECLARATIONS = {
    "set-name": tolerable(DIFFERENT, 'set "nodes"', 'set "points"'),
    "set-order": stops(DIFFERENT, 'set "nodes"', 'set "edges"'),
    "extra-set": stops(DIFFERENT, 'set "extra"'),
    "map-name": tolerable(DIFFERENT, 'map "spare"', 'map "other"'),
    "map-dim": stops(DIFFERENT, 'map "spare" (dim 2', 'map "spare" (dim 1'),
    "map-target": stops(DIFFERENT, '"spare"', 'to "nodes"', 'to "edges"'),
    "skipped-map": stops(DIFFERENT, 'map "spare"'),
    "dat-name": tolerable(DIFFERENT, 'dat "q"', 'dat "r"'),
    "dat-dim": stops(DIFFERENT, 'dat "q" (dim 1', 'dat "q" (dim 2'),
    "dat-type": tolerable(DIFFERENT, 'dat "q"', '"double"', '"ll"'),
    "dat-size": stops(DIFFERENT, 'dat "q"', "8-byte", "4-byte"),
    "dat-set": stops(DIFFERENT, 'dat "q"', 'on "nodes"', 'on "edges"'),
    "dat-order": stops(DIFFERENT, 'dat "x"', 'dat "marks"'),
    "skipped-dat": stops(DIFFERENT, 'dat "q"'),
    "extra-dat": stops(DIFFERENT, "nothing more", 'dat "extra"'),
}
RANKS = {
    **DECLARATIONS,
    "wider-temporary": stops(OUT_OF_STEP, 'dat "scratch" (dim 2', 'dat "scratch" (dim 3'),
    "narrower-temporary": stops(OUT_OF_STEP, 'dat "scratch" (dim 2', 'dat "scratch" (dim 1'),
    "temporary-name": stops(OUT_OF_STEP, '"scratch"', '"other"'),
    "idle-temporary": tolerable(DIFFERENT, 'dat "idle" (dim 1', 'dat "idle" (dim 2'),
    "skipped-temporary": tolerable(DIFFERENT, 'dat "idle"', "nothing more"),
    "extra-temporary": tolerable("op_exit", DIFFERENT, 'dat "last"'),
    "partitioner": stops("op_partition", "different arguments", '"RANDOM"', '"BLOCK"'),
    "partition-set": stops("op_partition", "different arguments", '"nodes"', '"edges"'),
    "skipped-partition": stops(OUT_OF_STEP, "op_partition", "builds halos"),
    "late-map": stops("op_decl_map", '"late"', "declare all maps before"),
    "early-exit": stops(OUT_OF_STEP, 'loop "reset"', "op_exit"),
    "lone-size": stops(OUT_OF_STEP, "op_fetch_data_idx", "op_get_size"),
    "other-dat": tolerable("op_fetch_data", "different arguments", 'dat "y of rank 0"', 'dat "x"'),
    "skipped-fetch": stops('loop "count"', OUT_OF_STEP),
    "skipped-reduction": stops('loop "count"', OUT_OF_STEP),
}

SHORTAGE = "out of host memory for"
MEMORY = {
    "absurd": stops("op_decl_dat", 'dat "big"', f"{SHORTAGE} 268435456000000000 bytes"),
    "declare": stops("op_decl_dat", 'dat "big"', f"{SHORTAGE} 134217728 bytes"),
    "small-dats": stops("op_decl_dat", 'dat "big"', f"{SHORTAGE} 131072 bytes"),
    "temporary": stops("op_decl_dat_temp", 'dat "big too"', SHORTAGE),
}
MEMORY_ON_RANKS = {
    "tables": stops("op_partition", SHORTAGE),
    "partition": stops("op_partition", 'dat "big"', SHORTAGE),
    "halos": stops("op_partition", 'dat "big"', SHORTAGE),
    "fetch": stops("op_fetch_data", 'dat "big"', SHORTAGE),
    "dump": stops("op_print_dat_to_binfile", 'dat "big"', SHORTAGE),
}

LOOP = 'loop "kernel 1 on nodes"'
FORTRAN = {
    "base": stops("op_init_base", "base is 2"),
    "OP_PART_SIZE=many": stops("OP_PART_SIZE", "many"),
    "negative-size": stops("op_decl_set", '"nodes"', "-3"),
    "zero-entry": stops("op_decl_map", 'map "ends"', "points to 0"),
    "zero-based": stops("op_decl_map", 'map "ends"', "looks 0-based"),
    "undeclared-set": stops("op_decl_dat", '"x"', "set is NULL"),
    "dat-dim": stops("op_decl_dat", '"x"', "dim is 0"),
    "short-array": stops("op_decl_dat", '"grid" has dim 3 on 3', "only 6 values"),
    "declared-kind": tolerable("op_decl_dat", '"single"', '"real(8)"', "holds real(4)"),
    "temporary-kind": stops("op_decl_dat_temp", '"scratch"', '"real(wp)"'),
    "const-dim": tolerable("op_decl_const", '"gain"', "dim is 0"),
    "argument-kind": stops(LOOP, 'dat "single"', "holds real(4)", '"real(8)"'),
    "narrow-kind": tolerable(LOOP, 'dat "x"', "holds real(8)", '"real(4)"'),
    "array-kind": stops(LOOP, 'dat "single"', "holds real(4)", '"real(8)"'),
    "global-kind": stops(LOOP, "holds real(4)", '"real(8)"'),
    "global-dim": stops(LOOP, "dim is -1"),
    "index-zero": stops(LOOP, 'dat "x", through map "ends"', "is 0", "1 to 2"),
    "index-high": stops(LOOP, 'map "ends"', "is 3", "1 to 2"),
    "dim": stops(LOOP, 'dat "x", through map "ends"', "has dim 1", "with dim 2"),
    "unknown-dat": stops(LOOP, "no dat was declared with the array"),
    "unknown-map": stops(LOOP, 'dat "x"', "no map was declared with the array"),
    "unknown-table": stops(LOOP, 'dat "x"', "is not a declared map"),
    "undeclared": stops(LOOP, "dat is NULL"),
    "freed": stops(LOOP, 'dat "scratch" has been freed'),
    "own-loop": stops("op_mpi_halo_exchanges", 'loop "own"', 'dat "x", through map "ends"', "is 0", "1 to 2"),
    "undeclared-fetch": stops("op_fetch_data", "dat is NULL"),
    "fetched-kind": stops("op_fetch_data", '"x" holds real(8)', "array holds real(4)"),
    "short-fetch": stops("op_fetch_data", 'dat "grid"', "48 bytes", "array has 32"),
    "range": stops("op_fetch_data_idx", '"x"', "numbered from 1", "0 to 2"),
    "path": stops("op_print_dat_to_txtfile", *NO_FOLDER),
}

# With only the last rank at fault. The others wait for it in a collective, in a loop, or at the very end.
ALONE = ("negative-size", "entry-too-high", "type-string", "temporary-dim", "freed", "slot", "global-type", "range")
UNTRANSLATED = ("untranslated serial", "untranslated np2", "untranslated np3")


@dataclass(frozen=True)
class Attempt:
    """One run of a program that makes mistakes."""

    setup: Setup
    arguments: str
    mistake: Mistake | None
    lenient: bool = False  # whether LOP2_LENIENT=1 is set

    @property
    def name(self):
        return "-".join([*self.arguments.split(), *["lenient"] * self.lenient, self.setup.name])

    def check(self, program):
        result = program(*self.arguments.split(), env={"LOP2_LENIENT": "1" if self.lenient else None})
        if self.mistake is None:
            assert not result.expect().messages
            return
        warns = self.lenient and self.mistake.lenient
        [message] = result.expect(status=0 if warns else self.mistake.status).messages
        for word in self.mistake.words:
            assert word in message
        if self.mistake.lenient:
            assert ("warning" if warns else "LOP2_LENIENT") in message


def attempts_at(mistakes, setup, flags=""):
    """Without MPI, LOP2_LENIENT is also shown to spare no other mistake."""
    for name, mistake in mistakes.items():
        yield Attempt(setup, f"{name} {flags}", mistake)
        if mistake.lenient or not setup.ranks:
            yield Attempt(setup, f"{name} {flags}", mistake, lenient=True)


def each(attempts, quick=()):
    """Of those on ranks, the few that are named `quick` show each way of finding a mistake, and each of stopping."""
    rows = [
        case(
            it.setup,
            it,
            long=it.setup != PLAIN and it.name not in quick,
            marks=[needs_hdf5] if it.name.startswith("hdf5") else [],
            id=it.name,
        )
        for it in attempts
    ]
    return pytest.mark.parametrize(("setup", "attempt"), rows)


def in_calls():
    for setup in setups(*UNTRANSLATED):
        yield Attempt(setup, "none", None)
        yield from attempts_at({**CALLS, **LIMITS, **ARGUMENTS}, setup)
        yield from attempts_at({name: tolerable(*words) for name, words in WIDE_TYPES.items()}, setup)
        yield Attempt(setup, "null-map", stops(*NULL_MAP))
        fatal = {name: stops(*words) for name, words in {**WIDE_TYPES, "null-map": NULL_MAP}.items()}
        yield from attempts_at({**ARGUMENTS, **fatal}, setup, "own-loops")
        yield Attempt(setup, "freed-twice", tolerable("op_free_dat_temp", '"scratch" has been freed'), lenient=True)
        yield Attempt(setup, "partitioner", tolerable("op_partition", 'no partitioner "PARMETS"'), lenient=True)
        yield Attempt(setup, "routine", tolerable("op_partition", 'PTSCOTCH has no routine "KWAI"'), lenient=True)
        if setup.ranks:
            yield Attempt(setup, "late-map", RANKS["late-map"])
            yield from (Attempt(setup, f"{name} alone", {**CALLS, **ARGUMENTS}[name]) for name in ALONE)
            yield Attempt(setup, "short-dim alone", ARGUMENTS["short-dim"], lenient=True)
    for setup in setups("translated serial"):
        yield from attempts_at(ARGUMENTS, setup)


@pytest.mark.program("mistakes")
@each(
    in_calls(),
    quick=[
        *(f"{name}-untranslated-np3" for name in ("entry-too-high", "dim", "text-path", "slot-alone")),
        "short-dim-alone-lenient-untranslated-np2",
    ],
)
def test_in_a_call(program, attempt):
    attempt.check(program)


def between_ranks():
    for setup in setups("untranslated np2", "untranslated np3"):
        yield Attempt(setup, "none alone", None)
        yield from attempts_at(RANKS, setup, "alone")
        yield Attempt(setup, "temporary-name alone", tolerable(DIFFERENT, 'dat "scratch"', 'dat "other"'), lenient=True)
        yield Attempt(setup, "dat-dim alone", RANKS["dat-dim"], lenient=True)
        yield Attempt(setup, "skipped-dat alone unpartitioned", RANKS["skipped-dat"])
        yield Attempt(setup, "late-map alone unpartitioned", stops(OUT_OF_STEP, "op_decl_map"))
    for setup in setups("threads np2", "emulated-soa np2", "gpu-aos np2"):
        yield Attempt(setup, "none alone", None)
        yield from (Attempt(setup, f"{name} alone", RANKS[name]) for name in ("wider-temporary", "early-exit"))


@pytest.mark.program("rank_mistakes")
@each(
    between_ranks(),
    quick=[
        "none-alone-untranslated-np3",
        "skipped-dat-alone-untranslated-np3",
        "wider-temporary-alone-untranslated-np2",
        "temporary-name-alone-lenient-untranslated-np2",
    ],
)
def test_between_ranks(program, attempt):
    attempt.check(program)


def out_of_memory():
    for setup in setups(*UNTRANSLATED):
        shortages = {**MEMORY, **MEMORY_ON_RANKS} if setup.ranks else MEMORY
        yield from (Attempt(setup, name, mistake) for name, mistake in shortages.items())
        if setup.ranks:
            yield Attempt(setup, "fetch alone", MEMORY_ON_RANKS["fetch"])
    for setup in setups("emulated-aos serial"):
        yield Attempt(setup, "device", MEMORY["declare"])


@pytest.mark.program("out_of_memory")
@each(out_of_memory(), quick=["partition-untranslated-np2"])
def test_out_of_memory(program, attempt):
    attempt.check(program)


def in_fortran():
    for setup in setups(*UNTRANSLATED):
        yield Attempt(setup, "none", None)
        yield from attempts_at(FORTRAN, setup)
        if setup.ranks:
            yield Attempt(setup, "rank-dim", stops(DIFFERENT, 'dat "grid" (dim 1', 'dat "grid" (dim 2'))
    for setup in setups("threads serial", "emulated-aos serial", "gpu-aos serial"):
        yield Attempt(setup, "named-loop", stops('loop "double"', 'dat "x", through map "ends"', "is 3", "1 to 2"))


@pytest.mark.program("fortran_mistakes")
@each(in_fortran(), quick=["zero-entry-untranslated-np3"])
def test_in_fortran(program, attempt):
    attempt.check(program)
