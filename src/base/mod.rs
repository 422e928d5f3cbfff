//! The words that every other module uses: typed indices, access modes, value types, options, limits and errors.

mod error;
mod free_list;
mod ids;
pub(crate) mod limits;
mod lists;
mod options;
mod sum;
mod value;

pub(crate) use error::caught;
pub use error::{Error, Result, bail, ensure};
pub(crate) use free_list::FreeList;
pub(crate) use ids::{DatId, Global, MapId};
pub use ids::{Local, Rank, SetId};
pub(crate) use lists::sorted_distinct;
pub use lop2_loop_abi::Access;
pub(crate) use options::{Flags, Increments, Stages, ThreadBinding};
pub use options::{Options, Target};
pub(crate) use sum::{DeviceSum, Sum};
pub(crate) use value::{Arithmetic, UserArithmetic};
pub use value::{Scalar, TypeName};
