//! Records the loops that a program runs itself, as upstream's generated code does. Such a launch lasts from its halo
//! exchange until it marks what it has written. Its name and its reductions may come later, so it is filed at the next.

use std::time::Duration;

use super::device_times::{Queued, Span, Timer};
use super::format::{Code, Record};
use super::profiler::{processor, timed_on_host};
use super::{Counts, Mark, Profiler, Variant};
use crate::base::{MapId, Result};
use crate::mesh::Mesh;
use crate::store::{Place, Store};
use crate::sys::counters::Threads;
use crate::task::{Arg, Loop, pattern_of};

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

/// A name for a loop that gives none.
fn describe(mesh: &Mesh, call: &Loop<'_>) -> String {
    let mut dats: Vec<&str> = call.dats().map(|arg| mesh[arg.dat].name.as_str()).collect();
    dats.dedup();
    let dats = if dats.is_empty() { String::new() } else { format!(" ({})", dats.join(", ")) };
    format!("loop on {}{dats}", mesh[call.set].name)
}

impl Profiler {
    /// Starts a launch, whose halo exchange has just begun. That was at `opening`, and has sent so many bytes.
    pub fn begin_own_launch(
        &mut self,
        store: &Store,
        call: &Loop<'_>,
        place: Place,
        opening: Mark,
        halo_bytes: u64,
    ) -> Result<()> {
        let mesh = &store.mesh;
        let before = self.journal.mark();
        self.file_own_loop(mesh);
        self.has_own_host_loops |= place == Place::Host;
        self.update_if_due(store, before)?;
        let is_named = !call.name.is_empty();
        let name = if is_named { call.name.to_owned() } else { describe(mesh, call) };
        let maps = call.args.iter().filter_map(Arg::via).map(|via| via.map).collect();
        let bytes = call.traffic(mesh, &pattern_of(store, call.args)) as u64;
        let record = Record { count: 1, elements: call.elements(mesh) as u64, bytes, halo_bytes, ..Record::default() };
        if let Some(counting) = self.counting(place) {
            counting.limit_to_one_pass(UNREPEATABLE.to_owned());
            store.context.pool.set_gate(counting.start(0, Threads::All));
        }
        self.journal.set_aside_since(before);
        let timer = (place == Place::Device)
            .then(|| self.device_times.start(&store.context, false, &self.journal))
            .transpose()?;
        let variant = Variant { set: call.set, processor: processor(place), code: Code::Upstream };
        let stage = Stage::Running(timer);
        self.own_loop = Some(Launch { name, is_named, variant, place, maps, opening, record, late_wait: 0.0, stage });
        Ok(())
    }

    /// Ends that loop, if it is running.
    pub fn end_own_launch(&mut self) -> Result<()> {
        let Some(mut launch) = self.own_loop.take() else { return Ok(()) };
        if let Stage::Running(timer) = launch.stage {
            let closing = self.journal.mark();
            let span = timer.map(|timer| timer.stop(self.context.gpu(), closing)).transpose()?;
            launch.stage = Stage::Ended(closing, span, self.stop_counting(launch.place));
        }
        self.own_loop = Some(launch);
        Ok(())
    }

    /// Counts time that the latest loop which the program runs itself has spent on other ranks.
    pub fn note_own_wait(&mut self, waited: Duration) {
        if let Some(launch) = self.own_loop.as_mut() {
            launch.record.wait_seconds += waited.as_secs_f64();
            launch.late_wait += if matches!(launch.stage, Stage::Ended(..)) { waited.as_secs_f64() } else { 0.0 };
        }
    }

    /// Names that loop, unless it has a name.
    pub fn name_own_launch(&mut self, name: &str) {
        if let Some(launch) = self.own_loop.as_mut().filter(|launch| !launch.is_named && !name.is_empty()) {
            (launch.name, launch.is_named) = (name.to_owned(), true);
        }
    }

    pub(super) fn file_own_loop(&mut self, mesh: &Mesh) {
        let Some(Launch { name, variant, place, maps, opening, mut record, late_wait, stage, .. }) =
            self.own_loop.take()
        else {
            return;
        };
        let (mut closing, span, counts) = match stage {
            Stage::Ended(closing, span, counts) => (closing, span, counts),
            Stage::Running(timer) => {
                self.stop_counting(place);
                timer.inspect(|timer| self.device_times.abandon(timer));
                self.has_unended_loops = true;
                return;
            }
        };
        let kernel = self.journal.kernel(mesh, &name, variant, maps.into_iter());
        let mut recorder = self.journal.recorder();
        record.counters = counts.into_values(recorder.facts(kernel));
        closing.at += late_wait;
        match span {
            Some(span) => self.device_times.queue(Queued {
                span,
                kernel,
                record: Record { seconds: late_wait, ..record },
                waited_before: 0.0,
            }),
            None => recorder.add_launch(kernel, timed_on_host(record, opening, closing)),
        }
    }
}
