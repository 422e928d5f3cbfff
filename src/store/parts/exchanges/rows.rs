//! Lists of a table's rows, in the form that copies them fastest to or from a packed buffer.

use std::ops::Range;

use crate::base::{Local, Result};
use crate::device::{Buffer, Device};
use crate::mesh::layout::{self, Rows, RowsMut};

/// Shorter runs are copied faster row by row.
const SHORTEST_RUNS: usize = 4;

pub enum HostRows {
    Runs(Vec<Range<usize>>),
    Scattered(Vec<Local>),
}

impl HostRows {
    fn new(rows: &[Local]) -> Self {
        let runs = rows.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| run[0].index()..run[0].index() + run.len());
        if runs.clone().count() * SHORTEST_RUNS <= rows.len() {
            Self::Runs(runs.collect())
        } else {
            Self::Scattered(rows.to_vec())
        }
    }

    /// Copies these rows of `table`, one after another, into `packed`.
    pub fn gather(&self, table: Rows<'_, u8>, mut packed: &mut [u8]) {
        let runs = match self {
            Self::Scattered(rows) => return table.gather(rows, packed),
            Self::Runs(runs) => runs,
        };
        for run in runs.iter().map(|run| table.slice(run.clone()).values()) {
            packed.split_off_mut(..run.len()).expect("the buffer holds the rows").copy_from_slice(run);
        }
    }

    pub fn scatter(&self, mut table: RowsMut<'_, u8>, mut packed: &[u8]) {
        let runs = match self {
            Self::Scattered(rows) => return table.scatter(rows, packed),
            Self::Runs(runs) => runs,
        };
        let width = table.as_rows().width();
        let values = table.into_values();
        for run in runs.iter().map(|run| layout::span(run.clone(), width)) {
            let source = packed.split_off(..run.len()).expect("the buffer holds the rows");
            values[run].copy_from_slice(source);
        }
    }
}

#[derive(Clone, Copy)]
pub struct DeviceRows {
    pub address: u64,
    pub count: usize,
}

/// Several lists, in the place where their rows are copied.
pub enum RowLists {
    Host(Vec<HostRows>),
    Device { lists: Vec<DeviceRows>, _memory: Box<dyn Buffer> },
}

impl RowLists {
    /// Lists for `device`, or without one for the host.
    pub fn new(device: Option<&dyn Device>, lists: &[&[Local]]) -> Result<Self> {
        let Some(device) = device else { return Ok(Self::Host(lists.iter().copied().map(HostRows::new).collect())) };
        let memory = device.upload(bytemuck::cast_slice(&lists.concat()))?;
        let mut address = memory.address();
        let mut on_device = Vec::new();
        for &rows in lists {
            on_device.push(DeviceRows { address, count: rows.len() });
            address += size_of_val(rows) as u64;
        }
        Ok(Self::Device { lists: on_device, _memory: memory })
    }
}
