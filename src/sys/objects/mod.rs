//! Finds the object that one of the program's pointers leads into, which bounds all that can be read through it.

pub mod heap;

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use elf::ElfStream;
use elf::endian::NativeEndian;

use super::loader::{Segment, placed, segment_holding};

/// How far a pointer may lie before its array. Programs that count from 1 keep one that is a value short of it.
const MOST_LEAD: usize = 64;

/// Readable memory that has all of the object at `address`.
pub fn holding(address: usize) -> Option<Range<usize>> {
    heap::starting_at(address)
        .or_else(|| static_holding(address))
        .or_else(|| stack_holding(address))
        .or_else(|| heap::search(address))
}

/// Readable memory that has all of the array of such values which `pointer` belongs to.
///
/// Nothing tells a pointer to one object from a pointer just past the one before, or just short of the next. So where
/// those are that near, they are included.
pub fn reachable_from(pointer: usize, value_bytes: usize) -> Option<Range<usize>> {
    let own = holding(pointer);
    let neighbour = |address: usize| match &own {
        Some(own) if own.contains(&address) => None,
        // This saves a search through the block before, which may be large.
        _ if address < pointer && heap::starting_at(pointer).is_some() && !heap::may_end_at(pointer) => None,
        _ => holding(address),
    };
    let neighbours = [pointer.checked_sub(1)?, pointer.checked_add(value_bytes.min(MOST_LEAD))?].map(neighbour);
    neighbours.into_iter().chain([own]).flatten().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// All the frames of this thread's callers, if `address` is in one.
pub fn stack_holding(address: usize) -> Option<Range<usize>> {
    thread_local! {
        static STACK: Option<Range<usize>> = this_threads_stack();
    }
    let here = (&raw const address).addr();
    let stack = STACK.with(Clone::clone).filter(|stack| stack.contains(&here))?;
    Some(here..stack.end).filter(|frames| frames.contains(&address))
}

fn this_threads_stack() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let mut start = std::ptr::null_mut();
    let mut bytes = 0;
    // SAFETY: the attributes are read and destroyed only if the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(start.addr()..start.addr() + bytes)
}

/// The static variable at `address`. Where no symbol names one, it is all that lies between those that do.
fn static_holding(address: usize) -> Option<Range<usize>> {
    static VARIABLES: OnceLock<Vec<Range<usize>>> = OnceLock::new();
    let segment = segment_holding(address)?;
    if !segment.is_executables {
        return Some(segment.memory);
    }
    let variables = VARIABLES.get_or_init(|| variables(&segment).unwrap_or_default());
    let (before, after) = variables.split_at(variables.partition_point(|variable| variable.end <= address));
    let found = match after.first() {
        Some(variable) if variable.contains(&address) => variable.clone(),
        next => before.last().map_or(0, |last| last.end)..next.map_or(usize::MAX, |next| next.start),
    };
    Some(found.start.max(segment.memory.start)..found.end.min(segment.memory.end))
}

/// The executable's variables in order, with any that overlap as one. `loaded` is one of its segments.
fn variables(loaded: &Segment) -> Option<Vec<Range<usize>>> {
    let mut file = ElfStream::<NativeEndian, _>::open_stream(File::open("/proc/self/exe").ok()?).ok()?;
    // The file is another if the program was started through its loader.
    file.segments().iter().find(|it| placed(loaded.bias, it.p_vaddr, it.p_memsz) == loaded.memory)?;
    let (symbols, _names) = file.symbol_table().ok()??;
    let objects = symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_OBJECT && symbol.st_size > 0);
    let mut variables: Vec<_> = objects.map(|symbol| placed(loaded.bias, symbol.st_value, symbol.st_size)).collect();
    variables.sort_unstable_by_key(|variable| variable.start);
    variables.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    Some(variables)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn range_of<T>(values: &[T]) -> Range<usize> {
        values.as_ptr().addr()..values.as_ptr_range().end.addr()
    }

    #[test]
    fn a_static_array_is_found_from_any_of_its_values() {
        static TABLE: [u64; 300] = [7; 300];
        let table = range_of(black_box(&TABLE));
        assert_eq!(holding(table.start + 800), Some(table.clone()));
        for pointer in [table.start - 8, table.start, table.end] {
            let found = reachable_from(pointer, 8).unwrap();
            assert!(found.start <= table.start && table.end <= found.end, "{found:?} lacks some of {table:?}");
        }
    }

    #[test]
    fn a_callers_array_is_found() {
        let values = [1.0; 40];
        let table = range_of(black_box(&values));
        let found = black_box(holding as fn(usize) -> Option<Range<usize>>)(table.start + 16).unwrap();
        assert!(found.start <= table.start && table.end <= found.end);
    }

    #[test]
    fn a_mapping_is_not_found() {
        let mapping = memmap2::MmapMut::map_anon(1 << 16).unwrap();
        assert_eq!(reachable_from(mapping.as_ptr().addr() + 4096, 8), None);
    }
}
