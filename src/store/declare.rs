//! Declaring sets, maps and dats.

use super::distribute::{self, renumbering};
use super::{Place, Store, consistency, numbering, statement, validate};
use crate::base::{DatId, Flags, Global, Local, MapId, Result, SetId, TypeName, limits};
use crate::halo::Halo;
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Dat, Entries, Map, Role, Shape, Storage, fill};
use crate::sys::{HostBuffer, heap, huge};

/// What a new dat holds.
pub enum Contents<'a> {
    /// Zeros.
    Zeros,
    /// A copy of these rows, which are those of the elements that this rank declared.
    Copy(&'a [u8]),
    /// The same rows, which the dat keeps using in place for as long as they need not move.
    InPlace(HostBuffer),
}

/// Declares a set, of which this rank holds `len` elements.
pub fn set(store: &mut Store, name: &str, len: usize) -> SetId {
    let set = store.mesh.add_set(name, len);
    if let Some(halos) = &mut store.distribution.halos {
        halos.push(Halo::default());
    }
    if let Some(log) = &mut store.step_log {
        log.declarations.note(statement::of_set(&store.mesh, set));
    }
    set
}

/// Declares a map, from a row of global entries for each element that this rank declared.
pub fn map<T>(store: &mut Store, name: &str, (from, to): (SetId, SetId), entries: Rows<'_, T>) -> Result<MapId>
where
    T: Copy + Into<i64> + Sync,
{
    distribute::reopen(store).map_err(|error| error.within(format_args!("map {name:?}")))?;
    heap::trim_before(size_of_val(entries.values()));
    let base = i64::from(store.flags.map_base);
    let global = |&entry: &T| Global(entry.into().wrapping_sub(base) as u64);
    let no_entries = Entries::Global(Vec::new());
    let mut map =
        Map { name: name.to_owned(), from, to, dim: entries.width(), entries: no_entries, role: Role::General };
    if store.comm().size() > 1 {
        // The entries are checked when the ranks have told one another their sizes.
        let table = heap::for_object("map", name, || huge::collect(entries.values().iter().map(global)));
        map.entries = Entries::Global(table);
    } else {
        validate::entries(store, &map, entries.values().iter().map(global), 0, store.mesh[to].declared as u64)?;
        map.entries = Entries::Local(local_table(store, &map, entries, global)?);
        if store.mesh[from].origin.is_none() || store.mesh[to].origin.is_none() {
            renumbering::note_unordered_set(store);
        }
    }
    let map = store.mesh.add_map(map);
    if let Some(log) = &mut store.step_log {
        log.declarations.note(statement::of_map(&store.mesh, map));
    }
    if let Some(mirrors) = store.mirrors.as_mut().filter(|_| store.distribution.has_halos()) {
        mirrors.mirror_map(&store.mesh, map)?;
    }
    Ok(map)
}

/// The table of one rank's new map, for the order that its two sets are stored in.
fn local_table<T: Copy + Sync>(
    store: &Store,
    map: &Map,
    entries: Rows<'_, T>,
    global: impl Fn(&T) -> Global + Sync,
) -> Result<HostBuffer> {
    let mut table = store.mesh.allocate_map(map, store.mesh[map.from].sizes.total())?;
    let order = declared_order(store, map.from);
    let places = declared_order(store, map.to).map(|order| layout::inverse(&order));
    let translate = |out: &mut [Local], given: &[T]| {
        for (local, Global(entry)) in out.iter_mut().zip(given.iter().map(&global)) {
            *local = places.as_ref().map_or(Local(entry as u32), |places| places[entry as usize]);
        }
    };
    let (declared_rows, _) = RowsMut::new(table.values_mut(), map.dim).split_at(entries.count());
    fill(store.context.loop_pool(), declared_rows, |rows, share| match &order {
        None => translate(share, entries.slice(rows).values()),
        Some(order) => {
            for (out, row) in share.chunks_exact_mut(entries.width()).zip(&order[rows]) {
                translate(out, entries.row(row.index()));
            }
        }
    });
    Ok(table)
}

/// Each owned row's place in this rank's declared block, if rows have moved, but only within their ranks.
fn declared_order(store: &Store, set: SetId) -> Option<Vec<Local>> {
    let origin = store.mesh[set].origin.as_ref().filter(|_| !store.distribution.has_migrated)?;
    let first = origin.iter().min().map_or(0, |first| first.0);
    Some(origin.iter().map(|row| Local((row.0 - first) as u32)).collect())
}

/// The shape of a dat with `dim` values of `value_bytes` each, whose type the program calls `type_text`.
pub fn shape(flags: &Flags, dim: usize, value_bytes: usize, type_text: &str) -> Result<Shape> {
    limits::check_name("its type", type_text)?;
    limits::at_most(limits::DIM, dim, "its dim")?;
    let TypeName { name, soa } = TypeName::parse(type_text);
    let shape = Shape { dim, value_bytes, type_name: name.to_owned(), soa: soa || flags.auto_soa };
    limits::at_most(limits::ROW_BYTES, shape.row_bytes(), "the size of its rows in bytes")?;
    Ok(shape)
}

/// Declares a dat, from rows in declared order. Collective once a partitioner has moved the mesh. For a block, all
/// ranks that own any rows must bring them if one does.
pub fn dat(store: &mut Store, name: &str, set: SetId, shape: Shape, contents: Contents<'_>) -> Result<DatId> {
    if !store.distribution.has_migrated || store.mesh[set].is_pinned {
        return local_dat(store, name, set, shape, contents);
    }
    let dat = local_dat(store, name, set, shape, Contents::Zeros)?;
    consistency::check_dat(store, "op_decl_dat", dat)?;
    // A rank that declared no elements may pass NULL where the others pass values.
    if store.comm().sum(usize::from(!matches!(contents, Contents::Zeros))) == 0 {
        return Ok(dat);
    }
    let zeros;
    let declared = match &contents {
        Contents::Copy(rows) => rows,
        Contents::InPlace(buffer) => buffer.values(),
        Contents::Zeros => {
            zeros = store.mesh[dat].allocate(store.mesh[set].declared)?;
            zeros.values()
        }
    };
    let forest = numbering::declared_to_owned(store, set);
    let declared = Rows::new(declared, store.mesh[dat].shape.row_bytes());
    let owned = store.mesh[set].sizes.owned;
    let (owned, _) = store.mesh.rows_mut(dat).split_at(owned);
    heap::for_object("dat", name, || forest.pull(&*store.context.comm, declared, owned));
    store.mark_written(dat, Place::Host);
    store.upload(&[dat])?;
    Ok(dat)
}

/// Declares a dat whose rows are all on the rank that declared them, unless they are a block's, or zeros.
pub(super) fn local_dat(
    store: &mut Store,
    name: &str,
    set: SetId,
    shape: Shape,
    mut contents: Contents<'_>,
) -> Result<DatId> {
    if let Contents::Copy(rows) = contents {
        heap::trim_before(rows.len());
        // Zeros take no memory until they are written, and by then the program has often freed its own array.
        if store.comm().size() == 1 && is_zero(rows) {
            contents = Contents::Zeros;
        }
    }
    let stale_halo = !matches!(contents, Contents::Zeros);
    let empty = Storage::Buffer(HostBuffer::zeroed(0)?);
    let mut dat = Dat { name: name.to_owned(), set, shape, storage: empty, temporary: false, stale_halo };
    let set = &store.mesh[set];
    let is_as_declared = set.origin.is_none() && set.sizes.total() == set.declared;
    dat.storage = Storage::Buffer(match contents {
        Contents::Zeros => store.mesh.allocate_dat(&dat, set.sizes.total())?,
        Contents::InPlace(buffer) if is_as_declared => buffer,
        Contents::InPlace(buffer) => stored_copy(store, &dat, buffer.values())?,
        Contents::Copy(rows) => stored_copy(store, &dat, rows)?,
    });
    add_dat(store, dat)
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(4096).all(|page| page.iter().fold(0, |bits, byte| bits | byte) == 0)
}

/// An array for a dat, with its `declared` rows in the order that its set is stored in.
fn stored_copy(store: &Store, dat: &Dat, declared: &[u8]) -> Result<HostBuffer> {
    let sizes = store.mesh[dat.set].sizes;
    let source = Rows::new(declared, dat.shape.row_bytes());
    let mut buffer = store.mesh.allocate_dat(dat, sizes.total())?;
    let (owned, _) = RowsMut::new(buffer.values_mut(), source.width()).split_at(sizes.owned);
    let pool = store.context.loop_pool();
    if let Some(forest) = store.grids.way_to_boxes(&store.mesh, dat.set) {
        forest.pull(store.comm(), source, owned);
    } else if let Some(order) = declared_order(store, dat.set) {
        fill(pool, owned, |rows, share| source.gather(&order[rows], share));
    } else {
        fill(pool, owned, |rows, share| share.copy_from_slice(source.slice(rows).values()));
    }
    Ok(buffer)
}

/// Declares a dat on `set` that shows the first rows of `shown`.
pub(crate) fn overlay(store: &mut Store, set: SetId, shown: DatId) -> Result<DatId> {
    let holder = store.mesh.holder(shown);
    let Dat { name, shape, stale_halo, .. } = &store.mesh[shown];
    let overlay = Dat {
        name: format!("{name}_overlay"),
        set,
        shape: shape.clone(),
        storage: Storage::Overlay(holder),
        temporary: false,
        stale_halo: *stale_halo,
    };
    validate::overlay(&store.mesh, &overlay)?;
    renumbering::line_up(store, [set, store.mesh[holder].set])?;
    add_dat(store, overlay)
}

/// Gives the mesh a dat, and tells the parts that keep something for each.
pub(super) fn add_dat(store: &mut Store, dat: Dat) -> Result<DatId> {
    let is_zero = !dat.stale_halo;
    let dat = store.mesh.add_dat(dat);
    store.residency.add(dat);
    if let Some(log) = &mut store.step_log {
        log.note_dat(&store.mesh, dat);
    }
    if let Some(mirrors) = &mut store.mirrors
        && store.distribution.has_halos()
        && store.mesh.holder(dat) == dat
    {
        mirrors.mirror_dat(&store.mesh, dat, is_zero)?;
    }
    Ok(dat)
}

/// Frees a dat that no overlay shows, and returns its storage.
pub(crate) fn free_dat(store: &mut Store, dat: DatId) -> Result<Storage> {
    store.finish_exchanges()?;
    if let Some(mirrors) = &mut store.mirrors {
        mirrors.forget_dat(dat);
    }
    store.gaps.forget(dat);
    store.temporaries.cancel_clearing(dat);
    Ok(store.mesh.remove_dat(dat).storage)
}
