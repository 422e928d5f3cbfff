//! The part of HDF5's C interface that we use, which has not changed since 1.10.
#![allow(non_camel_case_types, non_snake_case, reason = "the names are HDF5's")]

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::os::unix::Library;

use crate::base::{Error, Result};

pub type hid_t = i64;

/// `H5P_DEFAULT`, `H5E_DEFAULT` and `H5S_ALL`.
pub const DEFAULT: hid_t = 0;
/// `H5E_WALK_UPWARD`.
pub const INNERMOST_FIRST: c_int = 0;

/// `H5E_error2_t`.
#[repr(C)]
pub struct ErrorEntry {
    _codes: [hid_t; 3],
    _line: c_uint,
    _place: [*const c_char; 2],
    pub description: *const c_char,
}

type VisitError = unsafe extern "C" fn(c_uint, *const ErrorEntry, *mut c_void) -> c_int;
type ConversionHandler = extern "C" fn(c_int, hid_t, hid_t, *mut c_void, *mut c_void, *mut c_void) -> c_int;
pub type WriteChunk = unsafe extern "C" fn(hid_t, hid_t, u32, *const u64, usize, *const c_void) -> c_int;
type VisitLink = unsafe extern "C" fn(hid_t, *const c_char, *const c_void, *mut c_void) -> c_int;
pub type IterateLinks = unsafe extern "C" fn(hid_t, c_int, c_int, *mut u64, VisitLink, *mut c_void) -> c_int;
pub type GetOldHandler = unsafe extern "C" fn(*mut *mut c_void, *mut *mut c_void) -> c_int;
pub type SetOldHandler = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

/// A symbol's address, as a pointer or a function.
///
/// # Safety
/// That is a `T`, and the library stays loaded.
pub unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<T>(name) }.map(|found| *found).map_err(|_| Error::new(format!("HDF5 lacks {name}")))
}

/// Where a symbol is, if the library has it.
pub fn address(library: &Library, name: &str) -> Option<*mut c_void> {
    // SAFETY: any symbol has an address.
    unsafe { symbol(library, name) }.ok()
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// # Safety
            /// The library is HDF5, and stays loaded.
            pub unsafe fn load(library: &Library) -> Result<Self> {
                // SAFETY: the caller vouches for the library, whose headers give these types.
                unsafe { Ok(Self { $($name: symbol(library, stringify!($name))?,)* }) }
            }
        }
    };
}

macro_rules! identifiers {
    ($($name:ident)*) => {
        /// The identifiers of predefined types and classes. They last only until the program calls `H5close`.
        pub struct Predefined {
            $(pub $name: hid_t,)*
        }

        impl Predefined {
            /// # Safety
            /// The library is HDF5, and has started.
            pub unsafe fn load(library: &Library) -> Result<Self> {
                // SAFETY: the caller vouches for the library, in which these variables are identifiers.
                unsafe { Ok(Self { $($name: *symbol::<*const hid_t>(library, stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    H5open() -> c_int;
    H5get_libversion(*mut c_uint, *mut c_uint, *mut c_uint) -> c_int;
    H5Acreate2(hid_t, *const c_char, hid_t, hid_t, hid_t, hid_t) -> hid_t;
    H5Aget_space(hid_t) -> hid_t;
    H5Aopen(hid_t, *const c_char, hid_t) -> hid_t;
    H5Aread(hid_t, hid_t, *mut c_void) -> c_int;
    H5Awrite(hid_t, hid_t, *const c_void) -> c_int;
    H5Dcreate2(hid_t, *const c_char, hid_t, hid_t, hid_t, hid_t, hid_t) -> hid_t;
    H5Dget_create_plist(hid_t) -> hid_t;
    H5Dget_offset(hid_t) -> u64;
    H5Dget_space(hid_t) -> hid_t;
    H5Dget_storage_size(hid_t) -> u64;
    H5Dget_type(hid_t) -> hid_t;
    H5Dopen2(hid_t, *const c_char, hid_t) -> hid_t;
    H5Dread(hid_t, hid_t, hid_t, hid_t, hid_t, *mut c_void) -> c_int;
    H5Dwrite(hid_t, hid_t, hid_t, hid_t, hid_t, *const c_void) -> c_int;
    H5Eauto_is_v2(hid_t, *mut c_uint) -> c_int;
    H5Eclear2(hid_t) -> c_int;
    H5Eget_auto2(hid_t, *mut *mut c_void, *mut *mut c_void) -> c_int;
    H5Eset_auto2(hid_t, *mut c_void, *mut c_void) -> c_int;
    H5Ewalk2(hid_t, c_int, VisitError, *mut c_void) -> c_int;
    H5FDregister(*const c_void) -> hid_t;
    H5Fclose(hid_t) -> c_int;
    H5Fcreate(*const c_char, c_uint, hid_t, hid_t) -> hid_t;
    H5Fflush(hid_t, c_int) -> c_int;
    H5Fget_filesize(hid_t, *mut u64) -> c_int;
    H5Fget_intent(hid_t, *mut c_uint) -> c_int;
    H5Fget_name(hid_t, *mut c_char, usize) -> isize;
    H5Fget_obj_count(hid_t, c_uint) -> isize;
    H5Fget_obj_ids(hid_t, c_uint, usize, *mut hid_t) -> isize;
    H5Fopen(*const c_char, c_uint, hid_t) -> hid_t;
    H5Gopen2(hid_t, *const c_char, hid_t) -> hid_t;
    H5Idec_ref(hid_t) -> c_int;
    H5Iget_file_id(hid_t) -> hid_t;
    H5Iget_name(hid_t, *mut c_char, usize) -> isize;
    H5Lexists(hid_t, *const c_char, hid_t) -> c_int;
    H5Oopen(hid_t, *const c_char, hid_t) -> hid_t;
    H5Pcreate(hid_t) -> hid_t;
    H5Pget_external(hid_t, c_uint, usize, *mut c_char, *mut i64, *mut u64) -> c_int;
    H5Pget_external_count(hid_t) -> c_int;
    H5Pget_layout(hid_t) -> c_int;
    H5Pget_virtual_count(hid_t, *mut usize) -> c_int;
    H5Pget_virtual_filename(hid_t, usize, *mut c_char, usize) -> isize;
    H5Pset_alloc_time(hid_t, c_int) -> c_int;
    H5Pset_chunk(hid_t, c_int, *const u64) -> c_int;
    H5Pset_create_intermediate_group(hid_t, c_uint) -> c_int;
    H5Pset_deflate(hid_t, c_uint) -> c_int;
    H5Pset_driver(hid_t, hid_t, *const c_void) -> c_int;
    H5Pset_fill_time(hid_t, c_int) -> c_int;
    H5Pset_libver_bounds(hid_t, c_int, c_int) -> c_int;
    H5Pset_type_conv_cb(hid_t, ConversionHandler, *mut c_void) -> c_int;
    H5Screate_simple(c_int, *const u64, *const u64) -> hid_t;
    H5Sget_simple_extent_dims(hid_t, *mut u64, *mut u64) -> c_int;
    H5Sget_simple_extent_npoints(hid_t) -> i64;
    H5Sget_simple_extent_type(hid_t) -> c_int;
    H5Sselect_hyperslab(hid_t, c_int, *const u64, *const u64, *const u64, *const u64) -> c_int;
    H5Sselect_none(hid_t) -> c_int;
    H5Tcopy(hid_t) -> hid_t;
    H5Tcreate(c_int, usize) -> hid_t;
    H5Tequal(hid_t, hid_t) -> c_int;
    H5Tget_class(hid_t) -> c_int;
    H5Tget_sign(hid_t) -> c_int;
    H5Tget_size(hid_t) -> usize;
    H5Tset_size(hid_t, usize) -> c_int;
    H5Zfilter_avail(c_int) -> c_int;
}

identifiers! {
    H5P_CLS_DATASET_CREATE_ID_g H5P_CLS_DATASET_XFER_ID_g H5P_CLS_FILE_ACCESS_ID_g H5P_CLS_LINK_CREATE_ID_g
    H5T_C_S1_g H5T_NATIVE_DOUBLE_g H5T_NATIVE_FLOAT_g
    H5T_NATIVE_INT8_g H5T_NATIVE_INT16_g H5T_NATIVE_INT32_g H5T_NATIVE_INT64_g
    H5T_NATIVE_UINT8_g H5T_NATIVE_UINT16_g H5T_NATIVE_UINT32_g H5T_NATIVE_UINT64_g
}
