//! Reductions that do not depend on which thread or rank had which element.
//!
//! Every element starts from the same record, and what it makes of that is its term. Floating-point terms go into a
//! [`Sum`]. A minimum, a maximum or a written value remembers its element's declared number, which settles ties.

use bytemuck::{Pod, bytes_of, cast_slice, pod_collect_to_vec, pod_read_unaligned};

use crate::base::{Arithmetic, Scalar, Sum};
use crate::comm::Comm;
use crate::exec::Reducer;
use crate::mesh::layout::Rows;
use crate::pattern::{Field, Rule};
use crate::sys::with_wide_vectors;

#[derive(Clone, Debug)]
pub struct Tally {
    /// The folded fields of a record. Those of floating-point sums are not in use.
    pub values: Vec<u8>,
    /// For each component of each [chosen](crate::pattern::Record::chosen) field, the declared number of the element
    /// that its value is from, plus 1. It is 0 while that is the starting value, which so wins any tie.
    pub winners: Vec<u64>,
    /// For each component of each [floating-point sum](crate::pattern::Record::floating_sums).
    pub sums: Vec<Sum>,
}

fn components<'a>(fields: impl Iterator<Item = &'a Field>) -> impl Iterator<Item = (&'a Field, usize)> {
    fields.flat_map(|field| (0..field.dim).map(move |component| (field, component)))
}

impl Tally {
    /// The tally of no element.
    pub fn new(Reducer { record, .. }: &Reducer<'_>, start: &[u8]) -> Self {
        Self {
            values: start[..record.folded_bytes()].to_vec(),
            winners: vec![0; components(record.chosen()).count()],
            sums: vec![Sum::default(); components(record.floating_sums()).count()],
        }
    }

    /// Takes in the terms of some elements: `terms` has a row for each of them, for any field. Sums of the program's own
    /// types are left to [`super::tree`].
    pub fn add<'a>(
        &mut self,
        rules: &Rules<'_>,
        terms: impl Fn(&Field) -> Rows<'a, u8>,
        declared: impl Fn(usize) -> u64,
    ) {
        for (sum, (field, component)) in self.sums.iter_mut().zip(components(rules.record.floating_sums())) {
            match field.value_bytes {
                4 => add_column::<f32>(sum, terms(field), field, component),
                _ => add_column::<f64>(sum, terms(field), field, component),
            }
        }
        for field in rules.record.folded().filter(|field| field.rule == Rule::Sum && !field.floating) {
            if let Arithmetic::Scalar(scalar) = rules.arithmetic(field) {
                add_whole_numbers(*scalar, &mut self.values[field.bytes.clone()], terms(field));
            }
        }
        for (winner, (field, component)) in self.winners.iter_mut().zip(components(rules.record.chosen())) {
            let rows = terms(field);
            let value = field.values(component..component + 1);
            let within_row = value.start - field.bytes.start..value.end - field.bytes.start;
            let mut from = 0;
            while let Some(at) = rules.next_contender(field, component, rows, from, &self.values[value.clone()]) {
                let term = &rows.row(at)[within_row.clone()];
                let number = declared(at) + 1;
                if rules.is_a_change(field, term, &rules.start[value.clone()])
                    && rules.prefers(field, (term, number), (&self.values[value.clone()], *winner))
                {
                    *winner = number;
                    rules.take(&mut self.values, field, component, |field| terms(field).row(at));
                }
                from = at + 1;
            }
        }
    }

    /// Takes in another tally. Of two ranks', it is the higher one's.
    pub fn merge(&mut self, rules: &Rules<'_>, other: &Self) {
        for (sum, more) in self.sums.iter_mut().zip(&other.sums) {
            sum.merge(*more);
        }
        for (field, component) in components(rules.record.folded().filter(|it| it.rule == Rule::Sum && !it.floating)) {
            let value = field.values(component..component + 1);
            rules.arithmetic(field).add(&mut self.values[value.clone()], &other.values[value]);
        }
        let winners = self.winners.iter_mut().zip(&other.winners);
        for ((winner, &number), (field, component)) in winners.zip(components(rules.record.chosen())) {
            let value = field.values(component..component + 1);
            if rules.prefers(field, (&other.values[value.clone()], number), (&self.values[value], *winner)) {
                *winner = number;
                rules.take(&mut self.values, field, component, |field| &other.values[field.bytes.clone()]);
            }
        }
    }

    /// Adds the values that the program's sums held before the loop.
    pub fn add_variables(&mut self, rules: &Rules<'_>, reducer: &Reducer<'_>) {
        let mut held = Self::new(reducer, rules.start);
        let sums = rules.record.folded().filter(|field| field.rule == Rule::Sum && !field.repeats_a_variable);
        reducer.load(sums, &mut held.values);
        for (sum, (field, component)) in held.sums.iter_mut().zip(components(rules.record.floating_sums())) {
            let value = &held.values[field.values(component..component + 1)];
            match field.value_bytes {
                4 => sum.add_all(&[pod_read_unaligned::<f32>(value)]),
                _ => sum.add_all(&[pod_read_unaligned::<f64>(value)]),
            }
        }
        self.merge(rules, &held);
    }

    /// Collective. Takes in all other ranks' tallies, in one message.
    pub fn merge_ranks(&mut self, rules: &Rules<'_>, comm: &dyn Comm) {
        let mut bytes = self.to_bytes();
        comm.all_reduce(&mut bytes, &|lower, higher| self.merge_bytes(rules, lower, higher));
        *self = self.like(&bytes);
    }

    /// Merges two ranks' tallies that are laid out as this one.
    pub fn merge_bytes(&self, rules: &Rules<'_>, lower: &mut [u8], higher: &[u8]) {
        let mut both = self.like(lower);
        both.merge(rules, &self.like(higher));
        lower.copy_from_slice(&both.to_bytes());
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.values, cast_slice(&self.winners), cast_slice(&self.sums)].concat()
    }

    pub fn like(&self, bytes: &[u8]) -> Self {
        let (values, rest) = bytes.split_at(self.values.len());
        let (winners, sums) = rest.split_at(size_of_val(&self.winners[..]));
        Self { values: values.to_vec(), winners: pod_collect_to_vec(winners), sums: pod_collect_to_vec(sums) }
    }

    pub fn into_record(mut self, rules: &Rules<'_>) -> Vec<u8> {
        for (sum, (field, component)) in self.sums.iter().zip(components(rules.record.floating_sums())) {
            let scratch = &mut self.values[field.values(component..component + 1)];
            match field.value_bytes {
                4 => scratch.copy_from_slice(bytes_of(&(sum.value() as f32))),
                _ => scratch.copy_from_slice(bytes_of(&sum.value())),
            }
        }
        self.values
    }
}

fn add_column<T: Pod + Into<f64>>(sum: &mut Sum, rows: Rows<'_, u8>, field: &Field, component: usize) {
    let (values, copy): (&[T], Vec<T>);
    if field.dim == 1 {
        values = cast_slice(rows.values());
    } else {
        copy = Rows::new(cast_slice(rows.values()), field.dim).iter().map(|row| row[component]).collect();
        values = &copy;
    }
    with_wide_vectors(
        #[inline(always)]
        || sum.add_all(values),
    );
}

fn add_whole_numbers(scalar: Scalar, sums: &mut [u8], terms: Rows<'_, u8>) {
    fn add<T: Pod>(sums: &mut [u8], terms: Rows<'_, u8>, plus: impl Fn(T, T) -> T) {
        let mut totals: Vec<T> = pod_collect_to_vec(sums);
        match &mut totals[..] {
            [total] => *total = cast_slice(terms.values()).iter().copied().fold(*total, plus),
            totals => terms.iter().for_each(|row| {
                for (total, &term) in totals.iter_mut().zip(cast_slice(row)) {
                    *total = plus(*total, term);
                }
            }),
        }
        sums.copy_from_slice(cast_slice(&totals));
    }
    match scalar {
        Scalar::Bool => add(sums, terms, |a: u8, b| u8::from(a | b != 0)),
        Scalar::I8 | Scalar::U8 => add(sums, terms, u8::wrapping_add),
        Scalar::I16 | Scalar::U16 => add(sums, terms, u16::wrapping_add),
        Scalar::I32 | Scalar::U32 => add(sums, terms, u32::wrapping_add),
        Scalar::I64 | Scalar::U64 => add(sums, terms, u64::wrapping_add),
        Scalar::F32 | Scalar::F64 => unreachable!("those have a Sum"),
    }
}

/// How one call's fields are folded. Unlike a [`Reducer`], it has none of the program's variables, so threads share it.
pub struct Rules<'a> {
    pub record: &'a crate::pattern::Record,
    /// The record that each element starts from.
    pub start: &'a [u8],
    /// By argument.
    arithmetic: Vec<Option<&'a Arithmetic>>,
}

impl<'a> Rules<'a> {
    pub fn new(reducer: &Reducer<'a>, start: &'a [u8]) -> Self {
        let arithmetic = reducer.args.iter().map(|arg| arg.global()?.arithmetic.as_ref()).collect();
        Self { record: reducer.record, start, arithmetic }
    }

    pub fn arithmetic(&self, field: &Field) -> &'a Arithmetic {
        self.arithmetic[field.position].expect("reductions were checked")
    }

    pub fn own_sums(&self) -> impl Iterator<Item = &'a Field> {
        let sums = self.record.folded().filter(|field| field.rule == Rule::Sum);
        sums.filter(|field| matches!(self.arithmetic(field), Arithmetic::User(_)))
    }

    fn beats(&self, field: &Field, a: &[u8], b: &[u8]) -> bool {
        if field.rule == Rule::Min { self.arithmetic(field).less(a, b) } else { self.arithmetic(field).less(b, a) }
    }

    /// Whether an element has done anything. A NaN is no minimum or maximum.
    fn is_a_change(&self, field: &Field, term: &[u8], start: &[u8]) -> bool {
        if field.rule == Rule::Written { term != start } else { self.beats(field, term, start) }
    }

    /// Whether one value, with its winner, replaces another. Of values that no element wrote, the higher rank's stays
    /// unless it is zero, as in an ordinary loop.
    fn prefers(&self, field: &Field, new: (&[u8], u64), old: (&[u8], u64)) -> bool {
        match field.rule {
            Rule::Written => new.1 > old.1 || (old.1 == 0 && new.0.iter().any(|&byte| byte != 0)),
            _ => self.beats(field, new.0, old.0) || (new.1 < old.1 && !self.beats(field, old.0, new.0)),
        }
    }

    /// Copies one component of a field, and the infos that follow it, from the rows that `row_of` gives.
    fn take<'r>(&self, values: &mut [u8], field: &Field, component: usize, row_of: impl Fn(&Field) -> &'r [u8]) {
        let payloads = self.record.followers(field).map(|info| (info, info.payload_of(field, component)));
        for (field, components) in payloads.chain([(field, component..component + 1)]) {
            let bytes = field.values(components);
            values[bytes.clone()].copy_from_slice(&row_of(field)[bytes.start - field.bytes.start..][..bytes.len()]);
        }
    }

    /// The first of the rows `from` on whose value may not be worse than `best`. Most are, and this passes them quickly.
    fn next_contender(&self, field: &Field, at: usize, rows: Rows<'_, u8>, from: usize, best: &[u8]) -> Option<usize> {
        let rest = rows.slice(from..rows.count());
        let start = &self.start[field.values(at..at + 1)];
        let found = match self.arithmetic[field.position].filter(|_| field.rule != Rule::Written) {
            Some(Arithmetic::Scalar(Scalar::F64)) => first_contender::<f64>(field, at, rest, [best, start]),
            Some(Arithmetic::Scalar(Scalar::F32)) => first_contender::<f32>(field, at, rest, [best, start]),
            Some(Arithmetic::Scalar(Scalar::I32)) => first_contender::<i32>(field, at, rest, [best, start]),
            _ => (rest.count() > 0).then_some(0),
        };
        found.map(|found| from + found)
    }
}

fn first_contender<T: Pod + PartialOrd>(
    field: &Field,
    component: usize,
    rows: Rows<'_, u8>,
    bounds: [&[u8]; 2],
) -> Option<usize> {
    #[inline(always)]
    fn first<T: Copy>(rows: Rows<'_, T>, component: usize, contends: impl Fn(T) -> bool) -> Option<usize> {
        const AT_ONCE: usize = 32;
        let has_none = |values: &&[T]| !values.iter().fold(false, |any, &value| any | contends(value));
        let skipped = if rows.width() == 1 {
            AT_ONCE * rows.values().chunks_exact(AT_ONCE).take_while(has_none).count()
        } else {
            0
        };
        rows.slice(skipped..rows.count()).iter().position(|row| contends(row[component])).map(|at| skipped + at)
    }
    let rows = Rows::new(cast_slice(rows.values()), field.dim);
    let [best, start] = bounds.map(pod_read_unaligned::<T>);
    with_wide_vectors(
        #[inline(always)]
        || match field.rule {
            Rule::Min => first(rows, component, |value: T| (value <= best) & (value < start)),
            _ => first(rows, component, |value: T| (value >= best) & (value > start)),
        },
    )
}
