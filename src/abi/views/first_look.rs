//! Lets one rank renumber the mesh of a program that may look at the library's arrays, for as long as it does not.
//!
//! Many programs read `dat->data` only to write results, or in code that this run never reaches. Their handles are
//! guarded, and the fault of the first look puts the rows back in their declared order before the look goes on.

use super::all::Views;
use super::watch::{RawAccess, Watch};
use crate::base::Result;
use crate::store::{Store, Visibility, hidden_order};

/// Puts the rows back, if their order is hidden. They may be renumbered again if the looks stop.
pub fn show_declared_order(views: &mut Views, store: &mut Store) -> Result<()> {
    if hidden_order::exists(store) {
        views.absorb_everything(store)?;
        hidden_order::suspend(store)?;
    }
    Ok(())
}

/// A process can have only so many guards, and a look through this handle would go unnoticed.
pub(super) fn note_unguarded_handle(views: &mut Views, store: &mut Store) -> Result<()> {
    if views.watch.awaits_looks { show_declared_order(views, store) } else { Ok(()) }
}

/// For the program's code that is about to run during a call of the library, and may look.
pub fn stop_awaiting(views: &mut Views, store: &mut Store) -> Result<()> {
    if !views.watch.awaits_looks {
        return Ok(());
    }
    views.absorb_everything(store)?;
    hidden_order::restore(store, &views.watch.raw_access.obstacle_to_renumbering().unwrap_or_default())?;
    views.watch.awaits_looks = false;
    views.publish(store)
}

/// Takes account of code that has been loaded since `op_init`, before it runs.
pub fn expect_more(views: &mut Views, store: &mut Store) -> Result<()> {
    let looks = views.watch.raw_access.clone().and(RawAccess::announced());
    if views.watch.raw_access.is_as_far_as(&looks) {
        return Ok(());
    }
    views.absorb_everything(store)?;
    if let Some(why) = looks.obstacle_to_renumbering() {
        hidden_order::restore(store, &why)?;
        hidden_order::set_visibility(store, Visibility::Visible(why));
    }
    let followed_dats = views.watch.follows_dats;
    views.watch = Watch::new(store, looks)?;
    views.watch.follows_dats |= followed_dats;
    views.watch.awaits_looks = false;
    views.publish_everything(store)
}
