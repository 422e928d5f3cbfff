//! Lets a waiting rank find that its peer is in a collective MPI call of the program's own.
//!
//! MPI gives no way to run code during such a call, but it does match receives that were posted before. So the library
//! stands between the program and these functions, and keeps an empty receive posted while one runs. Its tag counts the
//! calls. A rank that waits long sends to the tag of the call that it would enter next, and sees whether that is received.
//! The call itself is passed on as it is, and no message is added to it.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op};
use mpi::topology::{Communicator, SimpleCommunicator};

use super::handles::have_completed;

/// The tags from 1 that MPI promises.
const TAGS: u32 = 32767;

static OBSERVERS: Mutex<Vec<Arc<Observer>>> = Mutex::new(Vec::new());

thread_local! {
    /// Whether this thread is in one of the functions. They call one another.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Counts the collective calls that all ranks of one job take part in.
pub struct Observer {
    /// The program's communicator for the job.
    parent: MPI_Comm,
    control: MPI_Comm,
    /// Other threads' calls may come in any order.
    thread: libc::pthread_t,
    calls: AtomicU32,
}

// SAFETY: MPI's handles are plain data, which it accepts from any thread.
unsafe impl Send for Observer {}
// SAFETY: the handles never change.
unsafe impl Sync for Observer {}

fn observers() -> MutexGuard<'static, Vec<Arc<Observer>>> {
    OBSERVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

fn tag_of(call: u32) -> c_int {
    (call % TAGS + 1) as c_int
}

impl Observer {
    /// Starts observing this thread. `control` is a duplicate of `parent`, which must last until [`Self::stop`].
    pub fn start(parent: MPI_Comm, control: MPI_Comm) -> Arc<Self> {
        let observer = Arc::new(Self { parent, control, thread: this_thread(), calls: AtomicU32::new(0) });
        observers().push(Arc::clone(&observer));
        observer
    }

    pub fn stop(self: &Arc<Self>) {
        observers().retain(|other| !Arc::ptr_eq(self, other));
    }

    /// The tag of the call that this rank would enter next.
    pub fn next_tag(&self) -> c_int {
        tag_of(self.calls.load(Relaxed))
    }

    /// Counts a call on `comm` and posts its receive, if all of the job's ranks are in `comm`.
    ///
    /// # Safety
    /// `comm` is what the program has passed to a collective call.
    unsafe fn enter(&self, comm: MPI_Comm) -> Option<ffi::MPI_Request> {
        // SAFETY: MPI is running while there is an observer, and the messages are empty.
        unsafe {
            // The program's communicator may be of any kind, which the `mpi` crate's types cannot borrow.
            let mut size = 0;
            let mut is_of_all = || {
                comm != ffi::RSMPI_COMM_NULL
                    && ffi::MPI_Comm_size(comm, &mut size) == 0
                    && size == SimpleCommunicator::world().size()
            };
            if self.thread != this_thread() || !(comm == self.parent || is_of_all()) {
                return None;
            }
            let tag = tag_of(self.calls.fetch_add(1, Relaxed));
            let mut request = [zeroed()];
            // Ranks that have only waited long for this one, some time before, must not use up the receive.
            loop {
                let anyone = ffi::RSMPI_ANY_SOURCE;
                ffi::MPI_Irecv(null_mut(), 0, ffi::RSMPI_UINT8_T, anyone, tag, self.control, &mut request[0]);
                if !have_completed(&mut request) {
                    return Some(request[0]);
                }
            }
        }
    }
}

/// Runs a collective `call` of the program's.
///
/// # Safety
/// `comm` is the call's communicator.
unsafe fn observed(comm: MPI_Comm, call: impl FnOnce() -> c_int) -> c_int {
    if IS_INSIDE.replace(true) {
        return call();
    }
    // SAFETY: the caller vouches for `comm`.
    let receives: Vec<_> = observers().iter().filter_map(|observer| unsafe { observer.enter(comm) }).collect();
    let code = call();
    for mut receive in receives {
        // SAFETY: the request is live, and a status is plain data.
        unsafe {
            ffi::MPI_Cancel(&mut receive);
            ffi::MPI_Wait(&mut receive, &mut zeroed());
        }
    }
    IS_INSIDE.set(false);
    code
}

/// The function that `name` would be without this library: a profiling tool's, or MPI's.
fn next_definition(name: &CStr, cache: &AtomicPtr<c_void>) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        // SAFETY: the name is terminated, and a look-up has no other effect.
        let [next, first] =
            [libc::RTLD_NEXT, libc::RTLD_DEFAULT].map(|from| unsafe { libc::dlsym(from, name.as_ptr()) });
        // The library is linked with MPI, so if that does not follow it in the search order, it comes before.
        cache.store(if next.is_null() { first } else { next }, Relaxed);
    }
    cache.load(Relaxed)
}

/// Defines each function under both its names, since MPI's Fortran bindings call the second.
macro_rules! interpose {
    ($($name:ident $parameters:tt on $comm:ident;)*) => {
        $(
            interpose!(@one concat!("MPI_", stringify!($name)), $parameters, $comm);
            interpose!(@one concat!("PMPI_", stringify!($name)), $parameters, $comm);
        )*
    };
    (@one $symbol:expr, ($($parameter:ident: $kind:ty),*), $comm:ident) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn interposed($($parameter: $kind),*) -> c_int {
                static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
                // SAFETY: the name is terminated, the signature is the standard's, and the arguments are the program's.
                unsafe {
                    let name = CStr::from_bytes_with_nul_unchecked(concat!($symbol, "\0").as_bytes());
                    let next = next_definition(name, &NEXT);
                    let next = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) -> c_int>(next);
                    observed($comm, || next($($parameter),*))
                }
            }
        };
    };
}

type Buffer = *mut c_void;
type Counts = *const c_int;

interpose! {
    Barrier(comm: MPI_Comm) on comm;
    Bcast(values: Buffer, count: c_int, kind: MPI_Datatype, root: c_int, comm: MPI_Comm) on comm;
    Reduce(from: Buffer, to: Buffer, count: c_int, kind: MPI_Datatype, op: MPI_Op, root: c_int, comm: MPI_Comm) on comm;
    Allreduce(from: Buffer, to: Buffer, count: c_int, kind: MPI_Datatype, op: MPI_Op, comm: MPI_Comm) on comm;
    Scan(from: Buffer, to: Buffer, count: c_int, kind: MPI_Datatype, op: MPI_Op, comm: MPI_Comm) on comm;
    Exscan(from: Buffer, to: Buffer, count: c_int, kind: MPI_Datatype, op: MPI_Op, comm: MPI_Comm) on comm;
    Gather(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: c_int, to_kind: MPI_Datatype, root: c_int, comm: MPI_Comm) on comm;
    Gatherv(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: Counts, to_offsets: Counts, to_kind: MPI_Datatype, root: c_int, comm: MPI_Comm) on comm;
    Scatter(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: c_int, to_kind: MPI_Datatype, root: c_int, comm: MPI_Comm) on comm;
    Scatterv(from: Buffer, sent: Counts, from_offsets: Counts, from_kind: MPI_Datatype,
        to: Buffer, received: c_int, to_kind: MPI_Datatype, root: c_int, comm: MPI_Comm) on comm;
    Allgather(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: c_int, to_kind: MPI_Datatype, comm: MPI_Comm) on comm;
    Allgatherv(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: Counts, to_offsets: Counts, to_kind: MPI_Datatype, comm: MPI_Comm) on comm;
    Alltoall(from: Buffer, sent: c_int, from_kind: MPI_Datatype,
        to: Buffer, received: c_int, to_kind: MPI_Datatype, comm: MPI_Comm) on comm;
    Alltoallv(from: Buffer, sent: Counts, from_offsets: Counts, from_kind: MPI_Datatype,
        to: Buffer, received: Counts, to_offsets: Counts, to_kind: MPI_Datatype, comm: MPI_Comm) on comm;
    Alltoallw(from: Buffer, sent: Counts, from_offsets: Counts, from_kinds: *const MPI_Datatype,
        to: Buffer, received: Counts, to_offsets: Counts, to_kinds: *const MPI_Datatype, comm: MPI_Comm) on comm;
    Reduce_scatter(from: Buffer, to: Buffer, counts: Counts, kind: MPI_Datatype, op: MPI_Op, comm: MPI_Comm) on comm;
    Reduce_scatter_block(from: Buffer, to: Buffer, count: c_int, kind: MPI_Datatype, op: MPI_Op, comm: MPI_Comm) on comm;
    Comm_dup(comm: MPI_Comm, new: *mut MPI_Comm) on comm;
    Comm_split(comm: MPI_Comm, colour: c_int, key: c_int, new: *mut MPI_Comm) on comm;
}
