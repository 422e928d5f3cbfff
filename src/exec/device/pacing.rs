//! Keeps a device from waiting for the host: which chains it gets as graphs, and which loops do not wait for their chain.

use crate::context::Context;
use crate::schedule::LoopStep;
use crate::store::Place;
use crate::task::{LoopTask, Task};

/// A device takes about as long to move this many bytes as the host does to launch a kernel. With longer kernels the
/// host runs ahead anyway, and a graph would only delay the first.
const BYTES_OF_A_LAUNCH: usize = 16 << 20;
/// A kernel with teams cannot start during the one before. A graph shortens that gap, which is felt up to this size.
const BYTES_OF_TEAMS: usize = 8 * BYTES_OF_A_LAUNCH;
/// This many launches after a wait, a device has enough work for the time that it takes to record a chain.
const HEAD_START: usize = 2;

/// Whether these tasks, which run next, would be sooner done if their launches were replayed as graphs.
///
/// On several ranks they would not: each exchange ends a graph, and must not wait for one.
#[inline]
pub fn gains_by_graphs(context: &Context, tasks: &[Task]) -> bool {
    if tasks.iter().any(|task| task.place != Place::Device) || !context.options.chains || context.comm.size() > 1 {
        return false;
    }
    let is_idle = context.gpu().launches_since_wait() == 0;
    let loops = || tasks.iter().filter_map(Task::as_loop);
    let has_teams = |work: &LoopTask| work.kernel.device.as_ref().is_some_and(|code| code.facts.team.is_some());
    let bytes_of_each = if !is_idle && loops().any(has_teams) { BYTES_OF_TEAMS } else { BYTES_OF_A_LAUNCH };
    // A graph starts sooner than one kernel, but not during the one before.
    let can_gain = tasks.len() > 1 || is_idle || loops().any(|work| work.checked.analysis.reduces());
    can_gain && loops().map(|work| work.checked.analysis.traffic).sum::<usize>() < tasks.len() * bytes_of_each
}

/// Notes that the first of a chain's `loops` has turned out to be fastest in a kernel of its own.
///
/// Only a chain that ends with a result is sure to end at the same call without it, and so leaves the next ones their plans.
pub(super) fn note_lone_first(loops: &[LoopStep<'_>]) {
    let [first, .., last] = loops else { return };
    if first.analysis.traffic >= BYTES_OF_A_LAUNCH && !first.analysis.reduces() && last.analysis.reduces() {
        first.checked.leads_alone.set(true);
    }
}

/// Whether a task that would begin a chain should run now, or the device would idle while the others are recorded.
#[inline]
pub fn should_start_now(context: &Context, task: &Task) -> bool {
    task.as_loop().is_some_and(|work| work.checked.leads_alone.get())
        && task.place == Place::Device
        && context.gpu().launches_since_wait() < HEAD_START
}
