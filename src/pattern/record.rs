//! A loop's writable globals, packed together. Each thread, device thread and rank has such a record to fold.

use std::ops::Range;

use super::{ArgPattern, Kind, Pattern};
use crate::base::Access;
use crate::mesh::layout;

/// How two records' values of a field become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Sum,
    Min,
    Max,
    /// One that was written stays.
    Written,
    /// That of the winner of the minimum or maximum at this position stays.
    Follows(usize),
    /// They do not: the field is scratch space.
    Private,
}

/// One global in a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub position: usize,
    pub rule: Rule,
    /// Its place in the record.
    pub bytes: Range<usize>,
    /// Its number of values.
    pub dim: usize,
    pub value_bytes: usize,
    /// Whether it is a sum of `float` or `double`.
    pub floating: bool,
    /// Whether an earlier field that is folded is the same variable.
    pub repeats_a_variable: bool,
}

impl Field {
    /// A field at the start of a record.
    pub fn new(position: usize, rule: Rule, dim: usize, value_bytes: usize) -> Self {
        let bytes = 0..layout::extent(dim, value_bytes);
        Self { position, rule, bytes, dim, value_bytes, floating: false, repeats_a_variable: false }
    }

    /// The place of some of its values in the record.
    pub fn values(&self, components: Range<usize>) -> Range<usize> {
        let bytes = layout::span(components, self.value_bytes);
        self.bytes.start + bytes.start..self.bytes.start + bytes.end
    }

    /// The alignment that it gets: the most that a type of this size can need.
    pub fn alignment(&self) -> usize {
        1 << self.value_bytes.trailing_zeros().min(4)
    }

    /// The values of this info that go with one component of `leader`. An info with a part for each component is
    /// split, and any other goes whole with the first.
    pub fn payload_of(&self, leader: &Field, component: usize) -> Range<usize> {
        match component {
            _ if self.dim.is_multiple_of(leader.dim) => layout::span(component..component + 1, self.dim / leader.dim),
            0 => 0..self.dim,
            _ => 0..0,
        }
    }
}

/// The layout of a record. Private fields come last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The fields, in storage order.
    pub fields: Vec<Field>,
}

impl Record {
    pub fn of(pattern: &Pattern) -> Self {
        let rule = |arg: &ArgPattern| match (arg.kind, arg.access) {
            (Kind::Info(leader), _) if pattern.0[leader].kind == Kind::Global => Some(Rule::Follows(leader)),
            (Kind::Global, Access::Increment) => Some(Rule::Sum),
            (Kind::Global, Access::Min) => Some(Rule::Min),
            (Kind::Global, Access::Max) => Some(Rule::Max),
            (Kind::Global, Access::Write) => Some(Rule::Written),
            (Kind::Global, Access::Work | Access::ReadWrite) | (Kind::Info(_), _) => Some(Rule::Private),
            _ => None,
        };
        let field = |(position, arg): (usize, &ArgPattern)| {
            Some(Field {
                floating: arg.floating,
                repeats_a_variable: pattern.0[..position].iter().any(|earlier| {
                    earlier.same_dat_as == arg.same_dat_as && rule(earlier).is_some_and(|rule| rule != Rule::Private)
                }),
                ..Field::new(position, rule(arg)?, arg.dim, arg.value_bytes)
            })
        };
        let mut fields: Vec<Field> = pattern.0.iter().enumerate().filter_map(field).collect();
        fields.sort_by_key(|field| field.rule == Rule::Private);
        let mut end = 0usize;
        for field in &mut fields {
            let start = end.next_multiple_of(field.alignment());
            end = start + field.bytes.len();
            field.bytes = start..end;
        }
        Self { fields }
    }

    pub fn folded(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter().filter(|field| field.rule != Rule::Private)
    }

    /// The fields whose every value is some one element's: minima, maxima and written ones.
    pub fn chosen(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter().filter(|field| matches!(field.rule, Rule::Min | Rule::Max | Rule::Written))
    }

    /// Those of them that show which element that was: written ones, and those that infos follow.
    pub fn picked(&self) -> impl Iterator<Item = &Field> + Clone {
        self.chosen().filter(|field| field.rule == Rule::Written || self.followers(field).next().is_some())
    }

    /// The sums of `float` or `double`.
    pub fn floating_sums(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter().filter(|field| field.floating)
    }

    /// The infos that follow a field.
    pub fn followers(&self, leader: &Field) -> impl Iterator<Item = &Field> + Clone {
        let rule = Rule::Follows(leader.position);
        self.fields.iter().filter(move |field| field.rule == rule)
    }

    pub fn folded_bytes(&self) -> usize {
        self.folded().last().map_or(0, |field| field.bytes.end)
    }

    pub fn bytes(&self) -> usize {
        self.fields.last().map_or(0, |field| field.bytes.end)
    }
}
