//! A GPU and its buffers.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_uint};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::Arc;

use super::compiler::RuntimeCompiler;
use super::context::Context;
use super::cupti;
use super::driver::{self, DEFAULT_STREAM, Driver, Handle};
use super::graph::GpuGraph;
use super::module::GpuModule;
use super::vendor::{CUDA, Vendor};
use crate::base::{Result, bail, ensure};
use crate::device::compiler::Compiler;
use crate::device::interface::{Buffer, Device, Event, Graph, Memory, Module, Node, check_bounds};
use crate::sys::counters::Source;
use crate::sys::signals::SignalsBlocked;

const MAP_TO_DEVICE: c_uint = 2;

/// One GPU.
pub struct Gpu {
    vendor: &'static Vendor,
    context: Rc<Context>,
    name: String,
    events: RefCell<Vec<Handle>>,
}

impl Gpu {
    /// The names of this machine's GPUs, or why there are none.
    pub fn list(vendor: &'static Vendor) -> Result<Vec<String>> {
        let (driver, devices) = start_driver(vendor)?;
        Ok(devices.into_iter().map(|device| name_of(&driver, device)).collect())
    }

    /// Opens the GPU for a rank, given its number among its machine's. Ranks take the GPUs in turn, and share them if there are too few.
    pub fn open(vendor: &'static Vendor, local_rank: usize) -> Result<Self> {
        // A context has threads of its own.
        let _inherited = SignalsBlocked::new();
        let (driver, mut devices) = start_driver(vendor)?;
        let first = local_rank % devices.len();
        let mut status = 0;
        devices.rotate_left(first);
        // A GPU in exclusive mode may be taken.
        for device in devices {
            let mut handle = null_mut();
            // SAFETY: the call writes one handle.
            status = unsafe { (driver.retain_context)(&mut handle, device) };
            if status == 0 {
                let name = name_of(&driver, device);
                let context = Rc::new(Context::new(driver, vendor, device, handle));
                let gpu = Self { vendor, context, name, events: RefCell::default() };
                return gpu.synchronize().map(|()| gpu);
            }
        }
        driver.check(status, "no GPU is free")?;
        bail!("no GPU is free")
    }

    fn event(&self, event: Event) -> Handle {
        self.events.borrow()[event.0]
    }
}

/// Loads and starts the driver, and returns it with its devices, of which there is at least one.
fn start_driver(vendor: &'static Vendor) -> Result<(Driver, Vec<c_int>)> {
    let _inherited = SignalsBlocked::new();
    let Some(library) = driver::open(vendor.driver_libraries, &vendor.toolkit_folders()) else {
        bail!("no GPU found: the {} driver ({}) is not installed", vendor.name, vendor.driver_libraries[0]);
    };
    let driver = Driver::find(library, vendor)?;
    let mut count = 0;
    // SAFETY: each call writes at most one integer.
    unsafe {
        driver.check((driver.init)(0), "no GPU found")?;
        driver.check((driver.device_count)(&mut count), "no GPU found")?;
        ensure!(count > 0, "no GPU found: the {} driver lists none", vendor.name);
        let mut devices: Vec<c_int> = (0..count).collect();
        devices.iter_mut().try_for_each(|device| driver.check((driver.device)(device, *device), "listing GPUs"))?;
        Ok((driver, devices))
    }
}

fn name_of(driver: &Driver, device: c_int) -> String {
    let mut name = [0u8; 256];
    // SAFETY: the driver writes no more than it is told, which leaves the last zero.
    unsafe { (driver.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, device) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

impl Device for Gpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        let architecture = (self.vendor.architecture)(&self.context.driver, self.context.device)?;
        Ok(Arc::new(RuntimeCompiler::new(self.vendor, &architecture)?))
    }

    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Box<dyn Buffer>> {
        let mut buffer = GpuBuffer { context: Rc::clone(&self.context), address: 0, host: null_mut(), bytes };
        // SAFETY: each call writes one address; the second asks about the allocation that the first made.
        let allocate = |driver: &Driver| unsafe {
            match memory {
                Memory::Device => (driver.allocate)(&mut buffer.address, bytes.max(1)),
                Memory::Mapped => match (driver.allocate_host)(&mut buffer.host, bytes.max(1), MAP_TO_DEVICE) {
                    0 => (driver.mapped_address)(&mut buffer.address, buffer.host, 0),
                    failure => failure,
                },
            }
        };
        self.context.call(&format!("allocating {bytes} bytes on the GPU"), allocate)?;
        Ok(Box::new(buffer))
    }

    fn free_bytes(&self) -> Result<usize> {
        let mut free = 0;
        // SAFETY: the call writes two sizes.
        self.context.call("querying the GPU", |driver| unsafe { (driver.memory_sizes)(&mut free, &mut 0) })?;
        Ok(free)
    }

    fn load(&self, image: &[u8], entry: &CStr) -> Result<Box<dyn Module>> {
        // HIP starts some of its threads only with its first kernel.
        let _inherited = SignalsBlocked::new();
        let multiprocessors = self.context.attribute(self.vendor.multiprocessors_attribute)? as usize;
        let context = Rc::clone(&self.context);
        let mut module = null_mut();
        // SAFETY: the image is whole: it comes from the compiler, or passed the cache's checksum.
        context.call("loading a GPU kernel", |driver| unsafe { (driver.load_module)(&mut module, image.as_ptr()) })?;
        let mut kernel = GpuModule { context, module, function: null_mut(), multiprocessors };
        // SAFETY: the module is loaded, and the name is terminated.
        let find = |driver: &Driver| unsafe { (driver.function)(&mut kernel.function, module, entry.as_ptr()) };
        self.context.call("loading a GPU kernel", find)?;
        Ok(Box::new(kernel))
    }

    fn new_graph(&self, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        let _inherited = SignalsBlocked::new();
        Ok(Box::new(GpuGraph::new(&self.context, self.vendor.node_layout, nodes)?))
    }

    fn updates_graphs(&self) -> bool {
        self.vendor.updates_graphs
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.context.call("a GPU kernel failed", |driver| unsafe { (driver.synchronize)(DEFAULT_STREAM) })
    }

    fn new_event(&self) -> Result<Event> {
        let mut handle = null_mut();
        // SAFETY: the call writes one handle.
        self.context.call("making a GPU event", |driver| unsafe { (driver.create_event)(&mut handle, 0) })?;
        let mut events = self.events.borrow_mut();
        events.push(handle);
        Ok(Event(events.len() - 1))
    }

    fn record(&self, event: Event) -> Result<()> {
        // SAFETY: events live as long as the device.
        self.context
            .call("a GPU kernel failed", |driver| unsafe { (driver.record_event)(self.event(event), DEFAULT_STREAM) })
    }

    fn wait(&self, event: Event) -> Result<()> {
        // SAFETY: events live as long as the device.
        self.context.call("a GPU kernel failed", |driver| unsafe { (driver.wait_event)(self.event(event)) })
    }

    fn seconds_between(&self, start: Event, end: Event) -> Result<f64> {
        let start = self.event(start);
        let end = self.event(end);
        let mut milliseconds = 0.0;
        // SAFETY: events live as long as the device, and the call writes one float.
        let ask = |driver: &Driver| unsafe { (driver.elapsed)(&mut milliseconds, start, end) };
        self.context.call("timing a GPU kernel", ask)?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn has_clock(&self) -> bool {
        self.vendor.dialect.contains("#define LOP2_HAS_CLOCK")
    }

    fn survives_a_fork(&self) -> bool {
        false
    }

    fn counters(&self) -> Result<Box<dyn Source>> {
        let _inherited = SignalsBlocked::new();
        ensure!(self.vendor.name == CUDA.name, "lop2 reads the counters only of NVIDIA's GPUs");
        Ok(Box::new(cupti::Counters::open(&self.context)?))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        for event in self.events.take() {
            // SAFETY: the event is ours, and nothing uses it again.
            _ = self.context.call("", |driver| unsafe { (driver.destroy_event)(event) });
        }
    }
}

struct GpuBuffer {
    context: Rc<Context>,
    address: u64,
    /// Null for device memory.
    host: *mut u8,
    bytes: usize,
}

impl Buffer for GpuBuffer {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        check_bounds(self, offset, bytes.len());
        if self.host.is_null() {
            let to = self.address + offset as u64;
            // SAFETY: both ranges are in bounds.
            return self
                .context
                .call("copying to the GPU", |driver| unsafe { (driver.upload)(to, bytes.as_ptr(), bytes.len()) });
        }
        // SAFETY: both ranges are in bounds, and no slice of the buffer exists to overlap.
        unsafe { self.host.add(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn queue_write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if !self.host.is_null() {
            return self.write(offset, bytes);
        }
        check_bounds(self, offset, bytes.len());
        let to = self.address + offset as u64;
        // SAFETY: both ranges are in bounds, and the driver has taken pageable memory's contents when it returns.
        let queue = |driver: &Driver| unsafe { (driver.queue_upload)(to, bytes.as_ptr(), bytes.len(), DEFAULT_STREAM) };
        self.context.call("copying to the GPU", queue)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        check_bounds(self, offset, bytes.len());
        let to = bytes.as_mut_ptr();
        let len = bytes.len();
        if self.host.is_null() {
            let from = self.address + offset as u64;
            // SAFETY: both ranges are in bounds.
            return self.context.call("copying from the GPU", |driver| unsafe { (driver.download)(to, from, len) });
        }
        // SAFETY: both ranges are in bounds, and no slice of the buffer exists to overlap.
        unsafe { self.host.add(offset).copy_to_nonoverlapping(to, len) };
        Ok(())
    }

    fn queue_copy(&self, from: &dyn Buffer) -> Result<()> {
        check_bounds(self, 0, from.bytes());
        // SAFETY: both ranges are in bounds.
        let queue = |driver: &Driver| unsafe {
            (driver.queue_copy)(self.address, from.address(), from.bytes(), DEFAULT_STREAM)
        };
        self.context.call("copying on the GPU", queue)
    }

    fn clear(&self) -> Result<()> {
        // SAFETY: the range is the buffer.
        self.context.call("clearing GPU memory", |driver| unsafe { (driver.fill)(self.address, 0, self.bytes) })
    }
}

impl Drop for GpuBuffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours; the driver waits for kernels that use it, and ignores a null one.
        let free = |driver: &Driver| unsafe {
            if self.host.is_null() { (driver.free)(self.address) } else { (driver.free_host)(self.host) }
        };
        _ = self.context.call("", free);
    }
}
