//! The executor that checks each step before the one within runs it.

use rustc_hash::FxHashSet;

use super::dry_run::{self, Scope};
use super::finding::{Finding, Topic};
use super::order;
use super::sandbox::Sandbox;
use super::subject::Subject;
use crate::base::{Error, Result, limits, sorted_distinct};
use crate::exec::{Executor, acquire};
use crate::schedule;
use crate::schedule::{Declared, LoopStep, OperatorStep, Step};
use crate::store::{Place, Store, consistency};
use crate::task::{Analysis, Loop};

/// Fails on all ranks if a kernel has a bug, and changes no value.
pub struct Checker {
    inner: Box<dyn Executor>,
    /// A warning's text changes from call to call, so this is what tells that a loop has had it.
    warned: FxHashSet<(String, Topic)>,
    /// The loops that cannot have a dry run on this rank. Each attempt might take seconds.
    given_up: FxHashSet<String>,
}

impl Executor for Checker {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        let pause = store.context.events.pause();
        match step {
            Step::Loop(step) => self.check_loop(step, store)?,
            Step::Chain(_) => unreachable!("no loop waits while it is checked"),
            Step::Operator(OperatorStep { application, .. }) => {
                consistency::check_operator(store, "lop2_apply", application.operator.definition())?;
                application.dats.iter().try_for_each(|&dat| consistency::check_dat(store, "lop2_apply", dat))?;
            }
        }
        store.context.events.resume(pause);
        self.inner.run(step, store)
    }
}

impl Checker {
    /// Wraps an executor that acquires its own data.
    pub fn new(inner: Box<dyn Executor>) -> Self {
        Self { inner, warned: FxHashSet::default(), given_up: FxHashSet::default() }
    }

    /// Collective. It goes by the modes that the call declares, and by the kernel as its own compiler made it.
    fn check_loop(&mut self, step: &LoopStep<'_>, store: &mut Store) -> Result<()> {
        let call = &Loop { args: &step.checked.declared, ..step.call };
        let analysis = Analysis::of(store, call, &[]);
        schedule::follow_map_edits(store, call, Place::Host)?;
        acquire(store, call, &analysis.halo_reads, Place::Host)?;
        store.finish_exchanges()?;

        let mesh = &store.mesh;
        let scope =
            Scope { lenient: store.context.options.lenient, checks_order: order::may_matter(&analysis.pattern) };
        let written = call.dats().filter(|arg| scope.checks_order && arg.access.writes());
        let sets = sorted_distinct(written.map(|arg| mesh[mesh.holder(arg.dat)].set).chain([call.set]));
        let declared = sets.into_iter().map(|set| (set, Declared::of(store, set))).collect();

        let count = call.elements(mesh);
        let findings = if count == 0 || self.given_up.contains(call.name) {
            Ok(Vec::new())
        } else {
            let subject = Subject::new(mesh, call, &step.checked.taken_bytes, count, declared);
            Sandbox::new(&subject, step.kernel.host.callee())
                .and_then(|mut sandbox| dry_run::findings(&mut sandbox, scope))
        };
        let findings = store.comm().agree(findings.map_err(|error| error.within("LOP2_CHECK")))?;
        self.report(store, call, &findings)
    }

    /// Collective. Fails with the first bug on any rank. Failing that, gives each kind of warning once for each loop.
    fn report(&mut self, store: &Store, call: &Loop<'_>, mine: &[Finding]) -> Result<()> {
        if store.comm().sum(mine.len()) == 0 {
            return Ok(());
        }
        let lists = store.comm().gather(&serde_json::to_vec(mine).expect("findings are plain data"));
        let decode = |(_, list): &(_, Vec<u8>)| serde_json::from_slice::<Vec<Finding>>(list).expect("just encoded");
        let mut all: Vec<Finding> = lists.iter().flat_map(decode).collect();
        all.sort_by_key(|finding| (finding.topic == Topic::Order, finding.precedence));
        let fatal = all.iter().find(|finding| finding.topic.is_fatal(store.context.options.lenient));
        store.comm().agree(fatal.map_or(Ok(()), |Finding { topic, text, .. }| {
            let way_out = if topic.can_be_meant() { "; LOP2_LENIENT=1 makes this a warning" } else { "" };
            Err(Error::new(format!("{text} (found by LOP2_CHECK{way_out})")))
        }))?;
        for Finding { topic, text, .. } in all {
            let warned = &mut self.warned;
            if warned.len() < limits::NOTICES && warned.insert((call.name.into(), topic)) {
                store.context.notices.warn(&format!("LOP2_CHECK: loop {:?}: {text}", call.name));
            }
        }
        if mine.iter().any(|finding| finding.topic == Topic::Unchecked) {
            self.given_up.insert(call.name.into());
        }
        Ok(())
    }
}
