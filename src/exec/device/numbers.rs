//! Tables of element numbers on the device, by which a loop follows an order other than that of storage.

use std::hash::Hash;
use std::rc::Rc;

use bytemuck::{Pod, cast_slice};

use crate::base::{Local, Result, SetId};
use crate::device::Buffer;
use crate::schedule::{LevelsKey, LoopPlan, LoopStep};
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

    /// What settles ties between elements, for `Launch::declared`: their declared numbers in a reproducible loop, and
    /// otherwise their former ones if their order is hidden.
    pub fn tie_breakers(&mut self, store: &Store, step: &LoopStep<'_>) -> Result<u64> {
        let record = &step.analysis.record;
        let set = &store.mesh[step.call.set];
        if let LoopPlan::Ordered(plan) = &step.plan
            && let Some(numbers) = &plan.numbers.numbers
            && record.chosen().next().is_some()
        {
            return upload(store, &mut self.declared_tie_breakers, store.version(&[]), step.call.set, || numbers);
        }
        if set.hidden.is_none() || record.picked().next().is_none() {
            return Ok(0);
        }
        let widened = || Vec::from_iter(set.former_numbers().unwrap_or_default().iter().map(|it| u64::from(it.0)));
        upload(store, &mut self.former_tie_breakers, store.version(&[]), step.call.set, widened)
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
