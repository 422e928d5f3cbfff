//! What the translator has found out about a kernel that only a device needs.

use std::ffi::{CStr, c_int};
use std::ops::Range;

use lop2_loop_abi::*;

use crate::abi::{array, at_least};
use crate::base::Result;
use crate::task::{ConstantFacts, Facts, ParameterFacts, Role, TeamCode};

/// The facts of a kernel with so many `params`, whose constants have these `places`.
///
/// # Safety
/// `facts` is NULL, or as `lop2_device_facts` describes it. It lasts as long as the program.
pub unsafe fn decode(facts: *const lop2_device_facts, places: Vec<Range<usize>>, params: usize) -> Result<Facts> {
    let variable = |bytes, bits| ConstantFacts {
        bytes,
        is_count: bits & LOP2_IS_COUNT != 0,
        controls_stores: bits & LOP2_CONTROLS_STORES != 0,
    };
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
    // SAFETY: the caller vouches for the array.
    let stores = unsafe { array(facts.stores, if facts.stores.is_null() { 0 } else { params.len() }, 1, "stores") }?;
    let stores = stores.iter().copied().chain(std::iter::repeat(DefiniteStores::default()));
    let scratch_bytes = at_least(0, facts.scratch_bytes, "scratch_bytes")?;
    let [trip_count, trip_count_factor] =
        [facts.trip_count, facts.trip_count_factor].map(|number| usize::try_from(number).ok());
    let team = |source| TeamCode {
        source,
        scratch_bytes,
        trip_count,
        trip_count_factor,
        controls_are_known: facts.controls_are_known,
    };
    Ok(Facts {
        variables: places.into_iter().zip(constants).map(|(bytes, &bits)| variable(bytes, bits)).collect(),
        parameters: params.iter().copied().zip(stores).map(parameter).collect(),
        team: source.and_then(|source| source.to_str().ok()).map(team),
    })
}

fn parameter((bits, stores): (c_int, DefiniteStores)) -> ParameterFacts {
    ParameterFacts {
        is_count: bits & LOP2_IS_COUNT != 0,
        controls_stores: bits & LOP2_CONTROLS_STORES != 0,
        role: match bits & (LOP2_TEAM_WRITES | LOP2_TEAM_ADDS | LOP2_TEAM_MIN_MAX) {
            0 => Role::Read,
            LOP2_TEAM_ADDS => Role::Increment,
            LOP2_TEAM_MIN_MAX => Role::Extreme,
            _ => Role::Write,
        },
        needs_atomics: bits & LOP2_TEAM_NEEDS_ATOMICS != 0,
        needs_rows: bits & LOP2_TEAM_NEEDS_ROWS != 0,
        stores,
    }
}
