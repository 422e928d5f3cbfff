//! A kernel's source for a GPU: its pieces of the extract, with the program's variables read from `lop2_constants`.

use std::borrow::Cow;
use std::ops::Range;

use clang::{Entity, EntityKind, StorageClass};
use lop2_loop_abi::device_source::{KERNEL, capacity, value_type};

use super::closure::Closure;
use super::lower::{VARIABLE_CAPACITY, original_name};
use super::outline::Outline;
use super::{cursor, library, tables, types, variable_arrays};
use crate::description::{Constant, DeviceSource};
use crate::spell;
use crate::usage::Usage;

/// A place where the text mentions a static variable, or a length that varies. The GPU source has neither.
#[derive(Clone)]
pub struct Use {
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

/// A function with the kernel's parameters that calls it, which settles overloads and instantiates templates.
pub fn entry_point(closure: &Closure, name: &str) -> String {
    let params = closure.params.iter().enumerate();
    format!(
        "inline void {name}({}) {{ ::lop2_device::user::{}({}); }}",
        spell::list(params.clone().map(|(position, param)| format!("{} lop2_arg{position}", param.pointer_type))),
        closure.host_name.qualified,
        spell::list(params.map(|(position, _)| format!("lop2_arg{position}")))
    )
}

/// `uses`, with the bounds of a kernel's variable-length arrays ahead of the uses within them.
fn with_bounds(uses: &[Use], bounds: Vec<Range<usize>>) -> Vec<Use> {
    let bounds = bounds.into_iter().enumerate().map(|(number, span)| Use { span, form: Form::Bound(number) });
    let mut all: Vec<Use> = bounds.chain(uses.iter().cloned()).collect();
    all.sort_by_key(|it| it.span.start);
    all
}

/// The extract, as all of a file's kernels share it.
pub struct Extracted<'a, 'tu> {
    pub outline: &'a Outline<'a, 'tu>,
    pub text: &'a str,
    /// Where each piece of the outline is.
    pub pieces: &'a [Range<usize>],
    pub uses: Vec<Use>,
    pub is_cxx20: bool,
}

impl<'tu> Extracted<'_, 'tu> {
    /// `entry` is the kernel's entry point, and `pieces` are those that it needs.
    pub fn source(
        &self,
        closure: &Closure<'tu>,
        pieces: &[usize],
        entry: Entity,
        usages: &[Usage],
    ) -> Result<DeviceSource, String> {
        closure.host_reason.clone().map_or(Ok(()), Err)?;
        let measure = || variable_arrays::of(self.text, entry, &closure.params, usages);
        let (variable_arrays, bounds) = closure.needs.has_variable_arrays.then(measure).transpose()?.unzip();
        let bounds = bounds.unwrap_or_default();
        let defaults: String =
            (0..bounds.len()).map(|number| spell::default_capacity(number, VARIABLE_CAPACITY)).collect();
        let uses = if bounds.is_empty() { Cow::from(&self.uses) } else { with_bounds(&self.uses, bounds).into() };
        let Self { outline, text, .. } = self;
        let constants: Vec<Constant> = closure.needs.variables.iter().map(|(_, constant)| constant.clone()).collect();
        let mut source = constants_struct(closure) + &library::prelude(&closure.needs.library);
        for &piece in pieces.iter().filter(|piece| !outline.pieces[**piece].text.is_empty()) {
            if let Some(location) = &outline.pieces[piece].location {
                source += &format!("#line {} {}\n", location.line.max(1), spell::string(&location.file));
            }
            source += &match outline.pieces[piece].reduced_for(closure) {
                Some(reduced) => reduced + "\n",
                None => redirect_variables(text, &self.pieces[piece], &uses, &constants),
            };
        }
        source += &wrappers(closure, &constants);
        Ok(DeviceSource {
            text: defaults + &library::with_builtins(&source, self.is_cxx20),
            constants,
            variable_arrays,
        })
    }
}

/// What the library calls, and the types that it calls that with.
fn wrappers(closure: &Closure, constants: &[Constant]) -> String {
    let mut source = "#line 1 \"lop2 entry point\"\n".to_owned() + &entry_point(closure, "lop2_entry");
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
    source
        + &format!(
            "template <class... A> inline void {KERNEL}(A... args) {{ lop2_device::user::lop2_call(args...); }}\n"
        )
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

/// Finds the uses of static variables and the entry points.
pub fn survey(root: Entity) -> (Vec<Use>, Vec<Entity>) {
    let is_extern = |variable: Entity| variable.get_storage_class() == Some(StorageClass::Extern);
    let mut uses = Vec::new();
    let mut entries = Vec::new();
    for entity in cursor::descendants(root) {
        match entity.get_kind() {
            EntityKind::FunctionDecl if cursor::name(entity).starts_with("lop2_entry") => entries.push(entity),
            EntityKind::DeclRefExpr | EntityKind::MemberRefExpr => {
                let Some(variable) = entity.get_reference().filter(|it| cursor::is_static(*it)) else { continue };
                let form = if is_extern(variable) { Form::Extern } else { Form::Member };
                uses.extend(original_name(variable).map(|name| Use { span: cursor::span(entity), form: form(name) }));
            }
            EntityKind::VarDecl if is_extern(entity) => {
                let start = cursor::span(entity).start;
                uses.push(Use { span: start..start + "extern".len(), form: Form::Declaration });
            }
            _ => {}
        }
    }
    uses.sort_by_key(|it| it.span.start);
    uses.dedup_by_key(|it| it.span.start);
    (uses, entries)
}
