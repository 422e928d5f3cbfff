//! Recompiles `c_cuda` kernels for values of their constants that keep coming back. Until such a kernel is ready, and if it
//! fails to compile, the program's own runs.

use std::ffi::{CStr, c_int};
use std::time::Instant;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::specialised::{self, lop2_jit_kernel};
use super::support::device_of;
use crate::abi::{array, text};
use crate::base::{Error, Result, bail};
use crate::device::{Compilation, Module};
use crate::events::ActivityKind;
use crate::runtime::Runtime;
use crate::sys::console;

/// The calls with the same values that make a kernel worth compiling.
const ENOUGH_CALLS: u32 = 16;
/// A kernel whose values keep changing gets no more forms than this, and has no more of them counted.
const MOST_FORMS: usize = 16;
const MOST_COUNTED: usize = 1024;

/// The `OP_JIT_*` variables.
#[derive(Clone, Copy)]
struct Settings {
    enabled: bool,
    debug: bool,
    /// Compile at the first call, and wait for it.
    at_once: bool,
    most_threads: usize,
}

impl Settings {
    fn from_environment() -> Result<Self> {
        let given = |name| std::env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let switch = |name, default| match given(name).map(|text| text.to_ascii_lowercase()).as_deref() {
            None => Ok(default),
            Some("1" | "true" | "yes" | "on") => Ok(true),
            Some("0" | "false" | "no" | "off") => Ok(false),
            Some(other) => bail!("{name} is {other:?}, but must be 0 or 1"),
        };
        let count = |text: String| {
            let count = text.parse().ok().filter(|&count| count > 0);
            count.ok_or_else(|| Error::new(format!("OP_JIT_MAX_THREADS is {text:?}, but must be a number above 0")))
        };
        Ok(Self {
            enabled: switch("OP_JIT_ENABLE", true)?,
            debug: switch("OP_JIT_DEBUG", false)?,
            at_once: switch("OP_JIT_SEQ_COMPILE", false)?,
            most_threads: given("OP_JIT_MAX_THREADS").map_or(Ok(4), count)?,
        })
    }

    /// The form for the result of an attempt to make one.
    fn report(self, name: &CStr, made: Result<Form>) -> Form {
        match &made {
            Ok(Form::Ready(_)) if self.debug => console::notice(format_args!("compiled {name:?} for its constants")),
            Err(error) if self.debug => {
                console::notice(format_args!("cannot compile {name:?} for its constants: {error}"))
            }
            _ => {}
        }
        made.unwrap_or(Form::Failed)
    }
}

/// A kernel for one set of values.
enum Form {
    Compiling(Compilation),
    Ready(Box<dyn Module>),
    Failed,
}

/// What is known of one kernel, by the hash of its parameters' values.
#[derive(Default)]
struct History {
    calls: FxHashMap<u128, u32>,
    forms: FxHashMap<u128, Form>,
}

impl History {
    /// Counts a call for which there is no form, and returns whether to make one.
    fn wants(&mut self, values: u128, enough: u32) -> bool {
        if self.calls.len() == MOST_COUNTED {
            self.calls.clear();
        }
        let calls = self.calls.entry(values).or_default();
        *calls = calls.saturating_add(1);
        *calls >= enough && self.forms.len() < MOST_FORMS
    }
}

pub(super) struct Jit {
    settings: Settings,
    kernels: FxHashMap<*const lop2_jit_kernel, History>,
}

/// The hash of a kernel's parameters.
///
/// Generated C++ sets the distance between the values of a thread's reductions only at a loop's first call, and would
/// overrun them on a smaller set. So this sets it to `threads` first.
///
/// # Safety
/// The kernel is one that `op_f2c_helpers.h` has described.
unsafe fn refresh_and_hash(kernel: &lop2_jit_kernel, threads: usize) -> Result<u128> {
    let mut hash = 0u128;
    // SAFETY: the caller vouches for the parameters, and the generated stride is an `int` that may be written.
    unsafe {
        for parameter in array(kernel.parameters, kernel.count, 1, "parameters")? {
            let name = text(parameter.name);
            if name.ends_with("_gbl_stride_d") && !name.starts_with("op2_const_") && text(parameter.r#type) == "int" {
                parameter.values.cast::<c_int>().write(threads as c_int);
            }
            let values = array(parameter.values.cast::<u8>(), parameter.bytes, 1, "a parameter")?;
            hash = xxh3_128_with_seed(values, hash as u64) ^ hash.rotate_left(64);
        }
    }
    Ok(hash)
}

impl Jit {
    pub fn new() -> Result<Self> {
        Ok(Self { settings: Settings::from_environment()?, kernels: FxHashMap::default() })
    }

    /// The form of a kernel for its parameters' present values, if there is one, in a loop with copies for so many `threads`.
    ///
    /// # Safety
    /// The kernel is one that `op_f2c_helpers.h` has described.
    pub unsafe fn specialise(
        &mut self,
        runtime: &Runtime,
        kernel: &lop2_jit_kernel,
        threads: usize,
    ) -> Result<Option<&dyn Module>> {
        let Self { settings, kernels } = self;
        // SAFETY: the caller vouches for the kernel.
        let values = unsafe { refresh_and_hash(kernel, threads) }?;
        // SAFETY: as above.
        let name = unsafe { CStr::from_ptr(kernel.name) };
        if !settings.enabled || kernel.count == 0 {
            return Ok(None);
        }
        let device = device_of(runtime)?;
        let history = kernels.entry(kernel).or_default();
        let load = |image: &[u8]| device.driver.load(image, name).map(Form::Ready);
        let note_time = |start| runtime.context.events.activity(ActivityKind::Compile, &name.to_string_lossy(), start);
        let is_busy = || device.builder().is_ok_and(|mut builder| builder.busy_threads() >= settings.most_threads);
        if !history.forms.contains_key(&values)
            && history.wants(values, if settings.at_once { 1 } else { ENOUGH_CALLS })
            && (settings.at_once || !is_busy())
        {
            let start = Instant::now();
            // SAFETY: as above.
            let source = unsafe { specialised::source(kernel) }?;
            let source = source.ok_or_else(|| Error::new("one of them is too large, or not a finite number"));
            let form = source.and_then(|source| {
                let mut builder = device.builder()?;
                if settings.at_once {
                    load(&builder.build(&source)?)
                } else {
                    Ok(Form::Compiling(builder.start(source)))
                }
            });
            history.forms.insert(values, settings.report(name, form));
            if settings.at_once {
                note_time(start);
            }
        }
        let Some(form) = history.forms.get_mut(&values) else { return Ok(None) };
        if let Form::Compiling(compilation) = form
            && let Some(image) = compilation.result()
        {
            let start = Instant::now();
            let loaded = image.as_deref().map_err(Error::clone).and_then(load);
            note_time(start);
            *form = settings.report(name, loaded);
        }
        Ok(if let Form::Ready(compiled) = form { Some(&**compiled) } else { None })
    }
}
