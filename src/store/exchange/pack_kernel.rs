//! The kernel that packs and unpacks halos.

use bytemuck::{Pod, Zeroable, bytes_of};

use crate::device::{BLOCK_THREADS, Grid};
use crate::mesh::layout;

/// The segments in one launch. More would only make every launch's parameter longer.
const SEGMENTS: usize = 16;
const MOST_BLOCKS_EACH: usize = 256;

/// One table's rows for one neighbour: `Segment` in `pack.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PackSegment {
    /// The table's address.
    pub table: u64,
    /// The address of the list of rows.
    pub rows: u64,
    /// The address of the rows in the bag.
    pub bag: u64,
    /// From the table's layout.
    pub soa_stride: u64,
    /// The number of rows.
    pub count: u32,
    /// The values in a row.
    pub dim: u32,
    /// The size of a value.
    pub value_bytes: u32,
    /// Padding.
    pub unused: u32,
}

/// The kernel's source.
pub fn pack_source() -> String {
    let sizes = format!("constexpr unsigned THREADS = {BLOCK_THREADS}, SEGMENTS = {SEGMENTS};\n");
    [&sizes, layout::DEVICE_SOURCE, include_str!("pack.cuh")].concat()
}

/// The grids and parameters that move `segments` into their tables, or out of them.
pub fn pack_launches(segments: &[PackSegment], into_tables: bool) -> impl Iterator<Item = (Grid, Vec<u8>)> {
    segments.chunks(SEGMENTS).map(move |group| {
        let values = group.iter().map(|segment| layout::extent(segment.count as usize, segment.dim as usize)).max();
        let blocks_each = values.unwrap_or(0).div_ceil(BLOCK_THREADS).clamp(1, MOST_BLOCKS_EACH);
        let mut all = [PackSegment::default(); SEGMENTS];
        all[..group.len()].copy_from_slice(group);
        let header = [group.len() as u32, blocks_each as u32, u32::from(into_tables), 0];
        (
            Grid { blocks: blocks_each * group.len(), block_threads: BLOCK_THREADS },
            [bytes_of(&header), bytes_of(&all)].concat(),
        )
    })
}
