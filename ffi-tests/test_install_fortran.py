"""A Fortran program builds and runs outside the checkout, against an installed lop2."""

import shlex
import shutil
from functools import partial

from harness import Case, require
from test_install import CONSUMER, follows_a_kernel_edit, from_checkout, has_mpi, run

SOURCES = ["constants.F90", "kernels.f90", "main.F90"]
FLAGS = ["-Ikernels", "-DFACTOR=3"]


def set_up(context):
    shutil.copytree(CONSUMER / "fortran", context.folder, dirs_exist_ok=True)
    return from_checkout(context)


def sums(context, program, ranks=0):
    """Ranks that form one job print the answer once."""
    result = run(context, context.folder / program, ranks=ranks, env={"OP_FALLBACK_MODE": "error"})
    result.require(result.stdout.count("scaled sum 30") == 1, "expected the sum once")


def all_variants_sum(context, prefix, folder, rebuild):
    rebuild()
    sums(context, f"{folder}/sum_seq")
    if has_mpi(context, prefix):
        sums(context, f"{folder}/sum_mpi_genseq", ranks=2)
    follows_a_kernel_edit(context, f"{folder}/sum_openmp", rebuild, "add_scaled.inc", ("+", "-"))


def through_pkg_config(context):
    prefix, compiler = set_up(context), shlex.split(context.build.config["FC"])

    def flags(*options):
        env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
        return shlex.split(run(context, "pkg-config", *options, "lop2", env=env).stdout)

    run(context, *compiler, *FLAGS, *SOURCES, *flags("--cflags", "--libs-only-L"), "-lop2_for_seq", "-o", "old")
    sums(context, "old")
    run(context, prefix / "bin/lop2", "translate", "-o", "generated", *SOURCES, "--", *FLAGS)
    run(context, "g++", *flags("--cflags"), "-c", *context.folder.glob("generated/*_loops.cpp"))
    translated = [*(f"generated/{source}" for source in SOURCES), *context.folder.glob("*_loops.o")]
    run(context, *compiler, *FLAGS, *translated, *flags("--cflags", "--libs"), "-o", "fast")
    sums(context, "fast")


def through_cmake(context):
    prefix = set_up(context)
    run(context, "cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    all_variants_sum(context, prefix, "out", partial(run, context, "cmake", "--build", "out"))


def through_makefiles(context):
    prefix = set_up(context)
    sources = set(context.folder.iterdir())
    make = partial(run, context, "make", "DEBUG=1", env={"OP2_INSTALL_PATH": f"{prefix}/share/lop2/op2"})
    all_variants_sum(context, prefix, ".", make)
    make("sum_c_cuda")
    make("clean")
    require(set(context.folder.iterdir()) == sources, "make clean left or removed something")


def from_the_modules_sources(context):
    """As with a compiler that lop2 was not built with."""
    prefix, compiler = set_up(context), shlex.split(context.build.config["FC"])
    modules = [
        prefix / f"share/lop2/fortran/op2_fortran_{name}.f90" for name in ("declarations", "reference", "rt_support")
    ]
    run(context, *compiler, *FLAGS, *modules, *SOURCES, f"-L{prefix}/lib", "-lop2_seq", "-o", "own")
    sums(context, "own")


def cases(build):
    def case(name, body, *tools):
        why = [
            *(["there are no sources to install from"] * (not build.in_checkout)),
            *(["lop2 was built without Fortran"] * (not build.config["HAVE_FORTRAN"])),
            *(f"{tool} is missing" for tool in tools if not shutil.which(tool)),
        ]
        return Case(f"install/fortran/{name}", body, skip=next(iter(why), None))

    yield case("pkg-config", through_pkg_config, "pkg-config")
    yield case("cmake", through_cmake, "cmake")
    yield case("makefiles", through_makefiles)
    yield case("module-sources", from_the_modules_sources)
