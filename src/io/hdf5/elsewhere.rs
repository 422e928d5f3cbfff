//! Datasets that are, or whose values are, in other files. HDF5 reads zeros for what those lack, so their sizes must back
//! the shape.

use std::ffi::{CString, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::library::{DEFAULT, Object, read_name};
use crate::base::Result;

/// The bytes in the raw files of an external dataset, given its creation properties. `None` if we cannot tell.
pub fn external_bytes(properties: &Object<'_>, files: c_uint) -> Result<Option<u64>> {
    let Object { hdf5, id } = *properties;
    let mut total = 0u64;
    for file in 0..files {
        let mut offset = 0;
        let mut most = 0;
        // SAFETY: the buffer has `len` bytes, and the numbers are valid for writing.
        let name = read_name(|buffer, len| unsafe {
            hdf5.check((hdf5.api.H5Pget_external)(id, file, len, buffer, &mut offset, &mut most))
        })?;
        total = total.saturating_add(size_of_file(&name).saturating_sub(offset as u64).min(most));
    }
    Ok(std::env::var_os("HDF5_EXTFILE_PREFIX").is_none().then_some(total))
}

/// The bytes in the files that a virtual dataset of `file` draws on: 0 if any is missing, and `None` if we cannot tell.
pub fn virtual_bytes(properties: &Object<'_>, file: &Object<'_>) -> Result<Option<u64>> {
    let Object { hdf5, id } = properties;
    let mut sources = 0;
    // SAFETY: the count is valid for writing.
    hdf5.check(unsafe { (hdf5.api.H5Pget_virtual_count)(*id, &mut sources) })?;
    let own = file.file_name()?;
    let mut sizes = Vec::new();
    for source in 0..sources {
        let name = read_name(|buffer, len| {
            // SAFETY: the buffer has `len` bytes.
            hdf5.check(unsafe { (hdf5.api.H5Pget_virtual_filename)(*id, source, buffer, len) } as i64)
        })?;
        if name.as_os_str().as_bytes().contains(&b'%') {
            // That is a pattern for any number of files.
            return Ok(None);
        }
        // HDF5 looks in each of these places. The name "." stands for the file itself.
        let bare = name.file_name().map_or(own.as_path(), Path::new);
        let places = [name.clone(), bare.to_owned(), own.with_file_name(&name), own.with_file_name(bare)];
        sizes.push(places.iter().map(|place| size_of_file(place)).fold(0, u64::max));
    }
    let total = if sizes.contains(&0) { 0 } else { sizes.into_iter().fold(0, u64::saturating_add) };
    Ok(std::env::var_os("HDF5_VDS_PREFIX").is_none().then_some(total))
}

/// If the path `name` leads out of `file` through external links: the file where it ends, and its path within that.
pub fn end_of_links(file: &Object<'_>, name: &str) -> Option<(PathBuf, String)> {
    let hdf5 = file.hdf5;
    let open = |end: usize| {
        let start = CString::new(&name[..end]).ok()?;
        // SAFETY: the name is a string, and HDF5 checks the identifier.
        let object = hdf5.own(unsafe { (hdf5.api.H5Oopen)(file.id, start.as_ptr(), DEFAULT) }).ok()?;
        Some((object, &name[end..]))
    };
    let ends = name.match_indices('/').map(|(end, _)| end).chain([name.len()]);
    let (deepest, rest) = ends.rev().find_map(open)?;
    let home = deepest.file_name().ok().filter(|home| file.file_name().is_ok_and(|own| own != *home))?;
    // SAFETY: the buffer has `len` bytes.
    let path =
        read_name(|buffer, len| hdf5.check(unsafe { (hdf5.api.H5Iget_name)(deepest.id, buffer, len) } as i64)).ok()?;
    Some((home, format!("{}{rest}", path.to_str()?.trim_end_matches('/'))))
}

fn size_of_file(path: &Path) -> u64 {
    path.metadata().ok().filter(|found| found.is_file()).map_or(0, |found| found.len())
}
