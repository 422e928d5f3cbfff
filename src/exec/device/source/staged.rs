//! The kernel that adds a reproducible loop's staged increments to their rows.

use bytemuck::{Pod, Zeroable};

use crate::device::Grid;
use crate::mesh::layout;
use crate::store::DeviceTable;

const THREADS: usize = 256;
/// The increments that a thread has on their way at once.
const AT_ONCE: usize = 4;

/// `Staged` in `staged.cuh`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Staged {
    pub table: DeviceTable,
    pub staged: u64,
    pub rows: u64,
    pub starts: u64,
    pub sources: u64,
    pub count: u32,
    pub backwards: u32,
}

/// The kernel for one kind of row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StagedProgram {
    pub dim: usize,
    pub value_bytes: usize,
    pub floating: bool,
    pub soa: bool,
}

impl StagedProgram {
    pub fn source(self) -> String {
        let Self { dim, soa, .. } = self;
        let value = match (self.floating, self.value_bytes) {
            (true, 4) => "float",
            (true, _) => "double",
            (false, 4) => "unsigned",
            (false, _) => "unsigned long long",
        };
        let sizes = format!(
            "using Value = {value};\nconstexpr bool SOA = {soa};\n\
             constexpr unsigned THREADS = {THREADS}, AT_ONCE = {AT_ONCE}, DIM = {dim};\n"
        );
        [&sizes, layout::DEVICE_SOURCE, include_str!("staged.cuh")].concat()
    }

    /// The threads for `queues` rows.
    pub fn grid(self, queues: usize) -> Grid {
        Grid { blocks: layout::extent(queues, self.dim).div_ceil(THREADS), block_threads: THREADS }
    }
}
