//! The schedule for a device loop that does without atomics: one launch for each colour of elements, or of blocks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::colour::{by_colour, colour};
use crate::base::Local;
use crate::device::BLOCK_THREADS;
use crate::mesh::{Mesh, layout};
use crate::pattern::{Conflicts, Section};
use crate::task::{Analysis, Loop};

/// One device thread runs this many elements, or one block this many tiles, in about the time of a launch.
const WORTH_A_LAUNCH: usize = 4;

/// `Tile` in `loop.cuh`: a block's elements, under two-level colouring.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Tile {
    pub begin: u32,
    pub end: u32,
    pub colours: u32,
    /// The colour of each.
    pub colour: [u8; BLOCK_THREADS],
}

/// One launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    /// Its part of the plan's order.
    pub positions: Range<usize>,
    /// Whether these are several tiny colours, which one thread or block must run in turn.
    pub serial: bool,
}

impl Wave {
    pub fn of(positions: Range<usize>) -> Self {
        Self { serial: positions.len() < WORTH_A_LAUNCH, positions }
    }
}

/// The launches of one section of a loop.
#[derive(Debug)]
pub struct DevicePlan<Item> {
    /// The elements or tiles, by colour, and in storage order within a colour.
    pub order: Vec<Item>,
    pub waves: Vec<Wave>,
}

impl<Item> DevicePlan<Item> {
    fn new(colours: &[u32], mut item: impl FnMut(usize) -> Item) -> Self {
        let mut plan = Self { order: Vec::with_capacity(colours.len()), waves: Vec::new() };
        for group in by_colour(colours) {
            let wave = Wave::of(plan.order.len()..plan.order.len() + group.len());
            plan.order.extend(group.into_iter().map(|number| item(number as usize)));
            match plan.waves.last_mut() {
                Some(last) if last.serial && wave.serial => last.positions.end = wave.positions.end,
                _ => plan.waves.push(wave),
            }
        }
        plan
    }
}

impl DevicePlan<Local> {
    /// Colours `elements` one by one: in storage order, or in that of the rows in `former`, which then decides which of
    /// two that meet runs first.
    fn of_elements(elements: Range<usize>, former: Option<&[Local]>, conflicts: &Conflicts<'_>) -> Self {
        let first = elements.start;
        let element = |turn: usize| former.map_or(first + turn, |rows| rows[first + turn].index());
        let by_turn =
            colour(elements.len(), conflicts.targets(), |turn| conflicts.touched(element(turn)..element(turn) + 1));
        let mut colours = vec![0; elements.len()];
        for (turn, colour) in by_turn.into_iter().enumerate() {
            colours[element(turn) - first] = colour;
        }
        Self::new(&colours, |item| Local::new(first + item))
    }
}

impl DevicePlan<Tile> {
    /// Colours blocks of `elements`, and then the elements within each.
    fn of_tiles(elements: Range<usize>, conflicts: &Conflicts<'_>) -> Self {
        let blocks: Vec<_> = layout::blocks(elements, BLOCK_THREADS).collect();
        let colours = colour(blocks.len(), conflicts.targets(), |block| conflicts.touched(blocks[block].clone()));
        let mut taken = vec![0; conflicts.targets()];
        Self::new(&colours, |block| tile(blocks[block].clone(), conflicts, &mut taken))
    }
}

/// The plans of a loop's sections, with its elements coloured one by one.
pub fn colour_elements(mesh: &Mesh, call: &Loop<'_>, analysis: &Analysis) -> [DevicePlan<Local>; 3] {
    let former = mesh[call.set].former_rows().map(|rows| rows.as_slice());
    plan_sections(mesh, call, analysis, |elements, conflicts| DevicePlan::of_elements(elements, former, conflicts))
}

/// The same by blocks.
pub fn colour_tiles(mesh: &Mesh, call: &Loop<'_>, analysis: &Analysis) -> [DevicePlan<Tile>; 3] {
    plan_sections(mesh, call, analysis, DevicePlan::of_tiles)
}

fn plan_sections<Item>(
    mesh: &Mesh,
    call: &Loop<'_>,
    analysis: &Analysis,
    plan: impl Fn(Range<usize>, &Conflicts<'_>) -> DevicePlan<Item>,
) -> [DevicePlan<Item>; 3] {
    let conflicts = Conflicts::new(mesh, &analysis.contested_columns);
    Section::ALL.map(|section| plan(section.elements(mesh[call.set].sizes, analysis.reach), &conflicts))
}

/// Colours a block by first fit. `taken` has a bit for each target and colour, and is zero before and after.
fn tile(elements: Range<usize>, conflicts: &Conflicts<'_>, taken: &mut [u128]) -> Tile {
    const { assert!(BLOCK_THREADS <= u128::BITS as usize) };
    let mut tile = Tile { begin: elements.start as u32, end: elements.end as u32, colours: 0, colour: [0; _] };
    for (element, colour) in elements.clone().zip(&mut tile.colour) {
        let touched = conflicts.touched(element..element + 1);
        let free = touched.clone().fold(0, |used, target| used | taken[target]).trailing_ones();
        touched.for_each(|target| taken[target] |= 1 << free);
        *colour = free as u8;
        tile.colours = tile.colours.max(free + 1);
    }
    conflicts.touched(elements).for_each(|target| taken[target] = 0);
    tile
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{edges_mesh, seeded};

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn tiles_run_each_element_once_and_never_two_on_one_row(
            count in 0..4000u32, reach in 1..600u32, crowding in 1..200u32, skipped in 0..50usize,
        ) {
            let edge = |edge: u32| [edge / crowding, edge / crowding + edge.wrapping_mul(0x9E37_79B1) % reach];
            let edges: Vec<_> = (0..count).map(edge).collect();
            let (mesh, columns) = edges_mesh(4600, &edges);
            let elements = skipped.min(edges.len())..edges.len();
            let plan = DevicePlan::of_tiles(elements.clone(), &Conflicts::new(&mesh, &columns));
            let mut run = Vec::new();
            for wave in &plan.waves {
                let mut block_on = HashMap::new();
                let mut thread_on = HashMap::new();
                for tile in &plan.order[wave.positions.clone()] {
                    for (element, colour) in (tile.begin as usize..tile.end as usize).zip(tile.colour) {
                        run.extend((u32::from(colour) < tile.colours).then_some(element));
                        for node in edges[element] {
                            prop_assert!(wave.serial || *block_on.entry(node).or_insert(tile.begin) == tile.begin);
                            prop_assert_eq!(*thread_on.entry((node, tile.begin, colour)).or_insert(element), element);
                        }
                    }
                }
            }
            run.sort_unstable();
            prop_assert!(run.into_iter().eq(elements));
        }
    }

    #[test]
    fn a_crowded_target_costs_one_serial_launch() {
        let pairs = (0..8).map(|pair| [1 + 2 * pair, 2 + 2 * pair]);
        let edges: Vec<_> = pairs.chain(std::iter::repeat_n([0, 0], 1000)).collect();
        let (mesh, columns) = edges_mesh(17, &edges);
        let plan = DevicePlan::of_elements(0..edges.len(), None, &Conflicts::new(&mesh, &columns));
        assert_eq!(plan.waves, [Wave { positions: 0..9, serial: false }, Wave { positions: 9..1008, serial: true }]);
    }
}
