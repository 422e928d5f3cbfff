//! Several runs, loop by loop. Calls are compared, so the runs need not be equally long.

use std::collections::{BTreeMap, HashSet};

use lop2::profile::format::{Counter, LoopProfile};

use super::figure::{Figure, listed};
use super::run::{Run, Work, most, ratio};
use super::table::{Table, counted};

/// A loop's elements vary with its exec halo, but not by this factor.
const OTHER_MESH: f64 = 1.5;

/// One loop, and its work in each run that has it.
pub struct Row<'a> {
    pub title: String,
    pub works: Vec<Option<Work<'a>>>,
}

impl Row<'_> {
    pub fn seconds_per_call(&self, run: usize) -> Option<f64> {
        self.works[run].as_ref()?.seconds_per_call()
    }

    fn speed_up(&self, run: usize) -> Option<f64> {
        ratio(self.seconds_per_call(0)?, self.seconds_per_call(run)?)
    }

    fn sizes_differ(&self) -> bool {
        let sizes = || self.works.iter().flatten().map(|work| work.all.elements / work.calls);
        most(sizes()) > OTHER_MESH * sizes().fold(f64::INFINITY, f64::min)
    }
}

pub struct Comparison<'a> {
    runs: &'a [Run<'a>],
    /// The first run's slowest first.
    pub rows: Vec<Row<'a>>,
}

impl<'a> Comparison<'a> {
    /// Loops match by name, and by set too if a run has that name on several.
    pub fn new(runs: &'a [Run<'a>]) -> Self {
        let ambiguous: HashSet<&str> = runs.iter().flat_map(names_on_several_sets).collect();
        let mut kernels: BTreeMap<String, Vec<Vec<&LoopProfile>>> = BTreeMap::new();
        for (index, run) in runs.iter().enumerate() {
            for kernel @ LoopProfile { name, set, .. } in run.loops.iter().map(|it| it.kernel) {
                let title = if ambiguous.contains(&**name) { format!("{name} ({set})") } else { name.clone() };
                kernels.entry(title).or_insert_with(|| vec![Vec::new(); runs.len()])[index].push(kernel);
            }
        }
        let work = |kernels: Vec<&'a LoopProfile>| {
            Some(Work::of(kernels.into_iter().flat_map(|kernel| &kernel.launches))).filter(|work| work.calls > 0.0)
        };
        let mut rows: Vec<Row> = kernels
            .into_iter()
            .map(|(title, each)| Row { title, works: each.into_iter().map(work).collect() })
            .collect();
        let first_seconds = |row: &Row| row.works[0].as_ref().map_or(0.0, |work| work.seconds);
        rows.sort_by(|a, b| first_seconds(b).total_cmp(&first_seconds(a)));
        Self { runs, rows }
    }

    /// How much sooner a run would finish the first one's calls of the loops that both have.
    pub fn speed_up(&self, run: usize) -> Option<f64> {
        let both = self.rows.iter().filter_map(|row| Some((row.works[0].as_ref()?, row.seconds_per_call(run)?)));
        let add =
            |(first, other), (work, per_call): (&Work, f64)| (first + work.seconds, other + work.calls * per_call);
        let (first, other) = both.fold((0.0, 0.0), add);
        ratio(first, other)
    }

    /// A sentence for each run but the first.
    pub fn verdicts(&self) -> Vec<String> {
        let first = &self.runs[0].label;
        let verdict = |(index, Run { label, .. }): (usize, &Run)| match self.speed_up(index) {
            Some(ratio @ ..1.0) => {
                format!("The loops of {label} take {} as long as those of {first}.", Figure::times(ratio.recip()))
            }
            Some(ratio) => format!("The loops of {label} run {} as fast as those of {first}.", Figure::times(ratio)),
            None => format!("{label} has no loop in common with {first}."),
        };
        self.runs.iter().enumerate().skip(1).map(verdict).collect()
    }

    pub fn note(&self) -> Option<String> {
        let titles = listed(self.rows.iter().filter(|row| row.sizes_differ()).map(|row| &row.title));
        (!titles.is_empty()).then(|| format!("The meshes differ in size, for {titles}: compare GB/s, not times."))
    }

    pub fn times(&self) -> Table {
        let bandwidth = |row: &Row, run: usize| Figure::bandwidth(row.works[run].as_ref().and_then(Work::bandwidth));
        let mut table = self.empty_table();
        let all = 0..self.runs.len();
        self.add_columns(&mut table, "per call", all.clone(), |row, run| Figure::time(row.seconds_per_call(run)));
        self.add_columns(&mut table, "speed-up", all.clone().skip(1), |row, run| Figure::times(row.speed_up(run)));
        self.add_columns(&mut table, "GB/s", all, bandwidth);
        table
    }

    /// For each element, or the mean of a rate. It has no column if nothing was counted.
    pub fn counters(&self) -> Table {
        let mut table = self.empty_table();
        for Counter { name, is_rate, .. } in counted(self.runs) {
            let runs = (0..self.runs.len()).filter(|&run| self.runs[run].in_loops.all.counters.contains_key(&**name));
            self.add_columns(&mut table, name, runs, |row, run| {
                let counted = row.works[run].as_ref().and_then(|work| work.all.counters.get(&**name));
                Figure::count(counted.map(|it| it.sum / if *is_rate { it.launches } else { it.elements }))
            });
        }
        table
    }

    fn empty_table(&self) -> Table {
        let rows = self.rows.iter().map(|it| (it.title.clone(), vec![])).collect();
        Table { subject: "loop", headings: vec![], rows }
    }

    /// A column for each of `runs`.
    fn add_columns(
        &self,
        table: &mut Table,
        heading: &str,
        runs: impl Iterator<Item = usize>,
        figure: impl Fn(&Row, usize) -> Figure,
    ) {
        for run in runs {
            table.headings.push(format!("{heading} {}", tag(run)));
            for ((_, figures), row) in table.rows.iter_mut().zip(&self.rows) {
                figures.push(figure(row, run));
            }
        }
    }
}

/// A run's short name: A, B and so on.
pub fn tag(run: usize) -> String {
    ('A'..='Z').nth(run).map_or_else(|| format!("#{}", run + 1), String::from)
}

fn names_on_several_sets<'a>(run: &Run<'a>) -> Vec<&'a str> {
    let mut sets = BTreeMap::new();
    let kernels = run.loops.iter().map(|it| it.kernel);
    kernels.filter(|it| *sets.entry(&it.name).or_insert(&it.set) != &it.set).map(|it| &*it.name).collect()
}

#[cfg(test)]
mod tests {
    use super::super::samples::{healthy, healthy_on_gpus, run};
    use super::*;

    #[test]
    fn calls_are_compared_whatever_their_number_and_set_name() {
        let cpu = healthy();
        let mut gpu = healthy_on_gpus();
        gpu.kernels[0].set = "faces".into();
        for it in &mut gpu.kernels[0].launches {
            it.count *= 3;
            it.elements *= 3;
        }
        let runs = [run(&cpu), run(&gpu)];
        let comparison = Comparison::new(&runs);
        let flux: Vec<String> = comparison.times().rows[0].1.iter().map(Figure::to_string).collect();
        assert_eq!(flux, ["6.00 ms", "2.00 ms", "3.00×", "10.0", "10.0"]);
        assert_eq!((comparison.speed_up(1), comparison.note()), (Some(2.0), None));
        assert!(comparison.verdicts()[0].contains("run 2.00× as fast"));
        assert!(Comparison::new(&[run(&gpu), run(&cpu)]).verdicts()[0].contains("take 2.50× as long"));
    }

    #[test]
    fn loops_of_one_run_only_and_other_meshes_are_shown_as_such() {
        let first = healthy();
        let mut second = healthy();
        second.kernels[1].name = "smooth".into();
        for launch in &mut second.kernels[0].launches {
            launch.elements *= 4;
        }
        let runs = [run(&first), run(&second)];
        let comparison = Comparison::new(&runs);
        let speed_ups: Vec<_> = comparison.rows.iter().map(|row| (&*row.title, row.speed_up(1))).collect();
        assert_eq!(speed_ups, [("flux", Some(1.0)), ("update", None), ("smooth", None)]);
        assert!(comparison.note().unwrap().contains("differ in size, for flux:"));
    }
}
