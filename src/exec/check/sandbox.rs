//! Calls the kernel for one element at a time, on fenced copies of its rows.

use std::borrow::Cow;
use std::cell::Cell;

use super::subject::{Slot, Subject};
use crate::base::{Access, Error, Result, ensure};
use crate::exec::bind::bind;
use crate::mesh::layout;
use crate::sys::dry_run::{Label, Watchdog};
use crate::sys::fences::{Fences, Landing, Side};
use crate::task::Callee;
use lop2_loop_abi::Binding;

/// The arguments that have been poisoned for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poisoned {
    Nothing,
    All,
    Only(usize),
}

/// What a call is for.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub element: usize,
    pub side: Side,
    pub poisoned: Poisoned,
}

impl Probe {
    fn label(self) -> Label {
        let poisoned = match self.poisoned {
            Poisoned::Nothing => 0,
            Poisoned::All => 1,
            Poisoned::Only(position) => position + 2,
        };
        [self.element, usize::from(self.side == Side::Back), poisoned]
    }

    pub fn from_label([element, is_back, poisoned]: Label) -> Self {
        let poisoned = match poisoned {
            0 => Poisoned::Nothing,
            1 => Poisoned::All,
            _ => Poisoned::Only(poisoned - 2),
        };
        Self { element, side: if is_back == 1 { Side::Back } else { Side::Front }, poisoned }
    }
}

/// A row that the element reaches, through one slot or several.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    /// The first of those, whose fences and place it has.
    pub slot: &'a Slot<'a>,
    number: usize,
    pub row: usize,
    /// Of all those slots together.
    pub access: Access,
    /// The first argument that writes it, else the first that reads it.
    pub position: usize,
}

pub struct Sandbox<'a> {
    pub subject: &'a Subject<'a>,
    body: &'a Callee,
    fences: Fences,
    bindings: Vec<Binding>,
    /// The bindings' map: for each slot, the offset of its row in the fences.
    offsets: Box<[Cell<i32>]>,
    /// The tables, as the elements so far have left them.
    pub tables: Vec<Cow<'a, [u8]>>,
    pub element: usize,
    pub spots: Vec<Spot<'a>>,
    /// For each slot, the one whose fences it uses.
    spot_of_slot: Vec<usize>,
    /// A snapshot of the rows that the element can change.
    pub before: Vec<u8>,
}

impl<'a> Sandbox<'a> {
    pub fn new(subject: &'a Subject<'a>, body: &'a Callee) -> Result<Self> {
        let fences = Fences::new(subject.slots.iter().map(|slot| subject.tables[slot.table].width));
        let mut fences = fences.map_err(|cause| Error::new(format!("no memory for fenced rows: {cause}")))?;
        ensure!(i32::try_from(fences.addresses().len()).is_ok(), "an element's rows are too many or too long to fence");
        let offsets: Box<[Cell<i32>]> = subject.slots.iter().map(|_| Cell::new(0)).collect();
        let mut bindings: Vec<Binding> = bind(subject.mesh, subject.call).collect();
        let data = fences.addresses().start;
        // Backwards, so that a vector argument ends up with its first slot.
        for (number, slot) in subject.slots.iter().enumerate().rev() {
            let binding = &mut bindings[slot.position];
            let map = offsets[number..].as_ptr().expose_provenance();
            *binding = Binding { data, row_bytes: 1, map, map_dim: 0, ..*binding };
            if subject.is_global(slot) {
                fences.store_on_both_sides(number, &subject.tables[slot.table].values);
            }
        }

        let before = vec![0; subject.snapshot_bytes()];
        let mut sandbox = Self {
            subject,
            body,
            fences,
            bindings,
            offsets,
            tables: Vec::new(),
            element: 0,
            spots: Vec::new(),
            spot_of_slot: Vec::new(),
            before,
        };
        sandbox.rewind();
        Ok(sandbox)
    }

    /// Goes back to before the loop, and returns what the tables had become.
    pub fn rewind(&mut self) -> Vec<Cow<'a, [u8]>> {
        std::mem::replace(&mut self.tables, self.subject.tables.iter().map(|table| Cow::from(&*table.values)).collect())
    }

    /// What a spot holds before the element runs.
    pub fn row(&self, spot: &Spot<'_>) -> &[u8] {
        &self.tables[spot.slot.table][self.place(spot)]
    }

    fn place(&self, spot: &Spot<'_>) -> std::ops::Range<usize> {
        layout::span(spot.row..spot.row + 1, self.subject.tables[spot.slot.table].width)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Spot<'a>> + Clone {
        self.spots.iter().filter(|spot| spot.access.writes())
    }

    pub fn enter(&mut self, element: usize) {
        self.element = element;
        self.find_spots();
        for spot in &self.spots {
            let values = &self.tables[spot.slot.table][self.place(spot)];
            if spot.access.writes() {
                self.before[spot.slot.place.clone()].copy_from_slice(values);
            } else if !self.subject.is_global(spot.slot) {
                self.fences.store_on_both_sides(spot.number, values);
            }
        }
    }

    fn find_spots(&mut self) {
        self.spots.clear();
        self.spot_of_slot.clear();
        for (number, slot) in self.subject.slots.iter().enumerate() {
            let Slot { table, access, position, .. } = *slot;
            let row = self.subject.row(slot, self.element);
            let Some(spot) = self.spots.iter_mut().find(|spot| spot.row == row && spot.slot.table == table) else {
                self.spots.push(Spot { slot, number, row, access, position });
                self.spot_of_slot.push(number);
                continue;
            };
            if spot.access != access {
                spot.position = if spot.access.writes() { spot.position } else { position };
                spot.access = Access::ReadWrite;
            }
            self.spot_of_slot.push(spot.number);
        }
    }

    /// Calls the kernel with the outputs of the snapshot `start`, and takes a snapshot of them into `end`.
    pub fn call(&mut self, watchdog: &Watchdog, side: Side, poisoned: Poisoned, start: &[u8], end: &mut [u8]) {
        for ((slot, &spot), offset) in self.subject.slots.iter().zip(&self.spot_of_slot).zip(&self.offsets) {
            offset.set(self.fences.offset(spot, side, slot.access.writes()) as i32);
        }
        let outputs = self.spots.iter().filter(|spot| spot.access.writes());
        let element = self.element;
        for spot in outputs.clone() {
            self.fences.store(spot.number, side, &start[spot.slot.place.clone()]);
        }
        watchdog.watch(Probe { element, side, poisoned }.label(), || {
            self.body.run(None, &self.bindings, element..element + 1)
        });
        for spot in outputs {
            self.fences.load(spot.number, side, &mut end[spot.slot.place.clone()]);
        }
    }

    /// Calls the kernel with the element's own values.
    pub fn call_as_is(&mut self, watchdog: &Watchdog, side: Side, end: &mut [u8]) {
        let before = std::mem::take(&mut self.before);
        self.call(watchdog, side, Poisoned::Nothing, &before, end);
        self.before = before;
    }

    /// Keeps what the element did, for those that follow.
    pub fn commit(&mut self, after: &[u8]) {
        for spot in self.spots.iter().filter(|spot| spot.access.writes()) {
            let place = self.place(spot);
            self.tables[spot.slot.table].to_mut()[place].copy_from_slice(&after[spot.slot.place.clone()]);
        }
    }

    /// The slot that a faulty access went through, and how far from the start of its row it was.
    pub fn trace(&mut self, probe: Probe, address: usize) -> Option<(&'a Slot<'a>, isize)> {
        let Landing { row, writable, offset } = self.fences.landing(address, probe.side)?;
        self.element = probe.element;
        self.find_spots();
        let mut slots = self.subject.slots.iter().zip(&self.spot_of_slot);
        Some((slots.find(|(slot, spot)| **spot == row && slot.access.writes() == writable)?.0, offset))
    }
}
