//! Records the loops that a program runs itself, as upstream's generated code does. Such a launch lasts from its halo
//! exchange until it marks what it has written. Its name and its reductions may come later, so it is filed at the next.

use std::time::Duration;

use super::super::{Arg, Loop, Place, Runtime};
use super::device_times::{Queued, Span, Timer};
use super::{Opening, Profiler, processor, timed_on_host};
use crate::base::{MapId, Result};
use crate::plan::Section;
use crate::profile::format::{Code, Record};
use crate::profile::{Counts, Mark, Variant};
use crate::sys::counters::Threads;

const UNREPEATABLE: &str = "loops that the program runs itself, as upstream's generated code does, cannot be replayed";

enum Stage {
    Running(Option<Timer>),
    Ended(Mark, Option<Span>, Counts),
}

/// The latest such launch.
pub struct Launch {
    name: String,
    /// Whether the name is the program's, and not one that describes the loop.
    is_named: bool,
    variant: Variant,
    place: Place,
    maps: Vec<MapId>,
    opening: Mark,
    record: Record,
    /// The part of its waiting that came after its end.
    late_wait: f64,
    stage: Stage,
}

impl Launch {
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(..))
    }
}

impl Runtime {
    /// Starts a launch, whose halo exchange has just begun.
    pub(in crate::runtime) fn begin_own_launch(
        &mut self,
        call: &Loop<'_>,
        place: Place,
        opening: Opening,
    ) -> Result<()> {
        self.with_profiler(|runtime, profiler| {
            let journal = profiler.journal.clone();
            let before = profiler.journal.mark();
            runtime.file_own_loop(profiler);
            profiler.has_own_host_loops |= place == Place::Host;
            runtime.update_if_due(profiler, before)?;
            let is_named = !call.name.is_empty();
            let name = if is_named { call.name.to_owned() } else { runtime.describe(call) };
            let maps = call.args.iter().filter_map(Arg::via).map(|via| via.map).collect();
            let elements = Section::Exec.elements(runtime.mesh[call.set].sizes, call.reach()).end;
            let record =
                runtime.sized_record(elements, call.traffic(&runtime.mesh, &runtime.pattern(call.args)), opening);
            if let Some(counting) = runtime.counting(profiler, place) {
                counting.limit_to_one_pass(UNREPEATABLE.to_owned());
                runtime.pool.set_gate(counting.start(0, Threads::All));
            }
            let accelerator = runtime.accelerator.as_mut().filter(|_| place == Place::Device);
            journal.set_aside_since(before);
            let timer = accelerator.map(|it| profiler.device_times.start(it, false, &journal)).transpose()?;
            let variant = Variant { set: call.set, processor: processor(place), code: Code::Upstream };
            let opening = opening.mark;
            let stage = Stage::Running(timer);
            profiler.own_loop =
                Some(Launch { name, is_named, variant, place, maps, opening, record, late_wait: 0.0, stage });
            Ok(())
        })
    }

    /// A name for a loop that gives none.
    fn describe(&self, call: &Loop<'_>) -> String {
        let mut dats: Vec<&str> = call.dats().map(|arg| self.mesh[arg.dat].name.as_str()).collect();
        dats.dedup();
        let dats = if dats.is_empty() { String::new() } else { format!(" ({})", dats.join(", ")) };
        format!("loop on {}{dats}", self.mesh[call.set].name)
    }

    fn own_launch(&mut self) -> Option<&mut Launch> {
        self.profiler.as_mut()?.own_loop.as_mut()
    }

    /// Counts time that the latest loop which the program runs itself has spent on other ranks.
    pub fn note_own_wait(&mut self, waited: Duration) {
        if let Some(launch) = self.own_launch() {
            launch.record.wait_seconds += waited.as_secs_f64();
            launch.late_wait += if matches!(launch.stage, Stage::Ended(..)) { waited.as_secs_f64() } else { 0.0 };
        }
    }

    /// Names that loop, unless it has a name.
    pub fn name_own_launch(&mut self, name: &str) {
        if let Some(launch) = self.own_launch().filter(|launch| !launch.is_named && !name.is_empty()) {
            (launch.name, launch.is_named) = (name.to_owned(), true);
        }
    }

    /// Ends that loop, if it is running.
    pub fn end_own_launch(&mut self) -> Result<()> {
        self.with_profiler(|runtime, profiler| {
            let Some(mut launch) = profiler.own_loop.take() else { return Ok(()) };
            if let Stage::Running(timer) = launch.stage {
                let closing = profiler.journal.mark();
                let span = timer.zip(runtime.accelerator.as_mut()).map(|(timer, device)| timer.stop(device, closing));
                launch.stage = Stage::Ended(closing, span.transpose()?, runtime.stop_counting(profiler, launch.place));
            }
            profiler.own_loop = Some(launch);
            Ok(())
        })
    }

    pub(super) fn file_own_loop(&mut self, profiler: &mut Profiler) {
        let Some(Launch { name, variant, place, maps, opening, mut record, late_wait, stage, .. }) =
            profiler.own_loop.take()
        else {
            return;
        };
        let (mut closing, span, counts) = match stage {
            Stage::Ended(closing, span, counts) => (closing, span, counts),
            Stage::Running(timer) => {
                self.stop_counting(profiler, place);
                timer.inspect(|timer| profiler.device_times.abandon(timer));
                profiler.has_unended_loops = true;
                return;
            }
        };
        let kernel = profiler.journal.kernel(&self.mesh, &name, variant, maps.into_iter());
        let mut recorder = profiler.journal.recorder();
        record.counters = counts.into_values(recorder.facts(kernel));
        closing.at += late_wait;
        match span {
            Some(span) => profiler.device_times.queue(Queued {
                span,
                kernel,
                record: Record { seconds: late_wait, ..record },
                waited_before: 0.0,
            }),
            None => recorder.add_launch(kernel, timed_on_host(record, opening, closing)),
        }
    }
}
