//! What a file holds, for tools that are not told.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use super::STATUS;
use super::file::{File, c_string};
use super::input::Input;
use super::library::{DEFAULT, Hdf5, Object, hid_t};
use super::values::Kind;
use crate::base::{Result, ensure};

/// Links can make a cycle of groups.
const DEEPEST: usize = 16;
const MOST_LINKS: usize = 1 << 16;

/// Something in a file that is not a group.
pub struct Entry {
    /// Its path within the file.
    pub name: String,
    /// What it holds, or why that is no table of numbers.
    pub contents: Result<Contents>,
}

/// What a dataset of numbers says of itself.
pub struct Contents {
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// The length of the first.
    pub rows: u64,
    /// The values in a row.
    pub columns: u64,
    /// The kind of its values.
    pub kind: Kind,
    /// Its attribute `size`, which a map or dat has if OP2 wrote it.
    pub size: Option<u64>,
    /// Its attribute `dim`, which a constant has too.
    pub dim: Option<u64>,
    /// Whether writing to it would change another file or dataset.
    pub is_elsewhere: bool,
}

/// All that a file holds, in the order of the names.
pub fn catalogue(path: &Path) -> Result<Vec<Entry>> {
    let list = || {
        let hdf5 = Hdf5::load()?;
        let file = Input::new(&hdf5, path)?.open(&hdf5, path)?;
        let mut entries = Vec::new();
        let mut groups = vec![String::new()];
        let mut links = 0;
        while let Some(group) = groups.pop() {
            for name in members(file.object(), &group)? {
                links += 1;
                let is_bounded = links <= MOST_LINKS && name.matches('/').count() <= DEEPEST;
                ensure!(is_bounded, "its groups are too many or too deep, at {name:?}");
                match open_group(file.object(), &name) {
                    Ok(_) => groups.push(name + "/"),
                    Err(_) => entries.push(Entry { contents: contents(&file, &name), name }),
                }
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    };
    list().map_err(|error: crate::base::Error| error.within(format_args!("{path:?}")).with_status(STATUS))
}

fn contents(file: &File<'_>, name: &str) -> Result<Contents> {
    let dataset = file.known_dataset(name)?;
    let header = dataset.header()?.checked()?;
    let is_elsewhere = header.is_elsewhere || dataset.is_outside(file.object())?;
    let [size, dim] = [c"size", c"dim"].map(|name| dataset.count(name));
    let rows = header.rows();
    let columns = header.columns();
    Ok(Contents { shape: header.shape, rows, columns, kind: header.kind, size, dim, is_elsewhere })
}

fn open_group<'h>(file: &Object<'h>, name: &str) -> Result<Object<'h>> {
    // SAFETY: the name is a string, and HDF5 checks the identifier.
    file.hdf5.own(unsafe { (file.hdf5.api.H5Gopen2)(file.id, c_string(name)?.as_ptr(), DEFAULT) })
}

/// The paths of the links in a group, whose own path is empty or ends in `/`.
fn members(file: &Object<'_>, path: &str) -> Result<Vec<String>> {
    const BY_NAME: c_int = 0;
    const RISING: c_int = 0;
    unsafe extern "C" fn keep(_: hid_t, name: *const c_char, _: *const c_void, names: *mut c_void) -> c_int {
        // SAFETY: HDF5 passes a string, and the list from below.
        let (name, names) = unsafe { (CStr::from_ptr(name), &mut *names.cast::<Vec<String>>()) };
        names.push(name.to_string_lossy().into_owned());
        c_int::from(names.len() > MOST_LINKS)
    }
    let group = open_group(file, &format!("/{path}"))?;
    let mut names: Vec<String> = Vec::new();
    let iterate = file.hdf5.iterate_links;
    // SAFETY: the callback gets the list that it expects.
    file.hdf5.check(unsafe { iterate(group.id, BY_NAME, RISING, null_mut(), keep, (&raw mut names).cast()) })?;
    Ok(names.into_iter().map(|name| format!("{path}{name}")).collect())
}
