//! A plan, in upstream's layout.

use std::ffi::{c_char, c_int, c_short};

use crate::abi::types::{op_access, op_dat, op_map, op_set};

/// How a loop may run in parallel. It covers L elements: the owned ones, and the exec halo if the loop writes through a
/// map. Blocks of one colour, and a block's elements of one colour, update different rows. An upload moves the tables
/// marked GPU there. A table without entries is NULL.
#[repr(C)]
pub struct op_plan {
    /// The loop's name.
    pub name: *const c_char,
    /// The set that it runs over.
    pub set: op_set,
    /// Its arguments.
    pub nargs: c_int,
    /// Its indirect dats.
    pub ninds: c_int,
    /// Those of them that are staged.
    pub ninds_staged: c_int,
    /// The block length that was asked for.
    pub part_size: c_int,
    /// Each argument's map.
    pub maps: *mut op_map,
    /// Each argument's dat, in the latest call.
    pub dats: *mut op_dat,
    /// Each argument's slot.
    pub idxs: *mut c_int,
    /// Whether each argument is active.
    pub optflags: *mut c_int,
    /// Each argument's access mode.
    pub accs: *mut op_access,
    /// Each argument's staged dat, or -1.
    pub inds_staged: *mut c_int,
    /// GPU. The number of element colours in each block.
    pub nthrcol: *mut c_int,
    /// GPU. Each element's colour; where there is a `col_reord`, in its order.
    pub thrcol: *mut c_int,
    /// GPU. Under `OP_STAGE_PERMUTE` and `OP_COLOR2`, each block's elements by colour, counted from its start.
    pub col_reord: *mut c_int,
    /// For each block, where each colour starts in its part of `col_reord`, and where the last ends.
    pub col_offsets: *mut *mut c_int,
    /// Under `OP_COLOR2`, which has one block, `col_offsets[0]`.
    pub color2_offsets: *mut c_int,
    /// GPU. Each block's first element.
    pub offset: *mut c_int,
    /// The same.
    pub offset_d: *mut c_int,
    /// GPU. For each staged dat, space for L rows an argument. It holds each block's distinct rows, in ascending order.
    pub ind_map: *mut c_int,
    /// Each staged dat's part of `ind_map`.
    pub ind_maps: *mut *mut c_int,
    /// GPU. For each block and then each staged dat, where its rows start in the dat's part.
    pub ind_offs: *mut c_int,
    /// GPU. For each block and then each staged dat, the number of rows.
    pub ind_sizes: *mut c_int,
    /// For each indirect dat, the rows that all blocks stage.
    pub nindirect: *mut c_int,
    /// GPU. For each staged argument, each element's place among its block's rows.
    pub loc_map: *mut c_short,
    /// Each argument's part of `loc_map`, or NULL.
    pub loc_maps: *mut *mut c_short,
    /// The number of blocks.
    pub nblocks: c_int,
    /// GPU. Each block's length.
    pub nelems: *mut c_int,
    /// The same.
    pub nelems_d: *mut c_int,
    /// The colours that may run before the halo is there; 0 if there is none to wait for.
    pub ncolors_core: c_int,
    /// In a loop that reduces, the colours that count; else 0.
    pub ncolors_owned: c_int,
    /// The number of colours: of blocks, or under `OP_COLOR2` of elements.
    pub ncolors: c_int,
    /// The blocks of each colour. Under `OP_COLOR2` with a reduction, enough thread blocks to run the colour.
    pub ncolblk: *mut c_int,
    /// GPU. The blocks, by colour.
    pub blkmap: *mut c_int,
    /// The same.
    pub blkmap_d: *mut c_int,
    /// The most bytes that a block of each colour stages.
    pub nsharedCol: *mut c_int,
    /// The most bytes that any block stages.
    pub nshared: c_int,
    /// The bytes that the loop moves.
    pub transfer: f32,
    /// Those bytes in whole cache lines.
    pub transfer2: f32,
    /// How often the plan has been asked for.
    pub count: c_int,
}
