//! The live blocks of the C heap, in a program that reports them through `lop2/heap.h`.
//!
//! This runs inside `malloc` and `free`, so it neither allocates nor locks. Each 8 bytes of memory have a shadow byte.
//! That of a block's start is marked, and with the next few it spells the block's size. That of its end is not zero. No two
//! blocks share any.

use std::hint::black_box;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

const GRANULE: usize = 8;
/// The shadow bytes that are mapped at once. Only their pages that hold a mark take up memory.
const REGION: usize = 32 << 20;
const ADDRESS_SPACE: usize = 1 << 48;
/// How far into its block a pointer may be.
const FARTHEST: usize = 1 << 30;
/// The same, for a pointer that has been searched for in vain before.
const NEAR: usize = 1 << 16;

const IS_START: u8 = 0x80;
const HAS_MORE: u8 = 0x40;
const DIGIT_BITS: u32 = 6;
const DIGIT: u8 = (1 << DIGIT_BITS) - 1;

type Region = [AtomicU8; REGION];

static REGIONS: [AtomicPtr<Region>; ADDRESS_SPACE / GRANULE / REGION] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

fn region(granule: usize) -> Option<&'static Region> {
    // SAFETY: a region is zeroed memory that is never unmapped.
    unsafe { REGIONS.get(granule / REGION)?.load(Acquire).as_ref() }
}

fn shadow(granule: usize) -> Option<&'static AtomicU8> {
    Some(&region(granule)?[granule % REGION])
}

#[cold]
fn new_shadow(granule: usize) -> Option<&'static AtomicU8> {
    let slot = REGIONS.get(granule / REGION)?;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and is given up only if no other thread can have seen it.
    unsafe {
        let region = libc::mmap(std::ptr::null_mut(), REGION, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        if region == libc::MAP_FAILED {
            return None;
        }
        libc::madvise(region, REGION, libc::MADV_NOHUGEPAGE);
        if slot.compare_exchange(std::ptr::null_mut(), region.cast(), AcqRel, Acquire).is_err() {
            libc::munmap(region, REGION);
        }
    }
    shadow(granule)
}

/// Records a new block. If there is no memory for that, the block stays unknown.
pub fn remember(start: usize, bytes: usize) {
    let bytes = bytes.max(1);
    let digits = (bytes.ilog2() / DIGIT_BITS + 1) as usize;
    let mapped_shadow = |granule: usize| shadow(granule).or_else(|| new_shadow(granule));
    let Some(last) = mapped_shadow((start + bytes - 1) / GRANULE) else { return };
    last.store(1, Relaxed);
    for place in (0..digits).rev() {
        let Some(byte) = mapped_shadow(start / GRANULE + place) else { return };
        let digit = (bytes >> (place as u32 * DIGIT_BITS)) as u8 & DIGIT;
        let marks = if place == 0 { IS_START } else { 0 } | if place + 1 < digits { HAS_MORE } else { 0 };
        byte.store(marks | digit, Relaxed);
    }
}

/// Drops a block that is about to be freed, and returns its size if it was known.
pub fn forget(start: usize) -> Option<usize> {
    let block = marked(start / GRANULE)?;
    shadow(start / GRANULE)?.store(0, Relaxed);
    shadow((block.end - 1) / GRANULE)?.store(0, Relaxed);
    Some(block.len())
}

/// The block whose mark is at `granule`.
fn marked(granule: usize) -> Option<Range<usize>> {
    let mut byte = Some(shadow(granule)?.load(Relaxed)).filter(|byte| byte & IS_START != 0)?;
    let mut bytes = usize::from(byte & DIGIT);
    let mut place = 0;
    while byte & HAS_MORE != 0 {
        place += 1;
        byte = shadow(granule + place as usize)?.load(Relaxed);
        bytes |= usize::from(byte & DIGIT).checked_shl(place * DIGIT_BITS)?;
    }
    Some(granule * GRANULE..granule * GRANULE + bytes)
}

/// The nearest block that starts at `address`, or at most `reach` before it.
fn marked_before(address: usize, reach: usize) -> Option<Range<usize>> {
    let first = address.saturating_sub(reach) / GRANULE;
    let last = address / GRANULE;
    let last_mark = |base: usize| {
        let from = first.max(base);
        let bytes = &region(base)?[from - base..=(last - base).min(REGION - 1)];
        Some(from + bytes.iter().rposition(|byte| byte.load(Relaxed) & IS_START != 0)?)
    };
    (first / REGION..=last / REGION).rev().find_map(|number| last_mark(number * REGION)).and_then(marked)
}

/// Whether all of the process's calls of `malloc` and `free` are reported. Those of a plug-in's host are not.
pub fn is_watched() -> bool {
    static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: the block is freed once, and never used.
        unsafe {
            let block = black_box(libc::malloc(1));
            let is_marked = marked(block.addr() / GRANULE).is_some();
            libc::free(block);
            is_marked
        }
    });
    *IS_WATCHED
}

/// The block that starts at `address`.
pub fn starting_at(address: usize) -> Option<Range<usize>> {
    holding(address, 0)
}

/// Whether a block may end at `address`. Another starts there only with an allocator that leaves no gaps.
pub fn may_end_at(address: usize) -> bool {
    shadow(address.wrapping_sub(1) / GRANULE).is_some_and(|byte| byte.load(Relaxed) != 0)
}

/// The block that holds `address`, if it starts at most `reach` before that.
fn holding(address: usize, reach: usize) -> Option<Range<usize>> {
    is_watched().then(|| marked_before(address, reach))?.filter(|block| block.contains(&address))
}

/// The block that holds `address`. A search in vain is long, so it is not repeated.
pub fn search(address: usize) -> Option<Range<usize>> {
    static MISSES: [AtomicUsize; 61] = [const { AtomicUsize::new(0) }; _];
    let miss = &MISSES[address % MISSES.len()];
    let has_missed = miss.load(Relaxed) == address;
    let block = holding(address, if has_missed { NEAR } else { FARTHEST });
    if block.is_none() {
        miss.store(address, Relaxed);
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_of_any_size_are_found_until_they_are_freed() {
        // No block need exist there. The second one's size is spelled across two regions.
        let boundary = 1000 * REGION * GRANULE;
        for (start, bytes) in [(boundary + 64, 1), (boundary - 8, 70_001), (boundary + 64, 63), (boundary, 64)] {
            remember(start, bytes);
            assert_eq!(marked_before(start + bytes - 1, bytes), Some(start..start + bytes));
            assert_eq!(marked_before(start - 1, 4096), None);
            assert!(may_end_at(start + bytes) && !may_end_at(start));
            assert_eq!(forget(start), Some(bytes));
            assert_eq!(marked_before(start + bytes - 1, bytes), None);
        }
    }
}
