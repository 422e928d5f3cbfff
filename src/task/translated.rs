//! One kernel with one pattern of arguments, as the translator has left it.

use std::ffi::c_int;
use std::sync::Arc;

use lop2_loop_abi::lop2_capture;

use super::facts::{Facts, ParameterFacts};
use super::slow::Slow;
use super::{Bodies, Change, Constants, DeviceCode, Measure, Usage, Variable};
use crate::base::{Access, Target};
use crate::pattern::{Expectation, Kind, Parameter, Pattern};

/// A `lop2_loop_spec`, which describes its fields, decoded. Only its bodies depend on the pattern that it expects: the
/// rest holds for any call.
pub struct Translated {
    pub target: Target,
    pub file: String,
    pub loop_name: Option<String>,
    pub expected: Vec<Expectation>,
    pub bodies: Bodies,
    pub usages: Vec<Usage>,
    /// For each parameter, the bytes that the kernel is known to stay within.
    pub extents: Vec<Option<usize>>,
    /// Why it must run on one thread, if so.
    pub serial_reason: Option<String>,
    pub effects: c_int,
    pub captures: &'static [lop2_capture],
    pub relies_on: &'static [u64],
    /// The source, or why there is none.
    pub device_source: Result<&'static str, String>,
    pub constants: Constants,
    pub measure: Measure,
    pub facts: Arc<Facts>,
}

// SAFETY: the constants' addresses are only read through, while the library is locked.
unsafe impl Send for Translated {}
// SAFETY: as for `Send`.
unsafe impl Sync for Translated {}

/// When the source of a device kernel can first be told.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum CompileStage {
    /// In `op_init`.
    Start,
    /// At the first loop on the device. By then the program has set its counts.
    FirstLoop,
    /// At its own call, on whose globals or tables it depends.
    OwnCall,
}

impl Translated {
    pub(super) fn parameters(&self) -> Vec<Parameter> {
        self.expected.iter().map(|expected| expected.parameter).collect()
    }

    /// What the call's own arguments are expected to be.
    pub(super) fn declared(&self) -> &[Expectation] {
        &self.expected[..self.expected.len().saturating_sub(self.captures.len())]
    }

    /// Whether it is known to have no effects beyond its arguments.
    pub(super) fn is_parallel(&self) -> bool {
        self.serial_reason.is_none()
    }

    /// The pattern that calls will most likely run with, if nothing in it waits for run time.
    pub(super) fn likely_pattern(&self, auto_soa: bool) -> Option<Pattern> {
        let mut expected = self.expected.clone();
        for (arg, usage) in expected.iter_mut().zip(&self.usages) {
            if arg.kind == Some(Kind::Dat) && usage.change == Change::None {
                arg.access = Some(Access::Read);
            }
        }
        Expectation::predict(&expected, auto_soa)
    }

    pub(super) fn stage(&self) -> CompileStage {
        let is_counting_global =
            |(arg, parameter): (&Expectation, &ParameterFacts)| parameter.is_count && arg.kind != Some(Kind::Dat);
        if self.constants.have_pointers() || self.expected.iter().zip(&self.facts.parameters).any(is_counting_global) {
            CompileStage::OwnCall
        } else if self.facts.variables.iter().any(|variable| variable.is_count) {
            CompileStage::FirstLoop
        } else {
            CompileStage::Start
        }
    }

    /// Enough of the kernel to compile it before any call, while its pointers may lead anywhere.
    pub(super) fn code_to_compile(&self) -> Option<DeviceCode> {
        Some(self.code_with(self.device_source.as_ref().ok()?, self.constants.values(&[])))
    }

    /// The kernel for a device, with the present values of its constants and tables. It serves for one call.
    pub(super) fn device_code(&self, captured: &[Variable]) -> Result<DeviceCode, Slow> {
        let source = self.device_source.clone().map_err(Slow::Translator)?;
        let (constants, tables) = self.constants.values_and_tables(captured)?;
        Ok(DeviceCode { tables, ..self.code_with(source, constants) })
    }

    fn code_with(&self, source: &'static str, constants: Vec<u8>) -> DeviceCode {
        let id = std::ptr::from_ref(self).addr();
        DeviceCode { id, source, facts: Arc::clone(&self.facts), automatic_bytes: 0, constants, tables: Vec::new() }
    }
}
