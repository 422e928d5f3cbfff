//! Joins the records of a chain's launches, which a device may tell long after, into one for the chain.

use rustc_hash::FxHashMap;

use super::format::{Processor, Record};
use crate::events::NameId;

/// What tells chains apart: their loops, and how they ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChainKey {
    /// The loops that ran as one, and the way.
    pub parts: Vec<(Vec<NameId>, Option<&'static str>)>,
    /// The GPU, if any loop ran there.
    pub processor: Option<Processor>,
    pub as_graph: bool,
    pub why_loop_by_loop: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChainNumber(u64);

/// One run of a chain.
#[derive(Default)]
pub struct ChainRun {
    pub key: ChainKey,
    /// How much of its loops' traffic it has not had to move.
    pub saved_bytes: u64,
    /// The sum of its launches so far.
    record: Option<Record>,
    /// How many others there are.
    awaited: usize,
}

#[derive(Default)]
pub struct Chains {
    /// The one that is running. It has the `latest` number.
    pub open: Option<ChainRun>,
    latest: ChainNumber,
    ended: FxHashMap<ChainNumber, ChainRun>,
}

impl Chains {
    pub fn begin(&mut self) {
        self.latest.0 += 1;
        self.open = Some(ChainRun::default());
    }

    /// Notes that a launch will be added to the chain that is running, if one is.
    pub fn expect(&mut self, processor: Processor) -> Option<ChainNumber> {
        let run = self.open.as_mut()?;
        run.awaited += 1;
        run.key.processor = run.key.processor.max(Some(processor));
        Some(self.latest)
    }

    /// Adds such a launch, and returns its chain if that is now complete.
    pub fn add(&mut self, number: ChainNumber, launch: &Record) -> Option<(ChainKey, Record)> {
        let open = self.open.as_mut().filter(|_| number == self.latest);
        let run = open.or_else(|| self.ended.get_mut(&number))?;
        run.awaited -= 1;
        let sum = run.record.get_or_insert_with(|| Record { count: 1, start: launch.start, ..Record::default() });
        sum.start = sum.start.min(launch.start);
        sum.end = sum.end.max(launch.end);
        sum.add_figures(launch);
        self.take_if_complete(number)
    }

    /// Ends the one that is running, and returns it if it is complete.
    pub fn end(&mut self, as_graph: bool) -> Option<(ChainKey, Record)> {
        let mut run = self.open.take()?;
        run.key.as_graph = as_graph;
        self.ended.insert(self.latest, run);
        self.take_if_complete(self.latest)
    }

    fn take_if_complete(&mut self, number: ChainNumber) -> Option<(ChainKey, Record)> {
        self.ended.get(&number).filter(|run| run.awaited == 0)?;
        let ChainRun { key, saved_bytes, record, .. } = self.ended.remove(&number)?;
        record.map(|record| (key, Record { bytes: record.bytes.saturating_sub(saved_bytes), ..record }))
    }
}
