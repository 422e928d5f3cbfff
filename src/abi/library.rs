//! The runtime, and all that C holds pointers into.

use std::ffi::c_char;
use std::sync::{Arc, Mutex};

use super::arguments::flaws::Flaws;
use super::arguments::type_names::TypeNames;
use super::boundary::{as_running_call, boundary, caught, lock};
use super::types::op_dat;
use super::views::dats::Dats;
use super::views::detached::Detached;
use super::views::halo_lists::HaloLists;
use super::views::maps::Maps;
use super::views::sets::{Handles, SetView};
use super::views::watch::Watch;
use crate::base::{DatId, Error, Result, SetId, UserArithmetic, ensure, limits};
use crate::runtime::Runtime;
use crate::sys::console;
use crate::sys::float::StandardMode;
use crate::sys::reentry::is_inside;
use crate::upstream::device::DeviceScratch;
use crate::upstream::fallback::Fallback;
use crate::upstream::kernel_table::KernelTable;
use crate::upstream::plans::Plans;

/// Everything between `op_init` and `op_exit`.
pub struct Library {
    pub(super) sets: Vec<SetView>,
    pub(super) maps: Maps,
    pub(super) handles: Handles,
    pub(super) dats: Dats,
    pub(super) detached: Detached,
    pub(super) watch: Watch,
    pub(super) halo_lists: HaloLists,
    /// The epoch of the runtime that the views show.
    pub(super) published: u64,
    pub(super) type_names: TypeNames,
    /// The arithmetic of the program's own types, by C spelling and size.
    pub user_types: Vec<(String, usize, Arc<dyn UserArithmetic>)>,
    pub flaws: Flaws,
    /// The name of the loop whose arguments are being checked, for warnings.
    pub loop_name: String,
    pub known_calls: crate::ffi::loops::known::KnownCalls,
    pub kernel_table: KernelTable,
    pub fallback: Fallback,
    pub plans: Plans,
    pub device_scratch: DeviceScratch,
    pub fortran: crate::ffi::fortran::FortranState,
    pub operators: crate::ffi::operators::Handles,
    pub runtime: Runtime,
}

// SAFETY: every pointer and `Rc` inside is reached only through the library's one lock.
unsafe impl Send for Library {}

impl Drop for Library {
    fn drop(&mut self) {
        self.watch.awaits_looks = false;
        self.publish_awaited_look();
        self.release_arrays();
    }
}

impl Library {
    pub fn new(mut runtime: Runtime) -> Result<Self> {
        Ok(Self {
            sets: Vec::new(),
            maps: Default::default(),
            handles: Default::default(),
            dats: Default::default(),
            detached: Default::default(),
            watch: Watch::new(&mut runtime, crate::ffi::loops::units::looks())?,
            halo_lists: Default::default(),
            published: runtime.store.epoch(),
            type_names: Default::default(),
            user_types: Vec::new(),
            flaws: Default::default(),
            loop_name: String::new(),
            known_calls: Default::default(),
            kernel_table: Default::default(),
            fallback: Default::default(),
            plans: Default::default(),
            device_scratch: Default::default(),
            fortran: Default::default(),
            operators: Default::default(),
            runtime,
        })
    }

    /// Runs the body of the call `name`, and then shows C what it has changed.
    #[inline]
    pub fn call<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.runtime.store.shortened_sets().is_empty() {
            self.absorb_shortened_sets()?;
        }
        let result = body(self)?;
        if self.runtime.context.notices.has_tolerated() {
            self.runtime.context.notices.warn_of_tolerated(name);
        }
        self.publish()?;
        Ok(result)
    }

    #[cold]
    fn absorb_shortened_sets(&mut self) -> Result<()> {
        self.runtime.store.shortened_sets().clone().into_iter().try_for_each(|set| self.absorb_set(set))
    }

    /// Runs a step of the loop `name`, which is empty if it is not known, and names it in errors and warnings.
    pub fn in_loop<T>(&mut self, name: &str, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        limits::check_name("the loop's name", name)?;
        name.clone_into(&mut self.loop_name);
        caught(|| step(self))
            .map_err(|error| if name.is_empty() { error } else { error.within(format_args!("loop {name:?}")) })
    }

    /// Takes in all that the program has done to the views, before a call that concerns the whole mesh.
    pub fn absorb_everything(&mut self) -> Result<()> {
        self.runtime.store.mesh.set_ids().try_for_each(|set| self.absorb_set(set))?;
        self.absorb_all_tables()?;
        self.absorb_all_dats()?;
        let sight = self.sight();
        self.runtime.store.set_sight(sight);
        Ok(())
    }

    /// The same before a map is declared between `sets`. That concerns the whole mesh only if halos must make way.
    pub fn absorb_before_new_map(&mut self, sets: &[SetId]) -> Result<()> {
        if self.runtime.store.comm().size() > 1 && self.runtime.store.has_halos() {
            return self.absorb_everything();
        }
        sets.iter().try_for_each(|&set| self.absorb_set(set))
    }

    /// Brings the views up to date.
    #[inline]
    pub(super) fn publish(&mut self) -> Result<()> {
        if self.published != self.runtime.store.epoch() {
            return self.publish_everything();
        }
        if self.dats.any_touched() { self.publish_touched_dats() } else { Ok(()) }
    }

    #[cold]
    pub(super) fn publish_everything(&mut self) -> Result<()> {
        self.published = self.runtime.store.epoch();
        self.known_calls.forget_all();
        self.publish_awaited_look();
        self.publish_all_sets();
        self.publish_all_maps();
        self.publish_all_dats();
        self.publish_touched_dats()
    }

    /// Builds halos and renumbers, where either is still to do. Collective then.
    #[inline]
    pub fn ensure_halos(&mut self) -> Result<()> {
        if self.runtime.store.is_ready_for_loops() { Ok(()) } else { self.get_ready_for_loops() }
    }

    #[cold]
    fn get_ready_for_loops(&mut self) -> Result<()> {
        self.absorb_everything()?;
        self.runtime.store.ensure_halos()?;
        self.publish()
    }

    /// Collective. Writes the profile, if one is being recorded.
    pub fn finish_profile(&mut self) -> Result<()> {
        if let Some(profiler) = self.runtime.profiler.take() {
            self.absorb_all_tables()?;
            let notices = profiler.finish(&self.runtime.store, &self.kernel_table.true_names())?;
            notices.into_iter().for_each(console::notice);
        }
        Ok(())
    }

    /// The C spelling of a type string, at an address that lasts until `op_exit`.
    ///
    /// # Safety
    /// `given` is NULL or ends in NUL.
    #[inline]
    pub unsafe fn type_name(&mut self, given: *const c_char) -> *const c_char {
        // SAFETY: the caller vouches for the string.
        unsafe { self.type_names.spelling(given) }
    }
}

static LIBRARY: Mutex<Option<Box<Library>>> = Mutex::new(None);

/// Runs a call that may come before `op_init` or after `op_exit`.
pub fn with_slot<T>(call: &str, body: impl FnOnce(&mut Option<Box<Library>>) -> Result<T>) -> T {
    boundary(call, || {
        ensure!(!is_inside(), "a kernel may not call this");
        let mut slot = lock(&LIBRARY);
        as_running_call(&call, || body(&mut slot))
    })
}

/// Runs a call that needs `op_init` first.
pub fn with_library<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let library = slot.as_mut().ok_or_else(|| Error::new("called before op_init or after op_exit"))?;
        library.runtime.check_process()?;
        library.call(call, body)
    })
}

/// Runs a collective call, once all ranks are known to be in it, with the same declarations.
pub fn collectively<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| library.runtime.store.meet(call).and_then(|()| body(library)))
}

/// The same for a call that goes through all sets, maps and dats, which must match one for one.
pub fn with_whole_mesh<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| {
        library.absorb_everything()?;
        library.runtime.store.meet_to_move(call, Default::default())?;
        library.compare_edited_maps()?;
        body(library)
    })
}

/// The same for a call to which all ranks must give the same dat.
pub fn with_shared_dat<T>(call: &str, dat: op_dat, body: impl FnOnce(&mut Library, DatId) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| {
        let dat = library.named_dat(dat)?;
        library.runtime.store.meet_about(call, dat)?;
        library.compare_edited_maps()?;
        body(library, dat)
    })
}

/// Stops at a mistake that upstream lets pass, or only warns of it under `LOP2_LENIENT`.
pub fn tolerate(call: &str, mistake: String) {
    with_slot(call, |slot| match slot {
        Some(library) => library.call(call, |library| library.runtime.context.notices.tolerate(mistake)),
        None => Err(Error::new(mistake)),
    });
}

/// Runs a call that has nothing to do before `op_init` or after `op_exit`.
pub fn if_running<T: Default>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let Some(library) = slot else { return Ok(T::default()) };
        library.runtime.check_process()?;
        library.call(call, body)
    })
}

/// Works on the library as the program ends, if it is running in this process and no call is using it.
pub fn if_free<T>(work: impl FnOnce(&mut Library) -> T) -> Option<T> {
    let mut slot = LIBRARY.try_lock().ok()?;
    slot.as_mut().filter(|library| !library.runtime.is_forked()).map(|library| work(library))
}
