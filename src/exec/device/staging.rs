//! A reproducible loop's increments. Its kernel stages them in a table of their own, with a part for each column, and a
//! second kernel adds those up row by row.

use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::source::{Staged, StagedProgram};
use crate::base::{Local, Result};
use crate::device::{Buffer, Device, Memory, Module};
use crate::events::ActivityKind;
use crate::mesh::layout::{self, Sweep};
use crate::pattern::Column;
use crate::schedule::{Declared, Increment, LoopStep, Queues};
use crate::store::{Cache, DeviceTable, Store};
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

/// The staged increments of the latest loop, and what adds them.
#[derive(Default)]
pub struct Staging {
    /// By stream.
    buffers: Vec<Option<Box<dyn Buffer>>>,
    kernels: FxHashMap<StagedProgram, Box<dyn Module>>,
    lists: Cache<Vec<Column>, Rc<Lists>>,
}

impl Staging {
    /// Finds memory for a loop's increments, and returns their arguments' tables, by position.
    pub fn reserve(&mut self, store: &Store, step: &LoopStep<'_>) -> Result<Vec<(usize, DeviceTable)>> {
        let streams = &step.analysis.streams;
        let rows = layout::padded(store.mesh[step.call.set].sizes.runnable());
        self.buffers.resize_with(self.buffers.len().max(streams.len()), || None);
        let mut tables = Vec::new();
        for (stream, slot) in streams.iter().zip(&mut self.buffers) {
            let bytes = stream.bytes(stream.columns.len() * rows);
            let buffer = store.context.gpu().driver.reserve(slot, bytes, Memory::Device);
            let buffer =
                buffer.map_err(|error| store.mesh[stream.dat].blame(error.within("staging its increments")))?;
            for &(position, column) in &stream.args {
                let address = buffer.address() + stream.bytes(column * rows) as u64;
                tables.push((position, DeviceTable { address, soa_stride: rows as u64 }));
            }
        }
        Ok(tables)
    }

    /// Queues the addition of what that loop has staged.
    pub fn add(&mut self, store: &Store, step: &LoopStep<'_>, declared: &Declared, sweep: &mut Sweep) -> Result<()> {
        let device = store.context.gpu();
        let events = &store.context.events;
        for (stream, staged) in step.analysis.streams.iter().zip(&self.buffers) {
            let table = store.on_device().table(stream.dat).expect("dats are mirrored");
            let Stream { dim, value_bytes, floating, .. } = *stream;
            let program = StagedProgram { dim, value_bytes, floating, soa: table.soa_stride > 0 };
            if let Entry::Vacant(slot) = self.kernels.entry(program) {
                let start = Instant::now();
                slot.insert(device.load(&program.source())?);
                events.activity(ActivityKind::Compile, step.call.name, start);
            }
            let lists = self.lists.get_or_make(store.version(&stream.columns), stream.columns.clone(), |columns| {
                let start = Instant::now();
                let queues = Queues::new(&store.mesh, columns, &declared.order())?;
                let lists = Lists::upload(&*device.driver, &queues, store.mesh[step.call.set].sizes.runnable())?;
                events.activity(ActivityKind::Plan, step.call.name, start);
                Ok(Rc::new(lists))
            })?;
            if lists.count == 0 {
                continue;
            }
            let address = |buffer: &Option<Box<dyn Buffer>>| buffer.as_ref().map_or(0, |buffer| buffer.address());
            let parameter = Staged {
                table,
                staged: address(staged),
                rows: address(&lists.rows),
                starts: lists.starts.address(),
                sources: lists.sources.address(),
                count: lists.count as u32,
                backwards: sweep.turn(lists.count, true).into(),
            };
            self.kernels[&program].launch_early(program.grid(lists.count), bytes_of(&parameter))?;
        }
        Ok(())
    }
}
