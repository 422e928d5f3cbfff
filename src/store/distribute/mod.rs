//! The mesh's way from declared blocks, through partitioning, to halos; and back, if the program declares more.

mod by_default;
mod renumbering;

use std::time::Instant;

use super::declare::check_overlay;
use super::{Mirrors, Place, Statement, Store};
use crate::base::{DatId, Result, SetId, ensure};
use crate::halo::{self, Halo};
use crate::partition::{self, Request};
use crate::profile::format::ActivityKind;
use by_default::ByDefault;
pub use by_default::Sight;
use renumbering::Renumbering;

/// How the mesh lies on the ranks.
pub struct Distribution {
    /// Each set's halo; `None` while maps are global. One rank has empty halos from the start.
    halos: Option<Vec<Halo>>,
    /// Whether a partitioner has moved elements to other ranks.
    migrated: bool,
    /// Counts the times that rows have moved, so that whoever holds their addresses can tell.
    epoch: u64,
    renumbering: Renumbering,
    by_default: ByDefault,
}

impl Distribution {
    pub fn new(ranks: usize) -> Self {
        Self {
            halos: (ranks == 1).then(Vec::new),
            migrated: false,
            epoch: 0,
            renumbering: Renumbering::default(),
            by_default: ByDefault::new(ranks),
        }
    }

    pub fn halos(&self) -> Option<&[Halo]> {
        self.halos.as_deref()
    }

    pub fn has_migrated(&self) -> bool {
        self.migrated
    }

    pub fn add_set(&mut self) {
        self.halos.iter_mut().for_each(|halos| halos.push(Halo::default()));
    }
}

impl Store {
    /// Collective. Each rank's share of the mesh, relative to the others'.
    pub fn shares(&self) -> Vec<f64> {
        let mine = self.flags.hybrid_balance.filter(|_| self.context.open_device.is_some()).unwrap_or(1.0);
        bytemuck::pod_collect_to_vec(&self.comm().all_gather(&mine.to_ne_bytes()))
    }

    /// A set's halo, once halos exist.
    pub fn halo(&self, set: SetId) -> Option<&Halo> {
        Some(&self.distribution.halos()?[set.0])
    }

    /// Whether halos exist, and maps are local.
    pub fn has_halos(&self) -> bool {
        self.distribution.halos.is_some()
    }

    /// Changes whenever sizes, tables or their addresses do.
    pub fn epoch(&self) -> u64 {
        self.distribution.epoch
    }

    /// Collective. Partitions the mesh, and builds halos. One rank has nothing to do but renumber, if that is due.
    pub fn partition(&mut self, request: &Request<'_>) -> Result<()> {
        self.distribution.renumbering.suggest(request.map);
        if self.context.comm.size() == 1 {
            if let Some(warning) = request.warning_alone() {
                self.context.notices.warn(&warning);
            }
            self.distribution.by_default.stop_waiting();
            return self.ensure_halos();
        }
        self.meet_to_move("op_partition", Statement::of_request(&self.mesh, request))?;
        self.dissolve_halos()?;
        self.check_global_maps()?;
        self.place_blocks()?;
        let start = Instant::now();
        let shares = self.shares();
        let outcome = partition::partition(&*self.context.comm, &mut self.mesh, request, &shares)?;
        self.context.events.activity(ActivityKind::Partition, &outcome.method, start);
        outcome.notices.into_iter().for_each(|notice| self.context.notices.notice(notice));
        self.distribution.migrated |= outcome.moved;
        self.build_halos()
    }

    /// Whether halos exist, and no renumbering is due.
    pub fn is_ready_for_loops(&self) -> bool {
        self.has_halos() && !self.renumbering_is_due() && !self.distribution.by_default.is_due()
    }

    /// Builds halos round the elements where they are, unless there are halos, and does any renumbering that is due.
    /// Collective when it does either.
    pub fn ensure_halos(&mut self) -> Result<()> {
        if self.is_ready_for_loops() {
            return Ok(());
        }
        self.meet_to_move("the call that builds halos", Statement::default())?;
        if !self.has_halos() {
            self.check_global_maps()?;
            self.place_blocks()?;
            return self.build_halos();
        }
        if self.distribution.by_default.is_due() {
            self.follow_default_alone()?;
        }
        if self.renumbering_is_due() && self.may_renumber() {
            self.bring_all_to_host()?;
            self.renumber_rows()?;
            self.rows_have_moved()?;
        }
        Ok(())
    }

    /// Returns to the declared blocks, so that another map can be declared. Collective if halos exist.
    pub(super) fn reopen(&mut self) -> Result<()> {
        if self.context.comm.size() == 1 || !self.has_halos() {
            return Ok(());
        }
        ensure!(!self.distribution.migrated, "op_partition has already moved the mesh; declare all maps before it");
        self.meet_to_move("op_decl_map", Statement::default())?;
        self.dissolve_halos()?;
        partition::return_home(&*self.context.comm, &mut self.mesh)
    }

    fn build_halos(&mut self) -> Result<()> {
        let start = Instant::now();
        self.distribution.halos = Some(halo::create(&*self.context.comm, &mut self.mesh)?);
        self.form_loop_groups();
        self.context.events.activity(ActivityKind::Halos, "", start);
        self.context.comm.agree(self.mesh.dats().try_for_each(|(_, dat)| check_overlay(&self.mesh, dat)))?;
        if !self.wants_renumbering() {
            self.follow_default_on_ranks()?;
        } else if self.may_renumber() {
            self.renumber_rows()?;
        }
        self.rows_have_moved()
    }

    fn bring_all_to_host(&mut self) -> Result<()> {
        self.check_no_set_is_shortened()?;
        self.own_all_tables()?;
        self.finish_exchanges()?;
        let dats: Vec<DatId> = self.mesh.dats().map(|(id, _)| id).collect();
        dats.into_iter().try_for_each(|dat| self.make_current(dat, Place::Host))
    }

    fn dissolve_halos(&mut self) -> Result<()> {
        self.bring_all_to_host()?;
        self.mesh.sets.iter_mut().for_each(|set| set.hidden = None);
        if let Some(halos) = self.distribution.halos.take() {
            halo::dissolve(&*self.context.comm, &mut self.mesh, halos);
        }
        self.rows_have_moved()
    }

    /// Starts a new epoch, and gives the device the new tables. The host's must be current.
    fn rows_have_moved(&mut self) -> Result<()> {
        self.distribution.epoch += 1;
        self.temporaries.spares = Default::default();

        self.fresh.fill(super::Fresh::Both);
        self.edits.forget_suspects();
        let Some(mirrors) = &mut self.mirrors else { return Ok(()) };
        *mirrors = Mirrors::new(&self.context);
        if self.distribution.halos.is_some() { mirrors.mirror_mesh(&self.mesh) } else { Ok(()) }
    }
}
