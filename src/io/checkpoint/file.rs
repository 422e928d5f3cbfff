//! Checkpoint files: an HDF5 dataset for each dat and scalar, and an index. `docs/reference.md` describes the format.

use std::io::ErrorKind;
use std::path::Path;

use bytemuck::pod_read_unaligned;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::index::{Entry, GeometryRecord, Index, Item, Label, MeshRecord, Selection, Standing};
use crate::base::{Error, Result, bail, ensure};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::io::hdf5::{self, Format, Hdf5, Kind, Role, Source, Table, Writer};
use crate::io::root::on_root;
use crate::mesh::layout::{self, Rows};

const VERSION: u64 = 2;
/// The datasets that every checkpoint has. Later versions must keep the first as it is.
const VERSION_DATASET: &str = "lop2_checkpoint_version";
const INDEX_DATASET: &str = "index";
const INDEX_CHECKSUM_DATASET: &str = "index_checksum";
/// Every rank holds the index. This is enough for a few hundred thousand items.
const MOST_INDEX_BYTES: u64 = 64 << 20;

/// Collective. Sums a hash of each row and its number, so it does not matter which rank has which, or in what order.
pub fn checksum(comm: &dyn Comm, numbers: impl IntoIterator<Item = u64>, rows: Rows<'_, u8>) -> u64 {
    let hashes = rows.iter().zip(numbers).map(|(row, number)| xxh3_64_with_seed(row, number));
    comm.reduce(hashes.fold(0, u64::wrapping_add), u64::wrapping_add)
}

/// Collective. Whether the root finds anything at `path`. It fails where no checkpoint could be read or written.
pub fn exists(comm: &dyn Comm, path: &Path) -> Result<bool> {
    let look = || match path.metadata() {
        Err(error) if error.kind() != ErrorKind::NotFound => bail!("{error}"),
        found => Ok(found.is_ok()),
    };
    comm.agree(Hdf5::load().map(drop)).and_then(|()| on_root(comm, look)).map_err(|error| blame(path, error))
}

pub fn blame(path: &Path, error: Error) -> Error {
    error.within(format_args!("checkpoint {path:?}")).with_status(hdf5::STATUS)
}

/// A checkpoint that all ranks are writing. It takes its name only in [`NewCheckpoint::finish`].
pub struct NewCheckpoint<'a> {
    file: Writer<'a>,
    index: Index,
    datasets: FxHashSet<String>,
    /// For each name that has been wanted, the last suffix that was tried.
    suffixes: FxHashMap<String, usize>,
}

impl<'a> NewCheckpoint<'a> {
    /// Collective. Starts a checkpoint of `mesh` that will replace `path`.
    pub fn create(comm: &dyn Comm, hdf5: &'a Hdf5, path: &'a Path, mesh: MeshRecord, by: Selection) -> Result<Self> {
        let file = Writer::replacing(comm, hdf5, path, Format::Checksummed)?;
        let index = Index { mesh, selection: Some(by), items: Vec::new() };
        Ok(Self { file, index, datasets: FxHashSet::default(), suffixes: FxHashMap::default() })
    }

    /// Collective. Adds an item. This rank's `rows` follow those of the lower ranks.
    pub fn add(&mut self, comm: &dyn Comm, item: Item, standing: Standing, rows: Rows<'_, u8>) -> Result<()> {
        let dataset = self.new_dataset_name(&item);
        self.file.write(comm, &Table { name: &dataset, role: Role::Dat(&item.type_name), kind: item.kind(), rows })?;
        let checksum = checksum(comm, Blocks::new(comm, rows.count()).mine(), rows);
        self.index.items.push(Entry { item, dataset, checksum, standing });
        Ok(())
    }

    /// A free name for an item's dataset. It is as much of the item's own as any HDF5 tool can take.
    fn new_dataset_name(&mut self, item: &Item) -> String {
        const LONGEST: usize = 64;
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
        let stem: String = item.label.name.chars().take(LONGEST).map(plain).collect();
        let wanted = format!("{}/{stem}", if item.set.is_some() { "dats" } else { "scalars" });
        let suffix = self.suffixes.entry(wanted.clone()).or_insert(1);
        let mut name = wanted.clone();
        while name.ends_with('/') || !self.datasets.insert(name.clone()) {
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }

    /// Collective. Completes the file, and gives it its name.
    pub fn finish(self, comm: &dyn Comm) -> Result<()> {
        let index = serde_json::to_vec(&self.index).expect("the index is plain data");
        let fits = index.len() as u64 <= MOST_INDEX_BYTES;
        ensure!(fits, "the names of the dats and scalars take more than {MOST_INDEX_BYTES} bytes");
        self.file.write_all(comm, INDEX_DATASET, Role::Plain, Kind::Unsigned(1), &index)?;
        for (name, number) in [(INDEX_CHECKSUM_DATASET, xxh3_64(&index)), (VERSION_DATASET, VERSION)] {
            self.file.write_all(comm, name, Role::Plain, Kind::Unsigned(8), &number.to_ne_bytes())?;
        }
        self.file.finish(comm)
    }
}

/// A checkpoint whose index has been read. Its methods fail on all ranks or none, with errors that name the file.
pub struct Checkpoint<'a> {
    path: &'a Path,
    index: Index,
}

impl<'a> Checkpoint<'a> {
    /// Collective. Reads and checks the index.
    pub fn open(comm: &dyn Comm, path: &'a Path) -> Result<Self> {
        let refuse = |reason: &str| Err(blame(path, Error::new(reason)));
        let find = |name, lack| Source::find(comm, path, name)?.ok_or_else(|| blame(path, Error::new(lack)));
        let number =
            |source: Source<'_>| Ok(pod_read_unaligned::<u64>(&source.read_all(comm, 1, Kind::Unsigned(8))?));
        hdf5::check_file(comm, path).map_err(|error| blame(path, error))?;
        let version = find(VERSION_DATASET, "it is an HDF5 file, but not a checkpoint").and_then(number)?;
        if !(1..=VERSION).contains(&version) {
            return refuse(&format!("its format is version {version}, but this lop2 reads only up to {VERSION}"));
        }
        let damaged = "its index is damaged";
        let expected = find(INDEX_CHECKSUM_DATASET, damaged).and_then(number)?;
        let source = find(INDEX_DATASET, damaged)?;
        if source.rows() > MOST_INDEX_BYTES {
            return refuse(damaged);
        }
        let text = source.read_all(comm, source.rows() as usize, Kind::Unsigned(1))?;
        match serde_json::from_slice(&text) {
            Ok(index) if xxh3_64(&text) == expected => Ok(Self { path, index }),
            _ => refuse(damaged),
        }
    }

    /// Checks that the file is for the program's sets and maps. Returns the maps that it knows nothing of.
    pub fn check_mesh<'m>(&self, mesh: &'m MeshRecord) -> Result<Vec<&'m Label>> {
        self.index.mesh.compare(mesh).map_err(|error| blame(self.path, error))
    }

    /// The coordinates of the mesh that it was saved on.
    pub fn geometry(&self) -> &[GeometryRecord] {
        &self.index.mesh.geometry
    }

    /// The entry for each of the program's `items`, which are in the order of its list.
    pub fn entries_for(&self, items: &[&Item], selection: Selection) -> Result<Vec<&Entry>> {
        self.index.entries_for(items, selection).map_err(|error| blame(self.path, error))
    }

    /// Collective. Fills `out` with this rank's block of an entry's rows.
    pub fn read(&self, comm: &dyn Comm, entry: &Entry, blocks: &Blocks, out: &mut [u8]) -> Result<()> {
        let item = &entry.item;
        let damaged = |how: &str| blame(self.path, Error::new(format!("{item} is damaged: {how}")));
        let source = Source::find(comm, self.path, &entry.dataset)?.ok_or_else(|| damaged("its dataset is missing"))?;
        let kind = item.kind().stored();
        let mine = blocks.mine();
        if source.kind() != kind || !source.is_table(blocks.total(), item.dim) {
            return Err(damaged("its dataset has another shape or type than the index says"));
        }
        source.read(comm, mine.clone(), kind, out)?;
        let found = checksum(comm, mine, Rows::new(out, layout::extent(item.dim, item.value_bytes)));
        if found == entry.checksum { Ok(()) } else { Err(damaged("its values do not match their checksum")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

    #[test]
    fn a_checksum_sees_where_rows_belong_but_not_who_has_them() {
        let on_ranks = |parts: &[(&[u64], &[u8])]| {
            ThreadComm::run(parts.len(), |comm| {
                let (numbers, rows) = parts[comm.rank().index()];
                checksum(&*comm, numbers.iter().copied(), Rows::new(rows, 2))
            })[0]
        };
        let whole = on_ranks(&[(&[0, 1, 2], b"aabbcc")]);
        assert_eq!(on_ranks(&[(&[2, 0], b"ccaa"), (&[], b""), (&[1], b"bb")]), whole);
        assert_ne!(on_ranks(&[(&[0, 1, 2], b"bbaacc")]), whole);
    }
}
