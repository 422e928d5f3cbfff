//! How closely the library must watch the program's use of its arrays, given what the translator has seen.

use lop2_loop_abi::Exposure;

use super::raw_access::RawAccess;
use crate::abi::announced::announced;
use crate::abi::faults;
use crate::base::Result;
use crate::store::{Store, arrays, edits};
use crate::sys::loader::loaded_function;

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
