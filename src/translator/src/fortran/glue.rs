//! What joins a file's Fortran to its converted kernels.
//!
//! Each call gets a C++ function that renews the kernel's copies of the program's variables, and tells the library
//! which translated loop is meant. It takes the variables of the kernel's host as arguments, and fetches the others
//! through small Fortran procedures.

use std::collections::BTreeSet;

use super::convert::{Call, Conversion, Converted, Route, namespace};
use super::flags::Kinds;
use super::flat::{Original, Variable, dimensions};
use super::names::Names;
use super::{stale, to_cpp};
use crate::emit::spell;
use crate::number::Scalar;

/// The names of one file's glue, which differ from those of any other file in the program.
pub struct Glue<'a> {
    pub tag: String,
    pub file_stem: String,
    pub conversion: &'a Conversion<'a>,
}

fn copies<'c>(call: &'c Call) -> impl Iterator<Item = (&'c Variable, &'c Original, Route)> {
    let all = call.outcome.iter().flat_map(|converted| &converted.copies);
    all.filter_map(|(variable, route)| Some((&**variable, variable.original()?, *route)))
}

fn passed<'c>(call: &'c Call) -> impl Iterator<Item = (&'c Variable, &'c Original)> {
    copies(call).filter(|(.., route)| *route == Route::Passed).map(|(variable, original, _)| (variable, original))
}

/// The statements that declare a dummy argument for a copy.
fn dummy(name: &str, copy: &Variable, original: &Original, intent: &str) -> String {
    let word = if copy.scalar.is_floating() { "real" } else { "integer" };
    format!("{word}(lop2_{}),intent({intent})::{name}{}", c_kind(copy.scalar), dimensions(&original.shape))
}

pub fn c_kind(scalar: Scalar) -> String {
    match scalar {
        Scalar::Float => "c_float".into(),
        Scalar::Double => "c_double".into(),
        integer => format!("c_int{}_t", 8 * integer.bytes()),
    }
}

pub fn use_kinds(kinds: impl IntoIterator<Item = String>) -> String {
    let kinds: BTreeSet<String> = kinds.into_iter().collect();
    format!(
        "use,intrinsic::iso_c_binding,only:{}",
        spell::list(kinds.iter().map(|kind| format!("lop2_{kind}=>{kind}")))
    )
}

/// C has no type for Fortran's default logical.
fn present_value(original: &Original) -> String {
    let designator = format!("{}{}", original.name, original.path);
    if original.is_logical { format!("merge(1_4,0_4,{designator})") } else { designator }
}

impl Glue<'_> {
    pub fn module(&self) -> String {
        format!("lop2_loops_{}", self.tag)
    }

    fn function(&self, call: usize) -> String {
        format!("lop2_loop_{}_{}", self.tag, call + 1)
    }

    fn fetcher(&self, copy: &Variable, kernel: usize) -> String {
        format!("lop2_fetch_{}_{kernel}_{}", self.tag, copy.id)
    }

    /// What a call of `op_par_loop_{count}` becomes.
    pub fn runner(&self, count: usize) -> String {
        format!("lop2_run_{}_{count}", self.tag)
    }

    /// Like `op_par_loop_N`, it takes arguments by value, so that the temporary array of a global lasts through the loop.
    fn define_runner(&self, count: usize) -> Vec<String> {
        let args = spell::list((1..=count).map(|position| format!("arg{position}")));
        vec![
            format!("subroutine {}(site,kernel,set,{args})", self.runner(count)),
            "use op2_fortran_reference,only:c_ptr,lop2_par_loop,op_arg,op_set".into(),
            "type(c_ptr),value::site".into(),
            "external kernel".into(),
            "type(op_set)::set".into(),
            format!("type(op_arg),value::{args}"),
            format!("call lop2_par_loop(site,kernel,set,(/{args}/))"),
            "end subroutine".into(),
        ]
    }

    /// What stands before the kernel in a call of a runner.
    pub fn first_argument(&self, call: usize) -> String {
        let values = passed(&self.conversion.calls[call]).map(|(_, original)| present_value(original));
        format!("{}({})", self.function(call), spell::list(values))
    }

    /// The statements of the module that a file's calls use.
    pub fn interfaces(&self, kinds: Kinds) -> Vec<String> {
        let Kinds { integer, real, double, .. } = kinds;
        let same_kinds = format!("kind(1)=={integer}.and.kind(1.0)=={real}.and.kind(1d0)=={double}");
        let mut statements = vec![format!("module {}", self.module()), "implicit none".into(), "public".into()];
        if !self.conversion.routines.is_empty() {
            statements.extend(stale::assertion("kinds_differ", &same_kinds));
        }
        statements.push("interface".into());
        for (number, call) in self.conversion.calls.iter().enumerate() {
            let names = spell::list((0..passed(call).count()).map(|position| format!("host{position}")));
            statements.push(format!("function {}({names}) result(site) bind(c)", self.function(number)));
            statements.push(use_kinds(passed(call).map(|(copy, _)| c_kind(copy.scalar)).chain(["c_ptr".into()])));
            let dummies = passed(call)
                .enumerate()
                .map(|(it, (copy, original))| dummy(&format!("host{it}"), copy, original, "in"));
            statements.extend(dummies.chain(["type(lop2_c_ptr)::site".into(), "end function".into()]));
        }
        statements.extend(["end interface".into(), "contains".into()]);
        let counts: BTreeSet<usize> = self.conversion.calls.iter().map(|call| call.site.count).collect();
        statements.extend(counts.into_iter().flat_map(|count| self.define_runner(count)));
        statements.push("end module".into());
        statements
    }

    /// Each procedure that fetches a variable: where it goes, its name, and its statements.
    pub fn fetchers(&self, names: &Names) -> Vec<(Route, String, Vec<String>)> {
        let mut all: Vec<(Route, String, Vec<String>)> = Vec::new();
        for call in &self.conversion.calls {
            let Ok(Converted { kernel, .. }) = call.outcome else { continue };
            for (copy, original, route) in copies(call).filter(|(.., route)| *route != Route::Passed) {
                let name = self.fetcher(copy, kernel);
                if all.iter().all(|(_, known, _)| *known != name) {
                    let statements = fetcher(&name, copy, original, route, names);
                    all.push((route, name, statements));
                }
            }
        }
        all
    }

    /// The converted kernels, and the function of each call.
    pub fn cpp(&self) -> String {
        let mut text = String::from("namespace {\n");
        for (number, routine) in self.conversion.routines.iter().enumerate() {
            let (name, namespace) = (&self.conversion.unit.kernels[number].name, namespace(number));
            text += &format!(
                "// {name}\nnamespace {namespace} {{\n{}}} // namespace {namespace}\n\n",
                to_cpp::host(routine)
            );
        }
        text += "} // namespace\n\nextern \"C\" {\n";
        self.conversion.calls.iter().enumerate().for_each(|(number, call)| text += &self.cpp_function(number, call));
        text + "} // extern \"C\"\n"
    }

    fn cpp_function(&self, number: usize, call: &Call) -> String {
        let (mut declarations, mut renewals, mut parameters) = (String::new(), String::new(), Vec::new());
        let (mut key, mut sizes) = ("nullptr".to_owned(), Vec::new());
        if let Ok(Converted { kernel, copies }) = &call.outcome {
            let namespace = namespace(*kernel);
            for (copy, route) in copies {
                let target = format!("{namespace}::{}", copy.identifier());
                if *route == Route::Passed {
                    renewals += &format!("  __builtin_memcpy({target}, host{}, sizeof {target});\n", parameters.len());
                    parameters.push(format!("const void *host{}", parameters.len()));
                } else {
                    declarations += &format!("void {}(void *);\n", self.fetcher(copy, *kernel));
                    renewals += &format!("  {}({target});\n", self.fetcher(copy, *kernel));
                }
            }
            key = format!("reinterpret_cast<const void *>(&{namespace}::kernel)");
            let (routine, used) = (&self.conversion.routines[*kernel], self.conversion.routines[*kernel].variables());
            sizes.extend(
                routine.arguments.iter().map(|it| if used.contains(it) { it.scalar.bytes() } else { 0 }.to_string()),
            );
        }
        // Upstream's name for the loop, which `OP_WHITELIST` matches.
        let loop_name = spell::string(&format!("{}_{}_{}", self.file_stem, number + 1, call.kernel_name));
        let reason = call.outcome.as_ref().err().map_or(stale::OBSTACLE.into(), |reason| spell::string(reason));
        let (name, file, line) =
            (spell::string(&call.kernel_name), spell::string(&call.site.location.file), call.site.location.line);
        format!(
            "\n{declarations}const lop2_call *{function}({parameters}) {{\n  \
             static const int sizes[{count}] = {{{sizes}}};\n  \
             static const int takes[{count}] = {{{takes}}};\n  \
             static lop2_call call;\n  \
             if (!call.name) {{\n    \
             const void *key = lop2_fortran_admit({loop_name}, {name}, {reason}) ? {key} : nullptr;\n    \
             call = {{key, {name}, {file}, {line}, nullptr, nullptr, sizes, takes, nullptr, nullptr}};\n  \
             }}\n{renewals}  return &call;\n}}\n",
            function = self.function(number),
            parameters = parameters.join(", "),
            count = call.site.count,
            sizes = sizes.join(", "),
            takes = call.takes.as_deref().unwrap_or_default().join(", "),
        )
    }
}

fn fetcher(name: &str, copy: &Variable, original: &Original, route: Route, names: &Names) -> Vec<String> {
    let mut statements = vec![format!("subroutine {name}(lop2_copy) bind(c)"), use_kinds([c_kind(copy.scalar)])];
    if let Some((block, members)) = &original.common {
        statements.extend(members.iter().map(|(_, declaration)| declaration.clone()));
        statements.push(format!("common/{block}/{}", spell::list(members.iter().map(|(name, _)| name.clone()))));
        if names.program.threadprivate_blocks.contains(block) {
            statements.push(format!("!$omp threadprivate(/{block}/)"));
        }
    } else if route == Route::Outside {
        statements.push(format!("use {},only:{}", names.scope(original.owner).name, original.name));
    }
    statements.push(dummy("lop2_copy", copy, original, "out"));
    statements.extend(original.is_logical.then(|| "intrinsic merge".into()));
    statements.extend([format!("lop2_copy={}", present_value(original)), "end subroutine".into()]);
    statements
}
