//! Sets, maps and dats, as one rank holds them. This module knows no MPI and no GPU.

mod fill;
pub mod layout;
mod set;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::{DatId, Error, Global, Local, MapId, Result, Scalar, SetId};
use crate::sys::HostBuffer;
pub(crate) use fill::fill;
use layout::{Rows, RowsMut};
pub(crate) use set::{HiddenOrder, Origin, Set, Sizes};

/// A map's table.
pub enum Entries {
    /// For owned rows, before halos exist. Ranks number their owned rows one after another.
    Global(Vec<Global>),
    /// For runnable rows, as [`Local`] values.
    Local(HostBuffer),
}

/// What loops may do through a map, and so what halo it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Read and write.
    #[default]
    General,
    /// Only read, so an element need not run on the ranks that it reaches.
    ReadOnly,
    /// Read and write, but each element reaches only elements of its own rank.
    OnRank,
}

/// Connects each element of one set to a fixed number of elements of another.
pub struct Map {
    /// Its name, which need not be unique.
    pub name: String,
    /// The set that it has a row for.
    pub from: SetId,
    /// The set that its entries are in.
    pub to: SetId,
    /// The entries in a row.
    pub dim: usize,
    /// The table.
    pub entries: Entries,
    /// What loops may do through it.
    pub role: Role,
}

impl Map {
    /// The table, once it is local.
    pub fn local(&self) -> Rows<'_, Local> {
        let Entries::Local(table) = &self.entries else { panic!("map {:?} is not local yet", self.name) };
        Rows::new(table.values(), self.dim)
    }

    /// The table, while it is global.
    pub(crate) fn global(&self) -> Rows<'_, Global> {
        let Entries::Global(table) = &self.entries else { panic!("map {:?} is no longer global", self.name) };
        Rows::new(table, self.dim)
    }
}

/// What a dat holds for each element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The values in a row.
    pub dim: usize,
    /// The size of a value.
    pub value_bytes: usize,
    /// The values' type, as [`crate::base::TypeName`] spells it.
    pub type_name: String,
    /// Whether the declaration asked for SoA on a device.
    pub soa: bool,
}

impl Shape {
    /// The size of a row.
    pub fn row_bytes(&self) -> usize {
        layout::extent(self.dim, self.value_bytes)
    }

    /// The type of its values, unless that is the program's own.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        Scalar::identify(&self.type_name, self.value_bytes)
    }
}

/// Where a dat's values are.
pub enum Storage {
    /// In a buffer of its own, with a row for each local element.
    Buffer(HostBuffer),
    /// In the first rows of another dat's buffer.
    Overlay(DatId),
}

/// Values on a set.
pub struct Dat {
    /// Its name, which need not be unique.
    pub name: String,
    /// The set that it has a row for.
    pub set: SetId,
    /// What a row holds.
    pub shape: Shape,
    /// Where the rows are.
    pub storage: Storage,
    /// Whether the program may free it.
    pub temporary: bool,
    /// Whether owners may have changed rows that other ranks hold as halos.
    pub stale_halo: bool,
}

impl Dat {
    /// A buffer of zeros for a copy of `rows` rows of this dat. Its own comes from [`Mesh::allocate_dat`].
    pub(crate) fn allocate(&self, rows: usize) -> Result<HostBuffer> {
        HostBuffer::zeroed(layout::extent(rows, self.shape.row_bytes())).map_err(|error| self.blame(error))
    }

    /// Names this dat in an error.
    pub fn blame(&self, error: Error) -> Error {
        error.within(format_args!("dat {:?}", self.name))
    }
}

/// Everything that the program has declared.
#[derive(Default)]
pub struct Mesh {
    /// The sets, by id.
    pub sets: Vec<Set>,
    /// The maps, by id.
    pub maps: Vec<Map>,
    dats: Vec<Option<Dat>>,
    /// The ids of freed dats.
    vacant: BTreeSet<DatId>,
    /// Whether the program may free the arrays of dats and maps, so that those must come from `malloc`.
    pub has_freeable_arrays: bool,
    freeable_arrays_made: AtomicUsize,
}

impl Mesh {
    /// Adds a set, of which this rank declares `len` elements.
    pub fn add_set(&mut self, name: &str, len: usize) -> SetId {
        self.sets.push(Set { name: name.to_owned(), declared: len, sizes: Sizes::whole(len), ..Set::default() });
        SetId(self.sets.len() - 1)
    }

    /// Adds a map.
    pub fn add_map(&mut self, map: Map) -> MapId {
        let id = MapId(self.maps.len());
        self[map.from].maps_from.push(id);
        self[map.to].maps_to.push(id);
        self.maps.push(map);
        id
    }

    /// Adds a general map whose entries are local rows already.
    pub fn add_local_map(&mut self, name: &str, [from, to]: [SetId; 2], rows: Rows<'_, Local>) -> Result<MapId> {
        let entries = Entries::Global(Vec::new());
        let mut map = Map { name: name.to_owned(), from, to, dim: rows.width(), entries, role: Role::General };
        let mut table = self.allocate_map(&map, rows.count())?;
        table.values_mut().copy_from_slice(rows.values());
        map.entries = Entries::Local(table);
        Ok(self.add_map(map))
    }

    /// Adds a dat, in the place of a freed one if there is any.
    pub fn add_dat(&mut self, dat: Dat) -> DatId {
        let id = self.vacant.pop_first().unwrap_or_else(|| {
            self.dats.push(None);
            DatId(self.dats.len() - 1)
        });
        self[dat.set].dats.insert((dat.name.clone(), id));
        self.dats[id.0] = Some(dat);
        id
    }

    /// Takes a dat out, with its storage.
    pub(crate) fn remove_dat(&mut self, id: DatId) -> Dat {
        let dat = self.dats[id.0].take().expect("a live dat");
        self[dat.set].dats.remove(&(dat.name.clone(), id));
        self.vacant.insert(id);
        dat
    }

    pub(crate) fn rename_dat(&mut self, dat: DatId, name: &str) {
        if self[dat].name != name {
            let before = std::mem::replace(&mut self[dat].name, name.to_owned());
            let set = self[dat].set;
            self[set].dats.remove(&(before, dat));
            self[set].dats.insert((name.to_owned(), dat));
        }
    }

    /// Zeros for a dat or a map to keep, and so for the program to see.
    pub(crate) fn new_array(&self, bytes: usize) -> Result<HostBuffer> {
        if self.has_freeable_arrays {
            HostBuffer::freeable(bytes, self.freeable_arrays_made.fetch_add(1, Relaxed))
        } else {
            HostBuffer::zeroed(bytes)
        }
    }

    pub(crate) fn allocate_dat(&self, dat: &Dat, rows: usize) -> Result<HostBuffer> {
        self.new_array(layout::extent(rows, dat.shape.row_bytes())).map_err(|error| dat.blame(error))
    }

    /// An array for `rows` local rows of a map.
    pub(crate) fn allocate_map(&self, map: &Map, rows: usize) -> Result<HostBuffer> {
        let bytes = layout::extent(layout::extent(rows, map.dim), size_of::<Local>());
        self.new_array(bytes).map_err(|error| error.within(format_args!("map {:?}", map.name)))
    }

    pub(crate) fn set_ids(&self) -> impl Iterator<Item = SetId> + use<> {
        (0..self.sets.len()).map(SetId)
    }

    pub(crate) fn map_ids(&self) -> impl Iterator<Item = MapId> + use<> {
        (0..self.maps.len()).map(MapId)
    }

    pub(crate) fn dats(&self) -> impl Iterator<Item = (DatId, &Dat)> {
        self.dats.iter().enumerate().filter_map(|(id, dat)| Some((DatId(id), dat.as_ref()?)))
    }

    /// The dats on a set that have buffers of their own.
    pub(crate) fn stored_on(&self, set: SetId) -> Vec<DatId> {
        let on_set = self[set].dats.iter().map(|&(_, dat)| dat);
        let mut stored: Vec<DatId> = on_set.filter(|&dat| self.holder(dat) == dat).collect();
        stored.sort_unstable();
        stored
    }

    /// The dats on a set that have this name.
    pub(crate) fn dats_named(&self, set: SetId, name: &str) -> impl Iterator<Item = &Dat> {
        let [first, last] = [0, usize::MAX].map(|id| (name.to_owned(), DatId(id)));
        self[set].dats.range(first..=last).map(|&(_, dat)| &self[dat])
    }

    /// Whether a loop may read a halo through a map. One that stays on its rank does only for elements of an exec halo.
    pub(crate) fn reaches_halo(&self, map: MapId) -> bool {
        let Map { from, role, .. } = self[map];
        role != Role::OnRank || self[from].maps_from.iter().any(|&other| self[other].role == Role::General)
    }

    /// The dat whose buffer holds `dat`'s values.
    pub(crate) fn holder(&self, dat: DatId) -> DatId {
        match self[dat].storage {
            Storage::Buffer(_) => dat,
            Storage::Overlay(holder) => holder,
        }
    }

    /// The buffer that holds a dat's values.
    pub(crate) fn buffer(&self, dat: DatId) -> &HostBuffer {
        match &self[dat].storage {
            Storage::Buffer(buffer) => buffer,
            Storage::Overlay(holder) => self.buffer(*holder),
        }
    }

    /// A dat's local rows, as bytes.
    pub fn rows(&self, dat: DatId) -> Rows<'_, u8> {
        let (bytes, width) = self.bytes_of(dat);
        Rows::new(&self.buffer(dat).values()[bytes], width)
    }

    /// A dat's owned rows, as bytes.
    pub(crate) fn owned_rows(&self, dat: DatId) -> Rows<'_, u8> {
        self.rows(dat).slice(0..self[self[dat].set].sizes.owned)
    }

    /// A dat's local rows, for writing.
    pub(crate) fn rows_mut(&mut self, dat: DatId) -> RowsMut<'_, u8> {
        let (bytes, width) = self.bytes_of(dat);
        let holder = self.holder(dat);
        let Storage::Buffer(buffer) = &mut self[holder].storage else { unreachable!("overlays name their holder") };
        RowsMut::new(&mut buffer.values_mut()[bytes], width)
    }

    /// A line for each set, map and dat.
    pub fn summary(&self) -> String {
        let sets = self.sets.iter().map(|set| format!("set {}: {} elements\n", set.name, set.sizes.owned));
        let map = |Map { name, from, to, dim, .. }: &Map| {
            format!("map {name}: {} to {dim} {}\n", self[*from].name, self[*to].name)
        };
        let dat = |(_, Dat { name, set, shape, .. }): (_, &Dat)| {
            format!("dat {name}: {} {} on {}\n", shape.dim, shape.type_name, self[*set].name)
        };
        sets.chain(self.maps.iter().map(map)).chain(self.dats().map(dat)).collect()
    }

    fn bytes_of(&self, dat: DatId) -> (Range<usize>, usize) {
        let width = self[dat].shape.row_bytes();
        (layout::span(0..self[self[dat].set].sizes.total(), width), width)
    }
}

macro_rules! index_by {
    ($id:ty => $output:ty, |$mesh:ident, $index:ident| $get:expr, $get_mut:expr) => {
        impl Index<$id> for Mesh {
            type Output = $output;
            fn index(&self, $index: $id) -> &$output {
                let $mesh = self;
                $get
            }
        }

        impl IndexMut<$id> for Mesh {
            fn index_mut(&mut self, $index: $id) -> &mut $output {
                let $mesh = self;
                $get_mut
            }
        }
    };
}

index_by!(SetId => Set, |mesh, id| &mesh.sets[id.0], &mut mesh.sets[id.0]);
index_by!(MapId => Map, |mesh, id| &mesh.maps[id.0], &mut mesh.maps[id.0]);
index_by!(DatId => Dat, |mesh, id| mesh.dats[id.0].as_ref().expect("a live dat"), mesh.dats[id.0].as_mut().expect("a live dat"));
