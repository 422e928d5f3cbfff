//! Launches a loop's kernel, section by section. The host waits only when the loop has a result for it.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::super::loops::{Analysis, Loop, Stopwatch};
use super::total::Total;
use super::trial::Trial;
use super::{Accelerator, DeviceCode};
use crate::base::{MapId, Result, SetId};
use crate::device::source::{Launch, LoopProgram, Outcome, Schedule};
use crate::device::{Buffer, Device, Event, Grid, Kernel, Memory};
use crate::mesh::layout::Sweep;
use crate::mesh::{Mesh, Sizes};
use crate::pattern::Pattern;
use crate::plan::{Column, Conflicts, DevicePlan, Reach, Section, Wave};
use crate::profile::LoopId;
use crate::profile::format::ActivityKind;

/// A program whose calls keep changing their dims or optional arguments starts afresh after this many kernels.
const MOST_KERNELS: usize = 4096;

/// A kernel, compiled for one pattern.
struct Loaded {
    program: LoopProgram,
    kernel: Box<dyn Kernel>,
    /// The blocks that the device runs at once.
    resident_blocks: usize,
    most_blocks: usize,
    constants: RefCell<Vec<u8>>,
    trials: RefCell<FxHashMap<SetId, Trial>>,
}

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

type PlanKey = (SetId, Reach, Vec<Column>, Schedule);

/// What device loops keep from call to call.
#[derive(Default)]
pub struct Loops {
    kernels: FxHashMap<usize, FxHashMap<Pattern, Rc<Loaded>>>,
    plans: FxHashMap<PlanKey, Rc<[Colouring]>>,
    pub sweep: Sweep,
    values: Option<Box<dyn Buffer>>,
    finished: Option<Box<dyn Buffer>>,
    scratch: Option<Box<dyn Buffer>>,
    workspaces: Option<Box<dyn Buffer>>,
    /// Those of kernels that have been unloaded, whose events last.
    spare_trials: Vec<Trial>,
    total: Total,
}

impl Loops {
    pub fn forget_plans(&mut self) {
        self.plans.clear();
    }

    pub fn forget_plans_through(&mut self, map: MapId) {
        self.plans.retain(|(_, _, columns, _), _| !Column::any_through(columns, map));
    }

    fn unload_if_full(&mut self, device: &dyn Device) -> Result<()> {
        if self.kernels.values().map(FxHashMap::len).sum::<usize>() >= MOST_KERNELS {
            device.synchronize()?;
            for loaded in self.kernels.drain().flat_map(|(_, kernels)| kernels.into_values()) {
                self.spare_trials.extend(loaded.trials.take().into_values());
            }
        }
        Ok(())
    }
}

/// A call in progress.
pub struct Run {
    loaded: Rc<Loaded>,
    colourings: Option<Rc<[Colouring]>>,
    pub(super) set: SetId,
    sizes: Sizes,
    reach: Reach,
    /// The description of the last launch, or what all will share.
    pub(super) launch: Launch,
    parameter: Vec<u8>,
    timed_until: Option<Event>,
}

impl Accelerator {
    /// Makes a call ready to launch. Its threads' records begin as `start`.
    #[allow(clippy::too_many_arguments, reason = "they are the parts of one call, borrowed from different owners")]
    pub fn start_loop(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        analysis: &Analysis,
        code: &DeviceCode<'_>,
        start: &[u8],
        id: LoopId,
        watch: &mut Stopwatch,
    ) -> Result<Run> {
        let pattern = &analysis.pattern;
        let loaded = self.loaded(code, pattern, watch)?;
        let constants = self.tables.send(&*self.device, code)?;
        if *loaded.constants.borrow() != *constants {
            loaded.kernel.set_constants(&constants)?;
            loaded.constants.replace(constants.into_owned());
        }
        Ok(Run {
            colourings: match loaded.program.shape.schedule {
                Schedule::Free => None,
                _ if loaded.program.is_in_order => None,
                schedule => Some(self.colourings(mesh, call, analysis, schedule, watch)?),
            },
            set: call.set,
            sizes: mesh[call.set].sizes,
            reach: analysis.reach,
            launch: Launch {
                stamps: self.stamps,
                declared: self.tie_breakers(mesh, call.set, &analysis.record)?,
                ..self.reserve_memory(&loaded, mesh[call.set].sizes)?
            },
            parameter: self.parameter(mesh, call, analysis, &loaded.program, start)?,
            timed_until: self.clock.start(&*self.device, id)?,
            loaded,
        })
    }

    fn loaded(&mut self, code: &DeviceCode<'_>, pattern: &Pattern, watch: &mut Stopwatch) -> Result<Rc<Loaded>> {
        if let Some(loaded) = self.loops.kernels.get(&code.id).and_then(|kernels| kernels.get(pattern)) {
            return Ok(Rc::clone(loaded));
        }
        self.loops.unload_if_full(&*self.device)?;
        let (start, program) = (Instant::now(), LoopProgram::new(pattern, self.increments));
        let kernel = self.load(&self.source(&program, code))?;
        let resident_blocks = kernel.resident_blocks(program.shape.threads)?;
        let most_blocks = program.most_blocks(resident_blocks);
        let (constants, trials) = Default::default();
        let loaded = Rc::new(Loaded { program, kernel, resident_blocks, most_blocks, constants, trials });
        self.loops.kernels.entry(code.id).or_default().insert(pattern.clone(), Rc::clone(&loaded));
        watch.add_chore(ActivityKind::Compile, start);
        Ok(loaded)
    }

    fn colourings(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        analysis: &Analysis,
        schedule: Schedule,
        watch: &mut Stopwatch,
    ) -> Result<Rc<[Colouring]>> {
        let key = (call.set, analysis.reach, analysis.contested_columns.clone(), schedule);
        if let Some(colourings) = self.loops.plans.get(&key) {
            return Ok(Rc::clone(colourings));
        }
        let (start, conflicts) = (Instant::now(), Conflicts::new(mesh, &key.2));
        let former = mesh[call.set].former_rows().map(|rows| rows.as_slice());
        let colour = |section: Section| {
            let elements = section.elements(mesh[call.set].sizes, key.1);
            match schedule {
                Schedule::BlockColours => Colouring::upload(&*self.device, DevicePlan::of_tiles(elements, &conflicts)),
                _ => Colouring::upload(&*self.device, DevicePlan::of_elements(elements, former, &conflicts)),
            }
        };
        let colourings: Rc<[Colouring]> = Section::ALL.into_iter().map(colour).collect::<Result<_>>()?;
        self.loops.plans.insert(key, Rc::clone(&colourings));
        watch.add_chore(ActivityKind::Plan, start);
        Ok(colourings)
    }

    /// The addresses of what a call's reductions and long copies need.
    fn reserve_memory(&mut self, Loaded { program, most_blocks, .. }: &Loaded, sizes: Sizes) -> Result<Launch> {
        let (device, Loops { finished, scratch, workspaces, total, .. }) = (&*self.device, &mut self.loops);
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
        mesh: &Mesh,
        call: &Loop<'_>,
        Analysis { pattern, streams, .. }: &Analysis,
        program: &LoopProgram,
        start: &[u8],
    ) -> Result<Vec<u8>> {
        let staged = if streams.is_empty() { Vec::new() } else { self.stage(mesh, call.set, streams)? };
        let index_tables = self.index_tables(mesh, call)?;
        let firsts =
            call.args.iter().enumerate().filter(|&(position, _)| pattern.0[position].same_entry_as == position);
        let slots =
            firsts.filter_map(|(_, arg)| arg.via()).flat_map(|via| via.slots().map(move |slot| (via.map, slot)));
        let columns = slots.map(|(map, slot)| self.column(map, slot).expect("maps are mirrored"));
        let tables = pattern.dats().zip(call.dats()).map(|((position, _), arg)| {
            let staged = staged.iter().find(|(at, _)| *at == position).map(|&(_, table)| table);
            staged.or_else(|| self.table(mesh.holder(arg.dat))).expect("dats are mirrored")
        });
        let parameter = program.begin_parameter(columns.chain(index_tables), tables);
        let values = program.values(start, |position, room| {
            call.args[position].global().into_iter().for_each(|global| global.load(room))
        });
        if program.has_inline_values() {
            return Ok(LoopProgram::end_parameter(parameter, &values));
        }
        let buffer = self.device.reserve(&mut self.loops.values, values.len(), Memory::Device)?;
        buffer.queue_write(0, &values)?;
        Ok(LoopProgram::end_parameter(parameter, &buffer.address().to_ne_bytes()))
    }

    /// Queues one section.
    pub fn launch(&mut self, run: &mut Run, section: Section) -> Result<()> {
        if let Some(colourings) = run.colourings.clone() {
            let Colouring { order, waves } = &colourings[section as usize];
            run.launch.plan = order.address();
            return waves.iter().try_for_each(|wave| run.launch(section, wave.positions.clone(), wave.serial));
        }
        let (elements, loaded) = (section.elements(run.sizes, run.reach), Rc::clone(&run.loaded));
        if elements.is_empty() {
            return Ok(());
        }
        run.launch.backwards = self.loops.sweep.turn(elements.len(), loaded.program.is_flat()).into();
        if section != Section::Core || !loaded.program.has_atomics {
            return run.launch(section, elements, false);
        }
        let mut trials = loaded.trials.borrow_mut();
        let trial = match trials.entry(run.set) {
            Entry::Occupied(trial) => trial.into_mut(),
            Entry::Vacant(slot) => slot.insert(match self.loops.spare_trials.pop() {
                Some(spare) => spare.afresh(),
                None => Trial::new(&*self.device)?,
            }),
        };
        trial.run(&*self.device, |merges| {
            run.launch.merges = merges.into();
            run.launch(section, elements, false)
        })
    }

    /// Ends a call. If it has reduced anything, waits for the total and returns it.
    pub fn finish_loop(&mut self, run: &Run) -> Result<Option<Vec<u8>>> {
        run.timed_until.map_or(Ok(()), |event| self.device.record(event))?;
        (run.launch.ticket > 0).then(|| self.loops.total.collect(&*self.device, run.launch.ticket)).transpose()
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
            _ if !program.reduces() || section == Section::Exec => Outcome::Discard,
            0 => Outcome::Start,
            _ => Outcome::Continue,
        };
        self.launch = Launch {
            begin: positions.start.wrapping_sub(before_start) as u32,
            end: positions.end as u32,
            step: (blocks * of_a_block) as u32,
            ticket: self.launch.ticket + u32::from(outcome != Outcome::Discard),
            outcome: outcome as u16,
            batch: batch as u16,
            ..self.launch
        };
        self.parameter[..size_of::<Launch>()].copy_from_slice(bytemuck::bytes_of(&self.launch));
        kernel
            .launch_early(Grid { blocks: blocks + idle_blocks, block_threads: program.shape.threads }, &self.parameter)
    }
}
