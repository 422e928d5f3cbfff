//! How closely the library must watch the program's use of its arrays, given what the translator has seen.

use lop2_loop_abi::Exposure;

use crate::abi::faults;
use crate::abi::library::{Library, if_running};
use crate::base::Result;
use crate::ffi::loops::announced;
use crate::ffi::loops::units::{self, Looks};
use crate::runtime::Runtime;
use crate::store::Sight;
use crate::sys::affinity::loaded_function;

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
    /// Whether guards may stand between the program and a hidden order (`first_look`).
    pub awaits_looks: bool,
    has_told: bool,
}

impl Watch {
    pub fn new(runtime: &mut Runtime, looks: Looks) -> Result<Self> {
        if looks.exposure() >= Exposure::Escapes {
            runtime.store.make_arrays_freeable()?;
        }
        runtime.store.expect_dat_reads(looks.dats != Exposure::Never);
        if looks.writes_maps {
            runtime.store.expect_map_edits();
        }
        let follows_dats = looks.dats != Exposure::Never && runtime.context.device().is_some();
        let follows_maps = runtime.store.derives_from_maps();
        // Upstream's generated OpenMP code asks for a plan in every loop. In any other program a comparison will do.
        let asks_for_plans = announced().openmp && loaded_function(c"omp_get_max_threads").is_some();
        // UBSan would report each use of a guarded handle, which is not aligned.
        let may_guard = loaded_function(c"__ubsan_handle_type_mismatch_v1").is_none();
        let may_look = looks.exposure() != Exposure::Never;
        let is_default = runtime.context.options.renumber.is_none() && runtime.store.comm().size() == 1;
        let awaits_looks = may_look && looks.is_guardable && is_default && may_guard && faults::is_stood_in_for();
        Ok(Self {
            awaits_looks,
            follows_dats,
            follows_maps,
            guards_dats: may_guard && follows_dats,
            // A map is cheap enough to compare, where the program's masks and handlers are out of our sight.
            guards_maps: may_guard
                && looks.writes_maps
                && (follows_maps || asks_for_plans)
                && faults::is_stood_in_for(),
            has_told: false,
            looks,
        })
    }
}

impl Library {
    /// Says once that arrays are being compared again and again, when that has begun to cost time.
    #[inline]
    pub fn tell_of_comparing(&mut self) {
        if !self.watch.has_told && self.runtime.store.bytes_compared() > NOTICEABLE_BYTES {
            self.watch.has_told = true;
            let place = self.watch.looks.place.as_ref().map_or(String::new(), |place| format!(" (see {place})"));
            self.runtime.context.notices.notice(format!(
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
        if before.is_as_far_as(&now) {
            return Ok(());
        }
        library.absorb_everything()?;
        if let Some(why) = now.obstacle_to_renumbering() {
            library.runtime.store.restore_declared_order(&why)?;
            library.runtime.store.set_sight(Sight::Looks(why));
        }
        let followed_dats = library.watch.follows_dats;
        library.watch = Watch::new(&mut library.runtime, now)?;
        library.watch.follows_dats |= followed_dats;
        library.watch.awaits_looks = false;
        library.publish_everything()
    });
}
