//! When to renumber unasked, and when to go back to the declared order.
//!
//! It counts elements and never reads a clock, so that all runs decide alike, and have the same bits.

use crate::mesh::{Mesh, Set};

/// Maps that come after the first loops wait until loops have gone over the whole mesh this often, since a program that
/// declares its mesh in stages has more to come. Each later examination waits twice as long.
const PASSES_BEFORE_EXAMINING: u64 = 8;
/// The passes without a raw access to the arrays that are worth another renumbering. Each access doubles them.
const PASSES_WITHOUT_ACCESS: u64 = 128;
/// The passes over the whole mesh, on one thread and in its former order, that cost about what undoing a renumbering does.
const PASSES_WORTH_UNDOING: u64 = 8;
/// An element of a loop through a map gains about twice what an element that runs in the former order loses.
const GAIN_OVER_LOSS: u64 = 2;

/// Whether the program can see the order that rows are stored in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// It has no translated loop, so nothing is known.
    #[default]
    Untranslated,
    /// It may read the library's arrays. The text says where, and what to change.
    Visible(String),
    /// It has done so since this was last said, but holds on to none, and its next access will be noticed in time.
    Seen(String),
    /// It never does, or its first access will be noticed in time.
    Invisible,
}

/// What one rank must do before its next loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// Measure the order, and renumber if that pays.
    Examine,
    /// Go back to the declared order.
    Restore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Next {
    Now(Due),
    /// To examine the order once loops have run this many more elements.
    ExamineAfter(u64),
    /// Nothing, unless more maps come.
    #[default]
    Idle,
    /// Nothing, for good.
    Never,
}

#[derive(Default)]
pub struct OrderPolicy {
    pub visibility: Visibility,
    /// How many maps there were when the order was last measured ahead of time, and whether renumbering would pay.
    pub forecast: (usize, bool),
    next: Next,
    examinations: u32,
    /// The examinations in a row that have found that the program had seen the order.
    seen_in_a_row: u32,
    /// What hidden orders have gained and lost so far, in elements on one thread.
    gains: u64,
    losses: u64,
}

impl OrderPolicy {
    pub fn new(ranks: usize) -> Self {
        // Several ranks examine the order whenever they build halos.
        Self { next: if ranks == 1 { Next::Now(Due::Examine) } else { Next::Idle }, ..Self::default() }
    }

    pub fn due(&self) -> Option<Due> {
        if let Next::Now(due) = self.next { Some(due) } else { None }
    }

    /// What is due, which the caller must then do.
    pub fn take_due(&mut self) -> Option<Due> {
        let due = self.due()?;
        self.next = if due == Due::Restore { Next::Never } else { Next::Idle };
        Some(due)
    }

    /// Whether an order may be hidden, so that loops which could show it must run in the former one.
    pub fn keeps_former_order(&self) -> bool {
        self.next != Next::Never
    }

    /// Hides no order from now on.
    pub fn give_up(&mut self) {
        self.next = Next::Never;
    }

    /// The same, once the declared order has been restored.
    pub fn restore_and_give_up(&mut self) {
        self.next = Next::Now(Due::Restore);
    }

    /// Has the order examined again once another loop has run.
    pub fn examine_after_a_loop(&mut self) {
        self.next = Next::ExamineAfter(0);
    }

    /// Takes the mesh for complete.
    pub fn stop_waiting(&mut self) {
        if let Next::ExamineAfter(_) = self.next {
            self.next = Next::Now(Due::Examine);
        }
    }

    /// Records that a new map is the first to connect a set.
    pub fn note_unordered_set(&mut self, mesh: &Mesh) {
        if self.next == Next::Idle {
            self.next = match self.examinations.checked_sub(1) {
                None => Next::Now(Due::Examine),
                Some(repeats) => examine_after(mesh, PASSES_BEFORE_EXAMINING, repeats),
            };
        }
    }

    pub fn count_examination(&mut self) {
        self.examinations += 1;
    }

    /// Puts a renumbering off while the program keeps reading its arrays. Returns how often in a row it has now done so.
    pub fn postpone_if_seen(&mut self, mesh: &Mesh) -> u32 {
        // Accesses that came before any loop are most likely part of the program's set-up.
        if matches!(self.visibility, Visibility::Seen(_)) && self.examinations >= 2 {
            self.seen_in_a_row += 1;
            self.next = examine_after(mesh, PASSES_WITHOUT_ACCESS, self.examinations - 2);
        } else {
            self.seen_in_a_row = 0;
        }
        self.seen_in_a_row
    }

    /// Counts a loop over `set`, which `has_gained` from the order if it went through a map in storage order.
    #[inline]
    pub fn count_loop(&mut self, set: &Set, has_gained: bool) {
        let elements = set.sizes.owned as u64;
        if has_gained {
            self.gains += GAIN_OVER_LOSS * elements;
        }
        if let Next::ExamineAfter(left) = self.next {
            self.next = left.checked_sub(elements).map_or(Next::Now(Due::Examine), Next::ExamineAfter);
        }
    }

    /// Counts a `loss`, in elements on one of that many `threads`. Returns whether going back would pay by now.
    pub fn count_loss(&mut self, mesh: &Mesh, loss: u64, threads: u64) -> bool {
        self.losses += loss;
        self.losses > self.gains + PASSES_WORTH_UNDOING * all_elements(mesh) * threads
    }
}

fn examine_after(mesh: &Mesh, passes: u64, doublings: u32) -> Next {
    Next::ExamineAfter((passes * all_elements(mesh)) << doublings.min(20))
}

fn all_elements(mesh: &Mesh) -> u64 {
    mesh.sets.iter().map(|set| set.sizes.owned as u64).sum()
}
