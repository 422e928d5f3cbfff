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
    /// Each incoming message has so many bytes to itself, in case it starts an [aggregate](super::aggregates).
    pub room: usize,
    /// What has arrived behind those that did.
    pub surplus: Vec<(Rank, Range<usize>)>,
    /// Where the messages are instead, for a communicator that takes device memory.
    pub on_device: Option<Box<dyn DeviceMemory>>,
}

impl MessageBuffer {
    /// Leaves it without messages, but keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.messages.clear();
        self.labels.clear();
        self.surplus.clear();
        self.stamp = 0;
    }

    /// Gives the messages from the `first` on a stamp of their own, in a buffer that has none.
    pub(crate) fn stamp_from(&mut self, first: usize, stamp: u64) {
        for label in &mut self.labels[first..] {
            *label ^= stamp;
        }
    }

    /// Where the last message ends.
    pub(crate) fn end(&self) -> usize {
        self.messages.last().map_or(0, |(_, part)| part.end)
    }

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
    /// Waits for the messages, and returns `true`; or gives up, if a peer may be waiting in a reduction for this rank.
    fn ends_unaided(&mut self) -> bool;
    /// Waits for the messages, and returns the outgoing and the incoming buffer. It fails if any has another label.
    fn finish(self: Box<Self>) -> Result<(MessageBuffer, MessageBuffer)>;
}
