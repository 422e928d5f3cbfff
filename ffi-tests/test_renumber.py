"""op_renumber and LOP2_RENUMBER."""

from harness import program_case, setups


def cases(build):
    for setup in setups(build):
        yield program_case("renumber/between", "renumber", setup, ["between"])
        yield program_case("renumber/late", "renumber", setup, ["late"], env={"LOP2_RENUMBER": "1"})
    for setup in setups(build, "threads serial", "threads np3"):
        yield program_case("renumber/before", "renumber", setup, ["before"])
        for when in ("partitioned", "unpartitioned"):
            yield program_case(f"renumber/{when}", "renumber", setup, [when], env={"LOP2_RENUMBER": "1"})
        words = [] if setup.ranks else ["not renumbered"]
        yield program_case("renumber/in-place", "renumber", setup, ["before", "OP_NO_REALLOC"], words=words)
