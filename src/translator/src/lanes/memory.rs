//! What pointers point to and variables hold, while a kernel is traced.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::{Op, Port, Table, Value};
use super::trace::{Flow, Stop, Tracer};
use crate::number::{Operator, Scalar};
use crate::tree::Kind;

/// An index that is not constant picks among at most this many variables.
const MAX_CANDIDATES: usize = 24;

/// What an expression yields, or a variable holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Number(Value),
    Null,
    Address(Address),
    /// One of two pointers, by lane.
    Either(Value, Rc<[Item; 2]>),
    /// A pointer that changes in a loop, or a value of no one type.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub object: usize,
    pub offset: i64,
    /// Further bytes, and a number that they are a multiple of.
    pub shift: Option<(Value, i64)>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub storage: Storage,
    pub bytes: usize,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Local,
    /// A row of a dat, or a lane's copy of a reduction.
    Row {
        arg: usize,
        slot: usize,
        scalar: Scalar,
    },
    Table(Table),
}

/// An object, and an offset in it.
pub type Cell = (usize, usize);
pub type Cells = BTreeMap<Cell, Item>;

/// Rows of `bool` are loaded and stored as bytes, while values of `bool` are masks.
pub fn stored_as(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::Unsigned(1) } else { scalar }
}

impl Tracer<'_> {
    pub fn allocate(&mut self, storage: Storage, bytes: usize, name: &str) -> Item {
        self.objects.push(Object { storage, bytes, name: name.into() });
        start_of(self.objects.len() - 1)
    }

    /// What a cell holds in `cells`, unless it was never set.
    pub fn content(&mut self, cell: Cell, current: Option<&Item>) -> Option<Item> {
        current.cloned().or_else(|| {
            let Storage::Row { arg, slot, scalar } = self.objects[cell.0].storage else { return None };
            let port = Port { arg, slot, component: cell.1 / scalar.bytes() };
            let input = self.code.add(Op::Input(port), stored_as(scalar));
            Some(Item::Number(self.code.convert(input, scalar)))
        })
    }

    /// `a` in the lanes of `test`, and `b` in the others.
    pub fn merge(&mut self, test: Value, a: Item, b: Item) -> Item {
        match (a, b) {
            (a, b) if a == b => a,
            (Item::Number(a), Item::Number(b)) if self.code.scalar(a) == self.code.scalar(b) => {
                Item::Number(self.code.select(test, a, b))
            }
            (Item::Number(_) | Item::Lost, _) | (_, Item::Number(_) | Item::Lost) => Item::Lost,
            (a, b) if depth(&a).max(depth(&b)) >= MAX_CANDIDATES / 2 => Item::Lost,
            (a, b) => Item::Either(test, [a, b].into()),
        }
    }

    /// The cells of `a` in the lanes of `test`, and the current ones in the others.
    pub fn merge_cells(&mut self, test: Value, a: &Cells) {
        let b = std::mem::take(&mut self.path.cells);
        let only_in_b = b.keys().filter(|cell| !a.contains_key(cell));
        for &cell in a.keys().chain(only_in_b) {
            let merged = match (self.content(cell, a.get(&cell)), self.content(cell, b.get(&cell))) {
                (Some(a), Some(b)) => Some(self.merge(test, a, b)),
                (a, b) => a.or(b),
            };
            self.path.cells.extend(merged.map(|item| (cell, item)));
        }
    }

    pub fn offset(&mut self, base: Item, index: Value, bytes: i64) -> Item {
        match base {
            Item::Either(test, sides) => {
                Item::Either(test, sides.as_ref().clone().map(|it| self.offset(it, index, bytes)).into())
            }
            Item::Address(address) => Item::Address(match self.code.constant(index) {
                Some(index) => Address {
                    offset: address.offset.wrapping_add((index.as_integer() as i64).wrapping_mul(bytes)),
                    ..address
                },
                None => {
                    let (index, factor) =
                        (self.code.convert(index, Scalar::INT), self.code.integer(Scalar::INT, bytes));
                    let more = self.code.binary(Operator::Multiply, index, factor);
                    let shift = address.shift.map_or((more, bytes.abs()), |(shift, step)| {
                        (self.code.binary(Operator::Add, shift, more), common_divisor(step, bytes.abs()))
                    });
                    Address { shift: Some(shift), ..address }
                }
            }),
            other => other,
        }
    }

    pub fn compare_pointers(&mut self, operator: Operator, a: &Item, b: &Item) -> Flow<Value> {
        let is_local = |address: &Address| self.objects[address.object].storage == Storage::Local;
        let [a, b] = match (a, b) {
            (Item::Either(test, sides), _) => {
                let [then, otherwise] = [0, 1].map(|side| self.compare_pointers(operator, &sides[side], b));
                return Ok(self.code.select(*test, then?, otherwise?));
            }
            (_, Item::Either(test, sides)) => {
                let [then, otherwise] = [0, 1].map(|side| self.compare_pointers(operator, a, &sides[side]));
                return Ok(self.code.select(*test, then?, otherwise?));
            }
            (Item::Address(a), Item::Address(b)) if a.object == b.object => [a, b].map(|it| self.total_offset(it)),
            // Two arguments may be one row, which shows only at run time.
            (Item::Address(a), Item::Address(b)) if !is_local(a) && !is_local(b) => {
                return Err(Stop::failed("it compares the addresses of its arguments"));
            }
            (Item::Address(_), Item::Address(_)) => [0, 1].map(|rank| self.code.integer(Scalar::INT, rank)),
            (Item::Null | Item::Address(_), Item::Null | Item::Address(_)) => {
                [a, b].map(|pointer| self.code.integer(Scalar::INT, (*pointer != Item::Null).into()))
            }
            _ => return Err(Stop::lost_pointer()),
        };
        Ok(self.code.binary(operator, a, b))
    }

    fn total_offset(&mut self, address: &Address) -> Value {
        let offset = self.code.integer(Scalar::INT, address.offset);
        address.shift.map_or(offset, |(shift, _)| self.code.binary(Operator::Add, shift, offset))
    }

    /// Runs `access` for each address that a pointer may be. No correct kernel goes through a null pointer.
    fn through(&mut self, pointer: &Item, access: &mut dyn FnMut(&mut Self, Address) -> Flow<Item>) -> Flow<Item> {
        match pointer {
            Item::Address(address) => access(self, *address),
            Item::Either(_, sides) if sides[1] == Item::Null => self.through(&sides[0], access),
            Item::Either(_, sides) if sides[0] == Item::Null => self.through(&sides[1], access),
            Item::Either(test, sides) => {
                self.branch(*test, |tracer, side| tracer.through(&sides[usize::from(!side)], access))
            }
            Item::Null => Err(self.detour("it goes through a null pointer")),
            Item::Number(_) | Item::Lost => Err(Stop::lost_pointer()),
        }
    }

    pub fn load(&mut self, pointer: &Item, kind: Kind) -> Flow<Item> {
        self.through(pointer, &mut |tracer, address| {
            if let (Storage::Table(table), Kind::Number(scalar)) = (tracer.objects[address.object].storage, kind) {
                return tracer.read(table, address, scalar).map(Item::Number);
            }
            let mut loaded = None;
            for (cell, is_hit) in tracer.candidates(address, kind)? {
                let item = tracer.cell(cell, kind)?;
                loaded = Some(loaded.map_or(item.clone(), |others| tracer.merge(is_hit, item, others)));
            }
            Ok(loaded.unwrap_or(Item::Lost))
        })
    }

    pub fn store(&mut self, pointer: &Item, item: &Item) -> Flow<()> {
        let kind = if let Item::Number(value) = item { Kind::Number(self.code.scalar(*value)) } else { Kind::Pointer };
        let stored = self.through(pointer, &mut |tracer, address| {
            let Object { storage, name, .. } = &tracer.objects[address.object];
            if let Storage::Table(_) = storage {
                return Err(Stop::failed(format!("it writes `{name}`, which the loop only reads")));
            }
            if let (Item::Number(value), false) = (item, name.is_empty()) {
                tracer.code.nodes[*value].name.get_or_insert_with(|| name.clone());
            }
            for (cell, is_hit) in tracer.candidates(address, kind)? {
                let mut new = item.clone();
                if address.shift.is_some() {
                    let old = tracer.cell(cell, kind)?;
                    new = tracer.merge(is_hit, new, old);
                }
                tracer.path.cells.insert(cell, new);
            }
            Ok(Item::Null)
        });
        stored.map(drop)
    }

    /// A variable that was never set reads as zero.
    fn cell(&mut self, cell: Cell, kind: Kind) -> Flow<Item> {
        let current = self.path.cells.get(&cell).cloned();
        match (self.content(cell, current.as_ref()), kind) {
            (None, Kind::Number(scalar)) => Ok(Item::Number(self.code.integer(scalar, 0))),
            (None, Kind::Pointer) => Ok(Item::Null),
            (Some(Item::Number(value)), _) if kind == Kind::Number(self.code.scalar(value)) => Ok(Item::Number(value)),
            (Some(Item::Number(_)), _) | (Some(_), Kind::Number(_)) => {
                Err(Stop::failed(format!("it reads `{}` as another type", self.objects[cell.0].name)))
            }
            (Some(pointer), Kind::Pointer) => Ok(pointer),
        }
    }

    /// The cells that an address may mean, each with the lanes in which it does.
    fn candidates(&mut self, address: Address, kind: Kind) -> Flow<Vec<(Cell, Value)>> {
        let Object { bytes, storage, name } = self.objects[address.object].clone();
        let size = if let Kind::Number(scalar) = kind { scalar.bytes() } else { size_of::<usize>() };
        let fits = |offset: &i64| usize::try_from(*offset).is_ok_and(|offset| offset + size <= bytes);
        let offsets: Vec<i64> = match address.shift {
            _ if matches!(storage, Storage::Table(_)) => return Err(Stop::failed(format!("`{name}` holds pointers"))),
            None => Some(address.offset).filter(fits).into_iter().collect(),
            Some((_, step)) => (address.offset.rem_euclid(step)..).step_by(step as usize).take_while(fits).collect(),
        };
        if offsets.len() > MAX_CANDIDATES {
            return Err(Stop::failed(format!("it indexes `{name}` by a value that is known only at run time")));
        }
        let Some(last) = offsets.last() else { return Err(self.overrun(&name)) };
        self.note_extent(storage, *last as usize + size);
        let total = self.total_offset(&address);
        let with_lanes = |offset: i64| {
            let number = self.code.integer(Scalar::INT, offset);
            ((address.object, offset as usize), self.code.binary(Operator::Equal, total, number))
        };
        Ok(offsets.into_iter().map(with_lanes).collect())
    }

    fn note_extent(&mut self, storage: Storage, bytes: usize) {
        if let Storage::Row { arg, .. } | Storage::Table(Table::Arg(arg)) = storage {
            self.extents[arg] = self.extents[arg].max(bytes);
        }
    }

    fn read(&mut self, table: Table, address: Address, scalar: Scalar) -> Flow<Value> {
        let Object { bytes, storage, name } = self.objects[address.object].clone();
        if address.shift.is_some() {
            // Lanes that are not running read the table's first number.
            let (mask, offset, zero) = (self.mask(), self.total_offset(&address), self.code.integer(Scalar::INT, 0));
            let offset = self.code.select(mask, offset, zero);
            let found = self.code.add(Op::Lookup(table, offset), stored_as(scalar));
            return Ok(self.code.convert(found, scalar));
        }
        let offset = usize::try_from(address.offset).ok().filter(|offset| offset + scalar.bytes() <= bytes);
        let offset = offset.ok_or_else(|| self.overrun(&name))?;
        self.note_extent(storage, offset + scalar.bytes());
        Ok(match self.constants.get(&(address.object, offset)) {
            Some(number) if number.scalar == scalar => self.code.number(*number),
            _ => self.code.add(Op::Read(table, offset), scalar),
        })
    }
}

pub fn start_of(object: usize) -> Item {
    Item::Address(Address { object, offset: 0, shift: None })
}

fn depth(item: &Item) -> usize {
    if let Item::Either(_, sides) = item { 1 + depth(&sides[0]).max(depth(&sides[1])) } else { 0 }
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
