//! Halo exchanges: all the rows that a loop or an operator needs, in one message to each neighbour.

mod exchange;
mod imports;
mod packer;
mod pending;
mod plan;
mod routes;
mod rows;

pub use exchange::{Exchange, Receiver};
pub use imports::Imports;
pub use packer::pack_source;
pub use pending::{EarlySend, Exchanges};
pub use routes::{Route, Routes};
