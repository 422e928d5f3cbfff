use proptest::prelude::*;
use rustc_hash::FxHashSet;

use super::*;
use crate::base::Global;
use crate::halo::Halo;
use crate::mesh::{Dat, Origin, Shape, Sizes, Storage, layout};
use crate::sys::Team;
use crate::testing::seeded;

const COLUMNS: usize = 240;
const LAYERS: usize = 100;

fn add_map(mesh: &mut Mesh, from: SetId, to: SetId, dim: usize, rows: Vec<usize>) -> MapId {
    let entries: Vec<Local> = rows.into_iter().map(Local::new).collect();
    mesh.add_local_map("", [from, to], layout::Rows::new(&entries, dim)).unwrap()
}

/// Adds a C-shaped grid of quadrilaterals, with maps from cells to nodes, edges to nodes and edges to cells.
fn add_c_grid(mesh: &mut Mesh, columns: usize, layers: usize) -> [SetId; 3] {
    let node = |i, j| i + j * (columns + 1);
    let cell = |i, j| i + j * columns;
    let [mut cell_nodes, mut edge_nodes, mut edge_cells] = [const { Vec::new() }; 3];
    for (i, j) in (0..layers).flat_map(|j| (0..columns).map(move |i| (i, j))) {
        cell_nodes.extend([node(i, j), node(i + 1, j), node(i + 1, j + 1), node(i, j + 1)]);
        let mut edge = |exists: bool, nodes: [usize; 2], cells: [usize; 2]| {
            edge_nodes.extend(nodes.iter().filter(|_| exists));
            edge_cells.extend(cells.iter().filter(|_| exists));
        };
        edge(j == 0 && i < columns / 3, [node(i, 0), node(i + 1, 0)], [cell(columns - 1 - i, 0), cell(i, 0)]);
        edge(j + 1 < layers, [node(i, j + 1), node(i + 1, j + 1)], [cell(i, j), cell(i, j + 1)]);
        edge(i + 1 < columns, [node(i + 1, j), node(i + 1, j + 1)], [cell(i + 1, j), cell(i, j)]);
    }
    let nodes = mesh.add_set("nodes", (columns + 1) * (layers + 1));
    let cells = mesh.add_set("cells", columns * layers);
    let edges = mesh.add_set("edges", edge_cells.len() / 2);
    add_map(mesh, cells, nodes, 4, cell_nodes);
    add_map(mesh, edges, nodes, 2, edge_nodes);
    add_map(mesh, edges, cells, 2, edge_cells);
    [nodes, cells, edges]
}

fn c_mesh() -> Mesh {
    let mut mesh = Mesh::default();
    add_c_grid(&mut mesh, COLUMNS, LAYERS);
    mesh
}

/// The same, and a level of half its resolution, to which only a map of one entry a row leads.
fn two_levels() -> Mesh {
    let mut mesh = c_mesh();
    let [_, coarse, _] = add_c_grid(&mut mesh, COLUMNS / 2, LAYERS / 2);
    let parents = (0..COLUMNS * LAYERS).map(|cell| cell % COLUMNS / 2 + cell / COLUMNS / 2 * (COLUMNS / 2));
    add_map(&mut mesh, SetId(1), coarse, 1, parents.collect());
    mesh
}

fn reorder(mesh: &mut Mesh, orders: &Orders, pool: Option<&Pool>) {
    let mut halos: Vec<Halo> = mesh.sets.iter().map(|_| Halo::default()).collect();
    apply(mesh, &mut halos, orders, pool).unwrap();
}

fn renumber(mesh: &mut Mesh, base: Option<MapId>, hardware: Hardware) {
    let pool = Pool::new(Team::unbound(2));
    let orders = for_locality(mesh, base, hardware, Some(&pool));
    reorder(mesh, &orders, Some(&pool));
}

fn random(seed: u64, index: usize) -> usize {
    xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed) as usize
}

fn shuffled(mut mesh: Mesh, sets: &[usize]) -> Mesh {
    let shuffle = |set: SetId| {
        let mut order = as_it_is(&mesh[set]);
        for place in 1..order.len() {
            order.swap(place, random(set.0 as u64, place) % (place + 1));
        }
        order
    };
    let orders = mesh.set_ids().map(|set| sets.contains(&set.0).then(|| shuffle(set))).collect();
    reorder(&mut mesh, &orders, None);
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
    let hardware = [Hardware::Unknown, Hardware::Gpu, Hardware::Cpu(1), Hardware::Cpu(2)];
    for (base, hardware) in [None, Some(MapId(0)), Some(MapId(1)), Some(MapId(2))].into_iter().zip(hardware) {
        let mut mesh = shuffled(c_mesh(), &[0, 1, 2]);
        assert!(lines(&mesh.maps[2]) > 10 * lines(&ordered.maps[2]));
        renumber(&mut mesh, base, hardware);
        let [got, ideal] = [&mesh, &ordered].map(|mesh| mesh.maps.iter().map(lines).collect::<Vec<_>>());
        // A diagonal line of cells has three lines of nodes, where a straight one has two.
        assert!(got.iter().zip(&ideal).all(|(got, ideal)| *got < ideal * 7 / 4), "{base:?}: {got:?}, not {ideal:?}");
    }
}

#[test]
fn few_blocks_of_any_level_cross_threads_shares() {
    const THREADS: usize = 4;
    let mut mesh = shuffled(two_levels(), &[0, 1, 2, 3, 4, 5]);
    renumber(&mut mesh, None, Hardware::Cpu(THREADS));
    for (index, map) in mesh.maps.iter().enumerate() {
        let crosses = |block: &std::ops::Range<usize>| {
            let entries = map.local().slice(block.clone()).values().iter();
            let owners = entries.map(|row| layout::owner(row.index(), mesh[map.to].sizes.owned, THREADS));
            owners.collect::<FxHashSet<_>>().len() > 1
        };
        let blocks = layout::blocks(0..map.local().count(), 128);
        let crossing = blocks.clone().filter(crosses).count();
        assert!(crossing < blocks.clone().count() / 4, "map {index}: {crossing} of {}", blocks.count());
    }
}

#[test]
fn a_volume_is_dealt_to_threads_in_slabs() {
    const SIDE: usize = 24;
    const THREADS: usize = 8;
    let mut ends = Vec::new();
    for node in 0..SIDE.pow(3) {
        let steps = [1, SIDE, SIDE * SIDE].into_iter().filter(|step| node / step % SIDE + 1 < SIDE);
        ends.extend(steps.flat_map(|step| [node, node + step]));
    }
    let mut mesh = Mesh::default();
    let nodes = mesh.add_set("nodes", SIDE.pow(3));
    let edges = mesh.add_set("edges", ends.len() / 2);
    add_map(&mut mesh, edges, nodes, 2, ends);
    let mut mesh = shuffled(mesh, &[0, 1]);
    renumber(&mut mesh, None, Hardware::Cpu(THREADS));
    let owner = |node: Local| layout::owner(node.index(), SIDE.pow(3), THREADS);
    assert!(mesh.maps[0].local().iter().all(|ends| owner(ends[0]).abs_diff(owner(ends[1])) <= 1));
}

#[test]
fn any_poor_set_makes_a_mesh_worth_renumbering_once() {
    for threads in [1, 16] {
        assert_eq!(assess(&two_levels(), threads), None);
    }
    for set in 0..6 {
        let mut mesh = shuffled(two_levels(), &[set]);
        assert!(assess(&mesh, 1).is_some(), "set {set}");
        renumber(&mut mesh, None, Hardware::Unknown);
        assert_eq!(assess(&mesh, 4), None, "set {set}");
    }
}

#[test]
fn edges_that_are_numbered_by_direction_are_worth_renumbering() {
    let mut mesh = c_mesh();
    let mut order = as_it_is(&mesh.sets[2]);
    order.sort_by_key(|edge| mesh.maps[2].local().row(edge.index())[0] < mesh.maps[2].local().row(edge.index())[1]);
    reorder(&mut mesh, &vec![None, None, Some(order)], None);
    assert!(Locality::of(mesh.maps[2].local(), COLUMNS * LAYERS, 1).near > 0.99);
    assert!([1, 2, 16].into_iter().all(|threads| assess(&mesh, threads).is_some()));
}

#[test]
fn a_set_that_no_map_connects_keeps_its_order_and_leads() {
    let mut mesh = Mesh::default();
    let [particles, boxes] = [("particles", 3000), ("boxes", 1000)].map(|(name, len)| mesh.add_set(name, len));
    add_map(&mut mesh, particles, boxes, 1, (0..3000).map(|particle| random(0, particle) % 1000).collect());
    let orders = for_locality(&mesh, None, Hardware::Cpu(1), None);
    assert!(orders[boxes.0].as_ref().unwrap().is_sorted());
    reorder(&mut mesh, &orders, None);
    assert!(mesh.maps[0].local().values().is_sorted());
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Random maps have empty sets, loops, hubs and many separate parts.
    #[test]
    fn any_mesh_keeps_its_rows_together_and_gets_one_order(
        sizes in prop::array::uniform3(prop_oneof![0..40usize, 8000..12_000usize]),
        maps in prop::collection::vec((0..3usize, 0..3usize, 1..7usize, 0..14u32), 1..4),
        value_bytes in prop_oneof![1..40usize, 250..300usize],
        threads in 1..5usize,
        seed: u64,
    ) {
        let mut mesh = Mesh::default();
        let sets = sizes.map(|len| mesh.add_set("", len));
        let mut declared = Vec::new();
        for (from, to, dim, spread) in maps.into_iter().filter(|&(_, to, ..)| sizes[to] > 0) {
            let entry = |at: usize| (at / dim + random(seed, at) % (1 << spread)) % sizes[to];
            declared.push((0..layout::extent(sizes[from], dim)).map(entry).collect::<Vec<_>>());
            add_map(&mut mesh, sets[from], sets[to], dim, declared[declared.len() - 1].clone());
        }
        let shape = Shape { dim: 1, value_bytes, type_name: String::new(), soa: false };
        let mut values = mesh.new_array(sizes[0] * value_bytes).unwrap();
        let bytes: Vec<u8> = (0..values.bytes()).map(|at| (at % 251) as u8).collect();
        values.values_mut().copy_from_slice(&bytes);
        let storage = Storage::Buffer(values);
        let dat = mesh.add_dat(Dat { name: String::new(), set: sets[0], shape, storage, temporary: false, stale_halo: false });
        for set in &mut mesh.sets {
            set.origin = Some(Origin::of_order(as_it_is(set), Global(0)));
            set.sizes.core -= set.sizes.owned / 10 * (seed % 2) as usize;
        }

        let pool = Pool::new(Team::unbound(threads));
        let orders = for_locality(&mesh, None, Hardware::Cpu(threads), Some(&pool));
        prop_assert!(orders == for_locality(&mesh, None, Hardware::Cpu(threads), Some(&pool)));
        reorder(&mut mesh, &orders, Some(&pool));

        let was = |set: SetId, row: usize| mesh[set].origin.as_ref().unwrap().of(row).0 as usize;
        for set in sets {
            let Sizes { core, owned, .. } = mesh[set].sizes;
            prop_assert_eq!((0..owned).map(|row| was(set, row)).collect::<FxHashSet<_>>().len(), owned);
            prop_assert!((0..core).all(|row| was(set, row) < core));
        }
        for (map, declared) in mesh.maps.iter().zip(&declared) {
            for (row, entries) in map.local().iter().enumerate() {
                let expected = layout::Rows::new(declared, map.dim).row(was(map.from, row));
                prop_assert!(entries.iter().map(|entry| was(map.to, entry.index())).eq(expected.iter().copied()));
            }
        }
        let before = layout::Rows::new(&bytes, value_bytes);
        prop_assert!(mesh.rows(dat).iter().enumerate().all(|(row, values)| values == before.row(was(sets[0], row))));
    }
}
