//! One stream of timed events, with the views of it; and notices.
//!
//! Work emits an [`Event`], and knows nothing of who listens. The timing table and the tree of sections fold every event.
//! So does a profile, which is a [`Tracer`].

mod event;
mod group;
mod names;
mod notices;
mod sections;
mod stream;
mod table;
mod timing;

pub use event::ActivityKind;
pub(crate) use event::{Event, Interval, Member, Now, Span, Ticket};
pub(crate) use names::{NameId, Names};
pub(crate) use notices::Notices;
pub(crate) use sections::Section;
pub(crate) use stream::{Events, Tracer};
pub(crate) use table::COLD_CALLS;
pub use timing::csv_text;
pub(crate) use timing::{HaloTraffic, Report, Timing, Timings};
