//! What a call saves or loads, and the labels by which another run knows it.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::{Item, Label, Selection};
use crate::base::{DatId, Result, ensure};
use crate::mesh::Mesh;

/// A variable of the program's, which has one value for all ranks.
pub struct Variable {
    pub(super) item: Item,
    /// Its `dim` values.
    pub bytes: Vec<u8>,
}

impl Variable {
    /// A variable of `dim` values that holds `bytes` now.
    pub fn new(name: &str, dim: usize, type_name: &str, bytes: Vec<u8>) -> Self {
        let value_bytes = bytes.len() / dim;
        let item = Item { label: Label::unique(name), set: None, dim, type_name: type_name.to_owned(), value_bytes };
        Self { item, bytes }
    }
}

/// The dats that a call names.
pub enum Chosen {
    All,
    /// These, which are known by their names.
    Listed(Vec<DatId>),
    /// These, which are known by the keys.
    Keyed(Vec<(String, DatId)>),
}

#[derive(Clone)]
pub(super) struct Member {
    pub dat: DatId,
    pub item: Item,
    /// Its place among all dats, in the order of declaration.
    pub declared: usize,
}

pub struct State {
    pub(super) selection: Selection,
    /// In the order of the call's list.
    pub(super) dats: Vec<Member>,
    /// All dats that have buffers of their own, under their names.
    pub(super) all_dats: Vec<Member>,
    /// Each set's label, by id.
    pub(super) sets: Vec<Label>,
    pub variables: Vec<Variable>,
}

impl State {
    /// The `chosen` ones of `all` the dats, which are in the order of declaration. An overlay stands for what it shows.
    pub fn new(mesh: &Mesh, all: &[DatId], chosen: Chosen, variables: Vec<Variable>) -> Result<Self> {
        let sets = labels(mesh.sets.iter().map(|set| (&set.name, ())));
        let dat_labels = labels(all.iter().map(|&dat| (&mesh[dat].name, mesh[dat].set)));
        let describe = |(declared, (&dat, label)): (usize, (&DatId, Label))| {
            let shape = &mesh[dat].shape;
            let set = Some(sets[mesh[dat].set.0].clone());
            let type_name = shape.type_name.clone();
            let item = Item { label, set, dim: shape.dim, type_name, value_bytes: shape.value_bytes };
            Member { dat, item, declared }
        };
        let members = all.iter().zip(dat_labels).enumerate().map(describe);
        let all_dats: Vec<Member> = members.filter(|member| mesh.holder(member.dat) == member.dat).collect();
        let by_id: FxHashMap<DatId, &Member> = all_dats.iter().map(|member| (member.dat, member)).collect();
        let member_for = |dat| by_id[&mesh.holder(dat)].clone();
        let (selection, dats) = match chosen {
            Chosen::All => (Selection::All, all_dats.clone()),
            Chosen::Listed(dats) => {
                let mut seen = FxHashSet::default();
                let distinct = dats.into_iter().filter(|&dat| seen.insert(mesh.holder(dat)));
                (Selection::Listed, distinct.map(member_for).collect())
            }
            Chosen::Keyed(dats) => {
                let keyed = |(key, dat): (String, DatId)| {
                    let mut member = member_for(dat);
                    member.item.label = Label::unique(&key);
                    member
                };
                (Selection::Keyed, dats.into_iter().map(keyed).collect())
            }
        };
        let state = Self { selection, dats, all_dats, sets, variables };
        let mut seen = FxHashSet::default();
        for item in state.items() {
            ensure!(seen.insert(item.identity()), "{item} is given twice");
        }
        Ok(state)
    }

    pub(super) fn items(&self) -> Vec<&Item> {
        let dats = self.dats.iter().map(|member| &member.item);
        dats.chain(self.variables.iter().map(|variable| &variable.item)).collect()
    }
}

/// The labels of objects with these names, in the order of declaration. Namesakes count within one scope.
pub(super) fn labels<'a, Scope: Eq + Hash>(objects: impl Iterator<Item = (&'a String, Scope)>) -> Vec<Label> {
    let mut counts = FxHashMap::default();
    let label = |(name, scope): (&'a String, Scope)| {
        let count: &mut usize = counts.entry((name, scope)).or_default();
        *count += 1;
        Label { name: name.clone(), namesakes: *count - 1 }
    };
    objects.map(label).collect()
}
