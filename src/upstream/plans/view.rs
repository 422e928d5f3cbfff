//! A plan as C sees it, and all that it points at.

use std::any::Any;
use std::ffi::{CString, c_int};
use std::ptr::null_mut;

use bytemuck::Pod;

use super::request::Call;
use super::staged::{Request, StagedPlan, Staging, Tables};
use super::types::op_plan;
use crate::abi::globals::OP_block_size;
use crate::abi::types::{op_arg, op_dat};
use crate::abi::views::Pinned;
use crate::abi::{array, c_string, device_pointer};
use crate::base::{Result, ensure};
use crate::device::{Buffer, Device};
use crate::mesh::Mesh;

/// The fewest threads that a program is taken to compile into a GPU block.
const WARP: c_int = 32;

pub struct PlanView {
    pub request: Request,
    view: Pinned<op_plan>,
    name: CString,
    dats: Vec<op_dat>,
    lens: Lengths,
    memory: Memory,
}

/// The lengths of the tables, since a check cannot trust the counts in the plan that it is given.
#[derive(Clone, Copy)]
struct Lengths {
    blocks: usize,
    colours: usize,
    elements: usize,
    order: usize,
    starts: usize,
    row_starts: usize,
    rows: usize,
}

/// Keeps tables where C has been told that they are.
#[derive(Default)]
struct Memory {
    host: Vec<Box<dyn Any>>,
    device: Vec<Box<dyn Buffer>>,
}

impl Memory {
    fn keep<T: 'static>(&mut self, table: impl IntoIterator<Item = T>) -> *mut T {
        let mut table = Vec::from_iter(table);
        let start = if table.is_empty() { null_mut() } else { table.as_mut_ptr() };
        self.host.push(Box::new(table));
        start
    }

    fn place<T: Pod>(&mut self, table: Vec<T>, device: Option<&dyn Device>) -> Result<*mut T> {
        let Some(device) = device.filter(|_| !table.is_empty()) else { return Ok(self.keep(table)) };
        self.device.push(device.upload(bytemuck::cast_slice(&table))?);
        Ok(device_pointer(self.device.last().map(|buffer| buffer.address())))
    }

    /// # Safety
    /// `start` is one of the device's tables, or has `len` items on the host.
    unsafe fn read<T: Pod>(&self, start: *mut T, len: usize) -> Result<Vec<T>> {
        let Some(buffer) = self.device.iter().find(|buffer| buffer.address() == start.addr() as u64) else {
            // SAFETY: the caller vouches for the table.
            return Ok(unsafe { array(start, len, 1, "a table") }?.to_vec());
        };
        let mut table = vec![T::zeroed(); len];
        buffer.read(0, bytemuck::cast_slice_mut(&mut table)).map(|()| table)
    }
}

impl PlanView {
    pub fn new(
        call: &Call<'_>,
        mesh: &Mesh,
        request: Request,
        plan: StagedPlan,
        device: Option<&dyn Device>,
    ) -> Result<Self> {
        let tables = &plan.tables;
        let mut this = Self {
            request,
            // SAFETY: the structure has only numbers and pointers.
            view: unsafe { Pinned::zeroed() },
            name: c_string(call.name),
            dats: vec![null_mut(); call.args.len()],
            lens: Lengths {
                blocks: tables.block_starts.len(),
                colours: plan.blocks_per_colour.len(),
                elements: tables.element_colours.len(),
                order: tables.element_order.len(),
                starts: plan.colour_starts.len(),
                row_starts: tables.row_starts.len(),
                rows: tables.rows.len(),
            },
            memory: Memory::default(),
        };
        this.show_call(call);
        this.show_colours(&plan);
        this.show_tables(mesh, plan.tables, device).map(|()| this)
    }

    fn show_call(&mut self, call: &Call<'_>) {
        let view = self.view.get();
        let memory = &mut self.memory;
        let args = call.args.iter();
        view.name = self.name.as_ptr();
        view.set = call.set;
        view.part_size = call.part_size;
        view.nargs = args.len() as c_int;
        view.ninds = call.ninds;
        view.dats = self.dats.as_mut_ptr();
        view.maps = memory.keep(args.clone().map(|arg| arg.map));
        view.idxs = memory.keep(args.clone().map(|arg| arg.idx));
        view.optflags = memory.keep(args.clone().map(|arg| arg.opt));
        view.accs = memory.keep(args.map(|arg| arg.acc));
    }

    fn show_colours(&mut self, plan: &StagedPlan) {
        let view = self.view.get();
        let memory = &mut self.memory;
        let is_flat = self.request.staging == Staging::Flat;
        view.nblocks = self.lens.blocks as c_int;
        view.ncolors = self.lens.colours as c_int;
        view.ncolors_core = plan.core_colours as c_int;
        view.ncolors_owned = plan.owned_colours as c_int;
        view.transfer = plan.bytes as f32;
        view.transfer2 = plan.line_bytes as f32;
        view.nshared = plan.staged_bytes.iter().copied().max().unwrap_or(0);
        view.nsharedCol = memory.keep(plan.staged_bytes.clone());
        view.ncolblk = if is_flat && self.request.reduces {
            // Generated code sizes its partial results by these, and then launches a thread for each element.
            // SAFETY: the library is locked.
            let threads = unsafe { OP_block_size }.clamp(1, WARP);
            memory.keep(plan.colour_starts.windows(2).map(|colour| (colour[1] - colour[0] - 1) / threads + 1))
        } else {
            memory.keep(plan.blocks_per_colour.clone())
        };
        let starts = memory.keep(plan.colour_starts.clone());
        if !starts.is_null() {
            view.col_offsets = memory.keep(plan.colour_start_parts().map(|part| starts.wrapping_add(part.start)));
            view.color2_offsets = if is_flat { starts } else { null_mut() };
        }
    }

    fn show_tables(&mut self, mesh: &Mesh, tables: Tables, device: Option<&dyn Device>) -> Result<()> {
        let view = self.view.get();
        let memory = &mut self.memory;
        let dats = self.request.staged_dats(mesh);
        let mut staged_rows = vec![0; view.ninds as usize];
        if let Some(last) = tables.block_starts.len().checked_sub(1) {
            for (nth, dat) in dats.iter().enumerate() {
                staged_rows[dat.indirect_dat] = tables.row_range(last, nth, &dats).end as c_int;
            }
        }
        view.offset = memory.place(tables.block_starts, device)?;
        view.nelems = memory.place(tables.block_lens, device)?;
        view.blkmap = memory.place(tables.block_order, device)?;
        view.offset_d = view.offset;
        view.nelems_d = view.nelems;
        view.blkmap_d = view.blkmap;
        view.nthrcol = memory.place(tables.element_colour_counts, device)?;
        view.thrcol = memory.place(tables.element_colours, device)?;
        view.col_reord = memory.place(tables.element_order, device)?;
        view.ind_map = memory.place(tables.rows, device)?;
        view.ind_offs = memory.place(tables.row_starts, device)?;
        view.ind_sizes = memory.place(tables.row_counts, device)?;
        view.loc_map = memory.place(tables.places, device)?;

        let mut staged_dats = vec![-1; self.dats.len()];
        let mut places = vec![null_mut(); self.dats.len()];
        for (dat, nth) in dats.iter().zip(0..) {
            for (position, part) in &dat.args {
                staged_dats[*position] = nth;
                places[*position] = view.loc_map.wrapping_add(part.start);
            }
        }
        view.ninds_staged = dats.len() as c_int;
        view.nindirect = memory.keep(staged_rows);
        view.inds_staged = memory.keep(staged_dats);
        view.loc_maps = memory.keep(places);
        view.ind_maps = memory.keep(dats.iter().map(|dat| view.ind_map.wrapping_add(dat.rows.start)));
        Ok(())
    }

    /// Counts a call. Its dats may not be those of the one before, which may have been freed.
    pub fn hand_out(&mut self, args: &[op_arg]) -> *mut op_plan {
        for (dat, arg) in self.dats.iter_mut().zip(args) {
            *dat = arg.dat;
        }
        self.view.get().count = self.view.get().count.saturating_add(1);
        self.view.as_ptr()
    }

    pub fn is_original_of(&self, plan: &op_plan) -> bool {
        plan.name == self.name.as_ptr()
    }

    /// What a loop would find through `plan`, a copy of this view.
    ///
    /// # Safety
    /// Each table is where this view has it, or is a copy on the host.
    pub unsafe fn read_back(&self, plan: &op_plan) -> Result<StagedPlan> {
        let Lengths { blocks, colours, elements, order, starts, row_starts, rows } = self.lens;
        let given = [plan.nblocks, plan.ncolors];
        let made = [blocks as c_int, colours as c_int];
        ensure!(given == made, "nblocks and ncolors are {given:?}, but were {made:?}");
        let memory = &self.memory;
        // SAFETY: the caller vouches for the tables, and these are the lengths that they were made with.
        unsafe {
            let first_starts = array(plan.col_offsets, starts.min(1), 1, "col_offsets")?.first().copied();
            let tables = Tables {
                block_starts: memory.read(plan.offset, blocks)?,
                block_lens: memory.read(plan.nelems, blocks)?,
                block_order: memory.read(plan.blkmap, blocks)?,
                element_colour_counts: memory.read(plan.nthrcol, blocks)?,
                element_colours: memory.read(plan.thrcol, elements)?,
                element_order: memory.read(plan.col_reord, order)?,
                rows: memory.read(plan.ind_map, rows)?,
                row_starts: memory.read(plan.ind_offs, row_starts)?,
                row_counts: memory.read(plan.ind_sizes, row_starts)?,
                places: memory.read(plan.loc_map, rows)?,
            };
            Ok(StagedPlan {
                tables,
                blocks_per_colour: memory.read(plan.ncolblk, colours)?,
                colour_starts: memory.read(first_starts.unwrap_or(null_mut()), starts)?,
                core_colours: plan.ncolors_core as usize,
                owned_colours: plan.ncolors_owned as usize,
                ..StagedPlan::default()
            })
        }
    }
}
