//! How a loop could be a stage of a fused kernel, and what a gather would cost.

use std::rc::Rc;

use super::inverse::{Census, Extent, InverseMap, Order, Source};
use super::member::{MapSlot, Member};
use crate::base::{Access, SetId};
use crate::mesh::Mesh;
use crate::pattern::fusion::{Gather, MapColumn, SLICE, VisitList, Word};
use crate::pattern::{ArgPattern, Pattern};
use crate::task::Via;

/// A thread holds no longer rows in its registers.
const LONGEST_ROW: usize = 256;
/// A gather runs an element once for each side.
const MOST_SIDES: usize = 4;
/// A thread makes its visits in turn, so a row with more than this would hold up the device.
const DEEPEST: usize = 64;
/// A list up to this depth is padded to it, if that is cheap, so that a thread need not look up its slice.
const DEEPEST_FIXED: usize = 16;
/// Padding is worth it up to this factor, for a list of one depth or a list for each side.
const CHEAP_PADDING: f64 = 1.15;
/// With more than this factor of padding, too many threads stand idle for a gather to win.
const HOPELESS_PADDING: usize = 4;
/// To add a byte by atomics costs no more than to read this many.
const ATOMIC_COST: usize = 4;
/// This many visits, up to this depth, take less time than a launch.
const FEW_VISITS: usize = 1 << 16;
const SHALLOW: usize = 4;
/// So do these, for each visit, beside the rest of a kernel: they are those of a boundary.
const ROWS_FOR_A_VISIT: usize = 4;

/// What the cost model expects of a gather, against atomics or colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    /// It adds little to a kernel that runs anyway.
    Cheap,
    /// It trades atomics for repeated arithmetic, so only timing can tell.
    Open,
    Hopeless,
}

/// A loop as a gather.
#[derive(Debug)]
pub struct Gathering {
    /// The set whose rows it changes.
    pub set: SetId,
    pub gather: Gather,
    /// One for each of the gather's lists.
    pub inverses: Vec<InverseMap>,
    pub prospect: Prospect,
    only_side: Option<Via>,
}

impl Gathering {
    pub fn is_only_side(&self, via: Via) -> bool {
        self.only_side == Some(via)
    }
}

#[derive(Clone, Debug)]
pub enum Form {
    InPlace,
    Gathered(Rc<Gathering>),
}

impl Form {
    /// The set of a kernel that has `member` in this form.
    pub fn set(&self, member: &Member<'_>) -> SetId {
        match self {
            Self::InPlace => member.call.set,
            Self::Gathered(gathering) => gathering.set,
        }
    }
}

/// Whether threads can hold its rows, and those are all of their dats' storage.
fn has_plain_rows(member: &Member<'_>, mesh: &Mesh) -> bool {
    member.call.dats().all(|arg| member.has_whole_dat(arg, mesh))
        && member.pattern.dats().all(|(_, arg)| arg.row_bytes() <= LONGEST_ROW)
}

pub fn can_run_in_place(member: &Member<'_>, mesh: &Mesh, allows_atomics: bool) -> bool {
    let pattern = member.pattern;
    let is_free = if allows_atomics { !pattern.needs_colours() } else { !pattern.has_contested_dats() };
    is_free && has_plain_rows(member, mesh)
}

/// The loop as a gather, if it can be one. `census` counts the visits through some sides.
pub fn gathering(
    member: &Member<'_>,
    mesh: &Mesh,
    is_reproducible: bool,
    census: impl FnOnce(&[MapSlot]) -> Rc<Census>,
) -> Option<Gathering> {
    let sides = sides(member, mesh).filter(|_| !member.has_results() && has_plain_rows(member, mesh))?;
    if is_reproducible && !adds_in_order(member, &sides) {
        return None;
    }
    let slots: Vec<MapSlot> = sides.iter().map(|&side| member.slot_of(side)).collect();
    let set = mesh[slots[0].0].to;
    let rows = mesh[set].sizes.owned;
    let census = census(&slots);
    let lists = lists(&census, rows, is_reproducible);
    let order = if is_reproducible || member.pattern.needs_colours() { Order::Numbered } else { Order::Stored };

    let only_side = member.call.args[sides[0].0].via().filter(|_| sides.len() == 1);
    let gather = Gather { sides, lists: lists.iter().map(|(list, _)| list.clone()).collect(), repeats_lists: false };
    let inverse = |(list, layers): &(VisitList, usize)| {
        let source = |word| match word {
            Word::Element => Source::Element,
            Word::Entry(column) => Source::Entry(member.slot_of(column)),
            Word::OtherSide(other) => Source::OtherSide(other),
        };
        let words = gather.words(list, member.pattern, 0..member.pattern.0.len()).into_iter().map(source).collect();
        let sides = slots[list.sides.clone()].to_vec();
        InverseMap { list: VisitList { sides: 0..sides.len(), ..*list }, sides, words, order, layers: *layers }
    };
    let inverses: Vec<InverseMap> = lists.iter().map(inverse).collect();
    let layers = lists.iter().map(|(_, layers)| layers).sum();
    let prospect = match prospect(Extent { layers, ..census.together }, rows, is_reproducible) {
        Prospect::Open if !is_reproducible && outweighs_atomics(member.pattern, &inverses) => Prospect::Hopeless,
        prospect => prospect,
    };
    inverses.iter().all(|inverse| fits(inverse, mesh)).then_some(Gathering {
        set,
        gather,
        inverses,
        prospect,
        only_side,
    })
}

/// The columns through which it changes rows, if those are on one set and no element can see another's changes there
/// but in its turn.
fn sides(member: &Member<'_>, mesh: &Mesh) -> Option<Vec<MapColumn>> {
    let pattern = member.pattern;
    let mut sides = Vec::new();
    for (position, arg) in pattern.dats().filter(|&(position, _)| pattern.is_written(position)) {
        if !arg.indirect || !arg.access.writes() {
            return None;
        }
        for column in member.columns_of(position) {
            if !sides.contains(&column) {
                sides.push(column);
            }
        }
    }
    let target = |&side: &MapColumn| mesh[member.slot_of(side).0].to;
    let set = target(sides.first()?);
    let most = if pattern.needs_colours() { 1 } else { MOST_SIDES };
    (sides.len() <= most && sides.iter().all(|side| target(side) == set)).then_some(sides)
}

/// Whether an element's increments to a dat come in the order of the sides, as its visits to one row do.
fn adds_in_order(member: &Member<'_>, sides: &[MapColumn]) -> bool {
    let increments = || member.pattern.dats().filter(|(_, arg)| arg.access == Access::Increment);
    increments().all(|(_, arg)| {
        let sharing = increments().filter(|(_, other)| other.same_dat_as == arg.same_dat_as);
        let columns = sharing.flat_map(|(position, _)| member.columns_of(position));
        columns.map(|column| sides.iter().position(|&side| side == column)).is_sorted()
    })
}

/// A gather's lists, each with its layers.
fn lists(census: &Census, rows: usize, is_reproducible: bool) -> Vec<(VisitList, usize)> {
    let is_cheap = |layers: usize, least: usize| layers as f64 <= CHEAP_PADDING * least as f64;
    let list = |sides, extent: &Extent| {
        let padded = extent.depth * rows.div_ceil(SLICE);
        let is_fixed = extent.depth <= DEEPEST_FIXED && is_cheap(padded, extent.layers);
        let layers = if is_fixed { padded } else { extent.layers };
        let is_deep = layers > SHALLOW * rows.div_ceil(SLICE);
        (VisitList { sides, depth: is_fixed.then_some(extent.depth), is_deep }, layers)
    };
    let apart: Vec<_> = census.apart.iter().enumerate().map(|(side, extent)| list(side..side + 1, extent)).collect();
    let together = list(0..apart.len(), &census.together);
    let is_as_regular = together.0.depth.is_none() || apart.iter().all(|(list, _)| list.depth.is_some());
    let prefers_apart = !is_reproducible && is_as_regular && is_cheap(apart.iter().map(|it| it.1).sum(), together.1);
    if prefers_apart { apart } else { vec![together] }
}

fn prospect(Extent { visits, depth, layers }: Extent, rows: usize, is_reproducible: bool) -> Prospect {
    let padded = layers * SLICE;
    let is_small = padded <= FEW_VISITS.max(rows / ROWS_FOR_A_VISIT);
    // A reproducible loop's other way is no atomics but two kernels, and it cannot run ahead of another.
    let is_dense = padded <= HOPELESS_PADDING * visits || is_reproducible;
    match () {
        _ if depth > DEEPEST || visits == 0 => Prospect::Hopeless,
        _ if is_small && depth <= SHALLOW => Prospect::Cheap,
        _ if is_small || is_dense => Prospect::Open,
        _ => Prospect::Hopeless,
    }
}

/// Whether a gather would read so much more for each element that it cannot win. That is its lists, and its element's
/// own rows once for each further side, as when a small matrix is applied.
fn outweighs_atomics(pattern: &Pattern, inverses: &[InverseMap]) -> bool {
    let sides: usize = inverses.iter().map(|inverse| inverse.sides.len()).sum();
    let words: usize = inverses.iter().map(|inverse| inverse.sides.len() * inverse.words.len()).sum();
    let bytes = |is_wanted: fn(&ArgPattern) -> bool| -> usize {
        pattern.dats().filter(|(_, arg)| is_wanted(arg)).map(|(_, arg)| arg.rows() * arg.row_bytes()).sum()
    };
    let lists = words.saturating_sub(pattern.columns().count()) * size_of::<u32>();
    let further = lists + (sides - 1) * bytes(|arg| !arg.indirect);
    !pattern.needs_colours() && further > ATOMIC_COST * bytes(|arg| arg.access.writes())
}

/// Whether 32 bits hold its words, with their tags, and their positions.
fn fits(inverse: &InverseMap, mesh: &Mesh) -> bool {
    let sets = inverse.maps().flat_map(|map| [mesh[map].from, mesh[map].to]);
    let largest = sets.map(|set| mesh[set].sizes.total()).max().unwrap_or(0);
    inverse.list.tagged(largest as u32, 0).is_some() && inverse.bytes() / size_of::<u32>() <= i32::MAX as usize
}
