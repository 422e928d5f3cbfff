//! Decides which spans' work the timer times, and emits their times once those are known.
//!
//! A tracer gets every one. Otherwise only some are timed, as events around each would slow short kernels.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::timer::{MOST_STAMPED, Method, Stretch, Timer};
use crate::base::Result;
use crate::events::{COLD_CALLS, Event, Events, Interval, NameId, Ticket};

/// After its cold calls, one of a task's calls in this many is timed. It is prime, so as not to fall in step with a
/// solver's cycle.
const SAMPLING_PERIOD: u64 = 31;
/// The most stretches between events that are unread.
const MOST_BETWEEN_EVENTS: usize = 256;

/// One span's work, or one part of a group's.
struct Sample {
    stretch: Stretch,
    /// Those whom it is for, with their shares.
    tickets: Vec<(Ticket, f64)>,
    /// The stream's overhead when it started; once it has stopped, how much of that it has timed.
    overhead: Duration,
}

#[derive(Default)]
struct State {
    open: Option<Sample>,
    /// How often each task has been called: alone, and in groups.
    calls: FxHashMap<NameId, [u64; 2]>,
    /// For each method, oldest first.
    unread: [VecDeque<Sample>; 2],
}

impl State {
    /// Returns whether that call is to be timed.
    fn count_call(&mut self, ticket: Ticket) -> bool {
        let Some(task) = ticket.task else { return false };
        let calls = &mut self.calls.entry(task).or_default()[usize::from(ticket.member.is_some())];
        *calls += 1;
        *calls <= COLD_CALLS || calls.is_multiple_of(SAMPLING_PERIOD)
    }
}

pub struct Sampler {
    timer: Rc<Timer>,
    state: RefCell<State>,
}

impl Sampler {
    pub(super) fn new(timer: &Rc<Timer>) -> Self {
        Self { timer: Rc::clone(timer), state: RefCell::default() }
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
        if !is_due {
            return Ok(0);
        }
        let mut tickets = Vec::new();
        events.for_each_ticket(task, |ticket, share| tickets.push((ticket, share)));
        let sample = Sample { stretch: self.timer.start(method)?, tickets, overhead: events.overhead() };
        Ok(state.open.insert(sample).stretch.stamps)
    }

    /// Notes that all of it has been queued.
    pub fn stop(&self, events: &Events) -> Result<()> {
        if events.is_in_group() && events.needs_idle_device(Event::GroupEnded(&[])) {
            // Or the host's clock would give this part's time to a later one.
            self.timer.device.synchronize()?;
        }
        let State { open, unread: [between_events, stamped], .. } = &mut *self.state.borrow_mut();
        let Some(mut sample) = open.take() else { return Ok(()) };
        sample.stretch.stop()?;
        for &(ticket, _) in &sample.tickets {
            events.emit(Event::Queued(ticket));
        }
        let is_stamped = sample.stretch.stamps != 0;
        // The device idles between events while the host plans or compiles.
        sample.overhead = if is_stamped { Duration::ZERO } else { events.overhead() - sample.overhead };
        let (unread, most) = if is_stamped { (stamped, MOST_STAMPED) } else { (between_events, MOST_BETWEEN_EVENTS) };
        unread.push_back(sample);
        // One at a time, while the device has work. A burst would leave it idle.
        let oldest = if unread.len() == most { unread.pop_front() } else { None };
        oldest.map_or(Ok(()), |oldest| oldest.deliver(events))
    }

    /// Waits for all that has been timed, and emits its times.
    pub fn flush(&self, events: &Events) -> Result<()> {
        let unread = std::mem::take(&mut self.state.borrow_mut().unread);
        unread.into_iter().flatten().try_for_each(|sample| sample.deliver(events))
    }
}

impl Sample {
    fn deliver(self, events: &Events) -> Result<()> {
        let Interval { start, seconds } = self.stretch.interval()?;
        let seconds = (seconds - self.overhead.as_secs_f64()).max(0.0);
        let mut start = start + self.overhead;
        for (ticket, share) in self.tickets {
            events.emit(Event::DeviceTimed(ticket, Interval { start, seconds: share * seconds }));
            start += Duration::from_secs_f64(share * seconds);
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
}
