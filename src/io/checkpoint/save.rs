//! Saving a checkpoint.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::file::NewCheckpoint;
use super::index::{Selection, Standing};
use super::mesh;
use super::rotation::Rotations;
use super::state::{Member, State, Variable};
use crate::base::{DatId, Result};
use crate::events::Notices;
use crate::io::hdf5;
use crate::mesh::layout::Rows;
use crate::store::{Store, fetch};

/// What a program's other calls have told about its dats, which a checkpoint call does not say.
#[derive(Default)]
pub struct Hints {
    /// The dats that the program has passed as coordinates, to a partitioner or for a VTK file.
    pub coordinates: FxHashSet<DatId>,
    pub rotations: Rotations,
}

/// Collective. Replaces a file with a checkpoint. The variables' values are the root's.
pub fn save(store: &mut Store, hints: &Hints, path: &Path, state: State) -> Result<()> {
    let sets = mesh::joined_sets(&store.mesh, &state);
    let mut mesh = mesh::record(store, &state, &sets)?;
    mesh.geometry = mesh::record_geometry(store, &hints.coordinates, &state, &sets)?;
    let mut displaced = FxHashSet::default();
    if state.selection == Selection::All {
        notice_namesakes(&store.context.notices, &state);
        displaced = displaced_dats(&store.context.notices, &hints.rotations, &state);
    }
    let library = hdf5::load_to_write(store.comm(), path)?;
    let mut file = NewCheckpoint::create(store.comm(), &library, path, mesh, state.selection)?;
    for Member { dat, item, declared } in state.dats {
        let standing = Standing { declared, is_displaced: displaced.contains(&dat) };
        fetch::with_rows(store, dat, |store, rows| file.add(store.comm(), item, standing, rows))?;
    }
    let comm = store.comm();
    for Variable { item, bytes } in state.variables {
        let roots_row = Rows::new(&bytes, bytes.len()).slice(0..usize::from(comm.is_root()));
        file.add(comm, item, Standing::default(), roots_row)?;
    }
    file.finish(comm)
}

/// The dats that seem to have one another's roles at the moment.
fn displaced_dats(notices: &Notices, rotations: &Rotations, state: &State) -> FxHashSet<DatId> {
    let displaced: FxHashSet<DatId> = rotations.displaced().collect();
    if let Some(Member { item, .. }) = state.dats.iter().find(|member| displaced.contains(&member.dat)) {
        notices.notice(format!("the program seems to swap {item} with another, so its checkpoints need keys"));
    }
    displaced
}

/// A load of all dats will refuse these, which the user should hear before the restart.
fn notice_namesakes(notices: &Notices, state: &State) {
    let mut seen = FxHashSet::default();
    let mut items = state.dats.iter().map(|member| &member.item);
    if let Some(item) = items.find(|item| !seen.insert((&item.label.name, item.likeness()))) {
        notices.notice(format!("{item} has a namesake, so loading this checkpoint will need a list of dats"));
    }
}
