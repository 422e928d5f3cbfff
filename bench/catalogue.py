"""The solvers that the benchmark runs. Each takes the flags of c-apps/common/run.h, and ends as it says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gmsh_meshes import SQUARE_1M, SQUARE_180K, WING_1M, Geometry, counts

# Upstream plans a loop at its first call, and specialises a GPU kernel at its ninth.
LEAST_WARM_UP = {"cpu": 1, "gpu": 10}


def schedule(iterations: int, memory: str) -> list[object]:
    """The flags for so many iterations, warm-up included."""
    # lop2 plans a chain once that has repeated, and a short one later. The results give that time apart.
    warm_up = min(max(LEAST_WARM_UP[memory], iterations // 3), iterations - 1)
    return ["--iters", iterations, *(["--warm-up", warm_up] if warm_up else [])]


@dataclass(frozen=True)
class Mesh:
    name: str  # its count of cells, or of nodes
    flags: Sequence[str]
    elements: int
    iterations: Mapping[str, int]  # on a "cpu" and on a "gpu"
    default_on: Sequence[str]  # both, either or neither
    known_answers: Mapping[int, float]  # after so many iterations
    geometry: Geometry | None = None  # if Gmsh makes it; `flags` and `elements` then wait for its file

    @property
    def is_ordered(self) -> bool:
        return not self.name.endswith(("-shuffled", "-gmsh"))


@dataclass(frozen=True)
class Solver:
    name: str
    answer: str  # the word before the checked number, on its last lines
    tolerance: float  # relative
    meshes: Sequence[Mesh]  # ordered ones first, from the smallest
    # For each element and iteration, if a call of the loop moved each of its arrays once.
    loop_bytes: Mapping[str, float]
    element: str = "nodes"  # what `loop_bytes` is for
    port_of: Solver | None = None  # which has the same answers
    shares: str = ""  # the name of its program, if that serves several of these
    flags: Sequence[str] = ()

    def program(self, variant: str) -> str:
        return f"{self.shares or self.name}_{variant}"

    def with_file(self, mesh: Mesh, build: Path) -> Mesh:
        if not mesh.geometry:
            return mesh
        file = mesh.geometry.make(build)
        return replace(mesh, flags=["--mesh", str(file)], elements=counts(file)[self.element])


# A mesh's name, size, iterations on a CPU and on a GPU, and where it runs by default: in order, or "shuffled".
Size = tuple[str, int, int, int, str]


def both_orders(size: Size, flags: Sequence[str], elements: int, known: Mapping[int, float]) -> list[Mesh]:
    name, _, on_cpu, on_gpu, default_on = size
    iterations = {"cpu": on_cpu, "gpu": on_gpu}
    shuffled_on = ["cpu", "gpu"] if "shuffled" in default_on else []
    return [
        Mesh(name, flags, elements, iterations, default_on.split(), known),
        Mesh(f"{name}-shuffled", [*flags, "--shuffle"], elements, iterations, shuffled_on, known),
    ]


def from_gmsh(geometry: Geometry, on_cpu: int, on_gpu: int) -> list[Mesh]:
    name = geometry.name.partition("-")[2] + "-gmsh"
    return [Mesh(name, [], 0, {"cpu": on_cpu, "gpu": on_gpu}, ["cpu", "gpu"], {}, geometry)]


def airfoil_meshes(*sizes: Size) -> list[Mesh]:
    known = {100: {1000: 5.1029673364e-05}, 400: {1000: 1.060114637578e-04}, 800: {1000: 1.2157079074978e-04}}
    meshes = []
    for size in sizes:
        along = size[1]
        outward = along * 3 // 2
        meshes += both_orders(size, ["--grid", f"{along}x{outward}"], 3 * along * outward, known.get(along, {}))
    return meshes


def lattices(dimensions: int, *sizes: Size) -> list[Mesh]:
    return [mesh for size in sizes for mesh in both_orders(size, ["--size", str(size[1])], size[1] ** dimensions, {})]


AIRFOIL = Solver(
    name="airfoil",
    answer="rms",
    tolerance=1e-8,
    meshes=airfoil_meshes(
        ("45k", 100, 1000, 1000, "gpu"),
        ("180k", 200, 150, 1000, "cpu"),
        ("720k", 400, 40, 1000, "cpu"),
        ("2880k", 800, 18, 300, "cpu gpu"),
    )
    + from_gmsh(WING_1M, 30, 300),
    element="cells",
    # A cell has one node and two edges. q, qold and res take 32 bytes, x 16, adt 8, and a map entry 4.
    loop_bytes={
        "save_soln": 32 + 32,
        "adt_calc": 2 * (4 * 4 + 16 + 32 + 8),
        "res_calc": 2 * (2 * 4 * 4 + 16 + 32 + 8 + 2 * 32),
        "update": 2 * (32 + 32 + 2 * 32 + 8),
    },
)

# The nodes of each of the four levels, for one of the finest.
LEVELS = [8**-level for level in range(4)]
ALL_LEVELS = sum(LEVELS)
FINER_LEVELS = sum(LEVELS[:-1])
COARSER_LEVELS = sum(LEVELS[1:])

EULER = Solver(
    name="euler",
    answer="rms",
    tolerance=1e-8,
    meshes=lattices(
        3,
        ("45k", 36, 40, 200, "cpu gpu"),
        ("180k", 56, 24, 60, "cpu"),
        ("720k", 90, 9, 60, "shuffled"),
        ("3M", 144, 3, 36, "gpu"),
    ),
    # A node has seven edges, each with two map entries and an area of 24 bytes. A state takes 40 bytes, and a rate 8.
    loop_bytes={
        "begin_step": ALL_LEVELS * (40 + 40 + 8),
        "edge_rate": ALL_LEVELS * (7 * 32 + 40 + 2 * 8),
        "edge_flux": (3 * ALL_LEVELS + FINER_LEVELS + COARSER_LEVELS) * (7 * 32 + 40 + 2 * 40),
        "stage": 3 * ALL_LEVELS * (40 + 40 + 8 + 2 * 40 + 40),
        "clear_coarse": COARSER_LEVELS * (40 + 40),
        "restrict_down": FINER_LEVELS * (4 + 40 + 40 + 2 * 40) + COARSER_LEVELS * (8 + 2 * 40 + 2 * 40),
        "set_forcing": COARSER_LEVELS * (40 + 2 * 40 + 2 * 40 + 40),
        "prolong_up": FINER_LEVELS * (4 + 2 * 40) + COARSER_LEVELS * (40 + 40),
        "sum_changes": 40 + 40,
    },
)

SHALLOW = Solver(
    name="shallow",
    answer="travel",
    tolerance=1e-5,
    meshes=lattices(
        2,
        ("45k", 151, 1000, 1000, "gpu"),
        ("180k", 301, 300, 1000, "cpu"),
        ("720k", 601, 80, 1000, "cpu"),
        ("3M", 1226, 20, 1000, "gpu"),
    )
    + from_gmsh(SQUARE_1M, 80, 1000),
    # A node has two cells and three edges. A state and a side take 12 bytes; a bed, an area and a rate take 4.
    loop_bytes={
        "edge_flux": 3 * (2 * 4 + 12) + 2 * (12 + 4 + 2 * 12 + 2 * 4),
        "limit_step": 2 * (4 + 4),
        "advance": 2 * (4 + 2 * 12 + 2 * 12 + 4),
    },
)

POISSON = Solver(
    name="poisson",
    answer="work",
    tolerance=1e-4,  # conjugate gradients amplify rounding: on 3M nodes, upstream's two layouts differ by 2e-5
    meshes=lattices(
        2,
        ("45k", 213, 800, 800, "gpu"),
        ("180k", 425, 500, 800, "cpu"),
        ("720k", 849, 120, 800, "cpu"),
        ("3M", 1733, 30, 600, "gpu"),
    )
    + from_gmsh(SQUARE_1M, 120, 600),
    # A node has two cells, each with three map entries and a matrix of 48 bytes. All else takes 8.
    loop_bytes={
        "multiply": 2 * (3 * 4 + 48) + 8 + 2 * 8,
        "curvature": 8 + 8,
        "descend": 8 + 8 + 3 * 2 * 8,
        "turn": 8 + 8 + 2 * 8,
    },
)


def dg(order: int) -> Solver:
    # A node has two cells and three edges, and a step has three stages. A cell's metric takes 32 bytes.
    state = 32 * (order + 1) * (order + 2) // 2
    flux = 96 * (order + 1)
    for_a_stage = {
        "volume_terms": 2 * (32 + 2 * state),
        "edge_terms": 3 * (4 * 4 + 24) + 2 * (state + flux),
        "lift_terms": 2 * (32 + flux + 2 * state),
        "take_stage": 2 * 5 * state,
    }
    sizes = [("45k", 151, 30, 300, "cpu gpu"), ("180k", 301, 12, 100, "cpu gpu"), ("720k", 601, 4, 50, "")]
    return Solver(
        name=f"dg{order}",
        answer="change",
        tolerance=1e-8,
        meshes=lattices(2, *sizes) + from_gmsh(SQUARE_180K, 12, 100),
        loop_bytes={name: 3 * count for name, count in for_a_stage.items()},
        shares="dg",
        flags=["--order", str(order)],
    )


AIRFOIL_FORTRAN = replace(AIRFOIL, name="airfoil_fortran", port_of=AIRFOIL)

SOLVERS = [AIRFOIL, AIRFOIL_FORTRAN, EULER, SHALLOW, POISSON, dg(2), dg(4)]
