//! Meshes in upstream's HDF5 format.

mod read;
mod write;

pub use read::{Placement, add_results, read};
pub use write::{overwrite, write};

/// The constant that holds [`VERSION`], in the files that have our additions to upstream's datasets.
const VERSION_NAME: &str = "lop2_mesh_version";
const VERSION: i32 = 1;
const DIMENSION_NAME: &str = "cell_dimension";
/// The constant `groups/MEMBERS/NAME` holds a physical group's tag.
const GROUPS: &str = "groups/";
