"""What real programs do, and upstream accepts, keeps working."""

from harness import program_case, setups

ANYWHERE = (
    "permute-a-map",
    "names",
    "declare-loosely",
    "declare-after-a-loop",
    "declare-maps-between-loops",
    "one-based-long-maps",
    "overlay",
    "dump",
)
UNDER_MPI = ("exchange-by-hand", "finalize-before", "finalize-after", "never-finalize", "split")


def cases(build):
    usual = setups(build, "untranslated serial", "threads np3", "emulated-soa serial", "gpu-aos serial", "gpu-soa np2")
    for setup in setups(build):
        for habit in ANYWHERE:
            yield program_case(f"habits/{habit}", "habits", setup, [habit], long=setup not in usual)
    for setup in setups(build, "threads mpi"):
        for habit in UNDER_MPI:
            yield program_case(f"habits/{habit}", "habits", setup, [habit], long=setup.ranks != 3)
