//! Replacing or changing a file so that a failure leaves what it held whole.

mod claim;
mod journal;
mod lock;
mod names;
mod new_file;
mod open_file;
mod overlay;
mod signals;
mod temporary;

pub(crate) use claim::user_id;
pub(crate) use journal::Journal;
pub(crate) use lock::{IdleReaders, Turn, WriteLock, lock_to_read};
pub(crate) use new_file::replace;
pub use new_file::{NewFile, cannot_write, replace_with};
pub use open_file::lead_to_one_file;
pub(crate) use open_file::{Revision, flush, is_same_file, overwrite, sync};
pub(crate) use overlay::Overlay;
pub(crate) use signals::{HeldSignals, SizeLimitAsError};
