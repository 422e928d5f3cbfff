//! `op_profile.h`. Without `op_profile_start`, these calls do nothing.

use std::path::Path;

use super::core::timing::write_from_root;
use crate::abi::{Library, Text, if_running};
use crate::base::Result;
use crate::events::{Event, Section};
use crate::store::consistency;
use crate::sys::console;
use crate::sys::float::StandardMode;
use crate::upstream::kernel_table::KernelTable;
use crate::upstream::known_faults::KnownFaults;

fn emit(call: &str, event: Event<'_>) {
    if_running(call, |library| library.runtime.context.emit_in_sync(event));
}

/// Starts timing a tree of sections with this name. `OP_PROFILE_LEVEL` says how much is recorded.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_start(name: Text<'_>) {
    if_running("op_profile_start", |Library { runtime, .. }| {
        let name = name.to_str();
        runtime.context.emit_in_sync(Event::TreeBegan { name: &name, level: runtime.context.options.profile_level })
    });
}

/// Enters a section, within the one that is open.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_enter(name: Text<'_>) {
    emit("op_profile_enter", Event::SectionEntered(&name.to_str()));
}

/// Enters a section for a kernel, named `name/target/variant`.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_enter_kernel(name: Text<'_>, target: Text<'_>, variant: Text<'_>) {
    if_running("op_profile_enter_kernel", |Library { extensions, runtime, .. }| {
        let [name, target, variant] = [name, target, variant].map(Text::to_str);
        extensions.get::<KernelTable>().begin_profiled(&name);
        extensions.get::<KnownFaults>().announce(&target);
        runtime.context.emit_in_sync(Event::KernelEntered([&name, &target, &variant]))
    });
}

/// Leaves the open section, and enters another beside it.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_next(name: Text<'_>) {
    op_profile_exit();
    op_profile_enter(name);
}

/// Leaves the open section.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_exit() {
    emit("op_profile_exit", Event::SectionLeft);
}

/// Leaves all sections, and stops timing.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_end() {
    emit("op_profile_end", Event::TreeEnded);
}

/// Collective. Writes the root's `tree`, if there is one.
fn write_json(library: &Library, tree: Option<Section>, path: &Path) -> Result<()> {
    let is_timed = library.runtime.context.comm.sum(tree.is_some().into()) > 0;
    if is_timed { write_from_root(library, path, &tree.map(|tree| tree.json()).unwrap_or_default()) } else { Ok(()) }
}

/// Collective. Prints the tree, merged over the ranks, and writes it to `OP_PROFILE_JSON_OUTPUT` if that is set.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_output() {
    if_running("op_profile_output", |library| {
        let _mode = StandardMode::enter();
        consistency::check(&mut library.runtime.store, "op_profile_output")?;
        let context = &library.runtime.context;
        let tree = context.events.sections(&*context.comm);
        if let Some(tree) = &tree {
            console::print(&tree.table());
        }
        context.options.profile_json.as_ref().map_or(Ok(()), |path| write_json(library, tree, path))
    });
}

/// Collective. Writes the tree, merged over the ranks, as JSON.
#[unsafe(no_mangle)]
pub extern "C" fn op_profile_output_json(filename: Text<'_>) {
    if_running("op_profile_output_json", |library| {
        let _mode = StandardMode::enter();
        consistency::check(&mut library.runtime.store, "op_profile_output_json")?;
        let context = &library.runtime.context;
        write_json(library, context.events.sections(&*context.comm), filename.to_path()?)
    });
}
