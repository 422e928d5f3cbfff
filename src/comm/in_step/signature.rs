//! One rank's running signature, and its latest steps.
//!
//! A rank may skip a loop in which it has no element to run. So signatures are not compared for equality, but summed:
//! among the ranks that must take a step, the lowest counts it negatively for all the others. The sum is zero if they agree.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::Hash;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use crate::base::Rank;
use crate::comm::history::{History, Identity, Participants, Step};
use crate::comm::{Comm, MessageBuffer, fingerprint};

/// How many steps an error can look back on.
const REMEMBERED_STEPS: usize = 256;
/// How many different steps keep their descriptions.
const DESCRIPTIONS: usize = 4096;

/// Folds a step into a signature. Sums of the results must not cancel, which those of a multiplicative hash could.
fn chain(signature: u64, step: u64) -> u64 {
    let product = u128::from(signature ^ 0x243f_6a88_85a3_08d3) * u128::from(step ^ 0x1319_8a2e_0370_7345);
    (product >> 64) as u64 ^ product as u64
}

/// What a reduction carries beside its value.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Piggyback {
    /// The signature of the collective calls.
    calls: u64,
    /// Not zero once two ranks' `calls` have differed.
    calls_differ: u64,
    unmatched_halos: u64,
    loops: Identity,
}

impl Piggyback {
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            calls: self.calls,
            calls_differ: self.calls_differ | other.calls_differ | (self.calls ^ other.calls),
            unmatched_halos: self.unmatched_halos.wrapping_add(other.unmatched_halos),
            loops: self.loops.zip(other.loops, u64::wrapping_add),
        }
    }

    pub(super) fn is_one_call(self) -> bool {
        self.calls_differ == 0
    }

    pub(super) fn messages_agree(self) -> bool {
        self.is_one_call() && self.unmatched_halos == 0
    }

    pub(super) fn loops_agree(self) -> bool {
        self.loops.matches(Identity::default())
    }
}

/// What the ranks compare of a loop, or of an application of an operator.
#[derive(Clone, Copy)]
pub struct LoopNote {
    pub participants: Participants,
    pub identity: Identity,
    /// The layout of its results, if it ends in a reduction.
    pub results: Option<u64>,
}

/// The ranks that have elements in some kind of loop.
#[derive(Clone, Copy, Default)]
struct Group {
    has_all_ranks: bool,
    has_this_rank: bool,
    /// What this rank's signature counts for in the sum.
    weight: u64,
    signature: Identity,
}

impl Group {
    fn new(me: Rank, is_member: bool, [members, lowest]: [u32; 2], ranks: usize) -> Self {
        let weight = if me.0 == lowest { 1u64.wrapping_sub(members.into()) } else { is_member.into() };
        let has_all_ranks = members as usize == ranks;
        Self { has_all_ranks, has_this_rank: is_member, weight, signature: Identity::default() }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    position: u64,
    participants: Participants,
    identity: Identity,
    description: u64,
}

#[derive(Default)]
struct State {
    /// Counts the steps that all ranks must take.
    position: u64,
    calls: u64,
    everyone: Group,
    groups: Vec<Group>,
    /// This rank's terms of the sums in a [`Piggyback`].
    loops: Identity,
    unmatched_halos: u64,
    /// Whether a reduction has found the ranks in step since the latest loop or call began.
    is_confirmed: bool,
    compares_loops: bool,
    /// The steps since the one in which that last happened.
    recent: VecDeque<Entry>,
    descriptions: FxHashMap<u64, String>,
    /// The latest step, if it is a loop that counts only once a reduction follows; and who must then have run it.
    skippable: Option<(Participants, Identity)>,
}

impl State {
    fn count(&mut self, participants: Participants, identity: Identity) {
        let context = self.everyone.signature;
        let group = match participants {
            Participants::All => &mut self.everyone,
            Participants::Group(number) => &mut self.groups[number],
            Participants::Any => return,
        };
        group.signature = group.signature.zip(context.zip(identity, u64::wrapping_add), chain);
        self.loops = self.loops.zip(group.signature, |sum, term| sum.wrapping_add(term.wrapping_mul(group.weight)));
        self.position += u64::from(participants == Participants::All);
    }

    fn count_results(&mut self, note: LoopNote) {
        if let Some(layout) = note.results {
            self.calls = chain(self.calls, layout);
        }
    }

    fn stamp(&self, is_lenient: bool) -> u64 {
        if is_lenient { self.calls } else { self.calls ^ self.everyone.signature.arguments }
    }

    fn resolve(&self, participants: Participants) -> Participants {
        let Participants::Group(number) = participants else { return participants };
        match self.groups.get(number) {
            Some(group) if group.has_all_ranks => Participants::All,
            Some(_) => participants,
            None => Participants::Any,
        }
    }

    fn take(
        &mut self,
        participants: Participants,
        identity: Identity,
        description: u64,
        describe: impl FnOnce() -> String,
    ) {
        if self.descriptions.len() == DESCRIPTIONS {
            self.descriptions.retain(|key, _| self.recent.iter().any(|entry| entry.description == *key));
        }
        self.descriptions.entry(description).or_insert_with(describe);
        if self.recent.len() == REMEMBERED_STEPS {
            self.recent.pop_front();
        }
        let participants = self.resolve(participants);
        self.recent.push_back(Entry { position: self.position, participants, identity, description });
        self.count(participants, identity);
        self.is_confirmed = false;
    }
}

/// What one rank has done so far. Each step comes with a function that describes it, which is seldom called.
pub struct Steps {
    rank: Rank,
    /// Whether ranks may run different loops, as long as their messages fit.
    is_lenient: bool,
    state: RefCell<State>,
}

impl Steps {
    pub fn new(comm: &dyn Comm, is_lenient: bool) -> Self {
        let everyone = Group::new(comm.rank(), true, [comm.size() as u32, 0], comm.size());
        let state = State { everyone, is_confirmed: true, compares_loops: true, ..State::default() };
        Self { rank: comm.rank(), is_lenient, state: RefCell::new(state) }
    }

    /// Collective. Forms the groups anew, from whether this rank is in each.
    pub fn form_groups(&self, comm: &dyn Comm, memberships: &[bool]) {
        let vote = |&is_member: &bool| if is_member { [1, self.rank.0] } else { [0, u32::MAX] };
        let mut tallies: Vec<[u32; 2]> = memberships.iter().map(vote).collect();
        comm.reduce_each(&mut tallies, |a, b| [a[0] + b[0], a[1].min(b[1])]);
        let group = |(&is_member, tally)| Group::new(self.rank, is_member, tally, comm.size());
        self.state.borrow_mut().groups = memberships.iter().zip(tallies).map(group).collect();
    }

    pub fn group_count(&self) -> usize {
        self.state.borrow().groups.len()
    }

    /// Notes a collective call. Calls with one `kind` go together, whatever their `names`.
    pub fn note_call(&self, kind: impl Hash, names: impl Hash, describe: impl FnOnce() -> String) {
        let kind = fingerprint(kind);
        let mut state = self.state.borrow_mut();
        state.calls = chain(state.calls, kind);
        state.skippable = None;
        state.take(Participants::All, Identity::of_arguments(kind), fingerprint((kind, names)), describe);
    }

    /// Notes a loop, or an application of an operator.
    pub fn note_loop(&self, note: LoopNote, describe: impl FnOnce() -> String) {
        let mut state = self.state.borrow_mut();
        state.skippable = None;
        state.take(note.participants, note.identity, fingerprint(note.identity), describe);
        state.count_results(note);
    }

    /// Notes a loop that any rank may skip, unless [`Self::count_skippable_loop`] follows.
    pub fn note_skippable_loop(
        &self,
        participants: Participants,
        identity: Identity,
        describe: impl FnOnce() -> String,
    ) {
        self.note_loop(LoopNote { participants: Participants::Any, identity, results: None }, describe);
        self.state.borrow_mut().skippable = Some((participants, identity));
    }

    /// Counts the latest loop if it was skippable, now that it has turned out to matter.
    pub fn count_skippable_loop(&self) {
        let mut state = self.state.borrow_mut();
        let Some((participants, identity)) = state.skippable.take() else { return };
        let participants = state.resolve(participants);
        state.count(participants, identity);
        if let Some(entry) = state.recent.iter_mut().rev().find(|entry| entry.identity == identity) {
            entry.participants = participants;
        }
    }

    /// Notes a halo exchange. A rank cannot miss a message that it does not expect, so the next reduction adds up all that
    /// were sent, less all that were expected.
    pub fn note_halos(&self, [outgoing, incoming]: [&MessageBuffer; 2], dats: u64, describe: impl FnOnce() -> String) {
        let sum = |buffer: &MessageBuffer, ends: &dyn Fn(Rank) -> [Rank; 2]| {
            let messages = buffer.messages.iter().zip(&buffer.labels);
            messages.map(|((peer, _), &label)| chain(label, fingerprint(ends(*peer)))).fold(0, u64::wrapping_add)
        };
        let sent = sum(outgoing, &|to| [self.rank, to]);
        let expected = sum(incoming, &|from| [from, self.rank]);
        let mut state = self.state.borrow_mut();
        state.unmatched_halos = state.unmatched_halos.wrapping_add(sent).wrapping_sub(expected);
        let was_confirmed = state.is_confirmed;
        state.take(Participants::Any, Identity::of_arguments(dats), dats, describe);
        // Ranks without a part in an exchange may not know of it.
        state.is_confirmed = was_confirmed;
    }

    /// The latest steps, in words.
    pub fn history(&self) -> History {
        let state = self.state.borrow();
        let remember = |&Entry { position, participants, identity, description }: &Entry| Step {
            position,
            participants,
            identity,
            text: state.descriptions[&description].clone(),
        };
        let groups = state.groups.iter().enumerate();
        History {
            position: state.position,
            absences: groups.filter(|(_, group)| !group.has_this_rank).map(|(number, _)| number).collect(),
            steps: state.recent.iter().map(remember).collect(),
        }
    }

    pub fn is_lenient(&self) -> bool {
        self.is_lenient
    }

    /// What the labels of the latest step's messages must have.
    pub fn stamp(&self) -> u64 {
        self.state.borrow().stamp(self.is_lenient)
    }

    /// The same for each of the `loops` that are the next steps.
    pub fn stamps_of(&self, loops: impl Iterator<Item = LoopNote>) -> Vec<u64> {
        let present = self.state.borrow();
        let mut future = State { calls: present.calls, everyone: present.everyone, ..State::default() };
        let mut stamps = Vec::new();
        for note in loops {
            if present.resolve(note.participants) == Participants::All {
                future.count(Participants::All, note.identity);
            }
            future.count_results(note);
            stamps.push(future.stamp(self.is_lenient));
        }
        stamps
    }

    pub(super) fn position(&self) -> u64 {
        self.state.borrow().position
    }

    pub(super) fn piggyback(&self) -> Piggyback {
        let State { calls, unmatched_halos, loops, .. } = *self.state.borrow();
        Piggyback { calls, calls_differ: 0, unmatched_halos, loops }
    }

    pub(super) fn are_confirmed(&self) -> bool {
        self.state.borrow().is_confirmed
    }

    /// Records that all ranks have been found in step, and know that they are in the same one.
    pub(super) fn confirm(&self) {
        self.forget_before(self.position());
        self.state.borrow_mut().is_confirmed = true;
    }

    /// Records that all ranks were in step at a `position`. Errors need look back no further than the step that led there.
    pub(super) fn forget_before(&self, position: u64) {
        let recent = &mut self.state.borrow_mut().recent;
        let last =
            recent.iter().rposition(|entry| entry.participants == Participants::All && entry.position < position);
        recent.drain(..last.unwrap_or(0));
    }

    pub(super) fn compares_loops(&self) -> bool {
        self.state.borrow().compares_loops
    }

    pub(super) fn stop_comparing_loops(&self) {
        self.state.borrow_mut().compares_loops = false;
    }
}
