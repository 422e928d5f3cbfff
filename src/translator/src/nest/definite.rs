//! What a kernel is sure to leave in its parameters, whichever path it takes. A chain of loops can then drop a store
//! that a later loop overwrites, and need not load what an earlier one is known to have left.

use std::collections::{BTreeMap, BTreeSet};

use lop2_loop_abi::DefiniteStores;

use super::statement::Label;
use super::{For, Nest, Object, Op, Statement, Value, Values};
use crate::number::Number;

/// Bounds the time that it takes. Only short rows gain from the result.
const MAX_STEPS: usize = 20_000;
const MAX_UNROLLED_ITERATIONS: i128 = 64;

/// One for each of so many `params`.
pub fn definite_stores(nest: &Nest, params: usize) -> Vec<DefiniteStores> {
    let mut walk = Walk::new(&nest.values);
    let end = walk.block(&nest.body, Some(Stored::new())).filter(|_| walk.steps <= MAX_STEPS).unwrap_or_default();
    let of_param = |position: usize| {
        let bytes = || (0..).map_while(|offset| end.get(&(position, offset)).copied());
        let source = if let Some(Byte::Copy(source)) = bytes().next() { Some(source) } else { None };
        let count = |wanted: Byte| bytes().take_while(|byte| *byte == wanted).count();
        let is_seen = walk.loads_anywhere || walk.seen.contains(&position);
        DefiniteStores {
            overwritten: if is_seen { 0 } else { bytes().count() },
            zeros: count(Byte::Zero),
            copied: source.map_or(0, |source| count(Byte::Copy(source))),
            source: source.unwrap_or(0),
        }
    };
    (0..params).map(of_param).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Zero,
    /// The byte at the same offset in this parameter, which the kernel does not change.
    Copy(usize),
    Other,
}

/// The bytes that every path to some place has stored to, by parameter and offset.
type Stored = BTreeMap<(usize, i64), Byte>;

/// What holds on both paths. `None` stands for no path at all.
fn meet(a: Option<Stored>, b: Option<Stored>) -> Option<Stored> {
    let (a, b) = match (a, b) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.or(b),
    };
    let both =
        |(place, byte): ((usize, i64), Byte)| Some((place, if byte == *b.get(&place)? { byte } else { Byte::Other }));
    Some(a.into_iter().filter_map(both).collect())
}

struct Walk<'a> {
    values: &'a Values,
    /// Those of the loops that are being unrolled.
    counters: BTreeMap<Value, i64>,
    /// The paths that wait for the end of a block.
    exits: BTreeMap<Label, Stored>,
    /// The parameters from which it may load what it has not stored.
    seen: BTreeSet<usize>,
    loads_anywhere: bool,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn new(values: &'a Values) -> Self {
        let counters = BTreeMap::new();
        Self { values, counters, exits: BTreeMap::new(), seen: BTreeSet::new(), loads_anywhere: false, steps: 0 }
    }

    fn block(&mut self, statements: &[Statement], stored: Option<Stored>) -> Option<Stored> {
        statements.iter().try_fold(stored?, |stored, statement| self.statement(statement, stored))
    }

    fn statement(&mut self, statement: &Statement, mut stored: Stored) -> Option<Stored> {
        self.steps += 1;
        match statement {
            _ if self.steps > MAX_STEPS => return None,
            Statement::Let(value) => self.load(*value, &stored),
            Statement::Store { address, value } => self.store(*address, *value, &mut stored),
            Statement::Assign(_) => {}
            Statement::If(_, then, otherwise) => {
                let after_then = self.block(then, Some(stored.clone()));
                return meet(after_then, self.block(otherwise, Some(stored)));
            }
            Statement::For(counted) => return self.count(counted, stored),
            Statement::Repeat(body) => {
                self.repeat(body, stored);
                return None;
            }
            Statement::Block(label, body) => {
                let at_the_end = self.block(body, Some(stored));
                return meet(at_the_end, self.exits.remove(label));
            }
            Statement::Leave(label) => {
                let all = meet(self.exits.remove(label), Some(stored));
                self.exits.extend(all.map(|all| (*label, all)));
                return None;
            }
            Statement::Unsupported(_) => self.steps = MAX_STEPS + 1,
        }
        Some(stored)
    }

    fn count(&mut self, For { counter, count, body }: &For, stored: Stored) -> Option<Stored> {
        let count = self.values.constant(*count).map(Number::as_integer);
        let Some(count) = count.filter(|count| *count <= MAX_UNROLLED_ITERATIONS) else {
            return self.repeat(body, stored);
        };
        let mut stored = Some(stored);
        for iteration in 0..count as i64 {
            self.counters.insert(*counter, iteration);
            stored = self.block(body, stored);
        }
        self.counters.remove(counter);
        stored
    }

    /// What holds after any number of iterations. What a store leaves does not depend on earlier ones, so the second
    /// iteration stands for all that follow.
    fn repeat(&mut self, body: &[Statement], stored: Stored) -> Option<Stored> {
        let after_one = self.block(body, Some(stored.clone()));
        let after_any = meet(Some(stored), after_one);
        self.block(body, after_any.clone());
        after_any
    }

    /// The parameter and the offset that an address is known to have.
    fn place(&self, address: Value) -> Option<(usize, i64)> {
        let Op::Start(Object::Argument(position)) = *self.values.op(self.values.base(address)) else { return None };
        let term = |(factors, coefficient): (&[Value], i32)| {
            let product = |product: i64, factor| product.checked_mul(*self.counters.get(factor)?);
            factors.iter().try_fold(coefficient.into(), product)
        };
        let offset = self.values.displacement(address).terms().map(term).sum::<Option<i64>>()?;
        Some((position, offset))
    }

    /// The places of a number at an address.
    fn places(&self, address: Value, number: Value) -> Option<impl Iterator<Item = (usize, i64)> + use<>> {
        let (position, offset) = self.place(address)?;
        let bytes = self.values.scalar(number)?.bytes() as i64;
        Some((offset..offset + bytes).map(move |offset| (position, offset)))
    }

    fn load(&mut self, value: Value, stored: &Stored) {
        let Op::Load(address) = *self.values.op(value) else { return };
        let is_own = self.places(address, value).is_some_and(|mut places| places.all(|it| stored.contains_key(&it)));
        match self.values.object(address) {
            Some(Object::Argument(position)) => self.seen.extend((!is_own).then_some(position)),
            Some(Object::Unknown) => self.loads_anywhere = true,
            _ => {}
        }
    }

    fn store(&mut self, address: Value, value: Value, stored: &mut Stored) {
        if let Some(places) = self.places(address, value) {
            let byte = self.bytes_of(value, address);
            return stored.extend(places.map(|place| (place, byte)));
        }
        let object = self.values.object(address);
        for ((position, _), byte) in stored {
            if object == Some(Object::Unknown) || object == Some(Object::Argument(*position)) {
                *byte = Byte::Other;
            }
        }
    }

    /// What the bytes of a value are, once it is stored at `address`.
    fn bytes_of(&self, value: Value, address: Value) -> Byte {
        match *self.values.op(value) {
            Op::Number(number) if number.as_real().to_bits() == 0 => Byte::Zero,
            Op::Read(from) => match (self.place(from), self.place(address)) {
                (Some((source, offset)), Some((_, same))) if offset == same => Byte::Copy(source),
                _ => Byte::Other,
            },
            _ => Byte::Other,
        }
    }
}
