//! A fork-join pool in which thread `t` is always the same thread, so that data stays in its cache and on its node.
//!
//! General pools steal work and wake in microseconds; a loop of a few thousand elements takes no longer than that.

use std::cell::{OnceCell, RefCell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::affinity;

/// Kernels keep large local arrays, and expect the stack of a main thread.
const STACK_BYTES: usize = 64 << 20;
/// How long an idle worker stays awake: longer than the gap between two loops, shorter than any output or set-up.
const STAY_AWAKE: Duration = Duration::from_millis(2);

/// The threads that a rank may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Team {
    /// For each thread, the CPUs that it may run on; none leaves it where it is.
    pub places: Vec<Vec<usize>>,
    /// Whether threads outnumber their CPUs, so that one that waits must make room at once.
    pub crowded: bool,
}

impl Team {
    /// A team that shares the caller's CPUs.
    pub fn unbound(threads: usize) -> Self {
        Self { places: vec![Vec::new(); threads], crowded: true }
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
        self.0.iter().for_each(|gate| gate.set_working(true));
    }
}

type Task<'a> = &'a (dyn Fn(usize) + Sync);

#[repr(align(128))]
struct Order {
    round: AtomicUsize,
    /// What to run in this round; `None` ends the workers.
    task: UnsafeCell<Option<Task<'static>>>,
}

#[repr(align(128))]
struct Progress {
    unfinished: AtomicUsize,
    panicked: AtomicBool,
}

struct Shared {
    order: Order,
    progress: Progress,
    spins: u32,
}

// SAFETY: `task` is written only while no worker is in a round, and `round` publishes it.
unsafe impl Sync for Shared {}

/// The calling thread, as thread 0, and workers that start when they are first needed.
pub struct Pool {
    team: Team,
    shared: Arc<Shared>,
    workers: OnceCell<Vec<JoinHandle<()>>>,
    callers_cpus: Vec<usize>,
    gate: RefCell<Option<Arc<dyn Gate>>>,
}

impl Pool {
    /// A pool for `team`. No thread starts yet.
    pub fn new(team: Team) -> Self {
        let shared = Arc::new(Shared {
            order: Order { round: AtomicUsize::new(0), task: UnsafeCell::new(None) },
            progress: Progress { unfinished: AtomicUsize::new(0), panicked: AtomicBool::new(false) },
            spins: if team.crowded { 0 } else { 2000 },
        });
        Self { team, shared, workers: OnceCell::new(), callers_cpus: affinity::thread_cpus(), gate: RefCell::default() }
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
        Pause(self.gate.borrow().clone().inspect(|gate| gate.set_working(false)))
    }

    /// Runs `task(t)` on every thread `t`, and returns when all have finished.
    pub fn run(&self, task: Task<'_>) {
        self.run_beside(task, || task(0));
    }

    /// The same, with `own_share` in the place of `task(0)`. That stays on the calling thread, so it may use anything.
    pub fn run_beside(&self, task: Task<'_>, own_share: impl FnOnce()) {
        let Some(gate) = self.gate.borrow().clone() else { return self.fork_and_join(task, own_share) };
        let _waiting = self.pause();
        self.fork_and_join(&|thread| working(&*gate, || task(thread)), || working(&*gate, own_share));
    }

    fn fork_and_join(&self, task: Task<'_>, own_share: impl FnOnce()) {
        let workers = self.workers.get_or_init(|| self.start());
        // SAFETY: workers use the task only until they count themselves finished, which this call waits for even if
        // its own share panics.
        self.announce(workers, Some(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) }));
        let own_share = catch_unwind(AssertUnwindSafe(own_share));
        let progress = &self.shared.progress;
        wait_until(self.shared.spins, || progress.unfinished.load(Acquire) == 0, thread::yield_now);
        own_share.unwrap_or_else(|panic| resume_unwind(panic));
        assert!(!progress.panicked.swap(false, Relaxed), "a worker thread panicked");
    }

    /// Hands item `t` to thread `t`.
    pub fn distribute<T: Send>(&self, items: impl IntoIterator<Item = T>, task: impl Fn(T) + Sync) {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        assert!(items.len() <= self.threads());
        self.run(&|thread| {
            let item = items.get(thread).and_then(|item| item.lock().unwrap_or_else(PoisonError::into_inner).take());
            item.into_iter().for_each(&task);
        });
    }

    fn start(&self) -> Vec<JoinHandle<()>> {
        let spawn = |thread: usize| {
            let (shared, place) = (Arc::clone(&self.shared), self.team.places[thread].clone());
            let builder = thread::Builder::new().name(format!("lop2-{thread}")).stack_size(STACK_BYTES);
            builder.spawn(move || work(&shared, thread, &place)).expect("the system refused to start a thread")
        };
        let workers = (1..self.threads()).map(spawn).collect();
        settle(&self.team.places[0]);
        workers
    }

    fn announce(&self, workers: &[JoinHandle<()>], task: Option<Task<'static>>) {
        // SAFETY: the pool is not `Sync` and the last round has ended, so nothing reads the task.
        unsafe { *self.shared.order.task.get() = task };
        self.shared.progress.unfinished.store(workers.len(), Relaxed);
        self.shared.order.round.fetch_add(1, Release);
        workers.iter().for_each(|worker| worker.thread().unpark());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(workers) = self.workers.take() {
            self.announce(&workers, None);
            workers.into_iter().for_each(|worker| _ = worker.join());
            settle(&self.callers_cpus);
        }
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

fn work(shared: &Shared, thread: usize, place: &[usize]) {
    settle(place);
    for round in 0.. {
        let mut idle_since = None;
        let rest = || {
            let awake = shared.spins > 0 && idle_since.get_or_insert_with(Instant::now).elapsed() < STAY_AWAKE;
            if awake { thread::yield_now() } else { thread::park() }
        };
        wait_until(shared.spins, || shared.order.round.load(Acquire) != round, rest);
        // SAFETY: the task is not written again until this worker has counted itself finished.
        let Some(task) = (unsafe { *shared.order.task.get() }) else { return };
        if catch_unwind(AssertUnwindSafe(|| task(thread))).is_err() {
            shared.progress.panicked.store(true, Relaxed);
        }
        shared.progress.unfinished.fetch_sub(1, Release);
    }
}

fn wait_until(mut spins: u32, ready: impl Fn() -> bool, mut rest: impl FnMut()) {
    while !ready() {
        if spins > 0 {
            spins -= 1;
            std::hint::spin_loop();
        } else {
            rest();
        }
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
        (0..200).for_each(|_| assert_eq!(round(), first));
    }

    #[test]
    fn threads_sit_on_their_places() {
        let cpus = affinity::thread_cpus();
        let places = vec![vec![cpus[cpus.len() - 1]], vec![cpus[0]]];
        let mut seen = vec![Vec::new(); 2];
        Pool::new(Team { places: places.clone(), crowded: false })
            .distribute(&mut seen, |cpus| *cpus = affinity::thread_cpus());
        assert_eq!(seen, places);
        assert_eq!(affinity::thread_cpus(), cpus, "the caller is set free again");
    }

    #[test]
    #[should_panic(expected = "a worker thread panicked")]
    fn a_workers_panic_reaches_the_caller() {
        Pool::new(Team::unbound(2)).run(&|thread| assert_eq!(thread, 0));
    }
}
