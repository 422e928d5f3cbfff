//! Random operators on ranks as threads, against plain loops. `ffi-tests/operators.cpp` does the same through C++.

mod costs;
mod pruning;

use std::rc::Rc;
use std::sync::Arc;

use proptest::prelude::*;

use crate::base::{Access, Options, Target};
use crate::base::{DatId, Result};
use crate::comm::ThreadComm;
use crate::grid::{Block, Fold, Point, Region, Stencil, moved};
use crate::operator::{Costs, Operator};
use crate::operator::{Field, Formula, RowWriter, Selection, Site, multiply_out};
use crate::partition::Request;
use crate::runtime::Runtime;
use crate::store::{Contents, Place, blocks, declare, distribute, fetch};
use crate::task::{Arg, DatArg, HeldOperator, Loop, Wait};
use crate::testing::seeded;

fn rectangle([j, i]: [[i64; 2]; 2]) -> Region {
    Region::of_ranges(&[[j[0], j[1], 1], [i[0], i[1], 1]]).unwrap()
}

fn square(from: i64, to: i64) -> Region {
    rectangle([[from, to]; 2])
}

fn noise(number: u64, component: usize) -> f64 {
    (xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), component as u64) % 2001) as f64 / 999.0 - 1.0
}

/// One rank, with a block.
struct Rig {
    runtime: Runtime,
    block: Arc<Block>,
    dim: usize,
}

impl Rig {
    /// What each of these ranks, with so many threads, makes of `body`.
    fn run<T: Send>(
        (ranks, threads): (usize, usize),
        (data, full, dim): (&Region, &Region, usize),
        body: impl Fn(&mut Self) -> T + Sync,
    ) -> Vec<T> {
        ThreadComm::run(ranks, |comm| {
            let options = Options { threads: Some(threads), renumber: Some(true), ..Options::default() };
            let mut runtime = Runtime::new(comm, options, Target::Threads).unwrap();
            let block = blocks::declare(&mut runtime.store, "grid", data.clone(), full.clone(), None).unwrap();
            body(&mut Self { runtime, block, dim })
        })
    }

    fn field(&self) -> Field {
        Field { space: Arc::clone(&self.block.points), dim: self.dim }
    }

    fn operator(&self) -> HeldOperator {
        HeldOperator::new(Operator::new("test", self.field()))
    }

    fn noise<T: crate::operator::host::Real>(&mut self) -> DatId {
        let space = &self.block.points;
        let dim = self.dim;
        let rows = space.declared.mine().flat_map(|number| (0..dim).map(move |at| T::rounded(noise(number, at))));
        let shape = declare::shape(&self.runtime.store.flags, dim, size_of::<T>(), "real").unwrap();
        let values: Vec<T> = rows.collect();
        declare::dat(&mut self.runtime.store, "y", space.set, shape, Contents::Copy(bytemuck::cast_slice(&values)))
            .unwrap()
    }

    fn fetch<T: crate::operator::host::Real>(&mut self, dat: DatId) -> Vec<f64> {
        let total = self.block.points.declared.total();
        let mut values = vec![T::rounded(0.0); total as usize * self.dim];
        fetch::range(&mut self.runtime.store, dat, 0..total, bytemuck::cast_slice_mut(&mut values)).unwrap();
        values.into_iter().map(Into::into).collect()
    }

    fn serve_cross(&mut self, operator: &mut HeldOperator) {
        let offsets = [[-1, 0, 0, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 1, 0, 0]];
        let cross = blocks::declare_stencil(
            &mut self.runtime.store,
            "cross",
            (&self.block, &self.block),
            &offsets,
            Access::Read,
        )
        .unwrap();
        operator.edit().serve(self.runtime.store.grids.stencil(&self.runtime.store.mesh, cross).unwrap()).unwrap();
    }
}

/// A piece with wrapped offsets, stated in one of several ways; or values, if it has no terms.
#[derive(Clone, Debug)]
struct Stated {
    ranges: [[i64; 3]; 2],
    terms: Vec<([i64; 2], f64)>,
    input: usize,
    way: Way,
    is_mixed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Formula,
    Rows,
    /// Each rank lists every element, or only some of them, which others own.
    List {
        is_whole: bool,
    },
}

fn pieces() -> impl Strategy<Value = Vec<Stated>> {
    let range =
        (-2..4i64, 1..12i64, prop_oneof![3 => Just(1), 1 => 2..4i64]).prop_map(|(from, to, step)| [from, to, step]);
    let terms = prop::collection::vec((prop::array::uniform2(-3..4i64), -1.0..1.0), 0..4);
    let way = prop_oneof![2 => Just(Way::Formula), 1 => Just(Way::Rows), 1 => any::<bool>().prop_map(|is_whole| Way::List { is_whole })];
    let piece = (prop::array::uniform2(range), terms, 0..2usize, way, prop::bool::weighted(0.2));
    prop::collection::vec(
        piece.prop_map(|(ranges, terms, input, way, is_mixed)| Stated { ranges, terms, input, way, is_mixed }),
        1..5,
    )
}

impl Stated {
    fn region(&self, full: &Region) -> Region {
        Region::of_ranges(&self.ranges).unwrap().intersection(full)
    }

    fn matrix(&self, dim: usize) -> Vec<f64> {
        let entry = |at: usize| if self.is_mixed { noise(0, at) } else { f64::from(at.is_multiple_of(dim + 1)) };
        (0..dim * dim).map(entry).collect()
    }

    fn reads(&self, point: &Point, side: i64) -> impl Iterator<Item = (Point, f64)> {
        self.terms
            .iter()
            .map(move |&([j, i], weight)| (moved(point, &[j, i, 0, 0]).map(|at| at.rem_euclid(side)), weight))
    }

    fn add_to(&self, operator: &mut Operator, rig: &Rig, side: i64) -> Result<()> {
        let full = &rig.block.points.points;
        let comm = rig.runtime.store.comm();
        let selection = match (self.way, self.region(full)) {
            (Way::List { is_whole }, region) => {
                let numbers = region.points().filter_map(|point| full.number_of(&point));
                let mine = numbers.filter(|&number| is_whole || number as usize % comm.size() == comm.rank().index());
                Selection::list(mine.map(|number| number as i64))
            }
            (_, region) => Selection::Points(region),
        };
        let piece = if self.terms.is_empty() {
            operator.add_values_in_time(&selection, Rc::new(|site, time, y| y.fill(time + site.element as f64)))?
        } else if self.way == Way::Rows {
            operator.add_rows(self.input, &selection, |site, row| {
                self.reads(&site.point, side).try_for_each(|(point, weight)| row.add(&point, weight))
            })?
        } else {
            let (offsets, weights): (Vec<Point>, Vec<f64>) =
                self.terms.iter().map(|&([j, i], it)| ([j, i, 0, 0], it)).unzip();
            let piece = operator.add_formula(self.input, &selection, Formula::weighing(&offsets, &weights)?)?;
            (0..2).try_for_each(|axis| operator.fold(piece, axis, Fold::Wrap)).map(|()| piece)?
        };
        if self.is_mixed { operator.mix(piece, &self.matrix(rig.dim)) } else { Ok(()) }
    }
}

/// One application, in plain loops. Input 1 is `other`, or else y.
fn by_hand(
    pieces: &[Stated],
    (full, side, dim): (&Region, i64, usize),
    y: &[f64],
    other: Option<&[f64]>,
    time: f64,
) -> Vec<f64> {
    let mut sums: Vec<Option<f64>> = vec![None; y.len()];
    for piece in pieces {
        let x = other.filter(|_| piece.input == 1).unwrap_or(y);
        let matrix = piece.matrix(dim);
        for point in piece.region(full).points() {
            let row = full.number_of(&point).unwrap() as usize;
            let read = |component: usize| match piece.terms.len() {
                0 => time + row as f64,
                _ => piece
                    .reads(&point, side)
                    .map(|(at, it)| it * x[full.number_of(&at).unwrap() as usize * dim + component])
                    .sum(),
            };
            for component in 0..dim {
                let mixed: f64 = (0..dim).map(|at| matrix[component * dim + at] * read(at)).sum();
                *sums[row * dim + component].get_or_insert(0.0) += mixed;
            }
        }
    }
    sums.iter().zip(y).map(|(sum, old)| sum.unwrap_or(*old)).collect()
}

fn are_close(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let scale = expected.iter().fold(1.0, |most: f64, value| most.max(value.abs()));
    found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * scale)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_number_of_ranks_gives_the_same_bits_as_one(
        pieces in pieces(),
        side in prop_oneof![1..3i64, 6..10i64],
        dim in prop_oneof![1..6usize, Just(17)],
        ranks in prop::sample::select(&[2, 3, 5][..]),
        has_corners: bool,
    ) {
        let arms = rectangle([[-2, side + 2], [0, side]]).union(&rectangle([[0, side], [-2, side + 2]]));
        let data = square(0, side);
        let full = if has_corners { square(-2, side + 2) } else { arms };
        let run = |ranks| Rig::run((ranks, 1), (&data, &full, dim), |rig| {
            let mut operator = rig.operator();
            operator.edit().add_input(rig.field()).unwrap();
            for piece in pieces.iter() { piece.add_to(operator.edit(), rig, side).unwrap(); }
            let steps = [operator.definition(); 2];
            let squared = HeldOperator::new(multiply_out(rig.runtime.store.comm(), "squared", &steps).unwrap());
            let y = rig.noise::<f64>();
            let x = rig.noise::<f64>();
            rig.runtime.apply(&operator, &[y, x], 1.0, Wait::Yes).unwrap();
            rig.runtime.apply(&operator, &[y, y], 2.0, Wait::No).unwrap();
            // Declaring a map takes the rows home, and nothing may take them from their boxes afterwards.
            rig.serve_cross(&mut rig.operator());
            let set = Some(rig.block.points.set);
            distribute::partition(&mut rig.runtime.store, &Request { library: "RANDOM", set, ..Request::default() }).unwrap();
            rig.runtime.apply(&operator, &[y, x], 3.0, Wait::No).unwrap();
            let z = rig.noise::<f64>();
            let floats = [rig.noise::<f32>(), rig.noise::<f32>()];
            rig.runtime.apply(&squared, &[z, x], 1.0, Wait::Yes).unwrap();
            rig.runtime.apply(&operator, &floats, 1.0, Wait::No).unwrap();
            [rig.fetch::<f64>(y), rig.fetch::<f64>(z), rig.fetch::<f32>(floats[0])].map(bytemuck::cast_vec::<_, u64>)
        }).swap_remove(0);

        let x: Vec<f64> = (0..full.size()).flat_map(|number| (0..dim).map(move |at| noise(number, at))).collect();
        let step = |y: &[f64], other, time| by_hand(&pieces, (&full, side, dim), y, other, time);
        let once = step(&x, Some(&x), 1.0);
        let alone = run(1);
        prop_assert!(are_close(bytemuck::cast_slice(&alone[0]), &step(&step(&once, None, 2.0), Some(&x), 3.0), 1e-13));
        prop_assert!(are_close(bytemuck::cast_slice(&alone[1]), &step(&once, Some(&x), 1.0), 1e-13));
        prop_assert!(are_close(bytemuck::cast_slice(&alone[2]), &once, 1e-5));
        prop_assert!(run(ranks) == alone);
    }
}

#[test]
fn threads_share_large_parts_and_change_no_bit() {
    let side = 90;
    let full = square(-2, 92);
    let piece = |way, step| Stated {
        ranges: [[-2, 92, 1], [-2, 92, step]],
        terms: vec![([1, 0], 0.3), ([0, -2], 0.7)],
        input: 0,
        way,
        is_mixed: false,
    };
    let pieces = [piece(Way::Formula, 1), piece(Way::Rows, 3)];
    for pieces in [&pieces[..1], &pieces[..]] {
        let [alone, shared] = [(1, 1), (2, 3)].map(|team| {
            Rig::run(team, (&square(0, side), &full, 2), |rig| {
                let mut operator = rig.operator();
                let y = rig.noise::<f64>();
                for piece in pieces.iter() {
                    piece.add_to(operator.edit(), rig, side).unwrap();
                }
                let before = rig.fetch::<f64>(y);
                rig.runtime.apply(&operator, &[y], 0.0, Wait::No).unwrap();
                (before, rig.fetch::<f64>(y))
            })
            .swap_remove(0)
        });
        assert!(alone == shared && are_close(&alone.1, &by_hand(pieces, (&full, side, 2), &alone.0, None, 0.0), 1e-14));
    }
}

/// Each of four ranks' costs for periodic ghosts two deep.
fn periodic_costs(side: i64, is_pruned: bool) -> Vec<Costs> {
    let data = square(0, side);
    let full = square(-2, side + 2);
    Rig::run((4, 1), (&data, &full, 3), |rig| {
        let mut operator = rig.operator();
        let ghosts = Selection::Points(full.difference(&data));
        operator.edit().add_formula(0, &ghosts, Formula::folding(Fold::Wrap)).unwrap();
        if is_pruned {
            rig.serve_cross(&mut operator);
        }
        rig.runtime.build_operator(&operator).unwrap()
    })
}

#[test]
fn structured_pieces_store_nothing_for_each_row() {
    for (small, large) in periodic_costs(16, false).into_iter().zip(periodic_costs(128, false)) {
        assert_eq!((large.rows, large.matrix_free_rows), (2 * 2 * 64 + 4, large.rows));
        assert_eq!(small.stored_bytes, large.stored_bytes);
    }
}

#[test]
fn unread_ghosts_are_neither_computed_nor_sent() {
    for (whole, pruned) in periodic_costs(16, false).into_iter().zip(periodic_costs(16, true)) {
        assert_eq!((whole.rows, whole.messages, whole.values_sent), (36, 3, 3 * 36));
        assert_eq!((pruned.rows, pruned.pruned_rows, pruned.messages, pruned.values_sent), (16, 20, 2, 3 * 16));
    }
}

#[test]
fn ghosts_that_kept_ghosts_read_are_kept() {
    let data = square(0, 6);
    let full = square(-1, 7);
    let outcomes = Rig::run((3, 1), (&data, &full, 1), |rig| {
        let mut operator = rig.operator();
        let y = rig.noise::<f64>();
        // The left edge reads one corner, which reads the opposite one, which reads data.
        let read = |point: Point| match point {
            [-1, -1, ..] => [6, 6, 0, 0],
            [0..6, -1, ..] => [-1, -1, 0, 0],
            _ => [2, 2, 0, 0],
        };
        let ghosts = Selection::Points(full.difference(&data));
        operator.edit().add_rows(0, &ghosts, |site, row| row.add(&read(site.point), 1.0)).unwrap();
        rig.serve_cross(&mut operator);
        for _ in 0..3 {
            rig.runtime.apply(&operator, &[y], 0.0, Wait::No).unwrap();
        }
        (rig.runtime.build_operator(&operator).unwrap().pruned_rows, rig.fetch::<f64>(y))
    });
    let number = |j, i| full.number_of(&[j, i, 0, 0]).unwrap();
    assert_eq!(outcomes.iter().map(|(pruned, _)| pruned).sum::<usize>(), 2);
    assert_eq!(outcomes[0].1[number(3, -1) as usize], noise(number(2, 2), 0));
    assert_eq!(outcomes[0].1[number(-1, 6) as usize], noise(number(-1, 6), 0));
}

#[test]
fn a_halo_goes_stale_only_if_its_rows_are_written() {
    let data = square(0, 6);
    let full = square(-1, 7);
    Rig::run((2, 1), (&data, &full, 1), |rig| {
        let mut operator = rig.operator();
        let y = rig.noise::<f64>();
        rig.serve_cross(&mut operator);
        for (region, is_stale) in [(full.difference(&data), false), (data.clone(), true)] {
            operator.edit().add_zero(&Selection::Points(region)).unwrap();
            rig.runtime.apply(&operator, &[y], 0.0, Wait::No).unwrap();
            assert_eq!(rig.runtime.store.mesh[y].stale_halo, is_stale);
        }
        // Stencils that only read need no exec halo, but their rows beside the cut must wait for the other.
        let [interior, points] =
            [&rig.block.interior, &rig.block.points].map(|space| rig.runtime.store.mesh[space.set].sizes);
        assert_eq!((interior.core, interior.owned, interior.exec, points.nonexec), (12, 18, 0, 6));
    });
}
