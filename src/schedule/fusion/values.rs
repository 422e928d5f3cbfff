//! What a chain knows of its dats' values, and which of them it overwrites unseen.

use std::collections::BTreeMap;

use lop2_loop_abi::DefiniteStores;

use super::member::Member;
use crate::base::DatId;
use crate::mesh::Mesh;

/// What all of a dat's owned rows are known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Zeros,
    /// The same as this dat's.
    SameAs(DatId),
}

/// What is known at one point of a chain. Nothing is at its start, as the program may have written anything.
#[derive(Clone, Debug, Default)]
pub struct Values(BTreeMap<DatId, Value>);

impl Values {
    /// Before each loop, and after the last.
    pub fn along(members: &[Member<'_>], mesh: &Mesh) -> Vec<Self> {
        let mut all = vec![Self::default()];
        for (at, member) in members.iter().enumerate() {
            let mut values = all[at].clone();
            values.forget_written(member, mesh);
            values
                .0
                .extend(definite_stores(member, mesh).filter_map(|(dat, row)| Some((dat, row.value(member, mesh)?))));
            all.push(values);
        }
        all
    }

    pub fn of(&self, dat: DatId) -> Option<Value> {
        self.0.get(&dat).copied()
    }

    pub fn forget_written(&mut self, member: &Member<'_>, mesh: &Mesh) {
        for written in member.call.dats().filter(|arg| arg.access.writes()).map(|arg| mesh.holder(arg.dat)) {
            self.0.retain(|&dat, value| dat != written && *value != Value::SameAs(written));
        }
    }
}

/// Whether a loop gives all of a dat's owned rows new values, without a look at the old ones.
pub fn overwrites(member: &Member<'_>, dat: DatId, mesh: &Mesh) -> bool {
    definite_stores(member, mesh).any(|(written, row)| written == dat && row.stores.overwritten >= row.bytes)
}

/// An element's own row of a dat that no other argument has.
struct Row {
    stores: DefiniteStores,
    bytes: usize,
}

impl Row {
    fn value(&self, member: &Member<'_>, mesh: &Mesh) -> Option<Value> {
        let DefiniteStores { zeros, copied, source, .. } = self.stores;
        if zeros >= self.bytes {
            return Some(Value::Zeros);
        }
        let dat = own_dat(member, source, mesh).filter(|_| copied >= self.bytes)?;
        let is_whole = member.pattern.0[source].row_bytes() == self.bytes;
        (is_whole && !member.pattern.is_written(source)).then_some(Value::SameAs(dat))
    }
}

fn definite_stores(member: &Member<'_>, mesh: &Mesh) -> impl Iterator<Item = (DatId, Row)> {
    member.pattern.dats().filter_map(|(position, arg)| {
        let is_alone = arg.access.writes() && member.pattern.sharing(position).count() == 1;
        let dat = own_dat(member, position, mesh).filter(|_| is_alone)?;
        Some((dat, Row { stores: member.parameters.get(position)?.stores, bytes: arg.row_bytes() }))
    })
}

/// The dat at `position`, if the elements' own rows are all of its storage.
fn own_dat(member: &Member<'_>, position: usize, mesh: &Mesh) -> Option<DatId> {
    let arg = member.call.args.get(position)?.dat()?;
    (arg.via.is_none() && member.has_whole_dat(arg, mesh)).then_some(arg.dat)
}
