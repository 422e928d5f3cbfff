//! Serial METIS, which is compiled into the library.

use std::ptr::null_mut;

use crate::base::{Rank, Result, ensure};

/// An undirected graph in compressed rows, with both directions of each edge.
pub struct CompactGraph {
    /// Where each vertex's neighbours start, and where the last one's end.
    pub starts: Vec<i32>,
    /// All vertices' neighbours.
    pub neighbours: Vec<i32>,
    /// One for each vertex.
    pub vertex_weights: Vec<i32>,
    /// One for each item of `neighbours`.
    pub edge_weights: Vec<i32>,
}

/// Splits a graph into parts whose weights are in proportion to `shares`.
pub fn partition(mut graph: CompactGraph, shares: &[f64]) -> Result<Vec<Rank>> {
    let count = graph.vertex_weights.len();
    assert!(graph.starts.len() == count + 1 && graph.starts.is_sorted() && graph.starts[0] == 0);
    assert!(
        graph.starts[count] as usize == graph.neighbours.len() && graph.neighbours.len() == graph.edge_weights.len()
    );
    assert!(graph.neighbours.iter().all(|&vertex| (vertex as usize) < count));
    let total: f64 = shares.iter().sum();
    let mut fractions: Vec<f32> = shares.iter().map(|share| (share / total) as f32).collect();
    let mut parts = vec![0; count];
    // Bisection cuts less for a few parts, and the k-way method is quicker for many.
    let method = if shares.len() <= 8 { metis_sys::METIS_PartGraphRecursive } else { metis_sys::METIS_PartGraphKway };
    // SAFETY: the assertions above show that every array has the length that METIS reads or writes.
    let status = unsafe {
        method(
            &mut (count as i32),
            &mut 1,
            graph.starts.as_mut_ptr(),
            graph.neighbours.as_mut_ptr(),
            graph.vertex_weights.as_mut_ptr(),
            null_mut(),
            graph.edge_weights.as_mut_ptr(),
            &mut (shares.len() as i32),
            fractions.as_mut_ptr(),
            &mut 1.01,
            null_mut(),
            &mut 0,
            parts.as_mut_ptr(),
        )
    };
    ensure!(
        status == metis_sys::rstatus_et_METIS_OK,
        "METIS failed with status {status} on a graph of {count} vertices"
    );
    Ok(parts.into_iter().map(|part| Rank(part as u32)).collect())
}
