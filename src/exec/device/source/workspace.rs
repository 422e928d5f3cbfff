//! Where a loop keeps copies that are too long for a device thread's stack.
//!
//! A GPU reserves a kernel's stack for every thread that it could ever run at once, allows 512 KiB of it, and takes
//! minutes to compile the shuffles of a long record. So such a loop runs on few threads, its workers, and each has a
//! workspace in device memory. The other threads of their blocks help to fold reductions.

use super::Schedule;
use super::launch::LoopProgram;
use crate::base::Access;
use crate::device::BLOCK_THREADS;
use crate::mesh::layout;
use crate::pattern::Kind;

/// A longer row would not stay in registers.
pub(super) const LARGEST_COPIED_ROW: usize = 256;
/// The longest row on a thread's stack. Compilers take seconds over this, and half a minute over four times as much.
const LARGEST_STACKED_ROW: usize = 4 << 10;
/// All of a thread's long copies may take this much of its stack.
const LARGEST_STACK: usize = 16 << 10;
/// A longer record is folded by whole blocks, a value on each thread.
const LARGEST_SHUFFLED_RECORD: usize = 2 << 10;

/// All workspaces and blocks' records stay within this, unless one alone is larger.
const BUDGET: usize = 512 << 20;
/// One block folds all blocks' records, so more would cost more than they gain.
const MOST_FOLDED_BLOCKS: usize = 512;
/// No value's type needs more.
const ALIGNMENT: usize = 128;

/// The layout of a worker's memory: its terms, if the record is long, and then its long copies.
#[derive(Debug)]
pub struct Workspace {
    /// The threads of a block that take elements.
    pub workers: usize,
    /// The size of one worker's.
    pub bytes: usize,
    /// The most blocks in a launch.
    pub most_blocks: usize,
    /// For each argument that is copied here, where its first row is. Its other slots' rows follow.
    offsets: Vec<Option<usize>>,
}

impl Workspace {
    pub(super) fn of(program: &LoopProgram) -> Self {
        let mut bytes = if program.has_long_record { program.record.folded_bytes() } else { 0 };
        bytes = bytes.next_multiple_of(ALIGNMENT);
        let mut offsets = vec![None; program.pattern.0.len()];
        // A long increment that is staged goes straight to its place.
        for (position, copied) in long_copies(program).filter(|&(position, _)| !program.stages(position)) {
            offsets[position] = Some(bytes);
            bytes = (bytes + copied).next_multiple_of(ALIGNMENT);
        }
        // A block's work on its workers' terms then takes about as long as the last block's on all blocks' records.
        let workers = ((BUDGET / bytes.max(1)).isqrt() / 2).clamp(1, BLOCK_THREADS);
        let mut most_blocks = BUDGET / (workers * bytes + program.record_bytes).max(1);
        if program.has_long_record {
            most_blocks = most_blocks.min(MOST_FOLDED_BLOCKS);
        }
        Self { workers, bytes, most_blocks: most_blocks.max(1), offsets }
    }

    /// Where the rows of the argument at `position` start, if they are here.
    pub(super) fn offset(&self, position: usize) -> Option<usize> {
        self.offsets[position]
    }
}

/// Whether a loop's record is too long for a thread to hold. A reproducible loop's thread would hold two.
pub(super) fn has_long_record(program: &LoopProgram) -> bool {
    program.record_bytes * (1 + usize::from(program.is_in_order)) > LARGEST_SHUFFLED_RECORD
}

/// Whether a loop needs a workspace.
pub(super) fn is_needed(program: &LoopProgram) -> bool {
    program.has_long_record
        || long_copies(program).any(|(position, _)| program.pattern.0[position].row_bytes() > LARGEST_STACKED_ROW)
        || long_copies(program).map(|(_, bytes)| bytes).sum::<usize>() > LARGEST_STACK
}

/// The arguments whose long rows the kernel cannot have in place, each with the size of all its rows.
fn long_copies(program: &LoopProgram) -> impl Iterator<Item = (usize, usize)> {
    let is_copied = move |position: usize| {
        let arg = &program.pattern.0[position];
        let is_alone = program.shape.schedule == Schedule::ElementColours;
        match arg.kind {
            Kind::Dat => arg.soa || (arg.indirect && arg.access == Access::Increment && !is_alone),
            _ => program.inputs.iter().any(|input| input.0 == position) && !program.is_read_in_place(position),
        }
    };
    let long = program.pattern.0.iter().enumerate().filter(|(_, arg)| arg.row_bytes() > LARGEST_COPIED_ROW);
    long.filter(move |&(position, _)| is_copied(position))
        .map(|(position, arg)| (position, layout::extent(arg.rows(), arg.row_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Increments;
    use crate::pattern::{ArgPattern, Pattern};

    fn program(kind: Kind, access: Access, dim: usize, increments: Increments) -> LoopProgram {
        let is_dat = kind == Kind::Dat;
        let plain = ArgPattern::new(kind, 0);
        let arg = ArgPattern { access, dim, value_bytes: 8, indirect: is_dat, atomic: is_dat, floating: true, ..plain };
        LoopProgram::new(&Pattern(vec![arg]), increments)
    }

    #[test]
    fn ordinary_loops_and_rows_that_stay_in_place_need_none() {
        let loops = [(Kind::Global, Access::Increment, 100), (Kind::Dat, Access::Increment, 500)];
        let in_place = [(Kind::Global, Access::Read, 100_000), (Kind::Dat, Access::ReadWrite, 100_000)];
        for (kind, access, dim) in loops.into_iter().chain(in_place) {
            assert!(program(kind, access, dim, Increments::Atomic).workspace.is_none(), "{kind:?} {access:?}");
        }
    }

    #[test]
    fn the_memory_of_a_launch_is_bounded() {
        for dim in [10_000, 100_000, 1_000_000] {
            for increments in [Increments::Atomic, Increments::InOrder] {
                for kind in [Kind::Global, Kind::Dat] {
                    let program = program(kind, Access::Increment, dim, increments);
                    let Workspace { workers, bytes, most_blocks, .. } = *program.workspace.as_ref().unwrap();
                    let total = workers * bytes * most_blocks + program.scratch_bytes(most_blocks);
                    assert!(total <= BUDGET + program.record_bytes, "{dim} values take {total} bytes");
                    assert!(workers * most_blocks >= 16);
                }
            }
        }
    }
}
