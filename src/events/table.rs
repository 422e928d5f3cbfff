//! The timing table: for each loop, its calls, time and traffic.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::base::{Rank, limits};
use crate::comm::Comm;

/// One loop's totals on one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// The loop's name.
    pub name: String,
    /// Its calls.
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
    /// For each dat whose halo it exchanged: its name, the messages that carried it, and its bytes.
    pub halos: Vec<(String, u64, u64)>,
}

impl Timing {
    /// Counts a halo exchange.
    pub fn add_halo(&mut self, dat: &str, messages: u64, bytes: u64) {
        let dat = limits::filed_under(dat, self.halos.iter().map(|(name, ..)| name.as_str()), limits::TIMED_DATS);
        match self.halos.iter_mut().find(|(name, ..)| name == dat) {
            Some(totals) => (totals.1, totals.2) = (totals.1 + messages, totals.2 + bytes),
            None => self.halos.push((dat.to_owned(), messages, bytes)),
        }
    }

    fn slowest_thread(&self) -> f64 {
        self.seconds.iter().copied().fold(0.0, f64::max)
    }
}

/// A row of [`LoopTimes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(usize);

/// This rank's totals, in the order that loops first ran.
#[derive(Debug, Default)]
pub struct LoopTimes {
    rows: Vec<Timing>,
    ids: FxHashMap<String, LoopId>,
}

impl LoopTimes {
    /// The row for a name.
    pub fn id(&mut self, name: &str) -> LoopId {
        self.ids.get(name).copied().unwrap_or_else(|| {
            if self.rows.len() >= limits::TIMED_NAMES && name != limits::OTHERS {
                return self.id(limits::OTHERS);
            }
            let id = LoopId(self.rows.len());
            self.rows.push(Timing { name: name.to_owned(), seconds: vec![0.0], ..Timing::default() });
            self.ids.insert(name.to_owned(), id);
            id
        })
    }

    /// A row.
    pub fn row(&mut self, id: LoopId) -> &mut Timing {
        &mut self.rows[id.0]
    }

    /// All rows.
    pub fn rows(&self) -> &[Timing] {
        &self.rows
    }

    /// Adds a row's traffic to its namesake's, and joins their calls and times with `join`.
    fn absorb(&mut self, row: &Timing, join: fn(f64, f64) -> f64) {
        let id = self.id(&row.name);
        let total = self.row(id);
        total.count = join(total.count as f64, row.count as f64) as u64;
        total.seconds[0] = join(total.seconds[0], row.slowest_thread());
        total.mpi_seconds = join(total.mpi_seconds, row.mpi_seconds);
        total.plan_seconds = join(total.plan_seconds, row.plan_seconds);
        total.bytes += row.bytes;
        row.halos.iter().for_each(|(dat, messages, bytes)| total.add_halo(dat, *messages, *bytes));
    }
}

fn gather(comm: &dyn Comm, rows: &[Timing]) -> Vec<(Rank, Vec<Timing>)> {
    let decode = |(rank, text): (Rank, Vec<u8>)| (rank, serde_json::from_slice(&text).unwrap_or_default());
    comm.gather(&serde_json::to_vec(rows).unwrap_or_default()).into_iter().map(decode).collect()
}

/// Collective. The table, on the root. A loop's times are its slowest rank's, and its bytes are all ranks'.
pub fn timing_table(comm: &dyn Comm, rows: &[Timing]) -> String {
    let mut mine = LoopTimes::default();
    let mut merged = LoopTimes::default();
    // Generated code has a row for each place that calls a loop.
    rows.iter().for_each(|row| mine.absorb(row, |a, b| a + b));
    gather(comm, &mine.rows).iter().flat_map(|(_, rows)| rows).for_each(|row| merged.absorb(row, f64::max));
    let mut text = String::new();
    if merged.rows.iter().any(|row| row.count > 0) {
        text += "\n  count     seconds  mpi_seconds  plan_seconds        GB/s  name\n";
    }
    for Timing { name, count, seconds, mpi_seconds, plan_seconds, bytes, .. } in
        merged.rows.iter().filter(|row| row.count > 0)
    {
        let working = seconds[0] - plan_seconds;
        let bandwidth = if working > 0.0 { bytes / working / 1e9 } else { 0.0 };
        _ = writeln!(
            text,
            "{count:7} {:11.6} {mpi_seconds:12.6} {plan_seconds:13.6} {bandwidth:11.2}  {name}",
            seconds[0]
        );
    }
    if merged.rows.iter().any(|row| !row.halos.is_empty()) {
        text += "\nHalo traffic, over all ranks:\n";
    }
    for (name, (dat, messages, bytes)) in
        merged.rows.iter().flat_map(|row| row.halos.iter().map(|halo| (&row.name, halo)))
    {
        _ = writeln!(text, "  {name}: {dat}: {messages} messages, {bytes} bytes");
    }
    text
}

/// Collective. Upstream's CSV, on the root: a line for each loop, rank and timer.
pub fn timing_csv(comm: &dyn Comm, rows: &[Timing]) -> String {
    let mut text =
        "rank,thread,nranks,nthreads,count,total time,plan time,mpi time,GB used,GB total,kernel name\n".to_owned();
    for (Rank(rank), rows) in gather(comm, rows) {
        for row in rows.iter().filter(|row| row.count > 0) {
            for (thread, seconds) in row.seconds.iter().enumerate() {
                _ = write!(text, "{rank},{thread},{},{},{},", comm.size(), row.seconds.len(), row.count);
                let figures = [*seconds, row.plan_seconds, row.mpi_seconds, row.bytes / 1e9, row.line_bytes / 1e9];
                figures.iter().for_each(|figure| _ = write!(text, "{figure:.6},"));
                _ = writeln!(text, "{}", csv_text(&row.name));
            }
        }
    }
    text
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

    fn row(name: &str, seconds: f64) -> Timing {
        Timing { name: name.into(), count: 2, seconds: vec![seconds], bytes: 4e9, line_bytes: 5e9, ..Timing::default() }
    }

    #[test]
    fn the_table_shows_the_slowest_rank_and_all_bytes() {
        let tables = ThreadComm::run(2, |comm| timing_table(&*comm, &[row("flux", 1.0 + f64::from(comm.rank().0))]));
        let words: Vec<&str> = tables[0].lines().last().unwrap().split_whitespace().collect();
        assert_eq!(words, ["2", "2.000000", "0.000000", "0.000000", "4.00", "flux"]);
        assert_eq!(tables[1], "");
    }

    #[test]
    fn one_ranks_rows_of_one_name_add_up() {
        let table = timing_table(&ThreadComm::alone(), &[row("flux", 1.0), row("flux", 3.0)]);
        let words: Vec<&str> = table.lines().last().unwrap().split_whitespace().collect();
        assert_eq!(words, ["4", "4.000000", "0.000000", "0.000000", "2.00", "flux"]);
    }

    #[test]
    fn names_stay_text_in_csv() {
        let csv = timing_csv(&ThreadComm::alone(), &[row("=1+1", 0.5), row("a,\"b\"", 0.5)]);
        let lines: Vec<&str> = csv.lines().skip(1).collect();
        assert_eq!(lines[0], "0,0,1,1,2,0.500000,0.000000,0.000000,4.000000,5.000000,'=1+1");
        assert!(lines[1].ends_with(",\"a,\"\"b\"\"\""));
    }
}
