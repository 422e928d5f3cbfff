//! Where a loop keeps copies that are too long for a device thread's stack.
//!
//! A GPU reserves a kernel's stack for every thread that it could ever run at once, allows 512 KiB of it, and takes
//! minutes to compile the shuffles of a long record. So such a loop runs on few threads, its workers, and each has a
//! workspace in device memory. The other threads of their blocks help to fold reductions.

use crate::device::BLOCK_THREADS;
use crate::pattern::Pattern;

/// A longer row would not stay in registers.
pub(super) const LARGEST_COPIED_ROW: usize = 256;
/// The longest row on a thread's stack. Compilers take seconds over this, and half a minute over four times as much.
const LARGEST_STACKED_ROW: usize = 4 << 10;
/// All of a thread's long copies may take this much of its stack.
const LARGEST_STACK: usize = 16 << 10;
/// A longer record is folded by whole blocks, a value on each thread.
const LARGEST_SHUFFLED_RECORD: usize = 2 << 10;

/// All workspaces and blocks' records stay within this, unless one alone is larger.
pub(super) const BUDGET: usize = 512 << 20;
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
    pub most_blocks: usize,
    /// For each argument that is copied here, where its first row is. Its other slots' rows follow.
    offsets: Vec<Option<usize>>,
}

impl Workspace {
    /// Each of `copies` is an argument's position and the size of its rows. `term_bytes` is for a long record.
    pub(super) fn new(
        pattern: &Pattern,
        copies: &[(usize, usize)],
        term_bytes: Option<usize>,
        record_bytes: usize,
    ) -> Self {
        let mut bytes = term_bytes.unwrap_or(0).next_multiple_of(ALIGNMENT);
        let mut offsets = vec![None; pattern.0.len()];
        for &(position, copied) in copies {
            offsets[position] = Some(bytes);
            bytes = (bytes + copied).next_multiple_of(ALIGNMENT);
        }
        // A block's work on its workers' terms then takes about as long as the last block's on all blocks' records.
        let workers = ((BUDGET / bytes.max(1)).isqrt() / 2).clamp(1, BLOCK_THREADS);
        let mut most_blocks = BUDGET / (workers * bytes + record_bytes).max(1);
        if term_bytes.is_some() {
            most_blocks = most_blocks.min(MOST_FOLDED_BLOCKS);
        }
        Self { workers, bytes, most_blocks: most_blocks.max(1), offsets }
    }

    /// Where the rows of the argument at `position` start, if they are here.
    pub(super) fn offset(&self, position: usize) -> Option<usize> {
        self.offsets[position]
    }
}

/// Whether a record is too long for a thread to hold. A reproducible loop's thread would hold two.
pub(super) fn is_long_record(bytes: usize, is_in_order: bool) -> bool {
    bytes * (1 + usize::from(is_in_order)) > LARGEST_SHUFFLED_RECORD
}

/// Whether a thread needs no workspace for these `copies`.
pub(super) fn fit_on_the_stack(pattern: &Pattern, copies: &[(usize, usize)]) -> bool {
    copies.iter().all(|&(position, _)| pattern.0[position].row_bytes() <= LARGEST_STACKED_ROW)
        && copies.iter().map(|(_, bytes)| bytes).sum::<usize>() <= LARGEST_STACK
}
