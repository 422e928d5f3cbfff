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
use crate::events::{COLD_CALLS, Event, Events, NameId, Ticket};

/// After its cold calls, one of a task's calls in this many is timed. It is prime, so as not to fall in step with a
/// solver's cycle.
const SAMPLING_PERIOD: u64 = 31;
/// How far the host may run ahead of the oldest stretch between events that it traces.
const MOST_BETWEEN_EVENTS: usize = 256;

/// One span's work.
struct Sample {
    stretch: Stretch,
    /// The task, if it is one.
    id: Option<NameId>,
    /// `None` unless it is traced.
    ticket: Option<Ticket>,
    /// The stream's overhead when it started; once it has stopped, how much of that it has timed.
    overhead: Duration,
}

#[derive(Default)]
struct Calls {
    count: u64,
    unread: Option<Sample>,
}

#[derive(Default)]
struct State {
    open: Option<Sample>,
    sampled: FxHashMap<NameId, Calls>,
    /// For each method, oldest first.
    traced: [VecDeque<Sample>; 2],
    tickets: u64,
}

/// One device's samples.
pub struct Sampler {
    timer: Rc<Timer>,
    state: RefCell<State>,
}

impl Sampler {
    pub(super) fn new(timer: &Rc<Timer>) -> Self {
        Self { timer: Rc::clone(timer), state: RefCell::default() }
    }

    /// Notes that the work of the latest span, which is the task `id` if it is one, is about to be queued. It is traced
    /// by `method`. Returns where its kernels must leave their stamps, or 0.
    pub fn start(&self, events: &Events, id: Option<NameId>, mut method: Method) -> Result<u64> {
        let state = &mut *self.state.borrow_mut();
        state.open = None;
        if events.is_paused() {
            return Ok(0);
        }
        let mut ticket = None;
        if events.is_traced() {
            state.tickets += 1;
            ticket = Some(Ticket(state.tickets));
        } else {
            let Some(id) = id else { return Ok(0) };
            let calls = state.sampled.entry(id).or_default();
            calls.count += 1;
            if calls.count > COLD_CALLS && !calls.count.is_multiple_of(SAMPLING_PERIOD) {
                return Ok(0);
            }
            if let Some(sample) = calls.unread.take() {
                sample.deliver(events)?;
            }
            method = Method::Events;
        }
        let sample = Sample { stretch: self.timer.start(method)?, id, ticket, overhead: events.overhead() };
        Ok(state.open.insert(sample).stretch.stamps)
    }

    /// Notes that all of it has been queued.
    pub fn stop(&self, events: &Events) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let Some(mut sample) = state.open.take() else { return Ok(()) };
        sample.stretch.stop()?;
        let is_stamped = sample.stretch.stamps != 0;
        // The device idles between events while the host plans or compiles.
        sample.overhead = if is_stamped { Duration::ZERO } else { events.overhead() - sample.overhead };
        match (sample.ticket, sample.id) {
            (Some(ticket), _) => {
                events.emit(Event::Queued(ticket));
                let queue = &mut state.traced[usize::from(is_stamped)];
                queue.push_back(sample);
                // One at a time, while the device has work. A burst would leave it idle.
                if queue.len() == if is_stamped { MOST_STAMPED } else { MOST_BETWEEN_EVENTS }
                    && let Some(oldest) = queue.pop_front()
                {
                    oldest.deliver(events)?;
                }
            }
            (None, Some(id)) => state.sampled.entry(id).or_default().unread = Some(sample),
            (None, None) => {}
        }
        Ok(())
    }

    /// Waits for all that has been timed, and emits its times.
    pub fn flush(&self, events: &Events) -> Result<()> {
        let State { sampled, traced, .. } = &mut *self.state.borrow_mut();
        let sampled = sampled.values_mut().filter_map(|calls| calls.unread.take());
        sampled.chain(traced.iter_mut().flat_map(|queue| queue.drain(..))).try_for_each(|it| it.deliver(events))
    }
}

impl Sample {
    fn deliver(self, events: &Events) -> Result<()> {
        let net = |seconds: f64| (seconds - self.overhead.as_secs_f64()).max(0.0);
        let seconds = match self.ticket {
            Some(ticket) => {
                let mut interval = self.stretch.interval()?;
                interval.start += self.overhead;
                interval.seconds = net(interval.seconds);
                events.emit(Event::DeviceRan(ticket, interval));
                interval.seconds
            }
            None => net(self.stretch.seconds()?),
        };
        if let Some(id) = self.id {
            events.emit(Event::DeviceTimed { id, seconds });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;
    use crate::events::{Now, Tracer};

    struct Tickets(Rc<RefCell<Vec<u64>>>);

    impl Tracer for Tickets {
        fn fold(&mut self, event: &Event<'_>, _: &Now) {
            if let Event::DeviceRan(Ticket(ticket), _) = event {
                self.0.borrow_mut().push(*ticket);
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
