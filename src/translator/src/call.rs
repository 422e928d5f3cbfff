//! An `op_par_loop` call as the source shows it: its arguments, and its kernel's parameters.

pub use lop2_loop_abi::Access;
use serde::{Deserialize, Serialize};

use crate::location::Location;
use crate::number::Scalar;

/// One `op_par_loop` call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loop {
    /// An index into `Unit::kernels`.
    pub kernel: usize,
    pub location: Location,
    /// The line of the loop's name, which Clang takes for that of the call.
    pub name_line: u32,
    /// The loop's name, where only that tells its lambda from others on its line.
    pub name: Option<String>,
    /// Whether the call may get its kernel through a pointer, and so may get others.
    pub is_by_pointer: bool,
    pub args: Vec<Arg>,
}

/// What is known of an argument before the program runs. The library checks all of it against the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arg {
    pub role: Option<Role>,
    pub dim: Option<usize>,
    pub indirect: Option<bool>,
    /// The slots of a vector argument, else 0.
    pub slots: Option<usize>,
    pub optional: bool,
    /// The likely dim of its map. Nothing checks this, so code must work with any other.
    pub likely_map_dim: usize,
    pub same_entry_as: usize,
    pub same_dat_as: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Dat(Option<Access>),
    Global(Option<Access>),
    Index,
    /// The payload of the minimum or maximum at this position.
    Info(Option<usize>),
}

/// A kernel's parameter: a pointer to values, or to pointers to values.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// The parameter's type, in C++.
    pub pointer_type: String,
    /// The type of one value, in C++.
    pub value_type: String,
    /// OP2's word for that type, unless it is the program's own.
    pub op2_type: Option<&'static str>,
    /// One value as so many numbers of one type, if it is that.
    pub numbers: Option<(Scalar, usize)>,
    pub is_vector: bool,
}

impl Arg {
    /// One of which nothing is known.
    pub const UNKNOWN: Self = Self {
        role: None,
        dim: None,
        indirect: None,
        slots: None,
        optional: true,
        likely_map_dim: 0,
        same_entry_as: 0,
        same_dat_as: 0,
    };

    /// One that the library adds at this position, after the call's own.
    pub fn appended(position: usize, role: Role, dim: Option<usize>) -> Self {
        let direct = Self { indirect: Some(false), slots: Some(0), optional: false, ..Self::UNKNOWN };
        Self { role: Some(role), dim, same_entry_as: position, same_dat_as: position, ..direct }
    }
}

/// An argument, with the expressions that tell whether another shares its dat or its map entry.
#[derive(Clone, Copy)]
pub struct WrittenArg<Expression> {
    pub arg: Arg,
    pub dat: Option<Expression>,
    /// The map and the slot.
    pub entry: Option<[Expression; 2]>,
}

impl<Expression> From<Arg> for WrittenArg<Expression> {
    fn from(arg: Arg) -> Self {
        Self { arg, dat: None, entry: None }
    }
}

/// A call's arguments, with what they share. `same` says whether two expressions are sure to have one value.
pub fn relate<E: Copy>(all: &[WrittenArg<E>], same: impl Fn(E, E) -> bool) -> Vec<Arg> {
    let relate = |(position, this): (usize, &WrittenArg<E>)| {
        let same_dat = |other: &WrittenArg<E>| this.dat.zip(other.dat).is_some_and(|(a, b)| same(a, b));
        let same_part = |other: &WrittenArg<E>, part: usize| {
            this.entry.zip(other.entry).is_some_and(|(a, b)| same(a[part], b[part]))
        };
        let is_plain = |it: &WrittenArg<E>| !it.arg.optional && it.arg.slots == Some(0);
        let same_entry =
            |other: &WrittenArg<E>| is_plain(this) && is_plain(other) && same_part(other, 0) && same_part(other, 1);
        let on_same_map = all.iter().filter(|other| same_part(other, 0));
        Arg {
            likely_map_dim: on_same_map.map(|other| other.arg.likely_map_dim).fold(this.arg.likely_map_dim, usize::max),
            same_dat_as: all[..position].iter().position(same_dat).unwrap_or(position),
            same_entry_as: all[..position].iter().position(same_entry).unwrap_or(position),
            ..this.arg
        }
    };
    all.iter().enumerate().map(relate).collect()
}
