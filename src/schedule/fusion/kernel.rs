//! Describes a group's kernel, and says which of the mesh's tables it takes.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::forms::Form;
use super::grouping::{Group, Use};
use super::inverse::InverseMap;
use super::member::{MapSlot, Member};
use super::values::{Value, Values, overwrites};
use crate::base::{Access, DatId, SetId};
use crate::mesh::Mesh;
use crate::pattern::fusion::{Fate, Fusion, Gather, HeldRow, Origin, Stage};
use crate::pattern::{ArgPattern, Kind, Pattern, Reach};
use crate::task::Arg;

/// A fused kernel, for some consecutive loops of a chain.
#[derive(Debug, PartialEq, Eq)]
pub struct KernelPlan {
    pub loops: Range<usize>,
    /// Those that run by themselves, before it.
    pub hoisted: Vec<usize>,
    /// The others, one for each stage.
    pub stages: Vec<usize>,
    pub set: SetId,
    /// That of the stages that run in place.
    pub reach: Reach,
    pub fusion: Fusion,
    /// For each of the pattern's columns.
    pub columns: Vec<MapSlot>,
    /// For each of its dat arguments.
    pub dats: Vec<DatId>,
    /// For each list of each gathered stage, with that stage's loop.
    pub inverses: Vec<(usize, InverseMap)>,
    /// For each row whose fate is `Stored`.
    pub outputs: Vec<Output>,
    /// The dats that it replaces without a look at their memory, as it knows their values.
    pub replaced: Vec<DatId>,
    /// The bytes that it must move.
    pub traffic: usize,
}

/// A dat whose held rows are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub dat: DatId,
    /// Whether other threads read the old rows, so that the new ones must go to another copy.
    pub must_go_apart: bool,
    /// The next loop of the chain that has the dat.
    pub next_use: Option<usize>,
}

/// The rest of the chain, for a group's kernel.
pub struct Surroundings<'a> {
    pub members: &'a [Member<'a>],
    /// From [`Values::along`].
    pub values: &'a [Values],
    pub mesh: &'a Mesh,
}

impl KernelPlan {
    pub fn new(group: &Group, around: &Surroundings<'_>) -> Self {
        let members = around.members;
        let mut joined = Joined::default();
        let mut inverses = Vec::new();
        for (at, form) in &group.stages {
            joined.add(&members[*at], form);
            if let Form::Gathered(gathering) = form {
                inverses.extend(gathering.inverses.iter().map(|inverse| (*at, inverse.clone())));
            }
        }
        let Joined { args, pattern, stages, .. } = joined;
        let slot_of = |(position, slot): (usize, usize)| {
            let via = args[position].via().expect("a column has a map");
            (via.map, via.slot + slot)
        };
        let in_place = group.stages.iter().filter(|(_, form)| matches!(form, Form::InPlace));
        let mut plan = Self {
            loops: group.loops(),
            hoisted: group.hoisted.clone(),
            stages: group.stages.iter().map(|(at, _)| *at).collect(),
            set: group.set,
            reach: in_place.map(|(at, _)| members[*at].call.reach()).max().unwrap_or(Reach::Direct),
            columns: pattern.columns().map(slot_of).collect(),
            dats: args.iter().filter_map(|arg| Some(arg.dat()?.dat)).collect(),
            fusion: Fusion { pattern, stages, rows: Vec::new() },
            inverses,
            outputs: Vec::new(),
            replaced: Vec::new(),
            traffic: 0,
        };
        let dat_at = |first: usize| (first, args[first].dat().expect("it is a dat").dat);
        let held: Vec<_> = held_dats(&plan.fusion).into_iter().map(dat_at).collect();
        plan.hold_rows(&held, group, around);
        plan.traffic = plan.least_traffic(group, around.mesh);
        plan
    }

    /// Settles what each `held` dat's rows start as, and what becomes of them. Each comes with its first argument.
    fn hold_rows(&mut self, held: &[(usize, DatId)], group: &Group, around: &Surroundings<'_>) {
        let &Surroundings { members, values, mesh } = around;
        let mut before = values[self.loops.start].clone();
        for &at in &self.hoisted {
            before.forget_written(&members[at], mesh);
        }
        let use_from = |first: usize, dat| (first..members.len()).find(|&at| members[at].touches(dat, mesh));
        // Memory need not hold such a dat's values, as the last kernel to change them may have dropped its store.
        let is_unseen_from = |first, dat| use_from(first, dat).is_some_and(|at| overwrites(&members[at], dat, mesh));
        let is_loaded = |dat| before.of(dat).is_none() && !is_unseen_from(self.loops.start, dat);
        let loaded = |dat: DatId| held.iter().find(|it| it.1 == dat && is_loaded(dat)).map(|it| it.0);
        for &(first, dat) in held {
            let origin = match before.of(dat).filter(|_| !is_unseen_from(self.loops.start, dat)) {
                Some(Value::Zeros) => Origin::Zeros,
                Some(Value::SameAs(other)) => loaded(other).map_or(Origin::Loaded, Origin::SameAs),
                None => Origin::Loaded,
            };
            let Use { is_changed, is_read_by_others, .. } = group.uses[&dat];
            let next_use = use_from(self.loops.end, dat);
            // A residual that ends as zeros has most likely begun so.
            let was_likely_zeros = origin == Origin::Zeros || self.fusion.pattern.0[first].access == Access::Increment;
            let stays_zeros = was_likely_zeros && values[self.loops.end].of(dat) == Some(Value::Zeros);
            let fate = match () {
                _ if !is_changed || is_unseen_from(self.loops.end, dat) => Fate::Dropped,
                _ if stays_zeros && !is_read_by_others => Fate::StoredIfChanged,
                _ => Fate::Stored,
            };
            if fate == Fate::Stored {
                self.outputs.push(Output { dat, must_go_apart: is_read_by_others, next_use });
            }
            let needs_memory = origin == Origin::Loaded
                || is_read_by_others
                || self.hoisted.iter().any(|&at| members[at].touches(dat, mesh));
            if !needs_memory && is_changed && fate != Fate::StoredIfChanged {
                self.replaced.push(dat);
            }
            self.fusion.rows.push(HeldRow { dat: first, origin, fate });
        }
    }

    pub fn gathers(&self) -> bool {
        !self.inverses.is_empty()
    }

    /// Each list and column once, each dat once if its values are needed, and once more if it is changed.
    fn least_traffic(&self, group: &Group, mesh: &Mesh) -> usize {
        let Fusion { pattern, stages, .. } = &self.fusion;
        let is_in_place = |position| stages.iter().any(|it| it.gather.is_none() && it.args.contains(&position));
        let columns = pattern.columns().filter(|&(position, _)| is_in_place(position)).count();
        let firsts = pattern.dats().zip(&self.dats).filter(|((position, arg), _)| arg.same_dat_as == *position);
        let of_dat = |((position, first), &dat): ((usize, &ArgPattern), &DatId)| {
            let is_known = self.fusion.rows.iter().any(|row| row.dat == position && row.origin != Origin::Loaded);
            let is_loaded = first.access != Access::Write && !is_known;
            let is_stored = group.uses[&dat].is_added_to || self.outputs.iter().any(|output| output.dat == dat);
            (usize::from(is_loaded) + usize::from(is_stored)) * mesh.owned_rows(dat).values().len()
        };
        let lists: FxHashSet<&InverseMap> = self.inverses.iter().map(|(_, inverse)| inverse).collect();
        columns * mesh[self.set].sizes.owned * size_of::<i32>()
            + firsts.map(of_dat).sum::<usize>()
            + lists.into_iter().map(InverseMap::bytes).sum::<usize>()
    }
}

/// The arguments of several loops, as those of one.
#[derive(Default)]
struct Joined<'a> {
    args: Vec<&'a Arg>,
    pattern: Pattern,
    stages: Vec<Stage>,
    /// The positions of the arguments of the stages that run in place.
    in_place: Vec<usize>,
    /// Those of the last stage.
    last_inverses: Vec<InverseMap>,
}

impl<'a> Joined<'a> {
    fn add(&mut self, member: &Member<'a>, form: &Form) {
        let offset = self.args.len();
        self.args.extend(member.call.args);
        let args = offset..self.args.len();
        let earlier = std::mem::take(&mut self.last_inverses);
        let gather = match form {
            Form::InPlace => {
                self.in_place.extend(args.clone());
                None
            }
            Form::Gathered(gathering) => {
                let sides = gathering.gather.sides.iter().map(|&(position, slot)| (offset + position, slot)).collect();
                self.last_inverses.clone_from(&gathering.inverses);
                Some(Gather { sides, repeats_lists: earlier == gathering.inverses, ..gathering.gather.clone() })
            }
        };
        for (position, shape) in args.clone().zip(&member.pattern.0) {
            let mut shape = moved(*shape, offset, member.discards);
            if let Some(arg) = self.args[position].dat() {
                let is_same = |other: &&Arg| other.dat().is_some_and(|other| other.dat == arg.dat);
                shape.same_dat_as = self.args.iter().position(is_same).unwrap_or(position);
            }
            if shape.indirect && gather.is_none() {
                let is_same = |other: &usize| self.args[*other].via() == self.args[position].via();
                shape.same_entry_as = self.in_place.iter().copied().find(is_same).unwrap_or(position);
            }
            self.pattern.0.push(shape);
        }
        self.stages.push(Stage { args, gather });
    }
}

/// An argument of a loop whose first is at `offset`. A result that the loop `discards` becomes scratch space.
fn moved(arg: ArgPattern, offset: usize, discards: bool) -> ArgPattern {
    let arg = ArgPattern { same_entry_as: offset + arg.same_entry_as, same_dat_as: offset + arg.same_dat_as, ..arg };
    match arg.kind {
        Kind::Global | Kind::Info(_) if discards && arg.access != Access::Read => {
            ArgPattern { kind: Kind::Global, access: Access::Work, floating: false, ..arg }
        }
        Kind::Info(leader) => ArgPattern { kind: Kind::Info(offset + leader), ..arg },
        _ => arg,
    }
}

/// The first arguments on the dats that a stage takes directly in place, or through a side.
fn held_dats(fusion: &Fusion) -> Vec<usize> {
    let mut firsts = Vec::new();
    for stage in &fusion.stages {
        let is_held = |arg: &ArgPattern| match &stage.gather {
            None => !arg.indirect,
            Some(gather) => arg.indirect && gather.sides.iter().any(|side| side.0 == arg.same_entry_as),
        };
        let held = fusion.args(stage).filter(|(_, arg)| arg.kind == Kind::Dat && is_held(arg));
        firsts.extend(held.map(|(_, arg)| arg.same_dat_as));
    }
    firsts.sort_unstable();
    firsts.dedup();
    firsts
}
