//! The ghosts that operators have pruned: which of them a call reaches, and filling those.

mod fill;
mod reach;

pub use fill::{before_application, before_loop};
