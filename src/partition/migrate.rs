//! Moves elements, with their map rows and dats, to new owners.

use crate::base::{Global, Local, Rank, Result, SetId};
use crate::comm::{Comm, by_rank};
use crate::forest::{Blocks, Forest, Ghosts, renumber_links};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Entries, Mesh, Origin, Sizes, Storage};
use crate::sys::{heap, huge};

/// For each set, the new owner of each owned row; `None` if the set stays where it is.
pub type Owners = Vec<Option<Vec<Rank>>>;

/// Collective. Moves a mesh whose maps are global. On each rank, rows end up in their declared order.
pub fn migrate(comm: &dyn Comm, mesh: &mut Mesh, owners: Owners) -> Result<()> {
    for (set, owners) in mesh.set_ids().zip(owners) {
        if let Some(owners) = owners {
            move_set(comm, mesh, set, owners)?;
        }
    }
    Ok(())
}

/// Collective. Moves every element back to the rank and row where it was declared.
pub fn return_home(comm: &dyn Comm, mesh: &mut Mesh) -> Result<()> {
    for set in mesh.set_ids() {
        let declared = Blocks::new(comm, mesh[set].declared);
        let homes = origins(&declared, mesh, set).into_iter().map(|row| declared.locate(row).0).collect();
        move_set(comm, mesh, set, homes)?;
        mesh[set].origin = None;
    }
    Ok(())
}

fn origins(declared: &Blocks, mesh: &Mesh, set: SetId) -> Vec<Global> {
    mesh[set].origin.as_ref().map_or_else(|| declared.globals(), Origin::to_vec)
}

fn move_set(comm: &dyn Comm, mesh: &mut Mesh, set: SetId, owners: Vec<Rank>) -> Result<()> {
    let before = Blocks::new(comm, owners.len());
    let mut forest = Forest::from_roots(comm, by_rank(owners.into_iter().zip((0..).map(Local))));
    let owned = forest.leaf_count();
    comm.agree(mesh[set].resize(Sizes::whole(owned)))?;

    let declared = Blocks::new(comm, mesh[set].declared);
    let mut origin = forest.pulled(comm, Rows::new(&origins(&declared, mesh, set), 1));
    if !origin.is_sorted() {
        let mut order: Vec<Local> = (0..owned).map(Local::new).collect();
        order.sort_by_key(|row| origin[row.index()]);
        let places = layout::inverse(&order);
        renumber_links(&mut forest.leaves, |row| places[row.index()]);
        origin.sort();
    }
    mesh[set].origin = Some(Origin::new(origin.iter().copied()));
    drop(origin);

    renumber_entries(comm, mesh, set, &before, &forest);
    for map in &mesh.sets[set.0].maps_from {
        let map = &mut mesh.maps[map.0];
        map.entries = Entries::Global(heap::for_object("map", &map.name, || forest.pulled(comm, map.global())));
    }
    for dat in mesh.stored_on(set) {
        let mut moved = mesh.allocate_dat(&mesh[dat], owned)?;
        let width = mesh[dat].shape.row_bytes();
        let rows = Rows::new(mesh.buffer(dat).values::<u8>(), width);
        let new_rows = RowsMut::new(moved.values_mut(), width);
        heap::for_object("dat", &mesh[dat].name, || forest.pull(comm, rows, new_rows));
        mesh[dat].storage = Storage::Buffer(moved);
    }
    Ok(())
}

/// Points the maps into `set` at the places where `forest` is taking its rows.
fn renumber_entries(comm: &dyn Comm, mesh: &mut Mesh, set: SetId, before: &Blocks, forest: &Forest) {
    let arrivals = Blocks::new(comm, forest.leaf_count()).globals();
    let mut numbers = huge::zeros::<Global>(before.owned());
    forest.push(comm, Rows::new(&arrivals, 1), RowsMut::new(&mut numbers, 1));
    drop(arrivals);
    let entries = mesh[set].maps_to.iter().flat_map(|&map| mesh[map].global().values());
    let ghosts = Ghosts::new(comm, before, entries.copied());
    ghosts.update(comm, &mut numbers);
    for map in &mesh.sets[set.0].maps_to {
        if let Entries::Global(entries) = &mut mesh.maps[map.0].entries {
            for entry in entries {
                *entry = numbers[ghosts.number(*entry).index()];
            }
        }
    }
}
