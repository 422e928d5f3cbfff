//! Runs an ordered loop on a device.

use super::run::{OrderedRun, Terms};
use super::tally::Tally;
use crate::base::Result;
use crate::exec::device::DeviceExecutor;
use crate::exec::device::OrderedTotal;
use crate::schedule::Sequence;
use crate::store::{Store, exchange};

/// Collective, if it runs in levels.
pub fn run(device: &mut DeviceExecutor, ordered: OrderedRun<'_>, terms: &mut Terms, store: &mut Store) -> Result<()> {
    let OrderedRun { step, plan, rules } = ordered;
    let numbers = &plan.numbers;
    let mut run = device.start_loop(store, step, &step.analysis.streams, rules.start)?;
    device.settle_ties_by(store, &mut run, numbers)?;
    if let Sequence::Levels(key, levels) = &plan.sequence {
        exchange::wait(store)?;
        device.take_order(store.joint_version(&step.analysis.contested_columns), &mut run, key, &levels.order)?;
        for stage in &levels.stages {
            run.launch(stage.section, stage.wave.positions.clone(), stage.wave.serial)?;
            if stage.refreshes {
                ordered.refresh_contested(store)?;
            }
        }
    } else {
        device.launch_sections(&mut run, store)?;
        device.add_staged(store, step, numbers)?;
    }
    if let Some(OrderedTotal { values, winners, sums }) = device.finish_in_order(run)? {
        let number = |&element: &i32| usize::try_from(element).map_or(0, |element| numbers.number(element) + 1);
        terms.tally = Tally { values, winners: winners.iter().map(number).collect(), sums };
    }
    Ok(())
}
