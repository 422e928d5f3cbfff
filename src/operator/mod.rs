//! Operators y = A x + b, such as boundary conditions.
//!
//! An [`Operator`] is a sum of pieces, stated in declared numbers, so it outlives partitioning and renumbering. A [`Plan`]
//! is what one rank makes of it for the rows as they lie: it resolves the pieces into disjoint rows (`resolve`), drops
//! unread ghosts (`prune`), finds what must be fetched (`imports`), and packs the rows into parts (`placer`): evenly
//! spaced ones into loop nests (`nest`), and the others into bundles (`sparse`). `host` and a device's kernel run the parts.
//!
//! Every kernel adds a row's terms in the order that the pieces state them, in double, and rounds each product. So the
//! bits of a result do not depend on ranks, threads or devices.

mod definition;
mod formula;
pub(crate) mod host;
mod imports;
mod locator;
mod nest;
mod part;
mod placer;
mod plan;
mod product;
mod prune;
mod recipe;
mod resolve;
mod rows;
mod selection;
mod shared;
mod sparse;
mod stretch;
mod values;

pub use definition::Operator;
pub(crate) use definition::{MOST_INPUTS, RowWriter};
pub(crate) use formula::{Affine, Formula};
pub(crate) use locator::Locator;
pub(crate) use part::{BUNDLE, Body, Group, LEVELS, Part, TableId};
pub(crate) use plan::{Costs, Phase, Plan};
pub(crate) use product::multiply_out;
pub(crate) use prune::{Pruned, Scope};
pub(crate) use recipe::Recipe;
pub(crate) use selection::Combination;
pub use selection::Selection;
pub use values::Field;
pub(crate) use values::{Site, ValueFunction};
