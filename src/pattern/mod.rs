//! The description of a loop: what its arguments look like, without the data behind them.
//!
//! Every choice of how to run a loop is a pure function of this, so none needs a mesh, a compiler or a GPU to be tested.

mod conflicts;
mod expectation;
pub mod fusion;
mod record;
mod retyped;
mod section;

use crate::base::{Access, Scalar};
pub use conflicts::{Column, Conflicts};
pub use expectation::Expectation;
pub use record::{Field, Record, Rule};
pub use retyped::Parameter;
pub use section::{Reach, Section};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A dat's row.
    Dat,
    /// The program's own variable.
    Global,
    /// The element's number, or a map entry.
    Index,
    /// A payload that stays with the winner of the minimum or maximum at this position.
    Info(usize),
    /// An optional argument that is switched off.
    Inactive,
}

/// What a loop moves and adds a row as, if the kernel takes it as another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Retyped {
    /// Numbers of this type.
    Numbers(Scalar),
    /// Values that it can only copy.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgPattern {
    pub kind: Kind,
    /// How the kernel uses it.
    pub access: Access,
    /// The values in a row.
    pub dim: usize,
    pub value_bytes: usize,
    pub indirect: bool,
    /// The slots of a vector argument, else 0.
    pub slots: usize,
    /// The first argument with the same map and slots, which may be this one.
    pub same_entry_as: usize,
    /// The first argument on the same storage, which may be this one. Globals that are only read share none.
    pub same_dat_as: usize,
    /// Whether the dat is SoA on a device.
    pub soa: bool,
    /// Whether the dat's values are numbers that a device can add atomically.
    pub atomic: bool,
    /// Whether the values of the dat, or of an `OP_INC` global, are `float` or `double`.
    pub floating: bool,
    /// What the values count as, if the kernel takes values of another size than are stored.
    pub retyped: Option<Retyped>,
}

impl ArgPattern {
    /// A direct, read-only argument of one `int`, that shares nothing with others.
    pub fn new(kind: Kind, position: usize) -> Self {
        Self {
            kind,
            access: Access::Read,
            dim: 1,
            value_bytes: size_of::<i32>(),
            indirect: false,
            slots: 0,
            same_entry_as: position,
            same_dat_as: position,
            soa: false,
            atomic: false,
            floating: false,
            retyped: None,
        }
    }

    /// The rows that the kernel gets.
    pub fn rows(&self) -> usize {
        self.slots.max(1)
    }

    pub fn row_bytes(&self) -> usize {
        crate::mesh::layout::extent(self.dim, self.value_bytes)
    }

    /// Whether it is the element's own row or number.
    pub fn needs_element(&self) -> bool {
        matches!(self.kind, Kind::Dat | Kind::Index) && !self.indirect
    }

    fn is_indirect_increment(&self) -> bool {
        self.indirect && self.access == Access::Increment
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern(pub Vec<ArgPattern>);

/// A GPU launch's parameter has an address for each slot of a vector argument, and drivers take 4 KiB of it.
const MOST_SLOTS: usize = 400;

impl Pattern {
    /// Why no device can run a loop with this pattern.
    pub fn obstacle_to_devices(&self) -> Option<&'static str> {
        if self.is_sequential() {
            return Some("it has an OP_RW global, so its elements run in turn");
        }
        let slots: usize = self.0.iter().map(|arg| arg.slots).sum();
        (slots > MOST_SLOTS).then_some("its vector arguments have more slots than a GPU launch can pass")
    }

    /// The dat arguments, with their positions.
    pub fn dats(&self) -> impl Iterator<Item = (usize, &ArgPattern)> + Clone {
        self.0.iter().enumerate().filter(|(_, arg)| arg.kind == Kind::Dat)
    }

    /// The map columns that it reads, as the position and slot of the first argument to use each.
    pub fn columns(&self) -> impl Iterator<Item = (usize, usize)> {
        let firsts = self.0.iter().enumerate().filter(|(position, arg)| arg.indirect && arg.same_entry_as == *position);
        firsts.flat_map(|(position, arg)| (0..arg.rows()).map(move |slot| (position, slot)))
    }

    /// The dat arguments on the same storage as the one at `position`, including it.
    pub fn sharing(&self, position: usize) -> impl Iterator<Item = &ArgPattern> + Clone {
        self.dats().map(|(_, arg)| arg).filter(move |arg| arg.same_dat_as == self.0[position].same_dat_as)
    }

    /// Whether the loop changes the dat at `position`, through any argument.
    pub fn is_written(&self, position: usize) -> bool {
        self.sharing(position).any(|arg| arg.access.writes())
    }

    /// Whether one element may touch a row of the dat at `position` that another writes.
    pub fn is_contested(&self, position: usize) -> bool {
        self.is_written(position) && self.sharing(position).any(|arg| arg.indirect)
    }

    /// Whether that holds of any dat.
    pub fn has_contested_dats(&self) -> bool {
        self.dats().any(|(position, _)| self.is_contested(position))
    }

    /// Whether one element may get a written row of the dat at `position` twice.
    pub fn is_aliased(&self, position: usize) -> bool {
        self.is_written(position) && self.sharing(position).map(ArgPattern::rows).sum::<usize>() > 1
    }

    /// Whether elements can run side by side on copies of their rows, with increments added afterwards. Where a dat is
    /// stored through a map, the lanes themselves check that they do not meet. `is_in_order` tells the arguments whose
    /// rows lanes do not copy, but touch in the order of the elements.
    pub fn allows_lanes(&self, is_in_order: impl Fn(usize) -> bool) -> bool {
        self.dats().filter(|(position, _)| self.is_aliased(*position)).all(|(_, arg)| {
            let mut sharing = self.dats().filter(|(_, other)| other.same_dat_as == arg.same_dat_as);
            sharing.clone().all(|(_, other)| other.is_indirect_increment()) || sharing.all(|it| is_in_order(it.0))
        })
    }

    /// Whether a variable that the loop writes stands in two arguments, so that copies of it would part ways.
    pub fn has_aliased_globals(&self) -> bool {
        self.0.iter().enumerate().any(|(position, arg)| arg.kind != Kind::Dat && arg.same_dat_as != position)
    }

    /// Whether it does more to contested rows than add numbers, so that atomics cannot keep its elements apart.
    pub fn needs_colours(&self) -> bool {
        self.dats().any(|(position, arg)| self.is_contested(position) && !(arg.is_indirect_increment() && arg.atomic))
    }

    /// Whether each element sees what the one before left in a global, so that they must run in turn.
    pub fn is_sequential(&self) -> bool {
        self.0.iter().any(|arg| arg.kind == Kind::Global && arg.access == Access::ReadWrite)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Doubles with four values a row; each item is a dat's number, whether it is indirect, and the access.
    pub fn of_dats(args: &[(usize, bool, Access)]) -> Pattern {
        let pattern = |(position, &(dat, indirect, access)): (usize, &(usize, bool, Access))| {
            let same_dat_as = args.iter().position(|arg| arg.0 == dat).unwrap();
            ArgPattern {
                access,
                indirect,
                same_dat_as,
                dim: 4,
                value_bytes: 8,
                atomic: true,
                floating: true,
                ..ArgPattern::new(Kind::Dat, position)
            }
        };
        Pattern(args.iter().enumerate().map(pattern).collect())
    }

    #[test]
    fn lanes_may_write_one_dat_in_several_arguments_if_they_keep_all_of_those_in_order() {
        let pattern = of_dats(&[(0, true, Access::Write), (1, false, Access::Write), (0, true, Access::Read)]);
        assert!(pattern.allows_lanes(|position| position != 1));
        assert!(!pattern.allows_lanes(|position| position != 2));
    }

    #[test]
    fn hazards_follow_from_the_arguments() {
        use Access::*;
        let verdict = |args: &[_]| (of_dats(args).allows_lanes(|_| false), of_dats(args).needs_colours());
        assert_eq!(verdict(&[(0, true, Read), (0, true, Read), (1, false, Write)]), (true, false));
        assert_eq!(verdict(&[(0, true, Increment), (0, true, Increment)]), (true, false));
        assert_eq!(verdict(&[(0, false, Read), (0, false, Write)]), (false, false));
        assert_eq!(verdict(&[(0, true, Write)]), (true, true));
        assert_eq!(verdict(&[(0, true, ReadWrite), (0, true, ReadWrite)]), (false, true));
        assert_eq!(verdict(&[(0, true, Increment), (0, true, Read)]), (false, true));
        assert_eq!(verdict(&[(0, true, Increment), (0, false, Increment)]), (false, true));
    }
}
