//! The translated loops of the program and its libraries. Calls find theirs by kernel, and by how their arguments look.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use lop2_loop_abi::{
    self as abi, OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO, lop2_arg_spec, lop2_call, lop2_capture,
    lop2_constant, lop2_loop_spec,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bodies::Bodies;
use super::captures::Captured;
use super::rooms::Measure;
use super::slow::Slow;
use super::tables::{self, Pointer};
use super::{device_facts, units};
use crate::abi::boundary::lock;
use crate::abi::convert::{array, at_least, text};
use crate::base::{Access, Result, Scalar, Target, TypeName};
use crate::device::source::{self, Facts, LoopProgram};
use crate::pattern::{Expectation, Kind, Parameter, Pattern};
use crate::runtime::{Change, DeviceCode, Runtime, Usage};

/// What identifies a kernel: its address, or for a lambda, which has none, its source file and the line of its loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Address(usize),
    Line { unit: usize, line: c_int },
}

impl Key {
    fn new(kernel: *const c_void, unit: *const c_void, line: c_int) -> Self {
        if kernel.is_null() { Self::Line { unit: unit.addr(), line } } else { Self::Address(kernel.addr()) }
    }
}

static LOOPS: Mutex<FxHashMap<Key, Vec<Arc<Translated>>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// Why calls are not translated, by the last component of their file and their line.
static UNTRANSLATED: Mutex<FxHashMap<(String, c_int), String>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// A `lop2_loop_spec`, decoded. Only its bodies depend on the pattern that it expects: the rest holds for any call.
pub struct Translated {
    pub target: Target,
    file_name: String,
    loop_name: Option<String>,
    expected: Vec<Expectation>,
    pub bodies: Bodies,
    pub usages: Vec<Usage>,
    /// Why it must run on one thread, if so.
    pub serial_reason: Option<String>,
    /// As `lop2_loop_spec` has them.
    pub signs: c_int,
    pub captures: &'static [lop2_capture],
    relies_on: &'static [u64],
    /// The source, or why there is none.
    pub device_source: Result<&'static str, String>,
    constants: &'static [lop2_constant],
    /// Those of all the constants, placed as in `lop2_constants`.
    pointers: Vec<Pointer>,
    pub measure: Measure,
    facts: Facts,
}

// SAFETY: the constants' addresses are only read through, while the library is locked.
unsafe impl Send for Translated {}
// SAFETY: as for `Send`.
unsafe impl Sync for Translated {}

impl Translated {
    /// What the kernel takes.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.expected.iter().map(|expected| expected.parameter).collect()
    }

    /// What the call's own arguments are expected to be.
    fn declared(&self) -> &[Expectation] {
        &self.expected[..self.expected.len().saturating_sub(self.captures.len())]
    }

    /// The pattern that calls will most likely run with, if nothing in it waits for run time.
    fn likely_pattern(&self, auto_soa: bool) -> Option<Pattern> {
        let mut expected = self.expected.clone();
        for (arg, usage) in expected.iter_mut().zip(&self.usages) {
            if arg.kind == Some(Kind::Dat) && usage.change == Change::None {
                arg.access = Some(Access::Read);
            }
        }
        Expectation::predict(&expected, auto_soa)
    }

    /// The addresses that the kernel is known to read: its variables, and what their pointers are at.
    pub fn variables(&self, captured: &Captured<'_>) -> impl Iterator<Item = Range<usize>> {
        let named = self.constants.iter().map(|it| it.address.addr()..it.address.addr() + it.bytes);
        let holders = placed(self.constants).flat_map(|it| std::iter::repeat_n(it, it.0.npointers as usize));
        // Each call may ask, so the pointers are read in place, without a copy of the constants.
        named.chain(self.pointers.iter().zip(holders).filter_map(move |(pointer, (constant, start))| {
            pointer.values_by(|offset| present_address(constant, offset - start, captured))
        }))
    }

    /// Whether what the kernel reads may be elsewhere in the next call.
    pub fn has_pointers(&self) -> bool {
        !self.pointers.is_empty()
    }

    fn stage(&self) -> Stage {
        let is_counting_global =
            |(arg, parameter): (&Expectation, &source::Parameter)| parameter.is_count && arg.kind != Some(Kind::Dat);
        if !self.pointers.is_empty() || self.expected.iter().zip(&self.facts.parameters).any(is_counting_global) {
            Stage::OwnCall
        } else if self.facts.variables.iter().any(|variable| variable.is_count) {
            Stage::FirstLoop
        } else {
            Stage::Start
        }
    }

    /// Without `captured`, as before any call, those that a call brings are zeros.
    fn present_constants(&self, captured: &Captured<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (constant, offset) in placed(self.constants) {
            bytes.resize(offset, 0);
            if constant.address.is_null() {
                bytes.extend(captured.get(constant.capture).into_iter().flat_map(|it| it.iter()).map(Cell::get));
                bytes.resize(offset + constant.bytes, 0);
                continue;
            }
            // SAFETY: translated code gives each variable's own address and size.
            bytes.extend(unsafe { std::slice::from_raw_parts(constant.address.cast::<u8>(), constant.bytes) });
        }
        bytes
    }

    /// Enough of the kernel to compile it, while its pointers may lead anywhere.
    fn code_without_tables(&self, captured: &Captured<'_>) -> Option<DeviceCode<'_>> {
        let source = *self.device_source.as_ref().ok()?;
        let id = std::ptr::from_ref(self).addr();
        Some(DeviceCode {
            id,
            source,
            facts: &self.facts,
            automatic_bytes: 0,
            constants: self.present_constants(captured),
            tables: Vec::new(),
        })
    }

    /// The kernel for a device, with the present values of its constants and tables. It serves for one call.
    pub fn device_code(&self, captured: &Captured<'_>) -> Result<Option<DeviceCode<'_>>, Slow> {
        let Some(mut code) = self.code_without_tables(captured) else { return Ok(None) };
        // SAFETY: the constants have just been read, and the program waits for the call.
        code.tables = unsafe { tables::gather(&mut code.constants, &self.pointers) }?;
        Ok(Some(code))
    }
}

/// The pointer at `offset` in a constant. It is NULL in a capture that was not found.
fn present_address(constant: &lop2_constant, offset: usize, captured: &Captured<'_>) -> usize {
    if constant.address.is_null() {
        let bytes = captured.get(constant.capture).and_then(|bytes| bytes.get(offset..)?.first_chunk());
        return bytes.map_or(0, |bytes| usize::from_ne_bytes(bytes.each_ref().map(Cell::get)));
    }
    // SAFETY: translated code gives each variable's own address, and the offsets of the pointers in it.
    unsafe { constant.address.byte_add(offset).cast::<usize>().read_unaligned() }
}

/// Each constant with its offset in `lop2_constants`.
fn placed(constants: &[lop2_constant]) -> impl Iterator<Item = (&lop2_constant, usize)> {
    constants.iter().scan(0usize, |end, constant| {
        let offset = end.next_multiple_of(constant.align.max(1));
        *end = offset + constant.bytes;
        Some((constant, offset))
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// # Safety
/// `spec` is as `lop2_loop_spec` describes it.
pub unsafe fn register(spec: &lop2_loop_spec, target: Target) -> Result<()> {
    // SAFETY: the caller vouches for the strings and arrays, which last as long as the program.
    let translated = unsafe {
        let source =
            (!spec.device_source.is_null()).then(|| std::ffi::CStr::from_ptr(spec.device_source).to_str().ok());
        let args = array(spec.args, at_least(0, spec.nargs, "nargs")?, 1, "args")?;
        let constants = array(spec.constants, at_least(0, spec.nconstants, "nconstants")?, 1, "constants")?;
        let places = placed(constants).map(|(constant, offset)| offset..offset + constant.bytes).collect();
        Translated {
            target,
            measure: spec
                .device_facts
                .as_ref()
                .map(|it| Measure { count: it.narrays, function: it.measure })
                .unwrap_or_default(),
            facts: device_facts::decode(spec.device_facts, places, args.len())?,
            file_name: file_name(&text(spec.file)).to_owned(),
            loop_name: (!spec.loop_name.is_null()).then(|| text(spec.loop_name).into_owned()),
            expected: args.iter().map(|arg| expectation(arg, &text(arg.number_type))).collect(),
            usages: args.iter().map(|arg| usage(&arg.usage)).collect(),
            bodies: Bodies::of(spec, args)?,
            signs: spec.effects,
            serial_reason: (!spec.serial_reason.is_null()).then(|| text(spec.serial_reason).into_owned()),
            captures: array(spec.captures, at_least(0, spec.ncaptures, "ncaptures")?, 1, "captures")?,
            relies_on: array(spec.relies_on, at_least(0, spec.nrelies_on, "nrelies_on")?, 1, "relies_on")?,
            device_source: source.flatten().ok_or_else(|| text(spec.host_reason).into_owned()),
            constants,
            pointers: placed(constants)
                .flat_map(|(it, at)| Pointer::decode_all(it.pointers, it.npointers, at))
                .collect(),
        }
    };
    lock(&LOOPS).entry(Key::new(spec.kernel, spec.unit, spec.line)).or_default().push(Arc::new(translated));
    Ok(())
}

pub fn leave_untranslated(file: &str, line: c_int, reason: String) {
    lock(&UNTRANSLATED).insert((file_name(file).to_owned(), line), reason);
}

fn expectation(arg: &lop2_arg_spec, number_type: &str) -> Expectation {
    let known = |value: c_int| usize::try_from(value).ok();
    let number = Scalar::identify(TypeName::parse(number_type).name, known(arg.number_bytes).unwrap_or(0));
    Expectation {
        kind: match arg.kind {
            OP_ARG_DAT => Some(Kind::Dat),
            OP_ARG_GBL => Some(Kind::Global),
            OP_ARG_IDX => Some(Kind::Index),
            OP_ARG_INFO => known(arg.access).map(Kind::Info),
            _ => None,
        },
        access: Access::from_code(arg.access),
        dim: known(arg.dim),
        parameter: Parameter { value_bytes: known(arg.value_bytes).unwrap_or(0), number },
        indirect: known(arg.indirect).map(|indirect| indirect != 0),
        slots: known(arg.slots),
        optional: arg.optional,
        same_entry_as: arg.same_entry_as as usize,
        same_dat_as: arg.same_dat_as as usize,
    }
}

fn usage(usage: &abi::Usage) -> Usage {
    Usage {
        change: match usage.change {
            abi::Change::None => Change::None,
            abi::Change::Adds => Change::Adds,
            abi::Change::Lowers => Change::Lowers,
            abi::Change::Raises => Change::Raises,
            abi::Change::Flags => Change::Flags(usage.flag),
            abi::Change::Assigns => Change::Assigns,
            abi::Change::Updates => Change::Updates,
            abi::Change::Unseen => Change::Unseen,
        },
        reading: usage.reading,
        assigns_first: usage.assigns_first,
        resembles: match usage.resembles {
            abi::Change::Adds => Some(Access::Increment),
            abi::Change::Lowers => Some(Access::Min),
            abi::Change::Raises => Some(Access::Max),
            _ => None,
        },
        followers: usage.followers,
    }
}

/// The translation of a call's kernel.
pub struct Found {
    pub translated: Arc<Translated>,
    /// Why its bodies are not for the call's arguments, if so.
    pub misfit: Option<String>,
}

/// The best translation of the kernel of a call in `file`, for the loop `name`, which takes values of these sizes.
pub fn find(call: &lop2_call, file: &str, name: &str, value_bytes: &[c_int], pattern: &Pattern) -> Result<Found, Slow> {
    // Lambdas on one line differ in the sizes of their values, or in their loops' names.
    let is_this_lambda = |translated: &&Arc<Translated>| {
        let sizes = translated.declared().iter().map(|it| it.parameter.value_bytes);
        translated.file_name == file_name(file)
            && translated.loop_name.as_ref().is_none_or(|it| it == name)
            && sizes.eq(value_bytes.iter().map(|&it| it as usize))
    };
    let fit = |translated: &Arc<Translated>| Found {
        translated: Arc::clone(translated),
        misfit: Expectation::misfit(translated.declared(), pattern).filter(|_| translated.bodies.exist()),
    };
    let loops = lock(&LOOPS);
    let address = if call.kernel.is_null() { call.object.addr() } else { call.kernel.addr() };
    let candidates: Vec<_> = match loops.get(&Key::Address(address)) {
        Some(named) => named.iter().filter(|it| it.declared().len() == value_bytes.len()).collect(),
        None if call.kernel.is_null() => {
            let on_its_line = loops.get(&Key::Line { unit: call.unit.addr(), line: call.line });
            on_its_line.into_iter().flatten().filter(is_this_lambda).collect()
        }
        None => Vec::new(),
    };
    let cost = |it: &Found| {
        let bodies = &it.translated.bodies;
        (it.misfit.is_some(), !bodies.exist(), !bodies.have_lanes_for(pattern))
    };
    match candidates.into_iter().map(fit).min_by_key(cost) {
        Some(best) if units::are_linked(best.translated.relies_on) => Ok(best),
        Some(_) => Err(Slow::Relinked),
        None => {
            // Clang gives a call the line of its name, which may come a little later.
            let reasons = lock(&UNTRANSLATED);
            let reason =
                (0..3).find_map(|earlier| reasons.get(&(file_name(file).to_owned(), call.line - earlier))).cloned();
            Err(reason.map_or(Slow::NotTranslated, Slow::Translator))
        }
    }
}

/// The target that needs most of the machine, if any loop is translated.
pub fn most_demanding_target() -> Option<Target> {
    lock(&LOOPS).values().flatten().map(|translated| translated.target).max_by_key(|&target| target as u8)
}

/// When the source of a device kernel can first be told.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Start,
    /// By then the program has set its counts.
    FirstLoop,
    /// It depends on the call's globals or tables.
    OwnCall,
}

/// Starts compiling the device kernels of one stage, if their arguments are known already.
pub fn prepare_kernels(runtime: &mut Runtime, stage: Stage) -> Result<()> {
    let loops = lock(&LOOPS);
    let options = &runtime.options;
    let for_device =
        loops.values().flatten().filter(|translated| options.target.unwrap_or(translated.target).is_device());
    let predicted = for_device.filter(|translated| translated.stage() == stage).filter_map(|translated| {
        Some((translated.code_without_tables(&[])?, translated.likely_pattern(options.auto_soa)?))
    });
    runtime
        .prepare_kernels(&predicted.filter(|(_, pattern)| LoopProgram::obstacle(pattern).is_none()).collect::<Vec<_>>())
}
