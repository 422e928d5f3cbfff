//! Partitioning by ParMETIS, PT-Scotch or KaHIP, on graphs made fit for them.

use super::graph::Graph;
use super::points::Points;
use super::shares::rank_by_fraction;
use crate::base::{Error, Global, Rank, Result, ensure};
use crate::comm::Comm;
use crate::forest::{Blocks, Forest};
use crate::mesh::layout::{Rows, RowsMut};
use crate::sys::partitioners::{GraphLibrary, Kahip, MpiHandle, Numbers, Parmetis, Scotch, SpreadGraph, Width};

/// The libraries leave parts empty, or fail, with fewer vertices than this for each rank.
const FEWEST_PER_RANK: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Parmetis,
    Scotch,
    Kahip,
}

/// Looks for each library, as `op_partition` would. Each name comes with the library's file, or with what to install.
pub fn libraries() -> [(&'static str, Result<String>); 3] {
    Library::ALL.map(|library| (library.name(), library.load().map(|loaded| loaded.path())))
}

impl Library {
    pub const ALL: [Self; 3] = [Self::Parmetis, Self::Scotch, Self::Kahip];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parmetis => "PARMETIS",
            Self::Scotch => "PTSCOTCH",
            Self::Kahip => "KAHIP",
        }
    }

    fn load(self) -> Result<Box<dyn GraphLibrary>> {
        Ok(match self {
            Self::Parmetis => Box::new(Parmetis::load()?),
            Self::Scotch => Box::new(Scotch::load()?),
            Self::Kahip => Box::new(Kahip::load()?),
        })
    }

    /// Collective. The part of each owned vertex; `None` if the graph is too small for a library. With `points`, the
    /// library is ParMETIS.
    pub(crate) fn split_graph(
        self,
        comm: &dyn Comm,
        graph: impl Fn() -> Graph,
        points: Option<&Points<'_>>,
        shares: &[f64],
    ) -> Result<Option<Vec<Rank>>> {
        match points {
            None => {
                let (mpi, library) = connect(comm, || self.load())?;
                through(comm, graph(), library.width(), shares, |_, graph| library.partition(mpi, graph, shares))
            }
            Some(points) => {
                let (mpi, library) = connect(comm, Parmetis::load)?;
                through(comm, graph(), library.width(), shares, |spread, graph| {
                    library.split_graph(mpi, graph, Some((&spread.points(comm, points), points.dim())), shares)
                })
            }
        }
    }
}

/// Collective. Has ParMETIS split points into equal parts; `None` if they are too few.
pub(crate) fn split_points(comm: &dyn Comm, points: &Points<'_>, shares: &[f64]) -> Result<Option<Vec<Rank>>> {
    let (mpi, library) = connect(comm, Parmetis::load)?;
    let Some(spread) = Spread::new(comm, vec![true; points.count()]) else { return Ok(None) };
    let blocks = spread.block_starts(comm, library.width())?;
    let parts = comm.agree(library.split_points(mpi, blocks, &spread.points(comm, points), points.dim()))?;
    Ok(Some(spread.bring_back(comm, parts, shares)))
}

/// Collective. Every rank has the library, or none does.
fn connect<T>(comm: &dyn Comm, load: impl FnOnce() -> Result<T>) -> Result<(MpiHandle, T)> {
    let mpi = comm.raw().ok_or_else(|| Error::new("these ranks are not MPI's"));
    comm.agree(mpi.and_then(|mpi| Ok((mpi, load()?))))
}

fn through(
    comm: &dyn Comm,
    graph: Graph,
    width: Width,
    shares: &[f64],
    split: impl FnOnce(&Spread, SpreadGraph) -> Result<Vec<Rank>>,
) -> Result<Option<Vec<Rank>>> {
    let connected = graph.vertices().map(|vertex| !graph.neighbours(vertex).is_empty()).collect();
    let Some(spread) = Spread::new(comm, connected) else { return Ok(None) };
    let graph = spread.graph(comm, graph);
    let blocks = spread.block_starts(comm, width)?;
    let arcs = comm.sum(graph.all_neighbours().len());
    ensure!(arcs <= width.limit(), "its 32-bit integers cannot count {arcs} neighbours");
    let starts = width.integers(graph.starts().iter().map(|&start| start as u64));
    let neighbours = width.integers(graph.all_neighbours().iter().map(|neighbour| graph.global(neighbour.vertex).0));
    drop(graph);
    let parts = comm.agree(split(&spread, SpreadGraph { blocks, starts, neighbours }))?;
    Ok(Some(spread.bring_back(comm, parts, shares)))
}

/// The vertices that a library gets, and their ranks. Isolated ones are left out, and no rank is left short.
struct Spread {
    /// For each owned vertex.
    is_given: Vec<bool>,
    /// The numbering of the given vertices, on the ranks that own them.
    given: Blocks,
    /// The same numbering in even blocks, and the way there, unless all vertices can stay as they are.
    moved: Option<(Blocks, Forest)>,
}

impl Spread {
    fn new(comm: &dyn Comm, is_given: Vec<bool>) -> Option<Self> {
        let given = Blocks::new(comm, is_given.iter().filter(|&&given| given).count());
        let total = given.total();
        let ranks = comm.size() as u64;
        let mine = given.owned();
        if total < FEWEST_PER_RANK * ranks {
            return None;
        }
        let unfit = mine < is_given.len() || (mine as u64) < total / ranks / 2;
        let moved = (comm.sum(unfit.into()) > 0).then(|| {
            let even =
                Blocks::new(comm, (total / ranks + u64::from(u64::from(comm.rank().0) < total % ranks)) as usize);
            let forest = Forest::of_rows(comm, &even, given.mine().map(Global));
            (even, forest)
        });
        Some(Self { is_given, given, moved })
    }

    fn block_starts(&self, comm: &dyn Comm, width: Width) -> Result<Numbers> {
        let blocks = self.moved.as_ref().map_or(&self.given, |(even, _)| even);
        ensure!(blocks.total() <= width.limit(), "its 32-bit integers cannot count {} elements", blocks.total());
        Ok(width.integers(comm.ranks().map(|rank| blocks.of(rank).start).chain([blocks.total()])))
    }

    fn graph(&self, comm: &dyn Comm, graph: Graph) -> Graph {
        let Some((even, _)) = &self.moved else { return graph };
        let mut next = self.given.mine().map(Global);
        let numbers = self.is_given.iter().map(|&given| given.then(|| next.next()).flatten().unwrap_or_default());
        let numbers = graph.ghosts.extended(comm, numbers.collect());
        Graph::new(comm, even.clone(), vec![1; even.owned()], &graph.renamed(&numbers))
    }

    fn points(&self, comm: &dyn Comm, points: &Points<'_>) -> Vec<[f64; 3]> {
        let given: Vec<_> = (0..points.count()).filter(|&row| self.is_given[row]).map(|row| points.get(row)).collect();
        let Some((even, forest)) = &self.moved else { return given };
        let mut moved = vec![[0.0; 3]; even.owned()];
        forest.push(comm, Rows::new(&given, 1), RowsMut::new(&mut moved, 1));
        moved
    }

    /// Vertices that were left out are dealt to the ranks by their shares.
    fn bring_back(self, comm: &dyn Comm, parts: Vec<Rank>, shares: &[f64]) -> Vec<Rank> {
        let Some((_, forest)) = &self.moved else { return parts };
        let mut parts = forest.pulled(comm, Rows::new(&parts, 1)).into_iter();
        let others = Blocks::new(comm, self.is_given.len() - parts.len());
        let rank_at = rank_by_fraction(shares);
        let mut dealt = others.mine().map(|other| rank_at(other as f64 / others.total() as f64));
        self.is_given.iter().filter_map(|&given| if given { parts.next() } else { dealt.next() }).collect()
    }
}
