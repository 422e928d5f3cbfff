//! Whether a loop's result depends on the order of its elements: it is run in three orders.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::finding::{Finding, Topic};
use super::sandbox::{Sandbox, Spot};
use super::subject::{Slot, Subject};
use crate::base::Access;
use crate::mesh::layout::{self, Rows};
use crate::pattern::Pattern;
use crate::sys::dry_run::Watchdog;
use crate::sys::fences::Side;

const NOBODY: u32 = u32::MAX;

/// Whether elements can meet other than by adding. With an OP_RW global they are promised their turns.
pub fn may_matter(pattern: &Pattern) -> bool {
    let can_meet = |(position, arg): (usize, &crate::pattern::ArgPattern)| {
        arg.access != Access::Increment && pattern.is_contested(position)
    };
    !pattern.is_sequential() && pattern.dats().any(can_meet)
}

/// A value that can end up in two ways.
struct Clash {
    /// Rows that several elements write come first, as other differences follow from those. Then the declared row.
    precedence: (u64, u64),
    table: usize,
    row: usize,
    values: [String; 2],
    /// The elements that stored them, if that is known.
    writers: Option<[usize; 2]>,
}

/// What is known of one dat that the loop writes.
struct WrittenDat {
    /// For each row, how far rounding may have moved its values.
    slack: Vec<f64>,
    /// For each value, the last element that changed it. Only for a dat that is never read or added to.
    writers: Vec<u32>,
}

struct Runs<'s, 'a> {
    sandbox: &'s mut Sandbox<'a>,
    watchdog: &'s Watchdog,
    /// By table.
    written: Vec<Option<WrittenDat>>,
    first: Option<Clash>,
}

pub fn find(sandbox: &mut Sandbox<'_>, watchdog: &Watchdog) -> Option<Finding> {
    let subject = sandbox.subject;
    let mut runs = Runs {
        sandbox,
        watchdog,
        written: (0..subject.tables.len()).map(|it| written_dat(subject, it)).collect(),
        first: None,
    };
    runs.sandbox.rewind();
    let forwards = runs.run(subject.elements.iter());
    let mut shuffled = subject.elements.clone();
    shuffled.sort_by_cached_key(|&element| xxh3_64(&subject.declared(subject.call.set, element).to_le_bytes()));
    // Going backwards swaps every pair, but cannot tell a sequence from its mirror image.
    let backwards = runs.run(subject.elements.iter().rev());
    runs.compare(&forwards, &backwards);
    drop(backwards);
    let at_random = runs.run(shuffled.iter());
    runs.compare(&forwards, &at_random);
    let clash = runs.first.take()?;
    Some(if runs.run(subject.elements.iter()) == forwards { describe(subject, clash) } else { Finding::unrepeatable() })
}

fn writer<'a>(subject: &'a Subject<'a>, table: usize) -> Option<&'a Slot<'a>> {
    subject.slots_of(table).find(|slot| slot.access.writes())
}

/// None for a dat of the program's own type that is summed or updated, as rounding cannot be told from a bug there.
fn written_dat(subject: &Subject<'_>, table: usize) -> Option<WrittenDat> {
    let ty = &writer(subject, table)?.ty;
    let set = subject.tables[table].set?;
    let rows = subject.mesh[set].sizes.owned;
    let dim = subject.tables[table].width / ty.bytes;
    let is_only = |modes: &[Access]| subject.slots_of(table).all(|slot| modes.contains(&slot.access));
    let writers = vec![NOBODY; if is_only(&[Access::Write]) { layout::extent(rows, dim) } else { 0 }];
    (ty.is_known() || is_only(&[Access::Write, Access::Read])).then(|| WrittenDat { slack: vec![0.0; rows], writers })
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most))
}

impl<'a> Runs<'_, 'a> {
    /// Runs the loop in one order, and returns its tables.
    fn run<'e>(&mut self, elements: impl Iterator<Item = &'e usize>) -> Vec<Cow<'a, [u8]>> {
        let mut after = self.sandbox.before.clone();
        for written_dat in self.written.iter_mut().flatten() {
            written_dat.writers.fill(NOBODY);
        }
        for &element in elements {
            self.sandbox.enter(element);
            self.sandbox.call_as_is(self.watchdog, Side::Back, &mut after);
            // The kernel may have added and subtracted numbers as large as those that it read.
            let inputs = self.sandbox.spots.iter().filter(|spot| spot.access == Access::Read);
            let scale = largest(inputs.flat_map(|spot| spot.slot.ty.reals(self.sandbox.row(spot))));
            for spot in 0..self.sandbox.spots.len() {
                self.record(self.sandbox.spots[spot], &after, scale);
            }
            self.sandbox.commit(&after);
        }
        self.sandbox.rewind()
    }

    /// A value that is only written depends on order if it changes twice.
    fn record(&mut self, Spot { slot, row, access, .. }: Spot<'_>, after: &[u8], scale: f64) {
        let subject = self.sandbox.subject;
        let element = self.sandbox.element;
        let ty = &slot.ty;
        let Some(written_dat) = self.written[slot.table].as_mut().filter(|it| access.writes() && row < it.slack.len())
        else {
            return;
        };
        let [old, new] = [&self.sandbox.before, after].map(|snapshot| &snapshot[slot.place.clone()]);
        let slack = ty.rounding() * largest(ty.reals(new)).max(scale);
        written_dat.slack[row] += slack;
        let writers = written_dat.writers.get_mut(layout::span(row..row + 1, old.len() / ty.bytes)).unwrap_or_default();
        for ((old, new), writer) in old.chunks_exact(ty.bytes).zip(new.chunks_exact(ty.bytes)).zip(writers) {
            if !ty.are_alike(old, new, slack) {
                let earlier = std::mem::replace(writer, element as u32);
                if earlier != NOBODY {
                    note(&mut self.first, subject, slot, row, [old, new], Some([earlier as usize, element]));
                }
            }
        }
    }

    fn compare(&mut self, a: &[Cow<'_, [u8]>], b: &[Cow<'_, [u8]>]) {
        let subject = self.sandbox.subject;
        for (table, written_dat) in self.written.iter().enumerate() {
            let Some((written_dat, slot)) = written_dat.as_ref().zip(writer(subject, table)) else { continue };
            let [a, b] = [a, b].map(|tables| Rows::new(&tables[table], subject.tables[table].width));
            for (row, &slack) in written_dat.slack.iter().enumerate() {
                let mut values = a.row(row).chunks_exact(slot.ty.bytes).zip(b.row(row).chunks_exact(slot.ty.bytes));
                if let Some(pair) = values.find(|(a, b)| !slot.ty.are_alike(a, b, slack)) {
                    note(&mut self.first, subject, slot, row, pair.into(), None);
                }
            }
        }
    }
}

/// Keeps a clash if it comes before the `first` so far.
fn note(
    first: &mut Option<Clash>,
    subject: &Subject<'_>,
    slot: &Slot<'_>,
    row: usize,
    values: [&[u8]; 2],
    writers: Option<[usize; 2]>,
) {
    let set = subject.tables[slot.table].set.expect("only dats are compared");
    let precedence = (u64::from(!is_shared(subject, slot.table)), subject.declared(set, row));
    if first.as_ref().is_none_or(|first| precedence < first.precedence) {
        *first =
            Some(Clash { precedence, table: slot.table, row, values: values.map(|it| slot.ty.spell(it)), writers });
    }
}

/// Whether any argument reaches a table through a map.
fn is_shared(subject: &Subject<'_>, table: usize) -> bool {
    subject.slots_of(table).any(|slot| subject.call.args[slot.position].via().is_some())
}

fn describe(subject: &Subject<'_>, Clash { precedence, table, row, values: [a, b], writers }: Clash) -> Finding {
    let writing_slot =
        |element: usize| subject.slots_of(table).find(|it| it.access.writes() && subject.row(it, element) == row);
    let index = |element: usize| subject.declared(subject.call.set, element);
    let all: Vec<usize> = subject.elements.iter().copied().filter(|&element| writing_slot(element).is_some()).collect();
    let element = writers.map_or(all[0], |[first, _]| first);
    let declared_row = precedence.1;
    let what = match writers {
        Some([_, other]) => {
            format!(
                "it writes {a} to row {declared_row}, and element {} writes {b}, so the result depends on their order",
                index(other)
            )
        }
        None => {
            let others: Vec<String> = all[1..].iter().take(8).map(|&element| index(element).to_string()).collect();
            let others = (!others.is_empty()).then(|| format!("; others that write that row: {}", others.join(", ")));
            let reads =
                |it: &&Slot<'_>| it.access == Access::Read && !it.place.is_empty() && is_shared(subject, it.table);
            let reader = subject.slots.iter().find(reads).map(|slot| subject.argument(slot.position, ", "));
            let reader = reader.map(|reader| format!("; {reader}, reads rows that the loop writes"));
            let clues: String = others.into_iter().chain(reader).collect();
            format!("the result depends on the order of elements: row {declared_row} gets {a} or {b}{clues}")
        }
    };
    Finding {
        precedence,
        ..subject.finding(Topic::Order, element, writing_slot(element).map(|slot| slot.position), what)
    }
}
