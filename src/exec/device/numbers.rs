//! Tables of element numbers on the device, by which a loop follows an order other than that of storage.

use std::hash::Hash;
use std::rc::Rc;

use bytemuck::{Pod, cast_slice};

use crate::base::{Global, Local, Result, SetId};
use crate::device::Buffer;
use crate::schedule::{LevelsKey, LoopStep};
use crate::store::{Cache, Store, Version};
use crate::task::{Arg, Loop};

type Uploads<K> = Cache<K, Rc<dyn Buffer>>;

/// Each method gives a table's address, or 0 if the rows' own numbers serve.
#[derive(Default)]
pub struct Numbers {
    former_indices: Uploads<SetId>,
    former_tie_breakers: Uploads<SetId>,
    declared_tie_breakers: Uploads<SetId>,
    levels: Uploads<LevelsKey>,
}

impl Numbers {
    /// For each index argument, the numbers that the program knows the rows by, as a kernel takes them.
    pub fn former_indices(&mut self, store: &Store, call: &Loop<'_>) -> Result<Vec<u64>> {
        let indices = call.args.iter().filter(|arg| matches!(arg, Arg::Index(_)));
        let table_of = |arg: &Arg| {
            let set = call.set_reached(&store.mesh, arg.via());
            let Some(numbers) = store.mesh[set].former_numbers() else { return Ok(0) };
            upload(store, &mut self.former_indices, store.version(&[]), set, || numbers)
        };
        indices.map(table_of).collect()
    }

    /// What settles ties between elements whose order is hidden, for `Launch::declared`.
    pub fn former_tie_breakers(&mut self, store: &Store, step: &LoopStep<'_>) -> Result<u64> {
        let set = &store.mesh[step.call.set];
        if set.hidden.is_none() || step.analysis.record.picked().next().is_none() {
            return Ok(0);
        }
        let widened = || Vec::from_iter(set.former_numbers().unwrap_or_default().iter().map(|it| u64::from(it.0)));
        upload(store, &mut self.former_tie_breakers, store.version(&[]), step.call.set, widened)
    }

    /// The same for a reproducible loop, from the declared `numbers` of its set.
    pub fn declared_tie_breakers(&mut self, store: &Store, set: SetId, numbers: &[Global]) -> Result<u64> {
        upload(store, &mut self.declared_tie_breakers, store.version(&[]), set, || numbers)
    }

    /// The elements of a reproducible loop by level, for `Launch::plan`.
    pub fn levels(&mut self, store: &Store, step: &LoopStep<'_>, key: &LevelsKey, order: &[Local]) -> Result<u64> {
        upload(store, &mut self.levels, store.joint_version(&step.analysis.contested_columns), key.clone(), || order)
    }
}

/// The address of a table that is uploaded once for each version.
fn upload<K: Eq + Hash, T: Pod, R: AsRef<[T]>>(
    store: &Store,
    uploads: &mut Uploads<K>,
    version: Version,
    key: K,
    table: impl FnOnce() -> R,
) -> Result<u64> {
    let make = |_: &K| Ok(store.context.gpu().driver.upload(cast_slice(table().as_ref()))?.into());
    Ok(uploads.get_or_make(version, key, make)?.address())
}
