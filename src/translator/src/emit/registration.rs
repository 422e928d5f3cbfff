//! The constructor by which a translated file hands its loops and its facts to the library.

use super::{spec, waiting};
use crate::abi::{constant, enumerator, initialiser, string_or_null};
use crate::description::Unit;
use crate::plan::Plan;
use crate::summary::RawAccess;
use crate::{Options, Target, abi, spell};

/// Priority 102 is before the program's own static initialisers, which may run loops.
pub fn constructor(unit: &Unit, plan: &Plan, options: &Options) -> String {
    let specs: Vec<String> = plan.kernels.iter().flat_map(spec::of_loops).collect();
    let target = match options.target {
        Target::Seq => constant!(LOP2_TARGET_SEQ),
        Target::OpenMp => constant!(LOP2_TARGET_OPENMP),
        Target::Cuda => constant!(LOP2_TARGET_CUDA),
        Target::Hip => constant!(LOP2_TARGET_HIP),
    };
    let mut text = String::from("__attribute__((constructor(102))) void lop2_register_this_file() {\n");
    if options.force_soa {
        text += "  lop2_announce(LOP2_USES_SOA);\n";
    }
    if !specs.is_empty() {
        text += &abi::array("lop2_loop_spec", "loops", &specs);
    }
    let loops = if specs.is_empty() { "nullptr" } else { "loops" };
    text += &format!("  lop2_register_loops(LOP2_LOOP_ABI, {target}, {loops}, {});\n", specs.len());
    for (location, reason) in unit.fallbacks.iter().chain(&unit.untranslated) {
        let [file, reason] = [&location.file, reason].map(|text| spell::string(text));
        text += &format!("  lop2_left_untranslated({file}, {}, {reason});\n", location.line);
    }
    if let Some(digest) = unit.digest {
        text += &format!("  lop2_announce_digest({digest:#x}ull);\n");
    }
    if let Some(RawAccess { dats, maps, writes_maps, place, is_guardable }) = &unit.raw_access {
        let access = initialiser!(lop2_raw_access {
            dats: enumerator(*dats),
            maps: enumerator(*maps),
            writes_maps: writes_maps,
            place: string_or_null(place.as_ref().map(ToString::to_string)),
            is_guardable: is_guardable,
        });
        text +=
            &format!("  if (lop2_compiled_as_read) lop2::announce_as_read(__extension__ lop2_raw_access{access});\n");
    }
    text + &waiting::statements(&unit.waiting) + "}\n"
}
