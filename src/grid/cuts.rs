//! Cuts space into a box for each rank, by recursive bisection. Every rank works out the same cuts without a message.

use std::ops::Range;

use super::{Cuboid, Point, Region};
use crate::base::Rank;

/// What a point on a cut costs, in points of work: it is packed, sent and unpacked, in both directions.
const COST_OF_A_FACE: f64 = 4.0;

#[derive(Debug)]
enum Node {
    Owner(Rank),
    Cut { axis: usize, at: i64, sides: Box<[Node; 2]> },
}

/// Which rank owns each point. The outermost boxes have no end, so ghosts go with the data beside them.
#[derive(Debug)]
pub struct Cuts(Node);

struct Cutter<'a> {
    /// For each axis, whether stencils are likely to reach along it.
    is_coupled: Vec<bool>,
    /// For each rank and one more, the shares of all before it.
    shares_before: &'a [f64],
}

struct Candidate {
    axis: usize,
    at: i64,
    first_above: usize,
    cost: f64,
}

fn sides_of(window: &Cuboid, axis: usize, at: i64) -> [Option<Cuboid>; 2] {
    window.0[axis].split(at).map(|span| span.map(|span| window.with(axis, span)))
}

fn halves(data: &Region, axis: usize, at: i64) -> [Region; 2] {
    sides_of(&Cuboid::EVERYWHERE, axis, at)
        .map(|side| side.map_or(Region::empty(data.axes()), |side| data.within(&side)))
}

impl Cutter<'_> {
    fn share(&self, ranks: Range<usize>) -> f64 {
        self.shares_before[ranks.end] - self.shares_before[ranks.start]
    }

    fn node(&self, data: &Region, ranks: Range<usize>) -> Node {
        let hull = data.hull().filter(|_| ranks.len() > 1);
        let candidates = hull.iter().flat_map(|hull| {
            let axes = (0..data.axes()).filter(|&axis| hull.0[axis].count() > 1);
            axes.flat_map(|axis| {
                // The second matches a short axis, such as that of three panels, which does not halve.
                let count = hull.0[axis].count() as usize;
                let belows = [ranks.len() / 2, (ranks.len() * (count / 2) / count).max(1)];
                belows.map(|below| self.candidate(data, hull, axis, &ranks, ranks.start + below))
            })
        });
        match candidates.min_by(|a, b| a.cost.total_cmp(&b.cost)) {
            None => Node::Owner(Rank(ranks.start as u32)),
            Some(Candidate { axis, at, first_above, .. }) => {
                let [below, above] = halves(data, axis, at);
                let sides = [self.node(&below, ranks.start..first_above), self.node(&above, first_above..ranks.end)];
                Node::Cut { axis, at, sides: Box::new(sides) }
            }
        }
    }

    fn candidate(
        &self,
        data: &Region,
        hull: &Cuboid,
        axis: usize,
        ranks: &Range<usize>,
        first_above: usize,
    ) -> Candidate {
        let span = hull.0[axis];
        let size = data.size() as f64;
        let shares = [self.share(ranks.start..first_above), self.share(first_above..ranks.end)];
        let loads = |index: i64| {
            let below = halves(data, axis, span.at(index))[0].size() as f64;
            [below / shares[0], (size - below) / shares[1]]
        };
        let mut low = 1;
        let mut high = span.count() - 1;
        while low < high {
            let middle = low.midpoint(high);
            let [below, above] = loads(middle);
            if below < above { low = middle + 1 } else { high = middle }
        }
        let slowest = |index: i64| loads(index).into_iter().fold(0.0, f64::max);
        let index = if low > 1 && slowest(low - 1) < slowest(low) { low - 1 } else { low };
        let face = if self.is_coupled[axis] { size / span.count() as f64 } else { 0.0 };
        let cost = slowest(index) + COST_OF_A_FACE * face / self.share(ranks.clone());
        Candidate { axis, at: span.at(index), first_above, cost }
    }
}

impl Cuts {
    /// Divides the `data` points among ranks in proportion to their `shares`, with short cuts. An axis that has no ghosts,
    /// while others do, numbers separate panels, and costs nothing to cut.
    pub fn new(data: &Region, full: &Region, shares: &[f64]) -> Self {
        let ends = |region: &Region, axis: usize| region.hull().map(|hull| (hull.0[axis].first(), hull.0[axis].last()));
        let mut is_coupled: Vec<bool> = (0..data.axes()).map(|axis| ends(data, axis) != ends(full, axis)).collect();
        if !is_coupled.contains(&true) {
            is_coupled.fill(true);
        }
        let mut shares_before = vec![0.0];
        for share in shares {
            shares_before.push(shares_before[shares_before.len() - 1] + share);
        }
        Self(Cutter { is_coupled, shares_before: &shares_before }.node(data, 0..shares.len()))
    }

    pub fn owner(&self, point: &Point) -> Rank {
        let mut node = &self.0;
        loop {
            match node {
                Node::Owner(rank) => return *rank,
                Node::Cut { axis, at, sides } => node = &sides[usize::from(point[*axis] >= *at)],
            }
        }
    }

    /// The points of `region` that a rank owns.
    pub fn part(&self, region: &Region, rank: Rank) -> Region {
        fn find(node: &Node, window: Cuboid, rank: Rank) -> Option<Cuboid> {
            match node {
                Node::Owner(owner) => (*owner == rank).then_some(window),
                Node::Cut { axis, at, sides } => {
                    sides.iter().zip(sides_of(&window, *axis, *at)).find_map(|(side, window)| find(side, window?, rank))
                }
            }
        }
        find(&self.0, Cuboid::EVERYWHERE, rank).map_or(Region::empty(region.axes()), |window| region.within(&window))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(data: &[[i64; 3]], full: &[[i64; 3]], shares: &[f64]) -> Vec<Region> {
        let [data, full] = [data, full].map(|ranges| Region::of_ranges(ranges).unwrap());
        let cuts = Cuts::new(&data, &full, shares);
        let ranks = || (0..shares.len() as u32).map(Rank);
        assert_eq!(ranks().map(|rank| cuts.part(&full, rank).size()).sum::<u64>(), full.size());
        assert!(ranks().all(|rank| cuts.part(&full, rank).points().all(|point| cuts.owner(&point) == rank)));
        ranks().map(|rank| cuts.part(&data, rank)).collect()
    }

    #[test]
    fn panels_are_parted_before_they_are_cut() {
        let data = [[0, 6, 1], [0, 24, 1], [0, 24, 1]];
        let full = [[0, 6, 1], [-2, 26, 1], [-2, 26, 1]];
        for (ranks, counts) in [(2, [3, 24, 24]), (3, [2, 24, 24]), (24, [1, 12, 12]), (96, [1, 6, 6])] {
            for part in parts(&data, &full, &vec![1.0; ranks]) {
                assert_eq!([0, 1, 2].map(|axis| part.hull().unwrap().0[axis].count()), counts);
            }
        }
    }

    #[test]
    fn parts_follow_the_shares_and_may_be_empty() {
        let sizes = |points, shares: &[f64]| -> Vec<u64> {
            parts(&[[0, points, 1]], &[[-1, points + 1, 1]], shares).iter().map(Region::size).collect()
        };
        assert_eq!(sizes(60, &[4.0, 1.0, 1.0]), [40, 10, 10]);
        assert_eq!(sizes(2, &[1.0; 5]).iter().filter(|&&size| size == 1).count(), 2);
    }
}
