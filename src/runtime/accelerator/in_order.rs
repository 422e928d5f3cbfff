//! What a device needs for reproducible loops. Their kernels stage increments in a table of their own, with a part for
//! each column, and a second kernel adds those up row by row.

use std::collections::hash_map::Entry;
use std::time::Instant;

use bytemuck::{Pod, bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::super::loops::{Declared, LevelsKey, Stopwatch, Stream};
use super::Accelerator;
use super::launch::Run;
use crate::base::{Local, Result, SetId};
use crate::device::source::{Gather, GatherProgram, OrderedTotal, Table};
use crate::device::{Buffer, Device, Kernel, Memory};
use crate::mesh::{Mesh, layout};
use crate::plan::{Column, Increment, Queues};
use crate::profile::format::ActivityKind;

/// [`Queues`], on the device.
struct Lists {
    count: usize,
    /// Left out where most rows have increments.
    rows: Option<Box<dyn Buffer>>,
    starts: Box<dyn Buffer>,
    sources: Box<dyn Buffer>,
}

impl Lists {
    fn upload(device: &dyn Device, queues: &Queues<'_>, elements: usize) -> Result<Self> {
        let mut sources = vec![0u32; queues.total()];
        queues.increments(0..elements).for_each(|Increment { element, column, place, .. }| {
            if let Some(place) = place {
                sources[place as usize] = (column * layout::padded(elements) + element) as u32;
            }
        });
        let reached = (0..queues.rows()).filter(|&row| queues.starts[row] < queues.starts[row + 1]);
        let rows = Some(reached.map(Local::new).collect::<Vec<_>>()).filter(|rows| 2 * rows.len() < queues.rows());
        let mut starts = queues.starts.clone();
        if rows.is_some() {
            starts.dedup();
        }
        Ok(Self {
            count: starts.len() - 1,
            rows: rows.map(|rows| device.upload(cast_slice(&rows))).transpose()?,
            starts: device.upload(cast_slice(&starts))?,
            sources: device.upload(cast_slice(&sources))?,
        })
    }
}

/// What reproducible loops keep on a device from call to call.
#[derive(Default)]
pub struct InOrder {
    kernels: FxHashMap<GatherProgram, Box<dyn Kernel>>,
    lists: FxHashMap<Vec<Column>, Lists>,
    declared: FxHashMap<SetId, Box<dyn Buffer>>,
    orders: FxHashMap<LevelsKey, Box<dyn Buffer>>,
    /// By stream.
    staged: Vec<Option<Box<dyn Buffer>>>,
}

impl InOrder {
    pub fn forget_plans(&mut self) {
        *self = Self { kernels: std::mem::take(&mut self.kernels), ..Self::default() };
    }
}

/// The address of a table that is uploaded once.
pub(super) fn uploaded<K>(
    device: &dyn Device,
    entry: Entry<'_, K, Box<dyn Buffer>>,
    table: &[impl Pod],
) -> Result<u64> {
    Ok(match entry {
        Entry::Occupied(buffer) => buffer.get().address(),
        Entry::Vacant(slot) => slot.insert(device.upload(cast_slice(table))?).address(),
    })
}

impl Accelerator {
    /// Makes room for the increments of a loop over `set`, and returns their arguments' tables, by position.
    pub(super) fn stage(&mut self, mesh: &Mesh, set: SetId, streams: &[Stream]) -> Result<Vec<(usize, Table)>> {
        let rows = layout::padded(mesh[set].sizes.runnable());
        let staged = &mut self.in_order.staged;
        staged.resize_with(staged.len().max(streams.len()), || None);
        let mut tables = Vec::new();
        for (stream, slot) in streams.iter().zip(staged) {
            let buffer = self.device.reserve(slot, stream.bytes(stream.columns.len() * rows), Memory::Device);
            let start =
                buffer.map_err(|error| mesh[stream.dat].blame(error.within("staging its increments")))?.address();
            tables.extend(stream.args.iter().map(|&(position, column)| {
                (position, Table { address: start + stream.bytes(column * rows) as u64, soa_stride: rows as u64 })
            }));
        }
        Ok(tables)
    }

    /// Queues the addition of what a loop over `set` has staged.
    pub fn add_staged(
        &mut self,
        mesh: &Mesh,
        set: SetId,
        streams: &[Stream],
        declared: &Declared,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        for (number, stream) in streams.iter().enumerate() {
            let table = self.table(stream.dat).expect("dats are mirrored");
            let Stream { dim, value_bytes, floating, .. } = *stream;
            let program = GatherProgram { dim, value_bytes, floating, soa: table.soa_stride > 0 };
            if !self.in_order.kernels.contains_key(&program) || !self.in_order.lists.contains_key(&stream.columns) {
                self.prepare_to_add(mesh, set, stream, program, declared, watch)?;
            }
            let InOrder { kernels, lists, staged, .. } = &self.in_order;
            let Lists { count, rows, starts, sources } = &lists[&stream.columns];
            if *count == 0 {
                continue;
            }
            let address = |buffer: &Option<Box<dyn Buffer>>| buffer.as_ref().map_or(0, |buffer| buffer.address());
            let parameter = Gather {
                table,
                staged: address(&staged[number]),
                rows: address(rows),
                starts: starts.address(),
                sources: sources.address(),
                count: *count as u32,
                backwards: self.loops.sweep.turn(*count, true).into(),
            };
            kernels[&program].launch_early(program.grid(*count), bytes_of(&parameter))?;
        }
        Ok(())
    }

    fn prepare_to_add(
        &mut self,
        mesh: &Mesh,
        set: SetId,
        stream: &Stream,
        program: GatherProgram,
        declared: &Declared,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        if !self.in_order.kernels.contains_key(&program) {
            let start = Instant::now();
            let kernel = self.load(&program.source())?;
            self.in_order.kernels.insert(program, kernel);
            watch.add_chore(ActivityKind::Compile, start);
        }
        if let Entry::Vacant(slot) = self.in_order.lists.entry(stream.columns.clone()) {
            let start = Instant::now();
            let queues = Queues::new(mesh, &stream.columns, &declared.order())?;
            slot.insert(Lists::upload(&*self.device, &queues, mesh[set].sizes.runnable())?);
            watch.add_chore(ActivityKind::Plan, start);
        }
        Ok(())
    }

    /// Gives a call its elements' declared numbers, if it may have ties to settle.
    pub fn settle_ties_by(&mut self, run: &mut Run, declared: &Declared) -> Result<()> {
        if let Some(numbers) = declared.numbers.as_ref().filter(|_| run.program().record.chosen().next().is_some()) {
            run.launch.declared = uploaded(&*self.device, self.in_order.declared.entry(run.set), numbers)?;
        }
        Ok(())
    }

    /// Makes the positions of a call's launches those of `order`.
    pub fn take_order(&mut self, run: &mut Run, key: &LevelsKey, order: &[Local]) -> Result<()> {
        run.launch.plan = uploaded(&*self.device, self.in_order.orders.entry(key.clone()), order)?;
        Ok(())
    }

    /// Ends a call. If it has reduced anything, waits for the total and returns it.
    pub fn finish_in_order(&mut self, run: Run) -> Result<Option<OrderedTotal>> {
        Ok(self.finish_loop(&run)?.map(|total| run.program().decode(&total)))
    }
}
