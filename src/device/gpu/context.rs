//! The driver's context for one GPU, through which every call to it goes.

use std::ffi::c_int;

use super::driver::{Driver, Handle, LaunchWithAttributes, Status};
use crate::base::{Result, ensure};
use crate::sys::fork::Process;

/// The device's primary context, which the program's own runtime calls share. Buffers and kernels keep it alive.
pub struct Context {
    pub driver: Driver,
    pub device: c_int,
    pub handle: Handle,
    pub early_launch: Option<LaunchWithAttributes>,
    pub process: Process,
}

impl Context {
    /// Makes a driver call, on whichever thread the program has called us from.
    pub fn call(&self, doing: &str, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        ensure!(self.process.is_current(), "{doing}: a forked process cannot use its parent's GPU");
        // SAFETY: the context is retained.
        unsafe { (self.driver.set_context)(self.handle) };
        self.driver.check(call(&self.driver), doing)
    }

    pub fn attribute(&self, attribute: c_int) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: the call writes one integer.
        self.call("querying the GPU", |driver| unsafe { (driver.attribute)(&mut value, attribute, self.device) })?;
        Ok(value)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.process.is_current() {
            // SAFETY: this balances the retain in `Gpu::open`.
            unsafe { (self.driver.release_context)(self.device) };
        }
    }
}
