//! Which chains a device gets as graphs.

use crate::context::Context;
use crate::store::Place;
use crate::task::Task;

/// A device takes about as long to move this many bytes as the host does to launch a kernel. With longer kernels the
/// host runs ahead anyway, and a graph would only delay the first.
const BYTES_OF_A_LAUNCH: usize = 16 << 20;

/// Whether these tasks, which run next, would be sooner done if their launches were replayed as graphs.
///
/// On several ranks they would not: each exchange ends a graph, and must not wait for one.
#[inline]
pub fn gains_by_graphs(context: &Context, tasks: &[Task]) -> bool {
    let analyses = || tasks.iter().filter_map(Task::as_loop).map(|work| &work.checked.analysis);
    tasks.iter().all(|task| task.place == Place::Device)
        && context.options.chains
        && context.comm.size() == 1
        // A graph starts sooner than one kernel, but cannot start during the one before.
        && (tasks.len() > 1 || analyses().any(|analysis| analysis.reduces()) || context.gpu().is_idle())
        && analyses().map(|analysis| analysis.traffic).sum::<usize>() < tasks.len() * BYTES_OF_A_LAUNCH
}
