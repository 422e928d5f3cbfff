//! The static variables of the program and its libraries.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

use elf::ElfStream;
use elf::endian::NativeEndian;

/// A loaded part of an executable or a library.
struct Segment {
    memory: Range<usize>,
    /// What the loader has added to the file's addresses.
    bias: usize,
    is_executables: bool,
}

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

fn placed(bias: usize, address: u64, bytes: u64) -> Range<usize> {
    let start = bias.wrapping_add(address as usize);
    start..start.saturating_add(bytes as usize)
}

fn segment_holding(address: usize) -> Option<Segment> {
    struct Search {
        address: usize,
        /// The loader names the executable first.
        is_first: bool,
        found: Option<Segment>,
    }
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object and its segments, and `search` is the caller's variable.
        let (object, search) = unsafe { (&*object, &mut *search.cast::<Search>()) };
        // SAFETY: as above.
        let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let bias = object.dlpi_addr as usize;
        let is_executables = std::mem::take(&mut search.is_first);
        let readable = headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0);
        let memory = readable.map(|it| placed(bias, it.p_vaddr, it.p_memsz)).find(|it| it.contains(&search.address));
        search.found = memory.map(|memory| Segment { memory, bias, is_executables });
        search.found.is_some().into()
    }
    let mut search = Search { address, is_first: true, found: None };
    // SAFETY: the callback gets the variable that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}
