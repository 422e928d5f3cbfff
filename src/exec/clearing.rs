//! Which new temporary dats a loop clears as it goes, which spares a pass through memory.

use crate::pattern::Reach;
use crate::store::Store;
use crate::task::{Analysis, Loop};

/// Leaves to a host loop in storage order the uncleared dats of which each of its elements has just its own row.
/// `in_fronts`, it must write them, or later loops would not wait for it.
#[inline]
pub fn leave_to_loop(store: &mut Store, call: &Loop<'_>, analysis: &Analysis, in_fronts: bool) {
    if !store.temporaries.has_uncleared() {
        return;
    }
    // Blocks would change how a reduction rounds, and an exec halo needs its rows sent first.
    let sends_own_rows = analysis.reach == Reach::Exec && store.comm().size() > 1;
    if sends_own_rows || analysis.reduces() || !store.edits.shortened.is_empty() {
        return;
    }
    for (position, _) in analysis.pattern.dats() {
        let Some(arg) = call.args[position].dat() else { continue };
        if in_fronts && !analysis.pattern.is_written(position) {
            continue;
        }
        let is_direct = analysis.pattern.sharing(position).all(|arg| !arg.indirect);
        if is_direct && store.mesh[arg.dat].set == call.set && store.temporaries.cancel_clearing(arg.dat) {
            store.temporaries.for_the_loop.push(arg.dat);
        }
    }
}
