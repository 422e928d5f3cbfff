//! A profile's way to its file. Any thread can take a rank's records so far, so they survive an error or a signal.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::format::{Counter, FORMAT, Processor, Profile, RankProfile, VERSION};
use super::job;
use super::parts::Parts;
use super::trace::{SharedTrace, Trace};
use crate::base::{Rank, Result, Target};
use crate::comm::{Comm, fingerprint};
use crate::context::Context;
use crate::sys::fork::Process;
use crate::sys::machine;
use crate::sys::termination::Attempt;

const UNENDED: &str =
    "Loops that called op_mpi_halo_exchanges but not op_mpi_set_dirtybit have no known end, and are left out.";
const UNCHAINED: &str = "Each loop ran alone, and not in a chain, so that its counters are its own.";

/// One rank's part in writing a profile.
pub struct ProfileWriter {
    file: PathBuf,
    rank: Rank,
    ranks: usize,
    /// A child that the program has forked must not write the file.
    process: Process,
    trace: SharedTrace,
    state: Mutex<State>,
}

struct State {
    /// This rank's profile, without its loops and activities. Its back end is the most demanding that it could have used.
    head: Profile,
    /// On the root, the job's profile as of the last `op_exit`.
    earlier: Option<Profile>,
    is_closed: bool,
}

fn try_lock<T>(shared: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match shared.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Collective. This rank's profile before anything has run.
fn head(context: &Context) -> Profile {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let host = machine::host_name();
    let id = format!("{:016x}", fingerprint((now, &host, std::process::id())));
    let back_end = match context.target {
        Target::Sequential => "seq",
        Target::Threads => "openmp",
        Target::Cuda => "cuda",
        Target::Hip => "hip",
    };
    let rank = RankProfile {
        rank: context.comm.rank().0,
        host,
        cpu: machine::cpu_model(),
        gpu: context.device().map(|device| device.name().to_owned()),
        threads: 1,
        ..RankProfile::default()
    };
    Profile {
        format: FORMAT.to_owned(),
        version: VERSION,
        lop2: env!("CARGO_PKG_VERSION").to_owned(),
        id: job::share(&*context.comm, Rank::ROOT, &id),
        command: machine::command(),
        started: now.as_secs(),
        back_end: back_end.to_owned(),
        reproducible: context.options.reproducible,
        notes: Vec::from_iter((!context.options.profile_metrics.is_empty()).then(|| UNCHAINED.to_owned())),
        ranks: vec![rank],
        ..Profile::default()
    }
}

impl ProfileWriter {
    /// Collective. For the records of `trace`, whose clock starts when the ranks leave this together.
    pub(super) fn new(context: &Context, file: PathBuf, trace: &SharedTrace) -> Self {
        let comm = &*context.comm;
        let state = Mutex::new(State { head: head(context), earlier: None, is_closed: false });
        comm.barrier();
        trace.lock().origin = Instant::now();
        Self { file, rank: comm.rank(), ranks: comm.size(), process: Process::current(), trace: trace.clone(), state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes what the profile says beside its records.
    pub(super) fn amend(&self, change: impl FnOnce(&mut Profile)) {
        change(&mut self.state().head);
    }

    /// Collective. Goes on from the profile of the process's last `op_init`, if the root's was for the same file.
    pub(super) fn follow(&self, comm: &dyn Comm, last: Option<&Self>) {
        let last = last.filter(|last| comm.is_root() && last.file == self.file && last.process.is_current());
        let earlier = last.and_then(|last| {
            let age = last.trace.lock().origin.elapsed();
            Some((last.state().earlier.take()?, age))
        });
        let beginning = earlier.as_ref().map(|(profile, age)| (profile.id.clone(), profile.started, *age));
        let Some((id, started, age)): Option<(String, u64, Duration)> = job::share(comm, Rank::ROOT, &beginning) else {
            return;
        };
        if let Some(origin) = Instant::now().checked_sub(age) {
            self.trace.lock().origin = origin;
        }
        let mut state = self.state();
        state.head.id = id;
        state.head.started = started;
        state.earlier = earlier.map(|(profile, _)| profile);
    }

    pub(super) fn snapshot(&self) -> Profile {
        let trace = self.trace.lock();
        self.state().snapshot(&trace)
    }

    /// Collective. Has the root write all ranks' profiles, of which this is `mine`. Returns the job's counters there.
    pub(super) fn write(&self, comm: &dyn Comm, mine: Profile) -> Result<Vec<Counter>> {
        let profiles = job::gather(comm, mine);
        // Holding this keeps a signal from taking effect before the file is whole.
        let mut state = self.state();
        state.is_closed = true;
        let profiles = profiles?;
        if !comm.is_root() {
            return Ok(Vec::new());
        }
        if let Some(parts) = self.parts(&state.head) {
            parts.remove();
        }
        let whole = job::join(state.earlier.take().into_iter().chain(profiles));
        let whole = state.earlier.insert(whole);
        job::write(whole, &self.file)?;
        Ok(whole.counters.clone())
    }

    /// Saves what has run so far, without MPI. `note` says why. After one that `is_final`, no more is written.
    pub fn rescue(&self, note: &str, is_final: bool) -> Result<Attempt> {
        if !self.process.is_current() {
            return Ok(Attempt::Done);
        }
        let Some((trace, mut state)) = try_lock(&self.trace.0).zip(try_lock(&self.state)) else {
            return Ok(Attempt::Blocked);
        };
        if state.is_closed {
            return Ok(Attempt::Done);
        }
        state.is_closed = is_final;
        let mut mine = state.snapshot(&trace);
        drop(trace);
        mine.notes.push(note.to_owned());
        let mine = job::join(state.earlier.clone().into_iter().chain([job::of_rank(mine, self.rank)]));
        let is_shared = match self.parts(&mine) {
            Some(parts) => parts.contribute(self.rank, &mine)?,
            None => false,
        };
        if !is_shared && self.rank == Rank::ROOT {
            job::write(&job::with_absences(mine, 1, self.ranks), &self.file)?;
        }
        Ok(Attempt::Done)
    }

    fn parts(&self, head: &Profile) -> Option<Parts<'_>> {
        (self.ranks > 1 && !job::is_stream(&self.file)).then(|| Parts::new(&self.file, &head.id, self.ranks))
    }
}

impl State {
    fn snapshot(&self, trace: &Trace) -> Profile {
        let mut profile = self.head.clone();
        trace.tracks.copy_to(&mut profile);
        profile.notes.extend(trace.has_unended_loops.then(|| UNENDED.to_owned()));
        let rank = &mut profile.ranks[0];
        rank.seconds = trace.origin.elapsed().as_secs_f64();
        let has_used_a_gpu = profile.kernels.iter().any(|kernel| kernel.processor == Processor::Gpu);
        if !has_used_a_gpu && profile.back_end != "openmp" {
            (if rank.threads > 1 { "openmp" } else { "seq" }).clone_into(&mut profile.back_end);
        }
        profile
    }
}
