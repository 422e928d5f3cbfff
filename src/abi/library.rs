//! The process's state from `op_init` to `op_exit`, and the one lock through which every call reaches it.

use std::sync::Mutex;

use super::arguments::{Arguments, Decoder};
use super::boundary::{as_running_call, boundary, lock};
use super::extensions::Extensions;
use super::faults;
use super::types::op_dat;
use super::views::{Views, first_look, release_arrays};
use crate::base::{DatId, Error, Result, ensure};
use crate::runtime::Runtime;
use crate::store::{consistency, distribute};
use crate::sys::float::StandardMode;
use crate::sys::reentry::is_inside;

static LIBRARY: Mutex<Option<Box<Library>>> = Mutex::new(None);

/// The fields drop in this order.
pub struct Library {
    pub views: Views,
    pub arguments: Arguments,
    pub extensions: Extensions,
    pub runtime: Runtime,
}

// SAFETY: every pointer and `Rc` inside is reached only through the library's one lock.
unsafe impl Send for Library {}

impl Library {
    pub fn new(mut runtime: Runtime) -> Result<Self> {
        faults::on_awaited_look(give_way_to_look);
        Ok(Self {
            views: Views::new(&mut runtime.store)?,
            arguments: Arguments::default(),
            extensions: Extensions::default(),
            runtime,
        })
    }

    /// For the arguments of the loop `name`, which is empty if it is not known.
    pub fn decoder<'a>(&'a mut self, loop_name: &'a str) -> Decoder<'a> {
        Decoder { views: &mut self.views, arguments: &self.arguments, store: &mut self.runtime.store, loop_name }
    }

    /// Collective. Runs the tasks that wait, and shows C what they have changed.
    #[inline]
    pub fn run_waiting(&mut self) -> Result<()> {
        if self.runtime.queue.is_empty() {
            return Ok(());
        }
        self.runtime.flush()?;
        self.views.publish(&mut self.runtime.store)
    }

    /// Builds halos and renumbers, where either is due. Rows must not move under a task.
    #[inline]
    pub fn ensure_halos(&mut self) -> Result<()> {
        if distribute::is_ready_for_loops(&self.runtime.store) {
            return Ok(());
        }
        self.run_waiting()?;
        self.views.ensure_halos(&mut self.runtime.store)
    }

    /// Runs the body of the call `name`, and then shows C what it has changed, unless the program cannot be looking.
    #[inline]
    fn call<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.runtime.store.edits.shortened.is_empty() {
            self.views.sets.absorb_shortened(&mut self.runtime.store)?;
        }
        let result = body(self)?;
        if self.runtime.context.notices.has_tolerated() {
            self.runtime.context.notices.warn_of_tolerated(name);
        }
        if self.runtime.queue.is_empty() {
            self.views.publish(&mut self.runtime.store)?;
        }
        Ok(result)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        release_arrays(&mut self.views, &mut self.runtime.store);
    }
}

/// Runs a call that may come before `op_init` or after `op_exit`.
pub fn with_slot<T>(call: &str, body: impl FnOnce(&mut Option<Box<Library>>) -> Result<T>) -> T {
    boundary(call, || {
        ensure!(!is_inside(), "a kernel may not call this");
        let mut slot = lock(&LIBRARY);
        as_running_call(&call, || body(&mut slot))
    })
}

/// Runs a call that needs `op_init` first, once the loops that wait have run.
pub fn with_library<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    while_loops_wait(call, |library| {
        library.run_waiting()?;
        body(library)
    })
}

/// The same for a call that only makes an argument or a task, and so leaves them waiting.
pub fn while_loops_wait<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let library = slot.as_mut().ok_or_else(|| Error::new("called before op_init or after op_exit"))?;
        library.runtime.check_process()?;
        library.call(call, body)
    })
}

/// Runs a call that has nothing to do before `op_init` or after `op_exit`.
pub fn if_running<T: Default>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let Some(library) = slot else { return Ok(T::default()) };
        library.runtime.check_process()?;
        library.run_waiting()?;
        library.call(call, body)
    })
}

/// Runs a collective call, once all ranks are known to be in it, with the same declarations.
pub fn collectively<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_library(call, |library| {
        let _mode = StandardMode::enter();
        consistency::check(&mut library.runtime.store, call)?;
        body(library)
    })
}

/// The same for a call that goes through all sets, maps and dats, which must match one for one.
pub fn with_whole_mesh<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_library(call, |library| {
        let _mode = StandardMode::enter();
        let Library { views, runtime, .. } = library;
        views.absorb_everything(&mut runtime.store)?;
        consistency::check_whole_mesh(&mut runtime.store, call, Default::default())?;
        views.compare_edited_maps(&mut runtime.store)?;
        body(library)
    })
}

/// The same for a call to which all ranks must give the same dat.
pub fn with_shared_dat<T>(call: &str, dat: op_dat, body: impl FnOnce(&mut Library, DatId) -> Result<T>) -> T {
    with_library(call, |library| {
        let _mode = StandardMode::enter();
        let Library { views, runtime, .. } = library;
        let dat = views.named_dat(&mut runtime.store, dat)?;
        consistency::check_dat(&mut runtime.store, call, dat)?;
        views.compare_edited_maps(&mut runtime.store)?;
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

/// Works on the library as the program ends, if it is running in this process and no call is using it.
pub fn if_free<T>(work: impl FnOnce(&mut Library) -> T) -> Option<T> {
    let mut slot = LIBRARY.try_lock().ok()?;
    slot.as_mut().filter(|library| !library.runtime.is_forked()).map(|library| work(library))
}

/// The call that a thread makes, unawares, when it is about to look at rows in a hidden order.
fn give_way_to_look(is_in_a_call: bool) {
    const LOOK: &str = "reading dat->data or map->map";
    // The translator rules out kernels and signal handlers, in the files that it is given.
    boundary(LOOK, || {
        ensure!(
            !is_in_a_call,
            "that cannot be done during a call of the library, on a renumbered mesh; set LOP2_RENUMBER=0"
        );
        Ok(())
    });
    if_running(LOOK, |Library { views, runtime, .. }| first_look::show_declared_order(views, &mut runtime.store));
}
