"""Each mistake stops all ranks, with one message that names the object and the value."""

from harness import program_case, setups

MISTAKES = {
    "negative-size": ["op_decl_set", '"nodes"', "-3"],
    "entry-too-high": ['map "ends"', "points to 9001", 'set "nodes"'],
    "entry-negative": ['map "ends" row 1', "points to -1"],
    "one-based": ['map "ends"', "looks 1-based"],
    "null-set": ["op_decl_map", '"ends"', "set is NULL"],
    "map-dim": ['"ends"', "dim is 0"],
    "null-table": ['"ends"', "table is NULL"],
    "type-string": ["op_decl_dat", '"x"', '"float"', "holds double"],
    "twin": ['"scratch"', "already exists"],
    "freed": ['loop "gather"', "argument 1", '"scratch" has been freed'],
    "loop-set": ['loop "gather"', 'map "ends" is from set "edges"', 'over "nodes"'],
    "null-dat": ['loop "gather"', "argument 0", "dat is NULL"],
    "slot": ['loop "gather"', '"ends"', "no index 2"],
    "null-map": ['loop "gather"', '"x"', "map is NULL"],
    "dim": ['loop "gather"', '"x" has dim 2', "dim 3"],
    "short-dim": ['"x" has dim 2', "dim 1", "LOP2_LENIENT"],
    "argument-type": ['"x" has type "double"', '"float"'],
    "dat-access": ['"x"', "OP_MAX"],
    "no-access": ['"x"', "17 is not an access mode"],
    "dat-set": ['loop "other"', '"w" is on set "edges"', 'over "nodes"'],
    "kernel-type": ['"narrow"', "4 bytes", "values of 8"],
    "not-a-vector": ['loop "other"', '"x"', "one pointer"],
    "info": ["op_arg_info follows argument 0"],
    "call-from-kernel": ["op_diagnostic_output", "kernel"],
    "range": ["op_fetch_data_idx", '"x"', "2 to 99"],
    "path": ["no/such/folder.txt", "does not exist"],
}
# These show each way of stopping under MPI: agreed, everywhere but not agreed, and on one rank while others wait.
ALSO_UNDER_MPI = ("entry-too-high", "dim", "path")
ON_ONE_RANK = ("entry-too-high", "negative-size", "slot")


def cases(build):
    for setup in setups(build, "untranslated serial", "untranslated np2", "untranslated np3"):
        slow = setup.ranks == 2
        for mistake, words in MISTAKES.items():
            long = slow or bool(setup.ranks and mistake not in ALSO_UNDER_MPI)
            yield program_case(f"mistakes/{mistake}", "mistakes", setup, [mistake], error=words, long=long)
        if setup.ranks:
            yield program_case("mistakes/late-map", "mistakes", setup, ["late-map"], error=['"late"'], long=slow)
            for mistake in ON_ONE_RANK:
                arguments, words = [mistake, "alone"], MISTAKES[mistake]
                yield program_case(
                    f"mistakes/{mistake}-on-one-rank", "mistakes", setup, arguments, error=words, long=slow
                )
        else:
            yield program_case("mistakes/after-exit", "mistakes", setup, ["after-exit"], error=["after op_exit"])
            yield program_case("mistakes/twin-status", "mistakes", setup, ["twin"], status=2)
            lenient = {"LOP2_LENIENT": "1"}
            yield program_case("mistakes/lenient", "mistakes", setup, ["short-dim"], words=["warning"], env=lenient)
            yield program_case("mistakes/never-lenient", "mistakes", setup, ["dim"], error=["dim 3"], env=lenient)
