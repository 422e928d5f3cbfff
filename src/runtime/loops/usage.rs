//! What a kernel does with an argument outranks what its call declares.
//!
//! The plain loop on one process gives the answer. This picks for each argument the access mode that keeps it, and any
//! precaution that the mode alone cannot take (`precautions`).

use lop2_loop_abi::Reading;

use super::super::Runtime;
use super::precautions::{Care, Precaution};
use super::{Arg, DatArg, GlobalArg, args};
use crate::base::{Access, Arithmetic, Result};
use crate::mesh::Role;

/// How a kernel may change an argument. `lop2_usage` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Change {
    None,
    Adds,
    Lowers,
    Raises,
    /// The bits of the number.
    Flags(u64),
    Assigns,
    Updates,
    Unseen,
    /// Only its type is known, which lets it write.
    Unread,
}

/// What a kernel may do with one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// How it may change the values.
    pub change: Change,
    /// Which of them it reads.
    pub reading: Reading,
    /// Whether each load of a value that it changes follows a store that may have covered it.
    pub assigns_first: bool,
    /// A reduction that its update behaves like, though that is not proved.
    pub resembles: Option<Access>,
    /// A bit for each parameter that it sets along with a new minimum or maximum of this one.
    pub followers: u64,
}

impl Usage {
    /// What a parameter's type shows.
    pub fn of_type(is_const: bool) -> Self {
        let change = if is_const { Change::None } else { Change::Unread };
        Self { change, reading: Reading::Fixed, assigns_first: true, resembles: None, followers: 0 }
    }

    /// Whether other results depend on which elements have changed the argument so far.
    pub(super) fn leaks(self) -> bool {
        self.reading == Reading::Changing || self.followers != 0
    }

    /// Whether it needs the values for no more than its change.
    fn is_blind(self) -> bool {
        self.reading == Reading::None && self.followers == 0
    }

    fn only_assigns(self) -> bool {
        matches!(self.change, Change::Flags(_) | Change::Assigns) && self.is_blind()
    }

    /// Whether it reads what it changes only after it has assigned to it, as far as can be told.
    fn starts_afresh(self) -> bool {
        self.assigns_first || matches!(self.change, Change::Flags(_) | Change::Assigns) && !self.leaks()
    }

    /// The same, without the followers that are infos of the argument at `position`, or switched off.
    fn without_infos(mut self, position: usize, args: &[Arg<'_>]) -> Self {
        for (other, arg) in args.iter().enumerate().take(u64::BITS as usize) {
            if matches!(*arg, Arg::Info(_, leader) if leader == position) || matches!(arg, Arg::Inactive(_)) {
                self.followers &= !(1 << other);
            }
        }
        self
    }

    fn deed(self) -> &'static str {
        match self.change {
            _ if self.leaks() => "uses what earlier elements have left in it",
            Change::None => "reads it",
            Change::Adds | Change::Lowers | Change::Raises if self.reading != Reading::None => "reads it too",
            Change::Adds => "adds to it",
            Change::Lowers => "takes a minimum in it",
            Change::Raises => "takes a maximum in it",
            Change::Flags(_) | Change::Assigns => "assigns to it",
            Change::Updates => "changes it in another way",
            Change::Unseen => "hands it to code that the translator cannot follow",
            Change::Unread => "writes it",
        }
    }
}

/// How an argument is to run.
struct Correction {
    access: Access,
    cares: &'static [Care],
}

fn plainly(access: Access) -> Correction {
    Correction { access, cares: &[] }
}

impl Runtime {
    /// Gives the arguments of the loop `name` the modes that its kernel's `usages` call for. `is_parallel` says whether
    /// the kernel is known to have no effects beyond them. It fails where ranks cannot give the plain loop's answer.
    pub fn correct_modes(
        &mut self,
        name: &str,
        args: &mut [Arg<'_>],
        usages: &[Usage],
        is_parallel: bool,
    ) -> Result<Vec<Precaution>> {
        let declared = args.to_vec();
        let mut precautions = Vec::new();
        // An info goes last, as it depends on what has become of its leader.
        let mut positions: Vec<usize> = (0..args.len()).collect();
        positions.sort_by_key(|&position| matches!(declared[position], Arg::Info(..)));
        for position in positions {
            let usage = usages[position].without_infos(position, &declared);
            let (mode, correction) = match &declared[position] {
                Arg::Dat(arg) => (arg.access.to_string(), self.for_dat(*arg, usage, &declared, usages, is_parallel)),
                Arg::Global(global, access) => (access.to_string(), self.for_global(global, *access, usage)),
                Arg::Info(global, leader) if matches!(args[*leader], Arg::Global(_, access) if !is_extreme(access)) => {
                    ("an info".to_owned(), self.for_global(global, Access::Read, usage))
                }
                _ => continue,
            };
            // With one copy of each value, nothing can be out of date.
            let is_alone = self.comm.size() == 1 && self.accelerator.is_none();
            let is_needless = correction.cares.iter().all(|&care| care == Care::Doubted && is_alone);
            if is_needless && declared[position].access() == Some(correction.access) {
                continue;
            }
            let what =
                declared[position].dat().map_or("a global".into(), |it| format!("dat {:?}", self.mesh[it.dat].name));
            let misuse = format!("argument {position}: {what} is passed as {mode}, but the kernel {}", usage.deed());
            if correction.cares.contains(&Care::Carried) && self.comm.size() > 1 {
                self.refuse_on_ranks(name, &misuse)?;
                continue;
            }
            precautions.extend(correction.cares.iter().map(|&care| Precaution {
                position,
                care,
                misuse: misuse.clone(),
            }));
            args[position] = match declared[position].clone() {
                Arg::Dat(arg) => Arg::Dat(DatArg { access: correction.access, ..arg }),
                Arg::Global(global, _) | Arg::Info(global, _) => Arg::Global(global, correction.access),
                other => other,
            };
        }
        Ok(precautions)
    }

    /// Stops, unless `LOP2_CHECK` is there to see whether the kernel really does it.
    pub(super) fn refuse_on_ranks(&mut self, name: &str, misuse: &str) -> Result<()> {
        if !self.options.check {
            self.tolerate(format!("{misuse}, so several ranks cannot give the answer of one; change the kernel"))?;
            self.warn_of_tolerated(format_args!("loop {name:?}"));
        }
        Ok(())
    }

    fn for_dat(&self, arg: DatArg, usage: Usage, all: &[Arg<'_>], usages: &[Usage], is_parallel: bool) -> Correction {
        // Such a stencil has no exec halo, so the owner of a row cannot run all that write it.
        let cannot_write = arg.via.is_some_and(|via| self.mesh[via.map].role == Role::ReadOnly);
        let holder = self.mesh.holder(arg.dat);
        let sharing = std::iter::zip(all, usages)
            .filter_map(|(other, usage)| Some((other.dat().filter(|it| self.mesh.holder(it.dat) == holder)?, *usage)));
        let is_constant = sharing.clone().all(|(_, other)| other.change == Change::None);
        let access = match (arg.access, usage.change) {
            // Ranks then leave out the exec halo, which a kernel with effects elsewhere would show.
            (_, Change::None) if is_parallel && (is_constant || usage.is_blind()) => return plainly(Access::Read),
            (Access::ReadWrite, _) | (Access::Read, Change::None) => return plainly(arg.access),
            (_, Change::None) => return plainly(if usage.is_blind() { arg.access } else { Access::ReadWrite }),
            // To run the exec halo, as `OP_RW` does, would repeat the effects that the kernel may have elsewhere.
            (Access::Read, Change::Unread) => return Correction { access: Access::Read, cares: &[Care::Doubted] },
            (Access::Read, change) if cannot_write || change == Change::Unseen && !is_parallel => {
                return Correction { access: Access::Read, cares: &[Care::Doubted, Care::InTurn] };
            }
            (_, Change::Unread) => return plainly(arg.access),
            (_, Change::Unseen) if !usage.leaks() => return plainly(Access::ReadWrite),
            (Access::Increment, Change::Adds) if usage.is_blind() => return plainly(arg.access),
            (Access::Write, _) if usage.only_assigns() => return plainly(arg.access),
            (Access::Write, _) if usage.starts_afresh() => return plainly(Access::ReadWrite),
            (Access::Increment, Change::Updates) if !self.has_plain_numbers(arg) => return plainly(Access::ReadWrite),
            (Access::Read, Change::Adds) if usage.is_blind() => Access::Increment,
            _ => Access::ReadWrite,
        };
        let sees_changes = |it: Usage| it.leaks() || it.change == Change::None && !it.is_blind();
        let commutes = matches!(usage.change, Change::Adds | Change::Lowers | Change::Raises | Change::Flags(_))
            && sharing.clone().all(|(_, other)| other.change == usage.change || other.change == Change::None);
        let cares: &[Care] = match () {
            _ if sharing.clone().all(|(other, _)| other.via.is_none()) => &[],
            _ if sharing.clone().any(|(_, other)| sees_changes(other)) => &[Care::Ordered { leaks: true }],
            _ if commutes => &[],
            _ => &[Care::Ordered { leaks: false }],
        };
        Correction { access, cares }
    }

    /// The program's own types may add as they like.
    fn has_plain_numbers(&self, arg: DatArg) -> bool {
        let shape = &self.mesh[arg.dat].shape;
        crate::base::Scalar::identify(&shape.type_name, shape.value_bytes).is_some()
    }

    fn for_global(&self, global: &GlobalArg<'_>, declared: Access, usage: Usage) -> Correction {
        let is_logical = matches!(&global.arithmetic, Some(Arithmetic::User(user)) if user.is_logical());
        let is_plain = is_logical || matches!(global.arithmetic, Some(Arithmetic::Scalar(_)));
        let is_reduction = declared == Access::Increment || is_extreme(declared);
        let can = |access| args::check_reduction(&Arg::Global(global.clone(), access)).is_ok();
        let in_doubt = match declared {
            Access::Read if self.comm.size() > 1 => Correction { access: declared, cares: &[Care::Doubted] },
            _ if self.comm.size() > 1 || usage.change == Change::Unread => plainly(declared),
            _ => Correction { access: Access::ReadWrite, cares: &[Care::InTurn] },
        };
        match (declared, usage.change) {
            (Access::ReadWrite | Access::Write | Access::Work, Change::None) => plainly(Access::Read),
            (Access::ReadWrite, _) => plainly(declared),
            (Access::Increment, Change::None) if !usage.is_blind() => plainly(Access::Read),
            (_, Change::None) => plainly(declared),
            (Access::Work, _) if usage.starts_afresh() => plainly(declared),
            (Access::Write, Change::Flags(_) | Change::Assigns) if !usage.leaks() => plainly(declared),
            // The program's own types may add and compare as they like.
            (_, change) if is_reduction && !is_plain && !matches!(change, Change::Flags(_) | Change::Assigns) => {
                plainly(declared)
            }
            (_, Change::Unseen | Change::Unread) if !usage.leaks() => in_doubt,
            (Access::Write, _) if usage.assigns_first => in_doubt,
            (_, Change::Updates) if usage.resembles == Some(declared) && !usage.leaks() => in_doubt,
            (Access::Increment, Change::Adds) if usage.is_blind() => plainly(declared),
            (Access::Increment, Change::Raises) if is_logical && usage.is_blind() => plainly(declared),
            (_, Change::Adds) if usage.is_blind() && can(Access::Increment) => {
                Correction { access: Access::Increment, cares: &[Care::StartsOnce] }
            }
            (_, Change::Lowers) if !usage.leaks() && can(Access::Min) => plainly(Access::Min),
            (_, Change::Raises) if !usage.leaks() && can(Access::Max) => plainly(Access::Max),
            (_, Change::Flags(_)) if !usage.leaks() => plainly(Access::Write),
            (_, Change::Assigns) if usage.only_assigns() && is_plain => {
                Correction { access: Access::ReadWrite, cares: &[Care::InTurn, Care::Assigned] }
            }
            _ => Correction { access: Access::ReadWrite, cares: &[Care::InTurn, Care::Carried] },
        }
    }
}

fn is_extreme(access: Access) -> bool {
    matches!(access, Access::Min | Access::Max)
}
