//! The view that adds up each loop's calls, time and traffic.

use std::time::Instant;

use rustc_hash::FxHashSet;

use super::event::{ActivityKind, Event, Member, Now, Span, Ticket};
use super::names::{NameId, Names};
use super::timing::{Line, Report, Timing, Timings};

/// A task's first calls on a device run cold, so they are no sample of the later ones. All of them must be timed.
pub const COLD_CALLS: u64 = 4;

/// A task's calls on a device, of which some are timed.
#[derive(Default)]
struct DeviceCalls {
    calls: u64,
    /// How many have been timed, and their seconds: the cold ones, and the later ones.
    timed: [(u64, f64); 2],
}

impl DeviceCalls {
    fn add_sample(&mut self, seconds: f64) {
        let (calls, sum) = &mut self.timed[usize::from(self.timed[0].0 == COLD_CALLS)];
        *calls += 1;
        *sum += seconds;
    }

    /// A call that was not timed counts as the mean of those that were.
    fn seconds(&self) -> f64 {
        let [cold, warm] = self.timed;
        let typical = if warm.0 > 0 { warm } else { cold };
        cold.1 + typical.1 / typical.0.max(1) as f64 * self.calls.saturating_sub(cold.0) as f64
    }
}

struct Row {
    id: NameId,
    /// With only the host's seconds.
    timing: Timing,
    /// Those that ran alone, and those in groups, which are no sample of each other.
    device: [DeviceCalls; 2],
}

#[derive(Default)]
pub struct TimingTable {
    /// In the order that they first began.
    rows: Vec<Row>,
    /// For each name, its row.
    places: Vec<Option<usize>>,
    /// The span that is open, and its row.
    open: Option<(Span, usize)>,
    /// When it began, if the host times it. The host does not wait for a device, and a program keeps its own times.
    began: Option<Instant>,
    /// The same for each loop of the latest group.
    group: Vec<(Span, usize)>,
    reports: Vec<Report>,
}

impl TimingTable {
    #[inline(always)]
    pub fn fold(&mut self, event: Event<'_>, now: &Now) {
        match event {
            Event::Began(span) => {
                self.began = matches!(span, Span::Task { on_device: false, .. }).then(|| **now);
                self.open = span.name().map(|id| (span, self.place(id)));
            }
            Event::Ended { bytes } => self.end(bytes, now),
            Event::GroupBegan(members) => self.begin_group(members),
            Event::Running { loops, .. } => self.open = self.group.get(loops[0]).copied(),
            Event::GroupEnded(members) => self.end_group(members),
            Event::DeviceTimed(Ticket { task: Some(id), member, .. }, interval) => {
                let place = self.place(id);
                self.rows[place].device[usize::from(member.is_some())].add_sample(interval.seconds);
            }
            Event::Renamed { from, to } => {
                let place = self.place(from);
                self.rows[place].id = to;
            }
            Event::Reported(reports) => self.reports = reports.to_vec(),
            _ => self.count_for_span(event, now),
        }
    }

    #[inline]
    fn place(&mut self, id: NameId) -> usize {
        self.places.get(id.index()).copied().flatten().unwrap_or_else(|| self.add_row(id))
    }

    #[cold]
    fn add_row(&mut self, id: NameId) -> usize {
        self.places.resize(self.places.len().max(id.index() + 1), None);
        self.places[id.index()] = Some(self.rows.len());
        let timing = Timing { seconds: vec![0.0], ..Timing::default() };
        self.rows.push(Row { id, timing, device: Default::default() });
        self.rows.len() - 1
    }

    #[inline]
    fn end(&mut self, bytes: usize, now: &Now) {
        let Some((Span::Task { .. }, place)) = self.open.take() else { return };
        let Row { timing, device, .. } = &mut self.rows[place];
        match self.began {
            Some(began) => timing.seconds[0] += (**now - began).as_secs_f64(),
            None => device[0].calls += 1,
        }
        timing.count += 1;
        timing.bytes += bytes as f64;
    }

    fn begin_group(&mut self, members: &[Member]) {
        self.group.clear();
        for member in members {
            let place = self.place(member.id);
            self.group.push((member.span(), place));
        }
        self.open = self.group.first().copied();
        self.began = None;
    }

    fn end_group(&mut self, members: &[Member]) {
        self.open = None;
        for (member, &(_, place)) in members.iter().zip(&self.group) {
            let Row { timing, device, .. } = &mut self.rows[place];
            if member.on_device {
                device[1].calls += member.parts.max(1);
            } else {
                timing.seconds[0] += member.seconds;
            }
            timing.count += 1;
            timing.bytes += member.bytes as f64;
        }
    }

    #[inline(always)]
    fn count_for_span(&mut self, event: Event<'_>, now: &Now) {
        let Some((span, place)) = self.open else { return };
        let timing = &mut self.rows[place].timing;
        match event {
            Event::HaloSent { dat, bytes } => timing.add_halo(dat, 1, bytes as u64),
            _ if matches!(span, Span::HandRun(_)) => {}
            Event::Waited { since } => timing.mpi_seconds += (**now - since).as_secs_f64(),
            Event::Excluded(time) => self.began = self.began.map(|began| began + time),
            Event::Activity { kind: ActivityKind::Plan | ActivityKind::Compile, since, .. } => {
                let seconds = (**now - since).as_secs_f64();
                timing.plan_seconds += seconds;
                if self.began.is_none() {
                    timing.seconds[0] += seconds;
                }
            }
            _ => {}
        }
    }

    pub fn timings(&self, names: &Names) -> Timings {
        let measured = |Row { id, timing, device }: &Row| {
            let seconds = vec![timing.seconds[0] + device.iter().map(DeviceCalls::seconds).sum::<f64>()];
            (*id, Timing { seconds, line_bytes: timing.bytes, ..timing.clone() })
        };
        let mut lines: Vec<_> = self.rows.iter().map(measured).collect();
        let (fallbacks, reports): (Vec<_>, Vec<_>) = self.reports.iter().cloned().partition(|it| it.is_fallback);
        lines.extend(reports.into_iter().map(|report| (report.id, report.timing)));

        let timed: FxHashSet<_> = lines.iter().filter(|(_, it)| it.count > 0).map(|(id, _)| *id).collect();
        let sending: FxHashSet<_> = lines.iter().filter(|(_, it)| !it.halos.is_empty()).map(|(id, _)| *id).collect();
        for Report { id, mut timing, .. } in fallbacks {
            if sending.contains(&id) {
                timing.halos.clear();
            }
            if timed.contains(&id) {
                timing = Timing { halos: timing.halos, ..Timing::default() };
            }
            lines.push((id, timing));
        }
        Timings { lines: lines.into_iter().map(|(id, timing)| Line { name: names[id].to_owned(), timing }).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;
    use crate::events::{Events, Interval};

    fn report(events: &Events, name: &str, seconds: f64, is_fallback: bool) -> Report {
        let timing = Timing { count: 2, seconds: vec![seconds], bytes: 4e9, line_bytes: 5e9, ..Timing::default() };
        Report { id: events.intern(name), timing, is_fallback }
    }

    fn timings(reports: &[(&str, f64, bool)]) -> Timings {
        let events = Events::default();
        events.emit(Event::Reported(&Vec::from_iter(reports.iter().map(|it| report(&events, it.0, it.1, it.2)))));
        events.timings()
    }

    fn last_words(table: &str) -> Vec<&str> {
        table.lines().last().unwrap().split_whitespace().collect()
    }

    #[test]
    fn the_table_shows_the_slowest_rank_and_all_bytes() {
        let tables =
            ThreadComm::run(2, |comm| timings(&[("flux", 1.0 + f64::from(comm.rank().0), false)]).table(&*comm));
        assert_eq!(last_words(&tables[0]), ["2", "2.000000", "0.000000", "0.000000", "4.00", "flux"]);
        assert_eq!(tables[1], "");
    }

    #[test]
    fn one_ranks_reports_of_a_loop_add_up_but_for_fallbacks() {
        let table =
            timings(&[("flux", 9.0, true), ("flux", 1.0, false), ("flux", 3.0, false)]).table(&ThreadComm::alone());
        assert_eq!(last_words(&table), ["4", "4.000000", "0.000000", "0.000000", "2.00", "flux"]);
    }

    #[test]
    fn a_call_that_a_device_has_not_timed_counts_as_a_warm_one() {
        let events = Events::default();
        let id = events.intern("flux");
        for _ in 0..10 {
            events.emit(Event::Began(Span::Task { id, on_device: true, class: "Direct" }));
            events.emit(Event::Ended { bytes: 0 });
        }
        for seconds in [100.0, 10.0, 10.0, 10.0, 1.0, 3.0] {
            let interval = Interval { start: Instant::now(), seconds };
            events.emit(Event::DeviceTimed(Ticket { number: 0, task: Some(id), member: None }, interval));
        }
        assert_eq!(events.timings().lines[0].timing.seconds, [130.0 + 6.0 * 2.0]);
    }

    #[test]
    fn names_stay_text_in_csv() {
        let csv = timings(&[("=1+1", 0.5, false), ("a,\"b\"", 0.5, false)]).csv(&ThreadComm::alone());
        let lines: Vec<&str> = csv.lines().skip(1).collect();
        assert_eq!(lines[0], "0,0,1,1,2,0.500000,0.000000,0.000000,4.000000,5.000000,'=1+1");
        assert!(lines[1].ends_with(",\"a,\"\"b\"\"\""));
    }
}
