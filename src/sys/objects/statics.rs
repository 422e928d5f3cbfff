//! The static variables of the program and its libraries.

use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

use elf::ElfStream;
use elf::endian::NativeEndian;

use crate::sys::loader::{Segment, placed, segment_holding};

/// The variable at `address`. Where no symbol names one, it is all that lies between those that do.
pub fn holding(address: usize) -> Option<Range<usize>> {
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
