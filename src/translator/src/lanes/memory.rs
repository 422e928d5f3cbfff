//! Tracing loads and stores.
//!
//! Each number of an object is a variable of its own, a cell, as long as its indices allow. If not, the object is an
//! array in memory.

use super::arrays::{Array, Home};
use super::code::{ADDRESS, Access, Op, Port, Table, Value};
use super::objects::{self, Address, Cell, Cells, Item, Nature, Object, Storage, Target};
use super::trace::Tracer;
use crate::number::{Operator, Scalar};
use crate::tree::{Flow, Kind, Stop};

/// An index that is not constant picks among at most this many cells.
const MAX_CANDIDATES: usize = 24;
/// Beyond this many, a gather is faster.
const GATHER_CANDIDATES: usize = 8;
/// Beyond this many, so is the load of a vector that an index which all lanes share picks.
const SHARED_CANDIDATES: usize = 4;

impl Tracer<'_> {
    pub fn allocate(&mut self, object: Object) -> Item {
        self.objects.push(object);
        objects::start_of(self.objects.len() - 1)
    }

    /// What a cell holds in `cells`, unless it was never set.
    pub fn content(&mut self, cell: Cell, current: Option<&Item>) -> Option<Item> {
        current.cloned().or_else(|| {
            let Storage::Row { arg, slot, scalar } = self.objects[cell.0].storage else { return None };
            let port = Port { arg, slot, component: cell.1 / scalar.bytes() };
            let input = self.code.add(Op::Input(port), scalar.stored_as());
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
            (a, b) => self.merge_pointers(test, a, b),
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

    pub fn load(&mut self, pointer: &Item, kind: Kind) -> Flow<Item> {
        let merged = self.among_tables(pointer);
        self.through(merged.as_ref().unwrap_or(pointer), &mut |tracer, address| {
            let object = match address.target {
                Target::Behind(start) => return Ok(tracer.look_up(Table::Behind(start), address, kind)),
                Target::Object(object) => object,
            };
            if let Storage::Table(table) = tracer.objects[object].storage {
                return tracer.read(object, table, address, kind);
            }
            if let Some(array) = tracer.array(object, address, kind)? {
                return Ok(Item::Number(tracer.load_from(array, address)));
            }
            let mut loaded = None;
            for (cell, is_hit) in tracer.candidates(object, address, kind)? {
                let item = tracer.cell(cell, kind)?;
                loaded = Some(loaded.map_or(item.clone(), |others| tracer.merge(is_hit, item, others)));
            }
            Ok(loaded.unwrap_or(Item::Lost))
        })
    }

    pub fn store(&mut self, pointer: &Item, item: &Item) -> Flow<()> {
        let kind = if let Item::Number(value) = item { Kind::Number(self.code.scalar(*value)) } else { Kind::Pointer };
        let stored = self.through(pointer, &mut |tracer, address| {
            let Target::Object(object) = address.target else { return Err(Stop::failed("it writes to a table")) };
            let Object { storage, name, .. } = &tracer.objects[object];
            if let Storage::Table(_) = storage {
                return Err(Stop::failed(format!("it writes `{name}`, which the loop only reads")));
            }
            if let Item::Number(value) = item
                && !name.is_empty()
            {
                tracer.code.nodes[*value].name.get_or_insert_with(|| name.clone());
            }
            if let (Some(array), Item::Number(value)) = (tracer.array(object, address, kind)?, item) {
                tracer.store_to(array, address, *value);
                return Ok(Item::Null);
            }
            for (cell, is_hit) in tracer.candidates(object, address, kind)? {
                let mut new = item.clone();
                if !address.terms.is_empty() {
                    let old = tracer.cell(cell, kind)?;
                    new = tracer.merge(is_hit, new, old);
                }
                tracer.path.cells.insert(cell, new);
            }
            Ok(Item::Null)
        });
        stored.map(drop)
    }

    /// The array that an object is, if it is one or this access makes it one. A change of mind calls for a new trace.
    fn array(&mut self, object: usize, address: &Address, kind: Kind) -> Flow<Option<usize>> {
        let origin = self.objects[object].origin.filter(|origin| !self.choices.in_cells.contains(origin));
        let Some(origin) = origin else { return Ok(None) };
        if !self.choices.in_memory.contains(&origin) && self.suits_cells(object, address, kind) {
            return Ok(None);
        }
        self.choices.in_memory.insert(origin);
        let Object { storage, bytes, name, nature, .. } = &self.objects[object];
        let (home, scalar) = match (*storage, kind) {
            (Storage::Row { arg, slot, scalar }, _) => (Home::Row { arg, slot }, scalar),
            (_, Kind::Number(scalar)) => (Home::Local { origin, bytes: *bytes }, scalar),
            (_, Kind::Pointer) => {
                self.choices.in_cells.insert(origin);
                return Ok(None);
            }
        };
        let array = self.arrays.iter().position(|array| array.home == home).unwrap_or_else(|| {
            self.arrays.push(Array { name: name.clone(), home, scalar, nature: *nature, is_buffered: true });
            self.arrays.len() - 1
        });
        match home {
            _ if kind == Kind::Number(self.arrays[array].scalar) => Ok(Some(array)),
            Home::Row { .. } => Err(Stop::failed(format!("it uses `{name}` as another type"))),
            Home::Local { .. } => {
                self.choices.in_cells.insert(origin);
                Ok(None)
            }
        }
    }

    fn suits_cells(&self, object: usize, address: &Address, kind: Kind) -> bool {
        let Object { bytes, has_known_size, nature, .. } = self.objects[object];
        let count = address.offsets(bytes, scalar_of(kind).bytes()).take(MAX_CANDIDATES).count();
        if address.terms.is_empty() {
            return has_known_size || count == 1;
        }
        let is_shared = address.terms.iter().all(|(index, _)| !self.code.is_varying(*index));
        // A choice among several reductions would make each depend on the others.
        let can_choose = has_known_size && matches!(nature, Nature::Plain | Nature::Fixed);
        can_choose && count <= if is_shared { SHARED_CANDIDATES } else { GATHER_CANDIDATES }
    }

    fn access(&mut self, address: &Address) -> Access {
        Access { place: self.place(address), mask: self.mask() }
    }

    fn load_from(&mut self, array: usize, address: &Address) -> Value {
        let access = self.access(address);
        let scalar = self.arrays[array].scalar;
        let loaded = match self.loaded.get(&(array, access.place)) {
            Some(&(value, lanes)) if self.code.implies(access.mask, lanes) => value,
            _ => {
                let value = self.code.push(Op::Load(array, access), scalar.stored_as());
                self.loaded.insert((array, access.place), (value, access.mask));
                value
            }
        };
        self.code.convert(loaded, scalar)
    }

    /// Two arguments may be one row, so nothing that was loaded before is reused.
    fn store_to(&mut self, array: usize, address: &Address, value: Value) {
        let access = self.access(address);
        let scalar = self.arrays[array].scalar.stored_as();
        let value = self.code.convert(value, scalar);
        self.code.push(Op::Store(array, access, value), scalar);
        self.forget_what_may_change();
        if !self.arrays[array].is_sum() {
            self.loaded.insert((array, access.place), (value, access.mask));
        }
    }

    pub fn forget_what_may_change(&mut self) {
        self.loaded.retain(|(array, _), _| self.arrays[*array].is_fixed());
    }

    /// For when the nodes from `first` on may not have run, or are gone.
    pub fn forget_loads_since(&mut self, first: Value) {
        self.loaded.retain(|_, (value, lanes)| *value < first && *lanes < first);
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
    fn candidates(&mut self, object: usize, address: &Address, kind: Kind) -> Flow<Vec<(Cell, Value)>> {
        let Object { bytes, storage, name, .. } = self.objects[object].clone();
        let size = scalar_of(kind).bytes();
        let offsets: Vec<usize> = address.offsets(bytes, size).take(MAX_CANDIDATES + 1).collect();
        if offsets.len() > MAX_CANDIDATES {
            return Err(Stop::failed(format!(
                "it indexes `{name}`, a long array of pointers or of mixed types, by a value that is known only at run time"
            )));
        }
        let Some(last) = offsets.last() else { return Err(self.overrun(&name)) };
        self.note_extent(storage, last + size);
        let total = self.distance(address, Scalar::INT);
        let with_lanes = |offset: usize| {
            let number = self.code.integer(Scalar::INT, offset as i64);
            ((object, offset), self.code.binary(Operator::Equal, total, number))
        };
        Ok(offsets.into_iter().map(with_lanes).collect())
    }

    fn note_extent(&mut self, storage: Storage, bytes: usize) {
        if let Storage::Row { arg, .. } | Storage::Table(Table::Arg(arg)) = storage {
            self.extents[arg] = self.extents[arg].max(bytes);
        }
    }

    /// A load from a table whose size is known.
    fn read(&mut self, object: usize, table: Table, address: &Address, kind: Kind) -> Flow<Item> {
        if !address.terms.is_empty() {
            return Ok(self.look_up(table, address, kind));
        }
        let Object { bytes, storage, name, .. } = self.objects[object].clone();
        let scalar = scalar_of(kind);
        let offset = address.offsets(bytes, scalar.bytes()).next().ok_or_else(|| self.overrun(&name))?;
        self.note_extent(storage, offset + scalar.bytes());
        let value = match self.constants.get(&(table, offset)) {
            Some(number) if Kind::Number(number.scalar) == kind => self.code.number(*number),
            _ => self.code.add(Op::Read(table, offset), scalar),
        };
        Ok(item_of(value, kind))
    }

    fn look_up(&mut self, table: Table, address: &Address, kind: Kind) -> Item {
        let access = self.access(address);
        let scalar = scalar_of(kind);
        let found = self.code.add(Op::Lookup(table, access), scalar.stored_as());
        item_of(self.code.convert(found, scalar), kind)
    }
}

fn scalar_of(kind: Kind) -> Scalar {
    if let Kind::Number(scalar) = kind { scalar } else { ADDRESS }
}

/// What a table's number means.
fn item_of(value: Value, kind: Kind) -> Item {
    if kind == Kind::Pointer { objects::behind(value) } else { Item::Number(value) }
}
