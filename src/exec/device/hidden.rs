//! What a device loop needs so as not to show a hidden order: the numbers that the program knows the rows by.

use super::DeviceExecutor;
use super::in_order::{Uploads, uploaded};
use crate::base::{Result, SetId};
use crate::pattern::Record;
use crate::store::Store;
use crate::task::{Arg, Loop};

/// Former numbers on the device.
#[derive(Default)]
pub struct FormerNumbers {
    /// As a kernel takes them.
    indices: Uploads<SetId>,
    /// As `Launch::declared` has them.
    turns: Uploads<SetId>,
}

impl DeviceExecutor {
    /// For each index argument, the address of the numbers that it stands for, or 0 if those are the rows' own.
    pub(super) fn index_tables(&mut self, store: &Store, call: &Loop<'_>) -> Result<Vec<u64>> {
        let mesh = &store.mesh;
        let indices = call.args.iter().filter(|arg| matches!(arg, Arg::Index(_)));
        let table_of = |arg: &Arg| {
            let set = call.set_reached(mesh, arg.via());
            let Some(numbers) = mesh[set].former_numbers() else { return Ok(0) };
            uploaded(&*self.context.gpu().driver, &mut self.former.indices, (store.version(&[]), set), || numbers)
        };
        indices.map(table_of).collect()
    }

    /// The address of the numbers that settle ties between the elements of `set`, or 0 if those are the rows' own.
    pub(super) fn tie_breakers(&mut self, store: &Store, set: SetId, record: &Record) -> Result<u64> {
        let mesh = &store.mesh;
        if mesh[set].hidden.is_none() || record.picked().next().is_none() {
            return Ok(0);
        }
        let turns =
            || Vec::from_iter(mesh[set].former_numbers().unwrap_or_default().iter().map(|number| u64::from(number.0)));
        uploaded(&*self.context.gpu().driver, &mut self.former.turns, (store.version(&[]), set), turns)
    }
}
