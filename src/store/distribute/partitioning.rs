//! The mesh's way from declared blocks, through partitioning, to halos; and back, if the program declares more.

use std::time::Instant;

use super::{hidden_order, moving, renumbering};
use crate::base::{MapId, Result, ensure};
use crate::comm::in_step::Statement;
use crate::events::ActivityKind;
use crate::halo;
use crate::partition::{self, Request};
use crate::store::parts::Renumbering;
use crate::store::{Store, consistency, statement, validate};

/// Collective. Each rank's share of the mesh, relative to the others'.
pub fn shares(store: &Store) -> Vec<f64> {
    let mine = store.flags.hybrid_balance.filter(|_| store.context.open_device.is_some()).unwrap_or(1.0);
    bytemuck::pod_collect_to_vec(&store.comm().all_gather(&mine.to_ne_bytes()))
}

/// Collective. Partitions the mesh, and builds halos. One rank has nothing to do but renumber, if that is due.
pub fn partition(store: &mut Store, request: &Request<'_>) -> Result<()> {
    let base = &mut store.distribution.renumbering.base;
    *base = base.or(request.map);
    if store.comm().size() == 1 {
        if let Some(warning) = request.warning_alone() {
            store.context.notices.warn(&warning);
        }
        store.order_policy.stop_waiting();
        return ensure_halos(store);
    }
    consistency::check_whole_mesh(store, "op_partition", statement::of_request(&store.mesh, request))?;
    dissolve_halos(store)?;
    validate::global_maps(store)?;
    place_blocks(store)?;
    let start = Instant::now();
    let shares = shares(store);
    let partitioned = partition::partition(&*store.context.comm, &mut store.mesh, request, &shares)?;
    store.context.events.activity(ActivityKind::Partition, &partitioned.method, start);
    for notice in partitioned.notices {
        store.context.notices.notice(notice);
    }
    store.distribution.has_migrated |= partitioned.moved;
    build_halos(store)
}

/// Collective. Orders the elements for locality: now if halos exist, and otherwise as soon as they do.
pub fn renumber(store: &mut Store, base: Option<MapId>) -> Result<()> {
    let request = &mut store.distribution.renumbering;
    *request = Renumbering { is_requested: true, base: base.or(request.base), is_up_to_date: false };
    if store.distribution.has_halos() { ensure_halos(store) } else { Ok(()) }
}

/// Whether halos exist, and no renumbering is due.
#[inline]
pub(crate) fn is_ready_for_loops(store: &Store) -> bool {
    store.distribution.has_halos() && !renumbering::is_due(store) && store.order_policy.due().is_none()
}

/// Builds halos round the elements where they are, unless there are halos, and does any renumbering that is due.
/// Collective when it does either.
#[inline]
pub(crate) fn ensure_halos(store: &mut Store) -> Result<()> {
    if is_ready_for_loops(store) { Ok(()) } else { get_ready_for_loops(store) }
}

fn get_ready_for_loops(store: &mut Store) -> Result<()> {
    consistency::check_whole_mesh(store, "the call that builds halos", Statement::default())?;
    if !store.distribution.has_halos() {
        validate::global_maps(store)?;
        place_blocks(store)?;
        return build_halos(store);
    }
    hidden_order::follow_policy(store)?;
    if renumbering::is_due(store) && renumbering::take_request(store) {
        moving::prepare(store)?;
        renumbering::as_requested(store)?;
        store.start_epoch()?;
    }
    Ok(())
}

/// Returns to the declared blocks, so that another map can be declared. Collective if halos exist.
pub(crate) fn reopen(store: &mut Store) -> Result<()> {
    if store.comm().size() == 1 || !store.distribution.has_halos() {
        return Ok(());
    }
    ensure!(!store.distribution.has_migrated, "op_partition has already moved the mesh; declare all maps before it");
    consistency::check_whole_mesh(store, "op_decl_map", Statement::default())?;
    dissolve_halos(store)?;
    partition::return_home(&*store.context.comm, &mut store.mesh)
}

/// Collective. Moves the rows of blocks that are as they were declared to their boxes. Maps must be global.
fn place_blocks(store: &mut Store) -> Result<()> {
    let owners = |set| store.grids.box_owners(set).filter(|_| store.mesh[set].origin.is_none()).map(Vec::from_iter);
    let owners = store.mesh.set_ids().map(owners).collect();
    partition::migrate(&*store.context.comm, &mut store.mesh, owners)
}

fn build_halos(store: &mut Store) -> Result<()> {
    let comm = &*store.context.comm;
    let start = Instant::now();
    store.distribution.halos = Some(halo::create(comm, &mut store.mesh)?);
    if let Some(log) = &store.step_log {
        log.form_groups(comm, &store.mesh);
    }
    store.context.events.activity(ActivityKind::Halos, "", start);
    comm.agree(store.mesh.dats().try_for_each(|(_, dat)| validate::overlay(&store.mesh, dat)))?;
    if !renumbering::is_wanted(store) {
        hidden_order::renumber_on_ranks(store)?;
    } else if renumbering::take_request(store) {
        renumbering::as_requested(store)?;
    }
    store.start_epoch()
}

fn dissolve_halos(store: &mut Store) -> Result<()> {
    moving::prepare(store)?;
    hidden_order::reveal(&mut store.mesh);
    if let Some(halos) = store.distribution.halos.take() {
        halo::dissolve(&*store.context.comm, &mut store.mesh, halos);
    }
    store.start_epoch()
}
