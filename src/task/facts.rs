//! What the translator has found out about a kernel, for a device. `lop2_device_facts` describes each.

use std::ops::Range;

/// The facts of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Those in its `lop2_constants`.
    pub variables: Vec<ConstantFacts>,
    /// One for each parameter, or none if nothing is known.
    pub parameters: Vec<ParameterFacts>,
    /// Its form for teams of threads.
    pub team: Option<TeamCode>,
}

/// One of a kernel's constants.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct ConstantFacts {
    /// Where it is among them.
    pub bytes: Range<usize>,
    pub is_count: bool,
    pub steers: bool,
}

/// One of a kernel's parameters.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct ParameterFacts {
    pub is_count: bool,
    pub steers: bool,
    pub role: Role,
    pub is_contested: bool,
    pub needs_rows: bool,
}

/// What a team does with a parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Role {
    #[default]
    Read,
    Write,
    Increment,
    Extreme,
}

/// A kernel's form for teams of threads.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct TeamCode {
    pub source: &'static str,
    pub room_bytes: usize,
    pub rounds: Option<usize>,
    pub rounds_factor: Option<usize>,
    pub is_steered: bool,
}

impl Facts {
    /// The form for teams, with its rounds for these `constants`, and with room for automatic arrays.
    pub fn team_with(&self, constants: &[u8], automatic_bytes: usize) -> Option<TeamCode> {
        let code = self.team?;
        let value = |number: usize| constants[self.variables.get(number)?.bytes.clone()].first_chunk().copied();
        let factor = code.rounds_factor.and_then(value).map_or(1, i32::from_ne_bytes).max(1) as usize;
        Some(TeamCode {
            rounds: code.rounds.map(|rounds| rounds.saturating_mul(factor)),
            rounds_factor: None,
            room_bytes: code.room_bytes + automatic_bytes,
            ..code
        })
    }
}
