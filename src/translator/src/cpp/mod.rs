//! The C++ front end.
//!
//! It parses a file, finds its loops (`calls`, `args`), and works out what each kernel needs (`closure`). It prints
//! just that, free of macros and headers (`outline`, `library`), and parses the result again (`extract`). The second
//! parse proves that the text is self-contained, and yields the GPU source and the kernels' trees (`lower`).

mod args;
mod calls;
mod closure;
mod cursor;
mod effects;
mod extract;
mod flags;
mod library;
mod lower;
mod names;
mod outline;
mod session;
mod types;

use std::path::{Path, PathBuf};

use clang::{Entity, EntityKind, Index};

use crate::description::{Kernel, Loop, Unit};
use crate::{Error, Options};
use calls::Call;
use closure::Closure;
use extract::Extract;
use session::Session;

/// Describes each of `sources`.
pub fn describe_all(sources: &[PathBuf], options: &Options) -> Result<Vec<Unit>, Error> {
    let session = Session::open()?;
    let flags = flags::for_each(sources, options)?;
    session.in_parallel(sources.len(), |index, file| describe(index, &sources[file], &flags[file]))
}

fn describe(index: &Index, source: &Path, flags: &[String]) -> Result<Unit, Error> {
    let parsed = session::parse(index, source, flags)?;
    let top_level: Vec<Entity> = parsed.get_entity().get_children().into_iter().filter(cursor::is_users).collect();
    let mut unit = Unit::default();
    unit.dependencies.insert(source.to_owned());
    note_preprocessing(&top_level, &mut unit);

    let mut closures: Vec<Closure> = Vec::new();
    for Call { location, kernel, args } in calls::find(&top_level) {
        let known = kernel.and_then(|kernel| match closures.iter().position(|closure| closure.kernel == kernel) {
            Some(known) => Ok(known),
            None => Closure::of(kernel, closures.len()).map(|closure| {
                closures.push(closure);
                closures.len() - 1
            }),
        });
        match known {
            Ok(kernel) if closures[kernel].params.len() == args.len() => {
                let args = args::fit(args, &closures[kernel].params);
                unit.loops.push(Loop { kernel, location, args });
            }
            Ok(_) => unit.untranslated.push((location, "its arguments and its kernel's differ in number".into())),
            Err(reason) => unit.untranslated.push((location, reason)),
        }
    }
    let Extract { kernels, program } = extract::extract(index, &top_level, &closures, flags)?;
    unit.program = program;
    unit.kernels = std::iter::zip(closures, kernels)
        .map(|(closure, found)| Kernel {
            name: closure.name,
            callee: found.callee,
            params: closure.params,
            serial: closure.serial,
            device: found.device,
            body: found.body,
        })
        .collect();
    Ok(unit)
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
