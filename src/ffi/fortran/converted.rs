//! Whether a call runs the kernel that `lop2 translate` converted, or the Fortran one, and what the former needs.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_longlong, c_void};
use std::ptr::null;
use std::rc::Rc;
use std::sync::Mutex;

use lop2_loop_abi::{lop2_call, lop2_conversion, lop2_fortran_arg};
use rustc_hash::FxHashMap;

use crate::abi::types::{OP_ARG_GBL, OP_ARG_IDX, op_arg};
use crate::abi::{Library, Text, array, lock, registry, text, while_loops_wait};
use crate::base::{Options, Result, SetId, limits};
use crate::device::{Buffer, Device, Memory};
use crate::events::Notices;
use crate::store::Store;
use crate::task::{self, Callee, CheckedCall, HandOver, HandedOver, LoopTask, Task};
use crate::upstream::fallback::Fallback;

/// What is known of a converted kernel beyond its `lop2_loop_spec`.
#[derive(Clone, Copy)]
pub struct Conversion(pub lop2_conversion);

/// The numbers of the elements that the host's threads have handed over in this loop.
static HANDED_OVER: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// What converted kernels keep from call to call.
#[derive(Default)]
pub struct State {
    marks: RefCell<Option<Box<dyn Buffer>>>,
}

/// For each kernel, the dims that it was last prepared for, which it may keep among its constants. An index has `None`.
#[derive(Default)]
struct PreparedDims(FxHashMap<usize, Vec<Option<c_int>>>);

impl Conversion {
    pub fn hands_over(&self) -> bool {
        !self.0.marks.is_null()
    }

    /// Only for a kernel that hands over.
    pub fn error_path(&self) -> &'static str {
        // SAFETY: such a kernel has a string, which lasts as long as the program.
        unsafe { CStr::from_ptr(self.0.error_path) }.to_str().unwrap_or_default()
    }

    /// Those of its automatic arrays, in the call that it has been prepared for.
    fn lengths(&self) -> Vec<usize> {
        // SAFETY: translated code has that many.
        let lengths = unsafe { array(self.0.lengths, self.0.narrays as usize, 1, "lengths") }.unwrap_or_default();
        lengths.iter().map(|&length| length as usize).collect()
    }

    /// What a task needs of it, for the call that it has been prepared for. `fortran` is the kernel that it was made from.
    pub fn for_call(
        &self,
        state: &Rc<State>,
        store: &Store,
        checked: &CheckedCall,
        fortran: Callee,
    ) -> Result<task::Conversion> {
        if checked.on_device {
            state.point_at_marks(self, store, checked.set)?;
        }
        let hand_over = || HandOver { callee: fortran, elements: state.clone(), reason: self.error_path() };
        let lengths = if checked.on_device { self.lengths() } else { Vec::new() };
        Ok(task::Conversion { lengths, hand_over: self.hands_over().then(hand_over) })
    }

    /// Collective. Runs the loops that wait, if preparing the `kernel` for these arguments would change it under one.
    pub fn make_way_for(&self, library: &mut Library, kernel: *const c_void, args: &[op_arg]) -> Result<()> {
        if self.0.prepare.is_none() {
            return Ok(());
        }
        let dims = || args.iter().map(|arg| (arg.argtype != OP_ARG_IDX).then_some(arg.dim));
        let prepared = library.extensions.get::<PreparedDims>().0.entry(kernel.addr()).or_default();
        if dims().eq(prepared.iter().copied()) {
            return Ok(());
        }
        prepared.clear();
        prepared.extend(dims());
        run_waiting(library, kernel)
    }

    /// Makes the kernel ready for a call, or says why that must run as Fortran.
    ///
    /// # Safety
    /// `args` are the call's, and their globals can be read.
    pub unsafe fn prepare(&self, options: &Options, args: &[op_arg]) -> Option<String> {
        let modes = [(options.reproducible, "LOP2_REPRODUCIBLE"), (options.check, "LOP2_CHECK")];
        if let Some((_, mode)) = modes.iter().find(|(is_set, _)| *is_set && self.hands_over()) {
            return Some(format!(
                "{mode} is set, and {}; leave that out of the kernel for speed in this mode",
                self.error_path()
            ));
        }
        if args.len() > limits::FORTRAN_ARGUMENTS {
            return Some(format!("it has too many arguments for a kernel in which {}", self.error_path()));
        }
        let prepare = self.0.prepare?;
        let given = |arg: &op_arg| {
            let is_index = arg.argtype == OP_ARG_IDX;
            let is_active = is_index || arg.opt != 0;
            let global = if is_active && arg.argtype == OP_ARG_GBL { arg.data.cast_const().cast() } else { null() };
            lop2_fortran_arg { global, dim: if is_index { 1 } else { arg.dim }, is_index, is_active }
        };
        let given: Vec<lop2_fortran_arg> = args.iter().map(given).collect();
        // SAFETY: the caller vouches for the arguments, and the result is a string or NULL.
        let obstacle = unsafe { text(prepare(given.as_ptr())) };
        (!obstacle.is_empty()).then(|| obstacle.into_owned())
    }
}

impl HandedOver for State {
    /// The elements that have been handed over since the last call. This waits for the device, as the program must not
    /// print or write anything more before a kernel that stops it has done so.
    fn take(&self, device: Option<&dyn Device>) -> Result<Vec<usize>> {
        let (Some(device), Some(buffer)) = (device, &*self.marks.borrow()) else {
            return Ok(std::mem::take(&mut lock(&HANDED_OVER)));
        };
        device.synchronize()?;
        let mut has_any = [0];
        buffer.read(0, &mut has_any)?;
        if has_any == [0] {
            return Ok(Vec::new());
        }
        let mut marks = vec![0; buffer.bytes()];
        buffer.read(0, &mut marks)?;
        buffer.write(0, &vec![0; marks.len()])?;
        Ok((0..).zip(&marks[1..]).filter(|(_, mark)| **mark != 0).map(|(number, _)| number).collect())
    }
}

impl State {
    /// Gives a kernel that may hand over some of a set's elements a place to mark them on the device.
    fn point_at_marks(&self, conversion: &Conversion, store: &Store, set: SetId) -> Result<()> {
        let Some(device) = store.context.device().filter(|_| conversion.hands_over()) else { return Ok(()) };
        let elements = store.mesh[set].sizes.runnable();
        let mut slot = self.marks.borrow_mut();
        let is_new = slot.as_ref().is_none_or(|marks| marks.bytes() <= elements);
        let marks = device.reserve(&mut slot, 1 + elements, Memory::Mapped)?;
        if is_new {
            marks.write(0, &vec![0; marks.bytes()])?;
        }
        // SAFETY: that is one of the kernel's constants, which only the calling thread touches between loops.
        unsafe { *conversion.0.marks = marks.address() as c_longlong };
        Ok(())
    }
}

/// Collective. Runs the loops that wait, if one would read this kernel's copies in place. A task for a device does so
/// only with tables.
fn run_waiting(library: &mut Library, kernel: *const c_void) -> Result<()> {
    let reads_them = |work: &LoopTask| {
        work.kernel.host.callee().address == kernel.addr()
            && work.kernel.device.as_ref().is_none_or(|code| !code.tables.is_empty())
    };
    let must_run = library.runtime.queue.tasks().iter().filter_map(Task::as_loop).any(reads_them);
    if must_run { library.run_waiting() } else { Ok(()) }
}

/// Comes before any change to a converted kernel's copies of the program's variables.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_run_waiting(kernel: *const c_void) {
    while_loops_wait("op_par_loop", |library| run_waiting(library, kernel));
}

/// For a converted kernel on the host: it has left the element of this number as it was.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_hand_over(number: c_int) {
    lock(&HANDED_OVER).push(number as usize);
}

/// Has a call run as Fortran, on one thread, and says so as `OP_FALLBACK_MODE` asks.
///
/// # Safety
/// The call's name and file are strings.
pub unsafe fn fall_back(notices: &Notices, call: &mut lop2_call, reason: &str) -> Result<()> {
    call.kernel = null();
    // SAFETY: the caller vouches for the strings.
    unsafe {
        registry().add_untranslated(&text(call.file), call.line, reason.into());
        report(notices, call, "one thread", reason)
    }
}

/// # Safety
/// As for [`fall_back`].
unsafe fn report(notices: &Notices, call: &lop2_call, threads: &str, reason: &str) -> Result<()> {
    // SAFETY: the caller vouches for the strings.
    let [file, name] = [call.file, call.name].map(|string| unsafe { text(string) });
    let message =
        format!("{file}:{}: kernel {name:?} falls back to Fortran, on {threads} of the host: {reason}", call.line);
    Fallback::report(notices, &message, &message)
}

/// Asked once for each site, whose key it clears if that must run on one thread. `reason` says where and why the kernel
/// was not converted, and `obstacle` why the compiler's flags rule the translation out; either may be NULL.
/// `OP_WHITELIST` may list the loop, by upstream's `name` for it, or its kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_admit(
    call: &mut lop2_call,
    name: Text<'_>,
    reason: Text<'_>,
    obstacle: Text<'_>,
) {
    while_loops_wait("op_par_loop", |library| {
        let [name, reason, obstacle] = [name, reason, obstacle].map(Text::to_str);
        // SAFETY: the call's name is a string.
        let kernel = unsafe { text(call.name) };
        let fallback = library.extensions.get::<Fallback>();
        let notices = &library.runtime.context.notices;
        let is_listed = fallback.allows(notices, &name)? || fallback.allows(notices, &kernel)?;
        // SAFETY: the call's name and file are strings too.
        unsafe {
            match (&*reason, &*obstacle) {
                (reason, _) if call.kernel.is_null() => fall_back(notices, call, reason),
                (_, "") if !is_listed => fall_back(notices, call, &format!("OP_WHITELIST does not list {name}")),
                ("", "") => Ok(()),
                (reason, "") => report(notices, call, "the threads", reason),
                (_, obstacle) => fall_back(notices, call, obstacle),
            }
        }
    });
}
