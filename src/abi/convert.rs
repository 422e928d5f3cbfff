//! C's strings, arrays, counts and addresses, checked and turned into Rust's, or back.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ffi::{CStr, CString, c_char, c_int};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use super::types::op_arg;
use crate::base::{Error, Result, ensure, limits};
use crate::mesh::layout;

/// An entry point's `const char *`: NULL, or a string that ends in NUL. The program vouches for it by making the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    /// # Safety
    /// `string` is NULL, or ends in NUL and outlives `'a`.
    pub unsafe fn new(string: *const c_char) -> Self {
        Self(string, PhantomData)
    }

    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    pub fn to_c_str(self) -> Option<&'a CStr> {
        // SAFETY: it is a string, if it is not NULL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    /// NULL is empty.
    pub fn to_str(self) -> Cow<'a, str> {
        self.to_c_str().map_or(Cow::Borrowed(""), CStr::to_string_lossy)
    }

    /// As the name of a new object.
    pub fn to_name(self) -> Result<Cow<'a, str>> {
        let name = self.to_str();
        limits::check_name("the name", &name).map(|()| name)
    }

    /// As a file's name.
    pub fn to_path(self) -> Result<&'a Path> {
        let name = self.to_c_str().ok_or_else(|| Error::new("the file's name is NULL"))?;
        Ok(OsStr::from_bytes(name.to_bytes()).as_ref())
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(string: &'a CStr) -> Self {
        Self(string.as_ptr(), PhantomData)
    }
}

/// The text of a string in one of C's structures.
///
/// # Safety
/// As for [`Text::new`].
pub unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller vouches for the string.
    unsafe { Text::new(string) }.to_str()
}

/// A C array of `rows` rows of `width` items, which may be NULL if there are none.
///
/// # Safety
/// `start` is NULL, or valid for that many items for `'a`.
pub unsafe fn array<'a, T>(start: *const T, rows: usize, width: usize, what: &str) -> Result<&'a [T]> {
    let len = layout::extent(rows, width);
    ensure!(len == 0 || !start.is_null(), "{what} is NULL");
    // SAFETY: the caller vouches for the array.
    Ok(if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } })
}

/// A loop's arguments.
///
/// # Safety
/// `args` is NULL, or an array of `nargs` for `'a`.
pub unsafe fn loop_args<'a>(args: *const op_arg, nargs: c_int) -> Result<&'a [op_arg]> {
    let count = between(0, limits::ARGUMENTS, nargs, "the number of arguments")?;
    // SAFETY: the caller vouches for the array.
    unsafe { array(args, count, 1, "the array of arguments") }
}

/// An array for `len` bytes of output, which may be NULL if that is none.
///
/// # Safety
/// `start` is NULL, or valid for writing that many bytes for `'a`.
pub unsafe fn output<'a>(start: *mut c_char, len: usize) -> Result<&'a mut [u8]> {
    ensure!(len == 0 || !start.is_null(), "the array to fill is NULL");
    // SAFETY: the caller vouches for the array.
    Ok(if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start.cast(), len) } })
}

pub fn at_least(least: usize, value: c_int, what: &str) -> Result<usize> {
    let count = usize::try_from(value).ok().filter(|&count| count >= least);
    count.ok_or_else(|| Error::new(format!("{what} is {value}, but must be at least {least}")))
}

pub fn between(least: usize, limit: usize, value: c_int, what: &str) -> Result<usize> {
    limits::at_most(limit, at_least(least, value, what)?, what)
}

/// Names the object, such as a set or a dat, that an error is about.
pub fn about(kind: &str, name: &str) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("{kind} {name:?}"))
}

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// An address on a device, for C; NULL if there is none.
pub fn device_pointer<T>(address: Option<u64>) -> *mut T {
    address.map_or(null_mut(), |address| std::ptr::with_exposed_provenance_mut(address as usize))
}
