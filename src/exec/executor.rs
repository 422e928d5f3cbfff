//! What all executors have in common.

use crate::base::Result;
use crate::schedule::Step;
use crate::store::Store;

/// Runs steps, by itself or through another executor that it wraps.
pub trait Executor {
    /// Collective. Runs a step on the store's data.
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()>;
}
