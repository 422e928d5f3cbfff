//! The structures that C reads and writes, as views of the mesh.

pub mod arrays;
pub mod dat_list;
pub mod dats;
pub mod detached;
pub mod first_look;
pub mod halo_lists;
pub mod handle;
pub mod maps;
pub mod sets;
pub mod visit;
pub mod watch;
