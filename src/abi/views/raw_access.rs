//! How far the program's source files have announced that they reach into the library's arrays.

use std::sync::Mutex;

use lop2_loop_abi::Exposure;

use crate::abi::boundary::lock;

/// It only grows, as libraries are loaded.
static ANNOUNCED: Mutex<Option<RawAccess>> = Mutex::new(None);

/// The most that any of the program's files does with the library's arrays.
#[derive(Clone, Debug)]
pub struct RawAccess {
    pub dats: Exposure,
    /// Halo lists and plans count as maps.
    pub maps: Exposure,
    pub writes_maps: bool,
    /// The first line that looks, in the first of the files that reach furthest; or that file, if it was not read.
    pub place: Option<String>,
    /// Whether each look starts at a handle's `data` or `map`, where a guard notices it, and none may come amid a call.
    pub is_guardable: bool,
    /// Whether `place` is such a file.
    pub is_unread: bool,
}

impl RawAccess {
    /// A program of which no file has announced itself was built without our headers, and may do anything.
    pub fn announced() -> Self {
        lock(&ANNOUNCED).clone().unwrap_or_else(|| Self::worst(None))
    }

    /// Adds what one file does.
    pub fn announce(self) {
        let mut program = lock(&ANNOUNCED);
        *program = Some(match program.take() {
            None => self,
            Some(others) => others.and(self),
        });
    }

    /// What a file that the translator has not read may do.
    pub fn worst(place: Option<String>) -> Self {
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
