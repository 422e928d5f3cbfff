"""C++ and Fortran programs build and run outside the checkout, against a lop2 installed from each kind of source."""

import os
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest

from harness import BUILD, CONFIG, HAS_MPI, MPIRUN, ROOT, TESTS, case, needs_checkout, needs_fortran, needs_tools, run
from harness.compilers import FC, INCLUDE, LIB

CONSUMER = TESTS / "consumer"
HEAT = ROOT / "c-apps/heat/heat.cpp"
HEAT_ANSWER = "step 2000: total heat 100.000, hottest node 2.500"
FORTRAN_SOURCES = ["constants.F90", "kernels.f90", "main.F90"]
FORTRAN_FLAGS = ["-Ikernels", "-DFACTOR=3"]
# An outer make exports the settings on its command line.
FRESH = dict.fromkeys(["BUILD", "PREFIX", "DESTDIR", "MPI", "CARGO_TARGET_DIR"])

pytestmark = [needs_checkout, pytest.mark.timeout(1500)]


def quick_cargo():
    """These copies of lop2 show that the sources are whole, and need not be fast."""
    ours = re.findall(r'^name = "(lop2.*)"', (ROOT / "Cargo.lock").read_text(), re.MULTILINE)
    settings = ["lto=false", *(f"package.{name}.opt-level=0" for name in ours)]
    return "CARGO_FLAGS=" + " ".join(f"--config profile.release.{setting}" for setting in settings)


def succeed(*command, env=(), **options):
    return run(*command, env={**FRESH, **dict(env)}, **options).expect()


def make_in_checkout(*arguments):
    """With the settings that the build under test was made with. Make compares names, so BUILD is spelled as it was."""
    build = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
    return run("make", f"BUILD={build}", f"MPI={'yes' if HAS_MPI else 'no'}", "DESTDIR=", *arguments, cwd=ROOT).expect()


def install_from(source, prefix, *settings):
    """Starts from a copy of the checkout's cargo folder, so that only lop2's own crates are compiled."""
    ours = make_in_checkout("-s", "print-ARTEFACTS").stdout.strip()
    theirs = succeed("make", "-s", "print-ARTEFACTS", *settings, cwd=source).stdout.strip()
    shutil.copytree(ROOT / ours, source / theirs, symlinks=True)
    succeed("make", "-j2", "install", f"PREFIX={prefix}", quick_cargo(), *settings, cwd=source)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("installations")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def from_checkout(folder):
    make_in_checkout("install", f"PREFIX={folder}/from-checkout")
    return folder / "from-checkout"


@pytest.fixture(scope="module")
def from_dist(folder):
    """As on a machine with no MPI. The sources move, so that the installation cannot lean on them."""
    make_in_checkout("dist", f"DIST={folder}/lop2.tar.gz")
    succeed("tar", "-xmf", "lop2.tar.gz", cwd=folder)
    source = folder / f"lop2-{CONFIG['VERSION']}"
    install_from(source, folder / "from-dist", "MPICC=no-such-mpicc")
    source.rename(folder / "dist")
    return folder / "from-dist"


@pytest.fixture(scope="module")
def from_clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("the sources are not a git checkout")
    source = folder / "clone"
    succeed("git", "clone", "--depth=1", ROOT.as_uri(), source)
    install_from(source, folder / "from-clone", *([] if HAS_MPI else ["MPI=no"]))
    shutil.rmtree(source)
    return folder / "from-clone"


# Each of these takes minutes to install, so one worker has all of its tests.
on_one_worker = pytest.mark.xdist_group("installations")


@pytest.fixture(
    params=["from_checkout", *(case(it, long=True, marks=[on_one_worker]) for it in ("from_dist", "from_clone"))]
)
def prefix(request):
    return request.getfixturevalue(request.param)


def has_mpi(prefix):
    return MPIRUN and (prefix / "lib/libop2_mpi.a").exists()


def pkg_config(prefix, *options):
    env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(succeed("pkg-config", *options, "lop2", env=env).stdout)


def expect_heat(program, ranks=0, copies=1):
    """Ranks that form one job print the answer once."""
    assert succeed(program, ranks=ranks).stdout.count(HEAT_ANSWER) == copies


def copy_consumer():
    shutil.copytree(CONSUMER, ".", dirs_exist_ok=True)
    shutil.copy(HEAT, ".")


def check_follows_a_kernel_edit(program, rebuild, kernel="add_scaled.h", edit=("+=", "-=")):
    succeed(program).expect("scaled sum 30")
    built = Path(program).stat().st_mtime_ns
    rebuild()
    assert Path(program).stat().st_mtime_ns == built, "it was rebuilt with nothing changed"
    source = Path("kernels", kernel)
    source.write_text(source.read_text().replace(*edit))
    rebuild()
    succeed(program).expect("scaled sum -30")


def check_pkg_config(prefix):
    flags = partial(pkg_config, prefix)
    succeed("g++", HEAT, *flags("--cflags", "--libs-only-L"), "-lop2_seq", "-lop2_hdf5", "-o", "old")
    expect_heat("./old")
    succeed(*flags("--variable=translator"), "translate", "--target", "openmp", "-o", "generated", HEAT)
    succeed("g++", "generated/heat.cpp", *flags("--cflags", "--libs"), "-o", "shared")
    expect_heat("./shared")
    if has_mpi(prefix):
        succeed(CONFIG["MPICXX"], HEAT, *flags("--cflags", "--libs-only-L"), "-lop2_mpi", "-o", "mpi")
        expect_heat("./mpi", ranks=2)


@needs_tools("pkg-config")
@on_one_worker
def test_works_without_mpi_or_libclang(from_dist, folder, tmp_path):
    check_pkg_config(from_dist)
    bare = ["MPICC=no-such-mpicc", f"LIBCLANG_PATH={tmp_path}", quick_cargo()]
    succeed("make", "run", *bare, cwd=folder / "dist").expect(
        "libclang is missing", "iteration   100", "rms 5.10296733"
    )
    run("make", "airfoil_mpi_seq", *bare, cwd=folder / "dist", env=FRESH).expect_error("needs MPI", "make deps")


@needs_tools("pkg-config")
def test_through_pkg_config(prefix):
    check_pkg_config(prefix)


@needs_tools("cmake")
def test_through_cmake(prefix):
    copy_consumer()
    succeed("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    build = partial(succeed, "cmake", "--build", "out")
    build()
    expect_heat("out/heat_plain")
    if has_mpi(prefix):
        expect_heat("out/heat_mpi", ranks=2)
    check_follows_a_kernel_edit("out/two_files", build)


def test_through_makefiles(prefix):
    copy_consumer()
    sources = set(os.listdir())
    make = partial(succeed, "make", "EXTRA_CXXFLAGS=-O0 -g0", env={"OP2_INSTALL_PATH": f"{prefix}/share/lop2/op2"})
    make()
    mpi = {"heat_mpi_genseq"} if (prefix / "lib/libop2_mpi.a").exists() else set()
    assert set(os.listdir()) - sources == {"generated", "two_files_openmp", "heat_seq", "heat_by_hand", *mpi}
    expect_heat("./heat_seq")
    expect_heat("./heat_by_hand")
    if has_mpi(prefix):
        expect_heat("./heat_mpi_genseq", ranks=2)
    check_follows_a_kernel_edit("./two_files_openmp", make)
    make("two_files_c_cuda")
    make("clean")
    assert set(os.listdir()) == {*sources, "heat_by_hand"}


@needs_tools("pkg-config")
def test_stages_and_uninstalls(tmp_path):
    where = [f"DESTDIR={tmp_path}", "PREFIX=/opt/my lop2"]
    prefix = tmp_path / "opt/my lop2"
    make_in_checkout("install", *where)
    promised = (
        "bin/lop2 include/op_seq.h lib/liblop2.so lib/liblop2.a lib/libop2_seq.a lib/cmake/lop2/lop2-config.cmake"
        " share/lop2/makefiles/common.mk share/lop2/makefiles/c_app.mk share/lop2/op2/lib/libop2_hdf5.a"
        " share/bash-completion/completions/lop2 share/zsh/site-functions/_lop2"
        " share/fish/vendor_completions.d/lop2.fish"
    )
    for name in promised.split():
        assert (prefix / name).is_file()
        assert (prefix / name).resolve().is_relative_to(prefix)
    succeed("readelf", "-d", prefix / "lib/liblop2.so").expect("[liblop2.so.0]")
    assert pkg_config(prefix, "--cflags")[0] == "-I/opt/my lop2/include"

    make_in_checkout("uninstall", *where)
    assert not [path for path in prefix.rglob("*") if path.is_symlink() or path.is_file()]


def test_the_archive_exports_what_the_shared_library_does():
    def defined(*arguments):
        lines = succeed("nm", "--defined-only", *arguments).stdout.splitlines()
        return {fields[2] for fields in map(str.split, lines) if len(fields) == 3}

    shared = defined("-D", LIB / "liblop2.so")
    assert "op_init" in shared
    assert defined("-g", LIB / "liblop2.a") == shared


def test_every_link_name_links():
    succeed("g++", INCLUDE, "-c", HEAT)
    succeed("gcc", "-c", CONSUMER / "namesakes.c")
    for name in ["seq", "openmp", "cuda", "hip", *(["mpi", "mpi_cuda", "mpi_hip"] if HAS_MPI else [])]:
        for family in ("op2", "op2_for"):
            libraries = [f"-L{LIB}", f"-l{family}_{name}", f"-l{family}_hdf5"]
            succeed("gcc", "heat.o", "namesakes.o", *libraries, "-o", f"{family}_{name}")
    expect_heat("./op2_for_openmp")
    if MPIRUN:
        # The objects are the same, so the link name alone decides whether MPI starts.
        expect_heat("./op2_for_mpi", ranks=3)
        expect_heat("./op2_seq", ranks=3, copies=3)


def expect_sum(program, ranks=0):
    assert succeed(program, ranks=ranks, env={"OP_FALLBACK_MODE": "error"}).stdout.count("scaled sum 30") == 1


def check_fortran_variants(prefix, out, rebuild):
    rebuild()
    expect_sum(f"{out}/sum_seq")
    if has_mpi(prefix):
        expect_sum(f"{out}/sum_mpi_genseq", ranks=2)
    check_follows_a_kernel_edit(f"{out}/sum_openmp", rebuild, "add_scaled.inc", ("+", "-"))


@needs_fortran
class TestFortran:
    @pytest.fixture
    def prefix(self, from_checkout):
        shutil.copytree(CONSUMER / "fortran", ".", dirs_exist_ok=True)
        return from_checkout

    @needs_tools("pkg-config")
    def test_through_pkg_config(self, prefix):
        flags = partial(pkg_config, prefix)
        succeed(
            *FC, *FORTRAN_FLAGS, *FORTRAN_SOURCES, *flags("--cflags", "--libs-only-L"), "-lop2_for_seq", "-o", "old"
        )
        expect_sum("./old")
        succeed(prefix / "bin/lop2", "translate", "-o", "generated", *FORTRAN_SOURCES, "--", *FORTRAN_FLAGS)
        succeed("g++", *flags("--cflags"), "-c", *Path().glob("generated/*_loops.cpp"))
        translated = [*(f"generated/{source}" for source in FORTRAN_SOURCES), *Path().glob("*_loops.o")]
        succeed(*FC, *FORTRAN_FLAGS, *translated, *flags("--cflags", "--libs"), "-o", "fast")
        expect_sum("./fast")

    @needs_tools("cmake")
    def test_through_cmake(self, prefix):
        succeed("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
        check_fortran_variants(prefix, "out", partial(succeed, "cmake", "--build", "out"))

    def test_through_makefiles(self, prefix):
        sources = set(os.listdir())
        make = partial(succeed, "make", "DEBUG=1", env={"OP2_INSTALL_PATH": f"{prefix}/share/lop2/op2"})
        check_fortran_variants(prefix, ".", make)
        make("sum_c_cuda")
        make("clean")
        assert set(os.listdir()) == sources

    def test_from_the_modules_sources(self, prefix):
        """As with a compiler that lop2 was not built with."""
        names = ("declarations", "reference", "rt_support")
        modules = [prefix / f"share/lop2/fortran/op2_fortran_{name}.f90" for name in names]
        succeed(*FC, *FORTRAN_FLAGS, *modules, *FORTRAN_SOURCES, f"-L{prefix}/lib", "-lop2_seq", "-o", "own")
        expect_sum("./own")
