//! A loop's set and arguments, and what they reach.

use super::{Arg, DatArg, Via};
use crate::base::{Access, Arithmetic, MapId, SetId};
use crate::mesh::{Mesh, layout};
use crate::pattern::{ArgPattern, Column, Pattern, Reach, Section};
use crate::store::HaloRead;

/// A view of one call of a loop, be that a task or one that the program runs by hand.
#[derive(Clone, Copy, Debug)]
pub struct Loop<'a> {
    pub name: &'a str,
    pub set: SetId,
    /// Its arguments, which have passed [`super::rules::check_arg`].
    pub args: &'a [Arg],
}

impl Loop<'_> {
    pub fn dats(&self) -> impl Iterator<Item = DatArg> + Clone {
        self.args.iter().filter_map(Arg::dat)
    }

    /// The map of each argument that goes through one.
    pub fn maps(&self) -> impl Iterator<Item = MapId> {
        self.args.iter().filter_map(Arg::via).map(|via| via.map)
    }

    /// The set whose rows an argument names, if it goes this way.
    pub fn set_reached(&self, mesh: &Mesh, via: Option<Via>) -> SetId {
        via.map_or(self.set, |via| mesh[via.map].to)
    }

    pub fn reach(&self) -> Reach {
        let reach = |arg: DatArg| match arg.via {
            None => Reach::Direct,
            Some(_) if arg.access.writes() => Reach::Exec,
            Some(_) => Reach::Owned,
        };
        self.dats().map(reach).max().unwrap_or(Reach::Direct)
    }

    /// The number of elements that this rank runs.
    pub fn elements(&self, mesh: &Mesh) -> usize {
        Section::Exec.elements(mesh[self.set].sizes, self.reach()).end
    }

    /// Whether it has a sum of the program's own type, which only the host can make reproducible.
    pub fn sums_an_own_type(&self) -> bool {
        self.args.iter().any(|arg| {
            matches!(arg, Arg::Global(global, Access::Increment) if matches!(global.arithmetic, Some(Arithmetic::User(_))))
        })
    }

    pub fn halo_reads(&self) -> Vec<HaloRead> {
        let runs_exec = self.reach() == Reach::Exec;
        let reads = self.dats().filter(|arg| arg.access.reads() && (arg.via.is_some() || runs_exec));
        reads.map(|arg| HaloRead { dat: arg.dat, map: arg.via.map(|via| via.map) }).collect()
    }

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
        let bytes = |(position, (arg, shape)): (usize, (&Arg, &ArgPattern))| {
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
