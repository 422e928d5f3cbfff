//! Which halos a chain will exchange, and when this rank sends their rows.
//!
//! Rows are final from their last writer until the loop that reads them. Exchanges whose such windows overlap share their
//! messages, which leave as soon as all their rows are final. Only the sender acts on this, so ranks need not agree on it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::base::{DatId, Result};
use crate::comm::aggregates::{AGGREGATE_BYTES, aggregated_len};
use crate::store::{EarlySend, Route, Store, exchange};
use crate::task::{Arg, LoopTask, Order, Task, in_step};

/// The exchange before one loop, which may be of nothing.
struct Need {
    halos: Vec<(DatId, Route)>,
    /// The position of the first loop that starts with their rows final.
    ready: usize,
}

/// When an exchange can be sent, in positions of loops, and what it adds to an aggregate.
#[derive(Clone, Copy)]
struct Window {
    ready: usize,
    due: usize,
    bytes: usize,
}

/// For each of the first `tasks` that a plan may run together, the dats whose halos are exchanged just before it.
pub fn stale_halos(store: &Store, tasks: &[Task]) -> Vec<Vec<DatId>> {
    let loops = tasks.iter().map_while(Task::as_loop);
    if store.comm().size() == 1 {
        return loops.map(|_| Vec::new()).collect();
    }
    // An ordered loop makes its plans and its results with the other ranks, when its turn has come. Through a map that
    // the program has changed, any element may read a halo.
    let is_changed = |map| {
        store
            .edits
            .of_map(store.epoch(), map)
            .is_some_and(|it| it.must_compare || it.is_replaced || it.core_reaches_halo)
    };
    let may_join =
        |work: &&LoopTask| !is_ordered(work) && !work.args.iter().filter_map(Arg::via).any(|via| is_changed(via.map));
    let count = loops.take_while(may_join).count();
    let dats = |need: Need| need.halos.into_iter().map(|(dat, _)| dat).collect();
    needs(store, &tasks[..count]).into_iter().map(dats).collect()
}

/// Gives the store an agenda for the first `tasks`, unless it still has one. None of them has been noted.
#[inline]
pub fn plan_sends(store: &mut Store, tasks: &[Task]) -> Result<()> {
    if tasks.len() > 1 && store.comm().size() > 1 && store.exchanges.agenda.is_empty() {
        store.exchanges.agenda = agenda(store, tasks)?.into();
    }
    Ok(())
}

/// What to send before each of the first `tasks`. An exchange that is left out is sent when its loop starts.
fn agenda(store: &mut Store, tasks: &[Task]) -> Result<Vec<Vec<EarlySend>>> {
    let needs = needs(store, tasks);
    let mut windows = Vec::new();
    let mut exchanges = Vec::new();
    for (due, Need { halos, ready }) in needs.iter().enumerate().filter(|(_, need)| !need.halos.is_empty()) {
        let exchange = exchange::of_halos(store, halos, tasks[due].place)?;
        windows.push(Window { ready: *ready, due, bytes: aggregated_len(exchange.longest_message()) });
        exchanges.push(exchange);
    }
    // The host takes aggregates apart, so they cannot go straight to a device.
    let most_bytes = if store.context.options.flags.gpu_direct { 0 } else { AGGREGATE_BYTES };
    let mut agenda: Vec<_> = needs.iter().map(|_| Vec::new()).collect();
    let mut stamps = None;
    for (start, members) in aggregates(&windows, most_bytes) {
        let exchanges = exchanges.drain(..members.len());
        if members.len() > 1 || start < windows[members.start].due {
            let stamps = stamps.get_or_insert_with(|| stamps_of(store, &tasks[..needs.len()]));
            let send = |(exchange, window): (_, &Window)| EarlySend { exchange, stamp: stamps[window.due] };
            agenda[start] = exchanges.zip(&windows[members]).map(send).collect();
        }
    }
    Ok(agenda)
}

/// Cuts the windows into the fewest runs that overlap and fit in an aggregate. Each has the loop that it precedes.
fn aggregates(windows: &[Window], most_bytes: usize) -> Vec<(usize, Range<usize>)> {
    let mut aggregates = Vec::new();
    let mut first = 0;
    // Messages must leave in the order that they are read, and the one before may not leave until it is due.
    let mut earliest = 0;
    while let Some(&Window { ready, due, mut bytes }) = windows.get(first) {
        let mut start = ready.max(earliest);
        let mut end = first + 1;
        while let Some(next) = windows.get(end).filter(|next| next.ready <= due && bytes + next.bytes <= most_bytes) {
            start = start.max(next.ready);
            bytes += next.bytes;
            end += 1;
        }
        aggregates.push((start, first..end));
        earliest = due + 1;
        first = end;
    }
    aggregates
}

/// Those of the first `tasks`, for as long as they can be told.
fn needs(store: &Store, tasks: &[Task]) -> Vec<Need> {
    let mut needs = Vec::new();
    // A loop that reaches a pruned ghost first applies an operator.
    if store.gaps.exist() {
        return needs;
    }
    let mut is_stale: FxHashMap<DatId, bool> = FxHashMap::default();
    let mut final_from: FxHashMap<DatId, usize> = FxHashMap::default();
    for (position, task) in tasks.iter().enumerate() {
        let Some(work) = task.as_loop().filter(|work| task.place == tasks[0].place && exchanges_once(work)) else {
            break;
        };
        let will_be_stale = |dat| is_stale.get(&dat).copied().unwrap_or(store.mesh[dat].stale_halo);
        let Some(halos) = exchange::foresee(store, &work.checked.analysis.halo_reads, will_be_stale) else { break };
        let ready = halos.iter().filter_map(|&(dat, _)| final_from.get(&store.mesh.holder(dat)).copied()).max();
        is_stale.extend(halos.iter().map(|&(dat, route)| (dat, route.leaves_stale())));
        needs.push(Need { halos, ready: ready.unwrap_or(0) });

        let written = work.args.iter().filter_map(Arg::dat).filter(|arg| arg.access.writes()).map(|arg| arg.dat);
        for dat in written.chain(work.checked.edited_by_hand.iter().copied()) {
            is_stale.insert(dat, true);
            final_from.insert(store.mesh.holder(dat), position + 1);
        }
    }
    needs
}

fn is_ordered(work: &LoopTask) -> bool {
    work.checked.order == Order::Declared || work.kernel.in_declared_order
}

/// Whether a loop exchanges halos only as it starts. One that runs in levels does so between those too.
fn exchanges_once(work: &LoopTask) -> bool {
    let pattern = &work.checked.analysis.pattern;
    let has_levels = is_ordered(work) && (pattern.needs_colours() || pattern.is_sequential());
    !has_levels && !work.kernel.in_declared_order && work.checked.precautions.is_empty()
}

fn stamps_of(store: &Store, tasks: &[Task]) -> Vec<u64> {
    let log = store.step_log.as_ref().expect("there are other ranks");
    let note = |task: &Task| {
        let work = task.as_loop()?;
        Some(in_step::note_of(log, &work.call(&task.name), work.checked.identity, work.reduces_over_ranks()))
    };
    log.steps.stamps_of(tasks.iter().map_while(note))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_that_overlap_share_an_aggregate_as_far_as_it_has_room() {
        let windows = [(0, 2), (1, 3), (0, 5), (4, 6), (7, 7)].map(|(ready, due)| Window { ready, due, bytes: 10 });
        assert_eq!(aggregates(&windows, 30), [(1, 0..3), (4, 3..4), (7, 4..5)]);
        assert_eq!(aggregates(&windows, 20), [(1, 0..2), (4, 2..4), (7, 4..5)]);
        assert_eq!(aggregates(&windows, 0), [(0, 0..1), (3, 1..2), (4, 2..3), (6, 3..4), (7, 4..5)]);
    }
}
