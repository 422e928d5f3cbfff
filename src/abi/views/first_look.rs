//! Lets one rank renumber the mesh of a program that may look at the library's arrays, for as long as it does not.
//!
//! Many programs read `dat->data` only to write results, or in code that this run never reaches. Their handles are
//! guarded, and the fault of the first look puts the rows back in their declared order before the look goes on.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use lop2_loop_abi::Exposure;

use crate::abi::boundary::boundary;
use crate::abi::library::{Library, if_running};
use crate::abi::registry::registry;
use crate::base::{Result, bail};
use crate::store::Sight;

const LOOK: &str = "reading dat->data or map->map";

static IS_AWAITED: AtomicBool = AtomicBool::new(false);

/// Whether a look would find rows in a hidden order.
pub fn is_awaited() -> bool {
    IS_AWAITED.load(Acquire)
}

/// For a thread that is about to look.
pub fn give_way(is_in_a_call: bool) {
    if is_in_a_call {
        // The translator rules out kernels and signal handlers, in the files that it is given.
        boundary(LOOK, || -> Result<()> {
            bail!("that cannot be done during a call of the library, on a renumbered mesh; set LOP2_RENUMBER=0")
        });
    }
    if_running(LOOK, Library::show_declared_order);
}

impl Library {
    /// How much the program can see of the order of rows, once all handles have been absorbed.
    pub fn sight(&mut self) -> Sight {
        if registry().most_demanding_target().is_none() {
            return Sight::Untranslated;
        }
        let Some(why) = self.watch.looks.obstacle_to_renumbering() else { return Sight::Blind };
        if !self.watch.awaits_looks {
            return Sight::Looks(why);
        }
        let are_sealed = |library: &Self| library.dats_are_sealed() && library.maps_are_sealed();
        if are_sealed(self) {
            return Sight::Blind;
        }
        if self.watch.looks.dats == Exposure::Direct {
            self.seal_dats();
        }
        if self.watch.looks.maps == Exposure::Direct && !self.watch.looks.writes_maps {
            self.seal_maps();
        }
        if are_sealed(self) { Sight::HasLooked(why) } else { Sight::Looks(why) }
    }

    /// Whether a new dat needs a guard, which makes each use of it a little slower.
    pub fn wants_dat_guarded(&mut self) -> bool {
        self.watch.guards_dats || self.watch.awaits_looks && self.runtime.store.may_hide_order()
    }

    /// A process can have only so many guards.
    pub fn mind_new_handle(&mut self, is_sealed: bool) {
        if !is_sealed
            && self.watch.awaits_looks
            && let Err(error) = self.show_declared_order()
        {
            error.raise();
        }
    }

    /// Tells the fault handler whether there is a hidden order.
    pub fn publish_awaited_look(&self) {
        IS_AWAITED.store(self.watch.awaits_looks && self.runtime.store.has_hidden_order(), Release);
    }

    /// Puts the rows back, if their order is hidden. They may be renumbered again if the looks stop.
    fn show_declared_order(&mut self) -> Result<()> {
        if self.runtime.store.has_hidden_order() {
            self.absorb_everything()?;
            self.runtime.store.give_way_to_look()?;
        }
        Ok(())
    }

    /// For the program's code that is about to run during a call of the library, and may look.
    pub fn stop_awaiting_looks(&mut self) -> Result<()> {
        if !self.watch.awaits_looks {
            return Ok(());
        }
        self.absorb_everything()?;
        self.runtime.store.restore_declared_order(&self.watch.looks.obstacle_to_renumbering().unwrap_or_default())?;
        self.watch.awaits_looks = false;
        self.publish()
    }
}
