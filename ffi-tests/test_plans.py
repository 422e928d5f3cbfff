"""Plans on a device, and corrupt ones. plans.c runs by itself on the host."""

from harness import program_case, setups

EMULATED = {"LOP2_DEVICE": "emulated"}


def cases(build):
    alone, several = setups(build, "untranslated serial", "untranslated np3")
    for setup in (alone, several):
        yield program_case("plans/uploaded", "plans", setup, ["device"], env=EMULATED)
    for place in ("host", "device"):
        for table in ("thrcol", "loc_map", "nblocks"):
            words = ["op_plan_check", '"pull"', table]
            yield program_case(
                f"plans/corrupt-{table}-{place}", "plans", alone, [place, table], error=words, env=EMULATED
            )
