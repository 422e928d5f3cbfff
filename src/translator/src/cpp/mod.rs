//! The C++ front end.
//!
//! It parses a file, finds its loops (`calls`, `args`), and works out what each kernel needs (`closure`). It prints
//! just that, free of macros and headers (`outline`, `library`), and parses the result again (`extract`). The second
//! parse proves that the text is self-contained, and yields the GPU source and the kernels' trees (`lower`).

mod args;
mod basis;
mod calls;
mod closure;
mod constraints;
mod cursor;
mod directives;
mod effects;
mod extract;
mod flags;
#[cfg(fuzzing)]
pub mod fuzzing;
mod library;
mod likeness;
mod lower;
mod names;
mod outline;
mod printer;
mod session;
mod types;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clang::{Entity, EntityKind, Index, Usr};

use crate::description::{Loop, Unit};
use crate::{Error, Options};
use calls::Call;
use closure::Closure;
use constraints::Constraints;
use extract::Extract;
pub use flags::database_file;
use session::Session;
pub use session::parser_version;

/// A loop whose kernel is only declared in its file.
struct Stray {
    /// libclang's name for the kernel, which is the same in every file.
    symbol: Usr,
    /// The loop's position in its unit.
    position: usize,
}

/// A unit, and how it bears on others.
struct Described {
    unit: Unit,
    strays: Vec<Stray>,
    /// The kernels that it has bodies for.
    defined: Vec<Usr>,
}

/// Describes the sources that are `stale`, and any other that defines one of their kernels.
///
/// The library finds a loop by its kernel's address, so it can be translated in the file that has that kernel.
pub fn describe_all(sources: &[PathBuf], stale: &[bool], options: &Options) -> Result<Vec<Option<Unit>>, Error> {
    if !stale.contains(&true) {
        return Ok(stale.iter().map(|_| None).collect());
    }
    let session = Session::open()?;
    let flags = flags::for_each(sources, options)?;
    let mut all = session.in_parallel(sources.len(), |index, file| {
        stale[file].then(|| describe(index, &sources[file], &flags[file], &[])).transpose()
    })?;
    let strays = all
        .iter()
        .flatten()
        .flat_map(|it| it.strays.iter().map(|stray| (&stray.symbol, &it.unit.loops[stray.position])));
    let offered: Vec<(Usr, Loop)> = strays.map(|(symbol, par_loop)| (symbol.clone(), par_loop.clone())).collect();
    if offered.is_empty() || sources.len() == 1 {
        return Ok(all.into_iter().map(|it| it.map(|it| it.unit)).collect());
    }
    all = session
        .in_parallel(sources.len(), |index, file| describe(index, &sources[file], &flags[file], &offered).map(Some))?;
    let adopted: Vec<Usr> = all.iter().flatten().flat_map(|it| it.defined.clone()).collect();
    let dependencies: BTreeSet<PathBuf> = all.iter().flatten().flat_map(|it| it.unit.dependencies.clone()).collect();
    let settle = |Described { mut unit, strays, .. }| {
        for stray in strays.iter().rev().filter(|stray| adopted.contains(&stray.symbol)) {
            unit.loops.remove(stray.position);
        }
        unit.dependencies.clone_from(&dependencies);
        unit
    };
    Ok(all.into_iter().map(|it| it.map(settle)).collect())
}

/// `offered` are other files' loops, to take on if their kernels are defined here.
fn describe(index: &Index, source: &Path, flags: &[String], offered: &[(Usr, Loop)]) -> Result<Described, Error> {
    let parsed = session::parse(index, source, flags)?;
    let everything = parsed.get_entity().get_children();
    let top_level: Vec<Entity> = everything.iter().copied().filter(cursor::is_users).collect();
    let mut unit = Unit::default();
    unit.dependencies.insert(source.to_owned());
    note_preprocessing(&top_level, &mut unit);
    let constraints = Constraints::new(&top_level, flags::is_cxx20(flags));
    let closures = sort_calls(calls::find(&top_level, offered), &constraints, &mut unit);
    let stray = |(position, par_loop): (usize, &Loop)| {
        let kernel = Some(closures[par_loop.kernel].kernel).filter(|kernel| kernel.get_definition().is_none())?;
        Some(Stray { symbol: kernel.get_usr()?, position })
    };
    let strays: Vec<Stray> = unit.loops.iter().enumerate().filter_map(stray).collect();
    unit.depends_on_others = !strays.is_empty();
    let defined = closures.iter().filter_map(|closure| closure.kernel.get_definition()?.get_usr()).collect();
    let Extract { kernels, program } = extract::extract(index, &top_level, &closures, flags)?;
    unit.basis = basis::of(&everything, &unit.dependencies, &closures, flags);
    (unit.kernels, unit.program) = (kernels, program);
    Ok(Described { unit, strays, defined })
}

/// Adds each call to `unit`, as a loop or as untranslated, and returns the loops' kernels.
fn sort_calls<'tu>(calls: Vec<Call<'tu>>, constraints: &Constraints<'tu>, unit: &mut Unit) -> Vec<Closure<'tu>> {
    let mut closures: Vec<Closure> = Vec::new();
    for Call { location, name_line, kernel, args } in calls {
        let known = kernel.and_then(|kernel| match closures.iter().position(|closure| closure.kernel == kernel) {
            Some(known) => Ok(known),
            None => Closure::of(kernel, closures.len(), constraints).map(|closure| {
                closures.push(closure);
                closures.len() - 1
            }),
        });
        match known {
            Ok(kernel) if closures[kernel].params.len() == args.len() => {
                let args = args::fit(args, &closures[kernel].params);
                unit.loops.push(Loop { kernel, location, name_line, args });
            }
            Ok(_) => unit.untranslated.push((location, "its arguments and its kernel's differ in number".into())),
            Err(reason) => unit.untranslated.push((location, reason)),
        }
    }
    closures
}

fn note_preprocessing(top_level: &[Entity], unit: &mut Unit) {
    for entity in top_level {
        match entity.get_kind() {
            EntityKind::MacroDefinition => unit.macros.extend(entity.get_name()),
            EntityKind::InclusionDirective => {
                let header = entity.get_file().filter(|file| !file.get_offset_location(0).is_in_system_header());
                unit.dependencies.extend(header.map(|file| file.get_path()));
            }
            _ => {}
        }
    }
}
