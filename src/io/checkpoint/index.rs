//! What a checkpoint says of itself: its mesh, and the tables that it holds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Result, bail, ensure};
use crate::io::hdf5::Kind;

/// Tells an object from the others of its kind, in any run of the program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// Its name, which need not be unique.
    pub name: String,
    /// How many of that name were declared before it: of all sets, or of the maps or dats on the same sets.
    pub namesakes: usize,
}

impl Label {
    /// The label of an object that was declared after those with the names `earlier`.
    pub fn after<'a>(earlier: impl IntoIterator<Item = &'a String>, name: &str) -> Self {
        Self { name: name.to_owned(), namesakes: earlier.into_iter().filter(|other| *other == name).count() }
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

/// A set of the mesh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetRecord {
    /// Which it is.
    pub label: Label,
    /// Its elements, over all ranks.
    pub size: u64,
}

/// A map of the mesh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapRecord {
    /// Which it is.
    pub label: Label,
    /// The set that it has a row for.
    pub from: Label,
    /// The set that its entries are in.
    pub to: Label,
    /// The [`super::checksum`] of its rows, as 64-bit entries in the declared numbering.
    pub checksum: u64,
}

/// The part of a mesh that some dats are on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MeshRecord {
    /// Their sets, and all that maps join to those.
    pub sets: Vec<SetRecord>,
    /// The maps among these sets.
    pub maps: Vec<MapRecord>,
}

impl MeshRecord {
    /// Checks that the sets and maps which both have are the same. Returns the maps that only the `program` has.
    pub fn compare<'p>(&self, program: &'p Self) -> Result<Vec<&'p Label>> {
        for SetRecord { label, size } in &program.sets {
            let saved = self.sets.iter().find(|saved| saved.label == *label).map_or(*size, |saved| saved.size);
            ensure!(saved == *size, "it is for another mesh: set {label} has {saved} elements there, and {size} here");
        }
        let mut unknown = Vec::new();
        for MapRecord { label, from, to, checksum } in &program.maps {
            match self.maps.iter().find(|saved| (&saved.label, &saved.from, &saved.to) == (label, from, to)) {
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
    /// Which it is.
    pub label: Label,
    /// The set of a dat.
    pub set: Option<Label>,
    /// The values in a row. A scalar has one row.
    pub dim: usize,
    /// The values' type, as [`crate::base::TypeName`] spells it.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The size of a value.
    pub value_bytes: usize,
}

impl Item {
    /// The kind of its values.
    pub fn kind(&self) -> Kind {
        Kind::of(&self.type_name, self.value_bytes)
    }

    /// Whether both stand for one dat or scalar, whatever they hold.
    pub fn is(&self, other: &Self) -> bool {
        self.label == other.label && self.set == other.set
    }

    /// Spellings of one number type agree. A type of the program's own has only its name and size to go by.
    fn holds_the_like_of(&self, other: &Self) -> bool {
        let is_number = !matches!(self.kind(), Kind::Opaque(_));
        self.dim == other.dim && self.kind() == other.kind() && (is_number || self.type_name == other.type_name)
    }

    fn contents(&self) -> String {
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
    pub dataset: String,
    pub checksum: u64,
}

/// The table of contents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub mesh: MeshRecord,
    pub items: Vec<Entry>,
}

impl Index {
    /// The entry that can fill `wanted`.
    pub fn find(&self, wanted: &Item) -> Result<&Entry> {
        let Some(entry) = self.items.iter().find(|entry| entry.item.is(wanted)) else { bail!("it has no {wanted}") };
        let saved = &entry.item;
        ensure!(
            saved.holds_the_like_of(wanted),
            "{wanted} has {} there, but {} here",
            saved.contents(),
            wanted.contents()
        );
        Ok(entry)
    }

    /// A free name for an item's dataset. It is as much of the item's own as any HDF5 tool can take.
    pub fn dataset_for(&self, item: &Item) -> String {
        const LONGEST: usize = 64;
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
        let stem: String = item.label.name.chars().take(LONGEST).map(plain).collect();
        let group = if item.set.is_some() { "dats" } else { "scalars" };
        let first = (!stem.is_empty()).then(|| format!("{group}/{stem}"));
        let mut names = first.into_iter().chain((2..).map(|number| format!("{group}/{stem}_{number}")));
        names.find(|name| self.items.iter().all(|entry| entry.dataset != *name)).expect("numbers do not run out")
    }
}
