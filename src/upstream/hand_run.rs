//! A loop that the program runs itself is no task. It only acquires and releases its dats.

use crate::base::Result;
use crate::context::Context;
use crate::events::Event;
use crate::exec::{Reducer, acquire};
use crate::pattern::Record;
use crate::runtime::Runtime;
use crate::schedule;
use crate::store::Place;
use crate::task::{Arg, Loop, in_step, pattern_of, rules};

/// Collective. Brings a loop's data to `place` and starts its halo exchange. Returns how many elements it has to run.
pub fn begin(runtime: &mut Runtime, call: &Loop<'_>, place: Place) -> Result<usize> {
    let Runtime { store, context, profiler, files, .. } = runtime;
    notice_modes_that_miss_it(context);
    in_step::note_hand_run_loop(store, call)?;
    let events = &context.events;
    let opening = events.journal.borrow().as_ref().map(|journal| (journal.mark(), events.halo_bytes()));
    if !call.name.is_empty() {
        let id = events.table.borrow_mut().id(call.name);
        events.emit(Event::TaskBegan(id));
        files.hints.rotations.note(id, call.dats().map(|arg| arg.dat));
    }
    let core_reads_halos = schedule::follow_map_edits(store, call, place)?;
    acquire(store, call, &call.halo_reads(), place)?;
    if core_reads_halos {
        store.finish_exchanges()?;
    }
    events.emit(Event::TaskLeft);
    if let Some((profiler, (mark, bytes_before))) = profiler.borrow_mut().as_mut().zip(opening) {
        profiler.begin_own_launch(store, call, place, mark, events.halo_bytes() - bytes_before)?;
    }
    Ok(call.elements(&store.mesh))
}

/// Collective. Folds the globals among `args` over the ranks.
pub fn reduce(runtime: &mut Runtime, args: &[Arg]) -> Result<()> {
    args.iter().try_for_each(rules::check_reduction)?;
    let store = &mut runtime.store;
    if store.comm().size() > 1 && !runtime.recorder.skips_rank_reductions {
        in_step::note_hand_run_reduction(store, args)?;
        Reducer { record: &Record::of(&pattern_of(store, args)), args }.across_ranks(store.comm(), None);
    }
    Ok(())
}

fn notice_modes_that_miss_it(context: &Context) {
    let modes = match (context.options.check, context.options.reproducible) {
        (false, false) => return,
        (true, false) => "LOP2_CHECK does",
        (false, true) => "LOP2_REPRODUCIBLE does",
        (true, true) => "LOP2_CHECK and LOP2_REPRODUCIBLE do",
    };
    context.notices.notice(format!(
        "{modes} not cover loops that the program runs itself, as the code from upstream's translators does; \
         build it untranslated or with `lop2 translate`"
    ));
}
