//! A loop that the program runs itself is no task. It only acquires and releases its dats, and is a span of the stream.

use std::time::Instant;

use super::kernel_table::KernelTable;
use crate::abi::Library;
use crate::base::Result;
use crate::context::Context;
use crate::device::Method;
use crate::events::{Event, Events, NameId, Span};
use crate::exec::{Reducer, acquire, finish_reductions};
use crate::pattern::Record;
use crate::profile::Launch;
use crate::profile::format::Code;
use crate::runtime::Runtime;
use crate::schedule;
use crate::store::{Place, Store};
use crate::task::{Arg, Loop, in_step, pattern_of, rules};

const UNREPEATABLE: &str = "loops that the program runs itself, as upstream's generated code does, cannot be replayed";

/// Collective. Brings a loop's data to `place` and starts its halo exchange. Returns how many elements it has to run.
pub fn begin(runtime: &mut Runtime, call: &Loop<'_>, place: Place) -> Result<usize> {
    let Runtime { store, context, profiler, files, .. } = runtime;
    notice_modes_that_miss_it(context);
    in_step::note_hand_run_loop(store, call)?;
    let events = &context.events;
    let id = (!call.name.is_empty()).then(|| events.intern(call.name));
    events.emit(Event::Began(Span::HandRun(id)));
    if let Some(id) = id {
        files.hints.rotations.note(id, call.dats().map(|arg| arg.dat));
    }
    let core_reads_halos = schedule::follow_map_edits(store, call, place)?;
    acquire(store, call, &call.halo_reads(), place)?;
    if core_reads_halos {
        store.finish_exchanges()?;
    }
    if let Some(profiler) = &mut *profiler.borrow_mut() {
        let pause = events.pause();
        if let Some(counting) = profiler.counting(place) {
            counting.limit_to_one_pass(UNREPEATABLE.to_owned());
        }
        profiler.begin(store, describe(store, call, id, place), 1)?;
        events.resume(pause);
        if place == Place::Device {
            context.gpu().sampler.start(events, None, Method::Events)?;
        }
    }
    Ok(call.elements(&store.mesh))
}

/// Ends the loop that is running, if one is.
pub fn end(Runtime { context, profiler, .. }: &Runtime) -> Result<()> {
    if let Some(device) = &context.open_device {
        device.sampler.stop(&context.events)?;
    }
    context.events.emit(Event::Ended { bytes: 0 });
    if let Some(profiler) = &mut *profiler.borrow_mut() {
        profiler.end();
    }
    Ok(())
}

/// Names the latest loop, unless it has a name. Returns the id of `name`.
pub fn name_latest(events: &Events, name: &str) -> NameId {
    let id = events.intern(name);
    if !name.is_empty() {
        events.emit(Event::Named(id));
    }
    id
}

fn describe(store: &Store, call: &Loop<'_>, id: Option<NameId>, place: Place) -> Launch {
    let mesh = &store.mesh;
    let make_up_name = || {
        let mut dats: Vec<&str> = call.dats().map(|arg| mesh[arg.dat].name.as_str()).collect();
        dats.dedup();
        let dats = if dats.is_empty() { String::new() } else { format!(" ({})", dats.join(", ")) };
        store.context.events.intern(&format!("loop on {}{dats}", mesh[call.set].name))
    };
    Launch {
        name: id.unwrap_or_else(make_up_name),
        set: call.set,
        maps: call.maps().collect(),
        code: Code::Upstream,
        place,
        elements: call.elements(mesh),
        bytes: call.traffic(mesh, &pattern_of(store, call.args)),
        uses_pool: false,
    }
}

/// Runs a step that communicates, and counts its time for the generated loop that is running.
pub fn communicating<T>(library: &mut Library, step: impl FnOnce(&mut Library) -> Result<T>) -> Result<T> {
    if library.runtime.store.comm().size() == 1 {
        return step(library);
    }
    let start = Instant::now();
    let result = step(library);
    if let Some(row) = library.extensions.get::<KernelTable>().current() {
        row.mpi_time += start.elapsed().as_secs_f64();
    }
    result
}

/// Collective. Folds the globals among `args` over the ranks.
pub fn reduce(runtime: &mut Runtime, args: &[Arg]) -> Result<()> {
    args.iter().try_for_each(rules::check_reduction)?;
    let store = &mut runtime.store;
    if store.comm().size() > 1 && !runtime.recorder.skips_rank_reductions {
        in_step::note_hand_run_reduction(store, args)?;
        Reducer { record: &Record::of(&pattern_of(store, args)), args }.across_ranks(store.comm(), None);
        finish_reductions(store);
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
