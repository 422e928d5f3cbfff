//! The translated loops of the program and its libraries. Calls find theirs by kernel, and by how their arguments look.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::super::boundary::{array, at_least, lock, text};
use super::super::core::types::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO};
use super::types::*;
use super::units;
use crate::base::{Access, Result, Scalar, Target};
use crate::device::source::LoopProgram;
use crate::pattern::{ArgPattern, Expectation, Kind, Pattern};
use crate::runtime::{Change, DeviceCode, Grain, Reading, Runtime, Usage};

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

/// A `lop2_loop_spec`, decoded.
pub struct Translated {
    pub target: Target,
    pub place: String,
    file_name: String,
    expected: Vec<Expectation>,
    usages: Vec<Usage>,
    pub scalar: lop2_body,
    pub lanes: lop2_body,
    steady: lop2_body,
    steady_in_lanes: bool,
    lanes_dims: Vec<usize>,
    pub serial: bool,
    relies_on: &'static [u64],
    /// The source, or why there is none.
    pub device_source: Result<&'static str, String>,
    constants: &'static [lop2_constant],
}

// SAFETY: the constants' addresses are only read through, while the library is locked.
unsafe impl Send for Translated {}
// SAFETY: as for `Send`.
unsafe impl Sync for Translated {}

impl Translated {
    /// The fastest body that is right for a call.
    pub fn fastest_body(&self, pattern: &Pattern, in_lanes: bool) -> lop2_body {
        self.lanes.filter(|_| in_lanes && pattern.allows_lanes() && !pattern.is_sequential()).or(self.scalar)
    }

    /// The body for a reproducible call, and how to call it; or `None` for the call's own.
    pub fn steady_body(&self, pattern: &Pattern, in_lanes: bool) -> Option<(lop2_body, Grain)> {
        let fits = |(arg, &dim): (&ArgPattern, &usize)| match (arg.kind, arg.access) {
            (Kind::Inactive, _) => true,
            (Kind::Global, Access::Read) => arg.dim >= dim,
            _ => dim == 0 || arg.dim == dim,
        };
        if !self.steady_in_lanes {
            return self.steady.map(|body| (Some(body), Grain::Ranges));
        }
        let only_adds = pattern.allows_lanes() && !pattern.is_sequential() && !pattern.needs_colours();
        (in_lanes && only_adds && pattern.0.iter().zip(&self.lanes_dims).all(fits))
            .then_some((self.steady, Grain::Lanes))
    }

    /// The addresses of the variables that the kernel is known to read by name.
    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        self.constants.iter().map(|it| it.address.addr()..it.address.addr() + it.bytes)
    }

    /// The kernel for a device, with the present values of its constants.
    pub fn device_code(&self) -> Option<DeviceCode<'_>> {
        let source = *self.device_source.as_ref().ok()?;
        let mut constants = Vec::new();
        for constant in self.constants {
            constants.resize(constants.len().next_multiple_of(constant.align.max(1)), 0);
            // SAFETY: translated code gives each variable's own address and size.
            constants.extend(unsafe { std::slice::from_raw_parts(constant.address.cast::<u8>(), constant.bytes) });
        }
        Some(DeviceCode { id: std::ptr::from_ref(self).addr(), source, constants })
    }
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
        Translated {
            target,
            place: format!("{}:{}: kernel {:?}", text(spec.file), spec.line, text(spec.name)),
            file_name: file_name(&text(spec.file)).to_owned(),
            expected: args.iter().map(|arg| expectation(arg, &text(arg.value_type))).collect(),
            usages: args.iter().map(|arg| usage(&arg.usage)).collect(),
            scalar: spec.scalar,
            lanes: spec.lanes,
            steady: spec.steady,
            steady_in_lanes: spec.steady_in_lanes != 0,
            lanes_dims: args.iter().map(|arg| arg.lanes_dim as usize).collect(),
            serial: spec.serial != 0,
            relies_on: array(spec.relies_on, at_least(0, spec.nrelies_on, "nrelies_on")?, 1, "relies_on")?,
            device_source: source.flatten().ok_or_else(|| text(spec.host_reason).into_owned()),
            constants: array(spec.constants, at_least(0, spec.nconstants, "nconstants")?, 1, "constants")?,
        }
    };
    lock(&LOOPS).entry(Key::new(spec.kernel, spec.unit, spec.line)).or_default().push(Arc::new(translated));
    Ok(())
}

fn expectation(arg: &lop2_arg_spec, value_type: &str) -> Expectation {
    let known = |value: c_int| usize::try_from(value).ok();
    let value_bytes = known(arg.value_bytes).unwrap_or(0);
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
        value_bytes,
        scalar: Scalar::identify(value_type, value_bytes),
        indirect: known(arg.indirect).map(|indirect| indirect != 0),
        slots: known(arg.slots),
        optional: arg.optional != 0,
        same_entry_as: arg.same_entry_as as usize,
        same_dat_as: arg.same_dat_as as usize,
    }
}

fn usage(usage: &lop2_usage) -> Usage {
    Usage {
        change: match usage.change {
            LOP2_KEEPS => Change::None,
            LOP2_ADDS => Change::Adds,
            LOP2_LOWERS => Change::Lowers,
            LOP2_RAISES => Change::Raises,
            LOP2_FLAGS => Change::Flags(usage.flag),
            LOP2_ASSIGNS => Change::Assigns,
            LOP2_UPDATES => Change::Updates,
            _ => Change::Unseen,
        },
        reading: match usage.reading {
            0 => Reading::None,
            1 => Reading::Fixed,
            _ => Reading::Changing,
        },
        assigns_first: usage.assigns_first != 0,
        resembles: match usage.resembles {
            LOP2_ADDS => Some(Access::Increment),
            LOP2_LOWERS => Some(Access::Min),
            LOP2_RAISES => Some(Access::Max),
            _ => None,
        },
        followers: usage.followers,
    }
}

/// What the translator has found that a call's kernel does with its parameters, even if no translation fits the call.
///
/// # Safety
/// As for [`find`].
pub unsafe fn usages(call: &lop2_call, value_bytes: &[c_int]) -> Option<Vec<Usage>> {
    // SAFETY: the caller vouches for the string.
    let file = unsafe { text(call.file) };
    // Lambdas on one line differ in the sizes of their values.
    let is_this_lambda = |translated: &Translated| {
        let sizes = translated.expected.iter().map(|it| it.value_bytes);
        translated.file_name == file_name(&file) && sizes.eq(value_bytes.iter().map(|&it| it as usize))
    };
    let is_this_kernel = |translated: &&Arc<Translated>| {
        translated.usages.len() == value_bytes.len() && (!call.kernel.is_null() || is_this_lambda(translated))
    };
    let loops = lock(&LOOPS);
    let translated = loops.get(&Key::new(call.kernel, call.unit, call.line))?.iter().find(is_this_kernel)?;
    units::are_pledged(translated.relies_on).then(|| translated.usages.clone())
}

/// The translation that fits a call, preferring one with SIMD lanes.
///
/// # Safety
/// The call's file is a string or NULL.
pub unsafe fn find(call: &lop2_call, pattern: &Pattern, runtime: &mut Runtime) -> Option<Arc<Translated>> {
    // SAFETY: the caller vouches for the string.
    let in_this_file = |translated: &Translated| translated.file_name == file_name(&unsafe { text(call.file) });
    let loops = lock(&LOOPS);
    let fits = |translated: &&Arc<Translated>| {
        Expectation::admit(&translated.expected, pattern) && (!call.kernel.is_null() || in_this_file(translated))
    };
    let fitting = loops.get(&Key::new(call.kernel, call.unit, call.line))?.iter().filter(fits);
    let best = fitting.min_by_key(|translated| translated.lanes.is_none())?;
    if !units::are_pledged(best.relies_on) {
        runtime.notice(format!(
            "{} runs on one thread: it calls into a file that is not linked as it was translated; translate all the \
             files in one command, and compile each output",
            best.place
        ));
        return None;
    }
    Some(Arc::clone(best))
}

/// Whether no loop is translated.
pub fn is_empty() -> bool {
    lock(&LOOPS).is_empty()
}

/// The target that needs most of the machine, if any loop is translated.
pub fn most_demanding_target() -> Option<Target> {
    lock(&LOOPS).values().flatten().map(|translated| translated.target).max_by_key(|&target| target as u8)
}

/// Starts compiling the device kernels whose arguments are known already.
pub fn prepare_kernels(runtime: &mut Runtime) -> Result<()> {
    let (loops, options) = (lock(&LOOPS), &runtime.options);
    let for_device =
        loops.values().flatten().filter(|translated| options.target.unwrap_or(translated.target).is_device());
    let predicted = for_device.filter_map(|translated| {
        Some((translated.device_code()?, Expectation::predict(&translated.expected, options.auto_soa)?))
    });
    runtime
        .prepare_kernels(&predicted.filter(|(_, pattern)| LoopProgram::obstacle(pattern).is_none()).collect::<Vec<_>>())
}
