"""Chooses the cases, tells make what they need, and gives each an empty folder."""

import os
import shutil
from collections import Counter

import pytest

pytest.register_assert_rewrite("harness", "meshes", "files")

from harness import BUILD, HAS_FORTRAN, HAS_GPU, MPIRUN, NO_HARDWARE, PLAIN, Launcher, Setup  # noqa: E402


def pytest_addoption(parser):
    add = parser.getgroup("lop2").addoption
    add("--long", action="store_true", help="include the slow cases")
    add("--strict-skips", action="store_true", help="fail if a case is skipped for anything but missing hardware")
    add("--list-needs", action="store_true", help="with --collect-only, list the files that the cases need")
    add("--assume-gpu", action="store_true", help="skip no case for want of a GPU")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many cases wait: for a disk, or for ranks to start and stop."""
    return len(os.sched_getaffinity(0)) + 1


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Setup) else None


def setup_of(item):
    return item.callspec.params.get("setup", PLAIN) if hasattr(item, "callspec") else PLAIN


def needs_of(item):
    files = {file for mark in item.iter_markers("needs") for file in mark.args}
    for kind, path_of in (("program", Setup.program), ("app", Setup.app)):
        if kind in item.fixturenames and (mark := item.get_closest_marker(kind)):
            files.add(path_of(setup_of(item), *mark.args))
    return {str(file.relative_to(BUILD)) for file in files}


@pytest.hookimpl(tryfirst=True)  # before -m looks at the marks
def pytest_collection_modifyitems(config, items):
    if not config.option.long:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    for item in items:
        for tag in ("gpu", "mpi"):
            if setup_of(item).has(tag):
                item.add_marker(tag)
        if item.get_closest_marker("gpu") and not (HAS_GPU or config.option.assume_gpu):
            item.add_marker(pytest.mark.skipif(True, reason=f"{NO_HARDWARE} there is no NVIDIA GPU"))
        if item.get_closest_marker("mpi") and not MPIRUN:
            item.add_marker(pytest.mark.skipif(True, reason="lop2 was built without MPI, or mpirun is missing"))
        if not HAS_FORTRAN and any("fortran" in file for file in needs_of(item)):
            item.add_marker(pytest.mark.skipif(True, reason="lop2 was built without Fortran"))


def pytest_report_collectionfinish(config, items):
    if not config.option.list_needs:
        return []
    runnable = [item for item in items if not any(mark.args[0] for mark in item.iter_markers("skipif"))]
    return [f"needs {file}" for file in sorted({file for item in runnable for file in needs_of(item)})]


def reasons_for_skips(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    reports = reporter.stats.get("skipped", []) if reporter else []
    return Counter(report.longrepr[-1].removeprefix("Skipped: ") for report in reports)


def is_forbidden(reason, config):
    return config.option.strict_skips and not reason.startswith(NO_HARDWARE)


def pytest_sessionfinish(session):
    if any(is_forbidden(reason, session.config) for reason in reasons_for_skips(session.config)):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    """A line for each reason, where -rs has one for each test."""
    for reason, count in reasons_for_skips(config).items():
        verdict = "FAILED: --strict-skips forbids that it skipped" if is_forbidden(reason, config) else "Skipped"
        terminalreporter.write_line(f"{verdict} {count}: {reason}")


@pytest.fixture(autouse=True)
def in_an_empty_folder(request, tmp_path, monkeypatch):
    """It is kept only after a failure, as all of them would take gigabytes."""
    failures = request.session.testsfailed
    monkeypatch.chdir(tmp_path)
    yield
    if request.session.testsfailed == failures:
        shutil.rmtree(tmp_path)


@pytest.fixture
def setup():
    """Unless the test is parametrised by `on`."""
    return PLAIN


@pytest.fixture
def program(request, setup):
    """Runs the marked program of ffi-tests/ in the test's setup."""
    return Launcher(setup, setup.program(*request.node.get_closest_marker("program").args))


@pytest.fixture
def app(request, setup):
    """Runs the marked application in the test's setup."""
    return Launcher(setup, setup.app(*request.node.get_closest_marker("app").args))


@pytest.fixture(scope="session")
def killed_jobs_env(tmp_path_factory):
    """A killed Open MPI leaves its own files behind. These settings keep them out of /dev/shm and the test's folder."""
    return dict.fromkeys(["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"], str(tmp_path_factory.mktemp("mpi")))
