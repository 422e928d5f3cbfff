"""A variant of a program, with the threads and ranks that it runs on."""

from __future__ import annotations

from dataclasses import dataclass

NAMES = [prefix + name for prefix in ("", "mpi_") for name in ("seq", "genseq", "openmp", "cuda")]
USUAL_NAMES = ["genseq", "openmp", "mpi_genseq", "cuda"]


@dataclass(frozen=True)
class Variant:
    name: str
    threads: int = 1
    ranks: int = 0  # 0: no mpirun

    @classmethod
    def on_cores(cls, name: str, cores: int) -> Variant:
        """Ranks take all the cores, unless they have threads or a GPU: then there are two."""
        ranks = 0
        if name.startswith("mpi_"):
            ranks = cores if name.endswith("seq") else 2
        threads = max(cores // max(ranks, 1), 1) if name.endswith("openmp") else 1
        return cls(name, threads, ranks)

    @property
    def memory(self) -> str:
        return "gpu" if self.name.endswith(("cuda", "hip")) else "cpu"

    @property
    def cores(self) -> int:
        return self.threads * max(self.ranks, 1)

    @property
    def is_translated(self) -> bool:
        return self.name.removeprefix("mpi_") != "seq"

    def __str__(self) -> str:
        """What it runs on."""
        if self.memory == "gpu":
            return f"{self.ranks} GPU ranks" if self.ranks else "GPU"
        counts = {"rank": self.ranks, "thread": 0 if self.ranks and self.name.endswith("seq") else self.threads}
        words = [f"{n} {unit}{'s' * (n > 1)}" for unit, n in counts.items() if n]
        return ", ".join(words if self.is_translated else [*words, "untranslated"])


UNTRANSLATED = Variant("seq")
ONE_THREAD = Variant("genseq")
