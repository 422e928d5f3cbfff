//! Waiting for messages, and checking that they are those that this rank expects.

use std::ffi::{CStr, c_int};
use std::mem::zeroed;

use mpi_sys as mpi;

use super::{PIECE, is_finalized};
use crate::base::{Result, bail};
use crate::comm::{Mailbag, Transfer, unexpected_message};

const SUCCESS: c_int = 0;
/// MPI promises only this many tags.
const TAGS: u64 = 1 << 15;

/// The tag that carries a message's label. Only the label 0 gets the tag 0.
pub fn tag_of(label: u64) -> c_int {
    if label == 0 { 0 } else { (label % (TAGS - 1) + 1) as c_int }
}

/// Fails with MPI's own words, unless `code` says that a call succeeded.
pub fn check(code: c_int) -> Result<()> {
    if code == SUCCESS {
        return Ok(());
    }
    // SAFETY: the code is MPI's, and the buffer has the size that MPI needs.
    let words = unsafe {
        let (mut class, mut text) = (0, vec![0; mpi::MPI_MAX_ERROR_STRING as usize + 1]);
        mpi::MPI_Error_class(code, &mut class);
        mpi::MPI_Error_string(class, text.as_mut_ptr(), &mut 0);
        CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned()
    };
    bail!("another rank's message does not fit (MPI says {:?})", words.trim())
}

/// Requests under way.
pub struct Requests {
    handles: Vec<mpi::MPI_Request>,
    /// How each has ended, once all have.
    statuses: Vec<mpi::MPI_Status>,
    outcome: Option<c_int>,
}

impl Requests {
    pub fn new(handles: Vec<mpi::MPI_Request>) -> Self {
        // SAFETY: a status is plain data.
        Self { statuses: vec![unsafe { zeroed() }; handles.len()], outcome: None, handles }
    }

    fn poll(&mut self) {
        if self.outcome.is_none() {
            let (count, mut done) = (self.handles.len() as c_int, 0);
            // SAFETY: the requests are live, and each has a status.
            let code =
                unsafe { mpi::MPI_Testall(count, self.handles.as_mut_ptr(), &mut done, self.statuses.as_mut_ptr()) };
            self.outcome = (done != 0 || code != SUCCESS).then_some(code);
        }
    }

    /// Some MPIs spin while they wait, which on a `crowded` machine keeps the CPU from the very rank that they wait for.
    pub fn wait(&mut self, crowded: bool) -> Result<()> {
        if self.outcome.is_none() && (self.handles.is_empty() || is_finalized()) {
            self.statuses.clear();
            return Ok(());
        }
        while crowded && self.outcome.is_none() {
            self.poll();
            self.outcome.is_none().then(std::thread::yield_now);
        }
        let (count, handles) = (self.handles.len() as c_int, self.handles.as_mut_ptr());
        // SAFETY: the requests are live, each has a status, and MPI is running.
        let wait = || unsafe { mpi::MPI_Waitall(count, handles, self.statuses.as_mut_ptr()) };
        let code = *self.outcome.get_or_insert_with(wait);
        if code != SUCCESS {
            self.statuses.iter().try_for_each(|status| check(status.MPI_ERROR))?;
        }
        check(code)
    }
}

/// Its receives take any tag, so that a message with the wrong label arrives and is seen, instead of being waited for.
pub struct MpiTransfer {
    pub requests: Requests,
    pub outgoing: Mailbag,
    pub incoming: Mailbag,
    pub crowded: bool,
}

impl Transfer for MpiTransfer {
    fn poll(&mut self) {
        self.requests.poll();
    }

    fn finish(mut self: Box<Self>) -> Result<(Mailbag, Mailbag)> {
        if let Err(error) = self.requests.wait(self.crowded) {
            // MPI may still be using the bags.
            std::mem::forget(self);
            return Err(error);
        }
        // The receives come first, one for each piece of each message.
        let mut statuses = self.requests.statuses.iter();
        for ((from, part), &label) in self.incoming.parcels.iter().zip(&self.incoming.labels) {
            if statuses.by_ref().take(part.len().div_ceil(PIECE)).any(|status| status.MPI_TAG != tag_of(label)) {
                return Err(unexpected_message(*from));
            }
        }
        Ok((std::mem::take(&mut self.outgoing), std::mem::take(&mut self.incoming)))
    }
}

impl Drop for MpiTransfer {
    fn drop(&mut self) {
        // Nobody wants these messages any more.
        _ = self.requests.wait(self.crowded);
    }
}
