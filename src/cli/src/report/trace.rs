//! Every record as a slice, in the Trace Event JSON that Perfetto opens. A rank is a process, and its tracks are threads.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use lop2::profile::format::{Counter, Record};
use serde_json::{Value, json};

use super::run::{Run, kind_name, processor_name};

struct Slice<'a> {
    name: &'a str,
    category: &'static str,
    /// The track of single launches of its kind.
    track: &'a str,
    record: &'a Record,
}

/// One process's threads. Slices on a thread must not overlap, so a track may take several.
#[derive(Default)]
struct Threads {
    /// For each track, its threads and the nanosecond from which each is free.
    tracks: HashMap<String, Vec<(usize, u64)>>,
    names: Vec<String>,
}

impl Threads {
    fn place(&mut self, track: String, start: u64, end: u64) -> usize {
        let threads = self.tracks.entry(track.clone()).or_default();
        if let Some((thread, free)) = threads.iter_mut().find(|(_, free)| *free <= start) {
            *free = end;
            return *thread;
        }
        self.names.push(track);
        threads.push((self.names.len(), end));
        self.names.len()
    }
}

pub fn write(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut separator = "\n";
    let mut emit = |event: Value| write!(out, "{}{event}", std::mem::replace(&mut separator, ",\n"));
    let mut last_id = 0;
    for run in runs {
        let mut slices = slices(run);
        for (rank, machine) in &run.ranks {
            let name = format!("{}: rank {rank} on {}", run.label, machine.host);
            let slices = slices.remove(rank).unwrap_or_default();
            write_process(&name, &slices, &run.profile.counters, &mut last_id, &mut emit)?;
        }
    }
    writeln!(out, "\n]}}")
}

/// By rank, and then by start.
fn slices<'a>(run: &'a Run) -> BTreeMap<u32, Vec<Slice<'a>>> {
    let mut slices: BTreeMap<u32, Vec<Slice>> = BTreeMap::new();
    let loops =
        run.loops.iter().map(|it| (&it.title, "loop", processor_name(it.kernel.processor), &it.kernel.launches));
    let chains = run.chains.iter().map(|it| (&it.title, "chain", "chains", &it.chain.runs));
    let overheads =
        run.overheads.iter().map(|it| (&it.title, kind_name(it.activity.kind), "library", &it.activity.records));
    for (name, category, track, records) in chains.chain(loops).chain(overheads) {
        for record in records {
            slices.entry(record.rank).or_default().push(Slice { name, category, track, record });
        }
    }
    for slices in slices.values_mut() {
        slices.sort_by(|a, b| a.record.start.total_cmp(&b.record.start));
    }
    slices
}

fn write_process(
    name: &str,
    slices: &[Slice],
    counters: &[Counter],
    last_id: &mut usize,
    emit: &mut impl FnMut(Value) -> io::Result<()>,
) -> io::Result<()> {
    // Processes and threads share one range of numbers, as they do in Linux.
    let process = *last_id + 1;
    emit(json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}))?;
    let mut threads = Threads::default();
    for &Slice { name, category, track, record } in slices {
        let [start, end] = [record.start, record.end].map(|seconds| (seconds * 1e9).round() as u64);
        // Merged records of different loops span the same time.
        let track = if record.count > 1 { format!("{name}, merged") } else { track.to_owned() };
        let thread = process + threads.place(track, start, end);
        let ts = start as f64 / 1e3;
        let dur = (end - start) as f64 / 1e3;
        let args = arguments(record, counters);
        emit(json!({
            "ph": "X", "name": name, "cat": category, "pid": process, "tid": thread, "ts": ts, "dur": dur, "args": args
        }))?;
    }
    for (thread, name) in (process + 1..).zip(&threads.names) {
        emit(json!({"ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": {"name": name}}))?;
    }
    *last_id = process + threads.names.len();
    Ok(())
}

fn arguments(record: &Record, counters: &[Counter]) -> Value {
    let &Record { count, seconds, wait_seconds, elements, bytes, halo_bytes, .. } = record;
    let mut arguments = json!({
        "calls": count, "seconds": seconds, "wait_seconds": wait_seconds, "elements": elements, "bytes": bytes,
        "halo_bytes": halo_bytes
    });
    for (name, sum) in &record.counters {
        let is_rate = counters.iter().any(|counter| counter.name == *name && counter.is_rate);
        arguments["counters"][name] = json!(if is_rate { sum / count as f64 } else { *sum });
    }
    arguments
}
