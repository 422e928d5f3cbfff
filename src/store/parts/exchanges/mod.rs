//! Halo exchanges: all the rows that a loop or an operator needs, in one message to each neighbour.

mod imports;
mod packer;
mod pending;
mod plan;
mod routes;
mod rows;

pub use imports::Imports;
pub use packer::pack_source;
pub use pending::{Exchange, Exchanges, Receiver};
pub use routes::{Route, Routes};
