//! Whether the order of a loop's elements can matter at all: it cannot if no two of them meet at a row.

use super::{Analysis, Loop};
use crate::base::{Result, SetId};
use crate::pattern::{Column, Conflicts};
use crate::store::{Cache, Store};

/// For a set and the ways to a dat, whether two elements meet at a row, on any rank.
#[derive(Default)]
pub struct Meetings(Cache<(SetId, Vec<Column>), bool>);

impl Meetings {
    /// Collective, the first time for a set and its maps. Whether two elements reach one row of the dat at `position`.
    pub fn happen(&mut self, store: &Store, call: &Loop<'_>, analysis: &Analysis, position: usize) -> Result<bool> {
        let args = &analysis.pattern.0;
        let columns = call.columns(&store.mesh, |other| args[other].same_dat_as == args[position].same_dat_as);
        self.0.get_or_make(store.joint_version(&columns), (call.set, columns), |(_, columns)| {
            let conflicts = Conflicts::new(&store.mesh, columns);
            let mut visitors = vec![None; conflicts.targets()];
            let meet_here = (0..call.elements(&store.mesh)).any(|element| {
                conflicts.touched(element..element + 1).any(|row| *visitors[row].get_or_insert(element) != element)
            });
            Ok(store.comm().sum(meet_here.into()) > 0)
        })
    }
}
