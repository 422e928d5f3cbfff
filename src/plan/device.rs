//! The schedule for a device loop whose conflicts atomics cannot resolve: one launch for each colour of elements.

use std::ops::Range;

use super::colour::{by_colour, colour};
use super::conflicts::Conflicts;
use crate::base::Local;

/// One device thread runs this many elements in about the time of a launch.
const WORTH_A_LAUNCH: usize = 4;

/// One launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    /// Its part of the plan's order.
    pub positions: Range<usize>,
    /// Whether these are several tiny colours, which one thread must run in turn.
    pub serial: bool,
}

/// The launches of one section of a loop.
#[derive(Debug, Default)]
pub struct DevicePlan {
    /// The elements, by colour, and in storage order within a colour.
    pub order: Vec<Local>,
    /// The launches, in order.
    pub waves: Vec<Wave>,
}

impl DevicePlan {
    /// Schedules `elements`.
    pub fn new(elements: Range<usize>, conflicts: &Conflicts<'_>) -> Self {
        let first = elements.start;
        let colours =
            colour(elements.len(), conflicts.targets(), |item| conflicts.touched(first + item..first + item + 1));
        let mut plan = Self::default();
        for group in by_colour(&colours) {
            let wave = Wave {
                positions: plan.order.len()..plan.order.len() + group.len(),
                serial: group.len() < WORTH_A_LAUNCH,
            };
            plan.order.extend(group.into_iter().map(|item| Local::new(first + item as usize)));
            match plan.waves.last_mut() {
                Some(last) if last.serial && wave.serial => last.positions.end = wave.positions.end,
                _ => plan.waves.push(wave),
            }
        }
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::edges_mesh;

    #[test]
    fn a_crowded_target_costs_one_serial_launch() {
        let pairs = (0..8).map(|pair| [1 + 2 * pair, 2 + 2 * pair]);
        let edges: Vec<_> = pairs.chain(std::iter::repeat_n([0, 0], 1000)).collect();
        let (mesh, columns) = edges_mesh(17, &edges);
        let plan = DevicePlan::new(0..edges.len(), &Conflicts::new(&mesh, &columns));
        assert_eq!(plan.waves, [Wave { positions: 0..9, serial: false }, Wave { positions: 9..1008, serial: true }]);
    }
}
