"""What the tests of interrupted and shared files have in common: `steps.c`, `faults.c`, and reading without lop2."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import BUILD, SERIAL_HDF5, Launcher, Result, start
from harness.process import Job
from meshes import meshio, np, tables

FAULTS = BUILD / "test/faults.so"


@dataclass(frozen=True)
class Steps:
    """Runs `steps.c` on a file of the test's folder."""

    program: Launcher
    env: dict[str, str]  # for mpirun too
    file: Path = Path("results.h5")

    @property
    def rows(self) -> int:
        """On ranks, enough for each to write whole pages of its own."""
        return 50_000 if self.program.setup.ranks else 600

    def on(self, name: str) -> Steps:
        return replace(self, file=Path(name))

    def start(
        self, first: int, last: int, *actions: str, rows: int = 0, **faults: object
    ) -> AbstractContextManager[Job]:
        """`faults` are the settings of `faults.c`, which only the ranks load."""
        settings = [f"{name}={value}" for name, value in {**faults, "LD_PRELOAD": FAULTS}.items()]
        command = ["env", *settings, self.program.path, self.file, rows or self.rows, first, last, *actions]
        return start(*command, ranks=self.program.setup.ranks, env=self.env)

    def run(self, first: int, last: int, *actions: str, rows: int = 0, **faults: object) -> Result:
        with self.start(first, last, *actions, rows=rows, **faults) as job:
            return job.wait()

    def values(self, step: int) -> Any:
        return step * 1e6 + np.arange(float(self.rows))[:, None]

    def step_in(self, values: Any, where: str) -> int:
        """The step that a table is of, which must be whole."""
        step = int(values.flat[0] // 1e6)
        assert np.array_equal(values.ravel(), self.values(step).ravel()), f"{where} is not whole"
        return step

    def held(self) -> dict[str, int]:
        """The step in each dataset of doubles, as h5py reads it."""
        doubles = {name: it for name, it in tables(self.file).items() if it.dtype.kind == "f"}
        return {name: int(it[0]) if it.size == 1 else self.step_in(it, name) for name, it in doubles.items()}

    def listed(self, first: int = 0) -> dict[str, int]:
        """The step in each file of a series, by its time. meshio reads those from the time `first` on."""
        steps = {}
        for entry in ElementTree.parse(self.file).findall("Collection/DataSet"):
            time = float(entry.attrib["timestep"])
            file = Path(entry.attrib["file"])
            assert file.exists(), f"{file} is listed, but missing"
            values = meshio.read(file).point_data["q"] if time >= first else self.values(int(time))
            steps[f"{time:g}"] = self.step_in(values, file.name)
        return steps

    def with_serial_hdf5(self) -> Steps:
        return replace(self, env={**self.env, "LOP2_HDF5_LIBRARY": SERIAL_HDF5[0]})
