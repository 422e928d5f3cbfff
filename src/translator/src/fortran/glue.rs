//! What joins a file's Fortran to its converted kernels.
//!
//! Each call gets a C++ function that renews the kernel's copies of the program's variables, and tells the library
//! which translated loop is meant. It takes the variables of the kernel's host as arguments, and fetches the others
//! through small Fortran procedures (`fetch`). A call whose kernel is known only when the program runs has such a function
//! for each kernel that it may be given, and one that picks among those.

use std::collections::BTreeSet;

use super::convert::{Call, Conversion, Execution, namespace};
use super::fetch::{FetchSite, c_kind, use_kinds};
use super::flags::Kinds;
use super::flat::Variable;
use super::names::Names;
use super::original::Original;
use super::syntax::{ScopeId, ScopeKind};
use super::{fetch, stale, to_cpp};
use crate::abi::{constant, or_null, string_or_null};
use crate::number::Scalar;
use crate::spell;

/// The names of one file's glue, which differ from those of any other file in the program.
pub struct Glue<'a> {
    pub tag: String,
    pub file_stem: String,
    pub conversion: &'a Conversion<'a>,
}

/// Each with the number of its kernel.
fn copies<'c>(call: &'c Call) -> impl Iterator<Item = (usize, &'c Variable, &'c Original, FetchSite)> {
    let (kernel, all) = match &call.execution {
        Execution::Converted { kernel, copies } => (*kernel, &copies[..]),
        _ => (0, &[][..]),
    };
    all.iter().filter_map(move |(variable, fetch_site)| Some((kernel, &**variable, variable.original()?, *fetch_site)))
}

/// The copies of the host's variables.
fn passed<'c>(call: &'c Call) -> impl Iterator<Item = (usize, &'c Variable, &'c Original, FetchSite)> {
    copies(call).filter(|(.., fetch_site)| matches!(fetch_site, FetchSite::Passed | FetchSite::Internal(_)))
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

    /// The function that yields the address of a kernel which a call may be given.
    fn locator(&self, kernel: ScopeId) -> String {
        format!("lop2_locate_{}_{kernel}", self.tag)
    }

    /// The calls that stand for the kernels which this one may be given.
    fn choices(&self, call: &Call) -> impl Iterator<Item = (usize, ScopeId)> {
        let number = call.chosen.is_none().then_some(call.number);
        let calls = self.conversion.calls.iter().enumerate().filter(move |(_, other)| Some(other.number) == number);
        calls.filter_map(|(position, other)| Some((position, other.chosen?)))
    }

    /// What stands before the `kernel` in a call of a runner.
    pub fn first_argument(&self, number: usize, kernel: &str) -> String {
        let call = &self.conversion.calls[number];
        let values = passed(call).map(|(kernel, copy, original, fetch_site)| match fetch_site {
            FetchSite::Passed => fetch::value(original, &original.designator()),
            _ => format!("{}()", self.fetcher(copy, kernel)),
        });
        let address = self.choices(call).next().map(|_| format!("lop2_address_{}({kernel})", self.tag));
        format!("{}({})", self.function(number), spell::list(values.chain(address)))
    }

    /// The statements of the module that a file's calls use.
    pub fn interfaces(&self, kinds: Kinds) -> Vec<String> {
        let Kinds { integer, real, double, .. } = kinds;
        let same_kinds = format!("kind(1)=={integer}.and.kind(1.0)=={real}.and.kind(1d0)=={double}");
        let mut statements = vec![
            format!("module {}", self.module()),
            format!("use op2_fortran_reference,only:lop2_address_{}=>lop2_address_of", self.tag),
            "implicit none".into(),
            "public".into(),
        ];
        if !self.conversion.routines.is_empty() {
            statements.extend(stale::assertion("kinds_differ", &same_kinds));
        }
        statements.push("interface".into());
        for (number, call) in self.conversion.calls.iter().enumerate().filter(|(_, call)| call.chosen.is_none()) {
            let mut dummies = Vec::new();
            let mut kinds = vec!["c_ptr".into(), "c_funptr".into(), c_kind(Scalar::INT)];
            for (position, (_, copy, original, fetch_site)) in passed(call).enumerate() {
                kinds.push(c_kind(copy.scalar));
                dummies.push(match fetch_site {
                    FetchSite::Passed => fetch::dummy(&format!("host{position}"), copy, original, "in"),
                    _ => format!("integer(lop2_c_int32_t),value::host{position}"),
                });
            }
            // No kernel that is chosen by its address has a host.
            dummies.extend(self.choices(call).next().map(|_| "type(lop2_c_funptr),value::host0".into()));
            let names = spell::list((0..dummies.len()).map(|position| format!("host{position}")));
            statements.push(format!("function {}({names}) result(site) bind(c)", self.function(number)));
            statements.push(use_kinds(kinds));
            statements.extend(dummies);
            statements.extend(["type(lop2_c_ptr)::site".into(), "end function".into()]);
        }
        statements.extend(["end interface".into(), "contains".into()]);
        let counts: BTreeSet<usize> = self.conversion.calls.iter().map(|call| call.site.count).collect();
        statements.extend(counts.into_iter().flat_map(|count| self.define_runner(count)));
        statements.push("end module".into());
        statements
    }

    /// Each procedure that fetches a variable or a kernel's address: where it goes, its name, and its statements.
    pub fn fetchers(&self, names: &Names) -> Vec<(FetchSite, String, Vec<String>)> {
        let mut all = Vec::new();
        let mut made = BTreeSet::new();
        for call in &self.conversion.calls {
            for (kernel, copy, original, fetch_site) in
                copies(call).filter(|(.., fetch_site)| *fetch_site != FetchSite::Passed)
            {
                let name = self.fetcher(copy, kernel);
                if made.insert(name.clone()) {
                    all.push((fetch_site, name.clone(), fetch::procedure(&name, copy, original, fetch_site, names)));
                }
            }
            if let Some(kernel) = call.chosen.filter(|kernel| made.insert(self.locator(*kernel))) {
                let name = self.locator(kernel);
                let scope = names.scope(kernel);
                let module = scope.host.filter(|host| names.scope(*host).kind == ScopeKind::Module);
                let fetch_site = module.map_or(FetchSite::After(scope.file), FetchSite::Within);
                all.push((fetch_site, name.clone(), fetch::address(&name, scope)));
            }
        }
        all
    }

    /// The converted kernels, and the function of each call.
    pub fn cpp(&self) -> String {
        let mut text = String::from("namespace {\n");
        for (number, definitions) in self.conversion.definitions.iter().enumerate() {
            let name = &self.conversion.unit.kernels[number].name;
            let namespace = namespace(number);
            text += &format!("// {name}\nnamespace {namespace} {{\n{definitions}}} // namespace {namespace}\n\n");
        }
        text += "} // namespace\n\nextern \"C\" {\n";
        let mut made = BTreeSet::new();
        for (kernel, copy, original, fetch_site) in self.conversion.calls.iter().flat_map(copies) {
            if fetch_site != FetchSite::Passed && made.insert((kernel, copy.id)) {
                let name = self.fetcher(copy, kernel);
                text += &fetch::cpp(&name, &key(kernel), &host_constant(kernel, copy), copy, original, fetch_site);
            }
        }
        for (number, call) in self.conversion.calls.iter().enumerate() {
            text += &self.cpp_function(number, call);
        }
        text + "} // extern \"C\"\n"
    }

    fn cpp_function(&self, number: usize, call: &Call) -> String {
        let mut declarations = String::new();
        let mut choices = String::new();
        let mut renewals = String::new();
        let mut parameters = Vec::new();
        for (choice, kernel) in self.choices(call) {
            declarations += &format!("lop2::procedure {}();\n", self.locator(kernel));
            choices += &format!("  if (kernel == {}()) return {}();\n", self.locator(kernel), self.function(choice));
            parameters = vec!["lop2::procedure kernel".to_owned()];
        }
        for (kernel, copy, original, fetch_site) in copies(call) {
            let name = self.fetcher(copy, kernel);
            let target = host_constant(kernel, copy);
            let key = key(kernel);
            let host = format!("host{}", parameters.len());
            renewals += &match fetch_site {
                FetchSite::Passed => {
                    parameters.push(format!("const void *{host}"));
                    format!("  lop2::renew({key}, {target}, {host}, sizeof {target});\n")
                }
                FetchSite::Internal(_) => {
                    parameters.push(format!("int {host}"));
                    format!("  {name}_pieces.finish({key}, {host});\n")
                }
                _ if fetch::is_whole(copy, original) => format!("  lop2::renew<{target}>({key}, {name});\n"),
                _ => format!("  {name}_pieces.finish({key}, {name}());\n"),
            };
        }
        let function = self.function(number);
        let parameters = parameters.join(", ");
        let site = self.site(call);
        format!(
            "\n{declarations}const lop2_fortran_site *{function}({parameters}) {{\n{choices}{site}{renewals}  return &site;\n}}\n"
        )
    }

    /// The statements that define a call's `site`, and fill it in when the call is first made.
    fn site(&self, call: &Call) -> String {
        let (kernel, reason) = match &call.execution {
            Execution::Converted { kernel, .. } => (Some(*kernel), None),
            Execution::Threaded { kernel, reason } => (Some(*kernel), Some(reason)),
            Execution::Serial(reason) => (None, Some(reason)),
        };
        let routine = kernel.and_then(|kernel| self.conversion.routines.get(&kernel));
        let conversion = routine.and(kernel).map(|kernel| format!("{}::conversion", namespace(kernel)));
        let mut takes = call.takes.clone().unwrap_or_default();
        takes.extend(routine.and_then(|routine| routine.recovery.as_ref()).map(|_| constant!(LOP2_TAKES_CONST)));
        let sizes = routine.map(|routine| {
            let used = routine.variables();
            spell::list(routine.arguments.iter().map(|it| if used.contains(it) { it.scalar.bytes() } else { 0 }))
        });
        // Upstream's name for the loop, which `OP_WHITELIST` matches.
        let loop_name = spell::string(&format!("{}_{}_{}", self.file_stem, call.number + 1, call.kernel_name));
        let name = spell::string(&call.kernel_name);
        let file = spell::string(&call.site.location.file);
        let line = call.site.location.line;
        format!(
            "  static const int sizes[{count}] = {{{sizes}}};\n  \
             static const int takes[{count}] = {{{takes}}};\n  \
             static lop2_fortran_site site;\n  \
             lop2_call &call = site.call;\n  \
             if (!call.name) {{\n    \
             call.kernel = {key}, call.name = {name}, call.file = {file}, call.line = {line};\n    \
             call.unit = &lop2::this_unit;\n    \
             call.value_bytes = sizes, call.takes = takes, site.conversion = {conversion};\n    \
             lop2_fortran_admit(&call, {loop_name}, {reason}, {obstacle});\n  \
             }}\n",
            count = routine.map_or(call.site.count, |routine| routine.arguments.len()),
            conversion = or_null(conversion),
            sizes = sizes.unwrap_or_default(),
            takes = takes.join(", "),
            key = or_null(kernel.map(key)),
            reason = string_or_null(reason),
            obstacle = stale::OBSTACLE,
        )
    }
}

/// The address by which the library knows a kernel.
fn key(kernel: usize) -> String {
    format!("reinterpret_cast<const void *>(&{}::kernel)", namespace(kernel))
}

fn host_constant(kernel: usize, copy: &Variable) -> String {
    format!("{}::{}", namespace(kernel), to_cpp::constant_name(copy))
}
