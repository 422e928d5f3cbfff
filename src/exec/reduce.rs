//! Folds threads', devices' and ranks' records of a loop's globals into the program's variables.

use std::time::Instant;

use crate::base::Arithmetic;
use crate::comm::{Comm, Reduction};
use crate::events::Event;
use crate::pattern::{Field, Record, Rule};
use crate::schedule::LoopStep;
use crate::store::Store;
use crate::task::{Arg, GlobalArg};

/// A loop's record, with the variables behind it.
pub struct Reducer<'a> {
    pub record: &'a Record,
    pub args: &'a [Arg],
}

/// The same, for a reduction over ranks that outlasts its step.
pub struct OwnedReducer {
    record: Record,
    args: Vec<Arg>,
}

impl OwnedReducer {
    pub fn borrow(&self) -> Reducer<'_> {
        Reducer { record: &self.record, args: &self.args }
    }
}

impl<'a> Reducer<'a> {
    pub fn of(step: &LoopStep<'a>) -> Self {
        Self { record: &step.analysis.record, args: step.call.args }
    }

    pub fn to_owned(&self) -> OwnedReducer {
        OwnedReducer { record: self.record.clone(), args: self.args.to_vec() }
    }

    fn global(&self, field: &Field) -> &GlobalArg {
        self.args[field.position].global().expect("fields are globals")
    }

    fn arithmetic(&self, field: &Field) -> &Arithmetic {
        self.global(field).arithmetic.as_ref().expect("reductions were checked")
    }

    /// Copies the variables of some fields into a record.
    pub fn load<'f>(&self, fields: impl Iterator<Item = &'f Field>, record: &mut [u8]) {
        for field in fields {
            self.global(field).load(&mut record[field.bytes.clone()]);
        }
    }

    /// The record that each thread starts from: the variables, with sums at zero.
    pub fn start(&self) -> Vec<u8> {
        let mut start = vec![0; self.record.bytes()];
        self.load(self.record.fields.iter(), &mut start);
        for field in self.record.folded().filter(|field| field.rule == Rule::Sum) {
            for value in start[field.bytes.clone()].chunks_exact_mut(field.value_bytes) {
                self.arithmetic(field).zero(value);
            }
        }
        start
    }

    /// Folds a record that began as `start` into the variables.
    pub fn commit(&self, partial: &[u8], start: &[u8]) {
        self.commit_fields(self.record.folded(), partial, start);
    }

    /// Sets the variables to a record that has taken in what they held.
    pub fn replace(&self, total: &[u8], start: &[u8]) {
        let firsts = self.record.folded().filter(|field| !field.repeats_a_variable);
        for field in firsts {
            self.global(field).store(&total[field.bytes.clone()]);
        }
        self.commit_fields(self.record.folded().filter(|field| field.repeats_a_variable), total, start);
    }

    /// It goes field by field, as two may be one variable.
    fn commit_fields<'f>(&self, fields: impl Iterator<Item = &'f Field>, partial: &[u8], start: &[u8]) {
        let mut current = vec![0; self.record.folded_bytes()];
        for field in fields.filter(|field| !matches!(field.rule, Rule::Follows(_))) {
            let group = || std::iter::once(field).chain(self.record.followers(field));
            self.load(group(), &mut current);
            self.fold(field, &mut current, partial, start);
            for field in group() {
                self.global(field).store(&current[field.bytes.clone()]);
            }
        }
    }

    /// What [`Self::across_ranks`] needs to know of the variables before a loop.
    pub fn start_if_written(&self) -> Option<Vec<u8>> {
        self.record.folded().any(|field| field.rule == Rule::Written).then(|| self.start())
    }

    /// Collective. Starts folding the variables over all ranks. Of written values, one that a rank has changed since
    /// `start` stays. Among equals, that is the highest rank's that is not zero, as upstream.
    pub fn across_ranks(&self, comm: &dyn Comm, start: Option<&[u8]>) {
        let bytes = self.record.folded_bytes();
        let zeros = vec![0; bytes];
        let mut values = zeros.clone();
        self.load(self.record.folded(), &mut values);
        values.extend(start.map_or(&[][..], |start| &start[..bytes]));
        comm.start_reduction(values, Box::new(Records { reducer: self.to_owned(), zeros }));
    }

    /// Folds one field, and the infos that follow it. A tie leaves `into` as it is.
    fn fold(&self, field: &Field, into: &mut [u8], from: &[u8], unwritten: &[u8]) {
        for component in 0..field.dim {
            let value = field.values(component..component + 1);
            let mine = &mut into[value.clone()];
            let theirs = &from[value.clone()];
            let replaced = match field.rule {
                Rule::Min => self.arithmetic(field).less(theirs, mine),
                Rule::Max => self.arithmetic(field).less(mine, theirs),
                Rule::Written => theirs != &unwritten[value],
                Rule::Sum => {
                    self.arithmetic(field).add(mine, theirs);
                    false
                }
                Rule::Follows(_) | Rule::Private => return,
            };
            if replaced {
                mine.copy_from_slice(theirs);
                for payload in self.record.followers(field).map(|info| info.values(info.payload_of(field, component))) {
                    into[payload.clone()].copy_from_slice(&from[payload]);
                }
            }
        }
    }
}

/// A reduction of the ranks' records. A value that is longer than one has what that began as too.
struct Records {
    reducer: OwnedReducer,
    zeros: Vec<u8>,
}

impl Reduction for Records {
    fn combine(&self, lower: &mut [u8], higher: &[u8]) {
        let reducer = self.reducer.borrow();
        for field in reducer.record.folded() {
            match field.rule {
                Rule::Written if higher.len() > self.zeros.len() => fold_written(field, lower, higher),
                _ => reducer.fold(field, lower, higher, &self.zeros),
            }
        }
    }

    fn deliver(&self, result: &[u8]) {
        let reducer = self.reducer.borrow();
        for field in reducer.record.folded() {
            reducer.global(field).store(&result[field.bytes.clone()]);
        }
    }
}

/// Collective. Starts the reduction over ranks of a loop that has run, given [`Reducer::start_if_written`].
#[inline]
pub fn over_ranks(step: &LoopStep<'_>, start: Option<&[u8]>, store: &Store) {
    if step.across_ranks && step.analysis.reduces() {
        as_waiting(store, |comm| Reducer::of(step).across_ranks(comm, start));
    }
}

/// Collective. Leaves the results of all loops that have run in the program's variables.
#[inline]
pub fn finish_reductions(store: &Store) {
    if store.comm().has_reductions() {
        as_waiting(store, |comm| comm.complete_reductions());
    }
}

/// Counts `work` as a wait for other ranks.
pub fn as_waiting(store: &Store, work: impl FnOnce(&dyn Comm)) {
    let since = Instant::now();
    let _uncounted = store.context.pool.pause();
    work(store.comm());
    store.context.events.emit(Event::Waited { since });
}

/// Each message is a record, followed by the one that its values began as.
fn fold_written(field: &Field, into: &mut [u8], from: &[u8]) {
    for component in 0..field.dim {
        let value = field.values(component..component + 1);
        let start = value.start + from.len() / 2..value.end + from.len() / 2;
        let claim = |message: &[u8]| {
            let bytes = &message[value.clone()];
            (*bytes != message[start.clone()], bytes.iter().any(|&byte| byte != 0))
        };
        if claim(from) >= claim(into) {
            into[value.clone()].copy_from_slice(&from[value]);
            into[start.clone()].copy_from_slice(&from[start]);
        }
    }
}
