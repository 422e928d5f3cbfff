//! A GPU's modules, and their launches.

use std::any::Any;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use super::context::Context;
use super::driver::{DEFAULT_STREAM, Driver, Handle, LaunchConfig, START_EARLY};
use crate::base::{Error, Result};
use crate::device::interface::{Grid, Module};

pub struct GpuModule {
    pub context: Rc<Context>,
    pub module: Handle,
    pub function: Handle,
    pub multiprocessors: usize,
}

impl GpuModule {
    pub fn function_of(module: &dyn Module) -> Handle {
        (module as &dyn Any).downcast_ref::<Self>().expect("a GPU is given only its own modules").function
    }
}

pub fn dimensions(grid: Grid) -> Result<[c_uint; 2]> {
    let blocks = c_uint::try_from(grid.blocks).map_err(|_| Error::new("a GPU launch has too many blocks"))?;
    Ok([blocks, grid.block_threads as c_uint])
}

impl Module for GpuModule {
    fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        // SAFETY: `source` makes both the kernel's one parameter and these bytes, which the driver only reads.
        unsafe { self.launch_with(grid, [parameter.as_ptr().cast_mut().cast()].as_mut_ptr()) }
    }

    fn launch_early(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        let Some(launch) = self.context.early_launch else { return self.launch(grid, parameter) };
        let [blocks, threads] = dimensions(grid)?;
        let config = LaunchConfig {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes: 0,
            stream: DEFAULT_STREAM,
            attributes: &START_EARLY,
            attribute_count: 1,
        };
        let mut arguments = [parameter.as_ptr().cast_mut().cast()];
        // SAFETY: as for `launch`.
        let launch = |_: &Driver| unsafe { launch(&config, self.function, arguments.as_mut_ptr(), null_mut()) };
        self.context.call("launching a GPU kernel", launch)
    }

    unsafe fn launch_with(&self, grid: Grid, arguments: *mut *mut c_void) -> Result<()> {
        let [blocks, threads] = dimensions(grid)?;
        // SAFETY: the caller vouches for the arguments, which the driver copies.
        self.context.call("launching a GPU kernel", |driver| unsafe {
            (driver.launch)(self.function, blocks, 1, 1, threads, 1, 1, 0, DEFAULT_STREAM, arguments, null_mut())
        })
    }

    fn set_variable(&self, name: &CStr, bytes: &[u8]) -> Result<()> {
        let mut address = 0;
        let mut size = 0;
        let name = name.as_ptr();
        // SAFETY: the driver reports the variable's size, and the copy stays within it. It has taken pageable
        // memory's contents when it returns.
        self.context.call("copying constants to the GPU", |driver| unsafe {
            match (driver.variable)(&mut address, &mut size, self.module, name) {
                0 => (driver.queue_upload)(address, bytes.as_ptr(), bytes.len().min(size), DEFAULT_STREAM),
                failure => failure,
            }
        })
    }

    fn resident_blocks(&self, block_threads: usize) -> Result<usize> {
        let mut each = 0;
        // SAFETY: the call writes one integer.
        let ask = |driver: &Driver| unsafe { (driver.occupancy)(&mut each, self.function, block_threads as c_int, 0) };
        self.context.call("querying the GPU", ask)?;
        Ok(each.max(1) as usize * self.multiprocessors)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and nothing launches it again.
        _ = self.context.call("", |driver| unsafe { (driver.unload_module)(self.module) });
    }
}
