//! Parsing the kernels' closures on their own, and describing each kernel.

use std::collections::BTreeSet;
use std::ops::Range;

use clang::diagnostic::Diagnostic;
use clang::{Entity, Index};

use super::approximate::Approximator;
use super::closure::Closure;
use super::device::{Extracted, entry_point};
use super::lower::Lowering;
use super::outline::Outline;
use super::{cursor, device, equivalence, flags, library, names, outline, session};
use crate::description::{Callee, DeviceSource, Identity, KernelInfo, LambdaCopy, Opaque, Safety, Unit};
use crate::usage::{Behaviour, Reading, Usage};
use crate::{Error, usage};

const UNFAITHFUL: &str = "its copy would compute with other overloads or types than it does";

/// The text of all of a file's kernels.
struct Text {
    whole: String,
    /// Where each piece of the outline is.
    pieces: Vec<Range<usize>>,
    /// Where each closure's entry point is.
    entries: Vec<Range<usize>>,
}

/// Gives `unit` a kernel for each closure, and their trees.
pub fn extract<'tu>(
    index: &Index,
    top_level: &[Entity<'tu>],
    closures: &[Closure<'tu>],
    flags: &[String],
    unit: &mut Unit,
) -> Result<(), Error> {
    let mut obstacles: Vec<Option<String>> = closures.iter().map(|closure| closure.obstacle.clone()).collect();
    let (outline, text, parsed) = loop {
        let candidates = std::iter::zip(closures, &obstacles).filter(|(_, it)| it.is_none()).map(|(it, _)| it);
        let outline = Outline::new(top_level, candidates.collect());
        let text = Text::new(&outline, closures, &obstacles);
        let parsed = session::parse_text(index, &text.whole, &flags::for_extract(flags))?;
        if !drop_culprits(&session::errors(&parsed), &outline, &text, closures, &mut obstacles) {
            break (outline, text, parsed);
        }
    };
    let errors = session::errors(&parsed);
    let (uses, entries) = device::survey(parsed.get_entity());
    let extracted = Extracted {
        outline: &outline,
        text: &text.whole,
        pieces: &text.pieces,
        uses,
        is_cxx20: flags::is_cxx20(flags),
    };
    let mut trees = Trees {
        exact: Lowering::new(&text.whole),
        of_extract: Approximator::of_text(&text.whole),
        of_original: Approximator::default(),
    };
    for ((closure, entry), obstacle) in closures.iter().zip(&text.entries).zip(obstacles) {
        let pieces = outline.pieces_of(closure);
        let spans: Vec<_> = pieces.iter().map(|piece| &text.pieces[*piece]).chain([entry]).collect();
        let function = entries.iter().find(|function| entry.contains(&cursor::span(**function).start));
        let copy = match obstacle.or_else(|| first_error(&errors, &spans, &text)) {
            Some(failure) => Err(failure),
            None => {
                function.copied().filter(|it| equivalence::is_faithful(closure.kernel, *it)).ok_or(UNFAITHFUL.into())
            }
        };
        unit.kernels
            .push(trees.describe(closure, copy, |entry, usages| extracted.source(closure, &pieces, entry, usages)));
    }
    unit.program = trees.exact.program;
    unit.approximations = trees.of_original.program;
    check_device_sources(index, &mut unit.kernels, flags)
}

/// The kernels' trees, from the most exact to the least.
struct Trees<'a, 'copy, 'tu> {
    exact: Lowering<'a, 'copy>,
    of_extract: Approximator<'copy>,
    of_original: Approximator<'tu>,
}

impl<'copy, 'tu> Trees<'_, 'copy, 'tu> {
    /// `copy` is the kernel's entry point in the extract, or why that is of no use.
    fn describe(
        &mut self,
        closure: &Closure<'tu>,
        copy: Result<Entity<'copy>, String>,
        device_source: impl FnOnce(Entity, &[Usage]) -> Result<DeviceSource, String>,
    ) -> KernelInfo {
        let body = copy.clone().map(|it| self.exact.function(it));
        let lowered = body.as_ref().ok().map(|entry| usage::of_kernel(&self.exact.program, *entry, &closure.params));
        let mut approximation = None;
        let Behaviour { mut usages, unsequenced, .. } = match (lowered.filter(|it| it.is_complete), &copy) {
            (Some(behaviour), _) => behaviour,
            (None, Ok(function)) => {
                let entry = self.of_extract.entry(*function);
                usage::of_kernel(&self.of_extract.program, entry, &closure.params)
            }
            (None, Err(_)) => {
                let entry = *approximation.insert(self.of_original.entry(closure.kernel));
                usage::of_kernel(&self.of_original.program, entry, closure.declared_params())
            }
        };
        let declared_params = closure.declared_params().len();
        usages.truncate(declared_params);
        usages.resize(closure.params.len(), Usage { reading: Reading::Fixed, ..Usage::default() });
        // Only the program's own compiler knows the order that it gives operands.
        let body = body.and_then(|entry| unsequenced.map_or(Ok(entry), Err));
        KernelInfo {
            name: closure.name.clone(),
            params: closure.params.clone(),
            declared_params,
            symbol: names::symbol(closure.kernel),
            callee: callee(closure, copy.is_ok()),
            device: body.clone().and(copy).and_then(|entry| device_source(entry, &usages)),
            body,
            usages,
            approximation,
            safety: Safety::default(),
        }
    }
}

/// One kernel's text may have leant on another's, so each finished source is parsed too, in a namespace of its own.
fn check_device_sources(index: &Index, kernels: &mut [KernelInfo], flags: &[String]) -> Result<(), Error> {
    let mut all = library::c_declarations() + "extern \"C\" int printf(const char *, ...);\n#define LOP2_CONSTANT\n";
    all += "#pragma clang diagnostic error \"-Wvla\"\n";
    let mut spans = Vec::new();
    for (number, kernel) in kernels.iter().enumerate() {
        let start = all.len();
        let source = kernel.device.as_ref().map_or("", |device| &device.text);
        all += &format!(
            "#undef lop2_device\n#define lop2_device lop2_device{number}\n\
             namespace lop2_apart{number} {{ namespace lop2_device {{}} }}\n\
             namespace lop2_device = lop2_apart{number}::lop2_device;\nnamespace lop2_apart{number} {{\n{source}}}\n"
        );
        spans.push(start..all.len());
    }
    let parsed = session::parse_text(index, &all, &flags::for_extract(flags))?;
    for error in session::errors(&parsed) {
        let offset = error.get_location().get_expansion_location().offset as usize;
        for (kernel, _) in
            kernels.iter_mut().zip(&spans).filter(|(it, span)| it.device.is_ok() && span.contains(&offset))
        {
            kernel.device = Err(complaint(&error));
        }
    }
    Ok(())
}

impl Text {
    fn new(outline: &Outline, closures: &[Closure], obstacles: &[Option<String>]) -> Self {
        let library: BTreeSet<_> = outline.closures.iter().flat_map(|closure| closure.needs.library.clone()).collect();
        let mut whole = library::c_declarations() + &library::prelude(&library);
        let mut append = |text: &str| {
            let start = whole.len();
            whole += text;
            whole.push('\n');
            start..whole.len()
        };
        let pieces = outline.pieces.iter().map(|piece| append(&piece.text)).collect();
        let entry = |(number, closure): (usize, &Closure)| match obstacles[number] {
            None => append(&entry_point(closure, &format!("lop2_entry{number}"))),
            Some(_) => 0..0,
        };
        let entries = closures.iter().enumerate().map(entry).collect();
        Self { whole: whole + "}}\n", pieces, entries }
    }

    /// Where an error, or else one of its notes, is in text that belongs to some kernels.
    fn place_of(&self, error: &Diagnostic) -> Option<usize> {
        let offset = |diagnostic: &Diagnostic| diagnostic.get_location().get_file_location().offset as usize;
        let is_owned = |offset: &usize| self.pieces.iter().chain(&self.entries).any(|span| span.contains(offset));
        std::iter::once(error).chain(&error.get_children()).map(offset).find(is_owned)
    }
}

fn complaint(error: &Diagnostic) -> String {
    format!("it does not compile on its own: {}", error.get_text())
}

/// The first error in `spans`, or else in text that belongs to no kernel in particular.
fn first_error(errors: &[Diagnostic], spans: &[&Range<usize>], text: &Text) -> Option<String> {
    let concerns_kernel =
        |error: &&Diagnostic| text.place_of(error).is_none_or(|offset| spans.iter().any(|span| span.contains(&offset)));
    errors.iter().find(concerns_kernel).map(complaint)
}

/// An error that belongs to no kernel would count against all. It may only follow from one that does, so this sets
/// aside the kernels of the first of those. It says whether there were any.
fn drop_culprits<'tu>(
    errors: &[Diagnostic],
    outline: &Outline<'_, 'tu>,
    text: &Text,
    closures: &[Closure<'tu>],
    obstacles: &mut [Option<String>],
) -> bool {
    let first_owned = errors.iter().find_map(|error| Some((error, text.place_of(error)?)));
    let Some((error, offset)) = first_owned.filter(|_| errors.iter().any(|it| text.place_of(it).is_none())) else {
        return false;
    };
    let mut found = false;
    for ((closure, entry), obstacle) in closures.iter().zip(&text.entries).zip(obstacles).filter(|it| it.1.is_none()) {
        if entry.contains(&offset) || outline.pieces_of(closure).iter().any(|it| text.pieces[*it].contains(&offset)) {
            *obstacle = Some(complaint(error));
            found = true;
        }
    }
    found
}

fn callee(closure: &Closure, compiles: bool) -> Callee {
    let kernel = closure.kernel;
    let identity = match cursor::is_call_operator(kernel) {
        true => names::class_name(kernel).map_or(Identity::Line, Identity::Class),
        false => Identity::Function(closure.host_name.clone()),
    };
    let is_of_its_class =
        |it: &Entity| closure.carried.class.is_some() && it.get_semantic_parent() == closure.carried.class;
    let has_copy = || {
        compiles
            && closure.carried.is_empty()
            && closure.needs.variables.iter().all(|(_, constant)| !constant.name.private)
            && !closure.needs.entities.iter().any(is_of_its_class)
    };
    match identity {
        Identity::Function(name) if names::can_pass_to(kernel) => Callee::Function(name),
        Identity::Line if names::can_pass_to(kernel) && has_copy() => Callee::Lambda(LambdaCopy {
            definition: outline::lambda_copy(closure),
            name: closure.host_name.qualified.clone(),
        }),
        identity => {
            let captures: Vec<_> = closure.carried.values.iter().map(|value| value.capture.clone()).collect();
            let value_bytes =
                names::value_bytes(kernel).into_iter().chain(captures.iter().map(|it| it.bytes)).collect();
            Callee::Opaque(Opaque { identity, value_bytes, captures })
        }
    }
}
