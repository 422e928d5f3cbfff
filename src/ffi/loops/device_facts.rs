//! What the translator has found out about a kernel that only a device needs.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;

use super::super::boundary::{array, at_least};
use super::rooms::lop2_measure;
use crate::base::Result;
use crate::device::source::{Facts, Parameter, Role, TeamCode, Variable};

/// It holds an integer that bounds a loop or scales an index, or leads to one. The library compiles the kernel for its
/// value, unless that keeps changing.
pub const LOP2_IS_COUNT: c_int = 1;
/// It has a part in deciding which values of the `LOP2_TEAM_WRITES` parameters are stored to.
pub const LOP2_STEERS: c_int = 2;
/// A team may do anything to it.
pub const LOP2_TEAM_WRITES: c_int = 4;
/// A team only stores what it has just loaded from the same place, plus terms.
pub const LOP2_TEAM_ADDS: c_int = 8;
/// Each thread of a team takes a minimum or a maximum in it.
pub const LOP2_TEAM_BOUNDS: c_int = 16;
/// Several threads of a team may add to one of its values at once.
pub const LOP2_TEAM_CONTESTS: c_int = 32;
/// A team needs each of its rows to be contiguous.
pub const LOP2_TEAM_NEEDS_ROWS: c_int = 64;

/// What a GPU can make use of in a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_device_facts {
    /// For each constant, those of `LOP2_IS_COUNT` and `LOP2_STEERS` that hold.
    pub constants: *const c_int,
    /// The same for each parameter, with the `LOP2_TEAM_*` bits.
    pub params: *const c_int,
    /// Follows `device_source`, and defines `lop2_team_kernel`, by which several threads run one element; or NULL. It takes
    /// different parameters for different memory. `LOP2_ADDRESS(n)` gives it the address of constant `n`.
    pub team_source: *const c_char,
    /// The shared memory that a team needs, besides any for Fortran's automatic arrays.
    pub room_bytes: c_int,
    /// The rounds of the busiest loop that a team shares, or unknown. 0 if it shares none.
    pub rounds: c_int,
    /// The number of a constant, an `int`, that multiplies those. Or unknown.
    pub rounds_factor: c_int,
    /// 1 if nothing steers but what has `LOP2_STEERS`.
    pub is_steered: c_int,
    /// The variable-length arrays of a C++ kernel.
    pub nrooms: c_int,
    /// Finds their lengths, or is NULL.
    pub measure: lop2_measure,
}

/// The facts of a kernel with so many `params`, whose constants have these `places`.
///
/// # Safety
/// `facts` is NULL, or as `lop2_device_facts` describes it. It lasts as long as the program.
pub unsafe fn decode(facts: *const lop2_device_facts, places: Vec<Range<usize>>, params: usize) -> Result<Facts> {
    let variable =
        |bytes, bits| Variable { bytes, is_count: bits & LOP2_IS_COUNT != 0, steers: bits & LOP2_STEERS != 0 };
    // SAFETY: the caller vouches for it.
    let Some(facts) = (unsafe { facts.as_ref() }) else {
        return Ok(Facts {
            variables: places.into_iter().map(|bytes| variable(bytes, 0)).collect(),
            ..Facts::default()
        });
    };
    // SAFETY: the caller vouches for the arrays and the string.
    let (constants, params, source) = unsafe {
        let source = (!facts.team_source.is_null()).then(|| CStr::from_ptr(facts.team_source));
        (array(facts.constants, places.len(), 1, "constants")?, array(facts.params, params, 1, "params")?, source)
    };
    let room_bytes = at_least(0, facts.room_bytes, "room_bytes")?;
    let [rounds, rounds_factor] = [facts.rounds, facts.rounds_factor].map(|number| usize::try_from(number).ok());
    let team = |source| TeamCode { source, room_bytes, rounds, rounds_factor, is_steered: facts.is_steered != 0 };
    Ok(Facts {
        variables: places.into_iter().zip(constants).map(|(bytes, &bits)| variable(bytes, bits)).collect(),
        parameters: params.iter().copied().map(parameter).collect(),
        team: source.and_then(|source| source.to_str().ok()).map(team),
    })
}

fn parameter(bits: c_int) -> Parameter {
    Parameter {
        is_count: bits & LOP2_IS_COUNT != 0,
        steers: bits & LOP2_STEERS != 0,
        role: match bits & (LOP2_TEAM_WRITES | LOP2_TEAM_ADDS | LOP2_TEAM_BOUNDS) {
            0 => Role::Read,
            LOP2_TEAM_ADDS => Role::Increment,
            LOP2_TEAM_BOUNDS => Role::Extreme,
            _ => Role::Write,
        },
        is_contested: bits & LOP2_TEAM_CONTESTS != 0,
        needs_rows: bits & LOP2_TEAM_NEEDS_ROWS != 0,
    }
}
