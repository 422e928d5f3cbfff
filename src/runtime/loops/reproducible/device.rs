//! Runs a reproducible loop on a device.

use std::rc::Rc;

use super::super::super::{DeviceCode, Place, Runtime};
use super::super::{Stopwatch, accelerator};
use super::host::HostRun;
use super::tally::Tally;
use super::{LevelsKey, Outcome};
use crate::base::Result;
use crate::device::source::OrderedTotal;
use crate::plan::{LevelPlan, Section};
use crate::profile::LoopId;

impl Runtime {
    /// Collective, if there are `levels`.
    pub(super) fn run_on_device_in_order(
        &mut self,
        &HostRun { call, analysis, rules, declared, .. }: &HostRun<'_>,
        (code, id): (&DeviceCode<'_>, LoopId),
        levels: Option<&(LevelsKey, Rc<LevelPlan>)>,
        outcome: &mut Outcome,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let device = accelerator(&mut self.accelerator);
        let mut run = device.start_loop(&self.mesh, call, analysis, code, rules.start, id, watch)?;
        device.settle_ties_by(&mut run, declared)?;
        if let Some((key, plan)) = levels {
            self.await_halos(watch)?;
            accelerator(&mut self.accelerator).take_order(&mut run, key, &plan.order)?;
            for stage in &plan.stages {
                run.launch(stage.section, stage.wave.positions.clone(), stage.wave.serial)?;
                if stage.refreshes {
                    self.refresh_contested(call, analysis, Place::Device, watch)?;
                }
            }
        } else {
            for section in Section::ALL {
                if section == Section::Boundary {
                    self.await_halos(watch)?;
                }
                accelerator(&mut self.accelerator).launch(&mut run, section)?;
            }
            accelerator(&mut self.accelerator).add_staged(&self.mesh, call.set, &analysis.streams, declared, watch)?;
        }
        if let Some(OrderedTotal { values, winners, sums }) = accelerator(&mut self.accelerator).finish_in_order(run)? {
            let number = |&element: &i32| usize::try_from(element).map_or(0, |element| declared.number(element) + 1);
            outcome.tally = Tally { values, winners: winners.iter().map(number).collect(), sums };
        }
        Ok(())
    }
}
