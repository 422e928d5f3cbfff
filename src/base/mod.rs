//! The words that every other module uses: typed indices, access modes, value types, options, limits and errors.

mod error;
mod free_list;
mod ids;
pub mod limits;
mod options;
mod sum;
mod value;

pub use error::{Error, Result};
pub(crate) use error::{bail, ensure};
pub use free_list::FreeList;
pub use ids::{DatId, Global, Local, MapId, Rank, SetId};
pub use lop2_loop_abi::Access;
pub use options::{Flags, Increments, Options, Target, ThreadBinding};
pub use sum::{DeviceSum, Sum};
pub use value::{Arithmetic, Scalar, TypeName, UserArithmetic};
