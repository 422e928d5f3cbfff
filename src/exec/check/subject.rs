//! A loop as the checks see it: tables of rows, and the slots through which an element reaches them.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::finding::{Finding, Topic};
use super::value::ValueType;
use crate::base::{Access, Local, SetId};
use crate::mesh::Mesh;
use crate::mesh::layout::Rows;
use crate::schedule::Declared;
use crate::task::{Arg, Loop};

/// A dat's storage, or a global as a table of one row.
pub struct Table<'a> {
    pub values: Cow<'a, [u8]>,
    pub width: usize,
    pub set: Option<SetId>,
    /// Where the program has it.
    address: usize,
}

/// One pointer that the kernel gets. A vector argument has several.
pub struct Slot<'a> {
    /// The argument's.
    pub position: usize,
    pub table: usize,
    /// An info counts as scratch space: a kernel may read it to break a tie.
    pub access: Access,
    pub ty: ValueType,
    /// A map, and which of its entries.
    column: Option<(Rows<'a, Local>, usize)>,
    /// Its place in a snapshot of all that one element can change. Empty if nothing writes its table.
    pub place: Range<usize>,
}

pub struct Subject<'a> {
    pub mesh: &'a Mesh,
    pub call: &'a Loop<'a>,
    pub tables: Vec<Table<'a>>,
    pub slots: Vec<Slot<'a>>,
    /// The elements that run on this rank, in the declared order.
    pub elements: Vec<usize>,
    /// For the loop's set and the sets that it writes.
    declared: FxHashMap<SetId, Declared>,
}

impl<'a> Subject<'a> {
    /// `taken_bytes` has, for each argument, the size of a value as the kernel takes it, or 0 if that is not known.
    pub fn new(
        mesh: &'a Mesh,
        call: &'a Loop<'a>,
        taken_bytes: &[i32],
        count: usize,
        declared: FxHashMap<SetId, Declared>,
    ) -> Self {
        let elements = declared[&call.set].order().into_iter().map(Local::index).filter(|&it| it < count).collect();
        let mut subject = Self { mesh, call, tables: Vec::new(), slots: Vec::new(), elements, declared };
        for (position, &bytes) in taken_bytes.iter().enumerate() {
            subject.add_argument(position, bytes as usize);
        }
        let mut end = 0;
        for slot in 0..subject.slots.len() {
            let table = subject.slots[slot].table;
            let len =
                if subject.slots_of(table).any(|slot| slot.access.writes()) { subject.tables[table].width } else { 0 };
            subject.slots[slot].place = end..end + len;
            end += len;
        }
        subject
    }

    fn add_argument(&mut self, position: usize, taken_bytes: usize) {
        let mesh = self.mesh;
        let arg = &self.call.args[position];
        let (table, access, mut ty) = match arg {
            Arg::Dat(arg) => {
                let holder = mesh.holder(arg.dat);
                let shape = &mesh[arg.dat].shape;
                let values = mesh.rows(holder).values();
                let set = Some(mesh[holder].set);
                let table =
                    Table { values: values.into(), width: shape.row_bytes(), set, address: values.as_ptr().addr() };
                (table, arg.access, ValueType::of_dat(&shape.type_name, shape.value_bytes))
            }
            Arg::Global(global, _) | Arg::Info(global, _) => {
                let values = global.value().into();
                let width = global.bytes.len();
                let table = Table { values, width, set: None, address: global.bytes.as_ptr().addr() };
                let access = if let Arg::Global(_, access) = arg { *access } else { Access::Work };
                (table, access, ValueType::new(global.arithmetic.clone(), width / global.dim))
            }
            Arg::Index(_) | Arg::Inactive(_) => return,
        };
        if (1..ty.bytes).contains(&taken_bytes) {
            ty = ValueType::new(None, ty.bytes);
        }
        let is_same = |it: &Table<'_>| (it.address, it.width, it.set) == (table.address, table.width, table.set);
        let table = self.tables.iter().position(is_same).unwrap_or_else(|| {
            self.tables.push(table);
            self.tables.len() - 1
        });
        let slot = |column| Slot { position, table, access, ty: ty.clone(), column, place: 0..0 };
        match arg.via() {
            Some(via) => self.slots.extend(via.slots().map(|entry| slot(Some((mesh[via.map].local(), entry))))),
            None => self.slots.push(slot(None)),
        }
    }

    pub fn slots_of(&self, table: usize) -> impl Iterator<Item = &Slot<'a>> + Clone {
        self.slots.iter().filter(move |slot| slot.table == table)
    }

    pub fn snapshot_bytes(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.place.end)
    }

    pub fn is_global(&self, slot: &Slot<'_>) -> bool {
        self.tables[slot.table].set.is_none()
    }

    /// The row that an element reaches through a slot.
    pub fn row(&self, slot: &Slot<'_>, element: usize) -> usize {
        match slot.column {
            Some((map, entry)) => map.row(element)[entry].index(),
            None if self.is_global(slot) => 0,
            None => element,
        }
    }

    /// Whether what an element leaves in a row is kept. Halo rows get only some of their contributions here.
    pub fn is_kept(&self, table: usize, row: usize, element: usize) -> bool {
        let (set, row) = self.tables[table].set.map_or((self.call.set, element), |set| (set, row));
        row < self.mesh[set].sizes.owned
    }

    pub fn declared(&self, set: SetId, row: usize) -> u64 {
        self.declared[&set].number(row)
    }

    /// Such as `argument 2: dat "q"`, with this between the two.
    pub fn argument(&self, position: usize, joint: &str) -> String {
        match self.call.args[position].dat() {
            Some(arg) => format!("argument {position}{joint}dat {:?}", self.mesh[arg.dat].name),
            None if self.call.args[position].global().is_some() => format!("argument {position}{joint}a global"),
            None => format!("argument {position}"),
        }
    }

    /// A finding about an element, and one of its arguments if that is known.
    pub fn finding(&self, topic: Topic, element: usize, position: Option<usize>, what: impl Display) -> Finding {
        let index = self.declared(self.call.set, element);
        let set = &self.mesh[self.call.set].name;
        let argument = position.map(|position| self.argument(position, ": ") + ": ").unwrap_or_default();
        let text = format!("{argument}element {index} of set {set:?}: {what}");
        Finding { topic, precedence: (index, position.unwrap_or(0) as u64), text }
    }
}
