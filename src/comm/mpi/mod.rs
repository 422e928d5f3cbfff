//! Ranks as MPI processes.
//!
//! MPI's default error handler ends the job, so return codes are checked only where ranks that are out of step meet:
//! in halo exchanges and reductions.

mod life_cycle;
mod transfer;

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;

use mpi_sys as mpi;
pub use mpi_sys::MPI_Comm;

use super::{Combine, Comm, Mailbag, Transfer};
use crate::base::{Rank, Result, Target};
use crate::sys::affinity::loaded_function;
pub use life_cycle::{Session, Verdict, before_finalize, from_fortran, is_finalized, library_version, world};
use transfer::{MpiTransfer, Requests, check, tag_of};

/// MPI counts in `int`, so a longer message goes in pieces of this size.
const PIECE: usize = 1 << 30;

const SWAP_TAG: c_int = 1;
/// A rank can be one discovery ahead of another, so they take turns at this tag and the next.
const DISCOVER_TAG: c_int = 2;

/// Our own duplicate of a communicator, so that our messages never meet the program's.
pub struct MpiComm {
    raw: MPI_Comm,
    /// Two more duplicates, whose errors MPI returns to us.
    transfers: MPI_Comm,
    reductions: MPI_Comm,
    rank: Rank,
    size: usize,
    fold: mpi::MPI_Op,
    discoveries: Cell<c_int>,
    /// Whether any machine has more ranks than CPUs.
    crowded: bool,
}

thread_local! {
    /// The `Combine` of the reduction in progress: MPI's callback has no parameter for it.
    static COMBINE: Cell<*const c_void> = const { Cell::new(std::ptr::null()) };
}

/// MPI's reduction callback, for one value of a contiguous type: `higher` becomes `lower` combined with `higher`.
unsafe extern "C" fn fold(lower: *mut c_void, higher: *mut c_void, count: *mut c_int, kind: *mut mpi::MPI_Datatype) {
    // SAFETY: MPI calls this only inside `all_reduce`, which has set `COMBINE`, with buffers of `count` whole values.
    unsafe {
        let combine = *COMBINE.get().cast::<Combine<'_>>();
        let mut bytes = 0;
        mpi::MPI_Type_size(*kind, &mut bytes);
        if *count > 0 {
            let mut result = std::slice::from_raw_parts(lower.cast::<u8>(), bytes as usize).to_vec();
            let higher = std::slice::from_raw_parts_mut(higher.cast::<u8>(), bytes as usize);
            combine(&mut result, higher);
            higher.copy_from_slice(&result);
        }
    }
}

impl MpiComm {
    /// Collective. Duplicates `parent`.
    ///
    /// # Safety
    /// MPI is running, and `parent` is a communicator that this process belongs to.
    pub unsafe fn duplicate(parent: MPI_Comm) -> Self {
        // SAFETY: the caller vouches for `parent`; each handle is plain data that MPI fills in.
        unsafe {
            let duplicate = || {
                let mut comm = zeroed();
                mpi::MPI_Comm_dup(parent, &mut comm);
                comm
            };
            let (raw, transfers, reductions, mut op) = (duplicate(), duplicate(), duplicate(), zeroed());
            for comm in [transfers, reductions] {
                mpi::MPI_Comm_set_errhandler(comm, mpi::RSMPI_ERRORS_RETURN);
            }
            mpi::MPI_Op_create(Some(fold), 0, &mut op);
            let (rank, size) = position(raw);
            let crowded =
                on_node(raw, |node| position(node).1) as libc::c_long > libc::sysconf(libc::_SC_NPROCESSORS_ONLN);
            // All ranks must agree, since it decides how they reduce.
            let crowded = gather_over(raw, &[crowded.into()]).1.contains(&1);
            let (rank, size) = (Rank(rank as u32), size as usize);
            Self { raw, transfers, reductions, rank, size, fold: op, discoveries: Cell::new(0), crowded }
        }
    }

    /// `all_reduce` for a crowded machine, up a binomial tree and down again, yielding the CPU while it waits.
    /// `MPI_Iallreduce` would do, but Open MPI's aborts the job by itself when the ranks' sizes differ.
    fn reduce_over_a_tree(&self, value: &mut [u8], combine: Combine<'_>) {
        let swap = |send: Option<(usize, &[u8])>, receive: Option<(usize, &mut [u8])>| {
            let send = send.map(|(to, message)| (Rank(to as u32), 0, std::ptr::from_ref(message)));
            let receive = receive.map(|(from, room)| (Rank(from as u32), 0, std::ptr::from_mut(room)));
            // SAFETY: the communicator is ours, and the buffers are borrowed until the wait has returned.
            or_raise(unsafe { post(self.reductions, send.into_iter(), receive.into_iter()) }.wait(true));
        };
        let me = self.rank.index();
        // A rank speaks for as many ranks as its lowest bit counts.
        let span = if me == 0 { self.size } else { 1 << me.trailing_zeros() };
        let steps = std::iter::successors(Some(1), |step| Some(2 * step)).take_while(|&step| step < span);
        let children: Vec<usize> = steps.map(|step| me + step).filter(|&child| child < self.size).collect();
        let mut theirs = value.to_vec();
        for &child in &children {
            swap(None, Some((child, &mut theirs)));
            combine(value, &theirs);
        }
        if me > 0 {
            swap(Some((me - span, value)), None);
            swap(None, Some((me - span, value)));
        }
        children.iter().rev().for_each(|&child| swap(Some((child, value)), None));
    }
}

/// Starts receives and then sends, each with its rank and tag.
///
/// # Safety
/// The communicator is ours. The buffers stay valid, and otherwise unused, until the requests have completed.
unsafe fn post(
    comm: MPI_Comm,
    sends: impl Iterator<Item = (Rank, c_int, *const [u8])>,
    receives: impl Iterator<Item = (Rank, c_int, *mut [u8])>,
) -> Requests {
    let pieces = |len: usize| (0..len).step_by(PIECE).map(move |at| (at, PIECE.min(len - at) as c_int));
    let mut requests = Vec::new();
    // SAFETY: each piece lies within its buffer, which the caller keeps alive.
    unsafe {
        let byte = mpi::RSMPI_UINT8_T;
        for (from, tag, room) in receives {
            for (at, len) in pieces(room.len()) {
                let (start, mut request) = (room.cast::<c_void>().byte_add(at), zeroed());
                or_raise(check(mpi::MPI_Irecv(start, len, byte, from.0 as c_int, tag, comm, &mut request)));
                requests.push(request);
            }
        }
        for (to, tag, message) in sends {
            for (at, len) in pieces(message.len()) {
                let (start, mut request) = (message.cast::<c_void>().byte_add(at), zeroed());
                or_raise(check(mpi::MPI_Isend(start, len, byte, to.0 as c_int, tag, comm, &mut request)));
                requests.push(request);
            }
        }
    }
    Requests::new(requests)
}

fn or_raise(outcome: Result<()>) {
    outcome.unwrap_or_else(|error| error.within("the ranks are in different loops or calls").raise());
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

    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        let sends = sends.iter().map(|&(to, message)| (to, SWAP_TAG, std::ptr::from_ref(message)));
        let receives = receives.iter_mut().map(|(from, room)| (*from, SWAP_TAG, std::ptr::from_mut::<[u8]>(room)));
        // SAFETY: the buffers are borrowed until the wait has returned.
        or_raise(unsafe { post(self.raw, sends, receives) }.wait(self.crowded));
    }

    fn start(&self, mut outgoing: Mailbag, mut incoming: Mailbag) -> Box<dyn Transfer> {
        let sends = messages(&mut outgoing).map(|(to, label, message)| (to, tag_of(label), message.cast_const()));
        // SAFETY: a constant.
        let receives = messages(&mut incoming).map(|(from, _, room)| (from, unsafe { mpi::RSMPI_ANY_TAG }, room));
        // SAFETY: the transfer owns the bags' buffers, and waits for the requests before it gives them up.
        let requests = unsafe { post(self.transfers, sends, receives) };
        Box::new(MpiTransfer { requests, outgoing, incoming, crowded: self.crowded })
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
                let (note, mut request) = (std::ptr::from_ref(note).cast(), zeroed());
                mpi::MPI_Issend(note, 1, mpi::RSMPI_UINT64_T, to.0 as c_int, tag, self.raw, &mut request);
                request
            };
            let mut requests: Vec<_> = notes.iter().map(send).collect();
            let mut in_barrier = false;
            loop {
                let (mut arrived, mut status) = (0, zeroed::<mpi::MPI_Status>());
                mpi::MPI_Iprobe(mpi::RSMPI_ANY_SOURCE, tag, self.raw, &mut arrived, &mut status);
                if arrived != 0 {
                    let (from, mut note) = (status.MPI_SOURCE, 0u64);
                    mpi::MPI_Recv((&raw mut note).cast(), 1, mpi::RSMPI_UINT64_T, from, tag, self.raw, &mut status);
                    received.push((Rank(from as u32), note));
                } else if have_completed(&mut requests) {
                    if std::mem::replace(&mut in_barrier, true) {
                        break;
                    }
                    requests = vec![zeroed()];
                    mpi::MPI_Ibarrier(self.raw, &mut requests[0]);
                } else if self.crowded {
                    std::thread::yield_now();
                }
            }
        }
        received.sort_unstable();
        received
    }

    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        if self.size == 1 || value.is_empty() {
            return;
        }
        if self.crowded {
            return self.reduce_over_a_tree(value, combine);
        }
        let bytes = c_int::try_from(value.len()).expect("a reduction holds less than 2 GiB");
        let mine = value.to_vec();
        COMBINE.set((&raw const combine).cast());
        // SAFETY: the datatype covers exactly `value`, and `combine` outlives the call.
        unsafe {
            let mut kind = zeroed();
            mpi::MPI_Type_contiguous(bytes, mpi::RSMPI_UINT8_T, &mut kind);
            mpi::MPI_Type_commit(&mut kind);
            let (mine, result) = (mine.as_ptr().cast(), value.as_mut_ptr().cast());
            or_raise(check(mpi::MPI_Allreduce(mine, result, 1, kind, self.fold, self.reductions)));
            mpi::MPI_Type_free(&mut kind);
        }
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        // SAFETY: the communicator is ours.
        unsafe { gather_over(self.raw, value).1 }
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        for piece in value.chunks_mut(PIECE) {
            let (start, len) = (piece.as_mut_ptr().cast(), piece.len() as c_int);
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
        // A program may finalise MPI before `op_exit`.
        if !is_finalized() {
            // SAFETY: the handles are ours, and MPI is still running.
            unsafe {
                mpi::MPI_Op_free(&mut self.fold);
                for comm in [&mut self.reductions, &mut self.transfers, &mut self.raw] {
                    mpi::MPI_Comm_free(comm);
                }
            }
        }
    }
}

/// This process's rank in a communicator, and its size.
///
/// # Safety
/// `comm` is a communicator that this process belongs to.
unsafe fn position(comm: MPI_Comm) -> (c_int, c_int) {
    let (mut rank, mut size) = (0, 0);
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
        let (mut all, byte) = (value.repeat(size as usize), mpi::RSMPI_UINT8_T);
        mpi::MPI_Allgather(value.as_ptr().cast(), len, byte, all.as_mut_ptr().cast(), len, byte, comm);
        (rank as usize, all)
    }
}

/// Each of a bag's messages: its rank, its label, and where it is, on the host or on a device.
fn messages(bag: &mut Mailbag) -> impl Iterator<Item = (Rank, u64, *mut [u8])> {
    let (start, room) = match bag.on_device.as_ref().map(|memory| memory.span()) {
        Some((address, bytes)) => (std::ptr::with_exposed_provenance_mut(address as usize), bytes),
        None => (bag.bytes.as_mut_ptr(), bag.bytes.len()),
    };
    assert_eq!(bag.parcels.len(), bag.labels.len());
    bag.parcels.iter().zip(&bag.labels).map(move |((rank, part), &label)| {
        assert!(part.end <= room);
        (*rank, label, std::ptr::slice_from_raw_parts_mut(start.wrapping_add(part.start), part.len()))
    })
}

fn have_completed(requests: &mut [mpi::MPI_Request]) -> bool {
    let mut done = 0;
    // SAFETY: the requests are live or null.
    unsafe { mpi::MPI_Testall(requests.len() as c_int, requests.as_mut_ptr(), &mut done, mpi::RSMPI_STATUSES_IGNORE) };
    done != 0
}
