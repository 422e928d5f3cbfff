//! The constructor by which a translated file hands its loops and its facts to the library.

use super::spell;
use crate::description::Unit;
use crate::summary::Looks;
use crate::{Options, Target};

/// Priority 102 is before the program's own static initialisers, which may run loops.
pub fn constructor(unit: &Unit, specs: &[String], options: &Options) -> String {
    let target = match options.target {
        Target::Seq => "LOP2_TARGET_SEQ",
        Target::OpenMp => "LOP2_TARGET_OPENMP",
        Target::Cuda => "LOP2_TARGET_CUDA",
        Target::Hip => "LOP2_TARGET_HIP",
    };
    let mut text = String::from("__attribute__((constructor(102))) void lop2_register_this_file() {\n");
    if options.force_soa {
        text += "  lop2_announce(LOP2_USES_SOA);\n";
    }
    if !specs.is_empty() {
        text += &format!("  static const lop2_loop_spec loops[] = {{\n{}  }};\n", specs.concat());
    }
    let loops = if specs.is_empty() { "nullptr" } else { "loops" };
    text += &format!("  lop2_register_loops(LOP2_LOOP_ABI, {target}, {loops}, {});\n", specs.len());
    for (location, reason) in unit.fallbacks.iter().chain(&unit.untranslated) {
        let [file, reason] = [&location.file, reason].map(|text| spell::string(text));
        text += &format!("  lop2_left_untranslated({file}, {}, {reason});\n", location.line);
    }
    if let Some(pledge) = unit.pledge {
        text += &format!("  lop2_pledge({pledge:#x}ull);\n");
    }
    if let Some(Looks { dats, maps, writes_maps, place, is_guardable }) = &unit.looks {
        let [dats, maps] = [dats, maps].map(|exposure| *exposure as u8);
        let place = place.as_ref().map_or("nullptr".into(), |place| spell::string(&place.to_string()));
        let looks = format!("{{{dats}, {maps}, {}, {place}, {}}}", u8::from(*writes_maps), u8::from(*is_guardable));
        text += &format!("  if (lop2_looks_as_read) lop2::announce_as_read({looks});\n");
    }
    text + "}\n"
}
