//! Freed buffers that are kept for the next temporary dats. A new one costs page faults on the host, and on a GPU a wait.

use std::collections::VecDeque;

/// More buffers, or more sizes, than any one step of a solver frees.
const MOST: usize = 256;
/// A step may use dats of several sizes in turn, so the list may take this many times what is ever in use at once.
const BYTES_OVER_PEAK: usize = 4;

/// Keeps only buffers of a size that has been asked for again after one was freed. So a program that frees a dat for good
/// gets its memory back.
pub struct FreeList<T> {
    /// With their sizes, oldest first.
    buffers: VecDeque<(usize, T)>,
    /// The sizes that were freed last, and whether each has been asked for since.
    sizes: VecDeque<(usize, bool)>,
    /// The bytes in use, of such sizes, and the most that those have been.
    in_use: usize,
    peak: usize,
}

impl<T> Default for FreeList<T> {
    fn default() -> Self {
        Self { buffers: VecDeque::new(), sizes: VecDeque::new(), in_use: 0, peak: 0 }
    }
}

impl<T> FreeList<T> {
    /// The buffer of this size that was freed last, and so is likeliest to be in a cache.
    pub fn take(&mut self, bytes: usize) -> Option<T> {
        let (_, recurs) = self.sizes.iter_mut().find(|(size, _)| *size == bytes)?;
        *recurs = true;
        self.in_use += bytes;
        self.peak = self.peak.max(self.in_use);
        let place = self.buffers.iter().rposition(|(size, _)| *size == bytes)?;
        self.buffers.remove(place).map(|(_, buffer)| buffer)
    }

    /// Keeps a freed buffer, or drops it.
    pub fn give(&mut self, bytes: usize, buffer: T) {
        match self.sizes.iter().find(|(size, _)| *size == bytes) {
            Some((_, true)) => {
                self.in_use = self.in_use.saturating_sub(bytes);
                self.buffers.push_back((bytes, buffer));
            }
            Some((_, false)) => {}
            None => self.sizes.push_back((bytes, false)),
        }
        if self.sizes.len() > MOST {
            self.sizes.pop_front();
        }
        while self.buffers.len() > MOST || self.bytes() > BYTES_OVER_PEAK * self.peak {
            self.buffers.pop_front();
        }
    }

    /// Drops all buffers, to free memory for another.
    pub fn clear(&mut self) {
        self.buffers.clear();
    }

    fn bytes(&self) -> usize {
        self.buffers.iter().map(|(bytes, _)| bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many buffers must be made for dats of these sizes, each of which is freed before the next.
    fn misses(list: &mut FreeList<()>, sizes: impl IntoIterator<Item = usize>) -> usize {
        let is_missed = |&bytes: &usize| {
            let spare = list.take(bytes);
            list.give(bytes, ());
            spare.is_none()
        };
        sizes.into_iter().filter(is_missed).count()
    }

    #[test]
    fn a_step_that_repeats_needs_no_new_buffer_after_its_second_time() {
        let mut list = FreeList::default();
        let step = [800, 100, 300, 800];
        misses(&mut list, step);
        misses(&mut list, step);
        assert_eq!(misses(&mut list, step.repeat(5)), 0);
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut list = FreeList::default();
        misses(&mut list, 1..1000);
        assert_eq!(list.bytes(), 0, "no size has come twice");
        misses(&mut list, (1000..2000).flat_map(|bytes| [bytes; 2]));
        assert!(list.bytes() <= BYTES_OVER_PEAK * 2000 && list.sizes.len() <= MOST);
    }
}
