//! The report for a spreadsheet: a row for each loop, chain or activity, and rank.

use std::io::{self, Write};

use lop2::events::csv_text;
use lop2::profile::format::Counter;

use super::run::{Chain, Loop, Overhead, Run, Totals, code_name, floor_of, kind_name, processor_name, ratio};
use super::table::counted;

const HEADINGS: &str = "profile,kind,name,set,processor,code,rank,calls,seconds,wait_seconds,elements,bytes,halo_bytes,\
                        bytes_per_second,floor_bytes_per_second";

pub fn write(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let counters = counted(runs);
    let names: String = counters.iter().map(|counter| format!(",{}", csv_text(&counter.name))).collect();
    writeln!(out, "{HEADINGS}{names}")?;
    for run in runs {
        for Loop { kernel, work, .. } in &run.loops {
            let processor = processor_name(kernel.processor);
            let code = code_name(kernel.code);
            let texts = [&run.label, "loop", &kernel.name, &kernel.set, processor, code];
            for (rank, totals) in &work.ranks {
                write_row(texts, *rank, totals, floor_of(run.ranks[rank], kernel.processor), &counters, out)?;
            }
        }
        for it @ Chain { chain, work, .. } in &run.chains {
            let texts = [&run.label, "chain", &it.outline(), "", processor_name(chain.processor), &it.way()];
            for (rank, totals) in &work.ranks {
                write_row(texts, *rank, totals, floor_of(run.ranks[rank], chain.processor), &counters, out)?;
            }
        }
        for Overhead { activity, work, .. } in &run.overheads {
            let texts = [&run.label, kind_name(activity.kind), &activity.name, "", "", ""];
            work.ranks.iter().try_for_each(|(rank, totals)| write_row(texts, *rank, totals, None, &counters, out))?;
        }
    }
    Ok(())
}

fn write_row(
    texts: [&str; 6],
    rank: u32,
    totals: &Totals,
    floor: Option<f64>,
    counters: &[&Counter],
    out: &mut dyn Write,
) -> io::Result<()> {
    let &Totals { count, seconds, wait_seconds, elements, bytes, halo_bytes, .. } = totals;
    let texts = texts.map(csv_text).join(",");
    let bandwidth = ratio(bytes, seconds);
    write!(out, "{texts},{rank},{count},{seconds:.9},{wait_seconds:.9},{elements},{bytes},{halo_bytes}")?;
    let counted = counters.iter().map(|it| totals.counters.get(&*it.name).map(|counted| counted.value(it.is_rate)));
    for figure in [bandwidth, floor].into_iter().map(|rate| rate.map(f64::round)).chain(counted) {
        write!(out, ",{}", figure.map(|value| value.to_string()).unwrap_or_default())?;
    }
    writeln!(out)
}
