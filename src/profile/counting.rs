//! The counters that a user has asked for, on one processor. Nothing that goes wrong with them stops the program.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::format::{Counter, Processor};
use crate::base::{Error, Result};
use crate::sys::Gate;
use crate::sys::counters::{Event, Meter, PORTABLE, Source, Threads};

/// The name that stands for all the portable ones.
const ALL: &str = "all";
const MISSED: &str = "some launches have no count, as another program took the counters, or a thread started in them";

/// A meter, and the places of its events among the counters.
struct Setup {
    meter: Box<dyn Meter>,
    counters: Vec<usize>,
}

/// One processor's counters.
pub struct Counting {
    counters: Vec<Counter>,
    /// For all that are available. It is `None` if none are, or are any longer.
    whole: Option<Setup>,
    /// For as many as one pass takes, if `whole` takes more. It is made when a loop first needs it.
    part: Option<Option<Setup>>,
    /// Why the launch under way gets only `part`.
    unrepeatable: Option<String>,
    source: Option<Box<dyn Source>>,
}

impl Counting {
    /// Finds out which of `names` a source can count.
    pub fn new(names: &[String], processor: Processor, source: Result<Box<dyn Source>>) -> Self {
        let mut counters: Vec<Counter> = Vec::new();
        for name in names.iter().flat_map(|name| if name == ALL { PORTABLE.to_vec() } else { vec![name.as_str()] }) {
            if counters.iter().all(|counter| counter.name != name) {
                let found = source.as_ref().map_err(Error::clone).and_then(|source| source.find(&source.spell(name)));
                let (event, is_rate) = found.clone().map(|event| (event.name, event.is_rate)).unwrap_or_default();
                let unavailable = found.err().map(|error| error.to_string());
                counters.push(Counter { name: name.to_owned(), processor, event, is_rate, unavailable });
            }
        }
        let mut counting = Self { counters, whole: None, part: None, unrepeatable: None, source: source.ok() };
        let available: Vec<usize> = counting.available().collect();
        match (!available.is_empty()).then(|| counting.set_up(available)).transpose() {
            Ok(whole) => counting.whole = whole.flatten(),
            Err(error) => counting.give_up(&error),
        }
        counting
    }

    fn available(&self) -> impl Iterator<Item = usize> {
        (0..self.counters.len()).filter(|&counter| self.counters[counter].unavailable.is_none())
    }

    fn set_up(&self, counters: Vec<usize>) -> Result<Option<Setup>> {
        let event = |counter: &Counter| Event { name: counter.event.clone(), is_rate: counter.is_rate };
        let events: Vec<Event> = counters.iter().map(|&counter| event(&self.counters[counter])).collect();
        self.source.as_ref().map(|source| Ok(Setup { meter: source.meter(&events)?, counters })).transpose()
    }

    /// Takes the counters in the order that they were asked for, and passes over each that would need another pass.
    fn fit_one_pass(&self) -> Option<Setup> {
        self.available().fold(None, |fitting: Option<Setup>, counter| {
            let more = fitting.iter().flat_map(|setup| &setup.counters).copied().chain([counter]).collect();
            self.set_up(more).ok().flatten().filter(|setup| setup.meter.passes() == 1).or(fitting)
        })
    }

    fn give_up(&mut self, error: &Error) {
        self.whole = None;
        self.part = None;
        self.source = None;
        for counter in &mut self.counters {
            counter.unavailable.get_or_insert_with(|| error.to_string());
        }
    }

    /// How often a launch must run for all counters; 0 if there is nothing to count.
    pub fn passes(&self) -> usize {
        self.whole.as_ref().map_or(0, |setup| setup.meter.passes())
    }

    /// Says that the next launch can run only once, and why.
    pub fn limit_to_one_pass(&mut self, why: String) {
        if self.passes() > 1 {
            self.unrepeatable = Some(why);
            if self.part.is_none() {
                self.part = Some(self.fit_one_pass());
            }
        }
    }

    fn with_meter<T>(&mut self, step: impl FnOnce(&mut Setup) -> Result<T>) -> Option<T> {
        let setup = if self.unrepeatable.is_some() { self.part.as_mut()? } else { &mut self.whole };
        let result = step(setup.as_mut()?);
        if let Err(error) = &result {
            self.give_up(error);
        }
        result.ok()
    }

    /// Starts a pass, and returns the gate that the CPU's threads must pass.
    pub fn start(&mut self, pass: usize, threads: Threads) -> Option<Arc<dyn Gate>> {
        self.with_meter(|Setup { meter, .. }| meter.start(pass, threads).map(|()| meter.gate()))?
    }

    pub fn stop(&mut self) {
        self.with_meter(|setup| setup.meter.stop());
    }

    /// The counts of the launch whose passes have just run.
    pub fn take(&mut self) -> Counts {
        let taken = self.with_meter(|setup| Ok((setup.counters.clone(), setup.meter.take()?))).unwrap_or_default();
        let unrepeatable = self.unrepeatable.take();
        let mut counts = Counts::default();
        for counter in self.available() {
            let name = self.counters[counter].name.clone();
            let count = taken.0.iter().position(|&taken| taken == counter).map(|place| taken.1[place]);
            match (count, &unrepeatable) {
                (Some(Some(count)), _) if count.is_finite() => _ = counts.values.insert(name, count),
                (Some(Some(_)), _) => counts.gaps.push((name, "it has no value for some launches".to_owned())),
                (None, Some(why)) => counts.gaps.push((name, format!("it needs another pass, but {why}"))),
                _ => counts.gaps.push((name, MISSED.to_owned())),
            }
        }
        counts
    }

    pub fn counters(&self) -> &[Counter] {
        &self.counters
    }
}

/// What one launch has counted.
#[derive(Debug, Default)]
pub struct Counts {
    pub values: BTreeMap<String, f64>,
    /// The counters that it lacks, and why.
    pub gaps: Vec<(String, String)>,
    pub passes: usize,
}

/// A notice for each reason that counters were unavailable.
pub fn unavailable(counters: &[Counter]) -> Vec<String> {
    let mut missing: Vec<_> =
        counters.iter().filter_map(|it| Some((it.processor, it.unavailable.as_ref()?, &it.name))).collect();
    missing.sort_by_key(|&(processor, why, _)| (processor, why));
    let line = |alike: &[(Processor, &String, &String)]| {
        let (processor, why, _) = alike[0];
        let names: Vec<String> = alike.iter().map(|(.., name)| format!("{name:?}")).collect();
        let processor = if processor == Processor::Cpu { "CPU" } else { "GPU" };
        format!("LOP2_PROFILE_METRICS: unavailable on the {processor}: {}: {why}", names.join(", "))
    };
    missing.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(line).collect()
}
