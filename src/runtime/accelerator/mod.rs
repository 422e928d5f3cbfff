//! Everything that a rank keeps on or for its device.

mod claims;
mod clock;
mod counts;
mod halos;
mod hidden;
mod in_order;
mod kernels;
mod launch;
mod mirrors;
mod operators;
mod tables;
mod total;
mod trial;

use crate::base::{Increments, Options, Result};
use crate::device::source::{Facts, LoopProgram, pack_source};
use crate::device::{Builder, CacheSettings, Device, Kernel};
use crate::pattern::Pattern;
use crate::profile::{Journal, LoopTimes};
pub use halos::Parcel;
pub use operators::DeviceOperator;
pub use tables::{Link, Outline, Table};

/// A translated kernel, as a device needs it.
#[derive(Clone, Debug)]
pub struct DeviceCode<'a> {
    /// Tells kernels apart.
    pub id: usize,
    /// The translator's source for it.
    pub source: &'a str,
    /// What else the translator has found.
    pub facts: &'a Facts,
    /// The most that its automatic arrays take.
    pub automatic_bytes: usize,
    /// The present contents of its `lop2_constants`, with the host's pointers.
    pub constants: Vec<u8>,
    /// What those pointers lead to.
    pub tables: Vec<Table<'a>>,
}

/// A device and its state.
pub struct Accelerator {
    /// Made when it is first needed: programs that bring compiled kernels run without a compiler.
    builder: Option<Builder>,
    cache: CacheSettings,
    increments: Increments,
    /// `LOP2_GPU_TEAM`.
    team_size: Option<usize>,
    mirrors: mirrors::Mirrors,
    former: hidden::FormerNumbers,
    tables: tables::Tables,
    halos: halos::Packer,
    kernels: kernels::Kernels,
    loops: launch::Loops,
    in_order: in_order::InOrder,
    operator_kernels: operators::OperatorKernels,
    clock: clock::Clock,
    journal: Option<Journal>,
    /// Where the next loop's kernels leave their times, or 0.
    stamps: u64,
    device: Box<dyn Device>,
}

impl Accelerator {
    pub fn new(device: Box<dyn Device>, options: &Options) -> Self {
        Self {
            builder: None,
            cache: CacheSettings::of(options),
            increments: if options.reproducible { Increments::InOrder } else { options.gpu_increments },
            team_size: options.gpu_team,
            mirrors: Default::default(),
            former: Default::default(),
            tables: Default::default(),
            halos: Default::default(),
            kernels: Default::default(),
            loops: Default::default(),
            in_order: Default::default(),
            operator_kernels: Default::default(),
            clock: Default::default(),
            journal: None,
            stamps: 0,
            device,
        }
    }

    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Records copies and compilation from now on.
    pub fn keep_journal(&mut self, journal: Journal) {
        self.journal = Some(journal);
    }

    /// Whether loops' kernels are built to time themselves. A reproducible loop has other kernels too.
    pub fn has_stamps(&self) -> bool {
        self.journal.is_some() && self.increments != Increments::InOrder && self.device.has_clock()
    }

    pub fn stamp_at(&mut self, address: u64) {
        self.stamps = address;
    }

    fn source(&self, program: &LoopProgram, code: &DeviceCode<'_>) -> String {
        let switch = if self.has_stamps() { "#define LOP2_STAMPED\n" } else { "" };
        switch.to_owned() + &program.source(code.source, code.constants.len(), code.facts)
    }

    fn builder(&mut self) -> Result<&mut Builder> {
        let builder = match self.builder.take() {
            Some(builder) => builder,
            None => Builder::new(self.device.compiler()?, &self.cache),
        };
        Ok(self.builder.insert(builder))
    }

    fn load(&mut self, source: &str) -> Result<Box<dyn Kernel>> {
        let image = self.builder()?.build(source)?;
        self.device.load(&image)
    }

    /// Starts compiling, on up to `threads` threads.
    pub fn prepare(&mut self, kernels: &[(DeviceCode<'_>, Pattern)], with_halos: bool, threads: usize) -> Result<()> {
        let source = |(code, pattern): &(DeviceCode<'_>, Pattern)| {
            self.source(&self.programs(code, pattern, &counts::known(code, &[]), self.may_team(code))[0], code)
        };
        let sources: Vec<String> = kernels.iter().map(source).chain(with_halos.then(pack_source)).collect();
        if !sources.is_empty() {
            self.builder()?.prepare(sources, threads);
        }
        Ok(())
    }

    pub fn has_loaded_kernels(&self) -> bool {
        self.kernels.loaded > 0
    }

    pub fn stop_compiling(&mut self) {
        self.builder.iter_mut().for_each(Builder::stop);
    }

    /// Drops all that depends on the mesh's numbering.
    pub fn forget_mesh(&mut self) {
        self.mirrors = Default::default();
        self.former = Default::default();
        self.halos.forget_lists();
        self.forget_plans();
    }

    /// Drops the orders that loops' elements run in.
    pub fn forget_plans(&mut self) {
        self.loops.forget_plans();
        self.in_order.forget_plans();
    }

    /// Adds to `times` what the device's clock has measured since the last call.
    pub fn settle_times(&mut self, times: &mut LoopTimes) -> Result<()> {
        self.clock.settle(&*self.device, times)
    }
}
