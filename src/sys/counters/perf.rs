//! The CPU's counters, through Linux's perf events. They count the program's own code, thread by thread.
//!
//! The kernel would share too few counters among events by time, and leave us to estimate. So the events of a pass are a
//! group, which counts as a whole or not at all.

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{fs, io};

use libc::pid_t;
use perf_event::{Builder, Counter, ReadFormat};
use rustc_hash::FxHashMap;

use super::events::{self, Encoding};
use super::{Event, Meter, Source, Threads, pfm, spelled};
use crate::base::{Error, Result, ensure};
use crate::sys::{Gate, threads};

const THIS_THREAD: pid_t = 0;

fn counter_of(event: Encoding, thread: pid_t) -> Builder<'static> {
    let mut builder = Builder::new(event);
    builder.observe_pid(thread);
    builder.read_format(ReadFormat::GROUP | ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    builder.exclude_kernel(!event.happens_in_the_kernel()).exclude_hv(!event.happens_in_the_kernel());
    builder
}

fn explain(error: io::Error) -> Error {
    Error::new(match error.raw_os_error() {
        Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP) => {
            "Linux has no counter for it: the CPU lacks one, or a virtual machine hides it".to_owned()
        }
        Some(libc::EACCES | libc::EPERM) => {
            let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_else(|_| "unknown".into());
            format!("the system or a container forbids counting it (kernel.perf_event_paranoid is {})", level.trim())
        }
        Some(libc::ENOSYS) => "this Linux has no perf events".to_owned(),
        _ => format!("Linux refuses to count it: {error}"),
    })
}

/// Events that count together, for one thread.
struct Group {
    /// The first leads. Threads switch their own groups at the same time, so each has a lock.
    counters: Mutex<Vec<Counter>>,
    /// The times for which the events were wanted and were counted, and then their counts.
    last_reading: Vec<u64>,
}

impl Group {
    fn open(events: impl IntoIterator<Item = Encoding>, thread: pid_t) -> Result<Self> {
        let mut counters: Vec<Counter> = Vec::new();
        for event in events {
            let counter = match counters.first_mut() {
                Some(leader) => counter_of(event, thread).enabled(true).build_with_group(leader),
                None => counter_of(event, thread).build(),
            };
            counters.push(counter.map_err(explain)?);
        }
        Ok(Self { last_reading: vec![0; 2 + counters.len()], counters: Mutex::new(counters) })
    }

    fn switch(&self, on: bool) {
        let leader = &mut self.counters.lock().unwrap_or_else(PoisonError::into_inner)[0];
        _ = if on { leader.enable() } else { leader.disable() };
    }

    /// The counts since the last call, unless the group was without counters for some of that time.
    fn take(&mut self) -> Option<Vec<u64>> {
        let group = self.counters.get_mut().ok()?[0].read_group().ok()?;
        let times = [group.time_enabled()?, group.time_running()?].map(|time| time.as_nanos() as u64);
        let reading = times.into_iter().chain(group.iter().map(|entry| entry.value())).collect();
        let last = std::mem::replace(&mut self.last_reading, reading);
        let growth: Vec<u64> = self.last_reading.iter().zip(last).map(|(now, last)| now.wrapping_sub(last)).collect();
        (growth[0] == growth[1]).then(|| growth[2..].to_vec())
    }

    /// Checks that the events can count together. The kernel accepts a group that needs the watchdog's counter too.
    fn try_out(events: impl IntoIterator<Item = Encoding>) -> Result<()> {
        let mut group = Self::open(events, THIS_THREAD)?;
        group.switch(true);
        group.switch(false);
        ensure!(group.take().is_some(), "other programs hold the counters that it needs");
        Ok(())
    }
}

/// The CPU's counters.
pub struct Perf {
    /// For tests, `LOP2_TEST_REPLAY=1` gives each event a pass of its own, on a CPU without hardware counters too.
    one_a_pass: bool,
}

impl Default for Perf {
    fn default() -> Self {
        Self { one_a_pass: std::env::var_os("LOP2_TEST_REPLAY").is_some() }
    }
}

impl Source for Perf {
    fn spell(&self, name: &str) -> String {
        let loads = "L1-dcache-loads";
        let stores = "L1-dcache-stores";
        let stalls = events::stalls();
        spelled(name, ["instructions", "cpu-cycles", "branch-instructions", loads, stores, "cache-misses", stalls])
    }

    fn find(&self, name: &str) -> Result<Event> {
        Group::try_out([events::encode(name)?]).map(|()| Event { name: name.to_owned(), is_rate: false })
    }

    fn own_names(&self) -> Vec<String> {
        events::generic().map(|(name, _)| name).collect()
    }

    fn further_names(&self) -> Option<String> {
        let vendors =
            if pfm::is_installed() { ", and the vendor's names" } else { "; the vendor's names need libpfm4" };
        self.find("cpu-cycles").ok().map(|_| format!("perf's raw events{vendors}"))
    }

    fn meter(&self, events: &[Event]) -> Result<Box<dyn Meter>> {
        let events = events.iter().map(|event| events::encode(&event.name)).collect::<Result<Vec<_>>>()?;
        let mut groups: Vec<Plan> = Vec::new();
        let mut passes = 0;
        for (number, &event) in events.iter().enumerate() {
            let needs_a_counter = self.one_a_pass || !event.is_software();
            let can_join = |group: &&mut Plan| {
                let members = || group.members.iter().map(|&member| events[member]).chain([event]);
                !self.one_a_pass && !members().any(Encoding::is_software) && Group::try_out(members()).is_ok()
            };
            match groups.iter_mut().find(can_join) {
                Some(group) => group.members.push(number),
                None => {
                    groups.push(Plan { pass: if needs_a_counter { passes } else { 0 }, members: vec![number] });
                    passes += usize::from(needs_a_counter);
                }
            }
        }
        let shared = Arc::new(Shared { events, groups, state: RwLock::default() });
        Ok(Box::new(PerfMeter { shared, passes: passes.max(1), all_threads: None, missed_a_thread: false }))
    }
}

/// A group that each thread gets.
struct Plan {
    pass: usize,
    /// Places among the meter's events.
    members: Vec<usize>,
}

#[derive(Default)]
struct State {
    pass: usize,
    /// For each thread, a group for each plan.
    threads: FxHashMap<pid_t, Result<Vec<Group>>>,
}

struct Shared {
    events: Vec<Encoding>,
    groups: Vec<Plan>,
    state: RwLock<State>,
}

impl Shared {
    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn enrol(&self, thread: pid_t) {
        if !self.state().threads.contains_key(&thread) {
            let open = |plan: &Plan| Group::open(plan.members.iter().map(|&member| self.events[member]), thread);
            self.state_mut().threads.entry(thread).or_insert_with(|| self.groups.iter().map(open).collect());
        }
    }

    fn switch(&self, thread: pid_t, on: bool) {
        let state = self.state();
        let groups = state.threads.get(&thread).into_iter().flatten().flatten().zip(&self.groups);
        for (group, _) in groups.filter(|(_, plan)| plan.pass == state.pass) {
            group.switch(on);
        }
    }
}

impl Gate for Shared {
    fn set_working(&self, working: bool) {
        let thread = threads::own_id();
        self.enrol(thread);
        self.switch(thread, working);
    }
}

struct PerfMeter {
    shared: Arc<Shared>,
    passes: usize,
    /// The process's threads, while all of them count.
    all_threads: Option<Vec<pid_t>>,
    missed_a_thread: bool,
}

impl Meter for PerfMeter {
    fn passes(&self) -> usize {
        self.passes
    }

    fn start(&mut self, pass: usize, threads: Threads) -> Result<()> {
        self.shared.state_mut().pass = pass;
        if threads == Threads::Gated {
            self.shared.set_working(true);
            return Ok(());
        }
        let all = self.all_threads.insert(threads::of_the_process());
        for &thread in all.iter() {
            self.shared.enrol(thread);
        }
        // Threads that have ended need no counters, and may have got none.
        *all = threads::of_the_process().into_iter().filter(|thread| all.contains(thread)).collect();
        self.shared.state_mut().threads.retain(|thread, _| all.contains(thread));
        for &thread in all.iter() {
            self.shared.switch(thread, true);
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.shared.set_working(false);
        if let Some(all) = self.all_threads.take() {
            for &thread in &all {
                self.shared.switch(thread, false);
            }
            self.missed_a_thread |= threads::of_the_process().iter().any(|thread| !all.contains(thread));
        }
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<Option<f64>>> {
        let is_whole = !std::mem::take(&mut self.missed_a_thread);
        let mut totals = vec![is_whole.then_some(0.0); self.shared.events.len()];
        for groups in self.shared.state_mut().threads.values_mut() {
            for (group, plan) in groups.as_mut().map_err(|error| error.clone())?.iter_mut().zip(&self.shared.groups) {
                let counts = group.take();
                for (place, &member) in plan.members.iter().enumerate() {
                    totals[member] =
                        totals[member].zip(counts.as_ref()).map(|(sum, counts)| sum + counts[place] as f64);
                }
            }
        }
        Ok(totals)
    }

    fn gate(&self) -> Option<Arc<dyn Gate>> {
        Some(Arc::clone(&self.shared) as _)
    }
}
