//! A translated kernel as a device needs it for one call: its source, its constants, and the tables that those lead to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::facts::Facts;

#[derive(Clone, Debug)]
pub struct DeviceCode {
    pub id: usize,
    pub source: &'static str,
    pub facts: Arc<Facts>,
    /// The most that its automatic arrays take.
    pub automatic_bytes: usize,
    /// The present contents of its `lop2_constants`, with the host's pointers.
    pub constants: Vec<u8>,
    pub tables: Vec<Table>,
}

/// Host memory that a kernel reads through pointers.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub outline: Outline,
    pub contents: Vec<Cow<'static, [u8]>>,
    /// The offsets of those pointers in the kernel's constants. They all lead to the first block.
    pub pointers: Vec<usize>,
}

/// The blocks of a table, and the pointers between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    /// Their addresses on the host.
    pub blocks: Vec<Range<usize>>,
    pub links: Vec<Link>,
}

/// A pointer in one block of a table to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub from: usize,
    pub offset: usize,
    pub to: usize,
}
