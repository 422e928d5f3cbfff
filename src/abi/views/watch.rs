//! How far the program's source files reach into the library's arrays, and how closely the library must then watch them.

use std::sync::Mutex;

use lop2_loop_abi::{Exposure, State};

use crate::abi::announced::announced;
use crate::abi::boundary::lock;
use crate::abi::faults;
use crate::base::Result;
use crate::store::{Store, arrays, edits};
use crate::sys::loader::loaded_function;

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

/// A run that has compared this many bytes is told why it does.
const NOTICEABLE_BYTES: u64 = 1 << 30;

pub struct Watch {
    pub raw_access: RawAccess,
    /// Whether dats have copies on a device, which the program's reads and writes must not fall out of step with.
    pub follows_dats: bool,
    /// Whether loops use anything that was made from a map's entries.
    pub follows_maps: bool,
    pub guards_dats: bool,
    pub guards_maps: bool,
    /// Whether guards may stand between the program and a hidden order (`first_look`).
    pub awaits_looks: bool,
    has_told: bool,
}

impl Watch {
    pub fn new(store: &mut Store, raw_access: RawAccess) -> Result<Self> {
        if raw_access.exposure() >= Exposure::Escapes {
            arrays::make_freeable(&mut store.mesh)?;
        }
        store.temporaries.expect_raw_reads(&mut store.mesh, &store.context, raw_access.dats != Exposure::Never);
        if raw_access.writes_maps {
            store.gaps.maps_may_change = true;
        }
        let follows_dats = raw_access.dats != Exposure::Never && store.context.device().is_some();
        let follows_maps = edits::derives_from_maps(&store.context);
        // Upstream's generated OpenMP code asks for a plan in every loop. In any other program a comparison will do.
        let asks_for_plans = announced().openmp && loaded_function(c"omp_get_max_threads").is_some();
        // UBSan would report each use of a guarded handle, which is not aligned.
        let may_guard = loaded_function(c"__ubsan_handle_type_mismatch_v1").is_none();
        let may_look = raw_access.exposure() != Exposure::Never;
        let is_default = store.context.options.renumber.is_none() && store.comm().size() == 1;
        let awaits_looks = may_look && raw_access.is_guardable && is_default && may_guard && faults::is_stood_in_for();
        Ok(Self {
            awaits_looks,
            follows_dats,
            follows_maps,
            guards_dats: may_guard && follows_dats,
            // A map is cheap enough to compare, where the program's masks and handlers are out of our sight.
            guards_maps: may_guard
                && raw_access.writes_maps
                && (follows_maps || asks_for_plans)
                && faults::is_stood_in_for(),
            has_told: false,
            raw_access,
        })
    }

    /// Says once that arrays are being compared again and again, when that has begun to cost time.
    #[inline]
    pub fn tell_of_comparing(&mut self, store: &Store) {
        if !self.has_told && store.edits.bytes_compared.get() > NOTICEABLE_BYTES {
            self.has_told = true;
            let place = self.raw_access.place.as_ref().map_or(String::new(), |place| format!(" (see {place})"));
            store.context.notices.notice(format!(
                "loops are slow, since the program has used dat->data or map->map{place}, and those arrays are kept in \
                 step round each loop; translate every source file, and keep no such pointer from one lop2 call to the \
                 next, or read dats with op_fetch_data"
            ));
        }
    }
}

/// The pointers to the library's arrays that the program may hold across a loop's call.
#[derive(Clone, Copy)]
pub struct KeptPointers {
    pub to_dats: bool,
    /// Only those that it may write through count, as no loop changes a map.
    pub to_maps: bool,
}

impl KeptPointers {
    pub fn announced() -> Self {
        let RawAccess { dats, maps, writes_maps, .. } = RawAccess::announced();
        Self { to_dats: dats >= Exposure::Escapes, to_maps: writes_maps && maps >= Exposure::Escapes }
    }

    /// Whether none of them can show that the call which has led to `state` waits.
    #[inline]
    pub fn allow(self, state: State) -> bool {
        !(self.to_dats && state.follows_pointers || self.to_maps && state.stores_through_pointers)
    }
}
