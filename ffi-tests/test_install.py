"""A program builds and runs outside the checkout, against a lop2 installed from each kind of source."""

import re
import shlex
import shutil
from functools import partial

from harness import ROOT, Case, Skip, require

CONSUMER = ROOT / "ffi-tests/consumer"
HEAT = ROOT / "c-apps/heat/heat.cpp"
HEAT_ANSWER = "step 2000: total heat 100.000, hottest node 2.500"
BUILD_SECONDS = 1500
# An outer make exports the settings on its command line.
FRESH = dict.fromkeys(["BUILD", "PREFIX", "DESTDIR", "MPI", "CARGO_TARGET_DIR"])


def quick_cargo():
    """These copies of lop2 show that the sources are whole, and need not be fast."""
    ours = re.findall(r'^name = "(lop2.*)"', (ROOT / "Cargo.lock").read_text(), re.MULTILINE)
    settings = ["lto=false", *(f"package.{name}.opt-level=0" for name in ours)]
    return "CARGO_FLAGS=" + " ".join(f"--config profile.release.{setting}" for setting in settings)


def run(context, *command, env=(), **options):
    return context.run(*command, env={**FRESH, **dict(env)}, timeout=BUILD_SECONDS, **options).expect()


def make_in_checkout(context, *arguments):
    """With the settings that the build under test was made with."""
    mpi = "yes" if context.build.config["HAVE_MPI"] else "no"
    settings = [f"BUILD={context.build.name}", f"MPI={mpi}", "DESTDIR="]
    return context.run("make", *settings, *arguments, cwd=ROOT, timeout=BUILD_SECONDS).expect()


def install_from(context, source, prefix, *settings):
    """Starts from a copy of the checkout's cargo folder, so that only lop2's own crates are compiled."""
    ours, theirs = (
        result.stdout.strip()
        for result in (
            make_in_checkout(context, "-s", "print-ARTEFACTS"),
            run(context, "make", "-s", "print-ARTEFACTS", *settings, cwd=source),
        )
    )
    shutil.copytree(ROOT / ours, source / theirs, symlinks=True)
    run(context, "make", "-j2", "install", f"PREFIX={prefix}", quick_cargo(), *settings, cwd=source)


def from_checkout(context):
    def install(folder):
        make_in_checkout(context, "install", f"PREFIX={folder}/prefix")
        return folder / "prefix"

    return context.once("from-checkout", install)


def from_dist(context):
    """As on a machine with no MPI. The sources move, so that the installation cannot lean on them."""

    def install(folder):
        make_in_checkout(context, "dist", f"DIST={folder}/lop2.tar.gz")
        run(context, "tar", "-xmf", "lop2.tar.gz", cwd=folder)
        source = folder / f"lop2-{context.build.config['VERSION']}"
        install_from(context, source, folder / "prefix", "MPICC=no-such-mpicc")
        source.rename(folder / "source")
        return folder / "prefix"

    return context.once("from-dist", install)


def from_clone(context):
    if not (ROOT / ".git").exists():
        raise Skip("the sources are not a git checkout")

    def install(folder):
        source = folder / "source"
        run(context, "git", "clone", "--depth=1", ROOT.as_uri(), source)
        install_from(context, source, folder / "prefix", *([] if context.build.config["HAVE_MPI"] else ["MPI=no"]))
        shutil.rmtree(source)
        return folder / "prefix"

    return context.once("from-clone", install)


def has_mpi(context, prefix):
    return (prefix / "lib/libop2_mpi.a").exists() and not context.build.why_no_mpi


def runs_heat(context, program, ranks=0, copies=1):
    """Ranks that form one job print the answer once."""
    result = run(context, context.folder / program, ranks=ranks)
    result.require(result.stdout.count(HEAT_ANSWER) == copies, f"expected {copies} of {HEAT_ANSWER!r}")


def copy_consumer(context):
    shutil.copytree(CONSUMER, context.folder, dirs_exist_ok=True)
    shutil.copy(HEAT, context.folder)


def follows_a_kernel_edit(context, program, rebuild, kernel="add_scaled.h", edit=("+=", "-=")):
    result = run(context, context.folder / program).expect("scaled sum 30")
    built = (context.folder / program).stat().st_mtime_ns
    rebuild()
    result.require((context.folder / program).stat().st_mtime_ns == built, "it was rebuilt with nothing changed")
    source = context.folder / "kernels" / kernel
    source.write_text(source.read_text().replace(*edit))
    rebuild()
    run(context, context.folder / program).expect("scaled sum -30")


def through_pkg_config(origin, context):
    prefix = origin(context)

    def flags(*options):
        env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
        return shlex.split(run(context, "pkg-config", *options, "lop2", env=env).stdout)

    run(context, "g++", HEAT, *flags("--cflags", "--libs-only-L"), "-lop2_seq", "-lop2_hdf5", "-o", "old")
    runs_heat(context, "old")
    run(context, *flags("--variable=translator"), "translate", "--target", "openmp", "-o", "generated", HEAT)
    run(context, "g++", "generated/heat.cpp", *flags("--cflags", "--libs"), "-o", "shared")
    runs_heat(context, "shared")
    if has_mpi(context, prefix):
        run(
            context, context.build.config["MPICXX"], HEAT, *flags("--cflags", "--libs-only-L"), "-lop2_mpi", "-o", "mpi"
        )
        runs_heat(context, "mpi", ranks=2)


def through_cmake(origin, context):
    prefix = origin(context)
    copy_consumer(context)
    run(context, "cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    build = partial(run, context, "cmake", "--build", "out")
    build()
    runs_heat(context, "out/heat_plain")
    if has_mpi(context, prefix):
        runs_heat(context, "out/heat_mpi", ranks=2)
    follows_a_kernel_edit(context, "out/two_files", build)


def through_makefiles(origin, context):
    prefix = origin(context)
    copy_consumer(context)
    sources = set(context.folder.iterdir())
    make = partial(run, context, "make", "EXTRA_CXXFLAGS=-O0 -g0", env={"OP2_INSTALL_PATH": f"{prefix}/share/lop2/op2"})
    make()
    built = {path.name for path in set(context.folder.iterdir()) - sources}
    mpi = {"heat_mpi_genseq"} if (prefix / "lib/libop2_mpi.a").exists() else set()
    require(built == {"generated", "two_files_openmp", "heat_seq", "heat_by_hand", *mpi}, f"make built {built}")
    runs_heat(context, "heat_seq")
    runs_heat(context, "heat_by_hand")
    if has_mpi(context, prefix):
        runs_heat(context, "heat_mpi_genseq", ranks=2)
    follows_a_kernel_edit(context, "two_files_openmp", make)
    make("two_files_c_cuda")
    make("clean")
    left = {path.name for path in sources ^ set(context.folder.iterdir())}
    require(left == {"heat_by_hand"}, f"make clean left or removed {left}")


def works_without_mpi_or_libclang(context):
    through_pkg_config(from_dist, context)
    source = from_dist(context).parent / "source"
    bare = ["MPICC=no-such-mpicc", f"LIBCLANG_PATH={context.folder}", quick_cargo()]
    run(context, "make", "run", *bare, cwd=source).expect("libclang is missing", "iteration   100", "rms 5.10296733")
    context.run("make", "airfoil_mpi_seq", *bare, cwd=source, env=FRESH).expect_error("needs MPI", "make deps")


def stages_and_uninstalls(context):
    where = [f"DESTDIR={context.folder}", "PREFIX=/opt/my lop2"]
    prefix = context.folder / "opt/my lop2"
    make_in_checkout(context, "install", *where)
    promised = (
        "bin/lop2 include/op_seq.h lib/liblop2.so lib/liblop2.a lib/libop2_seq.a lib/cmake/lop2/lop2-config.cmake"
        " share/lop2/makefiles/common.mk share/lop2/makefiles/c_app.mk share/lop2/op2/lib/libop2_hdf5.a"
        " share/bash-completion/completions/lop2 share/zsh/site-functions/_lop2"
        " share/fish/vendor_completions.d/lop2.fish"
    )
    for name in promised.split():
        require((prefix / name).is_file() and (prefix / name).resolve().is_relative_to(prefix), f"{name} is missing")
    run(context, "readelf", "-d", prefix / "lib/liblop2.so").expect("[liblop2.so.0]")
    found = run(context, "pkg-config", "--cflags", "lop2", env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")})
    found.require(shlex.split(found.stdout)[0] == "-I/opt/my lop2/include", "expected PREFIX without DESTDIR")

    make_in_checkout(context, "uninstall", *where)
    left = [path for path in prefix.rglob("*") if path.is_symlink() or path.is_file()]
    require(not left, f"make uninstall left {left}")


def archive_exports_what_the_shared_library_does(context):
    def defined(*arguments):
        lines = run(context, "nm", "--defined-only", *arguments).stdout.splitlines()
        return {fields[2] for fields in map(str.split, lines) if len(fields) == 3}

    shared = defined("-D", context.build.folder / "lib/liblop2.so")
    static = defined("-g", context.build.folder / "lib/liblop2.a")
    require("op_init" in shared and shared == static, f"only one library has {sorted(shared ^ static)[:10]}")


def every_link_name_links(context):
    build, libraries = context.build, f"-L{context.build.folder}/lib"
    run(context, "g++", f"-I{build.folder}/include", "-c", HEAT)
    run(context, "gcc", "-c", CONSUMER / "namesakes.c")
    names = ["seq", "openmp", "cuda", "hip", *(["mpi", "mpi_cuda", "mpi_hip"] if build.config["HAVE_MPI"] else [])]
    for name in names:
        for family in ("op2", "op2_for"):
            objects = ["heat.o", "namesakes.o", libraries]
            run(context, "gcc", *objects, f"-l{family}_{name}", f"-l{family}_hdf5", "-o", f"{family}_{name}")
    runs_heat(context, "op2_for_openmp")
    if not build.why_no_mpi:
        # The objects are the same, so the link name alone decides whether MPI starts.
        runs_heat(context, "op2_for_mpi", ranks=3)
        runs_heat(context, "op2_seq", ranks=3, copies=3)


def cases(build):
    def case(name, body, *tools, long=False):
        missing = [f"{tool} is missing" for tool in tools if not shutil.which(tool)]
        why = missing if build.in_checkout else ["there are no sources to install from"]
        return Case(f"install/{name}", body, skip=next(iter(why), None), long=long)

    yield case("destdir", stages_and_uninstalls, "pkg-config")
    yield case("symbols", archive_exports_what_the_shared_library_does)
    yield case("link-names", every_link_name_links)
    for name, origin, tools in (
        ("checkout", from_checkout, []),
        ("dist", from_dist, []),
        ("clone", from_clone, ["git"]),
    ):
        long = name != "checkout"
        yield case(f"{name}/cmake", partial(through_cmake, origin), "cmake", *tools, long=long)
        yield case(f"{name}/makefiles", partial(through_makefiles, origin), *tools, long=long)
        yield case(f"{name}/pkg-config", partial(through_pkg_config, origin), "pkg-config", *tools, long=long)
    yield case("dist/without-mpi", works_without_mpi_or_libclang, "pkg-config")
