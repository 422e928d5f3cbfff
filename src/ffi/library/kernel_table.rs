//! `OP_kernels`: the timing table that upstream's generated code writes by itself.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::super::boundary::text;
use super::super::core::globals::{OP_kern_max, OP_kernels};
use super::super::core::types::op_kernel;
use crate::profile::Timing;

#[derive(Default)]
pub struct KernelTable {
    rows: Vec<op_kernel>,
    /// What each row's `times` points at.
    thread_times: Vec<Vec<f64>>,
    /// The row that generated code asked for last, which is that of the loop it is running.
    current: Option<usize>,
}

impl KernelTable {
    /// Makes sure that there is a row `index`, with `timers` times.
    pub fn reserve(&mut self, index: usize, timers: usize) {
        if index >= self.rows.len() {
            // SAFETY: the structure has only numbers and pointers.
            self.rows
                .resize_with(index + 1, || op_kernel { name: c"unused".as_ptr(), ..unsafe { std::mem::zeroed() } });
            self.thread_times.resize(index + 1, Vec::new());
            // SAFETY: the library is locked.
            unsafe { (OP_kern_max, OP_kernels) = (self.rows.len() as c_int, self.rows.as_mut_ptr()) };
        }
        let times = &mut self.thread_times[index];
        if times.len() < timers {
            times.resize(timers, 0.0);
            (self.rows[index].times, self.rows[index].ntimes) = (times.as_mut_ptr(), timers as c_int);
        }
        self.current = Some(index);
    }

    /// The row of the generated loop that is running, if any has.
    pub fn current(&mut self) -> Option<&mut op_kernel> {
        self.rows.get_mut(self.current?)
    }

    /// The rows of loops that have run.
    pub fn timings(&self) -> impl Iterator<Item = Timing> {
        self.rows.iter().zip(&self.thread_times).filter(|(row, _)| row.count > 0).map(|(row, times)| Timing {
            // SAFETY: generated code stores its loop's name, which is a literal in all its uses.
            name: unsafe { text(row.name) }.into_owned(),
            count: row.count as u64,
            seconds: if times.iter().any(|&time| time > 0.0) { times.clone() } else { vec![row.time] },
            mpi_seconds: row.mpi_time,
            plan_seconds: row.plan_time.into(),
            bytes: row.transfer.into(),
            line_bytes: row.transfer2.into(),
            halos: Vec::new(),
        })
    }
}

impl Drop for KernelTable {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { (OP_kern_max, OP_kernels) = (0, null_mut()) };
    }
}
