//! Whether a call may wait: what the translator has proved, where what only the library knows allows it.

use std::cell::Cell;

use lop2_loop_abi::State;

use super::views::{KeptPointers, KnownCall};
use crate::base::{DatId, MapId};
use crate::mesh::{Entries, Mesh};
use crate::store::Store;
use crate::task::{Arg, Position, Site, Wait};

// Each thread takes its own path through the program.
thread_local!(static POSITION: Cell<Position> = const { Cell::new(Position::Unknown) });

/// Notes one call. Every loop and every application of an operator must come here, just once.
#[inline]
fn step(site: Site) -> State {
    let position = POSITION.get().after(site);
    POSITION.set(position);
    position.state()
}

/// For a call that throws its kernel's exception, and so does not return.
pub fn leave_by_exception() {
    if !matches!(POSITION.get(), Position::Lost) {
        POSITION.set(Position::Unknown);
    }
}

/// Notes an application of an operator to these dats, and says whether it may wait.
pub fn of_application(mesh: &Mesh, dats: &[DatId]) -> Wait {
    let state = step(Site::Operator);
    let is_lent = |&dat: &DatId| mesh.buffer(dat).is_lent();
    if state.waits && KeptPointers::announced().allow(state) && !dats.iter().any(is_lent) {
        Wait::Yes
    } else {
        Wait::No
    }
}

/// Whether a loop uses an array of the program's own, which that may also use by its name. It then runs alone.
#[inline]
pub(super) fn uses_lent_array(store: &Store, call: &KnownCall) -> bool {
    let mesh = &store.mesh;
    let mut dats = call.checked.args.iter().filter_map(Arg::dat);
    let is_lent_map = |&map: &MapId| matches!(&mesh[map].entries, Entries::Local(table) if table.is_lent());
    (store.flags.no_realloc || call.kept.to_dats || call.kept.to_maps)
        && (dats.any(|arg| mesh.buffer(arg.dat).is_lent()) || call.maps.iter().any(is_lent_map))
}

/// Notes a loop's call, and says whether it may wait.
#[inline]
pub(super) fn of_loop(call: &KnownCall) -> Wait {
    let state = step(call.site);
    let may_wait = state.waits && call.kept.allow(state);
    match call.needs.filter(|needs| may_wait && needs.are_met(state)) {
        Some(needs) if needs.results != 0 && state.discards => Wait::Discarding,
        Some(_) => Wait::Yes,
        None => Wait::No,
    }
}
