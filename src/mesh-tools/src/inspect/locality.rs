//! How close in memory the rows are that a loop reaches through a map.

use super::Table;
use crate::mesh::Map;

/// The model is a direct-mapped cache of 1 MiB, and a dat of four doubles.
const LINES: usize = 1 << 14;
const ROWS_IN_A_LINE: u32 = 2;
/// Lines are counted in words of this many bits.
const WORD: u32 = u64::BITS;
const POOR_RELOADS: f64 = 0.2;

pub struct Locality {
    /// The sum of the distances, and their number.
    steps: u64,
    step_count: usize,
    /// How often the model loads a line.
    loads: usize,
    /// How many different lines those are.
    lines: usize,
}

impl Locality {
    pub fn of(map: &Map) -> Self {
        let next_row = map.entries.get(map.dim..).unwrap_or_default();
        let steps: u64 = map.entries.iter().zip(next_row).map(|(a, &b)| u64::from(a.abs_diff(b))).sum();
        let highest = map.entries.iter().max().map_or(0, |entry| entry / ROWS_IN_A_LINE / WORD);
        let (mut cache, mut seen, mut loads) = (vec![u32::MAX; LINES], vec![0u64; highest as usize + 1], 0);
        for line in map.entries.iter().map(|entry| entry / ROWS_IN_A_LINE) {
            loads += usize::from(std::mem::replace(&mut cache[line as usize % LINES], line) != line);
            seen[(line / WORD) as usize] |= 1 << (line % WORD);
        }
        let lines = seen.iter().map(|word| word.count_ones() as usize).sum();
        Self { steps, step_count: next_row.len(), loads, lines }
    }

    /// The mean distance from an entry to the one below it.
    pub fn step(&self) -> String {
        format!("{:.1}", self.steps as f64 / self.step_count.max(1) as f64)
    }

    /// How often a line is loaded again, on average.
    pub fn reloads(&self) -> String {
        format!("{:.2}", (self.loads - self.lines) as f64 / self.lines.max(1) as f64)
    }

    /// Whether one order of a mesh has no more reloads than another, and shorter steps.
    pub fn is_better(one: &[Self], other: &[Self]) -> bool {
        let reloads = |maps: &[Self]| maps.iter().map(|map| map.loads - map.lines).sum::<usize>();
        let steps = |maps: &[Self]| maps.iter().map(|map| map.steps).sum::<u64>();
        reloads(one) <= reloads(other) && steps(one) < steps(other)
    }

    /// What the columns mean, and whether to renumber.
    pub fn verdict(maps: &[Self]) -> String {
        let (loads, lines) = maps.iter().fold((0, 0), |(loads, lines), map| (loads + map.loads, lines + map.lines));
        let is_poor = loads as f64 > (1.0 + POOR_RELOADS) * lines as f64;
        let verdict = if is_poor { "poor: try `lop2 mesh renumber`" } else { "good, or the mesh is small" };
        format!(
            "step: the mean distance from an entry to the next row's. reloads: how often a 1 MiB cache loads a line again.\n\
             locality is {verdict}\n"
        )
    }

    pub fn comparison(maps: &[Map], before: &[Self], after: &[Self]) -> String {
        let mut table = Table::new(&["map", "step before", "after", "reloads before", "after"], 1);
        for ((map, before), after) in maps.iter().zip(before).zip(after) {
            table.row(&[&map.name, &before.step(), &after.step(), &before.reloads(), &after.reloads()]);
        }
        table.to_string()
    }
}
