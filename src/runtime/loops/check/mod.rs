//! `LOP2_CHECK`: rehearses a loop in search of bugs in its kernel, before the loop runs as it otherwise would.
//!
//! The kernel is a black box in any language. It is called for each element (`rehearse`) on copies of its rows
//! (`scene`, `stage`), between pages that fault. Then it is called with other values where those must not matter
//! (`access`, `value`), and the whole loop is run in other orders (`order`).

mod access;
mod finding;
mod non_finite;
mod order;
mod rehearse;
mod scene;
mod stage;
mod value;

use rustc_hash::FxHashSet;

use super::super::{Place, Runtime};
use super::{Analysis, Body, Declared, Loop};
use crate::base::{Error, Result, SetId, limits};
use crate::plan::Section;
use finding::{Finding, Topic};
use rehearse::Brief;
use scene::Scene;
use stage::Stage;

/// What the checks remember of loops, by name.
#[derive(Default)]
pub struct Checks {
    /// A warning's text changes from call to call, so this is what tells that it has been given.
    warned: FxHashSet<(String, Topic)>,
    /// Those that cannot be rehearsed on this rank. Each attempt might take seconds.
    given_up: FxHashSet<String>,
}

impl Runtime {
    /// Collective. Fails on all ranks if the kernel has a bug, and changes no value. `body` must take any bindings.
    /// `taken_bytes` has, for each argument, the size of a value as the kernel takes it, or 0 if that is not known.
    pub fn check_loop(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        body: Body<'_>,
        taken_bytes: &[i32],
    ) -> Result<()> {
        self.note_loop(call, analysis)?;
        let account = self.times.id(call.name);
        self.begin(call, &analysis.halo_reads, Place::Host, Some(account))?;
        self.finish_exchanges()?;

        let brief = Brief { lenient: self.options.lenient, checks_order: order::may_matter(&analysis.pattern) };
        let written = call.dats().filter(|arg| brief.checks_order && arg.access.writes());
        let mut sets: Vec<SetId> =
            written.map(|arg| self.mesh[self.mesh.holder(arg.dat)].set).chain([call.set]).collect();
        sets.sort_unstable();
        sets.dedup();
        let declared = sets.into_iter().map(|set| (set, Declared::of(self, set))).collect();
        let count = Section::Exec.elements(self.mesh[call.set].sizes, analysis.reach).end;
        let findings = if count == 0 || self.checks.given_up.contains(call.name) {
            Ok(Vec::new())
        } else {
            let scene = Scene::new(&self.mesh, call, taken_bytes, count, declared);
            Stage::new(&scene, body).and_then(|mut stage| rehearse::findings(&mut stage, brief))
        };
        let findings = self.comm().agree(findings.map_err(|error| error.within("LOP2_CHECK")))?;
        self.report(call, &findings)
    }

    /// Collective. Fails with the first bug on any rank. Failing that, gives each kind of warning once for each loop.
    fn report(&mut self, call: &Loop<'_>, mine: &[Finding]) -> Result<()> {
        if self.comm().sum(mine.len()) == 0 {
            return Ok(());
        }
        let lists = self.comm().gather(&serde_json::to_vec(mine).expect("findings are plain data"));
        let decode = |(_, list): &(_, Vec<u8>)| serde_json::from_slice::<Vec<Finding>>(list).expect("just encoded");
        let mut all: Vec<Finding> = lists.iter().flat_map(decode).collect();
        all.sort_by_key(|finding| (finding.topic == Topic::Order, finding.precedence));
        let fatal = all.iter().find(|finding| finding.topic.is_fatal(self.options.lenient));
        self.comm().agree(fatal.map_or(Ok(()), |Finding { topic, text, .. }| {
            let way_out = if topic.can_be_meant() { "; LOP2_LENIENT=1 makes this a warning" } else { "" };
            Err(Error::new(format!("{text} (found by LOP2_CHECK{way_out})")))
        }))?;
        for Finding { topic, text, .. } in all {
            let warned = &mut self.checks.warned;
            if warned.len() < limits::NOTICES && warned.insert((call.name.into(), topic)) {
                self.warn(&format!("LOP2_CHECK: loop {:?}: {text}", call.name));
            }
        }
        if mine.iter().any(|finding| finding.topic == Topic::Unchecked) {
            self.checks.given_up.insert(call.name.into());
        }
        Ok(())
    }
}
