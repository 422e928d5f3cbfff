//! What a plan holds.

use std::ops::Range;

/// The tables that go to a device.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    pub block_starts: Vec<i32>,
    pub block_lens: Vec<i32>,
    /// The blocks, by colour.
    pub block_order: Vec<i32>,
    /// The number of element colours in each block.
    pub element_colour_counts: Vec<i32>,
    /// Each element's colour; where there is an `element_order`, in that order.
    pub element_colours: Vec<i32>,
    /// Each block's elements by colour, counted from its start; empty unless the staging sorts.
    pub element_order: Vec<i32>,
    /// Each staged dat's part has, block after block, the distinct rows reached, in ascending order.
    pub rows: Vec<i32>,
    /// For each block and staged dat, where its rows start in the dat's part.
    pub row_starts: Vec<i32>,
    /// For each block and staged dat, how many rows it has.
    pub row_counts: Vec<i32>,
    /// Each staged argument's part has, for each element, the place of its row among the block's.
    pub places: Vec<i16>,
}

#[derive(Clone, Debug, Default)]
pub struct StagedPlan {
    /// What a device reads.
    pub tables: Tables,
    /// The blocks of each colour. A flat plan has one block, which counts for the first colour.
    pub blocks_per_colour: Vec<i32>,
    /// Block after block, where each colour starts in `element_order`, and where the last ends.
    pub colour_starts: Vec<i32>,
    /// The colours that need no halo; 0 if all do, or none does.
    pub core_colours: usize,
    /// In a loop that reduces, the colours before the exec halo; else 0.
    pub owned_colours: usize,
    /// The most memory that a block of each colour stages.
    pub staged_bytes: Vec<i32>,
    /// The bytes that the loop moves.
    pub bytes: f64,
    /// Those bytes in whole cache lines.
    pub line_bytes: f64,
}

impl StagedPlan {
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.tables.block_starts.len()).map(|block| self.tables.block(block))
    }

    /// Each block's part of `colour_starts`.
    pub fn colour_start_parts(&self) -> impl Iterator<Item = Range<usize>> {
        consecutive(self.tables.element_colour_counts.iter().map(|&colours| colours as usize + 1))
    }

    pub(super) fn blocks_by_colour(&self) -> impl Iterator<Item = &[i32]> {
        consecutive(self.blocks_per_colour.iter().map(|&blocks| blocks as usize))
            .map(|part| &self.tables.block_order[part])
    }
}

impl Tables {
    pub(super) fn block(&self, block: usize) -> Range<usize> {
        let start = self.block_starts[block] as usize;
        start..start + self.block_lens[block] as usize
    }
}

/// Ranges of these lengths, one after another from 0.
pub(super) fn consecutive(lens: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    lens.scan(0, |end, len| {
        *end += len;
        Some(*end - len..*end)
    })
}
