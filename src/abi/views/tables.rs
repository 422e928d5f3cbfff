//! Follows the tables that a program hangs on its maps' handles, or moves between them.

use super::detached::Detached;
use super::maps::{MapView, Maps, address_of};
use crate::abi::convert::about;
use crate::abi::types::op_map_core;
use crate::base::{Global, Local, MapId, Result, ensure};
use crate::mesh::{Entries, layout};
use crate::store::{Store, edits};

/// Takes in the table that a map's handle has now.
#[inline]
pub fn absorb(maps: &mut Maps, detached: &mut Detached, store: &mut Store, id: MapId) -> Result<()> {
    let view = &maps.views[id.0];
    let (map, map_gbl) = view.handle.read(|fields| (fields.map, fields.map_gbl));
    match &store.mesh[id].entries {
        Entries::Local(_) if map == view.shown.map => Ok(()),
        Entries::Local(_) => follow_local(maps, detached, store, id),
        Entries::Global(_) if map.is_null() && map_gbl.addr() == view.table => Ok(()),
        Entries::Global(_) => follow_global(&mut maps.views[id.0], store, id),
    }
}

fn checked_fields(view: &MapView, name: &str) -> Result<op_map_core> {
    let fields = view.handle.read(|fields| *fields);
    let shape = |map: &op_map_core| (map.from, map.to, map.dim);
    ensure!(
        shape(&fields) == shape(&view.shown),
        "the program has changed the sets or the dim of map {name:?}; declare another map instead"
    );
    Ok(fields)
}

/// Takes a map's local table out of the mesh. It is the program's now, if the handle has shown it.
pub fn detach(view: &MapView, detached: &mut Detached, store: &mut Store, id: MapId) {
    if let Entries::Local(table) = edits::replace_entries(store, id, Entries::Global(Vec::new()))
        && !view.shown.map.is_null()
    {
        detached.keep(table);
    }
}

#[cold]
fn follow_local(maps: &mut Maps, detached: &mut Detached, store: &mut Store, id: MapId) -> Result<()> {
    // Maps that have swapped tables all give theirs up before any takes one.
    let mut involved = Vec::new();
    let mut next = Some(id);
    while let Some(id) = next {
        let view = &mut maps.views[id.0];
        let table = checked_fields(view, &store.mesh[id].name)?.map;
        detach(view, detached, store, id);
        view.shown.map = table;
        if maps.holders.get(&view.table) == Some(&id) {
            maps.holders.remove(&view.table);
        }
        involved.push(id);
        let has_changed = |&other: &MapId| maps.fields(other).map != maps.views[other.0].shown.map;
        next = maps.holders.get(&table.addr()).copied().filter(has_changed);
    }
    involved.into_iter().try_for_each(|id| adopt(maps, detached, store, id))
}

fn adopt(maps: &mut Maps, detached: &mut Detached, store: &mut Store, id: MapId) -> Result<()> {
    let mesh = &store.mesh;
    let view = &mut maps.views[id.0];
    let map = &mesh[id];
    let bytes = layout::extent(layout::extent(mesh[map.from].sizes.runnable(), map.dim), size_of::<Local>());
    // SAFETY: the program hangs a table there that has the map's rows, and keeps it while it hangs there.
    let table = unsafe { detached.adopt(view.shown.map.cast(), bytes) }.map_err(about("map", &map.name))?;
    view.table = table.as_ptr().addr();
    maps.holders.entry(view.table).or_insert(id);
    view.handle.update(|fields| fields.map_d = view.shown.map_d);
    edits::replace_entries(store, id, Entries::Local(table));
    Ok(())
}

/// Before halos exist, a table in either field has global entries. The mesh keeps a copy.
#[cold]
fn follow_global(view: &mut MapView, store: &mut Store, id: MapId) -> Result<()> {
    let fields = checked_fields(view, &store.mesh[id].name)?;
    let len = store.mesh[id].global().values().len();
    let global = |entry: i64| Global(entry as u64);
    // SAFETY: the program hangs a table there that has the map's rows.
    let entries: Vec<Global> = unsafe {
        if !fields.map.is_null() {
            std::slice::from_raw_parts(fields.map, len).iter().map(|&entry| global(entry.into())).collect()
        } else if !fields.map_gbl.is_null() {
            std::slice::from_raw_parts(fields.map_gbl, len).iter().map(|&entry| global(entry)).collect()
        } else {
            vec![Global(0); len]
        }
    };
    let old = edits::replace_entries(store, id, Entries::Global(entries));
    let table = std::mem::replace(&mut view.table, address_of(&store.mesh[id].entries));
    if fields.map_gbl.addr() == table {
        view.handle.update(|fields| fields.map_gbl = std::ptr::with_exposed_provenance_mut(view.table));
    } else if view.shown.map_gbl.addr() == table {
        // The program has taken it off the handle, and may have freed it.
        std::mem::forget(old);
    }
    view.shown.map = fields.map;
    view.shown.map_gbl = view.handle.read(|fields| fields.map_gbl);
    Ok(())
}
