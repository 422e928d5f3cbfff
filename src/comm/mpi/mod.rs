//! Ranks as MPI processes.
//!
//! All that a loop sends, its reductions too, goes from rank to rank, so that a wait which can never end is noticed. MPI's
//! own collectives serve only where the ranks have just been found in step. An error of MPI's ends the job.

mod control;
mod deadlock;
mod life_cycle;
mod own_collectives;
mod traffic;
mod transfer;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;
use std::rc::Rc;

use mpi_sys as mpi;
pub use mpi_sys::MPI_Comm;

use super::in_step::Steps;
use super::{Combine, Comm, MessageBuffer, Transfer};
use crate::base::{Rank, Target};
use crate::sys::affinity::loaded_function;
use control::SharedControl;
pub use life_cycle::{Session, Verdict, before_finalize, from_fortran, is_finalized, library_version, world};
use traffic::{Channel, Traffic};
use transfer::{Endpoint, MpiTransfer};

/// MPI counts in `int`, so a longer message goes in pieces of this size.
const PIECE: usize = 1 << 30;

/// A rank can be one discovery ahead of another, so they take turns at this tag and the next.
const DISCOVER_TAG: c_int = 2;

const SWAP_LABEL: u64 = 1;
const REDUCTION_LABEL: u64 = 2;

/// Our own duplicate of a communicator, so that our messages never meet the program's.
pub struct MpiComm {
    raw: MPI_Comm,
    endpoint: Rc<Endpoint>,
    rank: Rank,
    size: usize,
    discoveries: Cell<c_int>,
}

impl MpiComm {
    /// Collective.
    ///
    /// # Safety
    /// MPI is running, and `parent` is a communicator that this process belongs to.
    unsafe fn new(parent: MPI_Comm, control: SharedControl) -> Self {
        // SAFETY: the caller vouches for `parent`.
        unsafe {
            let raw = duplicate(parent);
            let (rank, size) = position(raw);
            let on_this_machine = on_node(raw, |node| position(node).1);
            let is_crowded = libc::c_long::from(on_this_machine) > libc::sysconf(libc::_SC_NPROCESSORS_ONLN);
            let traffic = RefCell::new(Traffic::new(parent));
            let endpoint = Rc::new(Endpoint { traffic, control, steps: OnceCell::new(), is_crowded });
            Self { raw, endpoint, rank: Rank(rank as u32), size: size as usize, discoveries: Cell::new(0) }
        }
    }

    fn swap_labelled(&self, label: u64, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        let sends = sends.iter().map(|&(to, message)| (to, label, std::ptr::from_ref(message).cast_mut()));
        let receives = receives.iter_mut().map(|(from, room)| (*from, label, std::ptr::from_mut::<[u8]>(room)));
        // SAFETY: the buffers are borrowed until the wait has returned. If that fails, the receives are cancelled.
        let mut requests = unsafe { self.endpoint.post(Channel::Blocking, sends, receives) };
        if let Err(error) = self.endpoint.wait(&mut requests) {
            requests.cancel_receives();
            error.raise();
        }
    }
}

impl Comm for MpiComm {
    fn raw(&self) -> Option<MPI_Comm> {
        Some(self.raw)
    }

    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn has_ended(&self) -> bool {
        is_finalized()
    }

    fn explain_with(&self, steps: Rc<Steps>) {
        _ = self.endpoint.steps.set(steps);
    }

    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        self.swap_labelled(SWAP_LABEL, sends, receives);
    }

    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer> {
        Box::new(MpiTransfer::start(Rc::clone(&self.endpoint), outgoing, incoming))
    }

    fn takes_device_memory(&self, target: Target) -> bool {
        // Open MPI and MPICH can be asked, each under its own name. Cray's MPICH and MVAPICH are told by a variable.
        let queries: &[&CStr] = match target {
            Target::Hip => &[c"MPIX_Query_rocm_support", c"MPIX_Query_hip_support"],
            _ => &[c"MPIX_Query_cuda_support"],
        };
        // SAFETY: each of these functions takes nothing and returns an `int`.
        let ask = |query| unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(query)() } == 1;
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| value == "1");
        queries.iter().filter_map(|name| loaded_function(name)).any(ask)
            || ["MPICH_GPU_SUPPORT_ENABLED", "MV2_USE_CUDA", "MV2_USE_ROCM"].into_iter().any(is_set)
    }

    /// The non-blocking consensus of Hoefler, Siebert and Lumsdaine: its cost follows the neighbours, not the ranks.
    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        let tag = DISCOVER_TAG + self.discoveries.replace(1 - self.discoveries.get());
        let mut received = Vec::new();
        // SAFETY: `notes` outlives the sends, which complete before the barrier starts; the rest are local variables.
        unsafe {
            let send = |(to, note): &(Rank, u64)| {
                let note = std::ptr::from_ref(note).cast();
                let mut request = zeroed();
                mpi::MPI_Issend(note, 1, mpi::RSMPI_UINT64_T, to.0 as c_int, tag, self.raw, &mut request);
                request
            };
            let mut requests: Vec<_> = notes.iter().map(send).collect();
            let mut in_barrier = false;
            loop {
                let mut arrived = 0;
                let mut status = zeroed::<mpi::MPI_Status>();
                mpi::MPI_Iprobe(mpi::RSMPI_ANY_SOURCE, tag, self.raw, &mut arrived, &mut status);
                if arrived != 0 {
                    let from = status.MPI_SOURCE;
                    let mut note = 0u64;
                    mpi::MPI_Recv((&raw mut note).cast(), 1, mpi::RSMPI_UINT64_T, from, tag, self.raw, &mut status);
                    received.push((Rank(from as u32), note));
                } else if have_completed(&mut requests) {
                    if std::mem::replace(&mut in_barrier, true) {
                        break;
                    }
                    requests = vec![zeroed()];
                    mpi::MPI_Ibarrier(self.raw, &mut requests[0]);
                } else if self.endpoint.is_crowded {
                    std::thread::yield_now();
                }
            }
        }
        received.sort_unstable();
        received
    }

    /// Recursive doubling, among a power of two of the ranks. Each of the first few speaks for its lower neighbour too.
    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        if self.size == 1 || value.is_empty() {
            return;
        }
        let send = |to: u32, message: &[u8]| self.swap_labelled(REDUCTION_LABEL, &[(Rank(to), message)], &mut []);
        let receive = |from: u32, room: &mut [u8]| self.swap_labelled(REDUCTION_LABEL, &[], &mut [(Rank(from), room)]);
        let me = self.rank.0;
        let rounds = self.size.ilog2();
        let pairs = self.size as u32 - (1 << rounds);
        let is_paired = me < 2 * pairs;
        if is_paired && me.is_multiple_of(2) {
            send(me + 1, value);
            return receive(me + 1, value);
        }
        let mut theirs = vec![0; value.len()];
        let put_after = |theirs: &mut [u8], value: &mut [u8]| {
            combine(theirs, value);
            value.copy_from_slice(theirs);
        };
        if is_paired {
            receive(me - 1, &mut theirs);
            put_after(&mut theirs, value);
        }
        let seat = if is_paired { me / 2 } else { me - pairs };
        for other_seat in (0..rounds).map(|round| seat ^ (1 << round)) {
            let other = Rank(if other_seat < pairs { 2 * other_seat + 1 } else { other_seat + pairs });
            self.swap_labelled(REDUCTION_LABEL, &[(other, value)], &mut [(other, &mut theirs)]);
            if other_seat < seat { put_after(&mut theirs, value) } else { combine(value, &theirs) }
        }
        if is_paired {
            send(me - 1, value);
        }
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        // SAFETY: the communicator is ours.
        unsafe { gather_over(self.raw, value).1 }
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        for piece in value.chunks_mut(PIECE) {
            let start = piece.as_mut_ptr().cast();
            let len = piece.len() as c_int;
            // SAFETY: the piece is valid for its length.
            unsafe { mpi::MPI_Bcast(start, len, mpi::RSMPI_UINT8_T, root.0 as c_int, self.raw) };
        }
    }

    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        // SAFETY: both communicators are ours.
        unsafe { on_node(self.raw, |node| gather_over(node, value)) }
    }
}

/// Collective. Calls `work` with the ranks of `comm` that share this one's machine.
///
/// # Safety
/// `comm` is a communicator that this process belongs to.
unsafe fn on_node<T>(comm: MPI_Comm, work: impl FnOnce(MPI_Comm) -> T) -> T {
    // SAFETY: the caller vouches for `comm`, and the new communicator is freed after its last use.
    unsafe {
        let mut node = zeroed();
        mpi::MPI_Comm_split_type(comm, mpi::RSMPI_COMM_TYPE_SHARED, 0, mpi::RSMPI_INFO_NULL, &mut node);
        let result = work(node);
        mpi::MPI_Comm_free(&mut node);
        result
    }
}

impl Drop for MpiComm {
    fn drop(&mut self) {
        // SAFETY: the communicator is ours, and is not used again.
        unsafe { free(self.raw) };
    }
}

/// Collective. A duplicate of `parent`, whose errors end the job.
///
/// # Safety
/// MPI is running, and `parent` is a communicator that this process belongs to.
unsafe fn duplicate(parent: MPI_Comm) -> MPI_Comm {
    // SAFETY: the caller vouches for `parent`, and a handle is plain data that MPI fills in.
    unsafe {
        let mut comm = zeroed();
        mpi::MPI_Comm_dup(parent, &mut comm);
        mpi::MPI_Comm_set_errhandler(comm, mpi::RSMPI_ERRORS_ARE_FATAL);
        comm
    }
}

/// # Safety
/// `comm` is from [`duplicate`], and is not used again.
unsafe fn free(mut comm: MPI_Comm) {
    // A program may finalise MPI before `op_exit`.
    if !is_finalized() {
        // SAFETY: the caller vouches for `comm`, and MPI is running.
        unsafe { mpi::MPI_Comm_free(&mut comm) };
    }
}

/// This process's rank in a communicator, and its size.
///
/// # Safety
/// `comm` is a communicator that this process belongs to.
unsafe fn position(comm: MPI_Comm) -> (c_int, c_int) {
    let mut rank = 0;
    let mut size = 0;
    // SAFETY: the caller vouches for `comm`.
    unsafe {
        mpi::MPI_Comm_rank(comm, &mut rank);
        mpi::MPI_Comm_size(comm, &mut size);
    }
    (rank, size)
}

/// # Safety
/// `comm` is a communicator that this process belongs to.
unsafe fn gather_over(comm: MPI_Comm, value: &[u8]) -> (usize, Vec<u8>) {
    let len = c_int::try_from(value.len()).expect("only small values are gathered by all");
    // SAFETY: the caller vouches for `comm`, and `all` has room for a value from each of its ranks.
    unsafe {
        let (rank, size) = position(comm);
        let mut all = value.repeat(size as usize);
        let byte = mpi::RSMPI_UINT8_T;
        mpi::MPI_Allgather(value.as_ptr().cast(), len, byte, all.as_mut_ptr().cast(), len, byte, comm);
        (rank as usize, all)
    }
}

fn have_completed(requests: &mut [mpi::MPI_Request]) -> bool {
    let mut done = 0;
    // SAFETY: the requests are live or null.
    unsafe { mpi::MPI_Testall(requests.len() as c_int, requests.as_mut_ptr(), &mut done, mpi::RSMPI_STATUSES_IGNORE) };
    done != 0
}
