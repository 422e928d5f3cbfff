//! Launches one call's kernel, section by section.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::colours::LoopColours;
use super::conflicts::ConflictCheck;
use super::kernels::LoadedKernel;
use super::programs;
use super::source::{Launch, ReductionMode, Schedule};
use super::trial::Trial;
use crate::base::Result;
use crate::context::Context;
use crate::device::{Grid, Method};
use crate::events::NameId;
use crate::mesh::Sizes;
use crate::mesh::layout::Sweep;
use crate::pattern::{Reach, Section};
use crate::store::{Store, exchange};

/// A call in progress.
pub struct Launcher {
    pub kernel: Rc<LoadedKernel>,
    /// The description of the last launch, or what all will share.
    pub launch: Launch,
    /// Each launch writes its description at the start of this.
    pub(super) parameter: Vec<u8>,
    /// `None` if it runs without colours.
    pub(super) colours: Option<Rc<LoopColours>>,
    /// If it is to find out whether it needs them.
    pub(super) check: Option<ConflictCheck>,
    /// It may time the core elements, if the loop has several candidates.
    trial: Option<Rc<RefCell<Trial>>>,
    sizes: Sizes,
    reach: Reach,
}

impl Launcher {
    pub(super) fn new(kernel: Rc<LoadedKernel>, trial: Option<Rc<RefCell<Trial>>>, sizes: Sizes, reach: Reach) -> Self {
        let launch = Launch::default();
        Self { kernel, launch, parameter: Vec::new(), colours: None, check: None, trial, sizes, reach }
    }

    pub(super) fn check_conflicts(&mut self, check: ConflictCheck) {
        self.launch.writers = check.address();
        self.check = Some(check);
    }

    /// Notes that the work of this task is about to be queued, which may then be timed.
    pub(super) fn start_timing(&mut self, context: &Context, task: NameId) -> Result<()> {
        let method = if programs::has_stamps(context) { Method::Stamps } else { Method::Events };
        self.launch.stamps = context.gpu().sampler.start(&context.events, Some(task), method)?;
        Ok(())
    }

    /// Queues the core elements, waits for the halos, and queues the others.
    pub fn launch_sections(&mut self, store: &mut Store, sweep: &mut Sweep) -> Result<()> {
        match self.trial.take() {
            Some(trial) => {
                trial.borrow_mut().time(&store.context.gpu().timer, || self.launch_section(Section::Core, sweep))?
            }
            None => self.launch_section(Section::Core, sweep)?,
        }
        exchange::wait(store)?;
        self.launch_section(Section::Boundary, sweep)?;
        self.launch_section(Section::Exec, sweep)
    }

    fn launch_section(&mut self, section: Section, sweep: &mut Sweep) -> Result<()> {
        if let Some(colours) = self.colours.clone() {
            let colouring = &colours.sections[section as usize];
            self.launch.plan = colouring.order.address();
            return colouring
                .waves
                .iter()
                .try_for_each(|wave| self.launch(section, wave.positions.clone(), wave.serial));
        }
        let elements = section.elements(self.sizes, self.reach);
        self.launch.backwards = sweep.turn(elements.len(), self.kernel.program.may_go_backwards()).into();
        self.launch(section, elements, false)
    }

    /// Queues some elements, or some positions of the plan. One thread runs them in turn if they are `serial`.
    pub fn launch(&mut self, section: Section, positions: Range<usize>, serial: bool) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let LoadedKernel { program, module, resident_blocks, most_blocks, .. } = &*self.kernel;
        let batch = program.shape.batch_for(positions.len(), *resident_blocks);
        let is_one_each = serial || program.shape.schedule == Schedule::BlockColours;
        let of_a_block = if is_one_each { 1 } else { batch * program.workers() };
        let blocks = if serial { 1 } else { positions.len().div_ceil(of_a_block).min(*most_blocks) };
        // See `stamp_start_when_idle`. Going forwards, that block's elements lie before 0, and so far beyond the end.
        let idle_blocks = usize::from(self.launch.stamps != 0 && program.is_flat() && positions.start == 0);
        let before_start = if self.launch.backwards == 0 { idle_blocks * of_a_block } else { 0 };
        let reduction = match self.launch.ticket {
            _ if !program.reduces() || section == Section::Exec => ReductionMode::Discard,
            0 => ReductionMode::Start,
            _ => ReductionMode::Continue,
        };
        self.launch = Launch {
            begin: positions.start.wrapping_sub(before_start) as u32,
            end: positions.end as u32,
            step: (blocks * of_a_block) as u32,
            ticket: self.launch.ticket + u32::from(reduction != ReductionMode::Discard),
            reduction: reduction as u16,
            batch: batch as u16,
            ..self.launch
        };
        self.parameter[..size_of::<Launch>()].copy_from_slice(bytemuck::bytes_of(&self.launch));
        let grid = Grid { blocks: blocks + idle_blocks, block_threads: program.shape.threads };
        // See `read_unchanging`.
        if program.team.is_some() {
            module.launch(grid, &self.parameter)
        } else {
            module.launch_early(grid, &self.parameter)
        }
    }
}
