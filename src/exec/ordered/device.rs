//! Runs an ordered loop on a device.

use super::run::{OrderedRun, Terms};
use super::tally::Tally;
use crate::base::Result;
use crate::exec::device::{DeviceExecutor, OrderedTotal};
use crate::schedule::{Declared, Sequence};
use crate::store::{Store, exchange};

/// Collective, if it runs in levels.
pub fn run(device: &mut DeviceExecutor, ordered: OrderedRun<'_>, terms: &mut Terms, store: &mut Store) -> Result<()> {
    let OrderedRun { step, plan, rules } = ordered;
    let numbers = &plan.numbers;
    let mut launcher = device.prepare(store, step, rules.start)?;
    if let Sequence::Levels(key, levels) = &plan.sequence {
        exchange::wait(store)?;
        launcher.launch.plan = device.numbers.levels(store, step, key, &levels.order)?;
        for stage in &levels.stages {
            launcher.launch(stage.section, stage.wave.positions.clone(), stage.wave.serial)?;
            if stage.refreshes {
                ordered.refresh_contested(store)?;
            }
        }
    } else {
        launcher.launch_sections(store, &mut device.sweep)?;
        device.staging.add(store, step, numbers, &mut device.sweep)?;
    }
    if let Some(awaited) = device.finish(store, &mut launcher)? {
        terms.tally = tally_of(device.collect(store, awaited)?.of_stage(0), numbers);
    }
    Ok(())
}

pub fn tally_of(total: OrderedTotal, numbers: &Declared) -> Tally {
    let number = |&element: &i32| usize::try_from(element).map_or(0, |element| numbers.number(element) + 1);
    Tally { values: total.values, winners: total.winners.iter().map(number).collect(), sums: total.sums }
}
