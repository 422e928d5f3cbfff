//! Cuts a chain into the loops that share a kernel.

use std::collections::BTreeMap;
use std::ops::Range;

use super::forms::{Form, Prospect};
use super::member::Member;
use crate::base::{Access, DatId, SetId};
use crate::mesh::Mesh;
use crate::pattern::{ArgPattern, Retyped};
use crate::task::DatArg;

/// A kernel with more than these would take too long to compile, or too many registers.
const MOST_STAGES: usize = 12;
const MOST_HELD_BYTES: usize = 768;

/// What a kernel does with a dat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    /// Whether each thread holds its own row.
    pub is_held: bool,
    /// Whether it changes that.
    pub is_changed: bool,
    /// Whether threads read other rows, from memory.
    pub is_read_by_others: bool,
    /// Whether they add to other rows, by atomics.
    pub is_added_to: bool,
}

impl Use {
    fn of(arg: DatArg, form: &Form) -> Self {
        let writes = arg.access.writes();
        let is_held = match form {
            Form::InPlace => arg.via.is_none(),
            // With one side, what it reads there is the thread's own row too.
            Form::Gathered(gathering) => writes || arg.via.is_some_and(|via| gathering.is_only_side(via)),
        };
        let is_changed = is_held && writes;
        Self { is_held, is_changed, is_read_by_others: !is_held && !writes, is_added_to: !is_held && writes }
    }

    /// Whether it gives the right values in a kernel whose earlier stages have made this use of the dat. A row that
    /// others have read may be changed, as it can go to a second copy.
    fn may_follow(self, earlier: Self) -> bool {
        let is_seen = |it: Self| it.is_held || it.is_read_by_others;
        let misses_a_change = self.is_read_by_others && earlier.is_changed;
        let races = self.is_added_to && is_seen(earlier) || earlier.is_added_to && is_seen(self);
        !misses_a_change && !races
    }

    fn and(self, other: Self) -> Self {
        Self {
            is_held: self.is_held || other.is_held,
            is_changed: self.is_changed || other.is_changed,
            is_read_by_others: self.is_read_by_others || other.is_read_by_others,
            is_added_to: self.is_added_to || other.is_added_to,
        }
    }
}

/// How a kernel takes a dat's rows. All its stages must agree on that.
type View = (usize, usize, Option<Retyped>);

fn view(arg: &ArgPattern) -> View {
    (arg.dim, arg.value_bytes, arg.retyped)
}

/// Consecutive loops, which run as some by themselves and then one kernel.
#[derive(Debug)]
pub struct Group {
    pub set: SetId,
    /// The kernel's loops, by their positions in the chain.
    pub stages: Vec<(usize, Form)>,
    /// Small loops from between those, which can as well run first. A boundary's increments often can.
    pub hoisted: Vec<usize>,
    pub uses: BTreeMap<DatId, Use>,
    views: BTreeMap<DatId, View>,
}

impl Group {
    pub fn loops(&self) -> Range<usize> {
        self.stages[0].0..self.stages[self.stages.len() - 1].0 + 1
    }

    fn held_bytes(&self) -> usize {
        let held = self.uses.iter().filter(|(_, it)| it.is_held);
        held.map(|(dat, _)| self.views[dat].0 * self.views[dat].1).sum()
    }
}

/// A chain, with the one form that each loop may take in a kernel.
pub struct Grouping<'a> {
    pub members: &'a [Member<'a>],
    pub forms: &'a [Option<Form>],
    pub mesh: &'a Mesh,
    pub is_reproducible: bool,
    /// Whether a loop with results may follow a gather that is not cheap.
    pub joins_results: bool,
}

impl Grouping<'_> {
    pub fn groups(&self) -> Vec<Group> {
        let mut groups = Vec::new();
        let mut next = 0;
        while next < self.members.len() {
            match self.group_at(next) {
                Some(group) => {
                    next = group.loops().end;
                    groups.push(group);
                }
                None => next += 1,
            }
        }
        groups
    }

    /// Stages that set a sum to zero keep a boundary's increments from running first. If a kernel without them gets
    /// further, they have one of their own.
    fn group_at(&self, first: usize) -> Option<Group> {
        let longest = self.longest_group(first, self.members.len())?;
        let is_gathered = |(_, form): &&(usize, Form)| matches!(form, Form::Gathered(_));
        let gets_further = |at| {
            self.longest_group(at, self.members.len())
                .is_some_and(|it| it.loops().end > longest.loops().end && !it.hoisted.is_empty())
        };
        match longest.stages.iter().find(is_gathered) {
            Some(&(gather, _)) if gather > first && gets_further(gather) => self.longest_group(first, gather),
            _ => Some(longest),
        }
    }

    fn longest_group(&self, first: usize, end: usize) -> Option<Group> {
        let set = self.forms[first].as_ref()?.set(&self.members[first]);
        let mut group =
            Group { set, stages: Vec::new(), hoisted: Vec::new(), uses: BTreeMap::new(), views: BTreeMap::new() };
        for (at, member) in self.members[..end].iter().enumerate().skip(first) {
            if at > first && member.follows_exchange {
                break;
            }
            match self.forms[at].as_ref().filter(|form| self.admits(&group, member, form)) {
                Some(form) => self.add(&mut group, at, form),
                None if at > first && self.may_hoist(&group, member) => group.hoisted.push(at),
                None => break,
            }
        }
        let last = group.stages.last()?.0;
        group.hoisted.retain(|&at| at < last);
        Some(group)
    }

    fn admits(&self, group: &Group, member: &Member<'_>, form: &Form) -> bool {
        let args = || member.call.dats().zip(member.pattern.dats().map(|(_, arg)| arg));
        let is_safe = |(arg, shape): (DatArg, &ArgPattern)| {
            let earlier = group.uses.get(&arg.dat).copied().unwrap_or_default();
            let mut views = args().filter(|(other, _)| other.dat == arg.dat).map(|(_, other)| view(other));
            let is_alike = |other: View| other == view(shape);
            Use::of(arg, form).may_follow(earlier)
                && views.all(is_alike)
                && group.views.get(&arg.dat).copied().is_none_or(is_alike)
        };
        let is_new = |arg: DatArg| Use::of(arg, form).is_held && !group.uses.get(&arg.dat).is_some_and(|it| it.is_held);
        let new_rows: BTreeMap<_, _> = args().filter(|(arg, _)| is_new(*arg)).map(|(arg, it)| (arg.dat, it)).collect();
        let held_bytes = group.held_bytes() + new_rows.values().map(|arg| arg.row_bytes()).sum::<usize>();
        form.set(member) == group.set
            && group.stages.len() < MOST_STAGES
            && held_bytes <= MOST_HELD_BYTES
            && (!member.has_results() || self.admits_results(group))
            && args().all(is_safe)
    }

    fn admits_results(&self, group: &Group) -> bool {
        let is_heavy = |form: &Form| matches!(form, Form::Gathered(it) if it.prospect != Prospect::Cheap);
        // A reproducible total is decoded for one loop.
        let has_a_total = |at: usize| self.is_reproducible && self.members[at].has_results();
        group.stages.iter().all(|(at, form)| !has_a_total(*at) && (self.joins_results || !is_heavy(form)))
    }

    fn add(&self, group: &mut Group, at: usize, form: &Form) {
        let member = &self.members[at];
        for (arg, (_, shape)) in member.call.dats().zip(member.pattern.dats()) {
            let earlier = group.uses.entry(arg.dat).or_default();
            *earlier = earlier.and(Use::of(arg, form));
            group.views.insert(arg.dat, view(shape));
        }
        group.stages.push((at, form.clone()));
    }

    /// Whether a loop is small, and gives the same results ahead of the group's stages as after them.
    fn may_hoist(&self, group: &Group, member: &Member<'_>) -> bool {
        let mesh = self.mesh;
        let only_adds = |of: &Member<'_>, arg: DatArg| {
            arg.access == Access::Increment && arg.via.is_some() && !of.pattern.needs_colours() && !self.is_reproducible
        };
        let commutes = |stage: &Member<'_>| {
            let mut pairs = stage.call.dats().flat_map(|theirs| member.call.dats().map(move |mine| (theirs, mine)));
            pairs.all(|(theirs, mine)| {
                mesh.holder(theirs.dat) != mesh.holder(mine.dat)
                    || !theirs.access.writes() && !mine.access.writes()
                    || only_adds(stage, theirs) && only_adds(member, mine)
            })
        };
        mesh[member.call.set].sizes.owned < mesh[group.set].sizes.owned
            && !member.has_results()
            && group.stages.iter().all(|(at, _)| commutes(&self.members[*at]))
    }
}
