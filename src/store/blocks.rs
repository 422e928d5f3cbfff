//! Declaring blocks, as sets and maps of the mesh. All this is collective.
//!
//! A block is declared as any set is, in slabs of its row-major order, so that fetches, files and maps need to know nothing
//! about it. Each rank's slab is as long as its box. The rows move to their boxes whenever halos are built.

use std::sync::Arc;

use super::numbering::declared_blocks;
use super::{Contents, Store, consistency, declare, distribute, statement};
use crate::base::{Access, DatId, Error, MapId, Result, SetId, bail, ensure, limits};
use crate::grid::{Block, Cuts, Point, Region, Space, Stencil, show};
use crate::mesh::Role;
use crate::mesh::layout::Rows;
use crate::sys::heap;

/// Declares a block's two sets, and the map between them.
pub fn declare(store: &mut Store, name: &str, data: Region, full: Region, like: Option<&Block>) -> Result<Arc<Block>> {
    let arguments = statement::of_grid("block", name, (&data, &full, like.map(|like| like.points.set)));
    consistency::check_arguments(store, "lop2_decl_block", arguments)?;
    let axes = full.axes();
    ensure!(data.axes() == axes, "its data region has {} axes, but its full region has {axes}", data.axes());
    if let Some(outside) = data.difference(&full).first() {
        bail!("its data point {} is not in its full region", show(&outside, axes));
    }
    let cuts = match like.map(|like| &like.points) {
        None => Arc::new(Cuts::new(&data, &full, &distribute::shares(store))),
        Some(like) => {
            ensure!(like.axes() == axes, "it has {axes} axes, but block {:?} has {}", like.name, like.axes());
            like.cuts.clone().expect("blocks are cut")
        }
    };
    let mine = cuts.part(&full, store.comm().rank()).size() as usize;
    store.comm().agree(limits::at_most(limits::ELEMENTS, mine, "the number of its points on one rank"))?;
    distribute::reopen(store)?;

    let core = data.hull();
    let mut declare_space = |name: String, points: Region| {
        let mine = cuts.part(&points, store.comm().rank());
        let set = declare::set(store, &name, mine.size() as usize);
        store.mesh[set].is_pinned = true;
        let declared = declared_blocks(store, set);
        let base = store.flags.map_base.into();
        let space = Arc::new(Space { set, name, points, core, mine, cuts: Some(Arc::clone(&cuts)), declared, base });
        store.grids.spaces.insert(set, Arc::clone(&space));
        space
    };
    let points = declare_space(name.to_owned(), full);
    let interior = declare_space(format!("{name}_interior"), data);
    let centre = declare_offsets(store, &format!("{name}_centre"), (&interior, &points), &[Point::default()])?;
    store.mesh[centre].role = Role::OnRank;
    let block = Block { points, interior, centre };
    store.grids.add_stencil(&store.mesh, centre, &block, Region::empty(axes));
    Ok(Arc::new(block))
}

/// Declares a map from the data points of one block to the points of another at these offsets.
pub fn declare_stencil(
    store: &mut Store,
    name: &str,
    (from, to): (&Block, &Block),
    offsets: &[Point],
    access: Access,
) -> Result<MapId> {
    let arguments = statement::of_grid("stencil", name, (from.points.set, to.points.set, offsets, access.writes()));
    consistency::check_arguments(store, "lop2_decl_stencil", arguments)?;
    let reads = Stencil::ghosts_reached((from, to), offsets)?;
    distribute::reopen(store)?;
    let map = declare_offsets(store, name, (&from.interior, &to.points), offsets)?;
    if !access.writes() {
        store.mesh[map].role = Role::ReadOnly;
    }
    store.grids.add_stencil(&store.mesh, map, to, reads);
    Ok(map)
}

fn declare_offsets(store: &mut Store, name: &str, (from, to): (&Space, &Space), offsets: &[Point]) -> Result<MapId> {
    let sets = (from.set, to.set);
    let base = u64::from(store.flags.map_base);
    if to.declared.total() < i32::MAX as u64 {
        let table = heap::for_object("map", name, || Stencil::table(from, to, offsets, |at| (at + base) as i32));
        declare::map(store, name, sets, Rows::new(&table, offsets.len()))
    } else {
        let table = heap::for_object("map", name, || Stencil::table(from, to, offsets, |at| (at + base) as i64));
        declare::map(store, name, sets, Rows::new(&table, offsets.len()))
    }
}

/// Declares a dat of coordinates on one of a block's sets.
pub(crate) fn declare_coordinates(store: &mut Store, name: &str, block: &Block, set: SetId) -> Result<DatId> {
    let space = [&block.points, &block.interior].into_iter().find(|space| space.set == set).ok_or_else(|| {
        Error::new(format!("dat {name:?}: set {:?} is not of block {:?}", store.mesh[set].name, block.points.name))
    })?;
    let coordinates = space.declared_points().flat_map(|point| point.into_iter().take(space.axes()));
    let values: Vec<i32> = coordinates.map(|coordinate| coordinate as i32).collect();
    let shape = declare::shape(&store.flags, space.axes(), size_of::<i32>(), "int")?;
    declare::dat(store, name, set, shape, Contents::Copy(bytemuck::cast_slice(&values)))
}

/// Any set, as points.
pub(crate) fn space(store: &Store, set: SetId) -> Arc<Space> {
    store.grids.spaces.get(&set).cloned().unwrap_or_else(|| {
        let base = store.flags.map_base.into();
        Arc::new(Space::of_plain_set(set, &store.mesh[set].name, declared_blocks(store, set), base))
    })
}
