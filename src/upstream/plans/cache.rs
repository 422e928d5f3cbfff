//! Generated code asks for a loop's plan in every call, so plans are kept.

use std::ffi::c_int;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::request::Call;
use super::staged::{Request, StagedPlan};
use super::types::op_plan;
use super::view::PlanView;
use crate::abi::globals::OP_diags;
use crate::abi::views::Views;
use crate::abi::{Decoder, Library, text};
use crate::base::{Error, Result};
use crate::events::ActivityKind;
use crate::store::{Store, edits};
use crate::sys::console;
use crate::upstream::kernel_table::KernelTable;

/// The number of plans that are kept.
#[unsafe(no_mangle)]
pub static mut OP_plan_index: c_int = 0;
/// The seconds spent on making plans.
#[unsafe(no_mangle)]
pub static mut OP_plan_time: f64 = 0.0;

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
        unsafe {
            OP_plan_index = 0;
            OP_plan_time = 0.0;
        }
    }
}

impl Plans {
    fn keep_if_current(&mut self, store: &Store) -> Result<()> {
        if std::mem::replace(&mut self.epoch, store.epoch()) != self.epoch {
            // Queued kernels may still be reading them.
            store.context.synchronize()?;
            self.views.clear();
        }
        Ok(())
    }

    /// # Safety
    /// Each of the plan's tables is where the library put it, or is a copy on the host.
    pub unsafe fn check(&mut self, store: &Store, plan: &op_plan) -> Result<()> {
        self.keep_if_current(store)?;
        let view = self.views.values().map(|(view, _)| view).find(|view| view.is_original_of(plan));
        let view = view.ok_or_else(|| Error::new("the plan is not from op_plan_get, or the mesh has changed since"))?;
        // SAFETY: the caller vouches for the tables.
        let seen = unsafe { view.read_back(plan) };
        // SAFETY: the name is the view's.
        let name = unsafe { text(plan.name) };
        seen.and_then(|seen| seen.check(&store.mesh, &view.request))
            .map_err(|error| error.within(format_args!("the plan of loop {name:?} has an error")))
    }
}

/// The plan for a call, which is made if there is none yet.
pub fn plan(Library { views, arguments, extensions, runtime }: &mut Library, call: &Call<'_>) -> Result<*mut op_plan> {
    let store = &mut runtime.store;
    views.ensure_halos(store)?;
    let plans = extensions.get::<Plans>();
    plans.keep_if_current(store)?;
    let changes = absorb_changes(views, store, call)?;
    call.write_key(&mut plans.key);
    match plans.views.get_mut(&plans.key) {
        Some((view, made_after)) if *made_after == changes => return Ok(view.hand_out(call.args)),
        // Queued kernels may still be reading the one that is about to be replaced.
        Some(_) => store.context.synchronize()?,
        None => {}
    }
    let start = Instant::now();
    let _uncounted = store.context.pool.pause();
    let request = call.request(Decoder { views, arguments, store, loop_name: call.name })?;
    let mut view = make(store, call, request, plans.views.len())?;
    let handle = view.hand_out(call.args);
    let seconds = start.elapsed().as_secs_f64();
    store.context.events.activity(ActivityKind::Plan, call.name, start);
    plans.views.insert(plans.key.clone(), (view, changes));
    // SAFETY: the library is locked, and generated code keeps a string or NULL in a row's name.
    unsafe {
        OP_plan_index = plans.views.len() as c_int;
        OP_plan_time += seconds;
        if let Some(row) = extensions.get::<KernelTable>().current().filter(|row| text(row.name) == call.name) {
            row.plan_time += seconds as f32;
        }
    }
    Ok(handle)
}

/// Takes in what the program has done to a call's set and maps, and counts all such changes so far.
fn absorb_changes(views: &mut Views, store: &mut Store, call: &Call<'_>) -> Result<u64> {
    views.sets.absorb(store, views.sets.id(call.set)?)?;
    let mut changes = store.edits.size_changes;
    for map in views.maps.used_by(call.args) {
        views.absorb_map_for(store, map, true)?;
        edits::settle_map(store, map)?;
        changes += store.edits.map_changes(store.epoch(), map);
    }
    Ok(changes)
}

fn make(store: &Store, call: &Call<'_>, request: Request, number: usize) -> Result<PlanView> {
    let mesh = &store.mesh;
    // SAFETY: the library is locked.
    let diagnostics = unsafe { OP_diags };
    let plan = StagedPlan::new(mesh, &request);
    if diagnostics > 0 {
        plan.check(mesh, &request).map_err(|error| error.within("op_plan_check"))?;
    }
    if diagnostics > 1 && store.comm().is_root() {
        let blocks = plan.tables.block_starts.len();
        let colours = plan.blocks_per_colour.len();
        let name = call.name;
        console::print(&format!(
            " new execution plan #{number} for kernel {name}: {blocks} blocks, {colours} colours\n"
        ));
    }
    PlanView::new(call, mesh, request, plan, store.context.device().filter(|_| call.upload))
}
