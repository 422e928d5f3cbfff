//! A table that grows in blocks.

use std::ops::Deref;

use bytemuck::Pod;
use lop2::sys::huge;

/// Unlike a vector, it grows by zeros without touching their memory, so that threads can be the first to.
#[derive(Default)]
pub struct Pile<T> {
    room: Vec<T>,
    len: usize,
}

impl<T: Pod> Pile<T> {
    /// Makes room for `more` values.
    #[inline]
    pub fn expect(&mut self, more: usize) {
        if self.room.len() - self.len < more {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let mut room = huge::zeros(self.len + more.max(self.len));
        room[..self.len].copy_from_slice(self);
        self.room = room;
    }

    /// Adds `more` zeros.
    #[inline]
    pub fn add(&mut self, more: usize) -> &mut [T] {
        self.expect(more);
        self.len += more;
        &mut self.room[self.len - more..self.len]
    }

    pub fn into_vec(mut self) -> Vec<T> {
        self.room.truncate(self.len);
        self.room
    }
}

impl<T> Deref for Pile<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.room[..self.len]
    }
}

impl<T> From<Vec<T>> for Pile<T> {
    fn from(room: Vec<T>) -> Self {
        Self { len: room.len(), room }
    }
}
