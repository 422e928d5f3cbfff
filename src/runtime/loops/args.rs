//! A loop's arguments, and what follows from them.

use std::cell::Cell;

use super::super::{HaloRead, Runtime};
use crate::base::{Access, Arithmetic, DatId, MapId, Result, Scalar, SetId, bail, ensure};
use crate::mesh::layout::{self, DeviceLayout};
use crate::mesh::{Mesh, Role};
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::plan::{Column, Reach};

/// The way through a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Via {
    /// The map.
    pub map: MapId,
    /// The slot; 0 for a vector argument.
    pub slot: usize,
    /// How many slots a vector argument takes, else 0.
    pub slots: usize,
}

impl Via {
    /// The slots that it reads.
    pub fn slots(self) -> std::ops::Range<usize> {
        self.slot..self.slot + self.slots.max(1)
    }
}

/// A dat as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DatArg {
    /// The dat.
    pub dat: DatId,
    /// The way to its rows; `None` for the element's own.
    pub via: Option<Via>,
    /// How the kernel uses it.
    pub access: Access,
}

/// The program's own variable as an argument.
#[derive(Clone, Debug)]
pub struct GlobalArg<'a> {
    /// The variable. Another argument may name it too.
    pub bytes: &'a [Cell<u8>],
    /// Its number of values.
    pub dim: usize,
    /// How to reduce its values, if that is known.
    pub arithmetic: Option<Arithmetic>,
}

impl GlobalArg<'_> {
    /// Copies the variable out.
    pub fn load(&self, into: &mut [u8]) {
        into.iter_mut().zip(self.bytes).for_each(|(byte, cell)| *byte = cell.get());
    }

    fn overlaps(&self, other: &GlobalArg<'_>) -> bool {
        let mine = self.bytes.as_ptr_range();
        let theirs = other.bytes.as_ptr_range();
        mine.start < theirs.end && theirs.start < mine.end
    }

    /// Sets the variable.
    pub fn store(&self, from: &[u8]) {
        self.bytes.iter().zip(from).for_each(|(cell, &byte)| cell.set(byte));
    }
}

/// An argument.
#[derive(Clone, Debug)]
pub enum Arg<'a> {
    /// A dat.
    Dat(DatArg),
    /// The element's number, or its map entry.
    Index(Option<Via>),
    /// A global.
    Global(GlobalArg<'a>, Access),
    /// A payload that follows the minimum or maximum at this position.
    Info(GlobalArg<'a>, usize),
    /// Switched off; a vector argument still has its number of slots.
    Inactive(usize),
}

impl<'a> Arg<'a> {
    /// The dat, if it is one.
    pub fn dat(&self) -> Option<DatArg> {
        if let Self::Dat(arg) = self { Some(*arg) } else { None }
    }

    /// The variable, if it is a global or an info.
    pub fn global(&self) -> Option<&GlobalArg<'a>> {
        if let Self::Global(global, _) | Self::Info(global, _) = self { Some(global) } else { None }
    }

    /// How it is used, if it is a dat or a global.
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Dat(DatArg { access, .. }) | Self::Global(_, access) => Some(*access),
            _ => None,
        }
    }

    /// The same argument, with `variable` for its own if it is a global or an info.
    pub fn with_variable<'b>(&self, variable: impl FnOnce() -> &'b [Cell<u8>]) -> Arg<'b> {
        let like =
            |old: &GlobalArg<'_>| GlobalArg { bytes: variable(), dim: old.dim, arithmetic: old.arithmetic.clone() };
        match *self {
            Self::Dat(arg) => Arg::Dat(arg),
            Self::Index(via) => Arg::Index(via),
            Self::Global(ref global, access) => Arg::Global(like(global), access),
            Self::Info(ref global, leader) => Arg::Info(like(global), leader),
            Self::Inactive(slots) => Arg::Inactive(slots),
        }
    }

    /// Its way through a map.
    pub fn via(&self) -> Option<Via> {
        match self {
            Self::Dat(arg) => arg.via,
            Self::Index(via) => *via,
            _ => None,
        }
    }
}

/// One call of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop<'a> {
    /// Its name.
    pub name: &'a str,
    /// The set that it runs over.
    pub set: SetId,
    /// Its arguments, which have passed [`Runtime::check_arg`].
    pub args: &'a [Arg<'a>],
}

impl Loop<'_> {
    /// Its dats.
    pub fn dats(&self) -> impl Iterator<Item = DatArg> + Clone {
        self.args.iter().filter_map(Arg::dat)
    }

    /// The set whose rows an argument names, if it goes this way.
    pub fn set_reached(&self, mesh: &Mesh, via: Option<Via>) -> SetId {
        via.map_or(self.set, |via| mesh[via.map].to)
    }

    /// How much of the set it runs on.
    pub fn reach(&self) -> Reach {
        let reach = |arg: DatArg| match arg.via {
            None => Reach::Direct,
            Some(_) if arg.access.writes() => Reach::Exec,
            Some(_) => Reach::Owned,
        };
        self.dats().map(reach).max().unwrap_or(Reach::Direct)
    }

    /// The halos that it reads.
    pub fn halo_reads(&self) -> Vec<HaloRead> {
        let runs_exec = self.reach() == Reach::Exec;
        let reads = self.dats().filter(|arg| arg.access.reads() && (arg.via.is_some() || runs_exec));
        reads.map(|arg| HaloRead { dat: arg.dat, map: arg.via.map(|via| via.map) }).collect()
    }

    /// The ways from its elements to rows that others may write.
    pub fn contested_columns(&self, mesh: &Mesh, pattern: &Pattern) -> Vec<Column> {
        self.columns(mesh, |position| pattern.is_contested(position))
    }

    /// The ways from its elements to the rows of the dats at some positions.
    pub fn columns(&self, mesh: &Mesh, is_wanted: impl Fn(usize) -> bool) -> Vec<Column> {
        let mut columns = Vec::new();
        for arg in self.args.iter().enumerate().filter_map(|(at, arg)| arg.dat().filter(|_| is_wanted(at))) {
            // An overlay's rows are its holder's.
            let set = mesh[mesh.holder(arg.dat)].set;
            match arg.via {
                Some(via) => columns.extend(via.slots().map(|slot| Column { set, via: Some((via.map, slot)) })),
                None => columns.push(Column { set, via: None }),
            }
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The bytes that it must move: each map column and each dat once, or twice if that is both read and written.
    pub fn traffic(&self, mesh: &Mesh, pattern: &Pattern) -> usize {
        let elements = mesh[self.set].sizes.owned;
        let bytes = |(position, (arg, shape)): (usize, (&Arg<'_>, &ArgPattern))| {
            let entries = if shape.indirect && shape.same_entry_as == position { elements * shape.rows() } else { 0 };
            let values = arg.dat().filter(|_| shape.same_dat_as == position).map_or(0, |arg| {
                let touched = elements * pattern.sharing(position).map(ArgPattern::rows).sum::<usize>();
                let read = pattern.sharing(position).any(|arg| arg.access != Access::Write);
                let passes = usize::from(read) + usize::from(pattern.is_written(position));
                passes * layout::extent(touched.min(mesh[mesh[arg.dat].set].sizes.owned), shape.row_bytes())
            });
            entries * size_of::<i32>() + values
        };
        self.args.iter().zip(&pattern.0).enumerate().map(bytes).sum()
    }
}

impl Runtime {
    /// Checks that an argument of a loop over `set` stays within its memory and can be computed with. The caller's
    /// message names its dat and its map.
    pub fn check_arg(&mut self, set: SetId, arg: &Arg<'_>, all: &[Arg<'_>]) -> Result<()> {
        let mesh = &self.mesh;
        if let Some(via) = arg.via() {
            let map = &mesh[via.map];
            let last = via.slots().end - 1;
            let from = &mesh[map.from].name;
            let over = &mesh[set].name;
            ensure!(map.from == set, "the map is from set {from:?}, but the loop is over {over:?}");
            ensure!(last < map.dim, "the map has dim {}, so it has no index {last}", map.dim);
        }
        match arg {
            Arg::Dat(arg) => self.check_dat(set, *arg),
            Arg::Global(..) => check_reduction(arg),
            Arg::Info(_, leader) => match all.get(*leader) {
                Some(Arg::Global(_, Access::Min | Access::Max) | Arg::Inactive(_)) => Ok(()),
                _ => bail!("op_arg_info follows argument {leader}, which is not an OP_MIN or OP_MAX global"),
            },
            Arg::Index(_) | Arg::Inactive(_) => Ok(()),
        }
    }

    fn check_dat(&mut self, set: SetId, arg: DatArg) -> Result<()> {
        let mesh = &self.mesh;
        let dat = &self.mesh[arg.dat];
        let for_globals = matches!(arg.access, Access::Min | Access::Max | Access::Work);
        ensure!(!for_globals, "the dat is passed as {}, which is only for globals", arg.access);
        ensure!(
            !arg.access.writes() || arg.via.is_none_or(|via| mesh[via.map].role != Role::ReadOnly),
            "the dat is passed as {}, but the stencil was declared with OP_READ; write through the block's centre, or \
             declare the stencil with OP_RW",
            arg.access
        );
        let reached = arg.via.map_or(set, |via| mesh[via.map].to);
        if reached == dat.set {
            return Ok(());
        }
        let route = if arg.via.is_some() { "the map leads to" } else { "the loop is over" };
        let mistake = format!("the dat is on set {:?}, but {route} {:?}", mesh[dat.set].name, mesh[reached].name);
        ensure!(self.comm.size() == 1 && mesh[reached].sizes.total() <= mesh[dat.set].sizes.total(), "{mistake}");
        self.tolerate(mistake)?;
        self.stop_hiding_order(&format!("a loop takes dat {:?} for one on another set", self.mesh[arg.dat].name));
        Ok(())
    }

    /// The pattern of a loop's arguments.
    pub fn pattern(&self, args: &[Arg<'_>]) -> Pattern {
        let describe = |(position, arg): (usize, &Arg<'_>)| {
            let first = |same: &dyn Fn(&Arg<'_>) -> bool| args[..position].iter().position(same).unwrap_or(position);
            let route = |kind| match arg.via() {
                Some(via) => {
                    let same_entry_as = first(&|other| other.via() == Some(via));
                    ArgPattern { indirect: true, slots: via.slots, same_entry_as, ..ArgPattern::new(kind, position) }
                }
                None => ArgPattern::new(kind, position),
            };
            let variable = |kind, access, global: &GlobalArg<'_>| ArgPattern {
                access,
                dim: global.dim,
                value_bytes: global.bytes.len() / global.dim,
                floating: access == Access::Increment
                    && matches!(global.arithmetic, Some(Arithmetic::Scalar(scalar)) if scalar.is_real()),
                same_dat_as: first(&|other| {
                    let both_read = access == Access::Read && matches!(other, Arg::Global(_, Access::Read));
                    !both_read && other.global().is_some_and(|other| other.overlaps(global))
                }),
                ..route(kind)
            };
            match arg {
                Arg::Dat(DatArg { dat, access, .. }) => {
                    let shape = &self.mesh[*dat].shape;
                    let holder = self.mesh.holder(*dat);
                    let scalar = Scalar::identify(&shape.type_name, shape.value_bytes);
                    ArgPattern {
                        access: *access,
                        dim: shape.dim,
                        value_bytes: shape.value_bytes,
                        same_dat_as: first(&|other| {
                            other.dat().is_some_and(|other| self.mesh.holder(other.dat) == holder)
                        }),
                        soa: self.accelerator.is_some() && DeviceLayout::is_soa(shape.dim, shape.soa),
                        atomic: scalar.is_some_and(Scalar::is_atomic),
                        floating: scalar.is_some_and(Scalar::is_real),
                        ..route(Kind::Dat)
                    }
                }
                Arg::Index(_) => route(Kind::Index),
                Arg::Global(global, access) => variable(Kind::Global, *access, global),
                Arg::Info(global, leader) => variable(Kind::Info(*leader), Access::Write, global),
                Arg::Inactive(slots) => ArgPattern { slots: *slots, ..route(Kind::Inactive) },
            }
        };
        Pattern(args.iter().enumerate().map(describe).collect())
    }
}

/// Checks that a global's type has the operator that its access mode needs.
pub fn check_reduction(arg: &Arg<'_>) -> Result<()> {
    let Arg::Global(global, access) = arg else { return Ok(()) };
    let (possible, operator) = match access {
        Access::Increment => (global.arithmetic.as_ref().is_some_and(Arithmetic::can_add), "+="),
        Access::Min | Access::Max => (global.arithmetic.as_ref().is_some_and(Arithmetic::can_compare), "<"),
        _ => return Ok(()),
    };
    ensure!(possible, "a global is passed as {access}, but no operator {operator} is known for its type");
    Ok(())
}
