//! How close in memory the rows are that a loop reaches through a map.

use bytemuck::cast_slice;
use lop2::base::Local;
use lop2::mesh::layout::Rows;
use lop2::renumber;

use super::Table;
use crate::Mesh;
use crate::mesh::Map;

/// A file's order should suit a workstation's threads.
const THREADS: usize = 16;

pub struct Locality {
    /// The sum of the distances, and their number.
    steps: u64,
    step_count: usize,
    sample: renumber::Locality,
}

impl Locality {
    pub fn of(mesh: &Mesh, map: &Map) -> Self {
        let next_row = map.entries.get(map.dim..).unwrap_or_default();
        let steps: u64 = map.entries.iter().zip(next_row).map(|(a, &b)| u64::from(a.abs_diff(b))).sum();
        let sample = renumber::Locality::of(rows(map), mesh.size(map.to), THREADS);
        Self { steps, step_count: next_row.len(), sample }
    }

    /// The mean distance from an entry to the one below it.
    pub fn step(&self) -> String {
        format!("{:.1}", self.steps as f64 / self.step_count.max(1) as f64)
    }

    /// The share of entries that are near recent ones.
    pub fn near(&self) -> String {
        format!("{:.0}%", 100.0 * self.sample.near)
    }

    /// Whether an order of a mesh has shorter steps than another.
    pub fn has_shorter_steps(one: &[Self], other: &[Self]) -> bool {
        let steps = |maps: &[Self]| maps.iter().map(|map| map.steps).sum::<u64>();
        steps(one) < steps(other)
    }

    /// What a run would expect to gain from renumbering, if that is worth having.
    pub fn gain(mesh: &Mesh) -> Option<f64> {
        renumber::gain(mesh.maps.iter().map(|map| (rows(map), mesh.size(map.to))), THREADS)
    }

    /// What the columns mean, and whether to renumber.
    pub fn verdict(mesh: &Mesh) -> String {
        let verdict = match Self::gain(mesh) {
            Some(_) => "poor: try `lop2 mesh renumber`",
            None => "good, or the mesh is small",
        };
        format!(
            "step: the mean distance from an entry to the next row's. near: the share of entries near recent ones.\n\
             locality is {verdict}\n"
        )
    }

    pub fn comparison(maps: &[Map], before: &[Self], after: &[Self]) -> String {
        let mut table = Table::new(&["map", "step before", "after", "near before", "after"], 1);
        for ((map, before), after) in maps.iter().zip(before).zip(after) {
            table.row(&[&map.name, &before.step(), &after.step(), &before.near(), &after.near()]);
        }
        table.to_string()
    }
}

fn rows(map: &Map) -> Rows<'_, Local> {
    Rows::new(cast_slice(&map.entries), map.dim)
}
