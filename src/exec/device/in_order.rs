//! What a device needs for reproducible loops. Their kernels stage increments in a table of their own, with a part for
//! each column, and a second kernel adds those up row by row.

use std::hash::Hash;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{Pod, bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::DeviceExecutor;
use super::launch::Run;
use super::source::{Gather, GatherProgram, OrderedTotal};
use crate::base::{Local, Result, SetId};
use crate::device::{Buffer, Device, Memory, Module};
use crate::events::ActivityKind;
use crate::mesh::{Mesh, layout};
use crate::pattern::Column;
use crate::schedule::{Declared, Increment, LevelsKey, LoopStep, Queues};
use crate::store::DeviceTable;
use crate::store::{Cache, Store, Version};
use crate::task::Stream;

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
    kernels: FxHashMap<GatherProgram, Box<dyn Module>>,
    lists: Cache<Vec<Column>, Rc<Lists>>,
    declared: Uploads<SetId>,
    orders: Uploads<LevelsKey>,
    /// By stream.
    staged: Vec<Option<Box<dyn Buffer>>>,
}

/// Tables on the device that are made from the mesh.
pub type Uploads<K> = Cache<K, Rc<dyn Buffer>>;

/// The address of a table that is uploaded once for each version.
pub(super) fn uploaded<K: Eq + Hash, T: Pod, R: AsRef<[T]>>(
    device: &dyn Device,
    uploads: &mut Uploads<K>,
    (version, key): (Version, K),
    table: impl FnOnce() -> R,
) -> Result<u64> {
    Ok(uploads.get_or_make(version, key, |_| Ok(device.upload(cast_slice(table().as_ref()))?.into()))?.address())
}

impl DeviceExecutor {
    /// Queues the addition of what a loop has staged.
    pub fn add_staged(&mut self, store: &Store, step: &LoopStep<'_>, declared: &Declared) -> Result<()> {
        let events = &store.context.events;
        let InOrder { kernels, lists, staged, .. } = &mut self.in_order;
        for (number, stream) in step.analysis.streams.iter().enumerate() {
            let table = store.on_device().table(stream.dat).expect("dats are mirrored");
            let Stream { dim, value_bytes, floating, .. } = *stream;
            let program = GatherProgram { dim, value_bytes, floating, soa: table.soa_stride > 0 };
            if let std::collections::hash_map::Entry::Vacant(slot) = kernels.entry(program) {
                let start = Instant::now();
                slot.insert(self.context.gpu().load(&program.source())?);
                events.activity(ActivityKind::Compile, step.call.name, start);
            }
            let lists = lists.get_or_make(store.version(&stream.columns), stream.columns.clone(), |columns| {
                let start = Instant::now();
                let queues = Queues::new(&store.mesh, columns, &declared.order())?;
                let lists =
                    Lists::upload(&*self.context.gpu().driver, &queues, store.mesh[step.call.set].sizes.runnable())?;
                events.activity(ActivityKind::Plan, step.call.name, start);
                Ok(Rc::new(lists))
            })?;
            let Lists { count, rows, starts, sources } = &*lists;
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

    /// Makes room for the increments of a loop over `set`, and returns their arguments' tables, by position.
    pub(super) fn stage(&mut self, mesh: &Mesh, set: SetId, streams: &[Stream]) -> Result<Vec<(usize, DeviceTable)>> {
        let rows = layout::padded(mesh[set].sizes.runnable());
        let staged = &mut self.in_order.staged;
        staged.resize_with(staged.len().max(streams.len()), || None);
        let mut tables = Vec::new();
        for (stream, slot) in streams.iter().zip(staged) {
            let buffer =
                self.context.gpu().driver.reserve(slot, stream.bytes(stream.columns.len() * rows), Memory::Device);
            let start =
                buffer.map_err(|error| mesh[stream.dat].blame(error.within("staging its increments")))?.address();
            tables.extend(stream.args.iter().map(|&(position, column)| {
                (position, DeviceTable { address: start + stream.bytes(column * rows) as u64, soa_stride: rows as u64 })
            }));
        }
        Ok(tables)
    }

    /// Gives a call its elements' declared numbers, if it may have ties to settle.
    pub fn settle_ties_by(&mut self, store: &Store, run: &mut Run, declared: &Declared) -> Result<()> {
        if let Some(numbers) = declared.numbers.as_ref().filter(|_| run.program().record.chosen().next().is_some()) {
            run.launch.declared = uploaded(
                &*self.context.gpu().driver,
                &mut self.in_order.declared,
                (store.version(&[]), run.set),
                || numbers,
            )?;
        }
        Ok(())
    }

    /// Makes the positions of a call's launches those of `order`.
    pub fn take_order(&mut self, version: Version, run: &mut Run, key: &LevelsKey, order: &[Local]) -> Result<()> {
        run.launch.plan =
            uploaded(&*self.context.gpu().driver, &mut self.in_order.orders, (version, key.clone()), || order)?;
        Ok(())
    }

    /// Ends a call. If it has reduced anything, waits for the total and returns it.
    pub fn finish_in_order(&mut self, run: Run) -> Result<Option<OrderedTotal>> {
        Ok(self.finish_loop(&run)?.map(|total| run.program().decode(&total)))
    }
}
