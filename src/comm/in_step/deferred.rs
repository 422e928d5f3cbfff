//! Reductions that wait, so as to share one collective.
//!
//! Ranks need not agree on which do. A collective is always for the oldest reduction, which is the same on all, and has
//! room for those that follow. If the ranks have put the same ones there, all are complete; otherwise only the oldest is.

use std::collections::VecDeque;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};

use super::signature::{Piggyback, Steps};
use crate::comm::{Combine, Reduction};

/// Values start on a multiple of this, as a type may need.
const ALIGNMENT: usize = 16;
/// The most bytes that follow the oldest reduction.
const MOST_ROOM: usize = 2048;
/// After ranks have differed, so many reductions go alone, and twice as many each further time.
const FIRST_PAUSE: u64 = 64;

/// This rank's part of a reduction, with its signature as it was then.
struct Waiting {
    value: Vec<u8>,
    reduction: Box<dyn Reduction>,
    piggyback: Piggyback,
    position: u64,
}

/// What follows the values.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Trailer {
    /// That of the last value, which tells whether the ranks have sent the same ones.
    last: Piggyback,
    /// The most room that any rank could have used.
    wanted_room: u64,
}

impl Trailer {
    fn of(message: &[u8]) -> Self {
        pod_read_unaligned(&message[message.len() - size_of::<Self>()..])
    }
}

/// All but the reductions that wait follows from collectives, and so is the same on all ranks.
#[derive(Default)]
pub(super) struct Deferred {
    /// Oldest first.
    waiting: VecDeque<Waiting>,
    /// It grows as it is wanted, so a program whose reductions never wait sends no padding.
    room: usize,
    completed: u64,
    /// The number of the first reduction that may wait again.
    paused_until: u64,
    pauses: u32,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Adds the reduction of the latest step, and returns whether it may wait.
    pub fn push(&mut self, steps: &Steps, value: Vec<u8>, reduction: Box<dyn Reduction>) -> bool {
        let number = self.completed + self.waiting.len() as u64;
        self.waiting.push_back(Waiting { value, reduction, piggyback: steps.piggyback(), position: steps.position() });
        number >= self.paused_until
    }

    /// Collective. Completes at least the oldest reduction, by one `all_reduce`, which judges the piggyback that it gets.
    pub fn complete_some(&mut self, steps: &Steps, all_reduce: impl FnOnce(Piggyback, &mut [u8], Combine<'_>)) {
        let (mut message, places) = self.message();
        all_reduce(self.waiting[0].piggyback, &mut message, &|lower, higher| self.combine(&places, lower, higher));

        let Trailer { last, wanted_room } = Trailer::of(&message);
        let are_alike = last.messages_agree() && (last.loops_agree() || !steps.compares_loops());
        let count = if are_alike { places.len() } else { 1 };
        for (waiting, place) in self.waiting.drain(..count).zip(places) {
            waiting.reduction.deliver(&message[place]);
            steps.forget_before(waiting.position);
        }
        self.room = self.room.max(wanted_room as usize);
        // Ranks that differ may each wait for the other until one loses patience, which must not happen often.
        if !are_alike && self.completed >= self.paused_until {
            self.paused_until = self.completed + (FIRST_PAUSE << self.pauses);
            self.pauses += 1;
        }
        self.completed += count as u64;
    }

    /// The message for the next collective, and the places of the values that it has.
    fn message(&self) -> (Vec<u8>, Vec<Range<usize>>) {
        let padded = |waiting: &Waiting| waiting.value.len().next_multiple_of(ALIGNMENT);
        let oldest = padded(&self.waiting[0]);
        let mut message = vec![0; oldest + self.room];
        let mut places = Vec::new();
        let mut end = 0;
        for waiting in &self.waiting {
            if end + padded(waiting) > oldest + MOST_ROOM {
                break;
            }
            if end + padded(waiting) <= message.len() {
                let place = end..end + waiting.value.len();
                message[place.clone()].copy_from_slice(&waiting.value);
                places.push(place);
            }
            end += padded(waiting);
        }
        let trailer = Trailer { last: self.waiting[places.len() - 1].piggyback, wanted_room: (end - oldest) as u64 };
        message.extend_from_slice(bytes_of(&trailer));
        (message, places)
    }

    fn combine(&self, places: &[Range<usize>], lower: &mut [u8], higher: &[u8]) {
        let [ours, theirs] = [&*lower, higher].map(Trailer::of);
        let trailer =
            Trailer { last: ours.last.join(theirs.last), wanted_room: ours.wanted_room.max(theirs.wanted_room) };
        let count = if trailer.last.is_one_call() { places.len() } else { 1 };
        for (waiting, place) in self.waiting.iter().zip(&places[..count]) {
            waiting.reduction.combine(&mut lower[place.clone()], &higher[place.clone()]);
        }
        let values = lower.len() - size_of::<Trailer>();
        lower[values..].copy_from_slice(bytes_of(&trailer));
    }
}
