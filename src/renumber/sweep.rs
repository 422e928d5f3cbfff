//! Orders a graph: it is cut into compact regions of equal size, and a front crosses each from one far end.
//!
//! Regions can be crossed side by side. More than one for each thread would narrow the fronts, but a CPU loses more than
//! that gains at each jump across a border.

use std::ops::Range;

use super::Hardware;
use super::clusters::{Clusters, UNREACHED};
use super::graph::{Front, Graph};
use super::locality::scattered;
use super::workers::{Workers, pieces};
use crate::base::Local;
use crate::sys::huge;

/// More would give regions smoother borders and more even sizes, but one thread sorts them out.
const CLUSTERS_IN_A_REGION: usize = 64;
const SMALLEST_CLUSTER: usize = 16;
/// With more of the vertices on borders, as in most volumes, the blocks there need many colours. Threads then do better
/// with the slabs that a single front leaves them, each of which has only two neighbours.
const MOST_ON_BORDERS: f64 = 0.05;
/// The vertices by which that is judged.
const SAMPLES: usize = 1024;
/// Slabs are also better if each is this many fronts thick, going by a square. A region's front meets its border at every
/// turn, so the next loop of a chain cannot follow until the neighbours have finished.
const FRONTS_IN_A_SLAB: usize = 32;

/// The vertices, region after region.
pub fn order(workers: Workers<'_>, graph: &Graph, hardware: Hardware) -> Vec<Local> {
    // A GPU is as fast with any number, so its regions only share out the sweep.
    let regions = if hardware == Hardware::Gpu { workers.count() } else { hardware.threads() };
    let has_thick_slabs = hardware.threads() > 2 && graph.len().isqrt() >= FRONTS_IN_A_SLAB * hardware.threads();
    let count = (regions * CLUSTERS_IN_A_REGION).min(graph.len().div_ceil(SMALLEST_CLUSTER));
    let clusters = Clusters::grow(workers, graph, count);
    let mut cut = Cut::new(&clusters, regions);
    if has_thick_slabs || hardware.threads() > 1 && cut.share_on_borders(graph) > MOST_ON_BORDERS {
        cut = Cut::new(&clusters, 1);
    }
    let Cut { members, region_of, .. } = cut;

    let mut order = huge::zeros::<Local>(graph.len());
    let (reached, unreached) = order.split_at_mut(clusters.sizes.iter().sum());
    let members: Vec<&[Local]> = members.chunk_by(|a, b| region_of[a.index()] == region_of[b.index()]).collect();
    let sizes = members.iter().map(|members| members.iter().map(|cluster| clusters.sizes[cluster.index()]).sum());
    let mut jobs: Vec<_> = members.iter().zip(pieces(reached, sizes)).collect();
    let is_whole = jobs.len() == 1;
    let run = jobs.len().div_ceil(workers.count()).max(1);
    workers.map(jobs.chunks_mut(run), |jobs| {
        let mut front = Front::new(graph);
        for (members, order) in jobs {
            let region = &region_of[members[0].index()];
            let seeds: Vec<Local> = members.iter().map(|cluster| clusters.seeds[cluster.index()]).collect();
            // A region's neighbours were all reached.
            let inside = |vertex: Local| is_whole || region_of[clusters.labels[vertex.index()].index()] == *region;
            front.cross(&seeds, inside, order);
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

    /// The share of the vertices that have a neighbour in another region, from a sample.
    fn share_on_borders(&self, graph: &Graph) -> f64 {
        let region = |vertex: Local| self.region_of.get(self.clusters.labels[vertex.index()].index());
        let is_on_border = |&vertex: &Local| graph.of(vertex).iter().any(|&other| region(other) != region(vertex));
        let sample: Vec<Local> = scattered(0..graph.len(), SAMPLES, 1).map(|one| Local::new(one.start)).collect();
        sample.iter().copied().filter(is_on_border).count() as f64 / sample.len().max(1) as f64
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
