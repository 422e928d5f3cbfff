//! The host as a stand-in for a GPU, for testing without one.
//!
//! It runs the very source that a GPU would, built by the host's C++ compiler, with a fibre for each thread of a block.
//! Its memory is apart from the dats' and starts as garbage, so a missing copy shows.
//!
//! For tests, `LOP2_TEST_ARCHITECTURES=sm_90,gfx90a` passes every kernel through those GPUs' compilers as well.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_uint, c_void};
use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use libloading::Library;

use super::compiler::{Compiler, options_of};
use super::gpu::{CUDA, HIP, RuntimeCompiler};
use super::interface::{Buffer, Device, Event, Graph, Grid, Memory, Module, Node, check_bounds};
use crate::base::{Error, Result, ensure};
use crate::sys::HostBuffer;
use crate::sys::counters::{self, Meter, Source, Threads};
use crate::sys::float::StandardMode;

const DIALECT: &str = concat!(include_str!("emulated.h"), include_str!("emulated_entry.h"));
const OPTIONS: [&str; 5] = ["-O1", "-fno-strict-aliasing", "-w", "-shared", "-fPIC"];

#[derive(Default)]
pub struct Emulated {
    events: RefCell<Vec<Cell<Instant>>>,
    launched: Launched,
}

impl Device for Emulated {
    fn name(&self) -> &str {
        "an emulated GPU"
    }

    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        let command = std::env::var("CXX").unwrap_or_else(|_| "c++".to_owned());
        let architectures = std::env::var("LOP2_TEST_ARCHITECTURES").unwrap_or_default();
        let open = |name: &str| RuntimeCompiler::new(if name.starts_with("gfx") { &HIP } else { &CUDA }, name);
        let others: Vec<_> = architectures.split_terminator(',').map(open).collect::<Result<_>>()?;
        let also: String = others.iter().map(Compiler::identity).collect();
        Ok(Arc::new(HostCompiler { identity: format!("{command} {OPTIONS:?}\n{DIALECT}{also}"), command, others }))
    }

    fn allocate(&self, bytes: usize, _: Memory) -> Result<Box<dyn Buffer>> {
        let mut memory = HostBuffer::zeroed(bytes)?;
        memory.values_mut().fill(0xFDu8);
        Ok(Box::new(EmulatedBuffer(RefCell::new(memory))))
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(usize::MAX)
    }

    fn load(&self, image: &[u8], _: &CStr) -> Result<Box<dyn Module>> {
        // A file of its own gives each kernel variables of its own, even when ranks are threads.
        let mut file = tempfile::NamedTempFile::new().map_err(failure)?;
        file.write_all(image).map_err(failure)?;
        // SAFETY: the library is one that `HostCompiler` built, and has no initialisers of note.
        let library = unsafe { Library::new(file.path().as_os_str()) }.map_err(failure)?;
        // SAFETY: `emulated.h` defines the function with this signature; the kernel keeps the library loaded.
        let run = *unsafe { library.get("lop2_emulate") }.map_err(failure)?;
        Ok(Box::new(EmulatedModule { library, run, launched: self.launched.clone() }))
    }

    fn new_graph(&self, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(EmulatedGraph(nodes.to_vec())))
    }

    fn updates_graphs(&self) -> bool {
        true
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn new_event(&self) -> Result<Event> {
        let mut events = self.events.borrow_mut();
        events.push(Cell::new(Instant::now()));
        Ok(Event(events.len() - 1))
    }

    fn record(&self, event: Event) -> Result<()> {
        self.events.borrow()[event.0].set(Instant::now());
        Ok(())
    }

    fn wait(&self, _: Event) -> Result<()> {
        Ok(())
    }

    fn seconds_between(&self, start: Event, end: Event) -> Result<f64> {
        let events = self.events.borrow();
        Ok((events[end.0].get() - events[start.0].get()).as_secs_f64())
    }

    fn has_clock(&self) -> bool {
        true
    }

    fn survives_a_fork(&self) -> bool {
        true
    }

    fn counters(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(self.launched.clone()))
    }
}

/// What the stand-in counts. Each takes a pass of its own, so that launches are replayed as on a GPU.
const COUNTERS: [&str; 3] = ["kernels", "blocks", "threads"];

/// The totals of [`COUNTERS`].
#[derive(Clone, Default)]
struct Launched(Rc<Cell<[usize; COUNTERS.len()]>>);

impl Launched {
    fn add(&self, Grid { blocks, block_threads }: Grid) {
        self.0.update(|[kernels, all_blocks, threads]| {
            [kernels + 1, all_blocks + blocks, threads + blocks * block_threads]
        });
    }
}

impl Source for Launched {
    fn spell(&self, name: &str) -> String {
        name.to_owned()
    }

    fn find(&self, name: &str) -> Result<counters::Event> {
        ensure!(COUNTERS.contains(&name), "the emulated GPU counts only {}", COUNTERS.join(", "));
        Ok(counters::Event { name: name.to_owned(), is_rate: false })
    }

    fn own_names(&self) -> Vec<String> {
        COUNTERS.map(str::to_owned).into()
    }

    fn meter(&self, events: &[counters::Event]) -> Result<Box<dyn Meter>> {
        let events = events.iter().filter_map(|event| COUNTERS.iter().position(|known| *known == event.name)).collect();
        Ok(Box::new(LaunchMeter { launched: self.clone(), events, counts: Vec::new() }))
    }
}

struct LaunchMeter {
    launched: Launched,
    events: Vec<usize>,
    /// For each pass that has ended.
    counts: Vec<Option<f64>>,
}

impl Meter for LaunchMeter {
    fn passes(&self) -> usize {
        self.events.len()
    }

    fn start(&mut self, _: usize, _: Threads) -> Result<()> {
        self.launched.0.take();
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.counts.push(Some(self.launched.0.get()[self.events[self.counts.len()]] as f64));
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<Option<f64>>> {
        Ok(std::mem::take(&mut self.counts))
    }
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the emulated GPU failed: {error}"))
}

struct HostCompiler {
    command: String,
    identity: String,
    /// They must accept each kernel too.
    others: Vec<RuntimeCompiler>,
}

impl Compiler for HostCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        self.others.iter().try_for_each(|other| other.compile(source).map(drop))?;
        let folder = tempfile::tempdir().map_err(failure)?;
        let input = folder.path().join("kernel.cpp");
        let output = folder.path().join("kernel.so");
        std::fs::write(&input, [DIALECT, source].concat()).map_err(failure)?;
        // A pipe would stay open in a process that the program forks meanwhile.
        let log = folder.path().join("log");
        let mut words = self.command.split_whitespace();
        let run = Command::new(words.next().unwrap_or("c++"))
            .args(words)
            .args(options_of(source, "-ffp-contract=off"))
            .args(OPTIONS)
            .arg(&input)
            .arg("-o")
            .arg(&output)
            .stderr(File::create(&log).map_err(failure)?)
            .status();
        let run = run.map_err(|error| failure(format_args!("cannot run {:?}: {error}", self.command)))?;
        let log = std::fs::read(log).map_err(failure)?;
        ensure!(run.success(), "the emulated GPU's compiler failed:\n{}", String::from_utf8_lossy(&log));
        std::fs::read(output).map_err(failure)
    }
}

struct EmulatedBuffer(RefCell<HostBuffer>);

impl Buffer for EmulatedBuffer {
    fn address(&self) -> u64 {
        self.0.borrow().as_ptr().expose_provenance() as u64
    }

    fn bytes(&self) -> usize {
        self.0.borrow().values::<u8>().len()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        check_bounds(self, offset, bytes.len());
        self.0.borrow_mut().values_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        check_bounds(self, offset, bytes.len());
        bytes.copy_from_slice(&self.0.borrow().values()[offset..][..bytes.len()]);
        Ok(())
    }

    fn queue_copy(&self, from: &dyn Buffer) -> Result<()> {
        from.read(0, &mut self.0.borrow_mut().values_mut()[..from.bytes()])
    }

    fn clear(&self) -> Result<()> {
        self.0.borrow_mut().values_mut().fill(0u8);
        Ok(())
    }
}

/// It has its own copy of each parameter, so a missing update shows.
struct EmulatedGraph(Vec<Node>);

impl Graph for EmulatedGraph {
    fn update(&mut self, position: usize, node: &Node) -> Result<()> {
        self.0[position].parameter.clone_from(&node.parameter);
        Ok(())
    }

    fn launch(&self) -> Result<()> {
        self.0.iter().try_for_each(Node::launch)
    }
}

struct EmulatedModule {
    library: Library,
    run: unsafe extern "C" fn(blocks: c_uint, threads: c_uint, parameter: *const u8),
    launched: Launched,
}

impl Module for EmulatedModule {
    fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        self.launched.add(grid);
        // A GPU knows no other.
        let _mode = StandardMode::enter();
        // SAFETY: `source` makes both the kernel's one parameter and these bytes.
        unsafe { (self.run)(grid.blocks as c_uint, grid.block_threads as c_uint, parameter.as_ptr()) };
        Ok(())
    }

    unsafe fn launch_with(&self, grid: Grid, arguments: *mut *mut c_void) -> Result<()> {
        self.launched.add(grid);
        // SAFETY: the caller vouches for the arguments, which `emulated_entry.h` unpacks.
        unsafe { (self.run)(grid.blocks as c_uint, grid.block_threads as c_uint, arguments.cast()) };
        Ok(())
    }

    fn set_variable(&self, name: &CStr, bytes: &[u8]) -> Result<()> {
        // SAFETY: the symbol is a variable, and `source` sees to it that it can hold these bytes.
        unsafe {
            let constants = self.library.get::<*mut c_void>(name).map_err(failure)?;
            constants.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(())
    }

    fn resident_blocks(&self, _: usize) -> Result<usize> {
        // Few enough that small tests make threads take several elements.
        Ok(3)
    }
}
