//! Messages that travel while the caller goes on working.

use std::ops::Range;

use crate::base::{Rank, Result};

/// Messages to or from several ranks, in one buffer.
#[derive(Default)]
pub struct MessageBuffer {
    /// All the messages.
    pub bytes: Vec<u8>,
    /// Each message's rank and its part of `bytes`.
    pub messages: Vec<(Rank, Range<usize>)>,
    /// For each message, a fingerprint of its layout. Sender and receiver must give it the same.
    pub labels: Vec<u64>,
    /// A part of every label, which tells when the messages were sent.
    pub stamp: u64,
    /// Where the messages are instead, for a communicator that takes device memory.
    pub on_device: Option<Box<dyn DeviceMemory>>,
}

impl MessageBuffer {
    /// Each message's rank, its whole label, and its part of the buffer.
    pub(super) fn labelled(&self) -> impl Iterator<Item = (Rank, u64, Range<usize>)> {
        assert_eq!(self.messages.len(), self.labels.len());
        self.messages.iter().zip(&self.labels).map(|((rank, part), label)| (*rank, label ^ self.stamp, part.clone()))
    }
}

/// A device's buffer, which lasts as long as this value.
pub trait DeviceMemory {
    /// Its address and size.
    fn span(&self) -> (u64, usize);
}

/// Messages under way. It owns their buffers, since it outlives the call that started it.
pub trait Transfer {
    /// Lets the messages advance, without waiting.
    fn poll(&mut self);
    /// Waits for the messages, and returns the outgoing and the incoming buffer. It fails if any has another label.
    fn finish(self: Box<Self>) -> Result<(MessageBuffer, MessageBuffer)>;
}
