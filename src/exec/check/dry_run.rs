//! One rank's checks of one call. They run in a copy of the process, so the program sees nothing of them.

use super::access::{self, Prober};
use super::finding::{Finding, Topic};
use super::sandbox::{Poisoned, Probe, Sandbox};
use super::{non_finite, order};
use crate::base::{Error, Result};
use crate::sys::dry_run::{self, Ending, Failure, TIMEOUT_SECONDS, Watchdog};
use crate::sys::fences::Side;
use crate::task::Arg;

/// Addresses below this come from a null pointer.
const NEAR_NULL: usize = 4096;

#[derive(Clone, Copy)]
pub struct Scope {
    pub lenient: bool,
    pub checks_order: bool,
}

/// How closely the elements are looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// Each is called several times.
    Full,
    /// Each is called once, up to this one. That has its arguments poisoned one by one, and is the last.
    Suspect(usize),
    /// Each is called once, as in the loop itself.
    Once,
}

/// A dry run's findings, or the call that cut it short.
type Attempt = Result<Vec<Finding>, (Probe, Failure)>;

/// What the checks find, up to the first element with a bug.
pub fn findings(sandbox: &mut Sandbox<'_>, scope: Scope) -> Result<Vec<Finding>> {
    let mut attempted = attempt(sandbox, scope, Depth::Full)?;
    // The extra calls may be to blame, as when a kernel appends to an array of its own.
    if let Err((probe, failure)) = attempted
        && !matches!((probe.poisoned, failure), (Poisoned::Nothing, Failure::Stalled | Failure::Threw))
    {
        attempted = attempt(sandbox, scope, Depth::Suspect(probe.element))?;
        if attempted.as_ref().is_ok_and(|findings| !findings.iter().any(|it| it.topic.is_fatal(scope.lenient))) {
            attempted = attempt(sandbox, scope, Depth::Once)?;
            if let Ok(findings) = &mut attempted {
                findings.insert(0, Finding::unrepeatable());
            }
        }
    }
    Ok(match attempted {
        Ok(findings) => findings,
        // That is no bug, and the loop itself will throw too.
        Err((Probe { poisoned: Poisoned::Nothing, .. }, Failure::Threw)) => Vec::new(),
        Err((probe, failure)) => vec![explain(sandbox, probe, failure)],
    })
}

fn attempt(sandbox: &mut Sandbox<'_>, scope: Scope, depth: Depth) -> Result<Attempt> {
    let report = |watchdog: &Watchdog| serde_json::to_vec(&check(sandbox, watchdog, scope, depth)).unwrap_or_default();
    match dry_run::run(report).map_err(|cause| Error::new(format!("cannot fork the process: {cause}")))? {
        Ending::Finished(report) => serde_json::from_slice(&report).map(Ok).map_err(|it| Error::new(it.to_string())),
        Ending::Failed(label, failure) => Ok(Err((Probe::from_label(label), failure))),
    }
}

fn check(sandbox: &mut Sandbox<'_>, watchdog: &Watchdog, scope: Scope, depth: Depth) -> Vec<Finding> {
    let mut prober = Prober::new(watchdog, sandbox);
    let [mut after, mut unused] = [(); 2].map(|()| sandbox.before.clone());
    let mut findings: Vec<Finding> = Vec::new();
    let has = |findings: &[Finding], topic| findings.iter().any(|finding| finding.topic == topic);
    for &element in &sandbox.subject.elements {
        let is_suspect = depth == Depth::Suspect(element);
        sandbox.enter(element);
        sandbox.call_as_is(watchdog, Side::Back, &mut after);
        let mut misuse = None;
        if depth == Depth::Full || is_suspect {
            sandbox.call_as_is(watchdog, Side::Front, &mut unused);
            let is_settled = has(&findings, Topic::Unrepeatable) || has(&findings, Topic::Misuse);
            if !is_settled && (is_suspect || !prober.finds_no_misuse(sandbox, &after)) {
                misuse = prober.find_misuse(sandbox, &after);
            }
        }
        // A NaN of the loop's own making is not the program's when the next element reads it.
        let reports_given = !has(&findings, Topic::GivenNan) && !has(&findings, Topic::NonFinite);
        let mut is_over = is_suspect;
        for finding in misuse.into_iter().chain(non_finite::find(sandbox, &after, reports_given)) {
            is_over |= finding.topic.is_fatal(scope.lenient);
            findings.extend((!has(&findings, finding.topic)).then_some(finding));
        }
        if is_over {
            return findings;
        }
        sandbox.commit(&after);
    }
    if scope.checks_order && depth == Depth::Full && !has(&findings, Topic::Unrepeatable) {
        findings.extend(order::find(sandbox, watchdog));
    }
    findings
}

/// Why a call did not return.
fn explain(sandbox: &mut Sandbox<'_>, probe: Probe, failure: Failure) -> Finding {
    let subject = sandbox.subject;
    let deed = match failure {
        Failure::Between => {
            return Finding::general(
                Topic::Unchecked,
                "it is not checked: the forked process died, perhaps for want of memory",
            );
        }
        Failure::Touched(address) => format!("crashes at address {address:#x}"),
        Failure::Signal(signal) => format!("crashes with signal {signal}"),
        Failure::Threw => "throws an exception".into(),
        Failure::Quit => "ends the program".into(),
        Failure::Stalled => format!("does not return within {TIMEOUT_SECONDS} s"),
    };
    let bug = |position, what: String| subject.finding(Topic::Memory, probe.element, position, what);
    if let Poisoned::Only(position) = probe.poisoned
        && let Some(slot) = subject.slots.iter().find(|slot| slot.position == position)
    {
        return bug(Some(position), format!("{}: with other values there, it {deed}", access::misuse(slot.access)));
    }
    match failure {
        // The loop itself will do the same, and let the kernel say why.
        Failure::Quit | Failure::Threw | Failure::Stalled => subject.finding(
            Topic::Unchecked,
            probe.element,
            None,
            format_args!("the kernel {deed}, so the loop is not checked"),
        ),
        Failure::Touched(address) => {
            let Some((slot, offset)) = sandbox.trace(probe, address) else {
                let inactive = subject.call.args.iter().position(|arg| matches!(arg, Arg::Inactive(_)));
                let inactive = inactive.filter(|_| address < NEAR_NULL);
                let hint = inactive.map_or("", |_| ": it may use this or a later argument that is switched off");
                return bug(inactive, format!("the kernel {deed}{hint}"));
            };
            let dim = (subject.tables[slot.table].width / slot.ty.bytes) as isize;
            let what = match offset.div_euclid(slot.ty.bytes as isize) {
                index if (0..dim).contains(&index) => {
                    format!("it is passed as {}, but the kernel writes its value {index}", slot.access)
                }
                index => {
                    let way = if index < 0 { "before its start" } else { "past its end" };
                    format!("it has dim {dim}, but the kernel reaches {way}, to value {index}")
                }
            };
            bug(Some(slot.position), what)
        }
        Failure::Signal(_) | Failure::Between => bug(None, format!("the kernel {deed}")),
    }
}
