//! The HDF5 library, which is found at run time and left as it was found.
//!
//! A process must not mix two HDF5 libraries: their functions have the same names, but each knows only its own
//! identifiers. Linking ours would risk that whenever a program links another, as `-lop2_seq -lhdf5` does. So a
//! program that has an HDF5 lends it to us, and ours is loaded only into one that has none.

mod api;
mod driver;
#[cfg_attr(feature = "hdf5", path = "with_hdf5.rs")]
#[cfg_attr(not(feature = "hdf5"), path = "without_hdf5.rs")]
mod search;

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use libloading::os::unix::Library;

use crate::base::{Error, Result, ensure};
use crate::sys::loader;
pub use api::*;
pub use driver::{Medium, open_through};

/// Identifiers have had 64 bits since this version.
const OLDEST: [c_uint; 3] = [1, 10, 0];

thread_local! {
    /// Why our driver's latest read failed, which HDF5's own error would not say.
    static READ_ERROR: Cell<Option<std::io::Error>> = const { Cell::new(None) };
}

/// The library for the length of one call of ours, during which it prints no errors.
pub struct Hdf5 {
    pub(super) api: Api,
    pub(super) ids: Predefined,
    pub(super) version: [c_uint; 3],
    /// `H5Literate`, which has another name since 1.12.
    pub(super) iterate_links: IterateLinks,
    /// `H5Pset_fapl_mpio` and `H5Pset_dxpl_mpio`, if the library is parallel.
    parallel: Option<[*mut c_void; 2]>,
    /// `H5Dwrite_chunk`, which came with 1.10.3.
    write_chunk: Option<WriteChunk>,
    /// The program's error handler and its data, with the function that puts them back.
    handler: (*mut c_void, *mut c_void, Option<SetOldHandler>),
    /// Whether a call has failed on a damaged record.
    has_met_damage: Cell<bool>,
    has_failed_to_close: Cell<bool>,
    /// HDF5's own note that it has started, if it exports that.
    is_started: Option<*mut c_void>,
}

impl Hdf5 {
    /// Finds the library, and starts it unless the program has.
    pub fn load() -> Result<Self> {
        let library = search::find()?;
        // SAFETY: the library is HDF5, whose functions have these types once its version has passed. It stays loaded.
        unsafe {
            let api = Api::load(&library)?;
            let mut version = [0; 3];
            let [major, minor, release] = &mut version;
            ensure!((api.H5get_libversion)(major, minor, release) >= 0 && (api.H5open)() >= 0, "HDF5 cannot start");
            ensure!(version >= OLDEST, "HDF5 is at version {}.{}, but 1.10 or later is needed", version[0], version[1]);
            let ids = Predefined::load(&library)?;
            let handler = silence(&library, &api)?;
            Ok(Self {
                api,
                ids,
                version,
                iterate_links: symbol(&library, "H5Literate2").or_else(|_| symbol(&library, "H5Literate"))?,
                parallel: parallel_calls(&library),
                write_chunk: symbol(&library, "H5Dwrite_chunk").ok(),
                handler,
                has_met_damage: Cell::new(false),
                has_failed_to_close: Cell::new(false),
                is_started: address(&library, "H5_libinit_g"),
            })
        }
    }

    pub(super) fn is_parallel(&self) -> bool {
        self.parallel.is_some()
    }

    /// The call that writes a compressed chunk, if the library has it and could read zlib's back.
    pub(super) fn chunk_writer(&self) -> Option<WriteChunk> {
        const ZLIB: c_int = 1;
        // SAFETY: the call has no preconditions.
        self.write_chunk.filter(|_| unsafe { (self.api.H5Zfilter_avail)(ZLIB) } > 0)
    }

    /// Turns the negative result of the latest call into HDF5's own words for what failed.
    pub(super) fn check<T: Copy + Into<i64>>(&self, result: T) -> Result<T> {
        unsafe extern "C" fn keep(_: c_uint, entry: *const ErrorEntry, kept: *mut c_void) -> c_int {
            // SAFETY: HDF5 passes an entry, whose description is NULL or a string, and the list from below.
            unsafe {
                let kept = &mut *kept.cast::<Vec<String>>();
                let description = (*entry).description;
                if !description.is_null() {
                    kept.push(CStr::from_ptr(description).to_string_lossy().into_owned());
                }
            }
            0
        }
        if result.into() >= 0 {
            return Ok(result);
        }
        if let Some(error) = READ_ERROR.take() {
            return Err(Error::new(error.to_string()));
        }
        let mut causes: Vec<String> = Vec::new();
        // SAFETY: the callback gets the list that it expects.
        unsafe { (self.api.H5Ewalk2)(DEFAULT, INNERMOST_FIRST, keep, (&raw mut causes).cast()) };
        if causes.iter().any(|cause| cause.contains("metadata checksum") || cause.contains("exceeds EOA")) {
            self.has_met_damage.set(true);
        }
        // A missing filter says more than the failed search for its plug-in.
        let cause = causes.iter().find(|cause| cause.starts_with("required filter")).or(causes.first());
        Err(Error::new(explain(cause.map_or("", String::as_str))))
    }

    /// The same, for a call that closes something.
    pub(super) fn check_close(&self, result: c_int) -> Result<()> {
        if result < 0 {
            self.has_failed_to_close.set(true);
        }
        self.check(result).map(drop)
    }

    /// Takes charge of the identifier that the latest call has returned.
    pub(super) fn own(&self, id: hid_t) -> Result<Object<'_>> {
        self.check(id).map(|id| Object { hdf5: self, id })
    }

    /// A new property list of a predefined class.
    pub(super) fn properties(&self, class: hid_t) -> Result<Object<'_>> {
        // SAFETY: HDF5 checks the identifier.
        self.own(unsafe { (self.api.H5Pcreate)(class) })
    }

    /// The properties that open a file on all of `comm` and transfer collectively, if the library and the ranks can.
    #[cfg(feature = "mpi")]
    pub(super) fn collective_properties(&self, comm: &dyn crate::comm::Comm) -> Option<[Object<'_>; 2]> {
        type UseMpi = unsafe extern "C" fn(hid_t, mpi::ffi::MPI_Comm, mpi::ffi::MPI_Info) -> c_int;
        type SetMode = unsafe extern "C" fn(hid_t, c_int) -> c_int;
        const COLLECTIVE: c_int = 1;
        let [use_mpi, set_mode] = self.parallel?;
        let ranks = comm.raw()?;
        let access = self.properties(self.ids.H5P_CLS_FILE_ACCESS_ID_g).ok()?;
        let transfer = self.properties(self.ids.H5P_CLS_DATASET_XFER_ID_g).ok()?;
        // SAFETY: the two functions have these types, given that HDF5 was built for the MPI that is running.
        let accepted = unsafe {
            std::mem::transmute::<*mut c_void, UseMpi>(use_mpi)(access.id, ranks, mpi::ffi::RSMPI_INFO_NULL) >= 0
                && std::mem::transmute::<*mut c_void, SetMode>(set_mode)(transfer.id, COLLECTIVE) >= 0
        };
        accepted.then_some([access, transfer])
    }

    /// Without MPI, nothing is collective.
    #[cfg(not(feature = "mpi"))]
    pub(super) fn collective_properties(&self, _: &dyn crate::comm::Comm) -> Option<[Object<'_>; 2]> {
        None
    }
}

impl Drop for Hdf5 {
    fn drop(&mut self) {
        // After either kind of trouble, the error stops the program.
        if self.has_failed_to_close.get() {
            // SAFETY: the variable is the library's, and we make no more calls.
            return unsafe { prevent_shutdown(self.is_started) };
        }
        // HDF5 leaks a damaged record, and with a handler would print a dump at exit.
        if self.has_met_damage.get() {
            return;
        }
        let (handler, data, set_old) = self.handler;
        // SAFETY: the handler goes back through the interface that it came from.
        unsafe {
            (self.api.H5Eclear2)(DEFAULT);
            match set_old {
                Some(set_old) => set_old(handler, data),
                None => (self.api.H5Eset_auto2)(DEFAULT, handler, data),
            };
        }
    }
}

/// The version of the HDF5 library that calls would use, and whether that is parallel; `None` if there is none.
pub fn version() -> Option<String> {
    let hdf5 = Hdf5::load().ok()?;
    let [major, minor, release] = hdf5.version;
    Some(format!("{major}.{minor}.{release}, {}", if hdf5.is_parallel() { "parallel" } else { "serial" }))
}

/// Anything that HDF5 has an identifier for. Dropping it closes it.
pub struct Object<'h> {
    pub hdf5: &'h Hdf5,
    pub id: hid_t,
}

impl Object<'_> {
    pub fn file_name(&self) -> Result<PathBuf> {
        // SAFETY: the buffer has `len` bytes.
        read_name(|buffer, len| self.hdf5.check(unsafe { (self.hdf5.api.H5Fget_name)(self.id, buffer, len) } as i64))
    }

    /// Writes out what HDF5 still holds of the file that this is, or is in.
    pub fn flush(&self) -> Result<()> {
        const THIS_FILE: c_int = 0;
        // SAFETY: HDF5 checks the identifier.
        self.hdf5.check(unsafe { (self.hdf5.api.H5Fflush)(self.id, THIS_FILE) }).map(drop)
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        _ = self.hdf5.check_close(unsafe { (self.hdf5.api.H5Idec_ref)(self.id) });
    }
}

/// The name that `fill` writes, given a buffer for it and the size of that.
pub fn read_name<T>(fill: impl FnOnce(*mut c_char, usize) -> Result<T>) -> Result<PathBuf> {
    let mut buffer = [0u8; libc::PATH_MAX as usize];
    fill(buffer.as_mut_ptr().cast(), buffer.len())?;
    Ok(OsStr::from_bytes(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into())
}

/// HDF5 frees what it fails to close but keeps its identifier, and would crash on that when it shuts down: at exit, or
/// with MPI. It skips that if it seems not to have started. Otherwise the process must be gone before HDF5's turn.
///
/// # Safety
/// `is_started` is `H5_libinit_g`, and the process is about to exit.
unsafe fn prevent_shutdown(is_started: Option<*mut c_void>) {
    extern "C" fn leave_at_once() {
        // SAFETY: the calls have no preconditions.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(super::STATUS.into());
        }
    }
    // SAFETY: the variable is a C `bool`, or an integer that is 0 or 1.
    unsafe {
        match is_started {
            Some(is_started) => is_started.cast::<u8>().write(0),
            None => _ = libc::atexit(leave_at_once),
        }
    }
}

/// Turns off the printing of errors, and returns what was there.
///
/// # Safety
/// `api` is `library`'s, and that has started.
unsafe fn silence(library: &Library, api: &Api) -> Result<(*mut c_void, *mut c_void, Option<SetOldHandler>)> {
    let mut handler = null_mut();
    let mut data = null_mut();
    let mut is_current = 1;
    let mut set_old = None;
    // SAFETY: the caller vouches for the library. One that holds a handler of the old kind has the old calls.
    unsafe {
        (api.H5Eauto_is_v2)(DEFAULT, &mut is_current);
        if is_current == 0 {
            set_old = Some(symbol::<SetOldHandler>(library, "H5Eset_auto1")?);
            symbol::<GetOldHandler>(library, "H5Eget_auto1")?(&mut handler, &mut data);
        } else {
            (api.H5Eget_auto2)(DEFAULT, &mut handler, &mut data);
        }
        (api.H5Eset_auto2)(DEFAULT, null_mut(), null_mut());
    }
    Ok((handler, data, set_old))
}

/// The MPI calls, unless they are missing or belong to another HDF5 than the rest does.
fn parallel_calls(library: &Library) -> Option<[*mut c_void; 2]> {
    let calls = [address(library, "H5Pset_fapl_mpio")?, address(library, "H5Pset_dxpl_mpio")?];
    (loader::file_of(calls[0]) == loader::file_of(address(library, "H5Idec_ref")?)).then_some(calls)
}

/// Shortens HDF5's description of an error to what a user needs.
fn explain(cause: &str) -> String {
    let system = cause.split_once("error message = '").and_then(|(_, rest)| rest.split('\'').next());
    match cause {
        "" => "HDF5 has failed, and gives no reason".to_owned(),
        _ if cause.starts_with("truncated file") => format!("the file is cut short ({cause})"),
        _ if cause.contains("checksum") => format!("the file is damaged ({cause})"),
        _ if cause.contains("signature not found") => "the file is not an HDF5 file".to_owned(),
        _ => system.map_or_else(|| format!("HDF5 reports: {}", cause.replace('\n', " ")), str::to_owned),
    }
}
