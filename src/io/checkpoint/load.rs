//! Loading a checkpoint.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::file::{Checkpoint, blame};
use super::index::Entry;
use super::mesh;
use super::state::{State, Variable};
use crate::base::{DatId, Error, Rank, Result};
use crate::forest::{Blocks, Forest};
use crate::mesh::layout::{self, Rows};
use crate::store::{Place, Store, numbering};
use crate::sys::heap;

/// Collective. Fills the dats and variables from a checkpoint.
pub fn load(store: &mut Store, path: &Path, state: &mut State) -> Result<()> {
    let mesh = mesh::record(store, state, &mesh::joined_sets(&store.mesh, state))?;
    let file = Checkpoint::open(store.comm(), path)?;
    for map in file.check_mesh(&mesh)? {
        let notice = format!("checkpoint {path:?} was saved without map {map}, so that cannot be compared");
        store.context.notices.notice(notice);
    }
    if let Some(item) = mesh::first_difference(store, state, file.geometry())? {
        let cause = Error::new(format!("it is for another mesh: {item} has other coordinates there"));
        store.context.notices.tolerate_error(blame(path, cause))?;
    }
    let entries = file.entries_for(&state.items(), state.selection)?;
    let (of_dats, of_variables) = entries.split_at(state.dats.len());
    // A halo under way would bring old values.
    store.finish_exchanges()?;
    for (member, entry) in state.dats.iter().zip(of_dats) {
        load_dat(store, &file, member.dat, entry)?;
    }
    mark_loaded(store, state)?;
    let comm = store.comm();
    let on_root = Blocks::new(comm, usize::from(comm.is_root()));
    for (Variable { bytes, .. }, entry) in state.variables.iter_mut().zip(of_variables) {
        let mine = layout::span(0..on_root.owned(), bytes.len());
        file.read(comm, entry, &on_root, &mut bytes[mine])?;
        comm.broadcast(Rank::ROOT, bytes);
    }
    Ok(())
}

fn load_dat(store: &mut Store, file: &Checkpoint<'_>, dat: DatId, entry: &Entry) -> Result<()> {
    let comm = &*store.context.comm;
    let set = store.mesh[dat].set;
    let blocks = numbering::declared_blocks(store, set);
    let origins = numbering::origins(store, set);
    let mut declared = comm.agree(store.mesh[dat].allocate(blocks.owned()))?;
    file.read(comm, entry, &blocks, declared.values_mut())?;
    let declared = Rows::new(declared.values(), store.mesh[dat].shape.row_bytes());
    let (owned, _) = store.mesh.rows_mut(dat).split_at(origins.len());
    let pull = || Forest::of_rows(comm, &blocks, origins).pull(comm, declared, owned);
    heap::for_object("dat", &entry.item.label.name, pull);
    Ok(())
}

/// Records that the host has new values for the dats, and for their overlays.
fn mark_loaded(store: &mut Store, state: &State) -> Result<()> {
    let loaded: Vec<DatId> = state.dats.iter().map(|member| member.dat).collect();
    let holders: FxHashSet<DatId> = loaded.iter().copied().collect();
    let views = store.mesh.dats().map(|(id, _)| id).filter(|&id| holders.contains(&store.mesh.holder(id)));
    for view in views.collect::<Vec<_>>() {
        store.mark_written(view, Place::Host);
        store.gaps.note_replacement(view);
    }
    // Programs hand `data_d` to libraries, without a loop that would bring the values there.
    store.upload(&loaded)
}
