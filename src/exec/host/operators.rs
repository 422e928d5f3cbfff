//! An operator's rows on the CPU.

use crate::base::DatId;
use crate::operator::host::{Job, Real, Share};
use crate::operator::{Part, Phase, Plan};
use crate::store::Store;
use crate::task::Workspace;

/// An application with less work than this, in terms and rows, is not worth waking the threads for.
const THREADED_FROM: usize = 1 << 14;

/// Runs the rows of one phase, on values of type `T`, and lets messages advance meanwhile.
pub fn run_phase<T: Real>(store: &mut Store, plan: &Plan, dats: &[DatId], workspace: &Workspace, phase: Phase) {
    let parts = plan.parts(phase);
    if parts.is_empty() {
        return;
    }
    let Store { mesh, exchanges, context, .. } = store;
    let copies = workspace.imports.copies.borrow();
    let inputs = dats.iter().zip(copies.iter()).flat_map(|(&dat, copies)| [mesh.buffer(dat), copies.on_host()]);
    let job = Job::<T>::new(plan, phase, [workspace.values.on_host()].into_iter().chain(inputs));
    let work = || parts.iter().map(Part::work).sum::<usize>();
    let is_threaded = context.is_threaded() && context.pool.threads() > 1 && work() >= THREADED_FROM;
    let threads = if is_threaded { context.pool.threads() } else { 1 };
    // SAFETY: each share runs once, and no slice of any table is in use meanwhile.
    let share = |thread: usize, between: &mut dyn FnMut()| unsafe { job.run(Share { thread, threads }, between) };
    let mut own_share = || share(0, &mut || exchanges.poll());
    if is_threaded { context.pool.run_beside(&|thread| share(thread, &mut || {}), own_share) } else { own_share() }
}
