//! Whether work may go to this rank's device, and what a forked process may still do.

use super::{Place, Runtime};
use crate::base::{Result, ensure};
use crate::sys::float::Mode;

impl Runtime {
    /// Where a loop or an operator that has code for both places runs now.
    pub(super) fn choose_place(&mut self) -> Place {
        if self.accelerator.is_none() || self.options.device_disabled {
            return Place::Host;
        }
        let mode = Mode::current();
        let why = if mode.has_traps() {
            "floating-point traps are enabled, as a GPU has none"
        } else if mode.rounds_directedly() {
            "the rounding mode is not to nearest, as a GPU's always is"
        } else if mode.flushes_to_zero() && !self.options.started_flushing {
            "flush-to-zero is on, as a GPU keeps subnormal numbers; set it before op_init if it is only for speed"
        } else {
            return Place::Device;
        };
        self.notice(format!("loops and operators run on the CPU while {why}"));
        Place::Host
    }

    /// Says so if the device will keep numbers that the host flushes.
    pub(super) fn notice_flushing(&mut self) {
        if self.accelerator.is_some() && self.options.started_flushing {
            let remark =
                "the program starts with flush-to-zero, as -ffast-math sets it; the GPU keeps subnormal numbers";
            self.notice(remark.to_owned());
        }
    }

    /// Whether the caller has been forked from the process that made this.
    pub fn is_forked(&self) -> bool {
        !self.process.is_current()
    }

    /// Fails in a forked process that cannot go on without its parent's peers or device.
    #[inline]
    pub fn check_process(&mut self) -> Result<()> {
        if self.is_forked() { self.go_on_after_fork() } else { Ok(()) }
    }

    #[cold]
    fn go_on_after_fork(&mut self) -> Result<()> {
        ensure!(self.comm.size() == 1, "a process forked from a rank is not part of the job; it may only call op_exit");
        ensure!(
            self.device().is_none_or(|device| device.survives_a_fork()),
            "a forked process cannot use its parent's GPU; it may only call op_exit, unless the fork comes before op_init"
        );
        // The profile and its counters are the parent's.
        std::mem::forget(self.profiler.take());
        Ok(())
    }
}
