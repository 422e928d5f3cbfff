//! Finding HDF5, in a library built with it.

use std::error::Error;
use std::ffi::{OsStr, OsString};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::address;
use crate::base::{Result, bail};

const SETTING: &str = "LOP2_HDF5_LIBRARY";
/// The library that the Makefile found.
const BUILT_WITH: Option<&str> = option_env!("LOP2_DEFAULT_HDF5");
/// Debian's serial library comes first, as a parallel one may be for another MPI.
const USUAL_NAMES: [&str; 2] = ["libhdf5_serial.so", "libhdf5.so"];

/// The program's own HDF5 if it has one, or else the one that the user or the build has chosen.
pub fn find() -> Result<Library> {
    let program = Library::this();
    if address(&program, "H5open").is_some() {
        return Ok(program);
    }
    let names: Vec<OsString> = match std::env::var_os(SETTING).filter(|name| !name.is_empty()) {
        Some(chosen) => vec![chosen],
        None => BUILT_WITH.into_iter().filter(|name| !name.is_empty()).chain(USUAL_NAMES).map(Into::into).collect(),
    };
    let mut first_failure = None;
    for name in &names {
        match open(name, &program) {
            Ok(library) => return Ok(library),
            Err(error) => _ = first_failure.get_or_insert(error),
        }
    }
    let cause = first_failure.unwrap_or_default();
    bail!("cannot load HDF5 ({cause}); install it, or set {SETTING} to its shared library")
}

fn open(name: &OsStr, program: &Library) -> Result<Library, String> {
    // SAFETY: loading HDF5 runs nothing with preconditions. It is never unloaded, as it has exit handlers.
    let library = unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NODELETE) };
    let library = library.map_err(|error| error.source().unwrap_or(&error).to_string())?;
    // HDF5 would hand the handles of its own MPI to the functions of the program's.
    match (address(&library, "PMPI_Init"), address(program, "PMPI_Init")) {
        (Some(its), Some(ours)) if its != ours => Err(format!("{name:?} was built for another MPI")),
        _ => Ok(library),
    }
}
