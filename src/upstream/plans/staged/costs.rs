//! What a plan costs: shared memory, and an estimate of the bytes that its loop moves.

use super::request::StagedDat;
use super::{PlanArg, Request, StagedPlan};
use crate::base::Access;
use crate::mesh::{Mesh, layout};

/// Generated code starts each staged dat on a multiple of this many bytes.
const STAGE_ALIGNMENT: usize = 64;

impl StagedPlan {
    pub(super) fn count_costs(&mut self, mesh: &Mesh, request: &Request) {
        let dats = request.staged_dats(mesh);
        let fullest = |blocks: &[i32]| blocks.iter().map(|&block| self.block_bytes(block as usize, &dats)).max();
        let bytes = self.blocks_by_colour().map(|blocks| fullest(blocks).unwrap_or(0).try_into().unwrap_or(i32::MAX));
        self.staged_bytes = bytes.collect();

        self.bytes = streamed_bytes(mesh, request, &dats) as f64;
        self.line_bytes = self.bytes;
        for (nth, dat) in dats.iter().enumerate() {
            let passes = dat.args.iter().map(|(position, _)| passes(&request.args[*position])).max().unwrap_or(0);
            for block in 0..self.tables.block_starts.len() {
                let rows = self.tables.rows_of(block, nth, &dats);
                let lines = lines(rows, dat.row_bytes, request.line_bytes);
                self.bytes += (size_of_val(rows) + passes * layout::extent(rows.len(), dat.row_bytes)) as f64;
                self.line_bytes += (size_of_val(rows) + passes * layout::extent(lines, request.line_bytes)) as f64;
            }
        }
    }

    fn block_bytes(&self, block: usize, dats: &[StagedDat]) -> usize {
        let bytes = |nth: usize| layout::extent(self.tables.row_range(block, nth, dats).len(), dats[nth].row_bytes);
        (0..dats.len()).map(|nth| bytes(nth).next_multiple_of(STAGE_ALIGNMENT)).sum()
    }
}

/// How often an argument's rows travel.
fn passes(arg: &PlanArg) -> usize {
    if matches!(arg.access, Access::Read | Access::Write) { 1 } else { 2 }
}

/// All but the staged rows: direct dats, indices, and once each the rows of the indirect dats that are not staged.
fn streamed_bytes(mesh: &Mesh, request: &Request, staged: &[StagedDat]) -> usize {
    let elements = request.elements(mesh);
    let bytes = |(position, arg): (usize, &PlanArg)| {
        let Some((map, _)) = arg.via else { return passes(arg) * layout::extent(elements, arg.row_bytes) };
        if staged.iter().flat_map(|dat| &dat.args).any(|(staged, _)| *staged == position) {
            return elements * size_of::<i16>();
        }
        let is_first = request.args[..position].iter().all(|other| other.indirect_dat != arg.indirect_dat);
        let rows = if is_first && elements > 0 { mesh[mesh[map].to].sizes.total() } else { 0 };
        elements * size_of::<i32>() + passes(arg) * layout::extent(rows, arg.row_bytes)
    };
    request.args.iter().enumerate().map(bytes).sum()
}

/// The cache lines that hold `rows`, which ascend.
fn lines(rows: &[i32], row_bytes: usize, line_bytes: usize) -> usize {
    let mut lines = 0;
    let mut loaded = 0;
    for run in rows.chunk_by(|row, next| row + 1 == *next) {
        let bytes = layout::span(run[0] as usize..run[0] as usize + run.len(), row_bytes);
        let end = bytes.end.div_ceil(line_bytes);
        lines += end - loaded.max(bytes.start / line_bytes);
        loaded = end;
    }
    lines
}
