//! The renumbering that nobody has asked for. It happens where it pays, and is hidden from the program.
//!
//! What would show a hidden order is given the former one: indices, and the loops that `loops/order.rs` picks out. Where
//! that cannot be done, or costs more than the renumbering gains, one rank goes back to the declared order. Several ranks
//! never do, as one alone cannot move its rows; their local order is the library's anyway.

use std::time::Instant;

use super::super::Store;
use crate::base::{Result, SetId};
use crate::forest::Blocks;
use crate::mesh::HiddenOrder;
use crate::renumber;

/// Maps that come after the first loops wait until loops have gone over the whole mesh this often, since a program that
/// declares its mesh in stages has more to come. Each later examination waits twice as long.
const PASSES_BEFORE_EXAMINING: u64 = 8;
/// The passes without a look at the arrays that are worth another renumbering. Each look doubles them.
const PASSES_WITHOUT_A_LOOK: u64 = 128;
/// The passes over the whole mesh, on one thread and in its former order, that cost about what undoing a renumbering does.
const PASSES_WORTH_UNDOING: u64 = 8;
/// An element of a loop through a map gains about twice what an element that runs in the former order loses.
const GAIN_OVER_LOSS: u64 = 2;

/// How much a program can see of the order that rows are stored in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    /// It has no translated loop.
    #[default]
    Untranslated,
    /// It may read the library's arrays. The text says where, and what to change.
    Looks(String),
    /// It has done so since this was last said, but holds on to none, and its next look will be noticed in time.
    HasLooked(String),
    /// It never does, or its first look will be noticed in time.
    Blind,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Next {
    /// To measure the order, before the next loop.
    #[default]
    Examine,
    /// The same, once loops have run this many more elements.
    ExamineAfter(u64),
    /// Nothing, unless more maps come.
    Rest,
    /// To go back to the declared order, before the next loop.
    Restore,
    /// Nothing, for good.
    Never,
}

#[derive(Default)]
pub(super) struct ByDefault {
    sight: Sight,
    next: Next,
    examinations: u32,
    /// The examinations in a row that have found that the program had looked.
    looks_in_a_row: u32,
    /// How many maps there were when [`Store::may_hide_order`] last measured them, and its answer.
    forecast: (usize, bool),
    /// What hidden orders have gained and lost so far, in elements on one thread.
    gains: u64,
    losses: u64,
}

impl ByDefault {
    pub fn new(ranks: usize) -> Self {
        // Several ranks examine the order whenever they build halos.
        Self { next: if ranks == 1 { Next::Examine } else { Next::Rest }, ..Self::default() }
    }

    pub fn is_due(&self) -> bool {
        matches!(self.next, Next::Examine | Next::Restore)
    }

    /// Takes the mesh for complete.
    pub fn stop_waiting(&mut self) {
        if let Next::ExamineAfter(_) = self.next {
            self.next = Next::Examine;
        }
    }
}

impl Store {
    /// Says what the program can see. If that is more than before, the next [`Self::ensure_halos`] hides nothing.
    pub fn set_sight(&mut self, sight: Sight) {
        if let Sight::Looks(why) = &sight
            && self.has_hidden_order()
        {
            self.stop_hiding_order(why);
            if self.context.comm.size() > 1 {
                self.mesh.sets.iter_mut().for_each(|set| set.hidden = None);
            }
        }
        self.distribution.by_default.sight = sight;
    }

    /// Whether any set is in an order that the program must not notice.
    pub fn has_hidden_order(&self) -> bool {
        self.has_renumbered() && self.mesh.sets.iter().any(|set| set.hidden.is_some())
    }

    /// Whether one rank's order is hidden or is likely to be, going by the maps so far.
    pub fn may_hide_order(&mut self) -> bool {
        let maps = self.mesh.maps.len();
        let (measured, would_pay) = self.distribution.by_default.forecast;
        if !would_pay && maps > measured + measured / 8 {
            self.distribution.by_default.forecast = (maps, self.renumbering_would_pay());
        }
        let ByDefault { next, forecast: (_, would_pay), .. } = &self.distribution.by_default;
        *next != Next::Never && (maps == 0 || *would_pay) || self.has_hidden_order()
    }

    /// Puts one rank's rows back for a program that is about to look at them. If that was its last word, nothing is lost
    /// and nothing is said.
    pub fn give_way_to_look(&mut self) -> Result<()> {
        self.distribution.by_default.next = Next::ExamineAfter(0);
        self.go_back()
    }

    fn go_back(&mut self) -> Result<()> {
        self.bring_all_to_host()?;
        self.undo_hidden_order()?;
        self.rows_have_moved()
    }

    /// Has one rank go back to the declared order for good, at the next [`Self::ensure_halos`], and says `why`.
    pub fn stop_hiding_order(&mut self, why: &str) {
        let is_restored = self.context.comm.size() == 1 && self.has_hidden_order();
        if is_restored && self.distribution.by_default.next != Next::Restore {
            self.context
                .notices
                .notice(format!("the mesh goes back to its declared order, in which loops are slower, since {why}"));
        }
        self.distribution.by_default.next = if is_restored { Next::Restore } else { Next::Never };
    }

    /// Whether loops that could show a hidden order still run in the former one.
    pub(crate) fn keeps_former_order(&self) -> bool {
        self.distribution.by_default.next != Next::Never
    }

    /// Records that a new map is the first to connect a set.
    pub(super) fn await_more_maps(&mut self) {
        let ByDefault { next, examinations, .. } = &self.distribution.by_default;
        if *next != Next::Rest {
            return;
        }
        self.distribution.by_default.next = match examinations.checked_sub(1) {
            None => Next::Examine,
            Some(repeats) => self.examine_after(PASSES_BEFORE_EXAMINING, repeats),
        };
    }

    /// Counts a loop over `set`, which `has_gained` from the order if it went through a map in storage order.
    #[inline]
    pub(crate) fn count_loop(&mut self, set: SetId, has_gained: bool) {
        let elements = self.mesh[set].sizes.owned as u64;
        let state = &mut self.distribution.by_default;
        if has_gained {
            state.gains += GAIN_OVER_LOSS * elements;
        }
        if let Next::ExamineAfter(left) = state.next {
            state.next = left.checked_sub(elements).map_or(Next::Examine, Next::ExamineAfter);
        }
    }

    /// Counts the loop `name`, which has run in the former order on that many `threads`. The counts are not times, so
    /// that all runs decide alike, and have the same bits.
    pub(crate) fn count_loop_in_former_order(&mut self, name: &str, set: SetId, threads: usize) {
        let all_threads = self.context.pool.threads() as u64;
        let allowance = PASSES_WORTH_UNDOING * self.all_elements() * all_threads;
        let state = &mut self.distribution.by_default;
        state.losses += self.mesh[set].sizes.owned as u64 * all_threads / threads as u64;
        if state.losses > state.gains + allowance {
            self.stop_hiding_order(&format!(
                "much of the work is in loops such as {name:?}, whose results depend on the order of their elements; \
                 `lop2 translate --explain` says what their kernels do"
            ));
        }
    }

    fn examine_after(&self, passes: u64, doublings: u32) -> Next {
        Next::ExamineAfter((passes * self.all_elements()) << doublings.min(20))
    }

    fn all_elements(&self) -> u64 {
        self.mesh.sets.iter().map(|set| set.sizes.owned as u64).sum()
    }

    /// Does what is due on one rank.
    pub(super) fn follow_default_alone(&mut self) -> Result<()> {
        let next = std::mem::replace(&mut self.distribution.by_default.next, Next::Rest);
        if next == Next::Restore {
            self.distribution.by_default.next = Next::Never;
            return self.go_back();
        }
        if self.mesh.maps.is_empty() || self.distribution.by_default.sight == Sight::Untranslated {
            return Ok(());
        }
        self.distribution.by_default.examinations += 1;
        let start = Instant::now();
        if !self.renumbering_would_pay() {
            return Ok(());
        }
        if let Some(why) = self.why_not_renumber_alone() {
            self.distribution.by_default.next = Next::Never;
            self.say_why_not(&why);
            return Ok(());
        }
        if self.waits_for_looks_to_stop() {
            return Ok(());
        }
        self.bring_all_to_host()?;
        let blocks = self.blocks_of_connected_sets();
        self.renumber_sets(start, &blocks, |_| true)?;
        self.rows_have_moved()
    }

    /// Looks that came before any loop are most likely part of the program's set-up.
    fn waits_for_looks_to_stop(&mut self) -> bool {
        let ByDefault { sight, examinations, looks_in_a_row, .. } = &mut self.distribution.by_default;
        let (Sight::HasLooked(why), 2..) = (sight.clone(), *examinations) else {
            *looks_in_a_row = 0;
            return false;
        };
        *looks_in_a_row += 1;
        let doublings = *examinations - 2;
        if *looks_in_a_row == 2 {
            self.say_why_not(&why);
        }
        self.distribution.by_default.next = self.examine_after(PASSES_WITHOUT_A_LOOK, doublings);
        true
    }

    fn say_why_not(&mut self, why: &str) {
        self.context.notices.notice(format!("the mesh is not renumbered, which would make loops faster, since {why}"));
    }

    fn why_not_renumber_alone(&self) -> Option<String> {
        if let Sight::Looks(why) = &self.distribution.by_default.sight {
            return Some(why.clone());
        }
        if self.flags.no_realloc {
            return Some("OP_NO_REALLOC keeps dats in the program's arrays; leave that out".to_owned());
        }
        let set = &self.mesh[*self.shortened_sets().first()?].name;
        Some(format!("the program has changed the size of set {set:?}; loop over a set of that size instead"))
    }

    /// Collective. Renumbers where that pays, on ranks that have just built their halos.
    pub(super) fn follow_default_on_ranks(&mut self) -> Result<()> {
        let start = Instant::now();
        let blocks = self.blocks_of_connected_sets();
        let is_blind = self.distribution.by_default.sight == Sight::Blind;
        // A program may count on rows that nothing has moved: it can read them, keep them in its arrays, or cut them off.
        let may_move = |set: SetId| {
            let is_lent = |dat| self.mesh.buffer(dat).is_lent();
            let is_shared = self.halo(set).is_some_and(|halo| !halo.is_empty());
            let is_free = self.mesh[set].origin.is_some() || is_blind && is_shared;
            is_free && !self.mesh.stored_on(set).into_iter().any(is_lent)
        };
        let may_move: Vec<bool> = self.mesh.set_ids().map(may_move).collect();
        let mut outcome = Ok(());
        if may_move.contains(&true) && self.renumbering_would_pay() {
            outcome = self.renumber_sets(start, &blocks, |set| may_move[set.0]);
        }
        self.distribution.renumbering.happened = self.context.comm.sum(self.has_renumbered().into()) > 0;
        self.context.comm.agree(outcome)
    }

    /// `LOP2_CHECK` is there to show what the program does, and is slow in any order.
    fn renumbering_would_pay(&self) -> bool {
        let is_allowed =
            self.context.options.renumber.is_none() && !self.wants_renumbering() && !self.context.options.check;
        is_allowed && renumber::assess(&self.mesh, self.hardware().threads()).is_some()
    }

    fn renumber_sets(
        &mut self,
        start: Instant,
        blocks: &[Option<Blocks>],
        may_move: impl Fn(SetId) -> bool,
    ) -> Result<()> {
        let is_hidden = matches!(self.distribution.by_default.sight, Sight::Blind | Sight::HasLooked(_));
        let mut orders = self.orders_for_locality();
        for (set, order) in self.mesh.set_ids().zip(&mut orders) {
            order.take_if(|order| !may_move(set) || order.is_sorted());
            if order.is_some() && is_hidden {
                self.mesh[set].hidden = Some(HiddenOrder::default());
            }
        }
        self.renumber_by(orders, blocks, start)
    }

    /// Puts the rows of all sets with a hidden order back. The host's tables must be current.
    pub(super) fn undo_hidden_order(&mut self) -> Result<()> {
        let hidden: Vec<SetId> = self.mesh.set_ids().filter(|&set| self.mesh[set].hidden.is_some()).collect();
        if hidden.is_empty() {
            return Ok(());
        }
        self.distribution.renumbering.happened = false;
        self.undo_renumbering(&hidden)
    }

    /// Goes back to the declared order at once, if it is hidden, on one rank.
    pub fn restore_declared_order(&mut self, why: &str) -> Result<()> {
        if self.context.comm.size() > 1 || !self.has_hidden_order() {
            return Ok(());
        }
        self.stop_hiding_order(why);
        self.follow_default_alone()
    }
}
