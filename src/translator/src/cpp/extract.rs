//! Parsing the kernels' closures on their own, and making GPU source from them.

use std::collections::BTreeSet;
use std::ops::Range;

use clang::diagnostic::Diagnostic;
use clang::{Entity, EntityKind, Index, StorageClass};
use lop2_loop_abi::device_source::{KERNEL, capacity, value_type};

use super::approximate::Approximator;
use super::closure::Closure;
use super::lower::{Lowering, original_name};
use super::outline::Outline;
use super::{cursor, equivalence, flags, library, lower, names, outline, session, tables, types, variable_arrays};
use crate::description::{Callee, Constant, DeviceSource, Identity, KernelInfo, LambdaCopy, Opaque};
use crate::tree::Program;
use crate::usage::{Reading, Usage};
use crate::{Error, spell, usage};

const UNFAITHFUL: &str = "its copy would compute with other overloads or types than it does";

pub struct Extract {
    /// One for each closure.
    pub kernels: Vec<KernelInfo>,
    pub program: Program,
    pub approximations: Program,
}

/// The text of all of a file's kernels.
struct Text {
    whole: String,
    /// Where each piece of the outline is.
    pieces: Vec<Range<usize>>,
    /// Where each closure's entry point is.
    entries: Vec<Range<usize>>,
}

/// A place where the text mentions a static variable, or a length that varies. The GPU source has neither.
#[derive(Clone)]
struct Use {
    span: Range<usize>,
    form: Form,
}

#[derive(Clone)]
enum Form {
    /// The word `extern`, which becomes `typedef`.
    Declaration,
    /// The name of a variable that is so declared.
    Extern(String),
    /// A static member, which stays declared.
    Member(String),
    /// The bound of the variable-length array with this number.
    Bound(usize),
}

pub fn extract<'tu>(
    index: &Index,
    top_level: &[Entity<'tu>],
    closures: &[Closure<'tu>],
    flags: &[String],
) -> Result<Extract, Error> {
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
    let (uses, entries) = survey(parsed.get_entity());
    let mut lowering = Lowering::new(&text.whole);
    let mut of_extract = Approximator::of_text(&text.whole);
    let mut of_original = Approximator::default();

    let mut extract_one = |((closure, entry), obstacle): ((&Closure<'tu>, &Range<usize>), Option<String>)| {
        let pieces = outline.pieces_of(closure);
        let spans: Vec<_> = pieces.iter().map(|piece| &text.pieces[*piece]).chain([entry]).collect();
        let failure = obstacle.or_else(|| first_error(&errors, &spans, &text));
        let function = entries.iter().find(|function| entry.contains(&cursor::span(**function).start));
        let faithful = || function.filter(|function| equivalence::is_faithful(closure.kernel, **function));
        let checked = failure.map_or_else(|| faithful().ok_or_else(|| UNFAITHFUL.to_owned()), Err);
        let body = checked.clone().map(|it| lowering.function(*it));
        let lowered = body.as_ref().ok().map(|entry| usage::of_kernel(lowering.program(), *entry, &closure.params));
        let mut approximation = None;
        let mut behaviour = match (lowered.filter(|it| it.is_complete), &checked) {
            (Some(behaviour), _) => behaviour,
            (None, Ok(function)) => {
                let entry = of_extract.entry(**function);
                usage::of_kernel(&of_extract.program, entry, &closure.params)
            }
            (None, Err(_)) => {
                let entry = *approximation.insert(of_original.entry(closure.kernel));
                usage::of_kernel(&of_original.program, entry, closure.declared_params())
            }
        };
        behaviour.usages.truncate(closure.declared_params().len());
        behaviour.usages.resize(closure.params.len(), Usage { reading: Reading::Fixed, ..Usage::default() });
        // Only the program's own compiler knows the order that it gives operands.
        let body = body.and_then(|entry| behaviour.unsequenced.map_or(Ok(entry), Err));
        let device = body.clone().and_then(|_| {
            closure.host_reason.clone().map_or(Ok(()), Err)?;
            let source = |uses: &[Use]| device_source(closure, &outline, &pieces, &text, uses, flags::is_cxx20(flags));
            let Some(function) = function.filter(|_| closure.needs.has_variable_arrays) else {
                return Ok(source(&uses));
            };
            let (variable_arrays, bounds) =
                variable_arrays::of(&text.whole, *function, &closure.params, &behaviour.usages)?;
            let defaults: String =
                (0..bounds.len()).map(|number| spell::default_capacity(number, lower::VARIABLE_CAPACITY)).collect();
            let source = source(&with_bounds(&uses, bounds));
            Ok(DeviceSource { text: defaults + &source.text, variable_arrays: Some(variable_arrays), ..source })
        });
        KernelInfo {
            name: closure.name.clone(),
            params: closure.params.clone(),
            declared_params: closure.declared_params().len(),
            symbol: names::symbol(closure.kernel),
            serial: None,
            relies_on: Vec::new(),
            side_effects: Default::default(),
            callee: callee(closure, checked.is_ok()),
            device,
            body,
            usages: behaviour.usages,
            approximation,
        }
    };
    let mut kernels: Vec<KernelInfo> =
        closures.iter().zip(&text.entries).zip(obstacles).map(&mut extract_one).collect();
    check_device_sources(index, &mut kernels, flags)?;
    Ok(Extract { kernels, program: lowering.finish(), approximations: of_original.program })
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
            kernel.device = Err(format!("it does not compile on its own: {}", error.get_text()));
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

/// A function with the kernel's parameters that calls it, which settles overloads and instantiates templates.
fn entry_point(closure: &Closure, name: &str) -> String {
    let params = closure.params.iter().enumerate();
    format!(
        "inline void {name}({}) {{ ::lop2_device::user::{}({}); }}",
        spell::list(params.clone().map(|(position, param)| format!("{} lop2_arg{position}", param.pointer_type))),
        closure.host_name.qualified,
        spell::list(params.map(|(position, _)| format!("lop2_arg{position}")))
    )
}

/// Finds the uses of static variables and the entry points.
fn survey(root: Entity) -> (Vec<Use>, Vec<Entity>) {
    let is_extern = |variable: Entity| variable.get_storage_class() == Some(StorageClass::Extern);
    let mut uses = Vec::new();
    let mut entries = Vec::new();
    cursor::for_each_descendant(root, |entity| match entity.get_kind() {
        EntityKind::FunctionDecl if cursor::name(entity).starts_with("lop2_entry") => entries.push(entity),
        EntityKind::DeclRefExpr | EntityKind::MemberRefExpr => {
            let Some(variable) = entity.get_reference().filter(|it| cursor::is_static(*it)) else { return };
            let form = if is_extern(variable) { Form::Extern } else { Form::Member };
            uses.extend(original_name(variable).map(|name| Use { span: cursor::span(entity), form: form(name) }));
        }
        EntityKind::VarDecl if is_extern(entity) => {
            let start = cursor::span(entity).start;
            uses.push(Use { span: start..start + "extern".len(), form: Form::Declaration });
        }
        _ => {}
    });
    uses.sort_by_key(|it| it.span.start);
    uses.dedup_by_key(|it| it.span.start);
    (uses, entries)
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
            (*obstacle, found) = (Some(complaint(error)), true);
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
    let has_copy = || {
        compiles
            && closure.carried.is_empty()
            && closure.needs.variables.iter().all(|(_, constant)| !constant.name.private)
            && closure
                .needs
                .entities
                .iter()
                .all(|it| it.get_semantic_parent() != closure.carried.class || closure.carried.class.is_none())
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

/// `uses`, with the bounds of a kernel's variable-length arrays ahead of the uses within them.
fn with_bounds(uses: &[Use], bounds: Vec<Range<usize>>) -> Vec<Use> {
    let bounds = bounds.into_iter().enumerate().map(|(number, span)| Use { span, form: Form::Bound(number) });
    let mut all: Vec<Use> = bounds.chain(uses.iter().cloned()).collect();
    all.sort_by_key(|it| it.span.start);
    all
}

fn device_source(
    closure: &Closure,
    outline: &Outline,
    pieces: &[usize],
    text: &Text,
    uses: &[Use],
    is_cxx20: bool,
) -> DeviceSource {
    let constants: Vec<Constant> = closure.needs.variables.iter().map(|(_, constant)| constant.clone()).collect();
    let mut source = constants_struct(closure) + &library::prelude(&closure.needs.library);
    for &piece in pieces.iter().filter(|piece| !outline.pieces[**piece].text.is_empty()) {
        if let Some(location) = &outline.pieces[piece].location {
            source += &format!("#line {} {}\n", location.line.max(1), spell::string(&location.file));
        }
        source += &match outline.pieces[piece].reduced_for(closure) {
            Some(reduced) => reduced + "\n",
            None => redirect_variables(&text.whole, &text.pieces[piece], uses, &constants),
        };
    }
    source += "#line 1 \"lop2 entry point\"\n";
    source += &entry_point(closure, "lop2_entry");
    let params = || closure.params.iter().enumerate();
    for (position, param) in params() {
        // The wrapper copies values, which it could not do with arrays.
        source += &match param.value_type.split_once('[') {
            Some((item, bounds)) => format!("\nstruct lop2_value{position} {{ {item} items[{bounds}; }};"),
            None => format!("\nusing lop2_value{position} = {};", param.value_type),
        };
    }
    // Only the copy among the constants has the device's pointers.
    let argument = |position: usize| {
        let is_it =
            |it: &Constant| it.capture.is_some_and(|it| closure.declared_params().len() + it.number == position);
        let field = constants.iter().position(is_it);
        field.map_or(format!("lop2_arg{position}"), |field| format!("lop2_constants.c{field}"))
    };
    // The library's wrapper need not know which of the kernel's pointers are const.
    source += &format!(
        "\ninline void lop2_call({}) {{ lop2_entry({}); }}\n}}}}\n",
        spell::list(params().map(|(position, _)| format!("const void *lop2_arg{position}"))),
        spell::list(params().map(|(position, param)| format!("({}){}", param.pointer_type, argument(position))))
    );
    for (position, _) in params() {
        source += &format!("using {} = lop2_device::user::lop2_value{position};\n", value_type(position));
    }
    source += &format!(
        "template <class... A> inline void {KERNEL}(A... args) {{ lop2_device::user::lop2_call(args...); }}\n"
    );
    DeviceSource { text: library::with_builtins(&source, is_cxx20), constants, variable_arrays: None }
}

/// The fields are bytes, so that the struct can come before the user's types, and needs no constructor.
fn constants_struct(closure: &Closure) -> String {
    let field = |(position, (variable, Constant { name, .. })): (usize, &(Entity, Constant))| {
        let ty = types::without_reference(cursor::type_of(*variable)?);
        let (align, bytes) = match tables::is_unsized_array(*variable) {
            true => (align_of::<usize>(), size_of::<usize>()),
            false => (ty.get_alignof().ok()?, ty.get_sizeof().ok()?),
        };
        Some(format!("  alignas({align}) char c{position}[{bytes}]; // {}\n", name.qualified))
    };
    let fields: String = closure.needs.variables.iter().enumerate().filter_map(field).collect();
    if fields.is_empty() {
        return fields;
    }
    spell::constants_struct(&fields)
}

/// The text of `span`, reading `constants` from `lop2_constants`.
fn redirect_variables(text: &str, span: &Range<usize>, uses: &[Use], constants: &[Constant]) -> String {
    let mut result = String::new();
    let mut copied = span.start;
    for it in uses.iter().filter(|it| span.contains(&it.span.start)) {
        let written = &text[it.span.clone()];
        let view = |variable: &str, ty: &str| {
            let field = constants.iter().position(|constant| constant.name.qualified == variable)?;
            Some(format!("lop2_view<{ty}>(LOP2_VARIABLE({field}, c{field}))"))
        };
        let replacement = match &it.form {
            _ if it.span.start < copied => None,
            Form::Declaration => Some("typedef".into()),
            Form::Bound(number) => Some(capacity(*number)),
            Form::Extern(variable) => view(variable, written),
            Form::Member(variable) => view(variable, &format!("decltype({written})")),
        };
        if let Some(replacement) = replacement {
            result = result + &text[copied..it.span.start] + &replacement;
            copied = it.span.end;
        }
    }
    result + &text[copied..span.end]
}
