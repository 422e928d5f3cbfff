//! `OP_kernels`, in which upstream's generated code keeps its own totals. It is a source of the stream of events.

mod hand_timed;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

use crate::abi::globals::{OP_kern_max, OP_kernels};
use crate::abi::text;
use crate::abi::types::op_kernel;
use crate::events::{Event, Events, Report, Timing};

/// A row's name until generated code fills it in.
static UNUSED: &CStr = c"unused";

#[derive(Default)]
pub struct KernelTable {
    rows: Vec<op_kernel>,
    /// What each row's `times` points at.
    thread_times: Vec<Vec<f64>>,
    /// The names of rows that Fortran fills in, whose own strings do not last.
    names: Vec<CString>,
    /// The row that generated code asked for last, which is that of the loop it is running.
    current: Option<usize>,
    /// The running loop's name, if it has given one to the profiler.
    profiled_name: String,
    pub hand_timed: hand_timed::HandTimed,
}

impl KernelTable {
    /// Makes sure that there is a row `index`, with `timers` times.
    pub fn reserve(&mut self, index: usize, timers: usize) {
        if index >= self.rows.len() {
            // SAFETY: the structure has only numbers and pointers.
            self.rows.resize_with(index + 1, || op_kernel { name: UNUSED.as_ptr(), ..unsafe { std::mem::zeroed() } });
            self.thread_times.resize(index + 1, Vec::new());
            // SAFETY: the library is locked.
            unsafe {
                OP_kern_max = self.rows.len() as c_int;
                OP_kernels = self.rows.as_mut_ptr();
            }
        }
        let times = &mut self.thread_times[index];
        if times.len() < timers {
            times.resize(timers, 0.0);
            self.rows[index].times = times.as_mut_ptr();
            self.rows[index].ntimes = timers as c_int;
        }
        self.current = Some(index);
    }

    /// The row `index`, which gets a copy of `name` if it has none yet. Its loop is over.
    pub fn named_row(&mut self, index: usize, name: &str) -> &mut op_kernel {
        self.reserve(index, 1);
        self.current = None;
        if self.rows[index].name == UNUSED.as_ptr() {
            let name = CString::new(name).unwrap_or_default();
            self.rows[index].name = name.as_ptr();
            self.names.push(name);
        }
        &mut self.rows[index]
    }

    /// The row of the generated loop that is running, if any has.
    pub fn current(&mut self) -> Option<&mut op_kernel> {
        self.rows.get_mut(self.current?)
    }

    /// Notes the name of a loop that may have no row.
    pub fn begin_profiled(&mut self, name: &str) {
        name.clone_into(&mut self.profiled_name);
    }

    /// Forgets which loop is running.
    pub fn end_loop(&mut self) {
        self.current = None;
        self.profiled_name.clear();
    }

    /// The running loop's name; empty if it is not known.
    pub fn running_name(&self) -> Cow<'_, str> {
        let Some(index) = self.current else { return Cow::Borrowed(&self.profiled_name) };
        let name = self.rows[index].name;
        // SAFETY: generated code stores its loop's name, which is a literal in all its uses.
        if name == UNUSED.as_ptr() { stand_in_name(index).into() } else { unsafe { text(name) } }
    }

    /// Tells the stream what the program has written so far: its loops' names, and their totals.
    pub fn publish(&mut self, events: &Events) {
        let mut reports = Vec::new();
        for (index, row) in self.rows.iter().enumerate().filter(|(_, row)| row.count > 0) {
            // SAFETY: as in `running_name`.
            let id = events.intern(&unsafe { text(row.name) });
            if let Some(stand_in) = events.find(&stand_in_name(index)) {
                events.emit(Event::Renamed { from: stand_in, to: id });
            }
            let times = &self.thread_times[index];
            let timing = Timing {
                count: row.count as u64,
                seconds: if times.iter().any(|&time| time > 0.0) { times.clone() } else { vec![row.time] },
                mpi_seconds: row.mpi_time,
                plan_seconds: row.plan_time.into(),
                bytes: row.transfer.into(),
                line_bytes: row.transfer2.into(),
                halos: Vec::new(),
            };
            reports.push(Report { id, timing, is_fallback: false });
        }
        reports.extend(self.hand_timed.reports());
        events.emit(Event::Reported(&reports));
    }
}

/// The legacy translator's loops name their rows only at the end of their first call.
fn stand_in_name(index: usize) -> String {
    format!("OP_kernels[{index}]")
}

impl Drop for KernelTable {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe {
            OP_kern_max = 0;
            OP_kernels = null_mut();
        }
    }
}
