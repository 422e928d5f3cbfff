//! The CPU's counters, through Linux's perf events. They count the program's own code, thread by thread.
//!
//! The kernel would share too few counters among events by time, and leave us to estimate. So the events of a pass are a
//! group, which counts as a whole or not at all.

use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use libc::pid_t;
use rustc_hash::FxHashMap;

use super::events::{self, Encoding};
use super::{Event, Meter, Source, Threads, pfm, spelled};
use crate::base::{Error, Result, ensure};
use crate::sys::{Gate, machine};

const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
/// A read gives the number of events, the times for which they were wanted and were counted, and the counts.
const READ_GROUP_WITH_TIMES: u64 = 0b1011;
const CLOSE_ON_EXEC: libc::c_ulong = 8;
const ENABLE: u32 = 0x2400;
const DISABLE: u32 = 0x2401;
const THIS_THREAD: pid_t = 0;

/// `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
pub(super) struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sampling: [u64; 2],
    read_format: u64,
    flags: u64,
    wake_up: u64,
    more_config: [u64; 2],
    later_fields: [u64; 23],
}

impl Attributes {
    pub fn encoding(&self) -> Encoding {
        Encoding { kind: self.kind, config: [self.config, self.more_config[0], self.more_config[1]] }
    }
}

fn open(event: Encoding, thread: pid_t, leader: Option<&File>) -> Result<File> {
    let attributes = Attributes {
        kind: event.kind,
        size: std::mem::offset_of!(Attributes, later_fields) as u32,
        config: event.config[0],
        more_config: [event.config[1], event.config[2]],
        read_format: READ_GROUP_WITH_TIMES,
        flags: if leader.is_none() { DISABLED } else { 0 }
            | if event.happens_in_the_kernel() { 0 } else { EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR },
        ..Attributes::default()
    };
    let any_cpu = -1;
    let leader = leader.map_or(-1, File::as_raw_fd);
    // SAFETY: the attributes are as long as they say, and the descriptor that comes back is ours alone.
    unsafe {
        match libc::syscall(libc::SYS_perf_event_open, &raw const attributes, thread, any_cpu, leader, CLOSE_ON_EXEC) {
            ..0 => Err(explain(&io::Error::last_os_error())),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}

fn explain(error: &io::Error) -> Error {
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
    /// The first leads.
    files: Vec<File>,
    last_reading: Vec<u64>,
}

impl Group {
    fn open(events: impl IntoIterator<Item = Encoding>, thread: pid_t) -> Result<Self> {
        let mut files: Vec<File> = Vec::new();
        for event in events {
            files.push(open(event, thread, files.first())?);
        }
        Ok(Self { last_reading: vec![0; 3 + files.len()], files })
    }

    fn switch(&self, on: bool) {
        // SAFETY: the descriptor is an event's, and these requests take no memory.
        unsafe { libc::ioctl(self.files[0].as_raw_fd(), if on { ENABLE } else { DISABLE } as _, 0) };
    }

    /// The counts since the last call, unless the group was without counters for some of that time.
    fn take(&mut self) -> Option<Vec<u64>> {
        let mut reading = vec![0u64; self.last_reading.len()];
        (&self.files[0]).read_exact(bytemuck::cast_slice_mut(&mut reading)).ok()?;
        let last = std::mem::replace(&mut self.last_reading, reading);
        let growth: Vec<u64> = self.last_reading.iter().zip(last).map(|(now, last)| now.wrapping_sub(last)).collect();
        (growth[1] == growth[2]).then(|| growth[3..].to_vec())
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
            let has_room = |group: &&mut Plan| {
                let members = || group.members.iter().map(|&member| events[member]).chain([event]);
                !self.one_a_pass && !members().any(Encoding::is_software) && Group::try_out(members()).is_ok()
            };
            match groups.iter_mut().find(has_room) {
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
        if !self.state().threads.contains_key(&thread)
            && let Entry::Vacant(slot) = self.state_mut().threads.entry(thread)
        {
            let open = |plan: &Plan| Group::open(plan.members.iter().map(|&member| self.events[member]), thread);
            slot.insert(self.groups.iter().map(open).collect());
        }
    }

    fn switch(&self, thread: pid_t, on: bool) {
        let state = self.state();
        let groups = state.threads.get(&thread).into_iter().flatten().flatten().zip(&self.groups);
        groups.filter(|(_, plan)| plan.pass == state.pass).for_each(|(group, _)| group.switch(on));
    }
}

impl Gate for Shared {
    fn set_working(&self, working: bool) {
        let thread = machine::this_thread();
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
        let all = self.all_threads.insert(machine::threads());
        all.iter().for_each(|&thread| self.shared.enrol(thread));
        // Threads that have ended need no counters, and may have got none.
        *all = machine::threads().into_iter().filter(|thread| all.contains(thread)).collect();
        self.shared.state_mut().threads.retain(|thread, _| all.contains(thread));
        all.iter().for_each(|&thread| self.shared.switch(thread, true));
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.shared.set_working(false);
        if let Some(all) = self.all_threads.take() {
            all.iter().for_each(|&thread| self.shared.switch(thread, false));
            self.missed_a_thread |= machine::threads().iter().any(|thread| !all.contains(thread));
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
