//! The description of a fused kernel: several loops, which a device thread runs in turn for one element of one set.
//!
//! The thread **holds** its element's rows in registers from the first stage to the last. All else is read from memory
//! as it was before the kernel. So no stage may reach a dat that an earlier one has changed, except by the held row.

use std::ops::Range;

use super::{ArgPattern, Pattern};

/// Visits are stored together for this many consecutive elements of the kernel's set.
pub const SLICE: usize = 32;
/// The first word of a visit that only pads its slice. Its other words are zeros.
pub const NO_VISIT: u32 = u32::MAX;

/// A map column of a pattern: the position of the first argument that goes through it, and a slot of that argument.
pub type MapColumn = (usize, usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    /// The arguments of all its loops, one loop after another. `same_dat_as` spans the loops. `same_entry_as` may do so
    /// among those that run in place. A reduction that nothing reads, and its infos, are `Work` globals here.
    pub pattern: Pattern,
    pub stages: Vec<Stage>,
    /// One for each dat that a stage takes directly in place, or through a side.
    pub rows: Vec<HeldRow>,
}

/// One of the loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// Its part of the pattern.
    pub args: Range<usize>,
    /// `None` for a loop on the kernel's set, which runs in place. Through maps, that may read, and add atomically.
    pub gather: Option<Gather>,
}

/// A loop that runs from the side of the rows that it changes through maps. A thread **visits** each element that leads
/// to its own: it calls the kernel, and keeps what that does to its own rows. The loop has no other effects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    /// The columns through which the loop changes rows. All lead to the kernel's set. An element has a visit for each.
    pub sides: Vec<MapColumn>,
    /// They run in turn. One for all sides can keep the declared order. One for each lets the compiler drop the work
    /// for other sides, but needs more padding.
    pub lists: Vec<VisitList>,
    /// Whether the stage before is gathered through the very same lists.
    pub repeats_lists: bool,
}

/// The shape of a list of visits, which is an inverse map in sliced ELLPACK form.
///
/// A slice has as many layers as the most visits that one of its elements has. Word `w` of element `n`'s `k`th visit is
/// at `((first + k) * words + w) * SLICE + n % SLICE`, where `first` is the first layer of the slice `n / SLICE`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VisitList {
    /// Its part of the gather's sides.
    pub sides: Range<usize>,
    /// The layers of every slice. With `None`, a second array has each slice's first layer, and then the total.
    pub depth: Option<usize>,
    /// Whether slices have so many layers, in the mean, that it pays to load each visit's rows during the one before.
    pub is_deep: bool,
}

/// What a word of a visit holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// The visited element.
    Element,
    /// Its entry in this column.
    Entry(MapColumn),
    /// Its entry for the `k`th of the list's sides, not counting the visit's own.
    OtherSide(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeldRow {
    /// The first argument on the dat.
    pub dat: usize,
    pub origin: Origin,
    pub fate: Fate,
}

/// What a held row starts as. The compiler drops a load that the kernel overwrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Loaded,
    /// All its bits are known to be zero.
    Zeros,
    /// It is known to equal what the held row of this dat starts as, which is `Loaded`.
    SameAs(usize),
}

/// What becomes of a held row after the last stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    /// It has not changed, or nothing will see it.
    Dropped,
    /// It goes to a table that each launch names: the dat's own, a second copy if other threads still read that, or none.
    Stored,
    /// It is stored where it differs from its origin, which memory holds. That suits a residual that is zeroed again.
    StoredIfChanged,
}

impl Fusion {
    /// A stage's arguments, with their positions.
    pub fn args(&self, stage: &Stage) -> impl Iterator<Item = (usize, &ArgPattern)> + Clone {
        stage.args.clone().zip(&self.pattern.0[stage.args.clone()])
    }
}

impl Gather {
    /// The words of each visit in `list`, for the loop with these `args` of the `pattern`.
    pub fn words(&self, list: &VisitList, pattern: &Pattern, args: Range<usize>) -> Vec<Word> {
        let sides = &self.sides[list.sides.clone()];
        let columns = pattern.columns().filter(|column| args.contains(&column.0) && !sides.contains(column));
        let mut words: Vec<Word> = (0..sides.len() - 1).map(Word::OtherSide).chain(columns.map(Word::Entry)).collect();
        if words.is_empty() || pattern.0[args].iter().any(ArgPattern::needs_element) {
            words.push(Word::Element);
        }
        words
    }
}

impl VisitList {
    /// The low bits of a visit's first word, which hold its side.
    pub fn tag_bits(&self) -> u32 {
        self.sides.len().next_power_of_two().ilog2()
    }

    /// A visit's first word, if its `value` fits. `side` counts within the list.
    pub fn tagged(&self, value: u32, side: usize) -> Option<u32> {
        (value < NO_VISIT >> self.tag_bits()).then(|| value << self.tag_bits() | side as u32)
    }
}
