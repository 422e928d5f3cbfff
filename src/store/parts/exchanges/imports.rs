//! An operator reads copies of the rows that another rank owns, and of those that it overwrites.

use std::cell::RefCell;
use std::rc::Rc;

use super::plan::ExchangePlan;
use super::rows::RowLists;
use crate::base::Result;
use crate::device::{Device, PlacedBuffer};
use crate::mesh::layout;
use crate::operator::{Plan, TableId};

/// The copies of an operator's inputs, for one type in one place, and how they are filled.
pub struct Imports {
    /// A table for each input.
    pub copies: RefCell<Vec<PlacedBuffer>>,
    /// This rank's rows, with which each table starts.
    pub(super) own_rows: RowLists,
    /// Brings the others.
    pub(in crate::store) exchange: Rc<ExchangePlan>,
}

impl Imports {
    /// Copies on `device`, or without one on the host.
    pub fn new(device: Option<&dyn Device>, plan: &Plan, value_bytes: usize) -> Result<Self> {
        let mut copies = Vec::new();
        let mut forests = Vec::new();
        for (input, import) in plan.imports.iter().enumerate() {
            let (rows, dim) = plan.tables[TableId::copies(input).index()];
            let row_bytes = layout::extent(dim, value_bytes);
            copies.push(PlacedBuffer::new(device, layout::extent(rows, row_bytes))?);
            forests.push((&import.forest, row_bytes));
        }
        let own_rows: Vec<_> = plan.imports.iter().map(|import| &import.saved[..]).collect();
        Ok(Self {
            copies: RefCell::new(copies),
            own_rows: RowLists::new(device, &own_rows)?,
            exchange: Rc::new(ExchangePlan::new(device, &forests)?),
        })
    }
}
