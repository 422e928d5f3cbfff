//! The back end for a device.

use std::rc::Rc;

use super::launch::Run;
use super::source::LoopProgram;
use super::{counts, hidden, in_order, kernels, launch, tables};
use crate::base::{Increments, Result};
use crate::context::Context;
use crate::exec::Reducer;
use crate::pattern::{Pattern, Section};
use crate::schedule::LoopStep;
use crate::store::pack_source;
use crate::store::{Store, exchange};
use crate::task::DeviceCode;

/// What steps on a device keep from call to call.
pub struct DeviceExecutor {
    pub(super) increments: Increments,
    /// `LOP2_GPU_TEAM`.
    pub(super) team_size: Option<usize>,
    pub(super) former: hidden::FormerNumbers,
    pub(super) tables: tables::Tables,
    pub(super) kernels: kernels::Kernels,
    pub(super) loops: launch::Loops,
    pub(super) in_order: in_order::InOrder,
    pub(super) context: Rc<Context>,
}

impl DeviceExecutor {
    pub fn new(context: &Rc<Context>) -> Self {
        let options = &context.options;
        Self {
            increments: if options.reproducible { Increments::InOrder } else { options.gpu_increments },
            team_size: options.gpu_team,
            former: Default::default(),
            tables: Default::default(),
            kernels: Default::default(),
            loops: Default::default(),
            in_order: Default::default(),
            context: Rc::clone(context),
        }
    }

    /// Queues this rank's elements, and folds their terms into the program's variables.
    pub fn run(&mut self, step: &LoopStep<'_>, reducer: &Reducer<'_>, store: &mut Store) -> Result<()> {
        let start = reducer.start();
        let mut run = self.start_loop(store, step, &[], &start)?;
        self.launch_sections(&mut run, store)?;
        if let Some(total) = self.finish_loop(&run)? {
            reducer.commit(&total, &start);
        }
        Ok(())
    }

    /// Queues the core elements, waits for the halos, and queues the others.
    pub fn launch_sections(&mut self, run: &mut Run, store: &mut Store) -> Result<()> {
        self.launch(run, Section::Core)?;
        exchange::wait(store)?;
        self.launch(run, Section::Boundary)?;
        self.launch(run, Section::Exec)
    }

    pub(super) fn source(&self, program: &LoopProgram, code: &DeviceCode) -> String {
        let switch = if has_stamps(&self.context) { "#define LOP2_STAMPED\n" } else { "" };
        switch.to_owned() + &program.source(code.source, code.constants.len(), &code.facts)
    }
}

/// Whether loops' kernels are built to time themselves. A reproducible loop has other kernels too.
pub fn has_stamps(context: &Context) -> bool {
    context.options.profile.is_some() && !context.options.reproducible && context.gpu().driver.has_clock()
}

/// Starts compiling kernels that the program will probably run, if this rank has a device.
pub fn precompile(context: &Rc<Context>, kernels: &[(DeviceCode, Pattern)]) -> Result<()> {
    let Some(device) = &context.open_device else { return Ok(()) };
    let executor = DeviceExecutor::new(context);
    let source = |(code, pattern): &(DeviceCode, Pattern)| {
        executor.source(&executor.programs(code, pattern, &counts::known(code, &[]), executor.may_team(code))[0], code)
    };
    let sources: Vec<String> = kernels.iter().map(source).chain((context.comm.size() > 1).then(pack_source)).collect();
    if !sources.is_empty() {
        device.builder()?.prepare(sources, context.pool.threads());
    }
    Ok(())
}
