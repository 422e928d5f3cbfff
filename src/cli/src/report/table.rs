//! The tables that the terminal and the page share.

use lop2::profile::format::Counter;

use super::figure::Figure;
use super::run::{Chain, Loop, Overhead, Run, Totals, code_name, processor_name, ratio};

/// Rows of figures, each with a name.
pub struct Table {
    /// What the names are of.
    pub subject: &'static str,
    pub headings: Vec<String>,
    pub rows: Vec<(String, Vec<Figure>)>,
}

/// A heading, and a loop's figure under it.
pub type Column = (&'static str, fn(&Loop) -> Figure);

pub const CALLS: Column = ("calls", |it| Figure::whole(it.work.calls));
pub const TIME: Column = ("time", |it| Figure::time(it.work.seconds));
pub const SHARE: Column = ("share", |it| Figure::percent(it.share));
pub const PER_CALL: Column = ("per call", |it| Figure::time(it.work.seconds_per_call()));
pub const ELEMENTS: Column = ("elements", |it| Figure::count((it.work.all.elements / it.work.calls).round()));
pub const SET: Column = ("set", |it| Figure::words(&it.kernel.set));
pub const RAN: Column =
    ("ran as", |it| Figure::words(format!("{}, {}", code_name(it.kernel.code), processor_name(it.kernel.processor))));
pub const PATH: Column = ("path", |it| match it.ways() {
    ways if ways.is_empty() => Figure::words("-"),
    ways => Figure::words(ways.join(" or ")),
});
pub const BANDWIDTH: Column = ("GB/s", |it| Figure::bandwidth(it.work.bandwidth()));
pub const FLOOR: Column = ("floor, GB/s", |it| Figure::bandwidth(it.floor));
pub const OF_FLOOR: Column = ("of floor", |it| Figure::percent(it.of_floor()));
pub const MOVED: Column = ("moved per call", |it| Figure::bytes((it.work.all.bytes / it.work.calls).round()));
pub const LOCALITY: Column =
    ("locality", |it| Figure::percent(it.kernel.maps.iter().map(|map| map.locality).reduce(f64::min)));
pub const WAITING: Column = ("waiting", |it| Figure::percent(it.work.wait_share()));
pub const IMBALANCE: Column = ("imbalance", |it| Figure::percent(it.work.imbalance()));
pub const BUSIEST: Column = ("busiest rank", |it| Figure::whole(f64::from(it.work.busiest().0)));
pub const HALOS: Column = ("halos", |it| Figure::bytes(it.work.all.halo_bytes));

impl Table {
    pub fn of_loops(run: &Run, columns: &[Column]) -> Self {
        let row = |it: &Loop| (it.title.clone(), columns.iter().map(|(_, figure)| figure(it)).collect());
        let headings = columns.iter().map(|&(heading, _)| heading.into()).collect();
        Self { subject: "loop", headings, rows: run.loops.iter().map(row).collect() }
    }

    /// All loops together, on each rank that ran any.
    pub fn of_ranks(run: &Run) -> Self {
        let row = |(rank, totals): (&u32, &Totals)| {
            let [busy, waiting] = [totals.busy(), totals.wait_seconds].map(Figure::time);
            let elements = Figure::count(totals.elements);
            let halos = Figure::bytes(totals.halo_bytes);
            (format!("rank {rank}"), vec![busy, waiting, elements, halos, Figure::words(&run.ranks[rank].host)])
        };
        let headings = ["computing", "waiting", "elements run", "halos", "host"].map(String::from).into();
        Self { subject: "rank", headings, rows: run.in_loops.ranks.iter().map(row).collect() }
    }

    pub fn of_chains(run: &Run) -> Self {
        let row = |it: &Chain| {
            let figures = vec![
                Figure::whole(it.loops() as f64),
                Figure::whole(it.work.calls),
                Figure::time(it.work.seconds),
                Figure::time(it.work.seconds_per_call()),
                Figure::bytes((it.work.all.bytes / it.work.calls).round()),
                Figure::bandwidth(it.work.bandwidth()),
                Figure::words(format!("{}, {}", processor_name(it.chain.processor), it.way())),
            ];
            (it.title.clone(), figures)
        };
        let headings = ["loops", "runs", "time", "per run", "moved per run", "GB/s", "ran as"].map(String::from).into();
        Self { subject: "chain", headings, rows: run.chains.iter().map(row).collect() }
    }

    pub fn of_overheads(run: &Run) -> Self {
        let row = |Overhead { title, work, .. }: &Overhead| {
            let bytes = Some(work.all.bytes).filter(|&bytes| bytes > 0.0);
            let of_run = Figure::percent(ratio(work.seconds, run.seconds));
            (title.clone(), vec![Figure::whole(work.calls), Figure::time(work.seconds), of_run, Figure::bytes(bytes)])
        };
        let headings = ["calls", "time", "of run", "copied"].map(String::from).into();
        Self { subject: "set-up and copies", headings, rows: run.overheads.iter().map(row).collect() }
    }

    /// It has no column if nothing was counted.
    pub fn of_counters(run: &Run) -> Self {
        let counters = counted([run]);
        let row = |it: &Loop| {
            let figure = |counter: &&Counter| {
                Figure::count(it.work.all.counters.get(&*counter.name).map(|counted| counted.value(counter.is_rate)))
            };
            (it.title.clone(), counters.iter().map(figure).collect())
        };
        let headings = counters.iter().map(|counter| counter.name.clone()).collect();
        Self { subject: "loop", headings, rows: run.loops.iter().map(row).collect() }
    }
}

/// One counter of each name that has figures in any of the runs.
pub fn counted<'a, 'b: 'a>(runs: impl IntoIterator<Item = &'a Run<'b>>) -> Vec<&'b Counter> {
    let mut counters: Vec<&Counter> = Vec::new();
    for (run, counter) in runs.into_iter().flat_map(|run| run.profile.counters.iter().map(move |it| (run, it))) {
        if run.in_loops.all.counters.contains_key(&*counter.name) && counters.iter().all(|it| it.name != counter.name) {
            counters.push(counter);
        }
    }
    counters
}
