//! A translated kernel as a device needs it for one call: its source, its constants, and the tables that those lead to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::facts::Facts;

/// A translated kernel, as a device needs it.
#[derive(Clone, Debug)]
pub struct DeviceCode {
    /// Tells kernels apart.
    pub id: usize,
    /// The translator's source for it.
    pub source: &'static str,
    /// What else the translator has found.
    pub facts: Arc<Facts>,
    /// The most that its automatic arrays take.
    pub automatic_bytes: usize,
    /// The present contents of its `lop2_constants`, with the host's pointers.
    pub constants: Vec<u8>,
    /// What those pointers lead to.
    pub tables: Vec<Table>,
}

/// Host memory that a kernel reads through pointers.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Where it is.
    pub outline: Outline,
    /// The present contents of each block.
    pub contents: Vec<Cow<'static, [u8]>>,
    /// The offsets of those pointers in the kernel's constants. They all lead to the first block.
    pub pointers: Vec<usize>,
}

/// The blocks of a table, and the pointers between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    /// Their addresses on the host.
    pub blocks: Vec<Range<usize>>,
    /// The pointers that they hold.
    pub links: Vec<Link>,
}

/// A pointer in one block of a table to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The block that holds it.
    pub from: usize,
    /// Where in that block.
    pub offset: usize,
    /// The block that it leads to.
    pub to: usize,
}
