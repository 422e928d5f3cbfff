//! Whether a loop's result depends on the order of its elements: it is run in three orders.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::finding::{Finding, Topic};
use super::scene::{Scene, Slot};
use super::stage::{Spot, Stage};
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
struct Ledger {
    /// For each row, how far rounding may have moved its values.
    slack: Vec<f64>,
    /// For each value, the last element that changed it. Only for a dat that is never read or added to.
    writers: Vec<u32>,
}

struct Runs<'s, 'a> {
    stage: &'s mut Stage<'a>,
    watchdog: &'s Watchdog,
    /// By table.
    ledgers: Vec<Option<Ledger>>,
    first: Option<Clash>,
}

pub fn find(stage: &mut Stage<'_>, watchdog: &Watchdog) -> Option<Finding> {
    let scene = stage.scene;
    let mut runs =
        Runs { stage, watchdog, ledgers: (0..scene.tables.len()).map(|it| ledger(scene, it)).collect(), first: None };
    runs.stage.rewind();
    let forwards = runs.run(scene.elements.iter());
    let mut shuffled = scene.elements.clone();
    shuffled.sort_by_cached_key(|&element| xxh3_64(&scene.declared(scene.call.set, element).to_le_bytes()));
    // Going backwards swaps every pair, but cannot tell a sequence from its mirror image.
    let backwards = runs.run(scene.elements.iter().rev());
    runs.compare(&forwards, &backwards);
    drop(backwards);
    let at_random = runs.run(shuffled.iter());
    runs.compare(&forwards, &at_random);
    let clash = runs.first.take()?;
    Some(if runs.run(scene.elements.iter()) == forwards { describe(scene, clash) } else { Finding::unrepeatable() })
}

fn writer<'a>(scene: &'a Scene<'a>, table: usize) -> Option<&'a Slot<'a>> {
    scene.slots_of(table).find(|slot| slot.access.writes())
}

/// None for a dat of the program's own type that is summed or updated, as rounding cannot be told from a bug there.
fn ledger(scene: &Scene<'_>, table: usize) -> Option<Ledger> {
    let ty = &writer(scene, table)?.ty;
    let set = scene.tables[table].set?;
    let rows = scene.mesh[set].sizes.owned;
    let dim = scene.tables[table].width / ty.bytes;
    let is_only = |modes: &[Access]| scene.slots_of(table).all(|slot| modes.contains(&slot.access));
    let writers = vec![NOBODY; if is_only(&[Access::Write]) { layout::extent(rows, dim) } else { 0 }];
    (ty.is_known() || is_only(&[Access::Write, Access::Read])).then(|| Ledger { slack: vec![0.0; rows], writers })
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most))
}

impl<'a> Runs<'_, 'a> {
    /// Runs the loop in one order, and returns its tables.
    fn run<'e>(&mut self, elements: impl Iterator<Item = &'e usize>) -> Vec<Cow<'a, [u8]>> {
        let mut after = self.stage.before.clone();
        self.ledgers.iter_mut().flatten().for_each(|ledger| ledger.writers.fill(NOBODY));
        for &element in elements {
            self.stage.enter(element);
            self.stage.call_as_is(self.watchdog, Side::Back, &mut after);
            // The kernel may have added and subtracted numbers as large as those that it read.
            let inputs = self.stage.spots.iter().filter(|spot| spot.access == Access::Read);
            let scale = largest(inputs.flat_map(|spot| spot.slot.ty.reals(self.stage.row(spot))));
            for spot in 0..self.stage.spots.len() {
                self.record(self.stage.spots[spot], &after, scale);
            }
            self.stage.commit(&after);
        }
        self.stage.rewind()
    }

    /// A value that is only written depends on order if it changes twice.
    fn record(&mut self, Spot { slot, row, access, .. }: Spot<'_>, after: &[u8], scale: f64) {
        let scene = self.stage.scene;
        let element = self.stage.element;
        let ty = &slot.ty;
        let Some(ledger) = self.ledgers[slot.table].as_mut().filter(|it| access.writes() && row < it.slack.len())
        else {
            return;
        };
        let [old, new] = [&self.stage.before, after].map(|snapshot| &snapshot[slot.room.clone()]);
        let slack = ty.rounding() * largest(ty.reals(new)).max(scale);
        ledger.slack[row] += slack;
        let writers = ledger.writers.get_mut(layout::span(row..row + 1, old.len() / ty.bytes)).unwrap_or_default();
        for ((old, new), writer) in old.chunks_exact(ty.bytes).zip(new.chunks_exact(ty.bytes)).zip(writers) {
            if !ty.are_alike(old, new, slack) {
                let earlier = std::mem::replace(writer, element as u32);
                if earlier != NOBODY {
                    note(&mut self.first, scene, slot, row, [old, new], Some([earlier as usize, element]));
                }
            }
        }
    }

    fn compare(&mut self, a: &[Cow<'_, [u8]>], b: &[Cow<'_, [u8]>]) {
        let scene = self.stage.scene;
        for (table, ledger) in self.ledgers.iter().enumerate() {
            let Some((ledger, slot)) = ledger.as_ref().zip(writer(scene, table)) else { continue };
            let [a, b] = [a, b].map(|tables| Rows::new(&tables[table], scene.tables[table].width));
            for (row, &slack) in ledger.slack.iter().enumerate() {
                let mut values = a.row(row).chunks_exact(slot.ty.bytes).zip(b.row(row).chunks_exact(slot.ty.bytes));
                if let Some(pair) = values.find(|(a, b)| !slot.ty.are_alike(a, b, slack)) {
                    note(&mut self.first, scene, slot, row, pair.into(), None);
                }
            }
        }
    }
}

/// Keeps a clash if it comes before the `first` so far.
fn note(
    first: &mut Option<Clash>,
    scene: &Scene<'_>,
    slot: &Slot<'_>,
    row: usize,
    values: [&[u8]; 2],
    writers: Option<[usize; 2]>,
) {
    let set = scene.tables[slot.table].set.expect("only dats have ledgers");
    let precedence = (u64::from(!is_shared(scene, slot.table)), scene.declared(set, row));
    if first.as_ref().is_none_or(|first| precedence < first.precedence) {
        *first =
            Some(Clash { precedence, table: slot.table, row, values: values.map(|it| slot.ty.spell(it)), writers });
    }
}

/// Whether any argument reaches a table through a map.
fn is_shared(scene: &Scene<'_>, table: usize) -> bool {
    scene.slots_of(table).any(|slot| scene.call.args[slot.position].via().is_some())
}

fn describe(scene: &Scene<'_>, Clash { precedence, table, row, values: [a, b], writers }: Clash) -> Finding {
    let writing_slot =
        |element: usize| scene.slots_of(table).find(|it| it.access.writes() && scene.row(it, element) == row);
    let index = |element: usize| scene.declared(scene.call.set, element);
    let all: Vec<usize> = scene.elements.iter().copied().filter(|&element| writing_slot(element).is_some()).collect();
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
            let reads = |it: &&Slot<'_>| it.access == Access::Read && !it.room.is_empty() && is_shared(scene, it.table);
            let reader = scene.slots.iter().find(reads).map(|slot| scene.argument(slot.position, ", "));
            let reader = reader.map(|reader| format!("; {reader}, reads rows that the loop writes"));
            let clues: String = others.into_iter().chain(reader).collect();
            format!("the result depends on the order of elements: row {declared_row} gets {a} or {b}{clues}")
        }
    };
    Finding {
        precedence,
        ..scene.finding(Topic::Order, element, writing_slot(element).map(|slot| slot.position), what)
    }
}
