//! One stream of timed events, with the views of it; and notices.

mod notices;
mod sections;
mod stream;
mod table;

pub use notices::Notices;
pub use sections::Sections;
pub use stream::{Event, Events, OpenTask};
pub use table::{LoopId, LoopTimes, Timing, csv_text, timing_csv, timing_table};
