//! Replacing or changing a file so that a failure leaves what it held whole.

mod claim;
mod journal;
mod lock;
mod names;
mod new_file;
mod open_file;
mod overlay;
mod signals;
mod size_limit;
mod temporary;

pub use claim::user_id;
pub use journal::Journal;
pub use lock::{IdleReaders, Turn, WriteLock, lock_to_read};
pub use new_file::{NewFile, cannot_write, replace};
pub use open_file::{Revision, flush, is_same_file, overwrite, sync};
pub use overlay::Overlay;
pub use signals::HeldSignals;
pub use size_limit::SizeLimitAsError;
