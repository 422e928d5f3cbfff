//! Loops' totals, and their table and CSV.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::names::{NameId, Names};
use crate::base::{Rank, limits};
use crate::comm::Comm;

/// One loop's totals on one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub count: u64,
    /// All its time, for each thread that was timed apart.
    pub seconds: Vec<f64>,
    /// The part spent on halos and reductions.
    pub mpi_seconds: f64,
    /// The part spent on plans and compilation.
    pub plan_seconds: f64,
    /// The bytes that it must move: each array once, or twice if it is read and written.
    pub bytes: f64,
    /// Those bytes in whole cache lines, where a plan has estimated that; else the same.
    pub line_bytes: f64,
    pub halos: Vec<HaloTraffic>,
}

/// What a loop has sent of one dat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HaloTraffic {
    pub dat: String,
    pub messages: u64,
    /// Its share of them.
    pub bytes: u64,
}

/// Totals that the program has kept of a loop which it runs itself.
#[derive(Clone, Debug)]
pub struct Report {
    pub id: NameId,
    pub timing: Timing,
    /// Whether they count only where there are no others, as the loop may be timed in another way too.
    pub is_fallback: bool,
}

impl Timing {
    pub(super) fn add_halo(&mut self, dat: &str, messages: u64, bytes: u64) {
        let dat = limits::filed_under(dat, self.halos.iter().map(|halo| halo.dat.as_str()), limits::TIMED_DATS);
        match self.halos.iter_mut().find(|halo| halo.dat == dat) {
            Some(halo) => {
                halo.messages += messages;
                halo.bytes += bytes;
            }
            None => self.halos.push(HaloTraffic { dat: dat.to_owned(), messages, bytes }),
        }
    }

    fn slowest_thread(&self) -> f64 {
        self.seconds.iter().copied().fold(0.0, f64::max)
    }

    /// Adds another's traffic, and joins their calls and times with `join`.
    fn absorb(&mut self, other: &Self, join: fn(f64, f64) -> f64) {
        self.count = join(self.count as f64, other.count as f64) as u64;
        self.seconds = vec![join(self.slowest_thread(), other.slowest_thread())];
        self.mpi_seconds = join(self.mpi_seconds, other.mpi_seconds);
        self.plan_seconds = join(self.plan_seconds, other.plan_seconds);
        self.bytes += other.bytes;
        for halo in &other.halos {
            self.add_halo(&halo.dat, halo.messages, halo.bytes);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub name: String,
    pub timing: Timing,
}

/// One rank's totals.
pub struct Timings {
    /// A loop has one for what the library has measured, and one for each report of the program's.
    pub lines: Vec<Line>,
}

impl Timings {
    /// Collective. The table, on the root. A loop's times are its slowest rank's, and its bytes are all ranks'.
    pub fn table(&self, comm: &dyn Comm) -> String {
        let of_ranks = gather(comm, &one_for_each(self.lines.clone(), |a, b| a + b));
        let loops = one_for_each(of_ranks.into_iter().flat_map(|(_, lines)| lines), f64::max);
        let mut times = String::new();
        let mut traffic = String::new();
        for Line { name, timing } in &loops {
            let Timing { count, seconds, mpi_seconds, plan_seconds, bytes, halos, .. } = timing;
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
        for (Rank(rank), lines) in gather(comm, &self.lines) {
            for Line { name, timing: it } in lines.iter().filter(|line| line.timing.count > 0) {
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
    for Line { name, timing } in lines {
        let id = names.intern(&name);
        if id.index() == loops.len() {
            loops.push(Line { name: names[id].to_owned(), timing: Timing::default() });
        }
        loops[id.index()].timing.absorb(&timing, join);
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
