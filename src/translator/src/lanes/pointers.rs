//! Pointers, while a kernel is traced: where they point, and how they move, merge and compare.

use super::code::{ADDRESS, Op, Place, Table, Value};
use super::objects::{Address, Item, Storage, Target, behind};
use super::trace::Tracer;
use crate::number::{Operator, Scalar};
use crate::tree::{Flow, Stop};

/// A pointer is one of at most this many others in turn.
const MAX_DEPTH: usize = 12;

/// What a number stands for, so that a loop can carry it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Number(Scalar),
    /// A distance in bytes from the start of this object.
    Within(usize),
    /// An address in some table.
    Absolute,
}

impl Meaning {
    pub fn scalar(self) -> Scalar {
        if let Self::Number(scalar) = self { scalar } else { ADDRESS }
    }

    pub fn item(self, value: Value) -> Item {
        match self {
            Self::Number(_) => Item::Number(value),
            Self::Within(object) => {
                Item::Address(Address { target: Target::Object(object), offset: 0, terms: vec![(value, 1)] })
            }
            Self::Absolute => behind(value),
        }
    }
}

impl Address {
    /// Where it may point to a number of `size` bytes, in an object of `bytes`.
    pub fn offsets(&self, bytes: usize, size: usize) -> impl Iterator<Item = usize> {
        let step = self.terms.iter().fold(0, |step, (_, each)| common_divisor(step, each.abs())).max(size as i64);
        let (first, count) =
            if self.terms.is_empty() { (self.offset, 1) } else { (self.offset.rem_euclid(step), bytes) };
        let all = (first..).step_by(step as usize).take(count).map_while(|offset| usize::try_from(offset).ok());
        all.take_while(move |offset| offset + size <= bytes)
    }
}

impl Tracer<'_> {
    pub fn offset(&mut self, base: Item, index: Value, bytes: i64) -> Item {
        match base {
            Item::Either(test, sides) => {
                Item::Either(test, sides.as_ref().clone().map(|it| self.offset(it, index, bytes)).into())
            }
            Item::Address(mut address) => {
                match self.code.constant(index).map(|index| index.as_integer() as i64) {
                    Some(index) => address.offset = address.offset.wrapping_add(index.wrapping_mul(bytes)),
                    None => address.terms.push((index, bytes)),
                }
                Item::Address(address)
            }
            other => other,
        }
    }

    /// `a` in the lanes of `test`, and `b` in the others.
    pub fn merge_pointers(&mut self, test: Value, a: Item, b: Item) -> Item {
        if depth(&a).max(depth(&b)) >= MAX_DEPTH {
            return Item::Lost;
        }
        let is_in_tables = is_behind(&a) && is_behind(&b);
        let either = Item::Either(test, [a, b].into());
        match is_in_tables.then(|| self.as_number(&either)).flatten() {
            Some((meaning, address)) => meaning.item(address),
            None => either,
        }
    }

    /// One pointer for a choice among tables that are indexed alike at run time, which saves a gather for each.
    pub fn among_tables(&mut self, pointer: &Item) -> Option<Item> {
        let Item::Either(..) = pointer else { return None };
        let (start, terms) = self.start_in_tables(pointer)?;
        Some(Item::Address(Address { target: Target::Behind(start), offset: 0, terms }))
    }

    fn start_in_tables(&mut self, pointer: &Item) -> Option<(Value, Vec<(Value, i64)>)> {
        match pointer {
            Item::Address(Address { target, offset, terms }) if !terms.is_empty() => {
                let start = match *target {
                    Target::Behind(start) => start,
                    Target::Object(object) => {
                        let Storage::Table(Table::Global(global)) = self.objects[object].storage else { return None };
                        self.code.add(Op::Start(global), ADDRESS)
                    }
                };
                let offset = self.code.integer(ADDRESS, *offset);
                Some((self.plus(start, offset), terms.clone()))
            }
            Item::Either(test, sides) => {
                let (a, terms) = self.start_in_tables(&sides[0])?;
                let (b, _) = self.start_in_tables(&sides[1]).filter(|(_, others)| *others == terms)?;
                Some((self.code.select(*test, a, b), terms))
            }
            _ => None,
        }
    }

    /// One number that says all about an item, if there is one.
    pub fn as_number(&mut self, item: &Item) -> Option<(Meaning, Value)> {
        match item {
            Item::Number(value) => Some((Meaning::Number(self.code.scalar(*value)), *value)),
            Item::Null => Some((Meaning::Absolute, self.code.integer(ADDRESS, 0))),
            Item::Address(address) => {
                let distance = self.distance(address, ADDRESS);
                Some(match address.target {
                    Target::Object(object) => (Meaning::Within(object), distance),
                    Target::Behind(start) => (Meaning::Absolute, self.plus(start, distance)),
                })
            }
            Item::Either(test, sides) => {
                let (meaning, a) = self.as_number(&sides[0])?;
                let (_, b) = self.as_number(&sides[1]).filter(|(other, _)| *other == meaning)?;
                Some((meaning, self.code.select(*test, a, b)))
            }
            Item::Lost => None,
        }
    }

    /// Compares two pointers, or subtracts them.
    pub fn relate_pointers(&mut self, operator: Operator, a: &Item, b: &Item) -> Flow<Value> {
        let is_local = |address: &Address| matches!(address.target, Target::Object(object) if self.objects[object].storage == Storage::Local);
        let scalar = if operator.compares() { Scalar::INT } else { ADDRESS };
        let [a, b] = match (a, b) {
            (Item::Either(test, sides), _) => {
                let [then, otherwise] = [0, 1].map(|side| self.relate_pointers(operator, &sides[side], b));
                return Ok(self.code.select(*test, then?, otherwise?));
            }
            (_, Item::Either(test, sides)) => {
                let [then, otherwise] = [0, 1].map(|side| self.relate_pointers(operator, a, &sides[side]));
                return Ok(self.code.select(*test, then?, otherwise?));
            }
            _ if is_behind(a) && is_behind(b) => {
                let [a, b] = [a, b].map(|pointer| self.as_number(pointer).ok_or_else(lost_pointer));
                [a?.1, b?.1]
            }
            (Item::Address(a), Item::Address(b)) if a.target == b.target => [a, b].map(|it| self.distance(it, scalar)),
            // Two arguments may be one row, which shows only at run time.
            (Item::Address(a), Item::Address(b)) if !is_local(a) && !is_local(b) => {
                return Err(Stop::failed("it compares the addresses of its arguments"));
            }
            (Item::Address(_), Item::Address(_)) => [0, 1].map(|rank| self.code.integer(scalar, rank)),
            (Item::Null | Item::Address(_), Item::Null | Item::Address(_)) => {
                [a, b].map(|pointer| self.code.integer(scalar, (*pointer != Item::Null).into()))
            }
            _ => return Err(lost_pointer()),
        };
        Ok(self.code.binary(operator, a, b))
    }

    /// Runs `access` for each address that a pointer may be. No correct kernel goes through a null pointer.
    pub fn through(&mut self, pointer: &Item, access: &mut dyn FnMut(&mut Self, &Address) -> Flow<Item>) -> Flow<Item> {
        match pointer {
            Item::Address(address) => access(self, address),
            Item::Either(_, sides) if sides[1] == Item::Null => self.through(&sides[0], access),
            Item::Either(_, sides) if sides[0] == Item::Null => self.through(&sides[1], access),
            Item::Either(test, sides) => {
                self.branch(*test, |tracer, side| tracer.through(&sides[usize::from(!side)], access))
            }
            Item::Null => Err(self.detour("it goes through a null pointer")),
            Item::Number(_) | Item::Lost => Err(lost_pointer()),
        }
    }

    /// The bytes from the start of an address's target.
    pub fn distance(&mut self, address: &Address, scalar: Scalar) -> Value {
        self.total(address.offset, &address.terms, scalar)
    }

    /// Takes an address apart into what all lanes share, which is worked out once, and what they don't.
    pub fn place(&mut self, address: &Address) -> Place {
        let mut shared = Vec::new();
        let mut varying = Vec::new();
        let mut terms = address.terms.clone();
        while let Some((index, bytes)) = terms.pop() {
            let is_signed = |value: Value| matches!(self.code.scalar(value), Scalar::Signed(4 | 8));
            let can_part = |a: Value, b: Value| is_signed(index) && self.code.is_varying(a) != self.code.is_varying(b);
            match self.code.nodes[index].op {
                _ if !self.code.is_varying(index) => shared.push((index, bytes)),
                Op::Binary(Operator::Add, a, b) if can_part(a, b) => terms.extend([(a, bytes), (b, bytes)]),
                Op::Binary(Operator::Subtract, a, b) if can_part(a, b) => terms.extend([(a, bytes), (b, -bytes)]),
                Op::Convert(a) if is_signed(a) && self.code.scalar(index) == ADDRESS => terms.push((a, bytes)),
                _ => varying.push((index, bytes)),
            }
        }
        let index = match varying[..] {
            [] => None,
            [(index, _)] if self.code.scalar(index) != Scalar::Bool => Some(varying[0]),
            _ => Some((self.total(0, &varying, ADDRESS), 1)),
        };
        Place { offset: self.total(address.offset, &shared, ADDRESS), index }
    }

    fn total(&mut self, offset: i64, terms: &[(Value, i64)], scalar: Scalar) -> Value {
        let mut total = self.code.integer(scalar, offset);
        for &(index, bytes) in terms {
            let mut term = self.code.convert(index, scalar);
            if bytes != 1 {
                let factor = self.code.integer(scalar, bytes);
                term = self.code.binary(Operator::Multiply, term, factor);
            }
            total = self.plus(total, term);
        }
        total
    }

    fn plus(&mut self, a: Value, b: Value) -> Value {
        match [a, b].map(|value| self.code.known_truth(value)) {
            [Some(false), _] => b,
            [_, Some(false)] => a,
            _ => self.code.binary(Operator::Add, a, b),
        }
    }
}

/// Whether a pointer's own bits are known, as those that tables hold are.
fn is_behind(item: &Item) -> bool {
    matches!(item, Item::Null | Item::Address(Address { target: Target::Behind(_), .. }))
}

fn depth(item: &Item) -> usize {
    if let Item::Either(_, sides) = item { 1 + depth(&sides[0]).max(depth(&sides[1])) } else { 0 }
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

fn lost_pointer() -> Stop {
    Stop::failed("it moves a pointer in a way that is known only at run time")
}
