//! What a plan is made from. It names no dat, so a plan outlives the temporary dats that it was first asked for with.

use std::ops::Range;

use super::plan::consecutive;
use crate::base::{Access, MapId, SetId};
use crate::mesh::{Mesh, layout};
use crate::pattern::{Column, Reach, Section};

/// Unless the program says otherwise, a block stages about this much, in whole steps, and is not shorter than the least.
const STAGED_BYTES: usize = 24 << 10;
const BLOCK_STEP: usize = 64;
const LEAST_BLOCK: usize = 256;

/// What the loop copies to a GPU's shared memory, and how it wants its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staging {
    Nothing,
    /// The dats that it increments through maps.
    Increments,
    /// All that it reaches through maps.
    All,
    /// The same, with each block's elements sorted by colour.
    Sorted,
    /// No dat, and no blocks: the whole set is sorted by colour.
    Flat,
}

/// An argument, as far as a plan depends on it.
#[derive(Clone, Copy, Debug)]
pub struct PlanArg {
    /// The number that the program gives its dat among the indirect ones. An inactive argument keeps it, and its space.
    pub indirect_dat: Option<usize>,
    /// The map and slot of an active indirect dat.
    pub via: Option<(MapId, usize)>,
    /// The size of an active dat's row, else 0.
    pub row_bytes: usize,
    pub access: Access,
}

/// A loop that wants a plan.
#[derive(Clone, Debug)]
pub struct Request {
    pub set: SetId,
    pub args: Vec<PlanArg>,
    /// The ways to the rows that two elements may not touch at once.
    pub contested: Vec<Column>,
    /// Whether it has results in globals, which the exec halo must not count in.
    pub reduces: bool,
    pub staging: Staging,
    /// The elements in a block, or 0 to have that chosen.
    pub block_len: usize,
    pub line_bytes: usize,
}

/// A dat that is staged.
pub struct StagedDat {
    /// Its number among the indirect dats.
    pub indirect_dat: usize,
    /// Its part of the table of rows.
    pub rows: Range<usize>,
    /// Its arguments: for each, its position and its part of the table of places.
    pub args: Vec<(usize, Range<usize>)>,
    /// The size of its rows; 0 if no argument is active.
    pub row_bytes: usize,
}

impl Request {
    pub fn elements(&self, mesh: &Mesh) -> usize {
        let writes_through_map = self.args.iter().any(|arg| arg.via.is_some() && arg.access.writes());
        Section::Exec.elements(mesh[self.set].sizes, if writes_through_map { Reach::Exec } else { Reach::Owned }).end
    }

    /// The runs that share no block and no colour: the core, the other elements that count in reductions, and the rest.
    pub(super) fn sections(&self, mesh: &Mesh) -> [Range<usize>; 3] {
        let sizes = mesh[self.set].sizes;
        let end = self.elements(mesh);
        let counted = if self.reduces { sizes.owned } else { end };
        [0..sizes.core, sizes.core..counted, counted..end]
    }

    /// The staged dats, in the order of their first arguments.
    pub fn staged_dats(&self, mesh: &Mesh) -> Vec<StagedDat> {
        let elements = self.elements(mesh);
        let mut dats = Vec::<StagedDat>::new();
        let staged = self.args.iter().enumerate().filter(|(_, arg)| self.stages(arg));
        let staged = staged.filter_map(|(position, arg)| Some((position, arg.indirect_dat?, arg.row_bytes)));
        for (nth, (position, indirect_dat, row_bytes)) in staged.enumerate() {
            let dat = dats.iter().position(|dat| dat.indirect_dat == indirect_dat).unwrap_or_else(|| {
                dats.push(StagedDat { indirect_dat, rows: 0..0, args: Vec::new(), row_bytes: 0 });
                dats.len() - 1
            });
            dats[dat].args.push((position, layout::span(nth..nth + 1, elements)));
            dats[dat].row_bytes = dats[dat].row_bytes.max(row_bytes);
        }
        let parts: Vec<_> = consecutive(dats.iter().map(|dat| layout::extent(dat.args.len(), elements))).collect();
        for (dat, rows) in dats.iter_mut().zip(parts) {
            dat.rows = rows;
        }
        dats
    }

    fn stages(&self, arg: &PlanArg) -> bool {
        match self.staging {
            Staging::Nothing | Staging::Flat => false,
            Staging::Increments => arg.access == Access::Increment,
            Staging::All | Staging::Sorted => true,
        }
    }

    /// The elements in a full block. It may be fewer than were asked for, since C numbers a block's rows in `short`s.
    pub(super) fn full_block(&self, mesh: &Mesh) -> usize {
        let dats = self.staged_dats(mesh);
        let element_bytes: usize = dats.iter().flat_map(|dat| &dat.args).map(|(at, _)| self.args[*at].row_bytes).sum();
        let chosen = (STAGED_BYTES / BLOCK_STEP).checked_div(element_bytes).unwrap_or(0) * BLOCK_STEP;
        let wanted = if self.block_len > 0 { self.block_len } else { chosen.max(LEAST_BLOCK) };
        dats.iter().map(|dat| ((i16::MAX as usize + 1) / dat.args.len()).max(1)).fold(wanted, usize::min)
    }
}
