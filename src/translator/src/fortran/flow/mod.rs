//! The flow of each procedure, from which the analysis proves that loops may wait.
//!
//! Fortran passes variables by reference, so a procedure gets a flow for each way in which its callers bind its dummies.
//! Only the variables that a waiting loop may hold are told apart, which keeps those ways few. They show as flows are
//! built, so building is repeated until nothing more is found.

mod builder;
mod call;
mod callers;
mod designator;
mod expression;
mod limits;
mod loop_call;
mod place;
mod statement;

use builder::{Builder, Findings};
use callers::Callers;
use limits::Limits;

use super::context::Context;
use super::convert::Conversion;
use super::intrinsics::{Usage, is_intrinsic};
use super::names::Names;
use super::summarise;
use super::syntax::ScopeKind;
use crate::summary::{Function, Summary};

/// Completes the summaries of the files that are translated.
pub fn add(summaries: &mut [Summary], context: &Context, conversions: &[Conversion], is_gfortran: bool) {
    // To ask the compiler about every name of a large program would take minutes.
    let is_common = |name: &str| name.starts_with("op_") || name.contains('(') || is_intrinsic(name, Usage::Function);
    let lacks = |module: &str, name: &str| is_common(name) && (context.names.lacks)(module, name);
    let names = Names::new(context.names.program, &lacks);

    let limits = Limits::new(&names, context, is_gfortran);
    let mains: Vec<_> = names.program.scopes.iter().filter(|scope| scope.kind == ScopeKind::Main).collect();
    let is_whole = matches!(mains[..], [main] if context.is_written(main.file))
        && summarise::first_unread(&Vec::from_iter(&*summaries)).is_none();
    let sites = loop_call::sites(context, conversions);
    let mut findings = Findings { callers: Callers::new(&names, &limits, is_whole), ..Findings::default() };
    let builder = loop {
        let mut builder = Builder::new(&names, &context.rules, &limits, &sites, findings.clone());
        builder.build_entry_points();
        if builder.findings == findings {
            break builder;
        }
        findings = builder.findings;
    };

    for ((unit, _), (symbol, flow)) in builder.flows {
        let functions = &mut summaries[names.scope(unit).file].functions;
        let function = functions.entry(symbol).or_insert(Function { is_exported: true, ..Function::default() });
        function.flow = Some(flow);
    }
    for (file, (summary, conversion)) in summaries.iter_mut().zip(conversions).enumerate() {
        summary.callers.has_main = mains.iter().any(|main| main.file == file);
        summary.callers.relies_on_main = is_whole;
        let sites = conversion.calls.iter().filter(|call| call.chosen.is_none()).map(|call| call.site);
        let stray = sites.filter(|site| !limits.can_follow(names.unit_of(site.scope)));
        summary.stray_sites = stray.map(loop_call::site_of).collect();
    }
}
