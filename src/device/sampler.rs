//! Decides which spans' work the timer times, and emits their times once those are known.
//!
//! A tracer gets every one. Otherwise only some are timed, as events around each would slow short kernels. They would
//! also cut a graph in pieces, so a chain that may be one is timed as a whole.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::timer::{MOST_STAMPED, Method, Stretch, Timer};
use crate::base::Result;
use crate::events::{COLD_CALLS, Event, Events, Interval, NameId, Ticket};

/// After its cold calls, one of a task's calls in this many is timed, or one of so many chains. It is prime, so as not
/// to fall in step with a solver's cycle.
const SAMPLING_PERIOD: u64 = 31;
/// The most stretches between events that are unread.
const MOST_BETWEEN_EVENTS: usize = 256;

/// The work of one span, of one part of a group, or of a whole chain.
struct Sample {
    stretch: Stretch,
    /// Those whom it is for, with their weights.
    tickets: Vec<(Ticket, f64)>,
    /// Whether it is a chain's. Its tasks then weigh what they have taken when they were timed apart.
    is_of_chain: bool,
    /// The stream's overhead when it started; once it has stopped, how much of that it has timed.
    overhead: Duration,
}

/// A task's calls, either alone or in groups.
#[derive(Default)]
struct Calls {
    count: u64,
    shortest: Option<f64>,
}

#[derive(Default)]
struct State {
    open: Option<Sample>,
    calls: FxHashMap<(Option<NameId>, bool), Calls>,
    /// How many chains have begun, whether the latest is still running, and its sample.
    chains: u64,
    is_in_chain: bool,
    of_chain: Option<Sample>,
    /// For each method, oldest first.
    unread: [VecDeque<Sample>; 2],
}

pub struct Sampler {
    timer: Rc<Timer>,
    state: RefCell<State>,
}

impl Sampler {
    pub(super) fn new(timer: &Rc<Timer>) -> Self {
        Self { timer: Rc::clone(timer), state: RefCell::default() }
    }

    fn new_sample(&self, events: &Events, method: Method, is_of_chain: bool) -> Result<Sample> {
        Ok(Sample { stretch: self.timer.start(method)?, tickets: Vec::new(), is_of_chain, overhead: events.overhead() })
    }

    /// Notes that a chain's launches are about to be held back.
    pub(super) fn begin_chain(&self, events: &Events) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        state.chains += 1;
        state.is_in_chain = true;
        if state.chains.is_multiple_of(SAMPLING_PERIOD) && !events.is_traced() {
            state.of_chain = Some(self.new_sample(events, Method::Events, true)?);
        }
        Ok(())
    }

    pub(super) fn end_chain(&self, events: &Events) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        state.is_in_chain = false;
        state.of_chain.take().map_or(Ok(()), |sample| state.stop(sample, events))
    }

    /// Notes that the work of the latest span is about to be queued: its `task`'s, or that of its group's running loops.
    /// Returns where its kernels must leave their stamps, or 0.
    pub fn start(&self, events: &Events, task: Option<NameId>, method: Method) -> Result<u64> {
        let state = &mut *self.state.borrow_mut();
        state.open = None;
        if events.is_paused() {
            return Ok(0);
        }
        let mut is_due = events.is_traced();
        events.for_each_ticket(task, |ticket, _| is_due |= state.count_call(ticket));
        if is_due {
            state.of_chain = None;
            state.open = Some(self.new_sample(events, method, false)?);
        }
        let Some(sample) = state.open.as_mut().or(state.of_chain.as_mut()) else { return Ok(0) };
        events.for_each_ticket(task, |ticket, share| sample.tickets.push((ticket, share)));
        Ok(sample.stretch.stamps)
    }

    /// Notes that all of it has been queued.
    pub fn stop(&self, events: &Events) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        if let Some(sample) = state.open.take() {
            state.stop(sample, events)?;
        }
        if events.is_in_group() && events.needs_idle_device(Event::GroupEnded(&[])) {
            // Or the host's clock would give this part's time to a later one.
            self.timer.device.synchronize()?;
        }
        Ok(())
    }

    /// Waits for all that has been timed, and emits its times.
    pub fn flush(&self, events: &Events) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let unread = std::mem::take(&mut state.unread);
        unread.into_iter().flatten().try_for_each(|sample| state.deliver(sample, events))
    }
}

impl State {
    fn calls_of(&mut self, ticket: Ticket) -> &mut Calls {
        self.calls.entry((ticket.task, ticket.member.is_some())).or_default()
    }

    /// Returns whether that call is to be timed apart.
    fn count_call(&mut self, ticket: Ticket) -> bool {
        let calls = self.calls_of(ticket);
        calls.count += 1;
        let count = calls.count;
        ticket.task.is_some() && (count <= COLD_CALLS || !self.is_in_chain && count.is_multiple_of(SAMPLING_PERIOD))
    }

    fn stop(&mut self, mut sample: Sample, events: &Events) -> Result<()> {
        sample.stretch.stop()?;
        for &(ticket, _) in &sample.tickets {
            events.emit(Event::Queued(ticket));
        }
        let is_stamped = sample.stretch.stamps != 0;
        // The device idles between events while the host plans or compiles.
        sample.overhead = if is_stamped { Duration::ZERO } else { events.overhead() - sample.overhead };
        let unread = &mut self.unread[usize::from(is_stamped)];
        unread.push_back(sample);
        // One at a time, while the device has work. A burst would leave it idle.
        let most = if is_stamped { MOST_STAMPED } else { MOST_BETWEEN_EVENTS };
        let oldest = if unread.len() == most { unread.pop_front() } else { None };
        oldest.map_or(Ok(()), |oldest| self.deliver(oldest, events))
    }

    fn deliver(&mut self, sample: Sample, events: &Events) -> Result<()> {
        let Sample { stretch, mut tickets, is_of_chain, overhead } = sample;
        let whole = stretch.interval()?;
        if is_of_chain {
            for (ticket, weight) in &mut tickets {
                *weight = self.calls_of(*ticket).shortest.unwrap_or(0.0).max(f64::EPSILON);
            }
        }
        let total: f64 = tickets.iter().map(|(_, weight)| weight).sum();
        let mut start = whole.start + overhead;
        for (ticket, weight) in tickets {
            let seconds = (whole.seconds - overhead.as_secs_f64()).max(0.0) * weight / total;
            events.emit(Event::DeviceTimed(ticket, Interval { start, seconds }));
            start += Duration::from_secs_f64(seconds);
            if !is_of_chain {
                let shortest = self.calls_of(ticket).shortest.get_or_insert(seconds);
                *shortest = shortest.min(seconds);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;
    use crate::events::{Now, Span, Tracer};

    struct Tickets(Rc<RefCell<Vec<u64>>>);

    impl Tracer for Tickets {
        fn fold(&mut self, event: &Event<'_>, _: &Now) {
            if let Event::DeviceTimed(ticket, _) = event {
                self.0.borrow_mut().push(ticket.number);
            }
        }
    }

    #[test]
    fn a_tracer_gets_every_time_once_and_in_order() {
        for method in [Method::Events, Method::Stamps] {
            let events = Events::default();
            let tickets = Rc::default();
            events.set_tracer(Some(Box::new(Tickets(Rc::clone(&tickets)))));
            let sampler = Sampler::new(&Timer::new(Rc::new(Emulated::default())));
            let calls = 4 * MOST_STAMPED;
            for call in 0..calls {
                events.emit(Event::Began(Span::HandRun(None)));
                assert_eq!(sampler.start(&events, None, method).unwrap() != 0, method == Method::Stamps);
                sampler.stop(&events).unwrap();
                if call == MOST_STAMPED + 7 {
                    sampler.flush(&events).unwrap();
                }
            }
            sampler.flush(&events).unwrap();
            assert_eq!(tickets.take(), Vec::from_iter(1..=calls as u64));
        }
    }

    #[test]
    fn a_chain_is_timed_as_a_whole_and_its_loops_share_that_as_they_did_apart() {
        let events = Events::default();
        let sampler = Sampler::new(&Timer::new(Rc::new(Emulated::default())));
        let [long, short] = ["long", "short"].map(|name| events.intern(name));
        let pause = Duration::from_millis(5);
        for chain in 1..=SAMPLING_PERIOD {
            sampler.begin_chain(&events).unwrap();
            for id in [long, short] {
                events.emit(Event::Began(Span::Task { id, on_device: true, class: "Direct" }));
                sampler.start(&events, Some(id), Method::Events).unwrap();
                assert_eq!(sampler.state.borrow().open.is_some(), chain <= COLD_CALLS);
                // In the sampled chain, the time passes during the other loop.
                if (id == long && chain <= COLD_CALLS) || (id == short && chain == SAMPLING_PERIOD) {
                    std::thread::sleep(pause);
                }
                sampler.stop(&events).unwrap();
                events.emit(Event::Ended { bytes: 0 });
            }
            sampler.end_chain(&events).unwrap();
        }
        sampler.flush(&events).unwrap();
        let seconds = events.timings().lines[0].timing.seconds[0];
        assert!(seconds > 0.5 * SAMPLING_PERIOD as f64 * pause.as_secs_f64(), "{seconds}");
    }
}
