//! What the program's source files have announced of themselves. It only grows, as libraries are loaded.

use std::ffi::{c_char, c_ulonglong};
use std::sync::Mutex;

use lop2_loop_abi::{Exposure, lop2_raw_access};

use crate::abi::boundary::{boundary, lock};
use crate::abi::convert::text;
use crate::abi::views::watch::looks_again;

/// The most that any of the program's files does with the library's arrays.
#[derive(Clone, Debug)]
pub struct Looks {
    /// The values of dats.
    pub dats: Exposure,
    /// Halo lists and plans count as maps.
    pub maps: Exposure,
    /// Whether it may change a map's entries.
    pub writes_maps: bool,
    /// The first line that looks, in the first of the files that reach furthest; or that file, if it was not read.
    pub place: Option<String>,
    /// Whether each look starts at a handle's `data` or `map`, where a guard notices it, and none may come amid a call.
    pub is_guardable: bool,
    /// Whether `place` is such a file.
    is_unread: bool,
}

impl Looks {
    fn worst(place: Option<String>) -> Self {
        Self {
            dats: Exposure::Escapes,
            maps: Exposure::Escapes,
            writes_maps: true,
            place,
            is_guardable: false,
            is_unread: true,
        }
    }

    /// What two parts of a program do between them.
    pub fn and(self, other: Self) -> Self {
        let furthest = if other.exposure() > self.exposure() { &other } else { &self };
        Self {
            dats: self.dats.max(other.dats),
            maps: self.maps.max(other.maps),
            writes_maps: self.writes_maps || other.writes_maps,
            is_guardable: self.is_guardable && other.is_guardable,
            is_unread: furthest.is_unread,
            place: furthest.place.clone(),
        }
    }

    /// How far it reaches into either kind of array.
    pub fn exposure(&self) -> Exposure {
        self.dats.max(self.maps)
    }

    /// Whether the two call for the same care.
    pub fn is_as_far_as(&self, other: &Self) -> bool {
        let reach = |it: &Self| (it.dats, it.maps, it.writes_maps, it.is_guardable);
        reach(self) == reach(other)
    }

    /// What would see another order of the rows than the declared one, and what to change.
    pub fn obstacle_to_renumbering(&self) -> Option<String> {
        let place = self.place.as_deref().unwrap_or("the program");
        match self.exposure() {
            Exposure::Never => None,
            _ if self.is_unread => Some(format!(
                "the translator has not read {place}, which may look at the library's arrays; translate every source file"
            )),
            _ => Some(format!(
                "{place} looks at the library's arrays; use op_fetch_data, and the program's own copy of a map"
            )),
        }
    }
}

static LOOKS: Mutex<Option<Looks>> = Mutex::new(None);

/// A program of which no file has announced itself was built without our headers, and may do anything.
pub fn looks() -> Looks {
    lock(&LOOKS).clone().unwrap_or_else(|| Looks::worst(None))
}

fn add(file: Looks) {
    let mut program = lock(&LOOKS);
    *program = Some(match program.take() {
        None => file,
        Some(others) => others.and(file),
    });
    drop(program);
    looks_again();
}

/// Says that a source file which includes our headers has not been read by the translator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_announce_unread(file: *const c_char) {
    boundary("before main", || {
        // SAFETY: our header passes a string.
        add(Looks::worst(Some(unsafe { text(file) }.into_owned())));
        Ok(())
    });
}

/// Says what a translated source file does with the library's arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_announce_raw_access(access: *const lop2_raw_access) {
    boundary("before main", || {
        // SAFETY: translated code passes a struct.
        let lop2_raw_access { dats, maps, writes_maps, place, is_guardable } = unsafe { *access };
        // SAFETY: its place is a string or NULL.
        let place = (!place.is_null()).then(|| unsafe { text(place) }.into_owned());
        add(Looks { dats, maps, writes_maps, place, is_guardable, is_unread: false });
        Ok(())
    });
}

/// Says that the program has the translated file whose functions some loops rely on, as `lop2_loop_spec` lists them.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce_digest(digest: c_ulonglong) {
    crate::abi::registry::registry().add_digest(digest);
}
