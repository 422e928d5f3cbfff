//! The mesh, its halos, and where each dat is current.

mod blocks;
mod cache;
mod consistency;
mod declare;
mod distribute;
mod edits;
mod exchange;
mod fetch;
mod gaps;
mod parts;
mod residency;
mod steps;
mod temporaries;

use std::rc::Rc;

use crate::base::Flags;
use crate::comm::Comm;
use crate::context::Context;
use crate::mesh::Mesh;
pub use cache::{Cache, Version};
pub use consistency::Statement;
pub use declare::Contents;
use distribute::Distribution;
pub use distribute::Sight;
pub use edits::fingerprint;
pub use exchange::HaloRead;
pub use gaps::{Effect, Gap, Gaps, Ghosts, Pruning, VisitKey};
use parts::exchanges::Routes;
pub use parts::exchanges::{Exchanges, Imports, pack_source};
pub use parts::mirrors::{DeviceTable, Mirrors};
pub use residency::{Fresh, Place};
pub use steps::KernelMark;

/// One rank's data.
pub struct Store {
    /// What has been declared.
    pub mesh: Mesh,
    /// The command line's settings, with what the program has added to them, or written to `OP_maps_base_index`.
    pub flags: Flags,
    grids: blocks::Grids,
    pub(crate) gaps: Gaps,
    distribution: Distribution,
    pub(crate) exchanges: Exchanges,
    routes: Routes,
    /// For each dat with a buffer of its own, by id, where its current values are.
    fresh: Vec<Fresh>,
    pub(crate) temporaries: temporaries::Temporaries,
    edits: edits::Edits,
    pub(crate) mirrors: Option<Mirrors>,
    /// By id, whether a dat has been written since it was declared.
    written: Vec<bool>,
    ledger: consistency::Ledger,
    pace: Option<steps::Pace>,
    /// Last, as the device must outlive its buffers.
    pub context: Rc<Context>,
}

impl Store {
    /// Nothing is declared yet.
    pub fn new(context: &Rc<Context>) -> Self {
        let has_device = context.open_device.is_some();
        Self {
            mesh: Mesh::default(),
            flags: context.options.flags,
            grids: Default::default(),
            gaps: Gaps::default(),
            distribution: Distribution::new(context.comm.size()),
            exchanges: Exchanges::new(context),
            routes: Routes::default(),
            fresh: Vec::new(),
            temporaries: Default::default(),
            edits: Default::default(),
            mirrors: has_device.then(|| Mirrors::new(context)),
            written: Vec::new(),
            ledger: Default::default(),
            pace: context.steps.clone().map(steps::Pace::new),
            context: Rc::clone(context),
        }
    }

    /// The copies on the device, for work that is bound to have one.
    pub(crate) fn on_device(&self) -> &Mirrors {
        self.mirrors.as_ref().expect("only a rank with a device works there")
    }

    /// The job's ranks.
    pub fn comm(&self) -> &dyn Comm {
        &*self.context.comm
    }
}
