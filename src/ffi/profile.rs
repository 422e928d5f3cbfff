//! `op_profile.h`. Without `op_profile_start`, these calls do nothing.

use std::ffi::c_char;

use super::core::timing::write_from_root;
use crate::abi::convert::{path, text};
use crate::abi::library::{Library, if_running};
use crate::base::Result;
use crate::store::consistency;
use crate::sys::console;
use crate::sys::float::StandardMode;
use crate::upstream::kernel_table::KernelTable;
use crate::upstream::known_faults::KnownFaults;

/// Starts timing a tree of sections with this name. `OP_PROFILE_LEVEL` says how much is recorded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_profile_start(name: *const c_char) {
    if_running("op_profile_start", |library| {
        let context = &library.runtime.context;
        context.synchronize()?;
        // SAFETY: the program passes a string.
        let name = unsafe { text(name) };
        context.events.sections.borrow_mut().start(&name, context.options.profile_level);
        Ok(())
    });
}

/// Enters a section, within the one that is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_profile_enter(name: *const c_char) {
    if_running("op_profile_enter", |Library { runtime, .. }| {
        if runtime.context.events.sections.borrow_mut().times_sections() {
            runtime.context.synchronize()?;
        }
        // SAFETY: the program passes a string.
        runtime.context.events.sections.borrow_mut().enter(&unsafe { text(name) });
        Ok(())
    });
}

/// Enters a section for a kernel, named `name/target/variant`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_profile_enter_kernel(name: *const c_char, target: *const c_char, variant: *const c_char) {
    if_running("op_profile_enter_kernel", |Library { extensions, runtime, .. }| {
        // SAFETY: the program passes strings.
        let [name, target, variant] = [name, target, variant].map(|string| unsafe { text(string) });
        extensions.get::<KernelTable>().begin_profiled(&name);
        extensions.get::<KnownFaults>().announce(&target);
        runtime.context.enter_kernel_section(&name, &target, &variant)
    });
}

/// Leaves the open section, and enters another beside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_profile_next(name: *const c_char) {
    op_profile_exit();
    // SAFETY: the program passes a string.
    unsafe { op_profile_enter(name) };
}

/// Leaves the open section.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_exit() {
    if_running("op_profile_exit", |library| library.runtime.context.leave_section());
}

/// Leaves all sections, and stops timing.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_end() {
    if_running("op_profile_end", |Library { runtime, .. }| {
        runtime.context.synchronize().map(|()| runtime.context.events.sections.borrow_mut().end())
    });
}

fn write_json(library: &Library, path: &std::path::Path) -> Result<()> {
    let json = library.runtime.context.events.sections.borrow_mut().json(library.runtime.store.comm());
    let timed = library.runtime.store.comm().sum(json.is_some().into()) > 0;
    if timed { write_from_root(library, path, &json.unwrap_or_default()) } else { Ok(()) }
}

/// Collective. Prints the tree, merged over the ranks, and writes it to `OP_PROFILE_JSON_OUTPUT` if that is set.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_output() {
    let _mode = StandardMode::enter();
    if_running("op_profile_output", |library| {
        consistency::check(&mut library.runtime.store, "op_profile_output")?;
        library
            .runtime
            .context
            .events
            .sections
            .borrow_mut()
            .table(library.runtime.store.comm())
            .inspect(|table| console::print(table));
        library.runtime.context.options.profile_json.as_ref().map_or(Ok(()), |path| write_json(library, path))
    });
}

/// Collective. Writes the tree, merged over the ranks, as JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_profile_output_json(filename: *const c_char) {
    let _mode = StandardMode::enter();
    if_running("op_profile_output_json", |library| {
        consistency::check(&mut library.runtime.store, "op_profile_output_json")?;
        // SAFETY: the program passes a string.
        write_json(library, unsafe { path(filename) }?)
    });
}
