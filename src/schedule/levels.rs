//! The schedule for a reproducible loop that does more through its maps than add numbers.
//!
//! Elements that touch one row run in the order of keys that follow from their declared numbers. An element's level is
//! the length of the longest chain of such elements before it, on whichever ranks they are. Elements of one level run
//! side by side, and ranks refresh their halos between levels. So the result is that of one plain loop, by key.

use std::ops::Range;

use super::Wave;
use super::colour::by_colour;
use crate::base::{Local, Result, ensure};
use crate::comm::Comm;
use crate::pattern::{Conflicts, Section};

/// An element's key, from its declared number.
///
/// With one way to contested rows, no chain is longer than one row's elements. With more, the declared order could chain
/// the whole mesh together, so it is scrambled. This is SplitMix64's last step, which gives no two numbers one key.
pub fn key(declared: u64, columns: usize) -> u64 {
    let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
    if columns <= 1 { declared } else { mix(mix(mix(declared, 30, 0xBF58476D1CE4E5B9), 27, 0x94D049BB133111EB), 31, 1) }
}

/// Each target's local elements by key, and how many of them have a level.
struct Waiting {
    lists: Vec<Local>,
    remaining: Vec<Range<usize>>,
}

impl Waiting {
    fn new(conflicts: &Conflicts<'_>, keys: &[u64]) -> Self {
        let mut lens = vec![0; conflicts.targets()];
        conflicts.touched(0..keys.len()).for_each(|target| lens[target] += 1);
        let mut total = 0;
        let empty_list = |len: usize| {
            total += len;
            total - len..total - len
        };
        let mut remaining: Vec<_> = lens.into_iter().map(empty_list).collect();
        let mut lists = vec![Local(0); total];
        let mut by_key: Vec<Local> = (0..keys.len()).map(Local::new).collect();
        by_key.sort_unstable_by_key(|element| keys[element.index()]);
        for element in by_key {
            for target in conflicts.touched(element.index()..element.index() + 1) {
                lists[remaining[target].end] = element;
                remaining[target].end += 1;
            }
        }
        Self { lists, remaining }
    }

    fn first(&self, target: usize) -> Option<usize> {
        self.lists[self.remaining[target].clone()].first().map(|element| element.index())
    }
}

/// The ranks that must keep in step, and what copies owners' values for the targets to the halos.
pub type Ranks<'a> = (&'a dyn Comm, &'a dyn Fn(&mut [u64]));

/// The level of each runnable element, given its key; and the number of levels. Collective, if there are `ranks`.
pub fn levels(conflicts: &Conflicts<'_>, keys: &[u64], ranks: Option<Ranks<'_>>) -> Result<(Vec<u32>, usize)> {
    if conflicts.is_empty() {
        return Ok((vec![0; keys.len()], 1));
    }
    let touched = |element: usize| conflicts.touched(element..element + 1);
    let mut waiting = Waiting::new(conflicts, keys);
    let mut levels = vec![0; keys.len()];
    let mut count = 0;
    let mut left = keys.len();
    // A row's owner has all of its elements, and so knows whose turn it is.
    let mut turns = vec![u64::MAX; conflicts.targets()];
    let mut changed: Vec<usize> = (0..conflicts.targets()).collect();
    loop {
        for &target in &changed {
            turns[target] = waiting.first(target).map_or(u64::MAX, |it| keys[it]);
        }
        if let Some((_, share)) = ranks {
            share(&mut turns);
            changed.extend(conflicts.halo_targets());
        }
        let candidates = changed.drain(..).filter_map(|target| waiting.first(target));
        let mut ready: Vec<usize> =
            candidates.filter(|&element| touched(element).all(|target| turns[target] == keys[element])).collect();
        ready.sort_unstable();
        ready.dedup();
        for &element in &ready {
            levels[element] = count as u32;
        }
        changed.extend(ready.iter().flat_map(|&element| touched(element)));
        for &target in &changed {
            waiting.remaining[target].start += 1;
        }
        count += 1;
        left -= ready.len();
        let mut totals = [left as u64, ready.len() as u64];
        if let Some((comm, _)) = ranks {
            comm.reduce_each(&mut totals, |a, b| a + b);
        }
        if totals[0] == 0 {
            return Ok((levels, count));
        }
        ensure!(totals[1] > 0, "its elements cannot be ordered, as a dat that it writes overlays one on another set");
    }
}

/// Part of a level.
#[derive(Clone, Debug)]
pub struct Stage {
    pub wave: Wave,
    /// `Exec` for the exec halo, and otherwise `Core`.
    pub section: Section,
    /// Whether all ranks refresh their halos after it.
    pub refreshes: bool,
}

/// A loop's elements, level by level.
#[derive(Debug, Default)]
pub struct LevelPlan {
    pub order: Vec<Local>,
    pub stages: Vec<Stage>,
}

impl LevelPlan {
    /// Groups `elements` by their `levels`, of which there are `count`. They keep their order within a level, but that
    /// the first `owned` of the set come before the others.
    pub fn new(elements: &[Local], owned: usize, levels: &[u32], count: usize, refreshes: bool) -> Self {
        let group = |element: &Local| 2 * levels[element.index()] + u32::from(element.index() >= owned);
        let mut groups = by_colour(&elements.iter().map(group).collect::<Vec<_>>());
        groups.resize(2 * count, Vec::new());
        let mut plan = Self::default();
        for (number, group) in groups.into_iter().enumerate() {
            let section = [Section::Core, Section::Exec][number % 2];
            let wave = Wave::of(plan.order.len()..plan.order.len() + group.len());
            plan.order.extend(group.into_iter().map(|at| elements[at as usize]));
            plan.push(Stage { wave, section, refreshes: refreshes && number % 2 == 1 && number + 1 < 2 * count });
        }
        plan
    }

    /// Runs `elements` one after another. The first `owned` of the set are this rank's.
    pub fn in_turn(elements: Vec<Local>, owned: usize) -> Self {
        let section = |element: &Local| if element.index() < owned { Section::Core } else { Section::Exec };
        let mut plan = Self::default();
        for (position, element) in elements.iter().enumerate() {
            let wave = Wave { positions: position..position + 1, serial: true };
            plan.push(Stage { wave, section: section(element), refreshes: false });
        }
        Self { order: elements, ..plan }
    }

    fn push(&mut self, stage: Stage) {
        match self.stages.last_mut() {
            _ if stage.wave.positions.is_empty() && !stage.refreshes => {}
            Some(last) if last.wave.serial && stage.wave.serial && last.section == stage.section && !last.refreshes => {
                last.wave.positions.end = stage.wave.positions.end;
                last.refreshes = stage.refreshes;
            }
            _ => self.stages.push(stage),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::edges_mesh;

    #[test]
    fn a_long_chain_has_few_levels() {
        let edges: Vec<_> = (0..50_000).map(|node| [node, node + 1]).collect();
        let keys: Vec<u64> = (0..50_000).map(|edge| key(edge, 2)).collect();
        let (mesh, columns) = edges_mesh(50_001, &edges);
        let (levels, count) = levels(&Conflicts::new(&mesh, &columns), &keys, None).unwrap();
        assert!(count < 16, "{count}");
        assert!((1..keys.len()).all(|at| levels[at - 1].cmp(&levels[at]) == keys[at - 1].cmp(&keys[at])));
    }
}
