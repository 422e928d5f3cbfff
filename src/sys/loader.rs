//! What the dynamic loader knows of the program and its libraries.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

/// The address of a function that the program or one of its libraries defines.
pub fn loaded_function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is terminated, and a look-up has no other effect.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|address| !address.is_null())
}

/// The same function, ready to be called.
///
/// # Safety
/// `F` is the type of a pointer to it.
pub unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the caller vouches for the type.
    loaded_function(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// The name of the file that the code or variable at `address` was loaded from.
pub(crate) fn file_of(address: *mut c_void) -> Option<String> {
    // SAFETY: `dladdr` takes any address, and on success gives a string that lasts while the library is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned())
    }
}

/// A loaded part of an executable or a library.
pub(super) struct Segment {
    pub memory: Range<usize>,
    /// What the loader has added to the file's addresses.
    pub bias: usize,
    pub is_executables: bool,
}

/// Where so many bytes at a file's `address` are in memory.
pub(super) fn placed(bias: usize, address: u64, bytes: u64) -> Range<usize> {
    let start = bias.wrapping_add(address as usize);
    start..start.saturating_add(bytes as usize)
}

/// The readable segment that has `address`.
pub(super) fn segment_holding(address: usize) -> Option<Segment> {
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
