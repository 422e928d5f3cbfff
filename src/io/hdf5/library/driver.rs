//! A virtual file driver, through which HDF5 reads and writes an [`Overlay`].
//!
//! HDF5 rewrites its records in place and in no safe order, and cannot close a file after a failed write. Through this
//! driver it takes no locks, meets no failed write, and changes nothing that a file held.
#![allow(non_camel_case_types, reason = "the names are HDF5's")]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::{fs, slice};

use super::{Hdf5, Object, READ_ERROR, hid_t};
use crate::base::Result;
use crate::sys::files::Overlay;

/// What HDF5 takes for a file.
pub struct Medium {
    pub overlay: RefCell<Overlay>,
    /// The end of the space that HDF5 has allocated.
    pub end: Cell<u64>,
}

impl Medium {
    pub fn new(overlay: Overlay) -> Rc<Self> {
        Rc::new(Self { overlay: RefCell::new(overlay), end: Cell::new(0) })
    }
}

thread_local! {
    /// The medium of the file that we are opening.
    static OPENING: RefCell<Option<Rc<Medium>>> = const { RefCell::new(None) };
}

/// Calls `open` with the access properties under which HDF5 opens `medium`, whatever name it is given.
pub fn open_through<'h>(
    hdf5: &'h Hdf5,
    medium: &Rc<Medium>,
    open: impl FnOnce(&Object<'h>) -> Result<Object<'h>>,
) -> Result<Object<'h>> {
    let access = hdf5.properties(hdf5.ids.H5P_CLS_FILE_ACCESS_ID_g)?;
    let driver = register(hdf5)?;
    // SAFETY: HDF5 checks the identifiers, and the driver has no properties.
    hdf5.check(unsafe { (hdf5.api.H5Pset_driver)(access.id, driver.id, null()) })?;
    OPENING.set(Some(medium.clone()));
    let file = open(&access);
    OPENING.take();
    file
}

/// `H5FD_t`, which HDF5 fills in, and what we add to it.
#[repr(C)]
struct Handle {
    /// It has 80 bytes in all versions so far.
    _public: [u64; 32],
    medium: Rc<Medium>,
}

/// Optional callbacks that we leave out, and the sizes of properties that we do not have.
type Absent<const N: usize> = [usize; N];
type haddr_t = u64;

/// `H5FD_class_t`. HDF5 1.14 gave it a `Head`, which has its version, and more callbacks in two places.
#[repr(C)]
struct Class<Head, const TRANSFERS: usize, const CONTROLS: usize> {
    head: Head,
    name: *const c_char,
    maxaddr: haddr_t,
    close_degree: c_int,
    _superblock_and_properties: Absent<11>,
    open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, haddr_t) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle) -> c_int,
    _compare: Absent<1>,
    query: extern "C" fn(Option<&Handle>, Option<&mut c_ulong>) -> c_int,
    _allocation: Absent<3>,
    get_eoa: extern "C" fn(&Handle, c_int) -> haddr_t,
    set_eoa: extern "C" fn(&Handle, c_int, haddr_t) -> c_int,
    get_eof: extern "C" fn(&Handle, c_int) -> haddr_t,
    _get_handle: Absent<1>,
    read: unsafe extern "C" fn(&Handle, c_int, hid_t, haddr_t, usize, *mut c_void) -> c_int,
    write: unsafe extern "C" fn(&Handle, c_int, hid_t, haddr_t, usize, *const c_void) -> c_int,
    _vector_transfers: Absent<TRANSFERS>,
    _flush: Absent<1>,
    truncate: extern "C" fn(&Handle, hid_t, bool) -> c_int,
    _locking: Absent<2>,
    _controls: Absent<CONTROLS>,
    free_lists: [c_int; 7],
}

impl<Head, const TRANSFERS: usize, const CONTROLS: usize> Class<Head, TRANSFERS, CONTROLS> {
    fn register(hdf5: &Hdf5, head: Head) -> Result<Object<'_>> {
        const CLOSE_WEAK: c_int = 1;
        /// `H5FD_FLMAP_DICHOTOMY`, as the default driver has it: one list for records, and one for values.
        const FREE_LISTS: [c_int; 7] = [1, 1, 1, 3, 3, 1, 1];
        let class = Self {
            head,
            name: c"lop2".as_ptr(),
            maxaddr: i64::MAX as haddr_t,
            close_degree: CLOSE_WEAK,
            _superblock_and_properties: [0; _],
            open,
            close,
            _compare: [0; _],
            query,
            _allocation: [0; _],
            get_eoa,
            set_eoa,
            get_eof,
            _get_handle: [0; _],
            read,
            write,
            _vector_transfers: [0; _],
            _flush: [0; _],
            truncate,
            _locking: [0; _],
            _controls: [0; _],
            free_lists: FREE_LISTS,
        };
        // SAFETY: the caller has chosen this version's layout, and HDF5 copies the class.
        hdf5.own(unsafe { (hdf5.api.H5FDregister)((&raw const class).cast()) })
    }
}

/// HDF5 keeps the driver for as long as a file or a property list uses it.
fn register(hdf5: &Hdf5) -> Result<Object<'_>> {
    const CLASS_VERSION: c_int = 1;
    /// From the range that HDF5 leaves to drivers which it does not list.
    const DRIVER_NUMBER: c_int = 502;
    if hdf5.version < [1, 13, 0] {
        Class::<(), 0, 0>::register(hdf5, ())
    } else {
        Class::<_, 4, 2>::register(hdf5, [CLASS_VERSION, DRIVER_NUMBER])
    }
}

/// HDF5 also opens the files that links and virtual datasets name. Those may only be read.
unsafe extern "C" fn open(name: *const c_char, flags: c_uint, _access: hid_t, _maxaddr: haddr_t) -> *mut Handle {
    const READ_WRITE: c_uint = 1;
    // SAFETY: HDF5 passes a string.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes());
    let by_name = || {
        let may_open = flags & READ_WRITE == 0 && fs::metadata(path).ok()?.is_file();
        may_open.then(|| fs::File::open(path).and_then(Overlay::keeping).map(Medium::new).ok())?
    };
    match OPENING.with_borrow(Clone::clone).or_else(by_name) {
        Some(medium) => Box::into_raw(Box::new(Handle { _public: [0; _], medium })),
        None => null_mut(),
    }
}

unsafe extern "C" fn close(handle: *mut Handle) -> c_int {
    // SAFETY: `open` made the handle, and HDF5 does not use it again.
    drop(unsafe { Box::from_raw(handle) });
    0
}

extern "C" fn query(_: Option<&Handle>, features: Option<&mut c_ulong>) -> c_int {
    const AGGREGATE_METADATA: c_ulong = 0x1;
    const ACCUMULATE_METADATA: c_ulong = 0x6;
    const AGGREGATE_SMALL_DATA: c_ulong = 0x10;
    const DEFAULT_COMPATIBLE: c_ulong = 0x8000;
    if let Some(features) = features {
        *features = AGGREGATE_METADATA | ACCUMULATE_METADATA | AGGREGATE_SMALL_DATA | DEFAULT_COMPATIBLE;
    }
    0
}

extern "C" fn get_eoa(handle: &Handle, _kind: c_int) -> haddr_t {
    handle.medium.end.get()
}

extern "C" fn set_eoa(handle: &Handle, _kind: c_int, end: haddr_t) -> c_int {
    handle.medium.end.set(end);
    0
}

extern "C" fn get_eof(handle: &Handle, _kind: c_int) -> haddr_t {
    handle.medium.overlay.borrow().size()
}

unsafe extern "C" fn read(handle: &Handle, _: c_int, _: hid_t, offset: haddr_t, len: usize, out: *mut c_void) -> c_int {
    if len == 0 {
        return 0;
    }
    // SAFETY: HDF5 passes a buffer of `len` bytes.
    let out = unsafe { slice::from_raw_parts_mut(out.cast(), len) };
    let Err(error) = handle.medium.overlay.borrow().read(offset, out) else { return 0 };
    READ_ERROR.set(Some(error));
    -1
}

unsafe extern "C" fn write(
    handle: &Handle,
    _: c_int,
    _: hid_t,
    offset: haddr_t,
    len: usize,
    bytes: *const c_void,
) -> c_int {
    if len > 0 {
        // SAFETY: HDF5 passes `len` bytes.
        handle.medium.overlay.borrow_mut().write(offset, unsafe { slice::from_raw_parts(bytes.cast(), len) });
    }
    0
}

extern "C" fn truncate(handle: &Handle, _transfer: hid_t, _is_closing: bool) -> c_int {
    handle.medium.overlay.borrow_mut().resize(handle.medium.end.get());
    0
}
