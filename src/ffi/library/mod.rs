//! The runtime, and all that C holds pointers into.

mod arrays;
mod dat_list;
mod dats;
mod detached;
pub mod faults;
mod first_look;
pub mod flaws;
mod guard;
mod halo_lists;
mod handle;
mod kernel_table;
mod maps;
mod type_names;
pub mod views;
mod visit;
pub mod watch;

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::caught;
use crate::base::{Result, SetId, UserArithmetic, limits};
use crate::runtime::Runtime;
use crate::sys::console;

/// Everything between `op_init` and `op_exit`.
pub struct Library {
    sets: Vec<views::SetView>,
    maps: maps::Maps,
    handles: views::Handles,
    dats: dats::Dats,
    detached: detached::Detached,
    watch: watch::Watch,
    halo_lists: halo_lists::HaloLists,
    /// The epoch of the runtime that the views show.
    published: u64,
    type_names: type_names::TypeNames,
    /// The arithmetic of the program's own types, by C spelling and size.
    pub user_types: Vec<(String, usize, Arc<dyn UserArithmetic>)>,
    pub flaws: flaws::Flaws,
    /// The name of the loop whose arguments are being checked, for warnings.
    pub loop_name: String,
    pub known_calls: super::loops::known::KnownCalls,
    pub kernel_table: kernel_table::KernelTable,
    pub fallback: super::core::fallback::Fallback,
    pub plans: super::plans::Plans,
    pub device_scratch: super::device::DeviceScratch,
    pub sized_sources: super::loops::rooms::Sources,
    pub fortran: super::fortran::FortranState,
    pub operators: super::operators::Handles,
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
            watch: watch::Watch::new(&mut runtime, super::loops::units::looks())?,
            halo_lists: Default::default(),
            published: runtime.epoch(),
            type_names: Default::default(),
            user_types: Vec::new(),
            flaws: Default::default(),
            loop_name: String::new(),
            known_calls: Default::default(),
            kernel_table: Default::default(),
            fallback: Default::default(),
            plans: Default::default(),
            device_scratch: Default::default(),
            sized_sources: Default::default(),
            fortran: Default::default(),
            operators: Default::default(),
            runtime,
        })
    }

    /// Runs the body of the call `name`, and then shows C what it has changed.
    #[inline]
    pub fn call<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.runtime.shortened_sets().is_empty() {
            self.absorb_shortened_sets()?;
        }
        let result = body(self)?;
        if self.runtime.has_tolerated() {
            self.runtime.warn_of_tolerated(name);
        }
        self.publish()?;
        Ok(result)
    }

    #[cold]
    fn absorb_shortened_sets(&mut self) -> Result<()> {
        self.runtime.shortened_sets().clone().into_iter().try_for_each(|set| self.absorb_set(set))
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
        self.runtime.mesh().set_ids().try_for_each(|set| self.absorb_set(set))?;
        self.absorb_all_tables()?;
        self.absorb_all_dats()?;
        let sight = self.sight();
        self.runtime.set_sight(sight);
        Ok(())
    }

    /// The same before a map is declared between `sets`. That concerns the whole mesh only if halos must make way.
    pub fn absorb_before_new_map(&mut self, sets: &[SetId]) -> Result<()> {
        if self.runtime.comm().size() > 1 && self.runtime.has_halos() {
            return self.absorb_everything();
        }
        sets.iter().try_for_each(|&set| self.absorb_set(set))
    }

    /// Brings the views up to date.
    #[inline]
    fn publish(&mut self) -> Result<()> {
        if self.published != self.runtime.epoch() {
            return self.publish_everything();
        }
        if self.dats.any_touched() { self.publish_touched_dats() } else { Ok(()) }
    }

    #[cold]
    fn publish_everything(&mut self) -> Result<()> {
        self.published = self.runtime.epoch();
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
        if self.runtime.is_ready_for_loops() { Ok(()) } else { self.get_ready_for_loops() }
    }

    #[cold]
    fn get_ready_for_loops(&mut self) -> Result<()> {
        self.absorb_everything()?;
        self.runtime.ensure_halos()?;
        self.publish()
    }

    /// Collective. Writes the profile, if one is being recorded.
    pub fn finish_profile(&mut self) -> Result<()> {
        if self.runtime.is_profiling() {
            self.absorb_all_tables()?;
            let notices = self.runtime.finish_profile(&self.kernel_table.true_names())?;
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
