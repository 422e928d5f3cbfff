"""Checks our files against what meshio reads, with geometry that is worked out here, in another way than lop2's."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from . import Tables, meshio, np

Array = Any

DIMENSIONS = {"vertex": 0, "line": 1, "triangle": 2, "quad": 2, "tetra": 3, "hexahedron": 3}
SETS = {"triangle": "triangle", "quad": "quadrilateral", "tetra": "tetrahedron", "hexahedron": "hexahedron"}
# The simplices that fill a cell with so many nodes, in so many dimensions.
FANS: dict[tuple[int, int], list[tuple[int, ...]]] = {
    (3, 2): [(0, 1, 2)],
    (4, 2): [(0, 1, 2), (0, 2, 3)],
    (4, 3): [(0, 1, 2, 3)],
    (8, 3): [(0, a, b, 6) for a, b in zip((1, 2, 3, 7, 4, 5), (2, 3, 7, 4, 5, 1))],
}
SIDES = {(3, 2): 3, (4, 2): 4, (4, 3): 4, (8, 3): 6}


def unpadded(row: Array) -> list[int]:
    return list(dict.fromkeys(map(int, row)))


def measure(corners: Array) -> float:
    space = corners.shape[1]
    simplices = (corners[list(fan[1:])] - corners[fan[0]] for fan in FANS[len(corners), space])
    return float(sum(map(np.linalg.det, simplices)) / (2 if space == 2 else 6))


def normal(corners: Array) -> Array:
    """As long as the face is large. In the plane it is airfoil's."""
    if corners.shape[1] == 2:
        dx, dy = corners[0] - corners[1]
        return np.array([dy, -dx])
    return np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) / 2


def check_geometry(mesh: Tables, size: float) -> None:
    """Cells are positive and fill `size`. Faces are sides of their cells, point out of the first, and close each."""
    x = mesh["p_x"]
    cells = [unpadded(row) for row in mesh["pcell"]]
    sizes = [len(mesh[it]) for it in ("p_x", "pcell", "pedge", "pbedge")]
    assert [mesh[it][0] for it in ("nodes", "cells", "edges", "bedges")] == sizes, "the sets' sizes are wrong"
    measures = np.array([measure(x[cell]) for cell in cells])
    assert measures.min() > 0 and np.isclose(measures.sum(), size), f"the cells fill {measures.sum()}, not {size}"
    fluxes = np.zeros(len(cells))
    sides = Counter[int]()
    seen = set()
    for row, owners in [*zip(mesh["pedge"], mesh["pecell"]), *zip(mesh["pbedge"], mesh["pbecell"])]:
        face = unpadded(row)
        seen.add(frozenset(face))
        for cell, sign in zip(owners, (1, -1)):
            assert set(face) < set(cells[cell]), f"face {face} is no side of cell {cell}"
            fluxes[cell] += sign * normal(x[face]) @ (x[face].mean(axis=0) - x[cells[cell]].mean(axis=0))
            sides[cell] += 1
    assert len(seen) == len(mesh["pedge"]) + len(mesh["pbedge"]), "a face is listed twice"
    assert all(sides[at] == SIDES[len(it), x.shape[1]] for at, it in enumerate(cells)), "a cell lacks a face"
    assert np.allclose(fluxes / x.shape[1], measures), "the normals do not give the volumes by Gauss's theorem"


def places(x: Array, row: Array) -> frozenset[tuple[float, ...]]:
    """An element, whatever the numbers and the order of its nodes."""
    return frozenset(tuple(np.append(x[node], 0)[:3].round(9)) for node in row)


def check_against_meshio(mesh: Tables, source: Path) -> None:
    """The nodes, the cells, and the tag of each element are those that meshio reads."""
    peer = meshio.read(source, "gmsh")
    x = mesh["p_x"]
    assert np.array_equal(peer.points[:, : x.shape[1]], x), "the nodes differ from meshio's"
    tags = peer.cell_data.get("gmsh:physical", [np.zeros(len(block.data)) for block in peer.cells])
    theirs: list[dict[object, int]] = [{}, {}, {}, {}]
    for block, block_tags in zip(peer.cells, tags):
        theirs[DIMENSIONS[block.type]].update({places(x, row): abs(tag) for row, tag in zip(block.data, block_tags)})

    def ours(*pairs: tuple[str, str]) -> dict[object, int]:
        return {places(x, row): it[0] for a, b in pairs if b in mesh for row, it in zip(mesh[a], mesh[b])}

    def tagged(elements: dict[object, int]) -> dict[object, int]:
        return {element: tag for element, tag in elements.items() if tag}

    top = mesh["cell_dimension"][0]
    assert ours(("pcell", "p_cell_tag")) == theirs[top], "the cells or their tags differ from meshio's"
    faces = ours(("pedge", "p_edge_tag"), ("pbedge", "p_bedge_tag"))
    assert tagged(faces) == tagged(theirs[top - 1]), "the faces' tags differ from meshio's"
    assert top == 2 or ours(("pline", "p_line_tag")) == tagged(theirs[1]), "the lines' tags differ from meshio's"
    kinds = {SETS[block.type] for block in peer.cells if DIMENSIONS[block.type] == top}
    for kind in kinds if len(kinds) > 1 else []:
        rows = [unpadded(row) for row in mesh["pcell"][mesh[f"p{kind}_cell"][:, 0]]]
        assert rows == mesh[f"p{kind}"].tolist(), f"the set of each {kind} disagrees with pcell"


def check_vtk(path: str, mesh: Tables, cells: str = "pcell", **dats: Array) -> Any:
    """meshio reads the mesh back, with just these dats."""
    peer = meshio.read(path)
    x = mesh["p_x"]
    assert np.array_equal(peer.points, np.pad(x, [(0, 0), (0, 3 - x.shape[1])])), f"the points of {path} differ"
    rows = [row for block in peer.cells for row in block.data.tolist()]
    assert rows == [unpadded(row) for row in mesh[cells]], f"the cells of {path} differ"
    found = {**peer.point_data, **{name: np.concatenate(blocks) for name, blocks in peer.cell_data.items()}}
    assert found.keys() == dats.keys(), f"{path} has the dats {sorted(found)}"
    for name, values in dats.items():
        is_same = found[name].dtype.name == values.dtype.name and np.array_equal(found[name].ravel(), values.ravel())
        assert is_same, f"dat {name} of {path} differs"
    return peer


def write_with_meshio(path: Path, kind: str, version: str, is_binary: bool) -> None:
    """A box of 3 by 2 (by 2) unit blocks, numbered at random, in which every third cell is inside out."""
    space = DIMENSIONS[kind]
    random = np.random.default_rng(1)
    shape = (4, 3, 3)[:space]
    numbers = random.permutation(np.prod(shape)).reshape(shape)
    points = np.zeros((numbers.size, 3))
    points[numbers.ravel(), :space] = list(np.ndindex(shape))
    corners = [(*xy, z)[:space] for z in range(space - 1) for xy in ((0, 0), (1, 0), (1, 1), (0, 1))]
    origins = np.ndindex(tuple(length - 1 for length in shape))
    cells = np.array([[numbers[tuple(np.add(origin, corner))] for corner in corners] for origin in origins])
    if kind in ("triangle", "tetra"):
        cells = cells[:, FANS[len(corners), space]].reshape(-1, space + 1)
    inside_out = {"tetra": [1, 0, 2, 3], "hexahedron": [4, 5, 6, 7, 0, 1, 2, 3]}.get(kind, slice(None, None, -1))
    cells[::3] = cells[::3, inside_out]
    tags = {"gmsh:physical": [np.arange(len(cells)) % 2 + 4], "gmsh:geometrical": [np.ones(len(cells), int)]}
    # With NumPy 2, meshio cannot read back the data that it writes as text.
    heat = {"heat": points[:, 0]} if is_binary else {}
    mesh = meshio.Mesh(points, [(kind, cells)], heat, tags if version == "2.2" else None)
    meshio.gmsh.write(path, mesh, version, is_binary)
