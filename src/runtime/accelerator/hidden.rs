//! What a device loop needs so as not to show a hidden order: the numbers that the program knows the rows by.

use rustc_hash::FxHashMap;

use super::super::loops::{Arg, Loop};
use super::Accelerator;
use super::in_order::uploaded;
use crate::base::{Result, SetId};
use crate::device::Buffer;
use crate::mesh::Mesh;
use crate::pattern::Record;

/// Former numbers on the device. They hold until rows move.
#[derive(Default)]
pub struct FormerNumbers {
    /// As a kernel takes them.
    indices: FxHashMap<SetId, Box<dyn Buffer>>,
    /// As `Launch::declared` has them.
    turns: FxHashMap<SetId, Box<dyn Buffer>>,
}

impl Accelerator {
    /// For each index argument, the address of the numbers that it stands for, or 0 if those are the rows' own.
    pub(super) fn index_tables(&mut self, mesh: &Mesh, call: &Loop<'_>) -> Result<Vec<u64>> {
        let indices = call.args.iter().filter(|arg| matches!(arg, Arg::Index(_)));
        let table_of = |arg: &Arg<'_>| {
            let set = call.set_reached(mesh, arg.via());
            let Some(numbers) = mesh[set].former_numbers() else { return Ok(0) };
            uploaded(&*self.device, self.former.indices.entry(set), numbers)
        };
        indices.map(table_of).collect()
    }

    /// The address of the numbers that settle ties between the elements of `set`, or 0 if those are the rows' own.
    pub(super) fn tie_breakers(&mut self, mesh: &Mesh, set: SetId, record: &Record) -> Result<u64> {
        if mesh[set].hidden.is_none() || record.picked().next().is_none() {
            return Ok(0);
        }
        if !self.former.turns.contains_key(&set) {
            let numbers = mesh[set].former_numbers().unwrap_or_default();
            let turns: Vec<u64> = numbers.iter().map(|number| number.0.into()).collect();
            self.former.turns.insert(set, self.device.upload(bytemuck::cast_slice(&turns))?);
        }
        Ok(self.former.turns[&set].address())
    }
}
