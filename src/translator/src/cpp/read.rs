//! Reading one C++ file: all that is taken from its syntax tree before that is dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clang::{Entity, EntityKind, Index};

use super::basis::Texts;
use super::calls::{Call, Calls};
use super::closure::Closure;
use super::constraints::Constraints;
use super::flow::{Flows, Text};
use super::summarise::Source;
use super::{basis, calls, cursor, dialect, extract, flags, flow, names, session, stored, summarise, variable_arrays};
use crate::analysis::Verdict;
use crate::call::{Access, Arg, Loop, Role};
use crate::description::Unit;
use crate::location::Place;
use crate::summary::{LoopSite, OpenSite, Summary};
use crate::tree::Symbol;
use crate::{Error, description};

/// The functions that `lop2/heap.h` defines.
const ALLOCATOR: [&str; 7] = ["malloc", "calloc", "realloc", "free", "aligned_alloc", "memalign", "posix_memalign"];

/// A file's loops as they would be if it were the whole program, and had no hidden state.
pub struct Parsed {
    unit: Unit,
    texts: Texts,
    /// What the copies of its kernels were made from.
    copied: Vec<Place>,
    /// As in `Flows`.
    constants: BTreeMap<Symbol, Vec<Place>>,
}

impl Parsed {
    pub fn into_unit(self, summary: &Summary, verdict: &Verdict) -> Unit {
        let Self { mut unit, texts, copied, constants } = self;
        unit.has_own_allocator = ALLOCATOR.iter().any(|name| summary.functions.contains_key(*name));
        let text_of = |symbol| &summary.functions[symbol].text;
        let guarded = verdict.guarded.iter().flat_map(text_of);
        let constants = verdict.traced.iter().filter_map(|symbol| constants.get(symbol)).flatten();
        unit.basis =
            texts.basis(copied.iter().chain(guarded), verdict.traced.iter().flat_map(text_of).chain(constants));
        unit.raw_access = Some(summary.raw_access.clone()).filter(|_| !texts.may_access_with_another_compiler());
        unit
    }
}

/// `adopted` are other files' loops, whose kernels this one defines.
pub fn file(
    index: &Index,
    source: &Path,
    flags: &[String],
    adopted: &[(Symbol, Loop)],
) -> Result<(Summary, Parsed), Error> {
    let parsed = session::parse(index, source, flags)?;
    let everything = parsed.get_entity().get_children();
    let top_level: Vec<Entity> = everything.iter().copied().filter(cursor::is_users).collect();
    let mut unit =
        Unit { source: description::Source::Included(source.into()), macros: macros(&top_level), ..Unit::default() };
    let constraints = Constraints::new(&top_level, flags::is_cxx20(flags));
    let dependencies = headers(&top_level).chain([source.to_owned()]).collect();
    let texts = Texts::new(&parsed, &everything, &dependencies, flags);
    let declarations = cursor::without_lop2s(top_level.iter().copied().filter(Entity::is_declaration));
    let Calls { known, open, taken } = calls::find(&declarations, adopted);
    let mut closures = sort_calls(known, &constraints, &mut unit);
    if let Some(flags) = flags::with_own_folder(flags, closures.iter().flat_map(|closure| &closure.needs.headers)) {
        return file(index, source, &flags, adopted);
    }
    note_open_sites(&open, &mut unit);
    for closure in &mut closures {
        dialect::restrict(closure, flags);
        if let Some(name) = texts.compilers_macro_in(closure) {
            closure.obstacle = Some(format!("its text depends on `{name}`, which each compiler sets in its own way"));
        }
    }

    let (pointed_at, addresses_taken): (Vec<Entity>, _) = taken.into_iter().unzip();
    let written = Text::all(&declarations);
    let kernels = closures.iter().map(|closure| closure.kernel).chain(pointed_at);
    let roots: Vec<Entity> = kernels.chain(written.iter().filter_map(Text::function_with_loops)).collect();
    let text = Source { top_level: &declarations, thread_private: &texts.thread_private() };
    let (mut functions, definitions) = summarise::functions(text, &roots);
    let Flows { stray_sites, callers, constants } = flow::add(&mut functions, &definitions, &written, &texts.doubts());
    let summary = Summary {
        functions,
        loops: unit.loops.iter().map(|par_loop| site(par_loop, &closures[par_loop.kernel])).collect(),
        open_sites: open,
        stray_sites,
        callers,
        addresses_taken,
        raw_access: summarise::raw_access::find(&declarations),
        dependencies,
    };

    if !closures.is_empty() {
        extract::extract(index, &top_level, &closures, flags, &mut unit)?;
        unit.program.stored = stored::find(&declarations, &unit.program);
        variable_arrays::check_arguments(&mut unit);
    }
    let copied = [basis::copied(&closures), basis::carried(&closures)].concat();
    Ok((summary, Parsed { unit, texts, copied, constants }))
}

fn site(par_loop: &Loop, closure: &Closure) -> LoopSite {
    let par_loop = Loop { args: par_loop.args[..closure.declared_params().len()].to_vec(), ..par_loop.clone() };
    LoopSite { kernel: names::symbol(closure.kernel), name: closure.name.clone(), par_loop }
}

/// Adds each call to `unit`, as a loop or as untranslated, and returns the loops' kernels.
fn sort_calls<'tu>(calls: Vec<Call<'tu>>, constraints: &Constraints<'tu>, unit: &mut Unit) -> Vec<Closure<'tu>> {
    const MISMATCH: &str = "its arguments and its kernel's differ in number";
    let mut closures: Vec<Closure> = Vec::new();
    for Call { mut par_loop, kernel } in calls {
        let known = kernel.and_then(|kernel| match closures.iter().position(|closure| closure.kernel == kernel) {
            Some(known) => Ok(known),
            None => Closure::of(kernel, closures.len(), constraints).map(|closure| {
                closures.push(closure);
                closures.len() - 1
            }),
        });
        let args = &mut par_loop.args;
        match known {
            Ok(kernel) if closures[kernel].declared_params().len() == args.len() => {
                let captured = |position| Arg::appended(position, Role::Global(Some(Access::Read)), Some(1));
                args.extend((args.len()..closures[kernel].params.len()).map(captured));
                unit.loops.push(Loop { kernel, ..par_loop });
            }
            Ok(_) => unit.untranslated.push((par_loop.location, MISMATCH.into())),
            Err(reason) => unit.untranslated.push((par_loop.location, reason)),
        }
    }
    unit.untranslated.dedup();
    closures
}

/// A call for which this file shows no kernel counts as untranslated, until another file does.
fn note_open_sites(sites: &[OpenSite], unit: &mut Unit) {
    const UNSEEN: &str = "its kernel is chosen at run time, and is no function whose address the files named take";
    for Loop { location, .. } in sites.iter().filter_map(|site| site.loops.first()) {
        let is_shown = unit.loops.iter().any(|it| it.location == *location);
        let calls = if is_shown { &mut unit.fallbacks } else { &mut unit.untranslated };
        if calls.iter().all(|(known, _)| known != location) {
            calls.push((location.clone(), UNSEEN.into()));
        }
    }
}

fn macros(top_level: &[Entity]) -> BTreeSet<String> {
    top_level.iter().filter(|it| it.get_kind() == EntityKind::MacroDefinition).filter_map(Entity::get_name).collect()
}

/// Less the system's. A header that `-include` names has no directive in the user's text, but its declarations are there.
fn headers(top_level: &[Entity]) -> impl Iterator<Item = PathBuf> {
    let file = |entity: &Entity<'_>| match entity.get_kind() {
        EntityKind::InclusionDirective => {
            entity.get_file().filter(|file| !file.get_offset_location(0).is_in_system_header()).map(|it| it.get_path())
        }
        _ => cursor::place(*entity).map(|(file, _)| file),
    };
    top_level.iter().filter_map(file)
}
