//! Launches a loop's kernel, section by section. The host waits only when the loop has a result for it.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::super::loops::{Loop, Stopwatch};
use super::{Accelerator, DeviceCode};
use crate::base::{Result, SetId};
use crate::device::source::{BLOCK_THREADS, Launch, LoopProgram, Outcome};
use crate::device::{Buffer, Event, Grid, Kernel, Memory};
use crate::mesh::layout::Sweep;
use crate::mesh::{Mesh, Sizes};
use crate::pattern::Pattern;
use crate::plan::{Column, Conflicts, DevicePlan, Reach, Section, Wave};
use crate::profile::LoopId;

/// Reductions of many values get fewer blocks, so that their records stay within this.
const SCRATCH_BUDGET: usize = 64 << 20;

/// A kernel, compiled for one pattern.
struct Loaded {
    program: LoopProgram,
    kernel: Box<dyn Kernel>,
    /// The most blocks in a launch. A reduction takes as many as run at once, so that few records need folding.
    most_blocks: usize,
    constants: RefCell<Vec<u8>>,
}

/// One section's elements by colour, on the device, and its launches.
struct Colouring {
    order: Box<dyn Buffer>,
    waves: Vec<Wave>,
}

/// What device loops keep from call to call.
#[derive(Default)]
pub struct Loops {
    kernels: FxHashMap<usize, FxHashMap<Pattern, Rc<Loaded>>>,
    plans: FxHashMap<(SetId, Reach, Vec<Column>), Rc<[Colouring]>>,
    sweep: Sweep,
    values: Option<Box<dyn Buffer>>,
    finished: Option<Box<dyn Buffer>>,
    scratch: Option<Box<dyn Buffer>>,
    result: Option<Box<dyn Buffer>>,
}

impl Loops {
    pub fn forget_plans(&mut self) {
        self.plans.clear();
    }
}

/// A call in progress.
pub struct Run {
    loaded: Rc<Loaded>,
    colourings: Option<Rc<[Colouring]>>,
    sizes: Sizes,
    reach: Reach,
    /// The part of each launch's description that they all share.
    launch: Launch,
    parameter: Vec<u8>,
    has_total: bool,
    timed_until: Option<Event>,
}

impl Accelerator {
    /// Makes a call ready to launch. Its threads' records begin as `start`.
    #[allow(clippy::too_many_arguments, reason = "they are the parts of one call, borrowed from different owners")]
    pub fn start_loop(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        pattern: &Pattern,
        code: &DeviceCode<'_>,
        start: &[u8],
        id: LoopId,
        watch: &mut Stopwatch,
    ) -> Result<Run> {
        let loaded = self.loaded(code, pattern, watch)?;
        if *loaded.constants.borrow() != code.constants {
            loaded.kernel.set_constants(&code.constants)?;
            loaded.constants.replace(code.constants.clone());
        }
        Ok(Run {
            colourings: if loaded.program.coloured { Some(self.colourings(mesh, call, pattern, watch)?) } else { None },
            sizes: mesh[call.set].sizes,
            reach: call.reach(),
            launch: self.room_for_reductions(&loaded)?,
            parameter: self.parameter(mesh, call, pattern, &loaded.program, start)?,
            has_total: false,
            timed_until: self.clock.start(&*self.device, id)?,
            loaded,
        })
    }

    fn loaded(&mut self, code: &DeviceCode<'_>, pattern: &Pattern, watch: &mut Stopwatch) -> Result<Rc<Loaded>> {
        if let Some(loaded) = self.loops.kernels.get(&code.id).and_then(|kernels| kernels.get(pattern)) {
            return Ok(Rc::clone(loaded));
        }
        let (start, program) = (Instant::now(), LoopProgram::new(pattern));
        let kernel = self.load(&program.source(code.source, code.constants.len()))?;
        let most_blocks = match program.reduces() {
            true => kernel.resident_blocks(BLOCK_THREADS)?.min(SCRATCH_BUDGET / program.scratch_bytes(1)).max(1),
            false => usize::MAX,
        };
        let loaded = Rc::new(Loaded { program, kernel, most_blocks, constants: RefCell::default() });
        self.loops.kernels.entry(code.id).or_default().insert(pattern.clone(), Rc::clone(&loaded));
        watch.planning += start.elapsed();
        Ok(loaded)
    }

    fn colourings(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        pattern: &Pattern,
        watch: &mut Stopwatch,
    ) -> Result<Rc<[Colouring]>> {
        let key = (call.set, call.reach(), call.contested_columns(mesh, pattern));
        if let Some(colourings) = self.loops.plans.get(&key) {
            return Ok(Rc::clone(colourings));
        }
        let (start, conflicts) = (Instant::now(), Conflicts::new(mesh, &key.2));
        let colour = |section: Section| {
            let DevicePlan { order, waves } =
                DevicePlan::new(section.elements(mesh[call.set].sizes, key.1), &conflicts);
            Ok(Colouring { order: self.device.upload(bytemuck::cast_slice(&order))?, waves })
        };
        let colourings: Rc<[Colouring]> = Section::ALL.into_iter().map(colour).collect::<Result<_>>()?;
        self.loops.plans.insert(key, Rc::clone(&colourings));
        watch.planning += start.elapsed();
        Ok(colourings)
    }

    fn room_for_reductions(&mut self, Loaded { program, most_blocks, .. }: &Loaded) -> Result<Launch> {
        if !program.reduces() {
            return Ok(Launch::default());
        }
        let (device, Loops { finished, scratch, result, .. }) = (&*self.device, &mut self.loops);
        let counter = finished.take().map_or_else(|| device.upload(&0u32.to_ne_bytes()), Ok)?;
        Ok(Launch {
            finished: finished.insert(counter).address(),
            scratch: device.reserve(scratch, program.scratch_bytes(*most_blocks), Memory::Device)?.address(),
            result: device.reserve(result, program.result_bytes(), Memory::Mapped)?.address(),
            ..Launch::default()
        })
    }

    fn parameter(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        pattern: &Pattern,
        program: &LoopProgram,
        start: &[u8],
    ) -> Result<Vec<u8>> {
        let firsts =
            call.args.iter().enumerate().filter(|&(position, _)| pattern.0[position].same_entry_as == position);
        let slots =
            firsts.filter_map(|(_, arg)| arg.via()).flat_map(|via| via.slots().map(move |slot| (via.map, slot)));
        let columns: Vec<u64> = slots.map(|(map, slot)| self.column(map, slot).expect("maps are mirrored")).collect();
        let tables: Vec<_> =
            call.dats().map(|arg| self.table(mesh.holder(arg.dat)).expect("dats are mirrored")).collect();
        let values = program.values(start, |position, room| {
            call.args[position].global().into_iter().for_each(|global| global.load(room))
        });
        if program.has_inline_values() {
            return Ok(program.parameter(&columns, &tables, &values));
        }
        let buffer = self.device.reserve(&mut self.loops.values, values.len(), Memory::Device)?;
        buffer.write(0, &values)?;
        Ok(program.parameter(&columns, &tables, &buffer.address().to_ne_bytes()))
    }

    /// Queues one section.
    pub fn launch(&mut self, run: &mut Run, section: Section) -> Result<()> {
        match run.colourings.clone() {
            None => {
                let elements = section.elements(run.sizes, run.reach);
                run.launch.backwards = self.loops.sweep.turn(elements.len(), run.loaded.program.is_flat()).into();
                run.launch(section, elements, false)
            }
            Some(colourings) => {
                let Colouring { order, waves } = &colourings[section as usize];
                run.launch.order = order.address();
                waves.iter().try_for_each(|wave| run.launch(section, wave.positions.clone(), wave.serial))
            }
        }
    }

    /// Ends a call. If it has reduced anything, waits for the total and returns it.
    pub fn finish_loop(&self, run: Run) -> Result<Option<Vec<u8>>> {
        run.timed_until.map_or(Ok(()), |event| self.device.record(event))?;
        let Some(result) = self.loops.result.as_ref().filter(|_| run.has_total) else { return Ok(None) };
        self.device.synchronize()?;
        let mut total = vec![0; run.loaded.program.result_bytes()];
        result.read(0, &mut total).map(|()| Some(total))
    }
}

impl Run {
    fn launch(&mut self, section: Section, positions: Range<usize>, serial: bool) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let blocks = if serial { 1 } else { positions.len().div_ceil(BLOCK_THREADS).min(self.loaded.most_blocks) };
        let outcome = match section {
            _ if !self.loaded.program.reduces() => Outcome::Discard,
            Section::Exec => Outcome::Discard,
            _ if std::mem::replace(&mut self.has_total, true) => Outcome::Continue,
            _ => Outcome::Start,
        };
        let workers = if serial { 1 } else { blocks * BLOCK_THREADS } as u32;
        let launch = Launch {
            begin: positions.start as u32,
            end: positions.end as u32,
            workers,
            outcome: outcome as u16,
            ..self.launch
        };
        self.parameter[..size_of::<Launch>()].copy_from_slice(bytemuck::bytes_of(&launch));
        self.loaded.kernel.launch(Grid { blocks, block_threads: BLOCK_THREADS }, &self.parameter)
    }
}
