//! Datasets whose values are in other files. HDF5 reads zeros for what those lack, so their sizes must back the shape.

use std::ffi::{OsStr, c_char, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::library::Object;
use crate::base::Result;

/// The bytes in the raw files of an external dataset, given its creation properties. `None` if we cannot tell.
pub fn external_bytes(properties: &Object<'_>, files: c_uint) -> Result<Option<u64>> {
    let Object { hdf5, id } = *properties;
    let mut total = 0u64;
    for file in 0..files {
        let (mut offset, mut most) = (0, 0);
        // SAFETY: the name has room for `len` bytes, and the numbers are valid for writing.
        let name = read_name(|room, len| unsafe {
            hdf5.check((hdf5.api.H5Pget_external)(id, file, len, room, &mut offset, &mut most))
        })?;
        total = total.saturating_add(size_of_file(&name).saturating_sub(offset as u64).min(most));
    }
    Ok(std::env::var_os("HDF5_EXTFILE_PREFIX").is_none().then_some(total))
}

/// The bytes in the files that a virtual dataset of `file` draws on. `None` if we cannot tell.
pub fn virtual_bytes(properties: &Object<'_>, file: &Object<'_>) -> Result<Option<u64>> {
    let (Object { hdf5, id }, mut sources) = (properties, 0);
    // SAFETY: the count is valid for writing.
    hdf5.check(unsafe { (hdf5.api.H5Pget_virtual_count)(*id, &mut sources) })?;
    let own = file_name(file)?;
    let mut total = 0u64;
    for source in 0..sources {
        let name = read_name(|room, len| {
            // SAFETY: the name has room for `len` bytes.
            hdf5.check(unsafe { (hdf5.api.H5Pget_virtual_filename)(*id, source, room, len) } as i64)
        })?;
        if name.as_os_str().as_bytes().contains(&b'%') {
            // That is a pattern for any number of files.
            return Ok(None);
        }
        // HDF5 looks in each of these places. The name "." stands for the file itself.
        let bare = name.file_name().map_or(own.as_path(), Path::new);
        let places = [name.clone(), bare.to_owned(), own.with_file_name(&name), own.with_file_name(bare)];
        total = total.saturating_add(places.iter().map(|place| size_of_file(place)).fold(0, u64::max));
    }
    Ok(std::env::var_os("HDF5_VDS_PREFIX").is_none().then_some(total))
}

/// The name of the file that an object is in.
pub fn file_name(&Object { hdf5, id }: &Object<'_>) -> Result<PathBuf> {
    // SAFETY: the name has room for `len` bytes.
    read_name(|room, len| hdf5.check(unsafe { (hdf5.api.H5Fget_name)(id, room, len) } as i64))
}

fn read_name<T>(fill: impl FnOnce(*mut c_char, usize) -> Result<T>) -> Result<PathBuf> {
    let mut room = [0u8; libc::PATH_MAX as usize];
    fill(room.as_mut_ptr().cast(), room.len())?;
    Ok(OsStr::from_bytes(room.split(|&byte| byte == 0).next().unwrap_or_default()).into())
}

fn size_of_file(path: &Path) -> u64 {
    path.metadata().ok().filter(|found| found.is_file()).map_or(0, |found| found.len())
}
