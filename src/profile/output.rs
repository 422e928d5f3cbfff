//! A profile's way to its file. Any thread can take a rank's records so far, so they survive an error or a signal.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::format::{Processor, Profile};
use super::parts::Parts;
use super::{Journal, Recorder, job};
use crate::base::{Rank, Result};
use crate::comm::Comm;
use crate::sys::fork::Process;
use crate::sys::termination::Attempt;

/// One rank's part in writing a profile.
pub struct Output {
    file: PathBuf,
    rank: Rank,
    ranks: usize,
    /// A child that the program has forked must not write the file.
    process: Process,
    recorder: Arc<Mutex<Recorder>>,
    state: Mutex<State>,
}

struct State {
    /// This rank's profile, without its loops and activities. Its back end is the most demanding that it could have used.
    head: Profile,
    origin: Instant,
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

impl Output {
    /// For the records of `journal`, on this rank of `comm`. All ranks' `head`s have one id.
    pub fn new(comm: &dyn Comm, file: PathBuf, journal: &Journal, head: Profile) -> Self {
        Self {
            file,
            rank: comm.rank(),
            ranks: comm.size(),
            process: Process::current(),
            recorder: journal.shared_recorder(),
            state: Mutex::new(State { head, origin: journal.origin(), earlier: None, is_closed: false }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes what the profile says beside its records.
    pub fn amend(&self, change: impl FnOnce(&mut Profile)) {
        change(&mut self.state().head);
    }

    /// Collective. Goes on from the profile of the process's last `op_init`, if the root's was for the same file.
    pub fn follow(&self, comm: &dyn Comm, journal: &Journal, last: Option<&Self>) {
        let last = last.filter(|last| comm.is_root() && last.file == self.file && last.process.is_current());
        let earlier = last.and_then(|last| {
            let mut state = last.state();
            Some((state.earlier.take()?, state.origin.elapsed()))
        });
        let beginning = earlier.as_ref().map(|(profile, age)| (profile.id.clone(), profile.started, *age));
        let Some((id, started, age)): Option<(String, u64, Duration)> = job::share(comm, Rank::ROOT, &beginning) else {
            return;
        };
        journal.backdate(age);
        let mut state = self.state();
        state.head.id = id;
        state.head.started = started;
        state.origin = journal.origin();
        state.earlier = earlier.map(|(profile, _)| profile);
    }

    /// This rank's profile so far.
    pub fn snapshot(&self) -> Profile {
        let recorder = self.recorder.lock().unwrap_or_else(PoisonError::into_inner);
        self.state().snapshot(&recorder)
    }

    /// Collective. Has the root write all ranks' profiles, of which this is `mine`.
    pub fn write(&self, comm: &dyn Comm, mine: Profile) -> Result<()> {
        let profiles = job::gather(comm, mine);
        // Holding this keeps a signal from taking effect before the file is whole.
        let mut state = self.state();
        state.is_closed = true;
        let profiles = profiles?;
        if !comm.is_root() {
            return Ok(());
        }
        self.parts(&state.head).into_iter().for_each(Parts::remove);
        let whole = job::join(state.earlier.take().into_iter().chain(profiles));
        job::write(state.earlier.insert(whole), &self.file)
    }

    /// On the root, looks at what has been written.
    pub fn written<T>(&self, look: impl FnOnce(&Profile) -> T) -> Option<T> {
        self.state().earlier.as_ref().map(look)
    }

    /// Saves what has run so far, without MPI. `note` says why. After one that `is_final`, no more is written.
    pub fn rescue(&self, note: &str, is_final: bool) -> Result<Attempt> {
        if !self.process.is_current() {
            return Ok(Attempt::Done);
        }
        let Some((recorder, mut state)) = try_lock(&self.recorder).zip(try_lock(&self.state)) else {
            return Ok(Attempt::Blocked);
        };
        if state.is_closed {
            return Ok(Attempt::Done);
        }
        state.is_closed = is_final;
        let mut mine = state.snapshot(&recorder);
        drop(recorder);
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
    fn snapshot(&self, recorder: &Recorder) -> Profile {
        let (kernels, activities) = recorder.snapshot();
        let mut profile = Profile { kernels, activities, ..self.head.clone() };
        let rank = &mut profile.ranks[0];
        rank.seconds = self.origin.elapsed().as_secs_f64();
        let has_used_a_gpu = profile.kernels.iter().any(|kernel| kernel.processor == Processor::Gpu);
        if !has_used_a_gpu && profile.back_end != "openmp" {
            (if rank.threads > 1 { "openmp" } else { "seq" }).clone_into(&mut profile.back_end);
        }
        profile
    }
}
