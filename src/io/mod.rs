//! Dats in files, in declared order, by one path for any number of ranks.

mod dump;

pub use dump::{DumpFormat, dump};
