//! A rank's block of rows, cut into the pieces that single transfers move.

use std::ops::Range;

use crate::comm::Comm;
use crate::mesh::layout;

/// MPI counts in `int`, and HDF5 and our conversions hold a piece beside the table.
const PIECE_BYTES: usize = 32 << 20;

/// Rows of a dataset, and how many of them go in one transfer.
pub struct Pieces {
    rows: Range<u64>,
    rows_each: usize,
    count: usize,
}

impl Pieces {
    /// The pieces of `rows`, which take `row_bytes` each on their way.
    pub fn new(rows: Range<u64>, row_bytes: usize) -> Self {
        let rows_each = (PIECE_BYTES / row_bytes.max(1)).max(1);
        Self { count: rows.clone().count().div_ceil(rows_each), rows, rows_each }
    }

    /// Collective. Adds empty pieces until all ranks have as many, which collective transfers need.
    pub fn in_step(self, comm: &dyn Comm) -> Self {
        Self { count: comm.reduce(self.count, usize::max), ..self }
    }

    /// Each piece's rows in the file, and its bytes in a table of the block that has `row_bytes` a row.
    pub fn iter(&self, row_bytes: usize) -> impl Iterator<Item = (Range<u64>, Range<usize>)> {
        let len = self.rows.clone().count();
        let padded = layout::blocks(0..len, self.rows_each).chain(std::iter::repeat(0..0)).take(self.count);
        padded.map(move |piece| {
            (self.rows.start + piece.start as u64..self.rows.start + piece.end as u64, layout::span(piece, row_bytes))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

    #[test]
    fn ranks_in_step_cover_their_rows_in_as_many_pieces() {
        let pieces = ThreadComm::run(2, |comm| {
            let rows = if comm.is_root() { 0..1 } else { 1..4 };
            Pieces::new(rows, PIECE_BYTES / 2).in_step(&*comm).iter(10).collect::<Vec<_>>()
        });
        assert_eq!(pieces, [[(0..1, 0..10), (0..0, 0..0)], [(1..3, 0..20), (3..4, 20..30)]]);
    }
}
