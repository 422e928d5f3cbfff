//! What a store is made of. Each part holds one idea, and its methods take what else they need.

mod dispensable;
mod distribution;
mod edits;
pub mod exchanges;
mod gaps;
mod grids;
mod mirrors;
mod order_policy;
mod residency;
mod step_log;
mod temporaries;

pub use dispensable::Dispensable;
pub use distribution::{Distribution, Renumbering};
pub use edits::{EditedMap, Edits};
pub use gaps::{Effect, Gap, Gaps, Ghosts, Pruning, VisitKey};
pub use grids::Grids;
pub use mirrors::{DeviceTable, Mirrors};
pub use order_policy::{Due, OrderPolicy, Visibility};
pub use residency::{Fresh, Place, Residency};
pub use step_log::StepLog;
pub use temporaries::Temporaries;
