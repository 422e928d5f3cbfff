//! Blocks and their colours, and the colours of elements.

use std::ops::Range;

use super::numbering::Distinct;
use super::{Request, StagedPlan, Staging};
use crate::mesh::{Mesh, layout};
use crate::pattern::Conflicts;
use crate::schedule::colour;

/// Generated code may read this far beyond the order of elements.
const ORDER_PADDING: usize = 16;

impl StagedPlan {
    pub(super) fn colour_blocks(&mut self, mesh: &Mesh, request: &Request) {
        let conflicts = Conflicts::new(mesh, &request.contested);
        let len = request.full_block(mesh);
        let colours = self.colour_sections(mesh, request, |plan, section| {
            let blocks: Vec<_> = layout::blocks(section, len).collect();
            for block in blocks.iter() {
                plan.add_block(block.clone());
            }
            colour(blocks.len(), conflicts.targets(), |block| conflicts.touched(blocks[block].clone()))
        });
        let starts = sort_by_colour(&colours, &mut self.tables.block_order);
        self.blocks_per_colour = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    }

    pub(super) fn colour_elements(&mut self, mesh: &Mesh, request: &Request) {
        let conflicts = Conflicts::new(mesh, &request.contested);
        // Each block numbers its own targets, so that colouring it takes time in proportion to its length.
        let mut targets = Distinct::new(conflicts.targets());
        let mut touched = Vec::new();
        self.tables.element_colours.reserve_exact(request.elements(mesh));
        for block in self.blocks().collect::<Vec<_>>() {
            targets.clear();
            touched.clear();
            for target in conflicts.touched(block.clone()) {
                touched.push(targets.insert(target));
            }
            let of_element = |element| touched.iter().copied().skip(element).step_by(block.len());
            let colours = colour(block.len(), targets.members().len(), of_element);
            self.add_elements(&colours, request.staging == Staging::Sorted);
        }
        self.pad_order();
    }

    pub(super) fn colour_flat(&mut self, mesh: &Mesh, request: &Request) {
        let conflicts = Conflicts::new(mesh, &request.contested);
        let colours = self.colour_sections(mesh, request, |_, Range { start, end }| {
            colour(end - start, conflicts.targets(), |item| conflicts.touched(start + item..start + item + 1))
        });
        self.add_block(0..colours.len());
        self.tables.block_order = vec![0];
        self.add_elements(&colours, true);
        self.pad_order();
        self.blocks_per_colour = (0..self.colour_starts.len() - 1).map(|colour| (colour == 0).into()).collect();
    }

    /// Joins the colours that `colour_section` gives each section's items, so that no two sections share one.
    fn colour_sections(
        &mut self,
        mesh: &Mesh,
        request: &Request,
        mut colour_section: impl FnMut(&mut Self, Range<usize>) -> Vec<u32>,
    ) -> Vec<u32> {
        let mut all = Vec::new();
        let mut used = 0;
        let [core, counted, total] = request.sections(mesh).map(|section| {
            let colours = colour_section(self, section);
            all.extend(colours.iter().map(|colour| colour + used as u32));
            used += count(&colours);
            used
        });
        self.core_colours = if core == total { 0 } else { core };
        self.owned_colours = if request.reduces { counted } else { 0 };
        all
    }

    fn add_block(&mut self, elements: Range<usize>) {
        self.tables.block_starts.push(elements.start as i32);
        self.tables.block_lens.push(elements.len() as i32);
    }

    /// Records the colours of the next block's elements.
    fn add_elements(&mut self, colours: &[u32], sorted: bool) {
        let tables = &mut self.tables;
        tables.element_colour_counts.push(count(colours) as i32);
        if sorted {
            let first = tables.element_order.len();
            self.colour_starts.extend(sort_by_colour(colours, &mut tables.element_order));
            tables.element_colours.extend(tables.element_order[first..].iter().map(|&at| colours[at as usize] as i32));
        } else {
            tables.element_colours.extend(colours.iter().map(|&colour| colour as i32));
        }
    }

    fn pad_order(&mut self) {
        if !self.colour_starts.is_empty() {
            self.tables.element_order.reserve_exact(ORDER_PADDING);
            self.tables.element_order.extend([0; ORDER_PADDING]);
        }
    }
}

fn count(colours: &[u32]) -> usize {
    colours.iter().max().map_or(0, |&last| last as usize + 1)
}

/// Appends the items to `order` by colour. Returns where each colour starts among them, and where the last ends.
fn sort_by_colour(colours: &[u32], order: &mut Vec<i32>) -> Vec<i32> {
    let mut starts = vec![0; count(colours) + 1];
    for &colour in colours.iter() {
        starts[colour as usize + 1] += 1;
    }
    for colour in 1..starts.len() {
        starts[colour] += starts[colour - 1];
    }
    let first = order.len();
    let mut next = starts.clone();
    order.resize(first + colours.len(), 0);
    for (item, &colour) in colours.iter().enumerate() {
        order[first + next[colour as usize] as usize] = item as i32;
        next[colour as usize] += 1;
    }
    starts
}
