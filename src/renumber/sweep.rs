//! Orders a graph: it is cut into compact regions of equal size, and a front crosses each from one far end.
//!
//! Regions give threads short borders, and can be crossed side by side.

use std::ops::Range;

use super::clusters::{Clusters, UNREACHED};
use super::graph::{Front, Graph};
use super::workers::{Workers, pieces};
use crate::base::Local;
use crate::sys::huge;

/// More would give regions smoother borders and more even sizes, but one thread sorts them out.
const CLUSTERS_IN_A_REGION: usize = 64;
const SMALLEST_CLUSTER: usize = 16;

/// The vertices, region after region.
pub fn order(workers: Workers<'_>, graph: &Graph, regions: usize) -> Vec<Local> {
    let count = (regions * CLUSTERS_IN_A_REGION).min(graph.len().div_ceil(SMALLEST_CLUSTER));
    let clusters = Clusters::grow(workers, graph, count);
    let Cut { members, region_of, .. } = Cut::new(&clusters, regions);

    let mut order = huge::zeros::<Local>(graph.len());
    let (reached, unreached) = order.split_at_mut(clusters.sizes.iter().sum());
    let members: Vec<&[Local]> = members.chunk_by(|a, b| region_of[a.index()] == region_of[b.index()]).collect();
    let sizes = members.iter().map(|members| size_of_all(&clusters, members));
    let mut jobs: Vec<_> = members.iter().zip(pieces(reached, sizes)).collect();
    let run = jobs.len().div_ceil(workers.count()).max(1);
    workers.map(jobs.chunks_mut(run), |jobs| {
        let mut front = Front::new(graph);
        for (members, order) in jobs {
            let region = &region_of[members[0].index()];
            let seeds: Vec<Local> = members.iter().map(|cluster| clusters.seeds[cluster.index()]).collect();
            // A region's neighbours were all reached.
            front.cross(&seeds, |vertex| region_of[clusters.labels[vertex.index()].index()] == *region, order);
        }
    });

    // Parts of the graph that got no seed are small.
    if !unreached.is_empty() {
        let is_unreached = |vertex: Local| clusters.labels[vertex.index()] == UNREACHED;
        let starts: Vec<Local> = (0..graph.len()).map(Local::new).filter(|&vertex| is_unreached(vertex)).collect();
        Front::new(graph).cross(&starts, is_unreached, unreached);
    }
    order
}

fn size_of_all(clusters: &Clusters, some: &[Local]) -> usize {
    some.iter().map(|cluster| clusters.sizes[cluster.index()]).sum()
}

/// Clusters, dealt to regions by recursive bisection.
struct Cut<'a> {
    clusters: &'a Clusters,
    front: Front<'a>,
    /// The clusters, region after region. Each region's first is at a far end of it.
    members: Vec<Local>,
    /// Each cluster's region, or the first of those that it may still go to.
    region_of: Vec<usize>,
    /// The vertices that a region should have.
    fair_size: f64,
}

impl<'a> Cut<'a> {
    fn new(clusters: &'a Clusters, regions: usize) -> Self {
        let count = clusters.seeds.len();
        let mut cut = Self {
            clusters,
            front: Front::new(&clusters.graph),
            members: (0..count).map(Local::new).collect(),
            region_of: vec![0; count],
            fair_size: clusters.sizes.iter().sum::<usize>() as f64 / regions as f64,
        };
        cut.bisect(0..count, 0..regions, 0);
        cut
    }

    /// Deals some of `members`, which come after `offset` vertices, to `regions`.
    fn bisect(&mut self, some: Range<usize>, regions: Range<usize>, offset: usize) {
        let members = &mut self.members[some.clone()];
        // A front ends at a far end, where the next one starts.
        for _ in 0..3 {
            let starts: Vec<Local> = members.iter().rev().copied().collect();
            self.front.cross(&starts, |cluster| self.region_of[cluster.index()] == regions.start, members);
        }
        if regions.len() == 1 {
            return;
        }
        // The cut aims at a place in the whole order, so that errors do not add up.
        let middle = regions.start + regions.len() / 2;
        let aim = (middle as f64 * self.fair_size) as usize;
        let mut before = offset;
        let mut split = some.start;
        for cluster in members.iter() {
            let size = self.clusters.sizes[cluster.index()];
            if before + size / 2 >= aim {
                break;
            }
            before += size;
            split += 1;
        }
        for cluster in &self.members[split..some.end] {
            self.region_of[cluster.index()] = middle;
        }
        self.bisect(some.start..split, regions.start..middle, offset);
        self.bisect(split..some.end, middle..regions.end, before);
    }
}
