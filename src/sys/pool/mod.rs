//! A fork-join pool in which thread `t` is always the same thread, so that data stays in its cache and on its node.
//!
//! General pools steal work and wake in microseconds; a loop of a few thousand elements takes no longer than that.

mod contention;
mod home;
mod milestones;
mod openmp;
mod wait;
mod work;

use std::cell::{RefCell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::fork::Process;
use super::threads::{self, Thread};
use super::{affinity, float, sanitizer};
use crate::base::{Error, Result};
use contention::Monitor;
use home::Home;
use milestones::Milestones;
pub use milestones::Partner;
use openmp::OpenMpTeam;
use wait::{wait_for_work, wait_until};
use work::{Progress, Task, Work};

/// How long an idle worker stays awake: longer than the gap between two loops, shorter than any output or set-up.
const STAY_AWAKE: Duration = Duration::from_millis(2);

/// The threads that a rank may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Team {
    /// For each thread, the CPUs that it may run on; none leaves it where it is.
    pub places: Vec<Vec<usize>>,
    /// For each thread, the CPU that it keeps to without being bound; or none at all.
    pub homes: Vec<usize>,
    /// Whether threads outnumber their CPUs, so that one that waits must yield at once.
    pub crowded: bool,
    /// The stack that the user has asked for.
    pub stack_bytes: Option<usize>,
}

impl Team {
    /// How often a thread that waits looks, before it yields.
    fn spins(&self) -> u32 {
        if self.crowded { 0 } else { 2000 }
    }

    /// A team that shares the caller's CPUs.
    #[cfg(test)]
    pub fn unbound(threads: usize) -> Self {
        Self { places: vec![Vec::new(); threads], homes: Vec::new(), crowded: true, stack_bytes: None }
    }
}

/// Is told when threads work, so that counters leave out their waiting.
pub trait Gate: Send + Sync {
    /// Says whether the calling thread works from now on.
    fn set_working(&self, working: bool);
}

/// While it lasts, the thread that made it does not count as working.
#[must_use]
pub struct Pause(Option<Arc<dyn Gate>>);

impl Drop for Pause {
    fn drop(&mut self) {
        if let Some(gate) = &self.0 {
            gate.set_working(true);
        }
    }
}

#[repr(align(128))]
struct Order {
    round: AtomicUsize,
    /// What to run in this round; `None` ends the workers.
    work: UnsafeCell<Option<Work>>,
}

struct Shared {
    order: Order,
    progress: Progress,
    spins: u32,
    /// Whether other threads of the process want the same CPUs. The system lets a worker that has slept go before them,
    /// but not one that has yielded.
    is_contended: AtomicBool,
    /// The workers' ids with the system.
    ids: Mutex<Vec<libc::pid_t>>,
}

// SAFETY: `work` is written only while no worker is in a round, and `round` publishes it.
unsafe impl Sync for Shared {}

/// The calling thread, as thread 0, and workers that start when they are first needed.
pub struct Pool {
    team: Team,
    workers: RefCell<Option<Workers>>,
    milestones: Milestones,
    callers_cpus: Vec<usize>,
    gate: RefCell<Option<Arc<dyn Gate>>>,
}

impl Pool {
    /// A pool for `team`. No thread starts yet.
    pub fn new(team: Team) -> Self {
        let milestones = Milestones::new(team.places.len(), team.spins());
        Self {
            team,
            milestones,
            workers: RefCell::default(),
            callers_cpus: affinity::thread_cpus(),
            gate: RefCell::default(),
        }
    }

    /// The number of threads, the caller included.
    pub fn threads(&self) -> usize {
        self.team.places.len()
    }

    /// Has the workers tell `gate` when they work. The caller counts as working until it pauses, or waits for them.
    pub fn set_gate(&self, gate: Option<Arc<dyn Gate>>) {
        self.gate.replace(gate);
    }

    /// Tells the gate, if there is one, that the caller does no work for a while.
    pub fn pause(&self) -> Pause {
        let gate = self.gate.borrow().clone();
        if let Some(gate) = &gate {
            gate.set_working(false);
        }
        Pause(gate)
    }

    /// Runs `task(t)` on every thread `t`, and returns when all have finished. All have the caller's floating-point
    /// mode, and the caller gets the flags that they raise. If they cannot start, the error is [raised](Error::raise).
    pub fn run(&self, task: Task<'_>) {
        self.run_beside(task, || task(0));
    }

    /// The same, with `own_share` in the place of `task(0)`. That stays on the calling thread, so it may use anything.
    pub fn run_beside(&self, task: Task<'_>, own_share: impl FnOnce()) {
        self.run_gated(task, own_share, false);
    }

    /// The same, where the threads may wait for one another.
    pub fn run_together(&self, task: &(dyn Fn(&Partner<'_>) + Sync), own_share: impl FnOnce(&Partner<'_>)) {
        let milestones = &self.milestones;
        self.run_gated(&|thread| task(&milestones.enter(thread)), || own_share(&milestones.enter(0)), true);
    }

    fn run_gated(&self, task: Task<'_>, own_share: impl FnOnce(), must_overlap: bool) {
        let Some(gate) = self.gate.borrow().clone() else {
            return self.fork_and_join(task, own_share, true, must_overlap);
        };
        let _waiting = self.pause();
        // Counters follow particular threads.
        let task = |thread| working(&*gate, || task(thread));
        self.fork_and_join(&task, || working(&*gate, own_share), false, must_overlap);
    }

    fn fork_and_join(&self, task: Task<'_>, own_share: impl FnOnce(), may_use_openmp: bool, must_overlap: bool) {
        let mut slot = self.workers.borrow_mut();
        let workers = match &mut *slot {
            Some(workers) if workers.process.is_current() => workers,
            slot => slot.insert(Workers::start(&self.team).unwrap_or_else(|error| error.raise())),
        };
        // SAFETY: workers use the task only until they count themselves finished, which this call waits for even if
        // its own share panics.
        let task = unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) };
        let work = Work { task, environment: float::Snapshot::take() };
        let mut own_share = Some(own_share);
        let mut own_result = Ok(());
        let mut run_own_share =
            || own_result = own_share.take().map_or(Ok(()), |it| catch_unwind(AssertUnwindSafe(it)));
        let team = workers.openmp_team.as_ref().filter(|team| may_use_openmp && team.is_available());
        if !team.is_some_and(|team| team.run(work, must_overlap, &workers.shared.progress, &mut run_own_share)) {
            workers.run(work, &self.milestones, &mut run_own_share);
        }
        let progress = &workers.shared.progress;
        if progress.flags.load(Relaxed) != 0 {
            float::set_flags(progress.flags.swap(0, Relaxed));
        }
        own_result.unwrap_or_else(|panic| resume_unwind(panic));
        assert!(!progress.panicked.swap(false, Relaxed), "a worker thread panicked");
    }

    /// Hands item `t` to thread `t`.
    pub fn distribute<T: Send>(&self, items: impl IntoIterator<Item = T>, task: impl Fn(T) + Sync) {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        assert!(items.len() <= self.threads());
        self.run(&|thread| {
            let item = items.get(thread).and_then(|item| item.lock().unwrap_or_else(PoisonError::into_inner).take());
            if let Some(item) = item {
                task(item);
            }
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.workers.take().is_some() {
            settle(&self.callers_cpus);
        }
    }
}

/// One process's workers. A forked process starts its own.
struct Workers {
    shared: Arc<Shared>,
    threads: Vec<Thread>,
    process: Process,
    /// The caller's.
    home: Home,
    stack_bytes: usize,
    monitor: Monitor,
    /// The program's threads, which work instead where they can.
    openmp_team: Option<OpenMpTeam>,
}

impl Workers {
    fn start(team: &Team) -> Result<Self> {
        let shared = Arc::new(Shared {
            order: Order { round: AtomicUsize::new(0), work: UnsafeCell::new(None) },
            progress: Progress::default(),
            spins: team.spins(),
            is_contended: AtomicBool::new(false),
            ids: Mutex::default(),
        });
        let count = team.places.len();
        let stack_bytes = threads::kernel_stack_bytes(team.stack_bytes, count);
        let refused = |cause| {
            let mebibytes = stack_bytes.div_ceil(1 << 20);
            Error::new(format!(
                "cannot start {count} threads with stacks of {mebibytes} MiB: {cause}; lower OMP_NUM_THREADS or \
                 OMP_STACKSIZE, or raise ulimit -u or ulimit -v"
            ))
        };
        let home_of = |thread: usize| Home::new(team.homes.get(thread).copied());
        let mut workers = Self {
            shared,
            threads: Vec::new(),
            process: Process::current(),
            home: home_of(0),
            stack_bytes,
            monitor: Monitor::default(),
            openmp_team: None,
        };
        for (thread, place) in team.places.iter().cloned().enumerate().skip(1) {
            let shared = Arc::clone(&workers.shared);
            let home = home_of(thread);
            let worker =
                Thread::start(&format!("lop2-{thread}"), stack_bytes, move || serve(&shared, thread, &place, home));
            workers.threads.push(worker.map_err(refused)?);
        }
        settle(&team.places[0]);
        Ok(workers)
    }

    /// Runs a round on the workers. `own_share` must not panic.
    fn run(&mut self, work: Work, milestones: &Milestones, own_share: &mut dyn FnMut()) {
        self.home.keep();
        self.announce(Some(work));
        own_share();
        let Shared { progress, spins, .. } = &*self.shared;
        let is_late = wait_for_work(*spins, || progress.unfinished.load(Acquire) == 0);
        sanitizer::acquire(progress);
        if self.monitor.is_due(is_late | milestones.take_lateness()) {
            self.look_for_competitors();
        }
    }

    #[cold]
    fn look_for_competitors(&mut self) {
        let workers = self.shared.ids.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let competitors = self.monitor.look(&workers);
        self.shared.is_contended.store(!competitors.is_empty(), Relaxed);
        if self.openmp_team.is_none() && !competitors.is_empty() {
            self.openmp_team = OpenMpTeam::among(&competitors, self.threads.len() + 1, self.stack_bytes);
        }
    }

    fn announce(&mut self, work: Option<Work>) {
        let Shared { order, progress, .. } = &*self.shared;
        // SAFETY: the last round has ended, so nothing reads the work.
        unsafe { *order.work.get() = work };
        progress.unfinished.store(self.threads.len(), Relaxed);
        sanitizer::release(order);
        order.round.fetch_add(1, Release);
        for thread in &self.threads {
            thread.unpark();
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.announce(None);
        self.threads.clear();
    }
}

fn working(gate: &dyn Gate, work: impl FnOnce()) {
    gate.set_working(true);
    work();
    gate.set_working(false);
}

fn settle(place: &[usize]) {
    if !place.is_empty() {
        affinity::bind_thread(place);
    }
}

fn serve(shared: &Shared, thread: usize, place: &[usize], mut home: Home) {
    shared.ids.lock().unwrap_or_else(PoisonError::into_inner).push(threads::own_id());
    settle(place);
    for round in 0.. {
        let mut idle_since = None;
        let rest = || {
            let may_stay = shared.spins > 0 && !shared.is_contended.load(Relaxed);
            let awake = may_stay && idle_since.get_or_insert_with(Instant::now).elapsed() < STAY_AWAKE;
            if awake { thread::yield_now() } else { thread::park() }
        };
        wait_until(shared.spins, || shared.order.round.load(Acquire) != round, rest);
        sanitizer::acquire(&shared.order);
        // SAFETY: the work is not written again until this worker has counted itself finished.
        let Some(work) = (unsafe { *shared.order.work.get() }) else { return };
        home.keep();
        work.run(thread, &shared.progress);
        sanitizer::release(&shared.progress);
        shared.progress.unfinished.fetch_sub(1, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_share_stays_on_its_thread() {
        let pool = Pool::new(Team::unbound(3));
        let round = || {
            let mut ids = [None; 3];
            pool.distribute(&mut ids, |id| *id = Some(thread::current().id()));
            ids
        };
        let first = round();
        assert_eq!(first[0], Some(thread::current().id()));
        assert!(first[0] != first[1] && first[1] != first[2]);
        for _ in 0..200 {
            assert_eq!(round(), first);
        }
    }

    #[test]
    fn threads_sit_on_their_places() {
        let cpus = affinity::thread_cpus();
        let places = vec![vec![cpus[cpus.len() - 1]], vec![cpus[0]]];
        let mut seen = vec![Vec::new(); 2];
        Pool::new(Team { places: places.clone(), homes: Vec::new(), crowded: false, stack_bytes: None })
            .distribute(&mut seen, |cpus| *cpus = affinity::thread_cpus());
        assert_eq!(seen, places);
        assert_eq!(affinity::thread_cpus(), cpus, "the caller is set free again");
    }

    #[test]
    fn a_thread_waits_for_what_another_announces_in_this_round() {
        let pool = Pool::new(Team::unbound(3));
        for _ in 0..50 {
            let order = Mutex::new(Vec::new());
            let share = |partner: &Partner<'_>| {
                if partner.thread < 2 {
                    partner.wait_for(partner.thread + 1, 7);
                }
                order.lock().unwrap().push(partner.thread);
                partner.announce(7);
            };
            pool.run_together(&share, share);
            assert_eq!(order.into_inner().unwrap(), [2, 1, 0]);
        }
    }

    #[test]
    #[should_panic(expected = "a worker thread panicked")]
    fn a_workers_panic_reaches_the_caller() {
        Pool::new(Team::unbound(2)).run_together(&|partner| assert_eq!(partner.thread, 0), |own| own.wait_for(1, 1));
    }
}
