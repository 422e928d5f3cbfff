//! A table that grows in blocks.

use std::ops::Deref;

use bytemuck::Pod;
use lop2::sys::huge;

/// Unlike a vector, it grows by zeros without touching their memory, so that threads can be the first to.
#[derive(Default)]
pub struct LazyVec<T> {
    storage: Vec<T>,
    len: usize,
}

impl<T: Pod> LazyVec<T> {
    #[inline]
    pub fn expect(&mut self, more: usize) {
        if self.storage.len() - self.len < more {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let mut storage = huge::zeros(self.len + more.max(self.len));
        storage[..self.len].copy_from_slice(self);
        self.storage = storage;
    }

    /// Adds `more` zeros.
    #[inline]
    pub fn add(&mut self, more: usize) -> &mut [T] {
        self.expect(more);
        self.len += more;
        &mut self.storage[self.len - more..self.len]
    }

    pub fn into_vec(mut self) -> Vec<T> {
        self.storage.truncate(self.len);
        self.storage
    }
}

impl<T> Deref for LazyVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.storage[..self.len]
    }
}

impl<T> From<Vec<T>> for LazyVec<T> {
    fn from(storage: Vec<T>) -> Self {
        Self { len: storage.len(), storage }
    }
}
