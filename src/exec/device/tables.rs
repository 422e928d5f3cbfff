//! The device's copies of the tables that kernels reach through pointers in their constants.
//!
//! A program may change a table at any time, so each call compares it with what was sent. The host does that while the
//! device still runs earlier loops, and an update takes its place in the queue behind them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use crate::base::Result;
use crate::device::{Buffer, Device, Memory};
use crate::task::{DeviceCode, Outline, Table};

/// A block's copy is aligned as the block is, up to this.
const ALIGNMENT: usize = 128;
/// Changes are looked for in pieces of this size.
const PIECE: usize = 16 << 10;
/// A kernel keeps the copies for this many settings of its pointers, as a multigrid cycle has one for each level.
const KEPT_SETTINGS: usize = 8;

/// A table on the device, with its blocks one after another.
struct Mirror {
    buffer: Box<dyn Buffer>,
    starts: Vec<usize>,
    /// What the buffer holds, but with the host's pointers.
    sent: RefCell<Vec<u8>>,
}

#[derive(Default)]
pub struct Tables {
    mirrors: FxHashMap<Outline, Weak<Mirror>>,
    /// Those that each kernel has used, the latest first.
    recent: FxHashMap<usize, VecDeque<Rc<Mirror>>>,
}

impl Tables {
    /// Brings a kernel's tables up to date on the device, and returns its constants with their addresses there.
    pub fn send<'a>(&mut self, device: &dyn Device, code: &'a DeviceCode) -> Result<Cow<'a, [u8]>> {
        let mut constants = Cow::Borrowed(&code.constants[..]);
        for table in &code.tables {
            let mirror = self.mirror(device, table)?;
            for &offset in &table.pointers {
                mirror.redirect(&mut constants.to_mut()[offset..], &table.outline, 0);
            }
            let recent = self.recent.entry(code.id).or_default();
            recent.retain(|other| !Rc::ptr_eq(other, &mirror));
            recent.push_front(mirror);
            recent.truncate(KEPT_SETTINGS * code.tables.len());
        }
        Ok(constants)
    }

    fn mirror(&mut self, device: &dyn Device, table: &Table) -> Result<Rc<Mirror>> {
        if let Some(mirror) = self.mirrors.get(&table.outline).and_then(Weak::upgrade) {
            if let Some(changed) = mirror.take_in(table) {
                mirror.write(&table.outline, changed)?;
            }
            return Ok(mirror);
        }
        let mirror = Rc::new(Mirror::new(device, table)?);
        self.mirrors.retain(|_, other| other.strong_count() > 0);
        self.mirrors.insert(table.outline.clone(), Rc::downgrade(&mirror));
        Ok(mirror)
    }
}

impl Mirror {
    fn new(device: &dyn Device, table: &Table) -> Result<Self> {
        let mut sent = Vec::new();
        let mut starts = Vec::new();
        for (block, contents) in table.outline.blocks.iter().zip(&table.contents) {
            let start = sent.len() + block.start.wrapping_sub(sent.len()) % ALIGNMENT;
            sent.resize(start, 0);
            sent.extend_from_slice(contents);
            starts.push(start);
        }
        let bytes = sent.len();
        let mirror = Self { buffer: device.allocate(bytes.max(1), Memory::Device)?, starts, sent: RefCell::new(sent) };
        mirror.write(&table.outline, 0..bytes)?;
        Ok(mirror)
    }

    /// Makes `sent` current, and returns a range of it that has all the changes.
    fn take_in(&self, table: &Table) -> Option<Range<usize>> {
        let mut sent = self.sent.borrow_mut();
        let mut changed: Option<Range<usize>> = None;
        for (&start, contents) in self.starts.iter().zip(&table.contents) {
            for (piece, at) in contents.chunks(PIECE).zip((start..).step_by(PIECE)) {
                let end = at + piece.len();
                if sent[at..end] != *piece {
                    sent[at..end].copy_from_slice(piece);
                    changed = Some(changed.map_or(at, |earlier| earlier.start)..end);
                }
            }
        }
        changed
    }

    /// Queues a copy of at least that part of `sent`.
    fn write(&self, outline: &Outline, part: Range<usize>) -> Result<()> {
        let sent = self.sent.borrow();
        if outline.links.is_empty() {
            return self.buffer.queue_write(part.start, &sent[part]);
        }
        let mut whole = sent.clone();
        for link in &outline.links {
            self.redirect(&mut whole[self.starts[link.from] + link.offset..], outline, link.to);
        }
        self.buffer.queue_write(0, &whole)
    }

    /// Turns the pointer at the start of `bytes` from one of the host's blocks to its copy.
    fn redirect(&self, bytes: &mut [u8], outline: &Outline, block: usize) {
        let pointer = bytes.first_chunk_mut().expect("a pointer lies within its holder");
        let distance = u64::from_ne_bytes(*pointer).wrapping_sub(outline.blocks[block].start as u64);
        *pointer = (self.buffer.address() + self.starts[block] as u64).wrapping_add(distance).to_ne_bytes();
    }
}
