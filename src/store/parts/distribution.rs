//! How the mesh lies on the ranks, and within each.

use crate::base::{MapId, SetId};
use crate::halo::Halo;

/// What has become of the blocks of rows that the ranks declared.
pub struct Distribution {
    /// Each set's halo; `None` while maps are global. One rank has empty halos from the start.
    pub(in crate::store) halos: Option<Vec<Halo>>,
    pub(in crate::store) has_migrated: bool,
    /// Whether any rank has renumbered its rows, and not undone that.
    pub(crate) has_renumbered: bool,
    pub(in crate::store) renumbering: Renumbering,
}

/// The program's request for a renumbering. That takes local maps, so it waits for halos, and holds for any later ones.
#[derive(Default)]
pub struct Renumbering {
    pub is_requested: bool,
    /// The map that the program has named, there or as the one to partition by.
    pub base: Option<MapId>,
    /// Whether none is needed for the maps that there are now.
    pub is_up_to_date: bool,
}

impl Distribution {
    pub fn new(ranks: usize) -> Self {
        let halos = (ranks == 1).then(Vec::new);
        Self { halos, has_migrated: false, has_renumbered: false, renumbering: Renumbering::default() }
    }

    /// Whether halos exist, and maps are local.
    pub fn has_halos(&self) -> bool {
        self.halos.is_some()
    }

    /// Each set's halo, or none before they exist.
    pub fn halos(&self) -> &[Halo] {
        self.halos.as_deref().unwrap_or_default()
    }

    pub fn halo(&self, set: SetId) -> Option<&Halo> {
        Some(&self.halos.as_ref()?[set.0])
    }
}
