//! What all the parts of a rank share, from `op_init` to `op_exit`.

mod hardware;
mod team;

use std::rc::Rc;

use crate::base::{Options, Result, Target};
use crate::comm::Comm;
use crate::comm::in_step::{InStep, Steps};
use crate::device::{Device, OpenDevice};
use crate::events::{Event, Events, Notices};
use crate::sys::Pool;

/// A rank's settings, its peers, its processors, and where it reports. None of them is replaced while it runs.
pub struct Context {
    pub options: Options,
    /// What the program's most demanding loops are for.
    pub target: Target,
    pub events: Events,
    pub notices: Notices,
    /// This rank's device, if the program uses one.
    pub open_device: Option<OpenDevice>,
    /// The threads that CPU loops use.
    pub pool: Pool,
    /// The loops and calls so far, if there are other ranks to keep up with.
    pub steps: Option<Rc<Steps>>,
    pub comm: Box<dyn Comm>,
}

impl Context {
    /// Collective. All ranks must have the same modes in their `options`.
    pub fn new(mut comm: Box<dyn Comm>, options: Options, target: Target) -> Result<Self> {
        let steps = (comm.size() > 1).then(|| Rc::new(Steps::new(&*comm, options.lenient)));
        if let Some(steps) = &steps {
            comm = Box::new(InStep::new(comm, Rc::clone(steps)));
        }
        let (node_rank, team) = team::negotiate(&*comm, &options);
        let open_device = hardware::open_device(&*comm, &options, target, node_rank)?;
        let notices = Notices::new(&*comm, options.lenient);
        if open_device.is_some() && options.started_flushing {
            notices.notice(
                "the program starts with flush-to-zero, as -ffast-math sets it; the GPU keeps subnormal numbers".into(),
            );
        }
        Ok(Self {
            options,
            target,
            events: Events::default(),
            notices,
            open_device,
            pool: Pool::new(team),
            steps,
            comm,
        })
    }

    /// Whether loops will run on threads, so that those should be the first to touch their shares.
    pub fn is_threaded(&self) -> bool {
        self.target != Target::Sequential
    }

    /// The threads that loops will run on, if any.
    pub fn loop_pool(&self) -> Option<&Pool> {
        self.is_threaded().then_some(&self.pool)
    }

    pub fn device(&self) -> Option<&dyn Device> {
        self.open_device.as_ref().map(|open| &*open.driver)
    }

    /// This rank's device, for a part that exists only where there is one.
    pub fn gpu(&self) -> &OpenDevice {
        self.open_device.as_ref().expect("only a rank with a device works there")
    }

    pub fn synchronize(&self) -> Result<()> {
        self.device().map_or(Ok(()), Device::synchronize)
    }

    /// Emits the start or the end of something. If a view times that by the host's clock, waits for the device first.
    #[inline(always)]
    pub fn emit_in_sync(&self, event: Event<'_>) -> Result<()> {
        self.settle_for(event)?;
        self.events.emit(event);
        Ok(())
    }

    /// That wait alone.
    #[inline(always)]
    pub fn settle_for(&self, event: Event<'_>) -> Result<()> {
        if self.open_device.is_some() && self.events.needs_idle_device(event) { self.synchronize() } else { Ok(()) }
    }

    /// Has the device emit the times that it still owes.
    pub fn flush_device_times(&self) -> Result<()> {
        self.open_device.as_ref().map_or(Ok(()), |device| device.sampler.flush(&self.events))
    }
}
