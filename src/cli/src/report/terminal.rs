//! The report as text.

use std::io::{self, Write};

use super::advice::{self, Advice, advise};
use super::compare::{Comparison, tag};
use super::figure::{Figure, plural};
use super::run::{Run, ratio};
use super::table::{self, Table};

const WIDTH: usize = 100;
/// A longer name pushes only its own row out of line.
const WIDEST_NAME: usize = 40;
/// Each loop has a plan, so these rows are many and dull.
const MOST_OVERHEADS: usize = 8;
/// A chain has a row for each way that it ran in, and its first few runs matter little.
const MOST_CHAINS: usize = 6;

/// Shows at most `top` loops in each table.
pub fn write(runs: &[Run], top: usize, out: &mut dyn Write) -> io::Result<()> {
    let [only] = runs else {
        for (index, run) in runs.iter().enumerate() {
            write!(out, "[{}] ", tag(index))?;
            write_run(run, top, out)?;
            writeln!(out)?;
        }
        return write_comparison(runs, top, out);
    };
    write_run(only, top, out)
}

fn write_run(run: &Run, top: usize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}: {}\n{}", run.label, run.profile.command.join(" "), run.machine())?;
    let breakdown = run.breakdown();
    let parts = breakdown.parts().into_iter().filter(|&(_, seconds)| seconds > 0.0);
    let part = |(name, seconds)| format!(", {name} {}", Figure::percent(ratio(seconds, breakdown.total())));
    writeln!(out, "{} in all{}", Figure::time(run.seconds), parts.map(part).collect::<String>())?;

    let mut columns = vec![table::CALLS, table::TIME, table::SHARE, table::PER_CALL, table::BANDWIDTH, table::OF_FLOOR];
    if run.has_several_ranks() {
        columns.extend([table::WAITING, table::IMBALANCE, table::HALOS]);
    }
    if run.loops.iter().any(|it| !it.kernel.paths.is_empty()) {
        columns.push(table::PATH);
    }
    write_table(&Table::of_loops(run, &columns), top, out)?;
    write_table(&Table::of_chains(run), top.min(MOST_CHAINS), out)?;
    write_table(&Table::of_overheads(run), MOST_OVERHEADS, out)?;
    write_table(&Table::of_counters(run), top, out)?;
    write_list("Chains", run.chain_outlines(top.min(MOST_CHAINS)), out)?;
    write_list("Why not faster", run.hindrances(top), out)?;
    write_list("Counters", run.counted_events(), out)?;
    write_list("Unavailable counters", run.missing_counters(), out)?;
    write_list("Notes", run.notes(), out)?;
    let sentences = |Advice { title, finding, remedy }| format!("{title}. {finding} {remedy}");
    let advice: Vec<String> = advise(run).into_iter().map(sentences).collect();
    write_list("Advice", if advice.is_empty() { vec![advice::NONE.into()] } else { advice }, out)
}

fn write_comparison(runs: &[Run], top: usize, out: &mut dyn Write) -> io::Result<()> {
    let comparison = Comparison::new(runs);
    let key: Vec<String> =
        runs.iter().enumerate().map(|(index, run)| format!("[{}] {}", tag(index), run.label)).collect();
    writeln!(out, "Side by side: {}", key.join(", "))?;
    write_table(&comparison.times(), top, out)?;
    let counters = comparison.counters();
    if !counters.headings.is_empty() {
        write!(out, "\nCounters for each element, and the means of rates:")?;
        write_table(&counters, top, out)?;
    }
    writeln!(out)?;
    comparison.verdicts().into_iter().chain(comparison.note()).try_for_each(|sentence| writeln!(out, "{sentence}"))
}

fn write_table(table: &Table, most_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    if table.rows.is_empty() || table.headings.is_empty() {
        return Ok(());
    }
    let (shown, hidden) = table.rows.split_at(most_rows.min(table.rows.len()));
    let mut lines = vec![(table.subject, table.headings.iter().collect::<Vec<_>>())];
    lines.extend(shown.iter().map(|(name, figures)| (&**name, figures.iter().map(|it| &it.text).collect())));
    let width = |column: usize| lines.iter().map(|(_, cells)| cells[column].chars().count()).fold(0, usize::max);
    let widths: Vec<usize> = (0..table.headings.len()).map(width).collect();
    let name_width = lines.iter().map(|(name, _)| name.chars().count().min(WIDEST_NAME)).fold(0, usize::max);
    writeln!(out)?;
    for (name, cells) in &lines {
        write!(out, "{name:name_width$}")?;
        for (cell, width) in cells.iter().zip(&widths) {
            write!(out, "  {}{cell}", " ".repeat(width - cell.chars().count()))?;
        }
        writeln!(out)?;
    }
    if hidden.is_empty() { Ok(()) } else { writeln!(out, "and {}", plural(hidden.len(), "quicker one")) }
}

fn write_list(heading: &str, items: Vec<String>, out: &mut dyn Write) -> io::Result<()> {
    if !items.is_empty() {
        writeln!(out, "\n{heading}")?;
    }
    for item in items {
        let mut line = "  -".to_owned();
        for word in item.split(' ') {
            if line.chars().count() + word.chars().count() >= WIDTH {
                writeln!(out, "{line}")?;
                line = "   ".into();
            }
            line = line + " " + word;
        }
        writeln!(out, "{line}")?;
    }
    Ok(())
}
