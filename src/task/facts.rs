//! What the translator has found out about a kernel, for a device. `lop2_device_facts` describes each.

use std::ops::Range;

use lop2_loop_abi::DefiniteStores;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Those in its `lop2_constants`.
    pub variables: Vec<ConstantFacts>,
    /// One for each parameter, or none if nothing is known.
    pub parameters: Vec<ParameterFacts>,
    pub team: Option<TeamCode>,
}

#[derive(Clone, Debug)]
pub struct ConstantFacts {
    /// Where it is among them.
    pub bytes: Range<usize>,
    pub is_count: bool,
    pub controls_stores: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ParameterFacts {
    pub is_count: bool,
    pub controls_stores: bool,
    pub role: Role,
    pub needs_atomics: bool,
    pub needs_rows: bool,
    pub stores: DefiniteStores,
}

/// What a team does with a parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Read,
    Write,
    Increment,
    Extreme,
}

#[derive(Clone, Copy, Debug)]
pub struct TeamCode {
    pub source: &'static str,
    pub scratch_bytes: usize,
    pub trip_count: Option<usize>,
    pub trip_count_factor: Option<usize>,
    pub controls_are_known: bool,
}

impl Facts {
    /// The form for teams, with its trip count for these `constants`, and with scratch for automatic arrays.
    pub fn team_with(&self, constants: &[u8], automatic_bytes: usize) -> Option<TeamCode> {
        let code = self.team?;
        let value = |number: usize| constants[self.variables.get(number)?.bytes.clone()].first_chunk().copied();
        let factor = code.trip_count_factor.and_then(value).map_or(1, i32::from_ne_bytes).max(1) as usize;
        Some(TeamCode {
            trip_count: code.trip_count.map(|trip_count| trip_count.saturating_mul(factor)),
            trip_count_factor: None,
            scratch_bytes: code.scratch_bytes + automatic_bytes,
            ..code
        })
    }
}
