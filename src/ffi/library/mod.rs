//! The runtime, and all that C holds pointers into.

mod dats;
pub mod flaws;
mod halo_lists;
mod kernel_table;
pub mod views;

use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::boundary::caught;
use crate::base::{Result, TypeName, UserArithmetic, limits};
use crate::runtime::Runtime;
use crate::sys::console;

/// Everything between `op_init` and `op_exit`.
pub struct Library {
    sets: Vec<views::SetView>,
    maps: Vec<views::MapView>,
    handles: views::Handles,
    dats: dats::Dats,
    halo_lists: halo_lists::HaloLists,
    /// The epoch of the runtime that the views show.
    published: u64,
    /// For each type string that has been passed, its C spelling.
    type_names: FxHashMap<CString, CString>,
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
    pub fortran: super::fortran::FortranState,
    pub operators: super::operators::Handles,
    pub runtime: Runtime,
}

// SAFETY: every pointer and `Rc` inside is reached only through the library's one lock.
unsafe impl Send for Library {}

impl Library {
    pub fn new(runtime: Runtime) -> Self {
        Self {
            sets: Vec::new(),
            maps: Vec::new(),
            handles: Default::default(),
            dats: dats::Dats::new(),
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
            fortran: Default::default(),
            operators: Default::default(),
            runtime,
        }
    }

    /// Runs the body of the call `name`, and then shows C what it has changed.
    pub fn call<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = body(self)?;
        if self.runtime.has_tolerated() {
            self.runtime.warn_of_tolerated(name);
        }
        self.publish();
        Ok(result)
    }

    /// Runs a step of the loop `name`, which is empty if it is not known, and names it in errors and warnings.
    pub fn in_loop<T>(&mut self, name: &str, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        limits::check_name("the loop's name", name)?;
        name.clone_into(&mut self.loop_name);
        caught(|| step(self))
            .map_err(|error| if name.is_empty() { error } else { error.within(format_args!("loop {name:?}")) })
    }

    /// Brings the views up to date.
    pub fn publish(&mut self) {
        if std::mem::replace(&mut self.published, self.runtime.epoch()) != self.published {
            self.known_calls.forget_all();
            self.publish_sets_and_maps();
            self.publish_all_dats();
        }
        self.publish_touched_dats();
    }

    /// Builds halos and renumbers, where either is still to do. Collective then.
    pub fn ensure_halos(&mut self) -> Result<()> {
        if !self.runtime.is_ready_for_loops() {
            self.touch_all_dats();
            self.runtime.ensure_halos()?;
            self.publish();
        }
        Ok(())
    }

    /// Writes the profile, if one is being recorded. It is collective if the ranks are `together`.
    pub fn finish_profile(&mut self, together: bool) -> Result<()> {
        if self.runtime.is_profiling() {
            let notices = self.runtime.finish_profile(together, &self.kernel_table.true_names())?;
            notices.into_iter().for_each(console::notice);
        }
        Ok(())
    }

    /// The C spelling of a type string, at an address that lasts until `op_exit`.
    ///
    /// # Safety
    /// `given` is NULL or ends in NUL.
    pub unsafe fn type_name(&mut self, given: *const c_char) -> *const c_char {
        // SAFETY: the caller vouches for the string.
        let given = if given.is_null() { c"" } else { unsafe { CStr::from_ptr(given) } };
        if let Some(known) = self.type_names.get(given) {
            return known.as_ptr();
        }
        let spelling = CString::new(TypeName::parse(&given.to_string_lossy()).name).unwrap_or_default();
        self.type_names.entry(given.to_owned()).or_insert(spelling).as_ptr()
    }
}
