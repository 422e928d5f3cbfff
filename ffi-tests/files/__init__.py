"""What the tests of interrupted and shared files have in common: `steps.c`, `faults.c`, and reading without lop2."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable
from xml.etree import ElementTree

from harness import Build, Case, Context, Result, Setup, require, setups
from meshes import needing_tools, oracle


@dataclass(frozen=True)
class Steps:
    """Runs `steps.c` on a file of the case's folder."""

    setup: Setup
    context: Context
    name: str = "results.h5"

    @property
    def rows(self) -> int:
        """On ranks, enough for each to write whole pages of its own."""
        return 50_000 if self.setup.ranks else 600

    @property
    def file(self) -> Path:
        return self.context.folder / self.name

    def run(self, first: int, last: int, *actions: str, rows: int = 0, **env: object) -> Result:
        """The settings of `faults.c` go in `env`."""
        settings = [f"{name}={value}" for name, value in {**env, "LD_PRELOAD": self._faults()}.items()]
        program = self.context.build.folder / self.setup.program("steps")
        command = ["env", *settings, program, self.name, rows or self.rows, first, last, *actions]
        # A killed Open MPI leaves its own files behind.
        scratch = str(self.context.once("killed-jobs", lambda folder: folder))
        launcher = {**self.context.case.env, "TMPDIR": scratch, "OMPI_MCA_btl_vader_backing_directory": scratch}
        return self.context.run(*command, ranks=self.setup.ranks, env=launcher, timeout=100)

    def _faults(self) -> Path:
        def build(folder: Path) -> Path:
            flags = ["-shared", "-fPIC", "-pthread", "-Wall", "-Wextra", "-Werror", "-o", "faults.so"]
            self.context.run("cc", Path(__file__).with_name("faults.c"), *flags, cwd=folder).expect()
            return folder / "faults.so"

        return self.context.once("faults", build)

    def values(self, step: int) -> Any:
        return step * 1e6 + oracle().np.arange(float(self.rows))[:, None]

    def step_in(self, values: Any, where: str) -> int:
        """The step that a table is of, which must be whole."""
        step = int(values.flat[0] // 1e6)
        require(oracle().np.array_equal(values.ravel(), self.values(step).ravel()), f"{where} is not whole")
        return step

    def held(self) -> dict[str, int]:
        """The step in each dataset of doubles, as h5py reads it."""
        tables = {name: it for name, it in oracle().tables(self.file).items() if it.dtype.kind == "f"}
        return {name: int(it[0]) if it.size == 1 else self.step_in(it, name) for name, it in tables.items()}

    def listed(self, first: int = 0) -> dict[str, int]:
        """The step in each file of a series, by its time. meshio reads those from the time `first` on."""
        steps = {}
        for entry in ElementTree.parse(self.file).findall("Collection/DataSet"):
            time, file = float(entry.attrib["timestep"]), self.file.with_name(entry.attrib["file"])
            require(file.exists(), f"{file} is listed, but missing")
            values = oracle().meshio.read(file).point_data["q"] if time >= first else self.values(int(time))
            steps[f"{time:g}"] = self.step_in(values, file.name)
        return steps

    def hidden_files(self) -> list[str]:
        return [path.name for path in self.context.folder.iterdir() if path.name.startswith(".")]


def steps_cases(
    build: Build, name: str, body: Callable[[Steps], None], *tags: str, long: bool = False
) -> Iterator[Case]:
    """A case of `steps.c` in each untranslated setup that has one of `tags`."""

    def run(setup: Setup, context: Context) -> None:
        body(Steps(setup, context))

    for setup in setups(build, *(f"untranslated {tag}" for tag in tags)):
        yield needing_tools(build, setup.case(name, partial(run, setup), [setup.program("steps")], long))


def with_serial_hdf5(build: Build, case: Case) -> Case:
    library = build.config["HDF5_SERIAL"].split()[:1]
    lacking = None if library else "the build has not found a serial HDF5"
    env = {**case.env, "LOP2_HDF5_LIBRARY": "".join(library)}
    return replace(case, name=f"{case.name}/serial-hdf5", env=env, skip=case.skip or lacking)
