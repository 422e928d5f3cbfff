//! Blocks, and their sets and maps.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::handles::{self, Operators};
use super::regions::point_of;
use super::types::{lop2_block, lop2_region};
use crate::abi::globals::map_base;
use crate::abi::types::{idx_g_t, op_access, op_dat, op_map, op_set};
use crate::abi::views::{show_dat, show_map};
use crate::abi::{Library, Text, about, array, between, boundary, while_loops_wait, with_library};
use crate::base::{Access, Error, Result, bail, ensure, limits};
use crate::grid::{self, Point, Region};
use crate::operator::Selection;
use crate::runtime::Runtime;
use crate::store::blocks;

/// # Safety
/// `table` is NULL, or has `rows` rows of `columns` items for `'a`.
pub(super) unsafe fn table_of<'a>(
    table: *const c_int,
    (rows, columns): (c_int, c_int),
    wanted_columns: usize,
    what: &str,
) -> Result<impl Iterator<Item = &'a [c_int]> + use<'a>> {
    let rows = between(1, limits::DIM, rows, &format!("the number of rows of {what}"))?;
    ensure!(columns >= 0, "the rows of {what} differ in length, but each needs {wanted_columns} numbers");
    ensure!(columns as usize == wanted_columns, "each row of {what} has {columns} numbers, but needs {wanted_columns}");
    // SAFETY: the caller vouches for the table.
    Ok(unsafe { array(table, rows, wanted_columns, what) }?.chunks_exact(wanted_columns))
}

/// # Safety
/// As for [`table_of`].
pub(super) unsafe fn offsets_of(table: *const c_int, size: (c_int, c_int), axes: usize) -> Result<Vec<Point>> {
    // SAFETY: the caller vouches for the table.
    unsafe { table_of(table, size, axes, "the offsets") }?.map(|row| grid::point(row, axes)).collect()
}

fn points_of(handle: lop2_region, role: &str) -> Result<Region> {
    match &*handles::region(handle)? {
        Selection::Points(region) => Ok(region.clone()),
        Selection::Elements(_) => bail!("its {role} region is a list of elements, but must be made of boxes"),
    }
}

/// Collective. Declares a block, whose ghosts are the points of `full` that are not in `data`. The library cuts it into a
/// box for each rank; if `like` is not NULL, where it has cut that block.
///
/// Points are numbered in row-major order, however many ranks there are. As for any set, a rank declares and fetches the
/// `set->size` rows from `op_get_global_set_offset` on.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_decl_block(
    data: lop2_region,
    full: lop2_region,
    like: lop2_block,
    name: Text<'_>,
) -> lop2_block {
    with_library("lop2_decl_block", |Library { views, extensions, runtime: Runtime { store, .. }, .. }| {
        let name = name.to_name()?;
        store.flags.map_base = map_base();
        views.absorb_before_new_map(store, &[])?;
        let mut declare = || {
            let like = (!like.is_null()).then(|| handles::block(like)).transpose()?;
            blocks::declare(store, &name, points_of(data, "data")?, points_of(full, "full")?, like.as_deref())
        };
        let block = declare().map_err(about("block", &name))?;
        views.sets.show(store, block.points.set);
        views.sets.show(store, block.interior.set);
        show_map(views, store, block.centre)?;
        Ok(extensions.get::<Operators>().show_block(block))
    })
}

/// The set of all of a block's points, for dats that have ghosts.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_block_points(block: lop2_block) -> op_set {
    while_loops_wait("lop2_block_points", |library| Ok(library.views.sets.handle(handles::block(block)?.points.set)))
}

/// The set of a block's data points, for loops.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_block_interior(block: lop2_block) -> op_set {
    while_loops_wait("lop2_block_interior", |library| {
        Ok(library.views.sets.handle(handles::block(block)?.interior.set))
    })
}

/// The map from each data point to itself among all points. Loops may write through it, and it needs no halo.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_block_centre(block: lop2_block) -> op_map {
    while_loops_wait("lop2_block_centre", |library| Ok(library.views.maps.handle(handles::block(block)?.centre)))
}

/// The declared number, among all of a block's points, of the one with these `ndim` coordinates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_block_element(block: lop2_block, ndim: c_int, point: *const c_int) -> idx_g_t {
    boundary("lop2_block_element", || {
        let space = &handles::block(block)?.points;
        // SAFETY: the program passes that many coordinates.
        Ok(space.element(space.number_of(&unsafe { point_of(ndim, point, space.axes()) }?)?))
    })
}

/// Collective. Declares a map from the data points of `from` to the points of `to` at `count` offsets of `ndim`
/// coordinates each. With `access` OP_READ loops may only read through it, and its halo is thinner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_decl_stencil(
    from: lop2_block,
    to: lop2_block,
    count: c_int,
    ndim: c_int,
    offsets: *const c_int,
    access: op_access,
    name: Text<'_>,
) -> op_map {
    with_library("lop2_decl_stencil", |Library { views, runtime, .. }| {
        let name = name.to_name()?;
        views.absorb_before_new_map(&mut runtime.store, &[])?;
        let mut declare = || {
            let from = handles::block(from)?;
            let to = handles::block(to)?;
            let access =
                Access::from_code(access).ok_or_else(|| Error::new(format!("{access} is not an access mode")))?;
            // SAFETY: the program passes such a table.
            let offsets = unsafe { offsets_of(offsets, (count, ndim), from.points.axes()) }?;
            blocks::declare_stencil(&mut runtime.store, &name, (&from, &to), &offsets, access)
        };
        let map = declare().map_err(about("stencil", &name))?;
        show_map(views, &mut runtime.store, map)
    })
}

/// Collective. Declares an "int" dat of coordinates on `set`, which is one of the block's two.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_decl_coordinates(block: lop2_block, set: op_set, name: Text<'_>) -> op_dat {
    with_library("lop2_decl_coordinates", |Library { views, runtime, .. }| {
        let name = name.to_name()?;
        let set = views.sets.id(set)?;
        let dat = blocks::declare_coordinates(&mut runtime.store, &name, &*handles::block(block)?, set)?;
        show_dat(views, &mut runtime.store, dat, "int", null_mut())
    })
}
