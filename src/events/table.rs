//! The timing table: for each loop, its calls, time and traffic.

use std::fmt::Write;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::event::{ActivityKind, Event, Now, Span};
use super::names::{NameId, Names};
use super::timing::{HaloTraffic, Report, Timing};
use crate::base::Rank;
use crate::comm::Comm;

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
    device: DeviceCalls,
}

/// Who times the span that is open.
#[derive(Clone, Copy)]
enum Timer {
    /// The host, since this moment.
    Host(Instant),
    /// A device, which the host does not wait for.
    Device,
    /// Nobody, as it is no call.
    Planning,
    /// The program, which reports its totals.
    Program,
}

/// The view that adds up each loop's spans.
#[derive(Default)]
pub struct TimingTable {
    /// In the order that they first began.
    rows: Vec<Row>,
    /// For each name, its row.
    places: Vec<Option<usize>>,
    open: Option<(usize, Timer)>,
    reports: Vec<Report>,
}

impl TimingTable {
    #[inline(always)]
    pub fn fold(&mut self, event: Event<'_>, now: &Now) {
        match event {
            Event::Began(Span::Task { id, on_device: false, .. }) => self.begin(id, Timer::Host(**now)),
            Event::Began(Span::Task { id, on_device: true, .. }) => self.begin(id, Timer::Device),
            Event::Began(Span::Planning(id)) => self.begin(id, Timer::Planning),
            Event::Began(Span::HandRun(id)) => self.open = id.map(|id| (self.place(id), Timer::Program)),
            Event::Ended { bytes } => self.end(bytes, now),
            Event::DeviceTimed { id, seconds } => {
                let place = self.place(id);
                self.rows[place].device.add_sample(seconds);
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
        self.rows.push(Row { id, timing, device: DeviceCalls::default() });
        self.rows.len() - 1
    }

    #[inline]
    fn begin(&mut self, id: NameId, timer: Timer) {
        self.open = Some((self.place(id), timer));
    }

    #[inline]
    fn end(&mut self, bytes: usize, now: &Now) {
        let Some((place, timer)) = self.open.take() else { return };
        let Row { timing, device, .. } = &mut self.rows[place];
        match timer {
            Timer::Host(since) => timing.seconds[0] += (**now - since).as_secs_f64(),
            Timer::Device => device.calls += 1,
            Timer::Planning | Timer::Program => return,
        }
        timing.count += 1;
        timing.bytes += bytes as f64;
    }

    #[inline(always)]
    fn count_for_span(&mut self, event: Event<'_>, now: &Now) {
        let Some((place, timer)) = &mut self.open else { return };
        let timing = &mut self.rows[*place].timing;
        match (event, timer) {
            (Event::HaloSent { dat, bytes }, _) => timing.add_halo(dat, 1, bytes as u64),
            (_, Timer::Program) => {}
            (Event::Waited { since }, _) => timing.mpi_seconds += (**now - since).as_secs_f64(),
            (Event::Excluded(time), Timer::Host(since)) => *since += time,
            (Event::Activity { kind: ActivityKind::Plan | ActivityKind::Compile, since, .. }, timer) => {
                let seconds = (**now - since).as_secs_f64();
                timing.plan_seconds += seconds;
                if !matches!(timer, Timer::Host(_)) {
                    timing.seconds[0] += seconds;
                }
            }
            _ => {}
        }
    }

    pub fn timings(&self, names: &Names) -> Timings {
        let measured = |Row { id, timing, device }: &Row| {
            let seconds = vec![timing.seconds[0] + device.seconds()];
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
        Timings(lines.into_iter().map(|(id, timing)| (names[id].to_owned(), timing)).collect())
    }
}

/// A loop's name, and some of its totals.
type Line = (String, Timing);

/// One rank's totals. A loop has a line for what the library has measured, and one for each report of the program's.
pub struct Timings(pub Vec<Line>);

impl Timings {
    /// Collective. The table, on the root. A loop's times are its slowest rank's, and its bytes are all ranks'.
    pub fn table(&self, comm: &dyn Comm) -> String {
        let of_ranks = gather(comm, &one_for_each(self.0.clone(), |a, b| a + b));
        let loops = one_for_each(of_ranks.into_iter().flat_map(|(_, lines)| lines), f64::max);
        let mut times = String::new();
        let mut traffic = String::new();
        for (name, Timing { count, seconds, mpi_seconds, plan_seconds, bytes, halos, .. }) in &loops {
            let seconds = seconds[0];
            let working = seconds - plan_seconds;
            let bandwidth = if working > 0.0 { bytes / working / 1e9 } else { 0.0 };
            if *count > 0 {
                _ = write!(times, "{count:7} {seconds:11.6} {mpi_seconds:12.6} {plan_seconds:13.6} ");
                _ = writeln!(times, "{bandwidth:11.2}  {name}");
            }
            for HaloTraffic { dat, messages, bytes } in halos {
                _ = writeln!(traffic, "  {name}: {dat}: {messages} messages, {bytes} bytes");
            }
        }
        under("  count     seconds  mpi_seconds  plan_seconds        GB/s  name", &times)
            + &under("Halo traffic, over all ranks:", &traffic)
    }

    /// Collective. Upstream's CSV, on the root: a line for each loop, rank and timer.
    pub fn csv(&self, comm: &dyn Comm) -> String {
        let mut text =
            "rank,thread,nranks,nthreads,count,total time,plan time,mpi time,GB used,GB total,kernel name\n".to_owned();
        for (Rank(rank), lines) in gather(comm, &self.0) {
            for (name, it) in lines.iter().filter(|(_, timing)| timing.count > 0) {
                for (thread, &seconds) in it.seconds.iter().enumerate() {
                    _ = write!(text, "{rank},{thread},{},{},{},", comm.size(), it.seconds.len(), it.count);
                    for figure in [seconds, it.plan_seconds, it.mpi_seconds, it.bytes / 1e9, it.line_bytes / 1e9] {
                        _ = write!(text, "{figure:.6},");
                    }
                    _ = writeln!(text, "{}", csv_text(name));
                }
            }
        }
        text
    }
}

/// One line for each loop, in the order that they first come, with their calls and times joined by `join`.
fn one_for_each(lines: impl IntoIterator<Item = Line>, join: fn(f64, f64) -> f64) -> Vec<Line> {
    let mut names = Names::default();
    let mut loops: Vec<Line> = Vec::new();
    for (name, timing) in lines {
        let id = names.intern(&name);
        if id.index() == loops.len() {
            loops.push((names[id].to_owned(), Timing::default()));
        }
        loops[id.index()].1.absorb(&timing, join);
    }
    loops
}

fn gather(comm: &dyn Comm, lines: &[Line]) -> Vec<(Rank, Vec<Line>)> {
    let decode = |(rank, text): (Rank, Vec<u8>)| (rank, serde_json::from_slice(&text).unwrap_or_default());
    comm.gather(&serde_json::to_vec(lines).unwrap_or_default()).into_iter().map(decode).collect()
}

fn under(heading: &str, lines: &str) -> String {
    if lines.is_empty() { String::new() } else { format!("\n{heading}\n{lines}") }
}

/// A name as a CSV cell that a spreadsheet shows as text.
pub fn csv_text(name: &str) -> String {
    let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    if name.contains([',', '"', '\n', '\r']) {
        format!("\"{guard}{}\"", name.replace('"', "\"\""))
    } else {
        format!("{guard}{name}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;
    use crate::events::Events;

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
            events.emit(Event::DeviceTimed { id, seconds });
        }
        assert_eq!(events.timings().0[0].1.seconds, [130.0 + 6.0 * 2.0]);
    }

    #[test]
    fn names_stay_text_in_csv() {
        let csv = timings(&[("=1+1", 0.5, false), ("a,\"b\"", 0.5, false)]).csv(&ThreadComm::alone());
        let lines: Vec<&str> = csv.lines().skip(1).collect();
        assert_eq!(lines[0], "0,0,1,1,2,0.500000,0.000000,0.000000,4.000000,5.000000,'=1+1");
        assert!(lines[1].ends_with(",\"a,\"\"b\"\"\""));
    }
}
