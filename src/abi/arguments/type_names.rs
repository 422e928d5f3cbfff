//! The type strings that arguments name. Every argument of every loop looks one up.

use std::ffi::{CStr, CString, c_char};

use rustc_hash::FxHashMap;

use crate::abi::convert::Text;
use crate::base::TypeName;

/// Most programs have no more types, and comparing with each is quicker than hashing.
const FIRST_TYPES: usize = 4;

/// Each string that has been passed, with its C spelling.
#[derive(Default)]
pub struct TypeNames {
    first: Vec<(CString, CString)>,
    others: FxHashMap<CString, CString>,
    /// The few that Fortran has passed, padding included.
    padded: Vec<(Box<[u8]>, *const c_char)>,
}

impl TypeNames {
    /// The C spelling of a type string, at an address that lasts and that equal strings share.
    #[inline]
    pub fn spelling(&mut self, given: Text<'_>) -> *const c_char {
        let string = if given.as_ptr().is_null() { c"".as_ptr() } else { given.as_ptr() };
        // SAFETY: both are strings.
        match self.first.iter().find(|(known, _)| unsafe { libc::strcmp(known.as_ptr(), string) } == 0) {
            Some((_, spelling)) => spelling.as_ptr(),
            None => self.spelling_of_other(given.to_c_str().unwrap_or_default()),
        }
    }

    /// The same for a string of Fortran's.
    pub fn spelling_of_padded(&mut self, given: &[u8]) -> *const c_char {
        if let Some((_, spelling)) = self.padded.iter().find(|(known, _)| **known == *given) {
            return *spelling;
        }
        let spelling = self.spelling(unpadded(given).as_c_str().into());
        self.padded.push((given.into(), spelling));
        spelling
    }

    fn spelling_of_other(&mut self, given: &CStr) -> *const c_char {
        if let Some(known) = self.others.get(given) {
            return known.as_ptr();
        }
        let spelling = CString::new(TypeName::parse(&given.to_string_lossy()).name).unwrap_or_default();
        let address = spelling.as_ptr();
        if self.first.len() < FIRST_TYPES {
            self.first.push((given.to_owned(), spelling));
        } else {
            self.others.insert(given.to_owned(), spelling);
        }
        address
    }
}

/// Fortran's trailing blanks are only padding, and a program may end the string itself.
pub fn unpadded(padded: &[u8]) -> CString {
    let letters = padded.trim_ascii_end().split(|&letter| letter == 0).next();
    CString::new(letters.unwrap_or_default()).unwrap_or_default()
}
