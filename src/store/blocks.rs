//! Blocks, as sets and maps of the mesh.
//!
//! A block is declared as any set is, in slabs of its row-major order, so that fetches, files and maps need to know nothing
//! about it. Each rank's slab is as long as its box. The rows move to their boxes whenever halos are built.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Contents, Store};
use crate::base::{Access, DatId, Error, Global, Local, MapId, Result, SetId, ensure, limits};
use crate::comm::by_rank;
use crate::forest::Forest;
use crate::grid::{Block, Cuts, Point, Region, Space, Stencil, show};
use crate::mesh::Role;
use crate::mesh::layout::Rows;
use crate::operator::Locator;
use crate::partition;
use crate::sys::heap;

/// What the mesh does not say about blocks' sets and maps.
#[derive(Default)]
pub struct Grids {
    spaces: FxHashMap<SetId, Arc<Space>>,
    stencils: FxHashMap<MapId, Stencil>,
    /// For the sets that operators use, where the elements are, and in which epoch.
    locators: FxHashMap<SetId, (u64, Rc<Locator>)>,
}

impl Store {
    /// Collective. Declares a block's two sets, and the map between them.
    pub fn declare_block(
        &mut self,
        name: &str,
        data: Region,
        full: Region,
        like: Option<&Block>,
    ) -> Result<Arc<Block>> {
        self.meet_about_grid("lop2_decl_block", "block", name, (&data, &full, like.map(|like| like.points.set)))?;
        let axes = full.axes();
        ensure!(data.axes() == axes, "its data region has {} axes, but its full region has {axes}", data.axes());
        if let Some(outside) = data.difference(&full).first() {
            return Err(Error::new(format!("its data point {} is not in its full region", show(&outside, axes))));
        }
        let cuts = match like.map(|like| &like.points) {
            None => Arc::new(Cuts::new(&data, &full, &self.shares())),
            Some(like) => {
                ensure!(like.axes() == axes, "it has {axes} axes, but block {:?} has {}", like.name, like.axes());
                like.cuts.clone().expect("blocks are cut")
            }
        };
        let mine = cuts.part(&full, self.context.comm.rank()).size() as usize;
        self.context.comm.agree(limits::at_most(limits::ELEMENTS, mine, "the number of its points on one rank"))?;
        self.reopen()?;

        let core = data.hull();
        let [points, interior] = [(name.to_owned(), full), (format!("{name}_interior"), data)].map(|(name, points)| {
            let mine = cuts.part(&points, self.context.comm.rank());
            let set = self.declare_set(&name, mine.size() as usize);
            self.mesh[set].is_pinned = true;
            let declared = self.declared_blocks(set);
            let base = self.flags.map_base.into();
            let space =
                Arc::new(Space { set, name, points, core, mine, cuts: Some(Arc::clone(&cuts)), declared, base });
            self.grids.spaces.insert(set, Arc::clone(&space));
            space
        });
        let centre = self.declare_offsets(&format!("{name}_centre"), (&interior, &points), &[Point::default()])?;
        self.mesh[centre].role = Role::OnRank;
        let block = Block { points, interior, centre };
        self.note_stencil(centre, &block, Region::empty(axes));
        Ok(Arc::new(block))
    }

    /// Collective. Declares a map from the data points of one block to the points of another at these offsets.
    pub fn declare_stencil(
        &mut self,
        name: &str,
        (from, to): (&Block, &Block),
        offsets: &[Point],
        access: Access,
    ) -> Result<MapId> {
        self.meet_about_grid(
            "lop2_decl_stencil",
            "stencil",
            name,
            (from.points.set, to.points.set, offsets, access.writes()),
        )?;
        let reads = Stencil::ghosts_reached((from, to), offsets)?;
        self.reopen()?;
        let map = self.declare_offsets(name, (&from.interior, &to.points), offsets)?;
        if !access.writes() {
            self.mesh[map].role = Role::ReadOnly;
        }
        self.note_stencil(map, to, reads);
        Ok(map)
    }

    fn note_stencil(&mut self, map: MapId, to: &Block, reads: Region) {
        let name = self.mesh[map].name.clone();
        let ghosts = to.points.points.difference(&to.interior.points);
        self.grids.stencils.insert(map, Stencil { map, name, to: to.points.set, ghosts, reads });
    }

    fn declare_offsets(&mut self, name: &str, (from, to): (&Space, &Space), offsets: &[Point]) -> Result<MapId> {
        let sets = (from.set, to.set);
        let base = u64::from(self.flags.map_base);
        if to.declared.total() < i32::MAX as u64 {
            let table = heap::for_object("map", name, || Stencil::table(from, to, offsets, |at| (at + base) as i32));
            self.declare_map(name, sets, Rows::new(&table, offsets.len()))
        } else {
            let table = heap::for_object("map", name, || Stencil::table(from, to, offsets, |at| (at + base) as i64));
            self.declare_map(name, sets, Rows::new(&table, offsets.len()))
        }
    }

    /// Collective. Declares a dat of coordinates on one of a block's sets.
    pub fn declare_coordinates(&mut self, name: &str, block: &Block, set: SetId) -> Result<DatId> {
        let space = [&block.points, &block.interior].into_iter().find(|space| space.set == set).ok_or_else(|| {
            Error::new(format!("dat {name:?}: set {:?} is not of block {:?}", self.mesh[set].name, block.points.name))
        })?;
        let coordinates = space.declared_points().flat_map(|point| point.into_iter().take(space.axes()));
        let values: Vec<i32> = coordinates.map(|coordinate| coordinate as i32).collect();
        let shape = self.shape(space.axes(), size_of::<i32>(), "int")?;
        self.declare_dat(name, set, shape, Contents::Copy(bytemuck::cast_slice(&values)))
    }

    /// Collective. Any set, as points.
    pub fn space(&self, set: SetId) -> Arc<Space> {
        self.grids.spaces.get(&set).cloned().unwrap_or_else(|| {
            let name = &self.mesh[set].name;
            let base = self.flags.map_base.into();
            Arc::new(Space::of_plain_set(set, name, self.declared_blocks(set), base))
        })
    }

    /// The rows of the elements that this rank owns of a set. All operators share them.
    pub fn locator(&mut self, space: &Space) -> Rc<Locator> {
        if let Some((epoch, locator)) = self.grids.locators.get(&space.set)
            && *epoch == self.epoch()
        {
            return Rc::clone(locator);
        }
        let locator = Rc::new(match &self.mesh[space.set].origin {
            Some(origin) => Locator::new(origin.iter().map(|number| number.0), &space.declared),
            None => Locator::new(space.declared.mine(), &space.declared),
        });
        self.grids.locators.insert(space.set, (self.epoch(), Rc::clone(&locator)));
        locator
    }

    /// Whether a map is a block's stencil.
    pub fn is_stencil(&self, map: MapId) -> bool {
        self.grids.stencils.contains_key(&map)
    }

    /// The stencil that a map is.
    pub fn stencil(&self, map: MapId) -> Result<&Stencil> {
        let name = &self.mesh[map].name;
        self.grids.stencils.get(&map).ok_or_else(|| Error::new(format!("map {name:?} is not a block's stencil")))
    }

    /// Collective. Moves the rows of blocks that are as they were declared to their boxes. Maps must be global.
    pub(super) fn place_blocks(&mut self) -> Result<()> {
        let owners = |set: SetId| {
            let space = self.grids.spaces.get(&set).filter(|_| self.mesh[set].origin.is_none())?;
            let cuts = space.cuts.as_ref()?;
            Some(space.declared_points().map(|point| cuts.owner(&point)).collect())
        };
        let owners = self.mesh.set_ids().map(owners).collect();
        partition::migrate(&*self.context.comm, &mut self.mesh, owners)
    }

    /// The way from a block's declared rows to those that ranks own, if it has moved. Both ends can work it out alone.
    pub(super) fn way_to_boxes(&self, set: SetId) -> Option<Forest> {
        let space = self.grids.spaces.get(&set)?;
        let origin = self.mesh[set].origin.as_ref()?;
        let cuts = space.cuts.as_ref()?;
        let declared = &space.declared;
        let owners = space.declared_points().map(|point| cuts.owner(&point));
        let mut arrivals: Vec<(Global, Local)> = origin.iter().zip((0..).map(Local)).collect();
        arrivals.sort();
        let leaves = by_rank(arrivals.into_iter().map(|(number, row)| (declared.locate(number).0, row)));
        Some(Forest { roots: by_rank(owners.zip((0..).map(Local))), leaves })
    }
}
