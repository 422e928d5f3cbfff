//! Running a loop that assigns through a map without colours.
//!
//! Faces that write their own parts of their cells' rows share rows, but no values. Which values they write follows from
//! a few inputs, such as each face's place in its cells. So one coloured launch records the writer of every value, and
//! if none has two, later launches need no colours for as long as those inputs stay as they are.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::source::Team;
use crate::base::{MapId, Result};
use crate::device::{Buffer, Memory};
use crate::mesh::layout;
use crate::schedule::LoopStep;
use crate::store::{Store, Version};
use crate::task::{Arg, DeviceCode, Loop};

/// A loop keeps this many verdicts, as a multigrid cycle needs one for each level. One whose inputs change more often than
/// that keeps its colours.
const MOST_VERDICTS: usize = 16;

/// All that decides which values a call stores to.
#[derive(Default, PartialEq)]
struct Controls {
    /// Each map and slot.
    columns: Vec<Option<(MapId, usize)>>,
    /// Of the sets and those maps.
    version: Version,
    /// Of the dats that control stores.
    revisions: Vec<u64>,
    /// The globals, constants and tables that do.
    values: Vec<u8>,
}

impl Controls {
    fn of(store: &Store, call: &Loop<'_>, code: &DeviceCode) -> Self {
        let mesh = &store.mesh;
        let mut controls = Self { version: store.version_of_maps(call.maps()), ..Self::default() };
        for (arg, parameter) in call.args.iter().zip(&code.facts.parameters) {
            controls.columns.push(arg.via().map(|via| (via.map, via.slot)));
            match arg {
                _ if !parameter.controls_stores => {}
                Arg::Dat(arg) => controls.revisions.push(store.on_device().revision(mesh.holder(arg.dat))),
                Arg::Global(global, _) => controls.values.extend(global.bytes.iter().map(Cell::get)),
                _ => {}
            }
        }
        for variable in code.facts.variables.iter().filter(|variable| variable.controls_stores) {
            controls.values.extend(&code.constants[variable.bytes.clone()]);
            let tables = code.tables.iter().filter(|table| table.pointers.iter().any(|at| variable.bytes.contains(at)));
            for block in tables.flat_map(|table| &table.contents) {
                controls.values.extend_from_slice(block);
            }
        }
        controls
    }
}

/// Whether two of a loop's elements store to one value, for each set of controls that has been checked.
#[derive(Default)]
pub struct Verdicts(RefCell<Vec<(Controls, bool)>>);

/// The same for one call.
pub enum Verdict {
    Known {
        has_conflicts: bool,
    },
    /// Its launches will find out.
    Pending(ConflictCheck),
}

/// The verdict on a call by teams that may drop their colours. If it cannot be checked, it is taken to have conflicts.
pub fn verdict(
    verdicts: &Rc<Verdicts>,
    store: &Store,
    step: &LoopStep<'_>,
    code: &DeviceCode,
    team: &Team,
) -> Result<Verdict> {
    let controls = Controls::of(store, &step.call, code);
    let known = verdicts.0.borrow();
    if let Some(&(_, has_conflicts)) = known.iter().find(|(checked, _)| *checked == controls) {
        return Ok(Verdict::Known { has_conflicts });
    }
    if known.len() < MOST_VERDICTS
        && let Some(writers) = new_writers(store, step, team)?
    {
        return Ok(Verdict::Pending(ConflictCheck { writers, controls, verdicts: Rc::clone(verdicts) }));
    }
    Ok(Verdict::Known { has_conflicts: true })
}

pub struct ConflictCheck {
    /// The 32-bit words of `Writers` in `team.cuh`: two that are zero unless there is a conflict, two for each argument
    /// that say where its dat's start, and for each value of those dats the last element to write it, counted from 1.
    writers: Box<dyn Buffer>,
    controls: Controls,
    verdicts: Rc<Verdicts>,
}

impl ConflictCheck {
    pub fn address(&self) -> u64 {
        self.writers.address()
    }

    /// Waits for the launches, and keeps their verdict.
    pub fn conclude(self) -> Result<()> {
        let mut conflict = [0; size_of::<u32>()];
        self.writers.read(0, &mut conflict)?;
        self.verdicts.0.borrow_mut().push((self.controls, conflict != [0; _]));
        Ok(())
    }
}

/// `None` if the device has no memory for them.
fn new_writers(store: &Store, step: &LoopStep<'_>, team: &Team) -> Result<Option<Box<dyn Buffer>>> {
    let mesh = &store.mesh;
    let pattern = &step.analysis.pattern;
    let mut header = vec![0u64; 1 + pattern.0.len()];
    let mut words = size_of_val(&header[..]) / size_of::<u32>();
    for position in team.checked_arguments() {
        let Some(dat) = step.call.args[position].dat() else { continue };
        let arg = &pattern.0[position];
        if arg.same_dat_as == position {
            header[1 + position] = words as u64;
            words += layout::extent(layout::padded(mesh.rows(mesh.holder(dat.dat)).count()), arg.dim);
        } else {
            header[1 + position] = header[1 + arg.same_dat_as];
        }
    }
    let Ok(buffer) = store.context.gpu().driver.allocate(words * size_of::<u32>(), Memory::Device) else {
        return Ok(None);
    };
    buffer.clear()?;
    buffer.write(0, bytemuck::cast_slice(&header))?;
    Ok(Some(buffer))
}
