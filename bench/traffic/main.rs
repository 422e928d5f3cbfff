//! Counts what each rank sends to fill the ghosts of a cubed sphere, with threads as ranks, and checks the ghosts.
//!
//! It prints a line of JSON for each count of ranks. `bench/commands/traffic.py` makes the table.

use std::f64::consts::FRAC_PI_4;

use lop2::base::{Access, Options, Result, Target};
use lop2::comm::{Comm, ThreadComm};
use lop2::grid::{Point, Region};
use lop2::operator::{Field, Operator, Selection};
use lop2::runtime::Runtime;
use lop2::store::{Contents, blocks, declare, fetch};
use lop2::task::{HeldOperator, Wait};

const SIDE: i64 = 90;
const REACH: i64 = 3;
const COMPONENTS: usize = 4;
const DONORS: i64 = 6;
const RANKS: [usize; 8] = [1, 2, 3, 6, 12, 24, 48, 96];

fn panels(past_j: i64, past_i: i64) -> Result<Region> {
    Region::of_ranges(&[[0, 6, 1], [-past_j, SIDE + past_j, 1], [-past_i, SIDE + past_i, 1]])
}

/// The cells that a ghost is interpolated from, as in `c-apps/cubed_sphere`. Corners continue the ghosts past i.
fn donors([panel, j, i, _]: Point) -> impl Iterator<Item = Point> {
    let is_past_i = !(0..SIDE).contains(&i);
    let (across, along) = if is_past_i { (i, j) } else { (j, i) };
    let next = (panel + if is_past_i { 1 } else { 2 }) % 3 + if across < 0 { 3 } else { 0 };
    let depth = if across < 0 { -1 - across } else { across - SIDE };
    let line = if panel < 3 { SIDE - 1 - depth } else { depth };
    let spacing = 2.0 * FRAC_PI_4 / SIDE as f64;
    let on_cube = |index: i64| ((index as f64 + 0.5) * spacing - FRAC_PI_4).tan();
    let at = ((on_cube(along) / on_cube(across).abs()).atan() + FRAC_PI_4) / spacing - 0.5;
    let first = (at as i64 - 2).clamp(0, SIDE - DONORS);
    (first..first + DONORS).map(move |at| if is_past_i { [next, line, at, 0] } else { [next, at, line, 0] })
}

/// Whole numbers, so that sums are exact.
fn value([panel, j, i, _]: Point) -> f64 {
    (panel * 1_000_000 + j * 1000 + i) as f64
}

/// One rank's messages and bytes: for the ghosts that a cross reads, and for the cross's own halo.
fn traffic(comm: Box<dyn Comm>) -> Result<[[u64; 2]; 2]> {
    let mut runtime = Runtime::new(comm, Options::default(), Target::Sequential)?;
    let data = panels(0, 0)?;
    let full = panels(REACH, REACH)?;
    let block = blocks::declare(&mut runtime.store, "sphere", data.clone(), full.clone(), None)?;
    let offsets: Vec<Point> = (-REACH..=REACH).flat_map(|away| [[0, away, 0, 0], [0, 0, away, 0]]).collect();
    let cross = blocks::declare_stencil(&mut runtime.store, "cross", (&block, &block), &offsets, Access::Read)?;
    let space = &block.points;
    let shape = declare::shape(&runtime.store.flags, COMPONENTS, size_of::<f64>(), "double")?;
    let mine: Vec<Point> = space.declared.mine().map(|number| full.at(number)).collect();
    let mut values: Vec<_> = mine.iter().map(|&point| [value(point); COMPONENTS]).collect();

    let mut operator = Operator::new("fill", Field { space: space.clone(), dim: COMPONENTS });
    let ghosts = Selection::Points(full.difference(&data));
    operator.add_rows(0, &ghosts, |site, row| donors(site.point).try_for_each(|donor| row.add(&donor, 1.0)))?;
    operator.serve(runtime.store.grids.stencil(&runtime.store.mesh, cross)?)?;
    let q =
        declare::dat(&mut runtime.store, "q", space.set, shape.clone(), Contents::Copy(bytemuck::cast_slice(&values)))?;
    runtime.apply(&HeldOperator::new(operator), &[q], 0.0, Wait::No)?;

    fetch::dat(&mut runtime.store, q, bytemuck::cast_slice_mut(&mut values))?;
    let filled = panels(REACH, 0)?.union(&panels(0, REACH)?).difference(&data);
    for (&point, found) in mine.iter().zip(values) {
        let expected = if filled.contains(&point) { donors(point).map(value).sum() } else { value(point) };
        assert_eq!(found, [expected; COMPONENTS], "at {point:?}");
    }
    let timings = runtime.context.events.timings();
    let sent = timings.lines.iter().flat_map(|line| &line.timing.halos);
    let links = runtime.store.distribution.halo(space.set).map_or(&[][..], |halo| &halo.forest.roots);
    Ok([
        sent.fold([0; 2], |sum, halo| [sum[0] + halo.messages, sum[1] + halo.bytes]),
        [links.len(), links.iter().map(|(_, rows)| rows.len() * shape.row_bytes()).sum()].map(|it| it as u64),
    ])
}

fn main() -> Result<()> {
    for ranks in RANKS {
        let each = ThreadComm::run(ranks, traffic).into_iter().collect::<Result<Vec<_>>>()?;
        let summary = |kind: usize| {
            let [messages, bytes] = [0, 1].map(|what| each.iter().map(move |counts| counts[kind][what]));
            serde_json::json!({
                "most_messages": messages.max(),
                "most_bytes": bytes.clone().max(),
                "mean_bytes": bytes.sum::<u64>() / ranks as u64,
            })
        };
        println!("{}", serde_json::json!({ "ranks": ranks, "pruned": summary(0), "halo": summary(1) }));
    }
    Ok(())
}
