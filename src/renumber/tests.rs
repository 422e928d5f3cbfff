use rustc_hash::FxHashSet;

use super::*;
use crate::base::Global;
use crate::halo::Halo;
use crate::mesh::{Entries, Role};

const COLUMNS: usize = 240;
const LAYERS: usize = 100;

/// A C-shaped grid of quadrilaterals, with maps from cells to nodes, edges to nodes and edges to cells.
fn c_mesh() -> Mesh {
    let (node, cell) = (|i, j| i + j * (COLUMNS + 1), |i, j| i + j * COLUMNS);
    let (mut cell_nodes, mut edge_nodes, mut edge_cells) = (Vec::new(), Vec::new(), Vec::new());
    for (i, j) in (0..LAYERS).flat_map(|j| (0..COLUMNS).map(move |i| (i, j))) {
        cell_nodes.extend([node(i, j), node(i + 1, j), node(i + 1, j + 1), node(i, j + 1)]);
        let mut edge = |exists: bool, nodes: [usize; 2], cells: [usize; 2]| {
            edge_nodes.extend(nodes.iter().filter(|_| exists));
            edge_cells.extend(cells.iter().filter(|_| exists));
        };
        edge(j == 0 && i < COLUMNS / 3, [node(i, 0), node(i + 1, 0)], [cell(COLUMNS - 1 - i, 0), cell(i, 0)]);
        edge(j + 1 < LAYERS, [node(i, j + 1), node(i + 1, j + 1)], [cell(i, j), cell(i, j + 1)]);
        edge(i + 1 < COLUMNS, [node(i + 1, j), node(i + 1, j + 1)], [cell(i + 1, j), cell(i, j)]);
    }
    let mut mesh = Mesh::default();
    let nodes = mesh.add_set("nodes", (COLUMNS + 1) * (LAYERS + 1));
    let (cells, edges) = (mesh.add_set("cells", COLUMNS * LAYERS), mesh.add_set("edges", edge_cells.len() / 2));
    for (from, to, dim, rows) in
        [(cells, nodes, 4, cell_nodes), (edges, nodes, 2, edge_nodes), (edges, cells, 2, edge_cells)]
    {
        let mut map =
            Map { name: String::new(), from, to, dim, entries: Entries::Global(Vec::new()), role: Role::General };
        let mut table = mesh.allocate_map(&map, mesh[from].declared).unwrap();
        table.values_mut().iter_mut().zip(rows).for_each(|(entry, row)| *entry = Local::new(row));
        map.entries = Entries::Local(table);
        mesh.add_map(map);
    }
    mesh.sets.iter_mut().for_each(|set| set.origin = Some((0..set.declared as u64).map(Global).collect()));
    mesh
}

fn reorder(mesh: &mut Mesh, orders: Orders) {
    apply(mesh, &mut <[Halo; 3]>::default(), orders, None).unwrap();
}

fn shuffled() -> Mesh {
    let mut mesh = c_mesh();
    let shuffle = |set: SetId| {
        let mut order: Vec<Local> = (0..mesh[set].declared).map(Local::new).collect();
        order.sort_by_key(|row| xxhash_rust::xxh3::xxh3_64_with_seed(&row.0.to_le_bytes(), set.0 as u64));
        Some(order)
    };
    let orders = mesh.set_ids().map(shuffle).collect();
    reorder(&mut mesh, orders);
    mesh
}

/// The 128-byte lines of doubles that groups of 32 elements reach through a map.
fn lines(map: &Map) -> usize {
    let lines_of = |rows| map.local().slice(rows).values().iter().map(|row| row.0 / 16).collect::<FxHashSet<_>>().len();
    layout::blocks(0..map.local().count(), 32).map(lines_of).sum()
}

#[test]
fn a_shuffled_mesh_touches_about_as_few_lines_as_an_ordered_one() {
    let ordered = c_mesh();
    for base in [None, Some(MapId(0)), Some(MapId(1)), Some(MapId(2))] {
        let mut mesh = shuffled();
        assert!(lines(&mesh.maps[2]) > 10 * lines(&ordered.maps[2]));
        let orders = for_locality(&mesh, base);
        reorder(&mut mesh, orders);
        let [got, ideal] = [&mesh, &ordered].map(|mesh| mesh.maps.iter().map(lines).collect::<Vec<_>>());
        assert!(got.iter().zip(&ideal).all(|(got, ideal)| *got < ideal * 8 / 5), "{base:?}: {got:?}, not {ideal:?}");
    }
}

#[test]
fn a_threads_edges_stay_within_its_cells() {
    let mut mesh = shuffled();
    let orders = for_locality(&mesh, Some(MapId(2)));
    reorder(&mut mesh, orders);
    let edges = mesh.maps[2].local();
    let strays = |(edge, cells): &(usize, &[Local])| {
        let thread = layout::owner(*edge, edges.count(), 4);
        cells.iter().any(|cell| layout::owner(cell.index(), COLUMNS * LAYERS, 4) != thread)
    };
    let crossing = edges.iter().enumerate().filter(strays).count();
    assert!(crossing < edges.count() / 25, "{crossing} of {}", edges.count());
}

#[test]
fn undoing_restores_the_declared_tables() {
    let mut mesh = shuffled();
    let orders = undoing(&mesh, &mesh.set_ids().collect::<Vec<_>>());
    reorder(&mut mesh, orders);
    assert!(mesh.maps.iter().zip(&c_mesh().maps).all(|(a, b)| a.local().values() == b.local().values()));
}

#[test]
fn only_a_poor_order_is_worth_renumbering() {
    assert_eq!(assess(&c_mesh(), 16), None);
    let mut mesh = shuffled();
    assert!(assess(&mesh, 1).is_some_and(|gain| gain.factor > 2.0));
    let orders = for_locality(&mesh, None);
    reorder(&mut mesh, orders);
    assert_eq!(assess(&mesh, 16), None);
}
