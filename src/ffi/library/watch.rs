//! How closely the library must watch the program's use of its arrays, given what the translator has seen.

use std::ffi::CStr;

use super::super::boundary::if_running;
use super::super::loops::units::{self, Exposure, Looks};
use super::Library;
use crate::base::Result;
use crate::runtime::Runtime;

/// A run that has compared this many bytes is told why it does.
const NOTICEABLE_BYTES: u64 = 1 << 30;

pub struct Watch {
    pub looks: Looks,
    /// Whether dats have copies on a device, which the program's reads and writes must not fall out of step with.
    pub follows_dats: bool,
    /// Whether loops use anything that was made from a map's entries.
    pub follows_maps: bool,
    pub guards_dats: bool,
    pub guards_maps: bool,
    has_told: bool,
}

impl Watch {
    pub fn new(runtime: &mut Runtime, looks: Looks) -> Result<Self> {
        if looks.dats.max(looks.maps) >= Exposure::Escapes {
            runtime.make_arrays_freeable()?;
        }
        if looks.writes_maps {
            runtime.expect_map_edits();
        }
        let follows_dats = looks.dats != Exposure::Never && runtime.device().is_some();
        let follows_maps = runtime.derives_from_maps();
        Ok(Self {
            follows_dats,
            follows_maps,
            // UBSan would report each use of a guarded dat's handle, which is not aligned.
            guards_dats: follows_dats && !is_loaded(c"__ubsan_handle_type_mismatch_v1"),
            // Upstream's generated OpenMP code asks for a plan in every loop.
            guards_maps: looks.writes_maps && (follows_maps || is_loaded(c"omp_get_max_threads")),
            has_told: false,
            looks,
        })
    }
}

fn is_loaded(function: &CStr) -> bool {
    // SAFETY: the name is a string.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr()) }.is_null()
}

impl Library {
    /// Says once that arrays are being compared again and again, when that has begun to cost time.
    #[inline]
    pub(super) fn tell_of_comparing(&mut self) {
        if !self.watch.has_told && self.runtime.bytes_compared() > NOTICEABLE_BYTES {
            self.watch.has_told = true;
            let place = self.watch.looks.place.as_ref().map_or(String::new(), |place| format!(" (see {place})"));
            self.runtime.notice(format!(
                "loops are slow, since the program has used dat->data or map->map{place}, and those arrays are kept in \
                 step round each loop; translate every source file, and keep no such pointer from one lop2 call to the \
                 next, or read dats with op_fetch_data"
            ));
        }
    }
}

/// Takes account of code that has been loaded since `op_init`, before it runs.
pub fn looks_again() {
    if_running("loading a library", |library| {
        let before = &library.watch.looks;
        let now = before.clone().and(units::looks());
        if (before.dats, before.maps, before.writes_maps) == (now.dats, now.maps, now.writes_maps) {
            return Ok(());
        }
        library.absorb_everything()?;
        let followed_dats = library.watch.follows_dats;
        library.watch = Watch::new(&mut library.runtime, now)?;
        library.watch.follows_dats |= followed_dats;
        library.publish_everything()
    });
}
