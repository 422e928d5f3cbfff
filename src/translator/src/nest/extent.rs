//! How far a kernel reaches from the start of each parameter. The library may give it a copy of a global that is that long.

use std::collections::BTreeMap;

use super::{Access, Nest, Object, Op, Statement, Value, all, loop_counts};
use crate::tree::Kind;

impl Nest {
    /// For each of so many `params`, the end of the last number that may be loaded or stored through it.
    pub fn extents(&self, params: usize) -> Vec<Option<usize>> {
        let statements = all(&self.body);
        let is_whole = !statements.iter().any(|statement| matches!(statement, Statement::Unsupported(_)));
        let mut search =
            Search { nest: self, counts: loop_counts(&self.body), extents: vec![is_whole.then_some(0); params] };
        // A load from memory that does not change need not have a statement.
        let loads = self.used_values().into_iter().map(Statement::Let).filter_map(|load| load.reference(&self.values));
        let others = statements.iter().filter_map(|statement| statement.reference(&self.values));
        for Access { address, kind, .. } in loads.chain(others) {
            let bytes = if let Kind::Number(scalar) = kind { scalar.bytes() } else { size_of::<usize>() };
            search.note(address, Some([0, bytes as i64]));
        }
        search.extents
    }
}

struct Search<'a> {
    nest: &'a Nest,
    counts: BTreeMap<Value, Value>,
    extents: Vec<Option<usize>>,
}

impl Search<'_> {
    /// For a use of the bytes between two distances from `address`, if those are known.
    fn note(&mut self, address: Value, bytes: Option<[i64; 2]>) {
        let values = &self.nest.values;
        let bytes =
            bytes.zip(self.displacements(address)).map(|([first, end], [least, most])| [first + least, end + most]);
        let base = values.base(address);
        match (values.op(base), values.object(base)) {
            (&Op::Select(_, a, b), _) => {
                self.note(a, bytes);
                self.note(b, bytes);
            }
            (start, Some(Object::Argument(position))) => {
                let end = bytes
                    .filter(|[first, _]| *first >= 0 && matches!(start, Op::Start(_)))
                    .map(|[_, end]| end as usize);
                self.extents[position] = self.extents[position].zip(end).map(|(known, end)| known.max(end));
            }
            (_, Some(Object::Unknown)) => self.extents.fill(None),
            _ => {}
        }
    }

    /// The least and the most that an address may be from its base.
    fn displacements(&self, address: Value) -> Option<[i64; 2]> {
        let values = &self.nest.values;
        let last = |counter: &Value| i32::try_from(values.constant(*self.counts.get(counter)?)?.as_integer() - 1).ok();
        let mut bounds = [0, 0];
        for (counters, coefficient) in values.displacement(address).terms() {
            let furthest =
                counters.iter().try_fold(coefficient, |product, it| product.checked_mul(last(it)?.max(0)))?;
            let nearest = if counters.is_empty() { coefficient } else { 0 };
            bounds[0] += i64::from(nearest.min(furthest));
            bounds[1] += i64::from(nearest.max(furthest));
        }
        Some(bounds)
    }
}
