//! Shares the time of one step among the loops that it runs together.

use std::time::Instant;

use super::event::{Event, Member};

/// The loops of the latest span, if that has several.
#[derive(Default)]
pub struct Group {
    pub members: Vec<Member>,
    /// The positions of those that are running, each with its weight.
    running: Vec<(usize, f64)>,
    /// From when the time has not been shared yet; `None` once the span is over.
    since: Option<Instant>,
}

impl Group {
    pub fn begin(&mut self, members: impl Iterator<Item = Member>, now: Instant) {
        self.members.clear();
        self.members.extend(members);
        self.run(0..self.members.len());
        self.since = Some(now);
    }

    pub fn end(&mut self, now: Instant) {
        self.share_until(now);
        self.since = None;
    }

    pub fn is_open(&self) -> bool {
        self.since.is_some()
    }

    #[inline(always)]
    pub fn fold(&mut self, event: Event<'_>, now: impl Fn() -> Instant) {
        let Some(unshared) = &mut self.since else { return };
        match event {
            Event::Began(_) => self.since = None,
            Event::Running { loops, .. } => {
                self.share_until(now());
                self.run(loops.iter().copied());
                for &position in loops {
                    self.members[position].parts += 1;
                }
            }
            Event::Divided(weights) if weights.iter().sum::<f64>() > 0.0 => {
                for ((_, weight), measured) in self.running.iter_mut().zip(weights) {
                    *weight = *measured;
                }
            }
            Event::Waited { since } => {
                *unshared += now() - since;
                self.members[self.running[0].0].seconds += (now() - since).as_secs_f64();
            }
            Event::Activity { since, .. } => *unshared += now() - since,
            Event::Excluded(time) => *unshared += time,
            _ => {}
        }
    }

    /// A loop that moves nothing still has a weight, so that the sum is not zero.
    fn run(&mut self, positions: impl Iterator<Item = usize>) {
        self.running.clear();
        self.running.extend(positions.map(|position| (position, self.members[position].bytes.max(1) as f64)));
    }

    /// The positions of the loops that are running, and their shares of the time.
    pub fn shares(&self) -> impl Iterator<Item = (usize, f64)> {
        shares(&self.running)
    }

    fn share_until(&mut self, now: Instant) {
        let seconds = self.since.replace(now).map_or(0.0, |since| (now - since).as_secs_f64());
        for (position, share) in shares(&self.running) {
            self.members[position].seconds += share * seconds;
        }
    }
}

fn shares(running: &[(usize, f64)]) -> impl Iterator<Item = (usize, f64)> {
    let total: f64 = running.iter().map(|(_, weight)| weight).sum();
    running.iter().map(move |&(position, weight)| (position, weight / total))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::events::Names;

    #[test]
    fn time_goes_by_traffic_unless_it_was_measured_and_a_wait_goes_to_the_first() {
        let origin = Instant::now();
        let at = |seconds| origin + Duration::from_secs(seconds);
        let id = Names::default().intern("flux");
        let mut group = Group::default();
        group.begin([100, 300, 100].into_iter().map(|bytes| Member::new(id, false, "Direct", bytes)), origin);
        for (event, moment) in [
            (Event::Running { loops: &[0, 1], way: Some("fused"), bytes: None }, 0),
            (Event::Excluded(Duration::from_secs(1)), 1),
            (Event::Running { loops: &[1, 2], way: Some("fronts"), bytes: None }, 9),
            (Event::Waited { since: at(9) }, 19),
            (Event::Divided(&[1.0, 3.0]), 19),
        ] {
            group.fold(event, || at(moment));
        }
        group.end(at(23));
        let shared: Vec<_> = group.members.iter().map(|it| (it.seconds, it.parts)).collect();
        assert_eq!(shared, [(2.0, 1), (6.0 + 10.0 + 1.0, 2), (3.0, 1)]);
    }
}
