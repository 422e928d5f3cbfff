//! What several modules' tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::mesh::Mesh;
use crate::mesh::layout::Rows;
use crate::pattern::Column;

/// The same cases in every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, max_shrink_iters: 32, ..Config::default() }
}

/// A mesh of edges between nodes, and the columns of a loop that writes to both ends.
pub fn edges_mesh(nodes: usize, edges: &[[u32; 2]]) -> (Mesh, Vec<Column>) {
    let mut mesh = Mesh::default();
    let from = mesh.add_set("edges", edges.len());
    let to = mesh.add_set("nodes", nodes);
    let map = mesh.add_local_map("ends", [from, to], Rows::new(bytemuck::cast_slice(edges), 2)).unwrap();
    (mesh, (0..2).map(|slot| Column { set: to, via: Some((map, slot)) }).collect())
}
