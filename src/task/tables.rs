//! Follows the pointers in a kernel's constants to the tables that a device needs copies of.

use std::borrow::Cow;
use std::ops::Range;

use lop2_loop_abi::Extent;
use rustc_hash::FxHashMap;

use super::slow::Slow;
use super::{Link, Table};
use crate::sys::objects;

/// A `lop2_pointer`, decoded.
pub struct Pointer {
    pub name: String,
    pub offset: usize,
    pub extent: Extent,
    pub value_bytes: usize,
    pub pointers: Vec<Pointer>,
}

impl Pointer {
    /// Where in its holder it has addresses.
    fn offsets(&self) -> impl Iterator<Item = usize> + use<> {
        let count = if self.extent == Extent::UpToNext { 2 } else { 1 };
        (self.offset..).step_by(size_of::<usize>()).take(count)
    }

    /// The values that it is sure to lead to, unless it is NULL.
    pub fn values(&self, holder: &[u8]) -> Option<Range<usize>> {
        self.values_by(|offset| usize::from_ne_bytes(*holder[offset..].first_chunk().expect("it is in its holder")))
    }

    /// As [`Self::values`], where `address` reads the pointer at an offset in the holder.
    pub fn values_by(&self, address: impl Fn(usize) -> usize) -> Option<Range<usize>> {
        let start = (self.extent != Extent::Unread).then(|| address(self.offset)).filter(|&start| start != 0)?;
        Some(match self.extent {
            Extent::UpToNext => start..address(self.offset + size_of::<usize>()),
            _ => start..start.saturating_add(self.value_bytes),
        })
    }

    /// Readable memory with all that it may lead to. Unless `is_live`, it may be in memory that holds no such pointer.
    fn block(&self, values: &Range<usize>, is_live: bool) -> Result<Range<usize>, Slow> {
        let is_within = |object: &Range<usize>| values.start <= values.end && values.end <= object.end;
        let block = match self.extent {
            Extent::UpToNext if is_live || values.start == values.end => Some(values.clone()),
            Extent::WithinObject if self.pointers.is_empty() => objects::reachable_from(values.start, self.value_bytes),
            Extent::WithinObject => objects::holding(values.start),
            _ => objects::holding(values.start).filter(is_within).map(|_| values.clone()),
        };
        block.ok_or_else(|| Slow::UnboundedTable(self.name.clone()))
    }
}

/// The tables that `pointers` lead to from a kernel's `constants`, or why a device cannot have them.
///
/// # Safety
/// The constants are the program's present ones, and the program does not run while the tables are in use.
pub(super) unsafe fn gather(constants: &mut [u8], pointers: &[Pointer]) -> Result<Vec<Table>, Slow> {
    let mut tables = Vec::new();
    let mut of_numbers: Vec<(Range<usize>, Vec<usize>)> = Vec::new();
    for pointer in pointers {
        if pointer.extent == Extent::Unread {
            constants[pointer.offset..][..pointer.value_bytes].fill(0);
        }
        let Some(values) = pointer.values(constants) else { continue };
        let block = pointer.block(&values, true)?;
        if pointer.pointers.is_empty() {
            of_numbers.push((block, pointer.offsets().collect()));
            continue;
        }
        let mut gathering = Gathering::default();
        // SAFETY: `block` has found the memory to be readable.
        unsafe { gathering.add(pointer, values.start, block, true) }?;
        tables.push(Table { pointers: pointer.offsets().collect(), ..gathering.table });
    }

    // Pointers into one array must stay as far apart as they are.
    of_numbers.sort_unstable_by_key(|(block, _)| block.start);
    of_numbers.dedup_by(|(block, offsets), (kept, kept_offsets)| {
        let touches = block.start <= kept.end;
        if touches {
            kept.end = kept.end.max(block.end);
            kept_offsets.append(offsets);
        }
        touches
    });
    for (block, pointers) in of_numbers {
        // SAFETY: it is made of readable blocks.
        let mut table = Table { contents: vec![unsafe { contents(&block) }], pointers, ..Table::default() };
        table.outline.blocks.push(block);
        tables.push(table);
    }
    // A kernel's source may follow their order, which must then be the same in the next run.
    tables.sort_by_key(|table| table.pointers.iter().min().copied());
    Ok(tables)
}

/// # Safety
/// The memory is readable, and only the library runs while the result is in use.
unsafe fn contents(block: &Range<usize>) -> Cow<'static, [u8]> {
    if block.is_empty() {
        return Cow::Borrowed(&[]);
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(block.start), block.len()) };
    // The stack has the library's own frames too, which go on changing.
    if objects::stack_holding(block.end - 1).is_some() { Cow::Owned(bytes.to_vec()) } else { Cow::Borrowed(bytes) }
}

/// A table whose values hold pointers, with all that they lead to.
#[derive(Default)]
struct Gathering {
    table: Table,
    /// The number of each block, by the description of its values, and by its memory with their place in that.
    numbers: FxHashMap<(*const Pointer, Range<usize>, usize), usize>,
}

impl Gathering {
    /// Adds the block that `pointer` leads into at `address`, and returns its number.
    ///
    /// # Safety
    /// As for [`contents`].
    unsafe fn add(
        &mut self,
        pointer: &Pointer,
        address: usize,
        block: Range<usize>,
        is_live: bool,
    ) -> Result<usize, Slow> {
        let first = if pointer.pointers.is_empty() { 0 } else { (address - block.start) % pointer.value_bytes };
        let next = self.table.contents.len();
        let from = *self.numbers.entry((pointer, block.clone(), first)).or_insert(next);
        if from != next {
            return Ok(from);
        }
        // SAFETY: the caller vouches for it.
        let bytes = unsafe { contents(&block) };
        self.table.contents.push(bytes.clone());
        self.table.outline.blocks.push(block);

        let is_live = is_live && pointer.extent == Extent::UpToNext;
        for inner in &pointer.pointers {
            let mut last: Option<Range<usize>> = None;
            for (position, value) in bytes[first..].chunks_exact(pointer.value_bytes).enumerate() {
                let Some(values) = inner.values(value) else { continue };
                // The rows of a matrix are often parts of one block, which need not be searched for again.
                let is_around = |block: &Range<usize>| block.start < values.start && values.end < block.end;
                let block = match last.filter(|block| inner.extent == Extent::WithinObject && is_around(block)) {
                    Some(block) => block,
                    None => inner.block(&values, is_live)?,
                };
                last = Some(block.clone());
                // SAFETY: `block` has found the memory to be readable.
                let to = unsafe { self.add(inner, values.start, block, is_live) }?;
                let start = first + position * pointer.value_bytes;
                self.table.outline.links.extend(inner.offsets().map(|offset| Link {
                    from,
                    offset: start + offset,
                    to,
                }));
            }
        }
        Ok(from)
    }
}
