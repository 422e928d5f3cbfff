//! Checks a plan against its mesh. Only the tables' lengths are trusted.

use std::ops::Range;

use super::plan::consecutive;
use super::{Request, StagedPlan, Staging};
use crate::base::{Result, bail, ensure};
use crate::mesh::Mesh;
use crate::pattern::Conflicts;

impl StagedPlan {
    /// Finds the first fault that would make the loop skip or repeat an element, race, or reach the wrong row.
    pub fn check(&self, mesh: &Mesh, request: &Request) -> Result<()> {
        let mut claims = Claims::new(Conflicts::new(mesh, &request.contested));
        self.check_blocks(request.elements(mesh))?;
        if matches!(request.staging, Staging::Sorted | Staging::Flat) {
            self.check_order()?;
        }
        self.check_element_colours(&mut claims)?;
        if request.staging == Staging::Flat {
            let colours =
                (0..request.elements(mesh)).map(|at| (self.element_at(0, at), self.tables.element_colours[at]));
            self.check_sections(
                mesh,
                request,
                colours.map(|(element, colour)| (element..element + 1, colour as usize)),
            )?;
        } else {
            self.check_block_colours(&mut claims)?;
            let coloured =
                |(colour, blocks)| <[i32]>::iter(blocks).map(move |&b| (self.tables.block(b as usize), colour));
            self.check_sections(mesh, request, self.blocks_by_colour().enumerate().flat_map(coloured))?;
        }
        self.check_rows(mesh, request)
    }

    fn check_blocks(&self, elements: usize) -> Result<()> {
        let mut end = 0;
        for (block, (&start, &len)) in self.tables.block_starts.iter().zip(&self.tables.block_lens).enumerate() {
            ensure!(i64::from(start) == end, "offset: block {block} starts at {start}, not at {end}");
            ensure!(len >= 0, "nelems: block {block} has {len} elements");
            end += i64::from(len);
        }
        ensure!(end == elements as i64, "nelems: the blocks have {end} elements, but the loop has {elements}");
        ensure!(is_permutation(&self.tables.block_order), "blkmap does not name each block once");
        Ok(())
    }

    fn check_order(&self) -> Result<()> {
        let tables = &self.tables;
        let starts: usize = tables.element_colour_counts.iter().map(|&colours| colours as u32 as usize + 1).sum();
        ensure!(starts == self.colour_starts.len(), "nthrcol and col_offsets disagree about the number of colours");
        for (block, (elements, part)) in self.blocks().zip(self.colour_start_parts()).enumerate() {
            let colours = &tables.element_colours[elements.clone()];
            let starts = &self.colour_starts[part];
            ensure!(is_permutation(&tables.element_order[elements]), "col_reord does not list block {block} once");
            let fits = |(&start, colour): (&i32, i32)| start as usize == colours.partition_point(|&c| c < colour);
            let agree = colours.is_sorted() && starts.iter().zip(0..).all(fits);
            ensure!(agree, "col_offsets and thrcol disagree about block {block}");
        }
        Ok(())
    }

    /// The element that the colour at `at` is for, in the block that begins at `start`.
    fn element_at(&self, start: usize, at: usize) -> usize {
        self.tables.element_order.get(at).map_or(at, |&element| start + element as usize)
    }

    fn check_element_colours(&self, claims: &mut Claims<'_>) -> Result<()> {
        let colours = &self.tables.element_colours;
        let mut by_colour = Vec::new();
        for (elements, &count) in self.blocks().zip(&self.tables.element_colour_counts) {
            if let Some(at) = elements.clone().find(|&at| !(0..count).contains(&colours[at])) {
                bail!("thrcol: element {at} has colour {}, but nthrcol is {count}", colours[at]);
            }
            if claims.conflicts.is_empty() {
                continue;
            }
            by_colour.clear();
            by_colour.extend(elements.clone().map(|at| at as u32));
            by_colour.sort_by_key(|&at| colours[at as usize]);
            for group in by_colour.chunk_by(|&a, &b| colours[a as usize] == colours[b as usize]) {
                let members = group.iter().map(|&at| self.element_at(elements.start, at as usize));
                if let Some(element) = claims.first_clash(members.map(|element| element..element + 1)) {
                    bail!("thrcol: element {} conflicts with another of its colour", element.start);
                }
            }
        }
        Ok(())
    }

    fn check_block_colours(&self, claims: &mut Claims<'_>) -> Result<()> {
        let counts = self.blocks_per_colour.iter().map(|&blocks| blocks as u32 as usize);
        let listed = consecutive(counts).last().map_or(0, |last| last.end);
        let blocks = self.tables.block_order.len();
        ensure!(listed == blocks, "ncolblk: the colours have {listed} blocks, but the plan has {blocks}");
        for (colour, blocks) in self.blocks_by_colour().enumerate() {
            if let Some(block) = claims.first_clash(blocks.iter().map(|&block| self.tables.block(block as usize))) {
                bail!("blkmap: the block at element {} conflicts with another of colour {colour}", block.start);
            }
        }
        Ok(())
    }

    fn check_sections(
        &self,
        mesh: &Mesh,
        request: &Request,
        coloured: impl Iterator<Item = (Range<usize>, usize)>,
    ) -> Result<()> {
        let sizes = mesh[request.set].sizes;
        let core = self.core_colours;
        let owned = self.owned_colours;
        ensure!(core.max(owned) <= self.blocks_per_colour.len(), "ncolors_core or ncolors_owned exceeds ncolors");
        for (Range { start, end }, colour) in coloured {
            ensure!(colour >= core || end <= sizes.core, "ncolors_core: colour {colour} needs the halo");
            let placed = if colour < owned { end <= sizes.owned } else { start >= sizes.owned };
            ensure!(placed || !request.reduces, "ncolors_owned: colour {colour} would spoil the reduction");
        }
        Ok(())
    }

    fn check_rows(&self, mesh: &Mesh, request: &Request) -> Result<()> {
        let tables = &self.tables;
        let dats = request.staged_dats(mesh);
        for (nth, dat) in dats.iter().enumerate() {
            let args = dat.active_args(mesh, request);
            let mut end = 0;
            for (block, elements) in self.blocks().enumerate() {
                let part = tables.row_range(block, nth, &dats);
                let follows = std::mem::replace(&mut end, part.end) == part.start && end <= dat.rows.len();
                ensure!(follows, "ind_offs and ind_sizes disagree about staged dat {nth} in block {block}");
                let rows = tables.rows_of(block, nth, &dats);
                ensure!(
                    rows.is_sorted_by(|a, b| a < b),
                    "ind_map: block {block}'s rows of staged dat {nth} do not ascend"
                );
                for arg in &args {
                    let places = &tables.places[arg.places.clone()][elements.clone()];
                    let leads_to = |(&place, row): (&i16, usize)| rows.get(place as usize) == Some(&(row as i32));
                    if let Some(wrong) = places.iter().zip(arg.rows(elements.clone())).position(|to| !leads_to(to)) {
                        let element = elements.start + wrong;
                        let position = arg.position;
                        bail!("loc_map and ind_map lead element {element} astray in argument {position}");
                    }
                }
            }
        }
        Ok(())
    }
}

/// Which run of elements last touched each target.
struct Claims<'a> {
    conflicts: Conflicts<'a>,
    claimants: Vec<u32>,
    /// Runs are numbered from 1 over all calls, so that no claim needs clearing.
    runs: u32,
}

impl<'a> Claims<'a> {
    fn new(conflicts: Conflicts<'a>) -> Self {
        Self { claimants: vec![0; conflicts.targets()], conflicts, runs: 0 }
    }

    /// The first of `runs` that touches what an earlier one of them does.
    fn first_clash(&mut self, mut runs: impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
        let first = self.runs + 1;
        runs.find(|run| {
            self.runs += 1;
            let mut clashes = false;
            for target in self.conflicts.touched(run.clone()) {
                clashes |= (first..self.runs).contains(&std::mem::replace(&mut self.claimants[target], self.runs));
            }
            clashes
        })
    }
}

fn is_permutation(order: &[i32]) -> bool {
    let mut seen = vec![false; order.len()];
    order.iter().all(|&item| seen.get_mut(item as usize).is_some_and(|seen| !std::mem::replace(seen, true)))
}
