//! One rank's checks of one call. They run in a copy of the process, so the program sees nothing of them.

use super::access::{self, Prober};
use super::finding::{Finding, Topic};
use super::stage::{Cue, Poisoned, Stage};
use super::{non_finite, order};
use crate::base::{Error, Result};
use crate::runtime::Arg;
use crate::sys::dry_run::{self, Ending, Failure, TIMEOUT_SECONDS, Watchdog};
use crate::sys::fences::Side;

/// Addresses below this come from a null pointer.
const NEAR_NULL: usize = 4096;

#[derive(Clone, Copy)]
pub struct Brief {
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

/// A rehearsal's findings, or the call that cut it short.
type Outcome = Result<Vec<Finding>, (Cue, Failure)>;

/// What the checks find, up to the first element with a bug.
pub fn findings(stage: &mut Stage<'_>, brief: Brief) -> Result<Vec<Finding>> {
    let mut outcome = attempt(stage, brief, Depth::Full)?;
    // The extra calls may be to blame, as when a kernel appends to an array of its own.
    if let Err((cue, failure)) = outcome
        && !matches!((cue.poisoned, failure), (Poisoned::Nothing, Failure::Stalled | Failure::Threw))
    {
        outcome = attempt(stage, brief, Depth::Suspect(cue.element))?;
        if outcome.as_ref().is_ok_and(|findings| !findings.iter().any(|it| it.topic.is_fatal(brief.lenient))) {
            outcome = attempt(stage, brief, Depth::Once)?;
            outcome.iter_mut().for_each(|findings| findings.insert(0, Finding::unrepeatable()));
        }
    }
    Ok(match outcome {
        Ok(findings) => findings,
        // That is no bug, and the loop itself will throw too.
        Err((Cue { poisoned: Poisoned::Nothing, .. }, Failure::Threw)) => Vec::new(),
        Err((cue, failure)) => vec![explain(stage, cue, failure)],
    })
}

fn attempt(stage: &mut Stage<'_>, brief: Brief, depth: Depth) -> Result<Outcome> {
    let report = |watchdog: &Watchdog| serde_json::to_vec(&check(stage, watchdog, brief, depth)).unwrap_or_default();
    match dry_run::run(report).map_err(|cause| Error::new(format!("cannot fork the process: {cause}")))? {
        Ending::Finished(report) => serde_json::from_slice(&report).map(Ok).map_err(|it| Error::new(it.to_string())),
        Ending::Failed(label, failure) => Ok(Err((Cue::from_label(label), failure))),
    }
}

fn check(stage: &mut Stage<'_>, watchdog: &Watchdog, brief: Brief, depth: Depth) -> Vec<Finding> {
    let mut prober = Prober::new(watchdog, stage);
    let [mut after, mut unused] = [(); 2].map(|()| stage.before.clone());
    let mut findings: Vec<Finding> = Vec::new();
    let has = |findings: &[Finding], topic| findings.iter().any(|finding| finding.topic == topic);
    for &element in &stage.scene.elements {
        let is_suspect = depth == Depth::Suspect(element);
        stage.enter(element);
        stage.call_as_is(watchdog, Side::Back, &mut after);
        let mut accused = None;
        if depth == Depth::Full || is_suspect {
            stage.call_as_is(watchdog, Side::Front, &mut unused);
            let is_settled = has(&findings, Topic::Unrepeatable) || has(&findings, Topic::Misuse);
            if !is_settled && (is_suspect || !prober.acquits(stage, &after)) {
                accused = prober.accuse(stage, &after);
            }
        }
        // A NaN of the loop's own making is not the program's when the next element reads it.
        let reports_given = !has(&findings, Topic::GivenNan) && !has(&findings, Topic::NonFinite);
        let mut is_over = is_suspect;
        for finding in accused.into_iter().chain(non_finite::find(stage, &after, reports_given)) {
            is_over |= finding.topic.is_fatal(brief.lenient);
            findings.extend((!has(&findings, finding.topic)).then_some(finding));
        }
        if is_over {
            return findings;
        }
        stage.commit(&after);
    }
    if brief.checks_order && depth == Depth::Full && !has(&findings, Topic::Unrepeatable) {
        findings.extend(order::find(stage, watchdog));
    }
    findings
}

/// Why a call did not return.
fn explain(stage: &mut Stage<'_>, cue: Cue, failure: Failure) -> Finding {
    let scene = stage.scene;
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
    let bug = |position, what: String| scene.finding(Topic::Memory, cue.element, position, what);
    if let Poisoned::Only(position) = cue.poisoned
        && let Some(slot) = scene.slots.iter().find(|slot| slot.position == position)
    {
        return bug(Some(position), format!("{}: with other values there, it {deed}", access::misuse(slot.access)));
    }
    match failure {
        // The loop itself will do the same, and let the kernel say why.
        Failure::Quit | Failure::Threw | Failure::Stalled => scene.finding(
            Topic::Unchecked,
            cue.element,
            None,
            format_args!("the kernel {deed}, so the loop is not checked"),
        ),
        Failure::Touched(address) => {
            let Some((slot, offset)) = stage.trace(cue, address) else {
                let inactive = scene.call.args.iter().position(|arg| matches!(arg, Arg::Inactive(_)));
                let inactive = inactive.filter(|_| address < NEAR_NULL);
                let hint = inactive.map_or("", |_| ": it may use this or a later argument that is switched off");
                return bug(inactive, format!("the kernel {deed}{hint}"));
            };
            let dim = (scene.tables[slot.table].width / slot.ty.bytes) as isize;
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
