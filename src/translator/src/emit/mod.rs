//! Spelling a file's plan as C++, against the headers in `include/lop2`. Nothing is decided here.

mod bodies;
mod constants;
mod dense;
mod device;
mod guard;
mod kernel;
mod lanes;
mod names;
mod nest;
mod registration;
mod scalar;
mod spec;
mod team;
mod variable_arrays;
mod waiting;

use std::collections::BTreeSet;

use lop2_loop_abi::LOP2_LOOP_ABI;
use names::Names;

use crate::description::{Callee, Source, Unit};
use crate::plan::Plan;
use crate::{Options, Target};

const CPP_BANNER: &str = "// Made by `lop2 translate`. Compile this in place of the file that it includes.\n";
const FORTRAN_BANNER: &str =
    "// Made by `lop2 translate`. Compile this, and link it with the Fortran file of this name.\n";

pub fn file(unit: &Unit, plan: &Plan, options: &Options) -> String {
    // The headers refuse a version of the ABI that is not theirs.
    let includes = format!("#define LOP2_TRANSLATED_FOR {LOP2_LOOP_ABI}\n#include <lop2/translated.h>\n");
    let flows = unit.waiting.digest.map(|_| guard::as_read("lop2_flows_as_read", &unit.basis.macros_of_flows));
    let texts = flows.unwrap_or_default() + &guard::texts(&unit.basis);
    let kernels = match &unit.source {
        Source::None if unit.waiting.digest.is_none() => {
            return format!("{FORTRAN_BANNER}#include <lop2/fortran.h>\n{texts}");
        }
        Source::None => format!("{FORTRAN_BANNER}{includes}#include <lop2/fortran.h>\n{texts}\nLOP2_AFTER_SOURCE\n"),
        Source::Converted(glue) => {
            format!("{FORTRAN_BANNER}{includes}#include <lop2/fortran.h>\n{texts}\nLOP2_AFTER_SOURCE\n{glue}")
        }
        Source::Included(source) => {
            let is_for_gpu = matches!(options.target, Target::Cuda | Target::Hip);
            let heap =
                plan.watches_heap.then(|| format!("#define LOP2_FOR_GPU {is_for_gpu}\n#include <lop2/heap.h>\n"));
            format!(
                "{CPP_BANNER}{includes}{heap}\n{captured}{macros}{texts}\nLOP2_BEFORE_SOURCE\n#include \"{source}\"\nLOP2_AFTER_SOURCE\n",
                heap = heap.unwrap_or_default(),
                captured = captured_names(unit),
                macros = guard::macros(&unit.basis)
                    + &guard::as_read("lop2_compiled_as_read", &unit.basis.macros_of_raw_access),
                source = source.display(),
            )
        }
    };
    let loops = loops(unit, plan, options);
    kernels + &undefine_macros(&loops, &unit.macros) + &loops
}

/// For `lop2/captures.h`, which the source includes.
fn captured_names(unit: &Unit) -> String {
    let captures = unit.kernels.iter().flat_map(|kernel| kernel.callee.captures());
    let names: BTreeSet<String> = captures.filter_map(|it| Some(format!(" EACH({})", it.name.as_ref()?))).collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("#define LOP2_CAPTURED_NAMES(EACH){}\n", String::from_iter(names))
    }
}

/// What follows the text that defines the kernels.
fn loops(unit: &Unit, plan: &Plan, options: &Options) -> String {
    let mut names = Names::default();
    let kernels: String = plan.kernels.iter().map(|planned| kernel::namespace(unit, planned, &mut names)).collect();
    let lambdas = unit.kernels.iter().filter_map(|kernel| match &kernel.callee {
        Callee::Lambda(copy) => Some(format!("{}\n", copy.definition)),
        _ => None,
    });
    let constructor = registration::constructor(unit, plan, options);
    format!("{}\nnamespace {{\n{}{kernels}\n{constructor}}} // namespace\n", String::from_iter(lambdas), names.finish())
}

/// The lines that undefine those of the source's `macros` that are words of `generated`.
fn undefine_macros(generated: &str, macros: &BTreeSet<String>) -> String {
    let words = generated.lines().flat_map(|line| code_of(line).split(|c: char| !c.is_alphanumeric() && c != '_'));
    let in_the_way: BTreeSet<&str> =
        words.filter(|word| macros.contains(*word) && !word.starts_with("LOP2_")).collect();
    in_the_way.iter().map(|word| format!("#undef {word}\n")).collect()
}

/// A line of generated code, less any comment or message that fills the rest of it.
fn code_of(line: &str) -> &str {
    match line.trim_start().chars().next() {
        Some('"' | '/') => "",
        Some('.') => line.split('"').next().unwrap_or_default(),
        _ => line,
    }
}
