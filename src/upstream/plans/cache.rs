//! Generated code asks for a loop's plan in every call, so plans are kept.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::request::Call;
use super::staged::StagedPlan;
use super::types::op_plan;
use super::view::PlanView;
use super::{OP_plan_index, OP_plan_time};
use crate::abi::convert::text;
use crate::abi::globals::OP_diags;
use crate::abi::library::Library;
use crate::base::{Error, Result};
use crate::profile::format::ActivityKind;
use crate::sys::console;

/// The plans that have been handed out.
#[derive(Default)]
pub struct Plans {
    /// Each with the number of changes that the program had made to its set and maps.
    views: FxHashMap<Vec<u8>, (PlanView, u64)>,
    /// The epoch of the runtime that they are for.
    epoch: u64,
    /// The latest call's key, whose memory the next one uses.
    key: Vec<u8>,
}

impl Drop for Plans {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { (OP_plan_index, OP_plan_time) = (0, 0.0) };
    }
}

impl Library {
    pub(super) fn plan(&mut self, call: &Call<'_>) -> Result<*mut op_plan> {
        self.ensure_halos()?;
        self.forget_stale_plans()?;
        let changes = self.absorb_changes(call)?;
        call.write_key(&mut self.plans.key);
        match self.plans.views.get_mut(&self.plans.key) {
            Some((view, made_after)) if *made_after == changes => return Ok(view.hand_out(call.args)),
            // Queued kernels may still be reading the one that is about to be replaced.
            Some(_) => self.runtime.context.synchronize()?,
            None => {}
        }
        let start = Instant::now();
        let _uncounted = self.runtime.context.pool.pause();
        let mut view = self.make_plan(call)?;
        let handle = view.hand_out(call.args);
        let seconds = start.elapsed().as_secs_f64();
        self.runtime.context.events.activity(ActivityKind::Plan, call.name, start);
        self.plans.views.insert(self.plans.key.clone(), (view, changes));
        // SAFETY: the library is locked, and generated code keeps a string or NULL in a row's name.
        unsafe {
            (OP_plan_index, OP_plan_time) = (self.plans.views.len() as _, OP_plan_time + seconds);
            if let Some(row) = self.kernel_table.current().filter(|row| text(row.name) == call.name) {
                row.plan_time += seconds as f32;
            }
        }
        Ok(handle)
    }

    /// Takes in what the program has done to a call's set and maps, and counts all such changes so far.
    fn absorb_changes(&mut self, call: &Call<'_>) -> Result<u64> {
        self.absorb_set(self.set(call.set)?)?;
        let mut changes = self.runtime.store.size_changes();
        for map in self.maps_of(call.args) {
            self.absorb_map_for(map, true)?;
            self.runtime.store.settle_map(map)?;
            changes += self.runtime.store.map_changes(map);
        }
        Ok(changes)
    }

    fn forget_stale_plans(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.plans.epoch, self.runtime.store.epoch()) != self.plans.epoch {
            // Queued kernels may still be reading them.
            self.runtime.context.synchronize()?;
            self.plans.views.clear();
        }
        Ok(())
    }

    fn make_plan(&mut self, call: &Call<'_>) -> Result<PlanView> {
        let request = call.request(self)?;
        let mesh = &self.runtime.store.mesh;
        // SAFETY: the library is locked.
        let diagnostics = unsafe { OP_diags };
        let plan = StagedPlan::new(mesh, &request);
        if diagnostics > 0 {
            plan.check(mesh, &request).map_err(|error| error.within("op_plan_check"))?;
        }
        if diagnostics > 1 && self.runtime.store.comm().is_root() {
            let blocks = plan.tables.block_starts.len();
            let colours = plan.blocks_per_colour.len();
            let number = self.plans.views.len();
            let name = call.name;
            console::print(&format!(
                " new execution plan #{number} for kernel {name}: {blocks} blocks, {colours} colours\n"
            ));
        }
        PlanView::new(call, mesh, request, plan, self.runtime.context.device().filter(|_| call.upload))
    }

    /// # Safety
    /// Each of the plan's tables is where the library put it, or is a copy on the host.
    pub(super) unsafe fn check_plan(&mut self, plan: &op_plan) -> Result<()> {
        self.forget_stale_plans()?;
        let view = self.plans.views.values().map(|(view, _)| view).find(|view| view.is_original_of(plan));
        let view = view.ok_or_else(|| Error::new("the plan is not from op_plan_get, or the mesh has changed since"))?;
        // SAFETY: the caller vouches for the tables, and the name is the view's.
        let (seen, name) = unsafe { (view.read_back(plan), text(plan.name)) };
        seen.and_then(|seen| seen.check(&self.runtime.store.mesh, &view.request))
            .map_err(|error| error.within(format_args!("the plan of loop {name:?} has an error")))
    }
}
