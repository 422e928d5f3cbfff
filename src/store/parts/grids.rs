//! What the mesh does not say about blocks' sets and maps.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::{Error, Global, Local, MapId, Rank, Result, SetId};
use crate::comm::by_rank;
use crate::forest::Forest;
use crate::grid::{Block, Region, Space, Stencil};
use crate::mesh::Mesh;
use crate::operator::Locator;
use crate::store::cache::PerEpoch;

#[derive(Default)]
pub struct Grids {
    /// The points of each block's two sets.
    pub(in crate::store) spaces: FxHashMap<SetId, Arc<Space>>,
    stencils: FxHashMap<MapId, Stencil>,
    /// For the sets that operators use, where the elements are.
    locators: PerEpoch<FxHashMap<SetId, Rc<Locator>>>,
}

impl Grids {
    /// Records that a map is a stencil, which `reads` these ghosts of the block that it points `to`.
    pub fn add_stencil(&mut self, mesh: &Mesh, map: MapId, to: &Block, reads: Region) {
        let name = mesh[map].name.clone();
        let ghosts = to.points.points.difference(&to.interior.points);
        self.stencils.insert(map, Stencil { map, name, to: to.points.set, ghosts, reads });
    }

    pub fn is_stencil(&self, map: MapId) -> bool {
        self.stencils.contains_key(&map)
    }

    pub fn stencil(&self, mesh: &Mesh, map: MapId) -> Result<&Stencil> {
        let name = &mesh[map].name;
        self.stencils.get(&map).ok_or_else(|| Error::new(format!("map {name:?} is not a block's stencil")))
    }

    /// The rows of the elements that this rank owns of a set. All operators share them.
    pub fn locator(&mut self, mesh: &Mesh, epoch: u64, space: &Space) -> Rc<Locator> {
        let locate = || match &mesh[space.set].origin {
            Some(origin) => Locator::new(origin.iter().map(|number| number.0), &space.declared),
            None => Locator::new(space.declared.mine(), &space.declared),
        };
        Rc::clone(self.locators.get_mut(epoch).entry(space.set).or_insert_with(|| Rc::new(locate())))
    }

    /// For each row that this rank declared of a block's set, the rank whose box it is in.
    pub fn box_owners(&self, set: SetId) -> Option<impl Iterator<Item = Rank>> {
        let space = self.spaces.get(&set)?;
        let cuts = space.cuts.as_ref()?;
        Some(space.declared_points().map(|point| cuts.owner(&point)))
    }

    /// The way from a block's declared rows to those that ranks own, if it has moved. Both ends can work it out alone.
    pub fn way_to_boxes(&self, mesh: &Mesh, set: SetId) -> Option<Forest> {
        let origin = mesh[set].origin.as_ref()?;
        let owners = self.box_owners(set)?;
        let declared = &self.spaces[&set].declared;
        let mut arrivals: Vec<(Global, Local)> = origin.iter().zip((0..).map(Local)).collect();
        arrivals.sort();
        let leaves = by_rank(arrivals.into_iter().map(|(number, row)| (declared.locate(number).0, row)));
        Some(Forest { roots: by_rank(owners.zip((0..).map(Local))), leaves })
    }
}
