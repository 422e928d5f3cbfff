//! [`Comm`], over MPI.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{CStr, c_int};
use std::rc::Rc;

use mpi::request::{Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::control::SharedControl;
use super::handles::{Duplicate, is_finalized};
use super::traffic::{Channel, Traffic};
use super::transfer::{Endpoint, MpiTransfer, PIECE};
use crate::base::{Rank, Target};
use crate::comm::history::History;
use crate::comm::{Combine, Comm, MessageBuffer, Transfer, fingerprint};
use crate::sys::loader;
use crate::sys::partitioners::MpiHandle;

/// A rank can be one discovery ahead of another, so they take turns at this tag and the next.
const DISCOVER_TAG: c_int = 2;

const SWAP_LABEL: u64 = 1;
const REDUCTION_LABEL: u64 = 2;

/// The ranks of a job.
pub struct MpiComm {
    comm: Duplicate,
    endpoint: Rc<Endpoint>,
    rank: Rank,
    size: usize,
    discoveries: Cell<c_int>,
}

impl MpiComm {
    /// Collective.
    pub fn new(parent: &SimpleCommunicator, control: SharedControl) -> Self {
        let comm = Duplicate::of(parent);
        // SAFETY: the call has no preconditions.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        let is_crowded = libc::c_long::from(comm.split_shared(0).size()) > cpus;
        let traffic = RefCell::new(Traffic::new(parent));
        Self {
            endpoint: Rc::new(Endpoint { traffic, control, history: OnceCell::new(), is_crowded }),
            rank: Rank(comm.rank() as u32),
            size: comm.size() as usize,
            discoveries: Cell::new(0),
            comm,
        }
    }

    /// Adds the notes that arrive with `tag` to `received`, until `request` has completed.
    fn receive_until<'a, T>(
        &self,
        mut request: Request<'a, T, impl Scope<'a>>,
        tag: c_int,
        received: &mut Vec<(Rank, u64)>,
    ) {
        while let Err(pending) = request.test() {
            request = pending;
            while let Some(arrived) = self.comm.any_process().immediate_probe_with_tag(tag) {
                let (note, _) = self.comm.process_at_rank(arrived.source_rank()).receive_with_tag(tag);
                received.push((Rank(arrived.source_rank() as u32), note));
            }
            if self.endpoint.is_crowded {
                std::thread::yield_now();
            }
        }
    }

    fn swap_labelled(&self, label: u64, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        let labelled = |peer, buffer: *mut [u8]| (peer, fingerprint((label, buffer.len())), buffer);
        let sends = sends.iter().map(|&(to, message)| labelled(to, std::ptr::from_ref(message).cast_mut()));
        let receives = receives.iter_mut().map(|(from, buffer)| labelled(*from, std::ptr::from_mut::<[u8]>(buffer)));
        // SAFETY: the buffers are borrowed until the wait has returned. If that fails, the receives are cancelled.
        let mut requests = unsafe { self.endpoint.post(Channel::Blocking, sends, receives) };
        if let Err(error) = self.endpoint.wait(&mut requests) {
            requests.cancel_receives();
            error.raise();
        }
    }
}

impl Comm for MpiComm {
    fn raw(&self) -> Option<MpiHandle> {
        Some(self.comm.as_raw())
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

    fn explain_with(&self, history: Box<dyn Fn() -> History>) {
        _ = self.endpoint.history.set(history);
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
        let find = |name: &&CStr| unsafe { loader::function::<extern "C" fn() -> c_int>(name) };
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| value == "1");
        queries.iter().filter_map(find).any(|is_supported| is_supported() == 1)
            || ["MPICH_GPU_SUPPORT_ENABLED", "MV2_USE_CUDA", "MV2_USE_ROCM"].into_iter().any(is_set)
    }

    /// The non-blocking consensus of Hoefler, Siebert and Lumsdaine: its cost follows the neighbours, not the ranks.
    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        let tag = DISCOVER_TAG + self.discoveries.replace(1 - self.discoveries.get());
        let mut received = Vec::new();
        mpi::request::scope(|scope| {
            let mut sends = Vec::new();
            for (to, note) in notes {
                let receiver = self.comm.process_at_rank(to.0 as c_int);
                sends.push(receiver.immediate_synchronous_send_with_tag(scope, note, tag));
            }
            for send in sends {
                self.receive_until(send, tag, &mut received);
            }
        });
        // A rank enters the barrier once all its notes have been received, so none is under way when that ends.
        self.receive_until(self.comm.immediate_barrier(), tag, &mut received);
        received.sort_unstable();
        received
    }

    /// Recursive doubling, among a power of two of the ranks. Each of the first few speaks for its lower neighbour too.
    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        if self.size == 1 || value.is_empty() {
            return;
        }
        let send = |to: u32, message: &[u8]| self.swap_labelled(REDUCTION_LABEL, &[(Rank(to), message)], &mut []);
        let receive = |from: u32, into: &mut [u8]| self.swap_labelled(REDUCTION_LABEL, &[], &mut [(Rank(from), into)]);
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
        let place = if is_paired { me / 2 } else { me - pairs };
        for other_place in (0..rounds).map(|round| place ^ (1 << round)) {
            let other = Rank(if other_place < pairs { 2 * other_place + 1 } else { other_place + pairs });
            self.swap_labelled(REDUCTION_LABEL, &[(other, value)], &mut [(other, &mut theirs)]);
            if other_place < place { put_after(&mut theirs, value) } else { combine(value, &theirs) }
        }
        if is_paired {
            send(me - 1, value);
        }
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        gather_over(&self.comm, value)
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        for piece in value.chunks_mut(PIECE) {
            self.comm.process_at_rank(root.0 as c_int).broadcast_into(piece);
        }
    }

    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        let node = self.comm.split_shared(0);
        (node.rank() as usize, gather_over(&node, value))
    }
}

fn gather_over(comm: &SimpleCommunicator, value: &[u8]) -> Vec<u8> {
    let mut all = value.repeat(comm.size() as usize);
    comm.all_gather_into(value, &mut all[..]);
    all
}
