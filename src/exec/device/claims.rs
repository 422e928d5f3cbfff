//! Running a loop that assigns through a map without colours.
//!
//! Faces that write their own parts of their cells' rows share rows, but no values. Which values they write follows from
//! a few inputs, such as each face's place in its cells. So one coloured launch has every store claim its value, and if no
//! two elements claim the same, later launches need no colours for as long as those inputs stay as they are.

use super::DeviceExecutor;
use super::source::Team;
use crate::base::{MapId, Result};
use crate::device::{Buffer, Memory};
use crate::mesh::{Mesh, layout};
use crate::pattern::Pattern;
use crate::store::{Store, Version};
use crate::task::{Arg, DeviceCode, Loop};

/// A loop keeps this many verdicts, as a multigrid cycle needs one for each level. One whose inputs change more often than
/// that keeps its colours.
const MOST_VERDICTS: usize = 16;

/// All that decides which values a call stores to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// Each map and slot.
    routes: Vec<Option<(MapId, usize)>>,
    /// Of the sets and those maps.
    version: Version,
    /// Of the dats that steer.
    revisions: Vec<u64>,
    /// The globals, constants and tables that steer.
    values: Vec<u8>,
}

/// Whether a loop's elements store to different values, for each steering that has been tried.
#[derive(Default)]
pub struct Verdicts(Vec<(Steering, bool)>);

impl Verdicts {
    /// `None` if a launch should find out.
    pub fn are_apart(&self, steering: &Steering) -> Option<bool> {
        let known = self.0.iter().find(|(tried, _)| tried == steering).map(|(_, are_apart)| *are_apart);
        known.or((self.0.len() == MOST_VERDICTS).then_some(false))
    }

    pub fn add(&mut self, steering: Steering, are_apart: bool) {
        self.0.push((steering, are_apart));
    }
}

/// The 32-bit words of `Claims` in `team.cuh`: two that are zero unless there is a clash, two for each argument that say
/// where its dat's start, and for each value of those dats the last element to claim it, counted from 1.
pub struct Claims(Box<dyn Buffer>);

impl Claims {
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Waits for the launches.
    pub fn are_apart(&self) -> Result<bool> {
        let mut clash = [0; size_of::<u32>()];
        self.0.read(0, &mut clash).map(|()| clash == [0; _])
    }
}

impl DeviceExecutor {
    pub(super) fn steering(&self, store: &Store, call: &Loop<'_>, code: &DeviceCode) -> Steering {
        let mesh = &store.mesh;
        let mut steering = Steering { version: store.version(&call.columns(mesh, |_| true)), ..Steering::default() };
        for (arg, parameter) in call.args.iter().zip(&code.facts.parameters) {
            steering.routes.push(arg.via().map(|via| (via.map, via.slot)));
            match arg {
                Arg::Dat(arg) if parameter.steers => {
                    steering.revisions.push(store.on_device().revision(mesh.holder(arg.dat)))
                }
                Arg::Global(global, _) if parameter.steers => {
                    let start = steering.values.len();
                    steering.values.resize(start + global.bytes.len(), 0);
                    global.load(&mut steering.values[start..]);
                }
                _ => {}
            }
        }
        for variable in code.facts.variables.iter().filter(|variable| variable.steers) {
            steering.values.extend(&code.constants[variable.bytes.clone()]);
            let tables = code.tables.iter().filter(|table| table.pointers.iter().any(|at| variable.bytes.contains(at)));
            tables.flat_map(|table| &table.contents).for_each(|block| steering.values.extend_from_slice(block));
        }
        steering
    }

    /// `None` if the device has no room for them.
    pub(super) fn new_claims(
        &self,
        mesh: &Mesh,
        call: &Loop<'_>,
        pattern: &Pattern,
        team: &Team,
    ) -> Result<Option<Claims>> {
        let mut header = vec![0u64; 1 + pattern.0.len()];
        let mut words = size_of_val(&header[..]) / size_of::<u32>();
        for position in team.claimed() {
            let (arg, Some(dat)) = (&pattern.0[position], call.args[position].dat()) else { continue };
            header[1 + position] = if arg.same_dat_as == position { words as u64 } else { header[1 + arg.same_dat_as] };
            if arg.same_dat_as == position {
                words += layout::extent(layout::padded(mesh.rows(mesh.holder(dat.dat)).count()), arg.dim);
            }
        }
        let Ok(buffer) = self.context.gpu().driver.allocate(words * size_of::<u32>(), Memory::Device) else {
            return Ok(None);
        };
        buffer.clear()?;
        buffer.write(0, bytemuck::cast_slice(&header))?;
        Ok(Some(Claims(buffer)))
    }
}
