//! Whether a kernel keeps to OP_WRITE, OP_INC, OP_MIN and OP_MAX: it is called again with other values in those.

use super::finding::{Finding, Topic};
use super::sandbox::{Poisoned, Sandbox, Spot};
use super::value::{Change, Poison, Verdict};
use crate::base::Access;
use crate::sys::dry_run::Watchdog;
use crate::sys::fences::Side;

/// How often a breach must recur before it is believed. A kernel that draws random numbers passes that by chance once
/// in billions of times.
const CONFIRMATIONS: usize = 16;

/// What shows that the values of a poisoned argument matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Breach {
    /// Its own value with this index.
    Own(usize),
    /// The argument at this position.
    Other(usize),
}

/// Tries the element that is on the sandbox. Its snapshots serve one element after another.
pub struct Prober<'a> {
    watchdog: &'a Watchdog,
    start: Vec<u8>,
    end: Vec<u8>,
    /// The end of the trial from zero.
    added: Vec<u8>,
}

fn is_poisoned(spot: &Spot<'_>, poisoned: Poisoned) -> bool {
    let can_be = matches!(spot.access, Access::Write | Access::Increment | Access::Min | Access::Max);
    can_be && (poisoned == Poisoned::All || poisoned == Poisoned::Only(spot.position))
}

/// What a kernel has done if its result depends on an argument with this access mode.
pub fn misuse(access: Access) -> String {
    format!("it is passed as {access}, but the kernel reads it")
}

impl<'a> Prober<'a> {
    pub fn new(watchdog: &'a Watchdog, sandbox: &Sandbox<'_>) -> Self {
        let [start, end, added] = [(); 3].map(|()| sandbox.before.clone());
        Self { watchdog, start, end, added }
    }

    /// Whether all is well with every argument poisoned at once, which is the quick way to tell. `after` is what the
    /// element really does.
    pub fn finds_no_misuse(&mut self, sandbox: &mut Sandbox<'_>, after: &[u8]) -> bool {
        self.breach(sandbox, after, Poisoned::All).is_none()
    }

    /// Poisons one argument at a time, to find the one at fault.
    pub fn find_misuse(&mut self, sandbox: &mut Sandbox<'_>, after: &[u8]) -> Option<Finding> {
        let (position, breach) = (0..sandbox.subject.call.args.len())
            .find_map(|position| Some((position, self.breach(sandbox, after, Poisoned::Only(position))?)))?;
        // The rounds differ in length, so that a kernel that counts its calls cannot keep in step.
        for round in 0..CONFIRMATIONS {
            let repeats = (0..=round).all(|_| {
                sandbox.call_as_is(self.watchdog, Side::Back, &mut self.end);
                sandbox.outputs().all(|spot| is_same(spot, &self.end, after))
            });
            if !repeats || self.breach(sandbox, after, Poisoned::Only(position)) != Some(breach) {
                return Some(Finding::unrepeatable());
            }
        }
        let access = sandbox.outputs().find(|spot| is_poisoned(spot, Poisoned::Only(position)))?.access;
        let what = match (breach, access) {
            (Breach::Other(other), _) => {
                format!("{}: {} depends on it", misuse(access), sandbox.subject.argument(other, ", ") + ",")
            }
            (Breach::Own(index), Access::Write) => {
                format!("{}: its value {index} depends on what was there", misuse(access))
            }
            (Breach::Own(index), Access::Increment) => {
                format!(
                    "it is passed as {access}, but the kernel reads or assigns its value {index}, and does not only \
                     add to it"
                )
            }
            (Breach::Own(index), _) => {
                let better = if access == Access::Min { "smaller" } else { "larger" };
                format!(
                    "it is passed as {access}, but the kernel assigns its value {index}, and does not keep the \
                     {better} one"
                )
            }
        };
        Some(sandbox.subject.finding(Topic::Misuse, sandbox.element, Some(position), what))
    }

    fn breach(&mut self, sandbox: &mut Sandbox<'_>, after: &[u8], poisoned: Poisoned) -> Option<Breach> {
        sandbox.outputs().find(|spot| is_poisoned(spot, poisoned))?;
        [Poison::Zero, Poison::High, Poison::Low].into_iter().find_map(|trial| {
            self.run(sandbox, after, poisoned, trial);
            (0..sandbox.spots.len()).find_map(|spot| self.judge(sandbox, sandbox.spots[spot], after, poisoned, trial))
        })
    }

    fn run(&mut self, sandbox: &mut Sandbox<'_>, after: &[u8], poisoned: Poisoned, trial: Poison) {
        self.start.copy_from_slice(&sandbox.before);
        for Spot { slot, access, .. } in sandbox.outputs().filter(|spot| is_poisoned(spot, poisoned)) {
            let values = self.start[slot.place.clone()].chunks_exact_mut(slot.ty.bytes);
            let salts = slot.place.start / slot.ty.bytes..;
            for (value, salt) in values.zip(salts) {
                slot.ty.poison(value, *access, trial, salt);
            }
        }
        if self.start == sandbox.before {
            self.end.copy_from_slice(after);
        } else {
            sandbox.call(self.watchdog, Side::Back, poisoned, &self.start, &mut self.end);
        }
        if trial == Poison::Zero {
            self.added.copy_from_slice(&self.end);
        }
    }

    fn judge(
        &self,
        sandbox: &mut Sandbox<'_>,
        spot: Spot<'_>,
        after: &[u8],
        poisoned: Poisoned,
        trial: Poison,
    ) -> Option<Breach> {
        if !is_poisoned(&spot, poisoned) {
            let is_free = !spot.access.writes() || spot.access == Access::Work;
            let is_fine = is_free || is_same(&spot, &self.end, after) || may_follow(sandbox, &spot, poisoned);
            return (!is_fine).then_some(Breach::Other(spot.position));
        }
        let ty = &spot.slot.ty;
        let place = spot.slot.place.clone();
        let mut values = place.step_by(ty.bytes).map(|start| start..start + ty.bytes);
        let is_broken = |at: std::ops::Range<usize>| {
            let tried = Change { from: &self.start[at.clone()], to: &self.end[at.clone()] };
            let real = Change { from: &sandbox.before[at.clone()], to: &after[at.clone()] };
            match ty.judge(spot.access, trial, tried, real, &self.added[at.clone()]) {
                Verdict::Kept => false,
                Verdict::Broken => true,
                Verdict::Off(error) => poisoned == Poisoned::All || self.resolves(sandbox, &spot, at, after, error),
            }
        };
        values.position(is_broken).map(Breach::Own)
    }

    /// Whether a sum's result follows a change in its start that is far below `error`, which rounding would hide.
    fn resolves(
        &self,
        sandbox: &mut Sandbox<'_>,
        spot: &Spot<'_>,
        at: std::ops::Range<usize>,
        after: &[u8],
        error: f64,
    ) -> bool {
        let ty = &spot.slot.ty;
        let nudge = error / 4096.0;
        let mut start = sandbox.before.clone();
        let mut end = after.to_vec();
        ty.set_real(&mut start[at.clone()], ty.real(&sandbox.before[at.clone()]) + nudge);
        sandbox.call(self.watchdog, Side::Back, Poisoned::Only(spot.position), &start, &mut end);
        (ty.real(&end[at.clone()]) - ty.real(&after[at]) - nudge).abs() < nudge / 2.0
    }
}

/// Whether two snapshots agree on a spot.
fn is_same(spot: &Spot<'_>, a: &[u8], b: &[u8]) -> bool {
    let ty = &spot.slot.ty;
    let [a, b] = [a, b].map(|snapshot| &snapshot[spot.slot.place.clone()]);
    a == b || a.chunks_exact(ty.bytes).zip(b.chunks_exact(ty.bytes)).all(|(a, b)| ty.are_alike(a, b, 0.0))
}

/// Programs keep the place of a minimum or a maximum in another global, as well as in an info.
fn may_follow(sandbox: &Sandbox<'_>, spot: &Spot<'_>, poisoned: Poisoned) -> bool {
    let is_extreme =
        |it: &Spot<'_>| poisoned == Poisoned::Only(it.position) && matches!(it.access, Access::Min | Access::Max);
    sandbox.subject.is_global(spot.slot) && spot.access != Access::Increment && sandbox.outputs().any(is_extreme)
}
