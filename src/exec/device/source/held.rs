//! The rows that a fused kernel's thread holds from one stage to the next.
//!
//! Registers limit how many threads run at once, so a row is loaded no sooner than a stage needs its values.

use lop2_loop_abi::device_source::value_type;

use super::body::{Body, row_type};
use crate::base::Access;
use crate::pattern::fusion::{Fate, Fusion, HeldRow, Origin};

/// During more visits than this, the rest of the device would push a prefetched row out of the cache again.
const MOST_VISITS_TO_PREFETCH: usize = 6;

/// What the statements so far have declared. Each list is of dats.
pub struct HeldRows<'a> {
    fusion: &'a Fusion,
    origins: Vec<usize>,
    held: Vec<usize>,
    /// Those with increments that wait for the row.
    sums: Vec<usize>,
    /// The visits that it has made so far, in lists of one depth.
    pub visits: usize,
}

impl<'a> HeldRows<'a> {
    pub fn new(fusion: &'a Fusion) -> Self {
        Self { fusion, origins: Vec::new(), held: Vec::new(), sums: Vec::new(), visits: 0 }
    }

    fn row_type(&self, dat: usize) -> String {
        row_type(dat, &self.fusion.pattern.0[dat])
    }

    fn origin_of(&self, dat: usize) -> Origin {
        self.fusion.rows.iter().find(|row| row.dat == dat).map_or(Origin::Loaded, |row| row.origin)
    }

    /// The name of what a row starts as.
    fn origin(&mut self, body: &mut Body<'_>, dat: usize) -> String {
        if !self.origins.contains(&dat) {
            self.origins.push(dat);
            let ty = self.row_type(dat);
            let value = match self.origin_of(dat) {
                Origin::Loaded => self.load(body, dat),
                Origin::Zeros => format!("converted<{ty}>(Row<char, sizeof({ty})>{{}})"),
                Origin::SameAs(other) => format!("converted<{ty}>({})", self.origin(body, other)),
            };
            body.lines.before.push(format!("const {ty} origin{dat} = {value};"));
        }
        format!("origin{dat}")
    }

    /// A row that is needed only after some visits is brought into the cache meanwhile.
    fn load(&self, body: &mut Body<'_>, dat: usize) -> String {
        if (1..=MOST_VISITS_TO_PREFETCH).contains(&self.visits) && self.fusion.pattern.0[dat].access != Access::Write {
            body.lines.before.insert(0, format!("prefetch_row(p.table{dat}, n[k]);"));
        }
        body.load(dat, "n")
    }

    /// The name of a row, which has its present values from here on.
    pub fn hold(&mut self, body: &mut Body<'_>, dat: usize) -> String {
        if !self.held.contains(&dat) {
            self.held.push(dat);
            let origin = self.origin(body, dat);
            body.lines.declare.push(format!("{} held{dat};", self.row_type(dat)));
            body.lines.before.push(format!("held{dat} = {origin};"));
            body.lines.before.extend(self.sums.contains(&dat).then(|| format!("add_to(held{dat}, sum{dat});")));
        }
        format!("held{dat}")
    }

    /// The name of what takes the increments of the argument at `position`: the row, or a sum that waits for it.
    pub fn sum(&mut self, body: &mut Body<'_>, position: usize) -> String {
        let arg = &self.fusion.pattern.0[position];
        let dat = arg.same_dat_as;
        if body.program.is_in_order || self.held.contains(&dat) || self.origin_of(dat) == Origin::Zeros {
            return self.hold(body, dat);
        }
        if !self.sums.contains(&dat) {
            self.sums.push(dat);
            body.lines.before.push(format!("auto sum{dat} = no_increment<{}, {}>();", value_type(position), arg.dim));
        }
        format!("sum{dat}")
    }

    pub fn store(&mut self, body: &mut Body<'_>, &HeldRow { dat, fate, .. }: &HeldRow) {
        let (table, test) = match fate {
            Fate::Dropped => return,
            Fate::Stored => (format!("p.output{dat}"), format!("p.output{dat}.data")),
            Fate::StoredIfChanged => (format!("p.table{dat}"), format!("ballot(has_changed{dat})")),
        };
        let held = self.hold(body, dat);
        if fate == Fate::StoredIfChanged {
            body.lines.declare.push(format!("bool has_changed{dat} = false;"));
            body.lines.before.push(format!("has_changed{dat} = !same_bits({held}, origin{dat});"));
        }
        let store = body.store_together(dat, &table, &held);
        body.lines.together.push(format!("if ({test}) {store}"));
    }
}
