//! Getting a dat's values back. All these calls are collective, and use the order that the program declared.

use std::ffi::{c_char, c_int};

use crate::abi::types::op_dat;
use crate::abi::{Text, output, with_shared_dat};
use crate::base::{DatId, Result, ensure};
use crate::io::{self, DumpFormat};
use crate::mesh::{Mesh, layout};
use crate::store::{Store, fetch};

/// Collective. Copies the elements that this rank declared to `usr_ptr`, wherever they are now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_fetch_data_char(dat: op_dat, usr_ptr: *mut c_char) {
    // SAFETY: the program passes space for what it declared.
    with_shared_dat("op_fetch_data", dat, |library, dat| unsafe {
        fetch(&mut library.runtime.store, dat, Destination::unknown(usr_ptr))
    });
}

/// Collective. Copies the global elements `low` to `high`, inclusive, to `usr_ptr` on every rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_fetch_data_idx_char(dat: op_dat, usr_ptr: *mut c_char, low: c_int, high: c_int) {
    // SAFETY: the program passes space for the range.
    with_shared_dat("op_fetch_data_idx", dat, |library, dat| unsafe {
        fetch_range(&mut library.runtime.store, dat, [low, high, 0], Destination::unknown(usr_ptr))
    });
}

/// An array of the program's to fetch into.
#[derive(Clone, Copy)]
pub struct Destination {
    pub start: *mut c_char,
    pub bytes: usize,
}

impl Destination {
    /// One that is taken to be long enough.
    pub fn unknown(start: *mut c_char) -> Self {
        Self { start, bytes: usize::MAX }
    }

    /// Its first `bytes`, for the values of `dat`.
    ///
    /// # Safety
    /// The array has its size, or else `bytes`, for `'a`.
    unsafe fn take<'a>(self, mesh: &Mesh, dat: DatId, bytes: usize) -> Result<&'a mut [u8]> {
        let checked = || {
            ensure!(bytes <= self.bytes, "{bytes} bytes are to be fetched, but the array has {}", self.bytes);
            // SAFETY: the caller vouches for the array.
            unsafe { output(self.start, bytes) }
        };
        checked().map_err(|error| mesh[dat].blame(error))
    }
}

/// # Safety
/// `destination` has its size, or else that of the rows that this rank declared.
pub unsafe fn fetch(store: &mut Store, dat: DatId, destination: Destination) -> Result<()> {
    let bytes = fetch::bytes(&store.mesh, dat);
    let mesh = &store.mesh;
    // Under `OP_NO_REALLOC`, programs fetch a dat into itself.
    let into_itself = destination.start.cast() == mesh.buffer(dat).as_ptr();
    let mut copy = into_itself.then(|| mesh[dat].allocate(mesh[mesh[dat].set].declared)).transpose()?;
    if let Some(copy) = &mut copy {
        fetch::dat(store, dat, copy.values_mut())?;
    }
    // SAFETY: the caller vouches for the array. If that is the dat's own, the dat is no longer borrowed.
    let out = unsafe { destination.take(&store.mesh, dat, bytes) }?;
    match copy {
        Some(copy) => out.copy_from_slice(copy.values()),
        None => fetch::dat(store, dat, out)?,
    }
    Ok(())
}

/// Fetches the elements `low` to `high`, which are numbered from `base`.
///
/// # Safety
/// `destination` has its size, or else that of the range.
pub unsafe fn fetch_range(
    store: &mut Store,
    dat: DatId,
    [low, high, base]: [c_int; 3],
    destination: Destination,
) -> Result<()> {
    let rows = fetch::checked_range(store, dat, low.into(), high.into(), base.into())?;
    let bytes = layout::extent((rows.end - rows.start) as usize, store.mesh[dat].shape.row_bytes());
    // SAFETY: the caller vouches for the array.
    let out = unsafe { destination.take(&store.mesh, dat, bytes) }?;
    fetch::range(store, dat, rows, out)
}

fn dump(call: &str, dat: op_dat, file_name: Text<'_>, format: DumpFormat) {
    with_shared_dat(call, dat, |library, dat| io::dump(&mut library.runtime.store, dat, file_name.to_path()?, format));
}

/// Collective. Writes a dat as text: a line "rows dim", then a line for each element.
#[unsafe(no_mangle)]
pub extern "C" fn op_print_dat_to_txtfile(dat: op_dat, file_name: Text<'_>) {
    dump("op_print_dat_to_txtfile", dat, file_name, DumpFormat::Text);
}

/// Collective. Writes a dat in binary: rows and dim as 32-bit integers, then the rows.
#[unsafe(no_mangle)]
pub extern "C" fn op_print_dat_to_binfile(dat: op_dat, file_name: Text<'_>) {
    dump("op_print_dat_to_binfile", dat, file_name, DumpFormat::Binary);
}
