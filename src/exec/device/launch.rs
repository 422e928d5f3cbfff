//! Launches a loop's kernel, section by section. The host waits only when the loop has a result for it.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::Pod;

use super::DeviceExecutor;
use super::claims::{Claims, Steering};
use super::executor::has_stamps;
use super::kernels::{Loaded, Variant, Way};
use super::source::{Launch, LoopProgram, ReductionMode, Schedule};
use super::total::Total;
use super::trial::Trial;
use crate::base::{Result, SetId};
use crate::device::{Buffer, Device, Grid, Memory, Method};
use crate::events::{ActivityKind, Event};
use crate::mesh::Sizes;
use crate::mesh::layout::Sweep;
use crate::pattern::{Column, Conflicts, Reach, Section};
use crate::schedule::{DevicePlan, LoopStep, Wave};
use crate::store::{Cache, Store};
use crate::task::{Analysis, Loop, Stream};

/// One section's elements or tiles by colour, on the device, and its launches.
struct Colouring {
    order: Box<dyn Buffer>,
    waves: Vec<Wave>,
}

impl Colouring {
    fn upload(device: &dyn Device, DevicePlan { order, waves }: DevicePlan<impl Pod>) -> Result<Self> {
        Ok(Self { order: device.upload(bytemuck::cast_slice(&order))?, waves })
    }
}

/// A loop's colours.
struct Plan {
    /// One for each section.
    colourings: Vec<Colouring>,
    /// Whether any element gets one contested row twice.
    has_repeats: OnceCell<bool>,
}

type PlanKey = (SetId, Reach, Rc<[Column]>, Schedule);

/// What device loops keep from call to call.
#[derive(Default)]
pub struct Loops {
    plans: Cache<PlanKey, Rc<Plan>>,
    pub sweep: Sweep,
    values: Option<Box<dyn Buffer>>,
    finished: Option<Box<dyn Buffer>>,
    scratch: Option<Box<dyn Buffer>>,
    workspaces: Option<Box<dyn Buffer>>,
    total: Total,
}

/// A call in progress.
pub struct Run {
    loaded: Rc<Loaded>,
    /// `None` if it runs without colours.
    plan: Option<Rc<Plan>>,
    /// If it is to find out whether it needs them, its claims and where the verdict belongs.
    claims: Option<(Claims, Rc<Variant>, Steering)>,
    /// It may time the core elements, if the loop has several ways.
    trial: Option<Rc<RefCell<Trial>>>,
    pub(super) set: SetId,
    sizes: Sizes,
    reach: Reach,
    /// The description of the last launch, or what all will share.
    pub(super) launch: Launch,
    parameter: Vec<u8>,
}

impl DeviceExecutor {
    /// Makes a call ready to launch. Its threads' records begin as `start`.
    /// It stages the increments of `streams`.
    pub fn start_loop(&mut self, store: &Store, step: &LoopStep<'_>, streams: &[Stream], start: &[u8]) -> Result<Run> {
        let &LoopStep { ref call, analysis, id, .. } = step;
        let code = step.kernel.device.as_ref().expect("the step is for a device");
        let mesh = &store.mesh;
        let pattern = &analysis.pattern;
        let mut may_team = self.may_team(code);
        if may_team && pattern.needs_colours() && pattern.dats().any(|(position, _)| pattern.is_aliased(position)) {
            let plan = self.plan(store, call, analysis, Schedule::ElementColours)?;
            let elements = 0..Section::Exec.elements(mesh[call.set].sizes, analysis.reach).end;
            may_team = !plan
                .has_repeats
                .get_or_init(|| Conflicts::new(mesh, &analysis.contested_columns).has_repeats(elements));
        }
        let variant = self.variant(code, call, analysis, may_team)?;
        let (Way { loaded, merges }, trial) = self.pick(&variant, call.set)?;
        loaded.update(&self.tables.send(&*self.context.gpu().driver, code)?, code)?;

        let program = &loaded.program;
        let mut needs_colours = program.shape.schedule != Schedule::Free && !program.is_in_order;
        let mut claims = None;
        if let Some(team) = program.team.as_ref().filter(|team| team.can_claim) {
            let steering = self.steering(store, call, code);
            match variant.verdicts.borrow().are_apart(&steering) {
                Some(are_apart) => needs_colours = !are_apart,
                None => {
                    claims = self.new_claims(mesh, call, pattern, team)?.map(|it| (it, Rc::clone(&variant), steering))
                }
            }
        }
        if let Some(team) = &program.team {
            self.context.events.emit(Event::BodyPicked(team.name(team.can_claim && !needs_colours)));
        }
        let sizes = mesh[call.set].sizes;
        let mut run = Run {
            plan: needs_colours.then(|| self.plan(store, call, analysis, program.shape.schedule)).transpose()?,
            set: call.set,
            sizes,
            reach: analysis.reach,
            launch: Launch {
                merges: merges.into(),
                declared: self.tie_breakers(store, call.set, &analysis.record)?,
                claims: claims.as_ref().map_or(0, |(claims, ..)| claims.address()),
                ..self.reserve_memory(&loaded, sizes)?
            },
            parameter: self.parameter(store, step, streams, program, start)?,
            claims,
            trial,
            loaded,
        };
        let method = if has_stamps(&self.context) { Method::Stamps } else { Method::Events };
        run.launch.stamps = self.context.gpu().sampler.start(&self.context.events, Some(id), method)?;
        Ok(run)
    }

    fn plan(&mut self, store: &Store, call: &Loop<'_>, analysis: &Analysis, schedule: Schedule) -> Result<Rc<Plan>> {
        let columns = &analysis.contested_columns;
        let key = (call.set, analysis.reach, Rc::clone(columns), schedule);
        let device = &*self.context.gpu().driver;
        self.loops.plans.get_or_make(store.version(&**columns), key, |_| {
            let start = Instant::now();
            let conflicts = Conflicts::new(&store.mesh, columns);
            let set = &store.mesh[call.set];
            let former = set.former_rows().map(|rows| rows.as_slice());
            let colour = |section: Section| {
                let elements = section.elements(set.sizes, analysis.reach);
                match schedule {
                    Schedule::BlockColours => Colouring::upload(device, DevicePlan::of_tiles(elements, &conflicts)),
                    _ => Colouring::upload(device, DevicePlan::of_elements(elements, former, &conflicts)),
                }
            };
            let colourings = Section::ALL.into_iter().map(colour).collect::<Result<_>>()?;
            store.context.events.activity(ActivityKind::Plan, call.name, start);
            Ok(Rc::new(Plan { colourings, has_repeats: OnceCell::new() }))
        })
    }

    /// The addresses of what a call's reductions and long copies need.
    fn reserve_memory(&mut self, Loaded { program, most_blocks, .. }: &Loaded, sizes: Sizes) -> Result<Launch> {
        let device = &*self.context.gpu().driver;
        let Loops { finished, scratch, workspaces, total, .. } = &mut self.loops;
        let mut launch = Launch::default();
        let mut blocks = *most_blocks;
        if let Some(workspace) = &program.workspace {
            blocks = blocks.min(sizes.runnable().div_ceil(workspace.workers));
            let bytes = blocks * workspace.workers * workspace.bytes;
            launch.workspaces = device.reserve(workspaces, bytes, Memory::Device)?.address();
        }
        if program.reduces() {
            let counter = finished.take().map_or_else(|| device.upload(&0u32.to_ne_bytes()), Ok)?;
            launch.finished = finished.insert(counter).address();
            launch.scratch = device.reserve(scratch, program.scratch_bytes(blocks), Memory::Device)?.address();
            launch.result = total.clear(device, program.result_words())?;
        }
        Ok(launch)
    }

    fn parameter(
        &mut self,
        store: &Store,
        LoopStep { call, analysis: Analysis { pattern, .. }, .. }: &LoopStep<'_>,
        streams: &[Stream],
        program: &LoopProgram,
        start: &[u8],
    ) -> Result<Vec<u8>> {
        let mesh = &store.mesh;
        let mirrors = store.on_device();
        let staged = if streams.is_empty() { Vec::new() } else { self.stage(mesh, call.set, streams)? };
        let index_tables = self.index_tables(store, call)?;
        let firsts =
            call.args.iter().enumerate().filter(|&(position, _)| pattern.0[position].same_entry_as == position);
        let slots =
            firsts.filter_map(|(_, arg)| arg.via()).flat_map(|via| via.slots().map(move |slot| (via.map, slot)));
        let columns = slots.map(|(map, slot)| mirrors.column(map, slot).expect("maps are mirrored"));
        let tables = pattern.dats().zip(call.dats()).map(|((position, _), arg)| {
            let staged = staged.iter().find(|(at, _)| *at == position).map(|&(_, table)| table);
            staged.or_else(|| mirrors.table(mesh.holder(arg.dat))).expect("dats are mirrored")
        });
        let parameter = program.begin_parameter(columns.chain(index_tables), tables);
        let values = program.values(start, |position, room| {
            call.args[position].global().into_iter().for_each(|global| global.load(room))
        });
        if program.has_inline_values() {
            return Ok(LoopProgram::end_parameter(parameter, &values));
        }
        let buffer = self.context.gpu().driver.reserve(&mut self.loops.values, values.len(), Memory::Device)?;
        buffer.queue_write(0, &values)?;
        Ok(LoopProgram::end_parameter(parameter, &buffer.address().to_ne_bytes()))
    }

    /// Queues one section.
    pub fn launch(&mut self, run: &mut Run, section: Section) -> Result<()> {
        match run.trial.take_if(|_| section == Section::Core) {
            Some(trial) => {
                trial.borrow_mut().time(&Rc::clone(&self.context.gpu().timer), || self.launch_untimed(run, section))
            }
            None => self.launch_untimed(run, section),
        }
    }

    fn launch_untimed(&mut self, run: &mut Run, section: Section) -> Result<()> {
        if let Some(plan) = run.plan.clone() {
            let Colouring { order, waves } = &plan.colourings[section as usize];
            run.launch.plan = order.address();
            return waves.iter().try_for_each(|wave| run.launch(section, wave.positions.clone(), wave.serial));
        }
        let elements = section.elements(run.sizes, run.reach);
        run.launch.backwards = self.loops.sweep.turn(elements.len(), run.program().may_go_backwards()).into();
        run.launch(section, elements, false)
    }

    /// Ends a call. If it has reduced anything, waits for the total and returns it.
    pub fn finish_loop(&mut self, run: &Run) -> Result<Option<Vec<u8>>> {
        self.context.gpu().sampler.stop(&self.context.events)?;
        if let Some((claims, variant, steering)) = &run.claims {
            variant.verdicts.borrow_mut().add(steering.clone(), claims.are_apart()?);
        }
        (run.launch.ticket > 0)
            .then(|| self.loops.total.collect(&*self.context.gpu().driver, run.launch.ticket))
            .transpose()
    }
}

impl Run {
    pub(super) fn program(&self) -> &LoopProgram {
        &self.loaded.program
    }

    /// Queues some elements, or some positions of the plan. One thread runs them in turn if they are `serial`.
    pub fn launch(&mut self, section: Section, positions: Range<usize>, serial: bool) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let Loaded { program, kernel, resident_blocks, most_blocks, .. } = &*self.loaded;
        let batch = program.shape.batch_for(positions.len(), *resident_blocks);
        let is_one_each = serial || program.shape.schedule == Schedule::BlockColours;
        let of_a_block = if is_one_each { 1 } else { batch * program.workers() };
        let blocks = if serial { 1 } else { positions.len().div_ceil(of_a_block).min(*most_blocks) };
        // See `stamp_start_when_idle`. Going forwards, that block's elements lie before 0, and so far beyond the end.
        let idle_blocks = usize::from(self.launch.stamps != 0 && program.is_flat() && positions.start == 0);
        let before_start = if self.launch.backwards == 0 { idle_blocks * of_a_block } else { 0 };
        let outcome = match self.launch.ticket {
            _ if !program.reduces() || section == Section::Exec => ReductionMode::Discard,
            0 => ReductionMode::Start,
            _ => ReductionMode::Continue,
        };
        self.launch = Launch {
            begin: positions.start.wrapping_sub(before_start) as u32,
            end: positions.end as u32,
            step: (blocks * of_a_block) as u32,
            ticket: self.launch.ticket + u32::from(outcome != ReductionMode::Discard),
            outcome: outcome as u16,
            batch: batch as u16,
            ..self.launch
        };
        self.parameter[..size_of::<Launch>()].copy_from_slice(bytemuck::bytes_of(&self.launch));
        let grid = Grid { blocks: blocks + idle_blocks, block_threads: program.shape.threads };
        // See `read_unchanging`.
        if program.team.is_some() {
            kernel.launch(grid, &self.parameter)
        } else {
            kernel.launch_early(grid, &self.parameter)
        }
    }
}
