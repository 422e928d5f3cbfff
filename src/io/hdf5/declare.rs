//! Declaring sets, maps, dats and constants from the datasets of a file. All these functions are collective.

use std::path::Path;

use bytemuck::Pod;

use super::{Kind, Source, blame};
use crate::base::{DatId, Error, Local, MapId, Result, SetId};
use crate::context::Context;
use crate::mesh::fill;
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::store::{Contents, Store, declare, distribute, numbering, validate};
use crate::sys::HostBuffer;

/// Declares a set whose size is the value of the dataset `name`, or else the rows of `table`.
pub(crate) fn read_set(store: &mut Store, path: &Path, name: &str, table: Option<&str>) -> Result<SetId> {
    let comm = store.comm();
    let dataset = table.unwrap_or(name);
    let source = Source::find(comm, path, dataset)?.ok_or_else(|| missing(path, dataset))?;
    let size = if table.is_some() {
        source.rows()
    } else {
        source.expect_values()?;
        bytemuck::pod_read_unaligned(&source.read_all(comm, 1, Kind::Unsigned(8))?)
    };
    let len = block_len(size, &distribute::shares(store), comm.rank().index());
    let most = comm.reduce(len, u64::max);
    let limit = Local::LIMIT;
    if most > limit as u64 {
        let excess = format!("a set of {size} would put {most} elements on one rank, but the limit is {limit}");
        return Err(source.blame(Error::new(excess)));
    }
    Ok(declare::set(store, name, len as usize))
}

/// Declares a map from a dataset, if the file has it.
pub(crate) fn read_map(
    store: &mut Store,
    path: &Path,
    name: &str,
    sets: (SetId, SetId),
    dim: usize,
) -> Result<Option<MapId>> {
    let Some(source) = find(&store.context, path, name, "map")? else { return Ok(None) };
    if numbering::declared_blocks(store, sets.1).total() <= i32::MAX as u64 {
        read_map_as::<i32>(store, &source, name, sets, dim).map(Some)
    } else {
        read_map_as::<i64>(store, &source, name, sets, dim).map(Some)
    }
}

fn read_map_as<T>(store: &mut Store, source: &Source<'_>, name: &str, sets: (SetId, SetId), dim: usize) -> Result<MapId>
where
    T: Pod + Into<i64> + Sync,
{
    let table = read_rows(store, source, sets.0, dim, Kind::Signed(size_of::<T>()))?;
    let map = declare::map(store, name, sets, Rows::new(table.values::<T>(), dim));
    let map = map.map_err(|error| source.blame(error))?;
    // Entries that stay global would be checked only later, when their file is no longer known.
    validate::global_map(store, map).map_err(|error| source.blame(error))?;
    Ok(map)
}

/// Declares a dat from a dataset, if the file has it.
pub(crate) fn read_dat(
    store: &mut Store,
    path: &Path,
    name: &str,
    set: SetId,
    dim: usize,
    type_text: &str,
) -> Result<Option<DatId>> {
    let Some(source) = find(&store.context, path, name, "dat")? else { return Ok(None) };
    let kind = kind_to_read(&source, type_text)?;
    notice_conversion(&store.context, &source, kind);
    let shape = declare::shape(&store.flags, dim, kind.bytes(), type_text).map_err(|error| source.blame(error))?;
    let rows = read_rows(store, &source, set, dim, kind)?;
    declare::dat(store, name, set, shape, Contents::InPlace(rows)).map(Some)
}

/// The `dim` values of a constant. Only under `LOP2_LENIENT` may the file lack it.
pub(crate) fn read_constant(
    context: &Context,
    path: &Path,
    name: &str,
    dim: usize,
    kind: Kind,
) -> Result<Option<Vec<u8>>> {
    let Some(source) = Source::find(&*context.comm, path, name)? else {
        context.notices.tolerate_error(missing(path, name))?;
        return Ok(None);
    };
    source.expect_values().or_else(|error| context.notices.tolerate_error(error))?;
    let values = source.read_all(&*context.comm, dim, kind)?;
    notice_conversion(context, &source, kind);
    Ok(Some(values))
}

fn find<'a>(context: &Context, path: &'a Path, name: &'a str, role: &str) -> Result<Option<Source<'a>>> {
    let source = Source::find(&*context.comm, path, name)?;
    match &source {
        None => context.notices.notice(format!("{role} {name:?} not found in {path:?}")),
        Some(source) => source.expect_values().or_else(|error| context.notices.tolerate_error(error))?,
    }
    Ok(source)
}

fn missing(path: &Path, name: &str) -> Error {
    blame(path, name, Error::new("there is no such dataset"))
}

/// Only the file knows the size of a type of the program's own.
fn kind_to_read(source: &Source<'_>, type_text: &str) -> Result<Kind> {
    let held = source.kind();
    let kind = Kind::named(type_text).or(matches!(held, Kind::Opaque(_)).then_some(held));
    kind.ok_or_else(|| source.blame(Error::new(format!("it holds {held}, not the type {type_text:?}"))))
}

fn notice_conversion(context: &Context, source: &Source<'_>, kind: Kind) {
    let held = source.kind();
    if held != kind && kind != Kind::Bool {
        context.notices.notice(source.blame(Error::new(format!("converting {held} to {kind}"))).to_string());
    }
}

/// The rows that this rank declared of `set`, in a buffer that a dat can keep.
fn read_rows(store: &Store, source: &Source<'_>, set: SetId, dim: usize, kind: Kind) -> Result<HostBuffer> {
    let blocks = numbering::declared_blocks(store, set);
    let width = layout::extent(dim, kind.bytes());
    source.expect_table(&store.mesh[set].name, blocks.total(), dim)?;
    let buffer = store.comm().agree(store.mesh.new_array(layout::extent(blocks.owned(), width)));
    let mut buffer = buffer.map_err(|error| source.blame(error))?;
    if let Some(pool) = store.context.loop_pool() {
        // A page is placed near the thread that touches it first.
        fill(Some(pool), RowsMut::new(buffer.values_mut::<u8>(), width), |_, share| share.fill(0));
    }
    source.read(store.comm(), blocks.mine(), kind, buffer.values_mut())?;
    Ok(buffer)
}

/// How many of `size` rows go to `rank`, when ranks take consecutive blocks in proportion to `shares`.
fn block_len(size: u64, shares: &[f64], rank: usize) -> u64 {
    let all: f64 = shares.iter().sum();
    let start = |rank: usize| {
        let before: f64 = shares[..rank].iter().sum();
        if rank == shares.len() { size } else { ((size as f64 * before / all) as u64).min(size) }
    };
    start(rank + 1) - start(rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_follow_the_shares() {
        let lengths =
            |size, shares: &[f64]| (0..shares.len()).map(|rank| block_len(size, shares, rank)).collect::<Vec<_>>();
        assert_eq!(lengths(10, &[1.0; 3]), [3, 3, 4]);
        assert_eq!(lengths(2, &[1.0; 5]), [0, 0, 1, 0, 1]);
        assert_eq!(lengths(10_000_000_000, &[3.0, 1.0, 1.0]), [6_000_000_000, 2_000_000_000, 2_000_000_000]);
    }
}
