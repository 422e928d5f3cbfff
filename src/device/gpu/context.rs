//! The driver's context for one GPU, through which every call to it goes.

use std::ffi::c_int;
use std::rc::Rc;

use super::driver::{AddEdges, Driver, GraphCalls, Handle, LaunchWithAttributes, Status};
use super::vendor::Vendor;
use crate::base::{Result, ensure};
use crate::sys::fork::Process;

/// The device's primary context, which the program's own runtime calls share. Buffers and kernels keep it alive.
pub struct Context {
    pub driver: Driver,
    pub device: c_int,
    pub handle: Handle,
    pub early_launch: Option<LaunchWithAttributes>,
    /// For the same in a graph.
    pub add_edge: Option<AddEdges>,
    pub graph_calls: Option<Rc<GraphCalls>>,
    pub process: Process,
}

impl Context {
    /// Takes over a `handle` that has been retained.
    pub fn new(driver: Driver, vendor: &Vendor, device: c_int, handle: Handle) -> Self {
        let early_launch = driver.early_launch(device);
        let add_edge = early_launch.and_then(|_| driver.add_edges());
        let graph_calls = driver.graph_calls(vendor).map(Rc::new);
        Self { driver, device, handle, early_launch, add_edge, graph_calls, process: Process::current() }
    }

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
