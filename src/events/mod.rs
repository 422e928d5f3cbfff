//! One stream of timed events, with the views of it; and notices.
//!
//! Work emits an [`Event`], and knows nothing of who listens. The timing table and the tree of sections fold every event.
//! So does a profile, which is a [`Tracer`].

mod event;
mod names;
mod notices;
mod sections;
mod stream;
mod table;
mod timing;

pub use event::{ActivityKind, Event, Interval, Now, Span, Ticket};
pub use names::{NameId, Names};
pub use notices::Notices;
pub use sections::Section;
pub use stream::{Events, Tracer};
pub use table::COLD_CALLS;
pub use timing::{HaloTraffic, Report, Timing, Timings, csv_text};
