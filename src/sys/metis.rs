//! Serial METIS, which is compiled into the library.

use std::ffi::{c_char, c_uint};
use std::sync::{Mutex, PoisonError};

use crate::base::{Error, Rank, Result};

unsafe extern "C" {
    fn initstate(seed: c_uint, state: *mut c_char, bytes: usize) -> *mut c_char;
    fn setstate(state: *mut c_char) -> *mut c_char;
}

/// METIS seeds and draws from the C library's one `rand`. This gives it a sequence of its own, so that its result does
/// not depend on other threads' calls, and the program's sequence goes on undisturbed.
fn with_own_rand<T>(work: impl FnOnce() -> T) -> T {
    static STATE: Mutex<[i32; 32]> = Mutex::new([0; 32]);
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the state has that size, lasts for ever, and is the C library's alone while the lock is held.
    let programs = unsafe { initstate(1, state.as_mut_ptr().cast(), size_of_val(&*state)) };
    let result = work();
    // SAFETY: this is the state that was in use before.
    unsafe { setstate(programs) };
    result
}

/// An undirected graph in compressed rows, with both directions of each edge.
pub struct CompactGraph {
    /// Where each vertex's neighbours start, and where the last one's end.
    pub starts: Vec<i32>,
    pub neighbours: Vec<i32>,
    /// One for each vertex.
    pub vertex_weights: Vec<i32>,
    /// One for each item of `neighbours`.
    pub edge_weights: Vec<i32>,
}

/// Splits a graph into parts whose weights are in proportion to `shares`.
pub fn partition(graph: CompactGraph, shares: &[f64]) -> Result<Vec<Rank>> {
    let count = graph.vertex_weights.len();
    let total: f64 = shares.iter().sum();
    let fractions: Vec<f32> = shares.iter().map(|share| (share / total) as f32).collect();
    let mut parts = vec![0; count];
    let problem = metis::Graph::new(1, shares.len() as i32, &graph.starts, &graph.neighbours)
        .expect("the graph is well formed")
        .set_vwgt(&graph.vertex_weights)
        .set_adjwgt(&graph.edge_weights)
        .set_tpwgts(&fractions)
        .set_ubvec(&[1.01]);
    // Bisection cuts less for a few parts, and the k-way method is quicker for many.
    let method = if shares.len() <= 8 { metis::Graph::part_recursive } else { metis::Graph::part_kway };
    with_own_rand(|| method(problem, &mut parts))
        .map_err(|error| Error::new(format!("METIS failed on a graph of {count} vertices: {error}")))?;
    Ok(parts.into_iter().map(|part| Rank(part as u32)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ring with chords, whose best cut is far from unique.
    fn tangle(count: i32) -> CompactGraph {
        let neighbours = (0..count).flat_map(|vertex| [1, -1, 37, -37].map(|step| (vertex + step).rem_euclid(count)));
        CompactGraph {
            starts: (0..=count).map(|vertex| 4 * vertex).collect(),
            neighbours: neighbours.collect(),
            vertex_weights: vec![1; count as usize],
            edge_weights: vec![1; 4 * count as usize],
        }
    }

    #[test]
    fn threads_that_partition_at_once_get_the_same_parts() {
        let split = || partition(tangle(20_000), &[1.0; 4]).unwrap();
        let all = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(split)).map(|it| it.join().unwrap()));
        assert!(all.iter().all(|parts| *parts == all[0]));
    }
}
