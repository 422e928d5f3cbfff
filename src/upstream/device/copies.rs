//! The device's copies of a `c_cuda` loop's globals, and folding them back into the program's variables.

use std::ops::Range;

use crate::base::{Access, Arithmetic, Result, bail};
use crate::mesh::layout::{self, Rows};
use crate::pattern::{Field, Rule};
use crate::task::{Arg, GlobalArg};

const ALIGNMENT: usize = 128;

/// A global with its place in a buffer.
#[derive(Clone)]
pub(super) struct Placed<'a> {
    pub field: Field,
    pub variable: &'a GlobalArg,
}

/// Where a loop's globals lie: first those that threads share, then those of which each has a copy.
pub(super) struct Copies<'a> {
    /// `Written` if they must come back.
    pub shared: Vec<Placed<'a>>,
    pub private: Vec<Placed<'a>>,
    pub threads: usize,
}

/// Lays globals out from `start`, with `copies` of each.
fn place<'a>(globals: impl Iterator<Item = Placed<'a>>, copies: usize, mut start: usize) -> Vec<Placed<'a>> {
    let next = |mut placed: Placed<'a>| {
        start = start.next_multiple_of(ALIGNMENT);
        placed.field.bytes = start..start + layout::extent(copies, placed.variable.bytes.len());
        start = placed.field.bytes.end;
        placed
    };
    globals.map(next).collect()
}

pub(super) fn end_of(globals: &[Placed<'_>]) -> usize {
    globals.last().map_or(0, |placed| placed.field.bytes.end)
}

impl<'a> Copies<'a> {
    pub fn new(args: &'a [Arg], threads: usize, atomic_sums: bool) -> Result<Self> {
        let mut shared = Vec::new();
        let mut private = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let Some(variable) = arg.global() else { continue };
            let knows = |operator: fn(&Arithmetic) -> bool| variable.arithmetic.as_ref().is_some_and(operator);
            let (list, rule) = match *arg {
                Arg::Global(_, Access::Read) if variable.dim == 1 => continue,
                Arg::Global(_, Access::Read) => (&mut shared, Rule::Private),
                Arg::Global(_, Access::Write | Access::ReadWrite) => (&mut shared, Rule::Written),
                Arg::Global(_, Access::Increment) if atomic_sums => (&mut shared, Rule::Written),
                Arg::Global(_, Access::Increment) if knows(Arithmetic::can_add) => (&mut private, Rule::Sum),
                Arg::Global(_, Access::Min) if knows(Arithmetic::can_compare) => (&mut private, Rule::Min),
                Arg::Global(_, Access::Max) if knows(Arithmetic::can_compare) => (&mut private, Rule::Max),
                Arg::Global(_, access @ (Access::Increment | Access::Min | Access::Max)) => {
                    bail!("argument {position}: a global is passed as {access}, but its type has no such operator")
                }
                Arg::Info(_, leader) => (&mut private, Rule::Follows(leader)),
                _ => (&mut private, Rule::Private),
            };
            let dim = variable.dim;
            let value_bytes = variable.bytes.len() / variable.dim;
            list.push(Placed { field: Field::new(position, rule, dim, value_bytes), variable });
        }
        let shared = place(shared.into_iter(), 1, 0);
        Ok(Self { private: place(private.into_iter(), threads, end_of(&shared)), shared, threads })
    }

    /// The same reductions and infos alone, for another number of threads.
    pub fn resized(&self, threads: usize) -> Self {
        Self { shared: Vec::new(), private: place(self.folded().cloned(), threads, 0), threads }
    }

    pub fn bytes(&self) -> usize {
        end_of(&self.shared).max(end_of(&self.private))
    }

    /// The reductions and infos.
    pub fn folded(&self) -> impl Iterator<Item = &Placed<'a>> + Clone {
        self.private.iter().filter(|placed| placed.field.rule != Rule::Private)
    }

    /// The size of all their copies.
    pub fn reduction_bytes(&self) -> usize {
        self.folded().map(|placed| placed.field.bytes.len()).sum()
    }

    pub fn leaders(&self) -> impl Iterator<Item = &Placed<'a>> {
        self.folded().filter(|placed| !matches!(placed.field.rule, Rule::Follows(_)))
    }

    /// The infos that follow a minimum or a maximum.
    pub fn followers(&self, leader: &Field) -> impl Iterator<Item = &Placed<'a>> {
        let rule = (leader.rule != Rule::Sum).then_some(Rule::Follows(leader.position));
        self.private.iter().filter(move |placed| Some(placed.field.rule) == rule)
    }

    /// Every thread's copy of one value, in an image of the buffer.
    fn column<'b>(&self, image: &'b [u8], field: &Field, component: usize) -> Rows<'b, u8> {
        let values = Rows::new(&image[field.bytes.clone()], field.value_bytes);
        values.slice(layout::span(component..component + 1, self.threads))
    }

    /// Folds the copies of the first `used` threads, in an image of the buffer, into the variables.
    pub fn fold(&self, image: &[u8], used: usize) {
        for leader @ Placed { field, variable } in self.leaders() {
            let Some(arithmetic) = &variable.arithmetic else { continue };
            for component in 0..field.dim {
                let mut value = leader.load(component);
                let mut winner = None;
                for (thread, copy) in self.column(image, field, component).iter().take(used).enumerate() {
                    match field.rule {
                        Rule::Sum => arithmetic.add(&mut value, copy),
                        Rule::Min if !arithmetic.less(copy, &value) => {}
                        Rule::Max if !arithmetic.less(&value, copy) => {}
                        _ => (value, winner) = (copy.to_vec(), Some(thread)),
                    }
                }
                leader.store(component, &value);
                for (info, thread) in self.followers(field).filter_map(|info| Some((info, winner?))) {
                    for part in info.field.payload_of(field, component) {
                        info.store(part, self.column(image, &info.field, part).row(thread));
                    }
                }
            }
        }
    }
}

impl Placed<'_> {
    fn value(&self, component: usize) -> Range<usize> {
        layout::span(component..component + 1, self.field.value_bytes)
    }

    fn load(&self, component: usize) -> Vec<u8> {
        self.variable.bytes[self.value(component)].iter().map(std::cell::Cell::get).collect()
    }

    fn store(&self, component: usize, value: &[u8]) {
        for (cell, &byte) in self.variable.bytes[self.value(component)].iter().zip(value) {
            cell.set(byte);
        }
    }
}
