//! Shrinks a graph to a few compact clusters, which all grow at once from seeds.
//!
//! Each worker labels one range of the vertices, and offers its labels to their neighbours by outbox. So nothing is locked,
//! and ties fall the same way in every run.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::groups::{Groups, Pair};
use super::locality::scattered;
use super::workers::Workers;
use crate::base::Local;
use crate::sys::huge;

/// The label of a vertex that no seed leads to.
pub const UNREACHED: Local = Local(u32::MAX);
/// Vertices make their offers this many at a time.
const BATCH: usize = 64;
/// A round seldom has more than one in this many of all offers. Lists that grew would make workers wait for the allocator.
const FEWEST_ROUNDS: usize = 16;

pub struct Clusters {
    pub labels: Vec<Local>,
    /// Each cluster's first vertex, which leads to all its others without leaving it.
    pub seeds: Vec<Local>,
    /// How many vertices each has.
    pub sizes: Vec<usize>,
    /// Which clusters touch.
    pub graph: Graph,
}

/// For each worker, offers: pairs of one of its vertices and a label.
type Outbox = Vec<Vec<Pair>>;

impl Clusters {
    pub fn grow(workers: Workers<'_>, graph: &Graph, count: usize) -> Self {
        let seeds: Vec<Local> = scattered(0..graph.len(), count, 1).map(|seed| Local::new(seed.start)).collect();
        let span = graph.len().div_ceil(workers.count()).max(1);
        let mut labels = huge::zeros::<Local>(graph.len());
        let mut growers = workers.map(labels.chunks_mut(span).enumerate(), |(worker, labels)| {
            labels.fill(UNREACHED);
            let sizes = vec![0; seeds.len()];
            Grower { worker, span: span as u32, labels, sizes, borders: FxHashSet::default(), fresh: Vec::new() }
        });

        let capacity = graph.total() / FEWEST_ROUNDS / workers.count().pow(2);
        let empty_outbox = || (0..workers.count()).map(|_| Vec::with_capacity(capacity)).collect();
        let [mut sent, mut sending]: [Vec<Outbox>; 2] =
            [(); 2].map(|()| growers.iter().map(|_| empty_outbox()).collect());
        for (label, &seed) in seeds.iter().enumerate() {
            sent[0][seed.index() / span].push([seed, Local::new(label)]);
        }
        while let offers @ 1.. = sent.iter().flatten().map(Vec::len).sum() {
            workers.for_rows(offers).map(growers.iter_mut().zip(&mut sending), |(grower, outbox)| {
                grower.accept(&sent);
                grower.offer(graph, outbox);
            });
            std::mem::swap(&mut sent, &mut sending);
        }

        let sizes = (0..seeds.len()).map(|cluster| growers.iter().map(|grower| grower.sizes[cluster]).sum()).collect();
        let borders: FxHashSet<Pair> = growers.into_iter().flat_map(|grower| grower.borders).collect();
        let mut links: Vec<Pair> = borders.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]).collect();
        links.sort_unstable();
        let alone = workers.for_rows(0);
        let graph = Groups::new(alone, links.len(), seeds.len(), &|some, pairs| pairs.extend(&links[some]));
        Self { labels, seeds, sizes, graph }
    }
}

/// One worker's part.
#[repr(align(128))]
struct Grower<'a> {
    worker: usize,
    /// The vertices that a worker has.
    span: u32,
    labels: &'a mut [Local],
    /// How many of them each cluster has.
    sizes: Vec<usize>,
    /// Clusters that were seen to touch, the lower first.
    borders: FxHashSet<Pair>,
    /// The vertices that were labelled in this round.
    fresh: Vec<Local>,
}

impl Grower<'_> {
    fn first(&self) -> usize {
        self.worker * self.span as usize
    }

    /// Gives each unlabelled vertex the first label that it is offered.
    fn accept(&mut self, sent: &[Outbox]) {
        let first = self.first();
        let mut len = 0;
        for offers in sent.iter().map(|outbox| &outbox[self.worker]) {
            self.fresh.resize(len + offers.len(), UNREACHED);
            for &[vertex, offered] in offers {
                let label = &mut self.labels[vertex.index() - first];
                let is_fresh = *label == UNREACHED;
                *label = std::hint::select_unpredictable(is_fresh, offered, *label);
                self.fresh[len] = vertex;
                len += usize::from(is_fresh);
                if *label != offered {
                    self.borders.insert([offered.min(*label), offered.max(*label)]);
                }
            }
        }
        self.fresh.truncate(len);
    }

    fn offer(&mut self, graph: &Graph, outbox: &mut Outbox) {
        let first = self.first();
        for offers in outbox.iter_mut() {
            offers.clear();
        }
        for batch in self.fresh.chunks(BATCH) {
            graph.prefetch(batch);
            for &vertex in batch {
                let label = self.labels[vertex.index() - first];
                self.sizes[label.index()] += 1;
                for &neighbour in graph.of(vertex) {
                    outbox[(neighbour.0 / self.span) as usize].push([neighbour, label]);
                }
            }
        }
    }
}
