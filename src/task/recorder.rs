//! Makes a task of each call. Every call passes here, so what can be settled once is in `check`.

use std::rc::Rc;

use super::exceptions::Catcher;
use super::local_arrays::SizedSources;
use super::meetings::Meetings;
use super::registry::Found;
use super::slow::Slow;
use super::{
    Application, Arg, CallSite, Callee, Care, CheckedCall, DeviceCode, HandOver, HeldOperator, HostCode, Kernel, Loop,
    LoopTask, Precaution, Program, Standing, Task, Variable, Wait, Work, check, refuse_on_ranks, rules,
};
use crate::base::{DatId, Result, SetId};
use crate::context::Context;
use crate::store::{Place, Store, edits};
use crate::sys::float::Mode;

/// A global of more bytes than this is copied only for a task that waits.
const SHORT: usize = 1 << 10;

const DEVICE_SET_ASIDE: &str = "the program has turned the GPU off, or has set a floating-point mode that a GPU lacks";

pub struct LoopCall<'a> {
    pub checked: Rc<CheckedCall>,
    pub name: &'a str,
    pub callee: Callee,
    /// From [`CheckedCall::captures`].
    pub captured: Vec<Variable>,
    /// What a Fortran kernel that was converted to C++ brings.
    pub conversion: Option<Conversion>,
    pub wait: Wait,
}

impl LoopCall<'_> {
    /// Whether it is known to do only what its arguments say, so that it can be in a chain with others.
    pub fn is_plain(&self) -> bool {
        self.checked.standing != Standing::Alone && self.conversion.as_ref().is_none_or(|it| it.hand_over.is_none())
    }

    /// As much as the program allows, and the task can do.
    fn wait_in(&self, context: &Context) -> Wait {
        let can_wait = self.wait != Wait::No
            && self.is_plain()
            && self.checked.standing == Standing::Anywhere
            && (self.wait == Wait::Yes || self.checked.copies.results.is_some())
            && self.callee.can_detach()
            && may_wait(context);
        if can_wait { self.wait } else { Wait::No }
    }
}

/// Whether any call may. A trap must come during the call that has caused it.
fn may_wait(context: &Context) -> bool {
    context.options.chains && !Mode::current().has_traps()
}

/// What one call of a converted Fortran kernel needs.
pub struct Conversion {
    /// Those of its automatic arrays.
    pub lengths: Vec<usize>,
    /// Its error path.
    pub hand_over: Option<HandOver>,
}

#[derive(Default)]
pub struct Recorder {
    /// `op_disable_mpi_reductions`.
    pub skips_rank_reductions: bool,
    /// `op_disable_device_execution`.
    pub is_device_disabled: bool,
    meetings: Meetings,
    sized_sources: SizedSources,
}

impl Recorder {
    /// Collective. Checks a call for the first time. Each of its arguments has passed [`rules::check_arg`], and `found`
    /// is from the registry. [`crate::store::distribute::ensure_halos`] must follow.
    pub fn check(
        &mut self,
        store: &mut Store,
        program: Program,
        site: &CallSite<'_>,
        found: Result<Found, Slow>,
        set: SetId,
        declared: Vec<Arg>,
    ) -> Result<CheckedCall> {
        check::check(store, &mut self.meetings, program, site, found, set, declared)
    }

    /// Collective. The task for a loop.
    #[inline]
    pub fn record_loop(&mut self, store: &mut Store, call: LoopCall<'_>) -> Result<Task> {
        let wait = call.wait_in(&store.context);
        let LoopCall { checked, name, callee, captured, conversion, .. } = call;
        let args = own_args(&checked, &captured, wait);
        let mut kernel = host_kernel(store, &checked, callee, wait);
        if checked.on_device {
            match self.device_code(&checked, &args, &captured, conversion.as_ref()) {
                Ok(code) => kernel.device = Some(Box::new(code)),
                Err(why) => {
                    store.context.notices.notice(format!("{}loop {name:?} runs on the CPU: {why}", checked.site));
                    kernel.why_not_faster = Some(why.to_string().into());
                }
            }
        }
        for precaution in &checked.precautions {
            self.take_precaution(
                store,
                &Loop { name, set: checked.set, args: &args },
                &checked,
                precaution,
                &mut kernel,
            )?;
        }
        if let Some(hand_over) = conversion.and_then(|conversion| conversion.hand_over) {
            allow_for(hand_over, &checked, &mut kernel);
        }
        let place = if kernel.device.is_some() { self.choose_place(&store.context) } else { Place::Host };
        if place == Place::Host && kernel.device.take().is_some() {
            kernel.why_not_faster = Some(DEVICE_SET_ASIDE.into());
        }
        let (name, id) = checked.intern(name, &store.context.events);
        let across_ranks = !self.skips_rank_reductions;
        // A trial of bodies learns from one call before the next.
        let is_on_trial = place == Place::Host && kernel.host.contest.is_some();
        let work = Work::Loop(LoopTask { checked, args, kernel, across_ranks, discards: wait == Wait::Discarding });
        Ok(Task { name, id, place, waits: wait != Wait::No && !is_on_trial, work })
    }

    /// The task that applies an operator to `dats`, of which the first is y and the others are its further inputs.
    pub fn record_application(
        &self,
        store: &Store,
        operator: &HeldOperator,
        dats: Vec<DatId>,
        time: f64,
        wait: Wait,
    ) -> Result<Task> {
        let value_bytes = rules::check_operands(store, &operator.definition, &dats)?;
        let name = &operator.definition.name;
        Ok(Task {
            name: name.as_str().into(),
            id: store.context.events.intern(name),
            place: self.choose_place(&store.context),
            waits: wait != Wait::No && may_wait(&store.context) && !operator.definition.calls_the_program(),
            work: Work::Operator(Application { operator: operator.clone(), dats, value_bytes, time }),
        })
    }

    fn device_code(
        &mut self,
        checked: &CheckedCall,
        args: &[Arg],
        captured: &[Variable],
        conversion: Option<&Conversion>,
    ) -> Result<DeviceCode, Slow> {
        let translated = checked.translated.as_deref().ok_or(Slow::NotTranslated)?;
        let code = translated.device_code(captured)?;
        match conversion {
            Some(conversion) => self.sized_sources.for_lengths(code, &conversion.lengths),
            None => self.sized_sources.for_lengths(code, &translated.measure.lengths(args)?),
        }
    }

    /// Collective. Has the elements run one after another, if an argument needs that on this mesh.
    fn take_precaution(
        &mut self,
        store: &mut Store,
        call: &Loop<'_>,
        checked: &CheckedCall,
        precaution: &Precaution,
        kernel: &mut Kernel,
    ) -> Result<()> {
        let Precaution { position, care, misuse } = precaution;
        let is_in_turn = match care {
            Care::Ordered { .. } => {
                call.maps().try_for_each(|map| edits::settle_map(store, map))?;
                self.meetings.happen(store, call, &checked.analysis, *position)?
            }
            care => *care == Care::InTurn,
        };
        if !is_in_turn {
            return Ok(());
        }
        if *care == (Care::Ordered { leaks: true }) && store.comm().size() > 1 {
            refuse_on_ranks(store, call.name, misuse)?;
        }
        if kernel.threaded || kernel.device.is_some() {
            let advice = match call.args[*position] {
                Arg::Dat(_) => "if any order will do, pass it as OP_RW",
                _ => "make it a plain sum, minimum or maximum, with op_arg_info for what goes with one",
            };
            let site = &checked.site;
            store
                .context
                .notices
                .notice(format!("{site}loop {:?} runs on one CPU thread: {misuse}; {advice}", call.name));
        }
        kernel.threaded = false;
        kernel.device = None;
        kernel.in_declared_order = true;
        kernel.why_not_faster = Some(misuse.as_str().into());
        Ok(())
    }

    /// Where a loop or an operator that has code for both places runs.
    fn choose_place(&self, context: &Context) -> Place {
        if context.open_device.is_none() || self.is_device_disabled {
            return Place::Host;
        }
        let mode = Mode::current();
        let why = if mode.has_traps() {
            "floating-point traps are enabled, as a GPU has none"
        } else if mode.rounds_directedly() {
            "the rounding mode is not to nearest, as a GPU's always is"
        } else if mode.flushes_to_zero() && !context.options.started_flushing {
            "flush-to-zero is on, as a GPU keeps subnormal numbers; set it before op_init if it is only for speed"
        } else {
            return Place::Device;
        };
        context.notices.notice(format!("loops and operators run on the CPU while {why}"));
        Place::Host
    }
}

/// A call's arguments, with its own captures, and copies of the globals that the program need not see again.
#[inline]
fn own_args(checked: &CheckedCall, captured: &[Variable], wait: Wait) -> Rc<[Arg]> {
    let mut args = Rc::clone(&checked.args);
    for (position, variable) in (checked.declared.len()..).zip(captured) {
        if let Arg::Global(global, _) = &mut Rc::make_mut(&mut args)[position] {
            global.bytes = variable.clone();
        }
    }
    let discarded = checked.copies.results.iter().flatten().filter(|_| wait == Wait::Discarding);
    for &position in checked.copies.inputs.iter().chain(discarded) {
        if wait == Wait::No && args[position].global().is_some_and(|global| global.bytes.len() > SHORT) {
            continue;
        }
        if let Arg::Global(global, _) | Arg::Info(global, _) = &mut Rc::make_mut(&mut args)[position] {
            global.bytes = global.bytes.copy();
        }
    }
    args
}

/// The fastest body that is right in the caller's floating-point mode.
#[inline]
fn host_kernel(store: &Store, checked: &CheckedCall, mut callee: Callee, wait: Wait) -> Kernel {
    let _object = if wait == Wait::No { None } else { callee.detach().map(Box::new) };
    let mode = Mode::current();
    let (choice, skips_tally) = match &checked.untallied {
        _ if mode.has_traps() || mode.rounds_directedly() => (&checked.without_lanes, false),
        Some(untallied) if wait == Wait::Discarding => (untallied, true),
        _ => (&checked.fastest, false),
    };
    let (body, body_name) = choice.contest.as_ref().map_or((choice.body, choice.name), |contest| contest.leader());
    let contest = choice.contest.as_ref().filter(|contest| contest.trial.winner().is_none()).cloned();
    Kernel {
        host: HostCode {
            callee,
            body,
            contest,
            catcher: Catcher::new(store, checked.set, checked.order.at_present(store)),
        },
        _object,
        threaded: checked.threaded && !checked.analysis.pattern.is_sequential(),
        skips_tally,
        grain: choice.grain,
        in_declared_order: false,
        device: None,
        hand_over: None,
        body_name,
        why_not_faster: choice.why_not_faster.clone(),
    }
}

/// Elements that must all take their turns cannot be put off, so the Fortran kernel runs them all.
fn allow_for(hand_over: HandOver, checked: &CheckedCall, kernel: &mut Kernel) {
    if kernel.in_declared_order || checked.analysis.pattern.is_sequential() {
        kernel.host.callee = hand_over.callee;
        kernel.host.body = None;
        kernel.host.contest = None;
        kernel.threaded = false;
        kernel.device = None;
    } else {
        kernel.hand_over = Some(Box::new(hand_over));
    }
}
