//! What a checkpoint says of itself: its mesh, and the tables that it holds.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::base::{Result, bail, ensure};
use crate::io::hdf5::Kind;

/// Tells an object from the others of its kind, in any run of the program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    /// Its name, which need not be unique.
    pub name: String,
    /// How many of that name were declared before it: of all sets, or of the maps or dats on the same sets.
    pub namesakes: usize,
}

impl Label {
    /// The label of an object whose name no other has.
    pub fn unique(name: &str) -> Self {
        Self { name: name.to_owned(), namesakes: 0 }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namesakes {
            0 => write!(f, "{:?}", self.name),
            earlier => write!(f, "{:?} (number {} of that name)", self.name, earlier + 1),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetRecord {
    pub label: Label,
    /// Its elements, over all ranks.
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapRecord {
    pub label: Label,
    pub from: Label,
    pub to: Label,
    /// The checksum of its rows, as 64-bit entries in the declared numbering.
    pub checksum: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeometryRecord {
    #[serde(flatten)]
    pub item: Item,
    /// The checksum of its rows.
    pub checksum: u64,
}

/// The part of a mesh that some dats are on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MeshRecord {
    /// Their sets, and all that maps join to those.
    pub sets: Vec<SetRecord>,
    /// The maps among these sets.
    pub maps: Vec<MapRecord>,
    /// The coordinates on these sets, since version 2.
    #[serde(default)]
    pub geometry: Vec<GeometryRecord>,
}

impl MeshRecord {
    /// Checks that the sets and maps which both have are the same. Returns the maps that only the `program` has.
    pub fn compare<'p>(&self, program: &'p Self) -> Result<Vec<&'p Label>> {
        let sizes: FxHashMap<_, _> = self.sets.iter().map(|set| (&set.label, set.size)).collect();
        for SetRecord { label, size } in &program.sets {
            let saved = sizes.get(label).copied().unwrap_or(*size);
            ensure!(saved == *size, "it is for another mesh: set {label} has {saved} elements there, and {size} here");
        }
        let maps: FxHashMap<_, _> = self.maps.iter().map(|map| ((&map.label, &map.from, &map.to), map)).collect();
        let mut unknown = Vec::new();
        for MapRecord { label, from, to, checksum } in &program.maps {
            match maps.get(&(label, from, to)) {
                Some(saved) if saved.checksum == *checksum => {}
                Some(_) => bail!("it is for another mesh: map {label} from set {from} has other entries there"),
                None => unknown.push(label),
            }
        }
        Ok(unknown)
    }
}

/// A dat, or one of the program's scalars.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub label: Label,
    /// The set of a dat.
    pub set: Option<Label>,
    /// The values in a row. A scalar has one row.
    pub dim: usize,
    /// The values' type, as [`crate::base::TypeName`] spells it.
    #[serde(rename = "type")]
    pub type_name: String,
    pub value_bytes: usize,
}

impl Item {
    pub fn kind(&self) -> Kind {
        Kind::of(&self.type_name, self.value_bytes)
    }

    /// What is equal for two items that stand for one dat or scalar, whatever they hold.
    pub fn identity(&self) -> (&Label, Option<&Label>) {
        (&self.label, self.set.as_ref())
    }

    /// What is equal for two items of which one could fill the other. Spellings of one number type agree. A type of the
    /// program's own has only its name and size to go by.
    pub fn likeness(&self) -> (Option<&Label>, usize, Kind, &str) {
        let own_type = if matches!(self.kind(), Kind::Opaque(_)) { &self.type_name } else { "" };
        (self.set.as_ref(), self.dim, self.kind(), own_type)
    }

    pub(super) fn contents(&self) -> String {
        format!("dim {} and type {:?} of {} bytes", self.dim, self.type_name, self.value_bytes)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.set {
            Some(set) => write!(f, "dat {} on set {set}", self.label),
            None => write!(f, "scalar {}", self.label),
        }
    }
}

/// An item in a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub item: Item,
    /// Where its rows are.
    pub dataset: String,
    /// The checksum of those.
    pub checksum: u64,
    /// Since version 2.
    #[serde(flatten)]
    pub standing: Standing,
}

/// How a dat stands among the program's others.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// Its place in the order of declaration.
    pub declared: usize,
    /// Whether the loops suggest that it has another's role at the moment.
    pub is_displaced: bool,
}

/// How a call names its dats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    All,
    /// It has a list.
    Listed,
    /// It has a list, with a key for each.
    Keyed,
}

/// The table of contents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub mesh: MeshRecord,
    /// Since version 2, which has the items in the order of the list.
    pub selection: Option<Selection>,
    pub items: Vec<Entry>,
}
