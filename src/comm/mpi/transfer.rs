//! Posting messages, and waiting for them.

use std::cell::{OnceCell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::rc::Rc;
use std::time::{Duration, Instant};

use mpi::ffi;
use mpi::traits::AsRaw;

use super::control::{SharedControl, lock};
use super::deadlock::Stall;
use super::handles::is_finalized;
use super::traffic::{Channel, Posting, Side, Traffic};
use crate::base::{Rank, Result};
use crate::comm::history::History;
use crate::comm::{MessageBuffer, Transfer};

/// MPI counts in `int`, so a longer message goes in pieces of this size.
pub const PIECE: usize = 1 << 30;
/// A wait reads the clock once in this many polls.
const POLLS: u32 = 256;
/// A wait that is longer gives its CPU to any other process that wants it.
const SPIN: Duration = Duration::from_micros(200);
/// A rank that has waited this long for a halo suspects that its sender waits for a reduction.
const PATIENCE: Duration = Duration::from_millis(20);
/// How often a long wait looks for its cause.
const INQUIRY_INTERVAL: Duration = Duration::from_millis(50);

/// What all of a communicator's messages share.
pub struct Endpoint {
    pub traffic: RefCell<Traffic>,
    pub control: SharedControl,
    /// Gives this rank's latest steps.
    pub history: OnceCell<Box<dyn Fn() -> History>>,
    /// Whether this machine has more ranks than CPUs. A rank that spun would keep the CPU from the one that it waits for.
    pub is_crowded: bool,
}

pub struct Requests {
    handles: Vec<ffi::MPI_Request>,
    postings: Vec<(Rank, Posting)>,
    /// One for each posting, once all have completed.
    statuses: Vec<ffi::MPI_Status>,
}

impl Endpoint {
    /// Starts receives and then sends, each with its rank and label.
    ///
    /// # Safety
    /// The buffers stay valid, and otherwise unused, until the requests have completed.
    pub unsafe fn post(
        &self,
        channel: Channel,
        sends: impl Iterator<Item = (Rank, u64, *mut [u8])>,
        receives: impl Iterator<Item = (Rank, u64, *mut [u8])>,
    ) -> Requests {
        let mut traffic = self.traffic.borrow_mut();
        let comm = traffic.comm(channel).as_raw();
        let sides = receives.map(|it| (Side::Receive, it)).chain(sends.map(|it| (Side::Send, it)));
        let count = sides.size_hint().0;
        let mut requests = Requests {
            handles: Vec::with_capacity(count),
            postings: Vec::with_capacity(count),
            statuses: Vec::with_capacity(count),
        };
        for (side, (peer, label, buffer)) in sides {
            for at in (0..buffer.len()).step_by(PIECE) {
                let len = PIECE.min(buffer.len() - at) as c_int;
                let (posting, tag) = traffic.post(peer, channel, side, label);
                // SAFETY: the piece lies within its buffer, which the caller keeps alive.
                unsafe {
                    let start = buffer.cast::<c_void>().byte_add(at);
                    let byte = ffi::RSMPI_UINT8_T;
                    let mut handle = zeroed();
                    match side {
                        Side::Send => ffi::MPI_Isend(start, len, byte, peer.0 as c_int, tag, comm, &mut handle),
                        Side::Receive => ffi::MPI_Irecv(start, len, byte, peer.0 as c_int, tag, comm, &mut handle),
                    };
                    requests.handles.push(handle);
                    requests.statuses.push(zeroed());
                }
                requests.postings.push((peer, posting));
            }
        }
        requests
    }

    /// Waits for as long as other ranks take, but fails if they can never answer. MPI may then still use the buffers.
    pub fn wait(&self, requests: &mut Requests) -> Result<()> {
        if self.polls_in_vain(requests, self.is_crowded) { self.wait_longer(requests) } else { Ok(()) }
    }

    fn polls_in_vain(&self, requests: &mut Requests, yields: bool) -> bool {
        for _ in 0..POLLS {
            if requests.poll() {
                return false;
            }
            if yields {
                std::thread::yield_now();
            }
        }
        true
    }

    fn wait_longer(&self, requests: &mut Requests) -> Result<()> {
        let start = Instant::now();
        let mut stall = Stall::default();
        let mut next_inquiry = INQUIRY_INTERVAL;
        loop {
            let waited = start.elapsed();
            if waited >= next_inquiry {
                next_inquiry = waited + INQUIRY_INTERVAL;
                let history = || self.history.get().map(|history| history()).unwrap_or_default();
                stall.inquire(&mut lock(&self.control), &self.traffic.borrow(), &requests.pending(), &history)?;
            }
            if !self.polls_in_vain(requests, self.is_crowded || waited > SPIN) {
                return Ok(());
            }
        }
    }
}

impl Requests {
    /// Lets them advance, and returns whether all have completed.
    fn poll(&mut self) -> bool {
        let Self { handles, statuses, .. } = self;
        let mut is_done = c_int::from(handles.is_empty());
        if is_done == 0 {
            // SAFETY: the requests are live, and each has a status.
            unsafe {
                ffi::MPI_Testall(handles.len() as c_int, handles.as_mut_ptr(), &mut is_done, statuses.as_mut_ptr())
            };
        }
        if is_done != 0 {
            handles.clear();
        }
        is_done != 0
    }

    /// The sender and the length of each piece that has arrived. All must have completed, and MPI must be running.
    fn received(&self) -> impl Iterator<Item = (Rank, usize)> {
        let receives =
            self.postings.iter().zip(&self.statuses).filter(|((_, posting), _)| posting.side == Side::Receive);
        receives.map(|(&(peer, _), status)| {
            let mut len = 0;
            // SAFETY: the status is a receive's, of bytes.
            unsafe { ffi::MPI_Get_count(status, ffi::RSMPI_UINT8_T, &mut len) };
            (peer, len as usize)
        })
    }

    /// Keeps MPI from writing to buffers that an error is about to free.
    pub fn cancel_receives(&mut self) {
        let postings = self.handles.iter_mut().zip(&self.postings);
        for (handle, _) in postings.filter(|(_, (_, posting))| posting.side == Side::Receive) {
            // SAFETY: the request is live or null.
            unsafe {
                if *handle != ffi::RSMPI_REQUEST_NULL {
                    ffi::MPI_Cancel(handle);
                }
            }
        }
    }

    fn pending(&self) -> Vec<(Rank, Posting)> {
        let is_pending = |handle| {
            let mut has_completed = 0;
            // SAFETY: the request is live, and a status is plain data.
            unsafe { ffi::MPI_Request_get_status(handle, &mut has_completed, &mut zeroed()) };
            has_completed == 0
        };
        let postings = self.handles.iter().zip(&self.postings);
        postings.filter(|(handle, _)| is_pending(**handle)).map(|(_, posting)| *posting).collect()
    }
}

/// Messages that travel while elements run.
pub struct MpiTransfer {
    endpoint: Rc<Endpoint>,
    requests: Requests,
    /// The outgoing and the incoming one.
    buffers: (MessageBuffer, MessageBuffer),
}

impl MpiTransfer {
    pub fn start(endpoint: Rc<Endpoint>, mut outgoing: MessageBuffer, mut incoming: MessageBuffer) -> Self {
        // SAFETY: the transfer owns the buffers, and gives them up only when the requests have completed.
        let requests = unsafe { endpoint.post(Channel::Overlapped, located(&mut outgoing), located(&mut incoming)) };
        Self { endpoint, requests, buffers: (outgoing, incoming) }
    }
}

impl Transfer for MpiTransfer {
    fn poll(&mut self) {
        self.requests.poll();
    }

    fn ends_unaided(&mut self) -> bool {
        let start = Instant::now();
        while self.endpoint.polls_in_vain(&mut self.requests, self.endpoint.is_crowded || start.elapsed() > SPIN) {
            if start.elapsed() > PATIENCE {
                return false;
            }
        }
        true
    }

    fn finish(mut self: Box<Self>) -> Result<(MessageBuffer, MessageBuffer)> {
        // A program may finalise MPI before `op_exit`.
        if !is_finalized() {
            self.endpoint.wait(&mut self.requests)?;
            let MessageBuffer { messages, surplus, .. } = &mut self.buffers.1;
            for (peer, len) in self.requests.received() {
                let aggregate = messages.iter().find(|(from, part)| *from == peer && len > part.len());
                surplus.extend(aggregate.map(|(_, part)| (peer, part.end..part.start + len)));
            }
        }
        self.requests.handles.clear();
        Ok(std::mem::take(&mut self.buffers))
    }
}

impl Drop for MpiTransfer {
    /// Only an error drops messages under way, and it must not wait for ranks that may never answer.
    fn drop(&mut self) {
        if !self.requests.handles.is_empty() {
            // MPI may still be using the buffers.
            std::mem::forget(std::mem::take(&mut self.buffers));
        }
    }
}

/// Each of a buffer's messages: its rank, its label, and where it is, on the host or on a device.
fn located(buffer: &mut MessageBuffer) -> impl Iterator<Item = (Rank, u64, *mut [u8])> {
    let (start, capacity, room) = match buffer.on_device.as_ref().map(|memory| memory.span()) {
        Some((address, bytes)) => (std::ptr::with_exposed_provenance_mut(address as usize), bytes, 0),
        None => (buffer.bytes.as_mut_ptr(), buffer.bytes.len(), buffer.room),
    };
    buffer.labelled().map(move |(rank, label, part)| {
        let len = part.len().max(room);
        assert!(part.start + len <= capacity);
        (rank, label, std::ptr::slice_from_raw_parts_mut(start.wrapping_add(part.start), len))
    })
}
