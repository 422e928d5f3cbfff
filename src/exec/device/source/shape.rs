//! How a loop's elements are dealt to a device's threads. It follows from the loop's pattern alone.

use crate::base::Increments;
use crate::device::BLOCK_THREADS;
use crate::mesh::layout;
use crate::pattern::Pattern;
use crate::pattern::fusion::Fusion;

/// A thread must have about this many bytes on their way to keep the memory busy.
const BATCH_BYTES: usize = 96;
const LARGEST_BATCH: usize = 4;

/// What keeps elements that write to one row apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// Atomics, if anything must. One launch runs them all.
    Free,
    /// A launch for each colour of blocks, whose threads then add their increments one colour at a time.
    BlockColours,
    /// A launch for each colour of elements.
    ElementColours,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub schedule: Schedule,
    pub threads: usize,
    /// The most elements that a thread takes at once.
    pub batch: usize,
}

impl Shape {
    pub(super) fn of(pattern: &Pattern, increments: Increments, reduces: bool) -> Self {
        let schedule = match increments {
            _ if pattern.needs_colours() => Schedule::ElementColours,
            Increments::Colour if pattern.has_contested_dats() => Schedule::BlockColours,
            _ => Schedule::Free,
        };
        if schedule != Schedule::Free {
            return Self { schedule, threads: BLOCK_THREADS, batch: 1 };
        }
        Self::free(bytes_of_an_element(pattern), reduces)
    }

    pub(super) fn of_fusion(fusion: &Fusion, reduces: bool) -> Self {
        if fusion.stages.iter().any(|stage| stage.gather.is_some()) {
            return Self { schedule: Schedule::Free, threads: BLOCK_THREADS, batch: 1 };
        }
        let pattern = &fusion.pattern;
        let repeats = pattern.dats().filter(|(position, arg)| !arg.indirect && arg.same_dat_as != *position);
        Self::free(bytes_of_an_element(pattern) - repeats.map(|(_, arg)| arg.row_bytes()).sum::<usize>(), reduces)
    }

    fn free(element_bytes: usize, reduces: bool) -> Self {
        let batch = (BATCH_BYTES / element_bytes.max(1)).clamp(1, LARGEST_BATCH);
        // So many small blocks would run at once that folding their records took as long as the loop.
        let threads = if reduces && batch > 1 { 2 * BLOCK_THREADS } else { BLOCK_THREADS };
        Self { schedule: Schedule::Free, threads, batch }
    }

    /// The shape of the same loop if it has a workspace, whose blocks are too short for tiles.
    pub(super) fn for_workers(self) -> Self {
        let schedule = if self.schedule == Schedule::Free { Schedule::Free } else { Schedule::ElementColours };
        Self { schedule, threads: BLOCK_THREADS, batch: 1 }
    }

    /// The batch for a launch of `elements`: none so large that part of the device, which runs `resident` blocks at once,
    /// would stand idle.
    pub fn batch_for(&self, elements: usize, resident: usize) -> usize {
        elements.div_ceil(resident * self.threads).clamp(1, self.batch)
    }
}

/// The size of an element's rows and map entries.
fn bytes_of_an_element(pattern: &Pattern) -> usize {
    let rows = pattern.dats().map(|(_, arg)| layout::extent(arg.rows(), arg.row_bytes()));
    rows.sum::<usize>() + pattern.columns().count() * size_of::<i32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Access::{self, *};
    use crate::pattern::{ArgPattern, Kind};

    /// Doubles; each item is a dim, whether the argument is indirect, and the access.
    fn pattern(args: &[(usize, bool, Access)]) -> Pattern {
        let arg = |(position, &(dim, indirect, access)): (usize, &(usize, bool, Access))| ArgPattern {
            dim,
            indirect,
            access,
            value_bytes: 8,
            atomic: true,
            ..ArgPattern::new(Kind::Dat, position)
        };
        Pattern(args.iter().enumerate().map(arg).collect())
    }

    #[test]
    fn the_setting_colours_only_loops_that_would_use_atomics() {
        let schedules = |args: &[_]| {
            [Increments::Atomic, Increments::Colour].map(|setting| Shape::of(&pattern(args), setting, false).schedule)
        };
        assert_eq!(schedules(&[(3, true, Increment)]), [Schedule::Free, Schedule::BlockColours]);
        assert_eq!(schedules(&[(3, true, Read), (3, false, Increment)]), [Schedule::Free; 2]);
        assert_eq!(schedules(&[(3, true, Increment), (1, true, ReadWrite)]), [Schedule::ElementColours; 2]);
    }

    #[test]
    fn short_rows_go_in_batches_once_the_device_is_full() {
        let light = Shape::of(&pattern(&[(1, false, Read); 2]), Increments::Atomic, false);
        assert_eq!([1, 1280, 1281, 1 << 20].map(|elements| light.batch_for(elements, 10)), [1, 1, 2, LARGEST_BATCH]);
        assert_eq!(Shape::of(&pattern(&[(5, true, Read); 2]), Increments::Atomic, false).batch, 1);
    }
}
