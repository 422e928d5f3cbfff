//! The device's copies of the colours of loops that do without atomics.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{Pod, cast_slice};

use super::source::Schedule;
use crate::base::{Result, SetId};
use crate::device::{Buffer, Device};
use crate::events::ActivityKind;
use crate::pattern::{Column, Conflicts, Reach};
use crate::schedule::{DevicePlan, LoopStep, Wave, colour_elements, colour_tiles};
use crate::store::{Cache, Store};

/// One section's elements or tiles by colour, and its launches.
pub struct Colouring {
    pub order: Box<dyn Buffer>,
    pub waves: Vec<Wave>,
}

fn upload<Item: Pod>(device: &dyn Device, sections: [DevicePlan<Item>; 3]) -> Result<Vec<Colouring>> {
    let upload =
        |DevicePlan::<Item> { order, waves }| Ok(Colouring { order: device.upload(cast_slice(&order))?, waves });
    sections.into_iter().map(upload).collect()
}

pub struct LoopColours {
    pub sections: Vec<Colouring>,
    has_repeats: OnceCell<bool>,
}

/// Dats are left out, so that loops on different dats share their colours.
type Key = (SetId, Reach, Rc<[Column]>, Schedule);

#[derive(Default)]
pub struct Colourings(Cache<Key, Rc<LoopColours>>);

impl Colourings {
    pub fn get(&mut self, store: &Store, step: &LoopStep<'_>, schedule: Schedule) -> Result<Rc<LoopColours>> {
        let LoopStep { call, analysis, .. } = step;
        let columns = &analysis.contested_columns;
        let key = (call.set, analysis.reach, Rc::clone(columns), schedule);
        self.0.get_or_make(store.version(&**columns), key, |_| {
            let start = Instant::now();
            let device = &*store.context.gpu().driver;
            let sections = match schedule {
                Schedule::BlockColours => upload(device, colour_tiles(&store.mesh, call, analysis))?,
                _ => upload(device, colour_elements(&store.mesh, call, analysis))?,
            };
            store.context.events.activity(ActivityKind::Plan, call.name, start);
            Ok(Rc::new(LoopColours { sections, has_repeats: OnceCell::new() }))
        })
    }

    /// Whether any element of a loop that needs colours gets one contested row twice.
    pub fn has_repeats(&mut self, store: &Store, step: &LoopStep<'_>) -> Result<bool> {
        let LoopStep { call, analysis, .. } = step;
        let colours = self.get(store, step, Schedule::ElementColours)?;
        let elements = 0..call.elements(&store.mesh);
        let find = || Conflicts::new(&store.mesh, &analysis.contested_columns).has_repeats(elements);
        Ok(*colours.has_repeats.get_or_init(find))
    }
}
