//! Executors, which run steps. A mode is no branch in them: it wraps one, or has a step go to another.

mod acquire;
mod backends;
mod bind;
mod check;
mod clearing;
pub mod device;
mod executor;
mod fused;
mod ghosts;
mod hand_over;
mod host;
mod operator;
mod ordered;
mod precautions;
mod progress;
mod reduce;

pub use acquire::{Acquiring, acquire, release};
pub use backends::Backends;
pub use check::Checker;
pub use executor::Executor;
pub use precautions::Precautions;
pub use reduce::{Reducer, finish_reductions};
