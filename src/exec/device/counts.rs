//! Which of a call's values its kernel is compiled for, and a limit on the kernels that this takes.

use rustc_hash::FxHashSet;

use super::source::{Image, Item, Known, Pointer, Subject, TableStorage};
use crate::base::Access;
use crate::task::{Arg, DeviceCode};

/// A loop has up to this many kernels for its counts, which is enough for the orders of a p-multigrid cycle. Beyond that,
/// the count that has had most values stops being one.
const MOST_VARIANTS: usize = 6;
/// Anything longer is no table of counts.
const LARGEST_COUNTS: usize = 1 << 10;
/// Constant memory holds this much of constants and tables.
const LARGEST_INLINED: usize = 60 << 10;
/// A table keeps its alignment up to this, which is that of the heap.
const ALIGNMENT: usize = 16;

/// A loop's kernels, of type `T`, for the counts that it has had.
pub struct Variants<T> {
    kept: Vec<(Known, T)>,
    /// How many of those were made before the last of the `varying` was given up.
    outdated: usize,
    varying: Vec<Subject>,
}

impl<T> Default for Variants<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), outdated: 0, varying: Vec::new() }
    }
}

impl<T> Variants<T> {
    /// The variant for all that is `known`, or for as much of it as does not keep varying.
    pub fn get_or_insert(&mut self, mut known: Known, make: impl FnOnce(&Known) -> T) -> &mut T {
        let position = loop {
            known.0.retain(|item| !self.varying.contains(&item.subject()));
            if let Some(position) = self.kept.iter().rposition(|(kept, _)| *kept == known) {
                break position;
            }
            let current = &self.kept[self.outdated..];
            let values = |item: &&Item| {
                let earlier = current.iter().flat_map(|(kept, _)| &kept.0).filter(|it| it.subject() == item.subject());
                earlier.chain([*item]).collect::<FxHashSet<_>>().len()
            };
            match known.0.iter().max_by_key(values).filter(|_| current.len() >= MOST_VARIANTS) {
                Some(item) => {
                    self.varying.push(item.subject());
                    self.outdated = self.kept.len();
                }
                None => {
                    let variant = make(&known);
                    self.kept.push((known, variant));
                    break self.kept.len() - 1;
                }
            }
        };
        &mut self.kept[position].1
    }
}

/// A call's counts, and the places of its tables.
pub fn known(code: &DeviceCode, args: &[Arg]) -> Known {
    let mut items = Vec::new();
    for (position, (arg, parameter)) in args.iter().zip(&code.facts.parameters).enumerate() {
        if let Arg::Global(global, Access::Read) = arg
            && parameter.is_count
            && global.bytes.len() <= LARGEST_COUNTS
        {
            items.push(Item::Global(position, global.value()));
        }
    }
    let mut holders = Vec::new();
    for (number, variable) in code.facts.variables.iter().enumerate() {
        let pointers = pointers_in(code, &variable.bytes);
        if !pointers.is_empty() || variable.is_count && variable.bytes.len() <= LARGEST_COUNTS {
            let image = Image { number, bytes: code.constants[variable.bytes.clone()].to_vec(), pointers };
            if image.pointers.is_empty() { items.push(Item::Variable(image)) } else { holders.push(image) }
        }
    }
    items.extend(inlined(code, holders));
    Known(items)
}

fn pointers_in(code: &DeviceCode, variable: &std::ops::Range<usize>) -> Vec<Pointer> {
    let mut pointers = Vec::new();
    for (number, table) in code.tables.iter().enumerate() {
        for &at in table.pointers.iter().filter(|at| variable.contains(at)) {
            let address: usize = bytemuck::pod_read_unaligned(&code.constants[at..][..size_of::<usize>()]);
            let distance = address.wrapping_sub(table.outline.blocks[0].start) as isize;
            pointers.push(Pointer { offset: at - variable.start, table: number, distance });
        }
    }
    pointers.sort_unstable();
    pointers
}

/// A kernel's tables as a part of it, if all are small and simple. Pointers into one table may be compared, so either all
/// lead to that part or none does.
fn inlined(code: &DeviceCode, mut holders: Vec<Image>) -> Option<Item> {
    // A GPU's compiler takes no address outside its array for a constant, as that of a table which counts from 1 is.
    let is_constant = |pointer: &Pointer| {
        let length = code.tables[pointer.table].outline.blocks[0].len();
        pointer.offset.is_multiple_of(size_of::<usize>()) && (0..=length as isize).contains(&pointer.distance)
    };
    let is_simple = |holder: &Image| holder.bytes.len() <= LARGEST_COUNTS && holder.pointers.iter().all(is_constant);
    if holders.is_empty() || !holders.iter().all(is_simple) {
        return None;
    }
    let mut places = Vec::new();
    let mut end = 0usize;
    for (number, table) in code.tables.iter().enumerate() {
        let [block] = &table.outline.blocks[..] else { return None };
        let holds_counts = |holder: &Image| {
            code.facts.variables[holder.number].is_count && holder.pointers.iter().any(|it| it.table == number)
        };
        if (1..=LARGEST_COUNTS).contains(&block.len())
            && block.start.is_multiple_of(ALIGNMENT)
            && holders.iter().any(holds_counts)
        {
            places.push(TableStorage::Literal(table.contents[0].to_vec()));
        } else {
            let start = end.next_multiple_of(ALIGNMENT) + block.start % ALIGNMENT;
            end = start + block.len().max(1);
            places.push(TableStorage::Stored(start..end));
        }
    }
    for Image { bytes, pointers, .. } in &mut holders {
        for pointer in pointers {
            bytes[pointer.offset..][..size_of::<usize>()].fill(0);
        }
    }
    (code.constants.len() + end <= LARGEST_INLINED).then_some(Item::Tables(holders, places))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each call, with these values of two globals, how many of them its kernel is compiled for. Then the kernels.
    fn variants(calls: impl Iterator<Item = [u8; 2]>) -> (Vec<usize>, usize) {
        let mut variants = Variants::default();
        let known = |values: [u8; 2]| Known((0..2).map(|at| Item::Global(at, vec![values[at]])).collect());
        let counts = calls.map(|values| *variants.get_or_insert(known(values), |known| known.0.len())).collect();
        (counts, variants.kept.len())
    }

    #[test]
    fn the_orders_of_a_cycle_each_get_a_kernel() {
        assert_eq!(variants((0..40).map(|call| [call % 5, 1])), (vec![2; 40], 5));
    }

    #[test]
    fn a_step_number_stops_being_a_count_and_an_order_does_not() {
        let (counts, kernels) = variants((0..200).map(|step| [step, step % 2]));
        assert_eq!(counts[MOST_VARIANTS..], [1; 200 - MOST_VARIANTS]);
        assert_eq!(kernels, MOST_VARIANTS + 2);
    }
}
