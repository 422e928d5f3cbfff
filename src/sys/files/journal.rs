//! Changing a file in place, wholly or not at all. `docs/reference.md` describes the format.
//!
//! The bytes that will change are first copied to a journal at the file's own end. There it goes with the file through
//! links, moves and copies, and needs no permission of its own. Cutting it off commits the change.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use xxhash_rust::xxh3::Xxh3Default;

use super::{flush, overwrite};

const MAGIC: [u8; 16] = *b"lop2 journal 1\r\n";
/// Set in one byte of the file while that is half changed, so that other programs refuse it.
const FLAG: u8 = 0x80;
const PIECE_BYTES: u64 = 1 << 20;

/// A little-endian number.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Word([u8; 8]);

impl Word {
    fn new(value: u64) -> Self {
        Self(value.to_le_bytes())
    }

    fn get(self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

/// The last bytes of a file that has a journal. Before it lie the records: an offset, a length, and so many old bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trailer {
    start: Word,
    end: Word,
    old_len: Word,
    flag_offset: Word,
    /// Of the records, which a machine that crashed may not have stored.
    checksum: Word,
    magic: [u8; 16],
}

/// The journal of a change that has begun. The caller has the file's write lock.
pub struct Journal<'f> {
    file: &'f File,
    trailer: Trailer,
}

impl<'f> Journal<'f> {
    /// Saves the `ranges` of a file that had `old_len` bytes, beyond `new_len`. Then it flags the byte at `flag_offset`,
    /// which is below 128.
    pub fn begin(
        file: &'f File,
        ranges: &[Range<u64>],
        old_len: u64,
        new_len: u64,
        flag_offset: u64,
    ) -> io::Result<Self> {
        let start = old_len.max(new_len);
        let mut end = start;
        let mut checksum = Xxh3Default::new();
        let mut buffer = Vec::new();
        for piece in ranges.iter().cloned().flat_map(pieces) {
            if buffer.len() as u64 >= PIECE_BYTES {
                checksum.update(&buffer);
                file.write_all_at(&buffer, end)?;
                end += buffer.len() as u64;
                buffer.clear();
            }
            let len = piece.end - piece.start;
            buffer.extend(bytes_of(&[piece.start, len].map(Word::new)));
            let header_end = buffer.len();
            buffer.resize(header_end + len as usize, 0);
            file.read_exact_at(&mut buffer[header_end..], piece.start)?;
        }
        checksum.update(&buffer);
        let trailer = Trailer {
            start: Word::new(start),
            end: Word::new(end + buffer.len() as u64),
            old_len: Word::new(old_len),
            flag_offset: Word::new(flag_offset),
            checksum: Word::new(checksum.digest()),
            magic: MAGIC,
        };
        buffer.extend(bytes_of(&trailer));
        file.write_all_at(&buffer, end)?;
        flush(file)?;
        let journal = Self { file, trailer };
        journal.set_flag(true)?;
        Ok(journal)
    }

    /// The journal at the end of a file, if it has one.
    pub fn find(file: &'f File) -> io::Result<Option<Self>> {
        let Some(end) = file.metadata()?.len().checked_sub(size_of::<Trailer>() as u64) else { return Ok(None) };
        let mut trailer = Trailer::zeroed();
        file.read_exact_at(bytes_of_mut(&mut trailer), end)?;
        let bounds = [trailer.flag_offset, trailer.old_len, trailer.start, trailer.end].map(Word::get);
        Ok((trailer.magic == MAGIC && trailer.end.get() == end && bounds.is_sorted()).then_some(Self { file, trailer }))
    }

    /// Whether the file is half changed. Otherwise it is whole, as it was before the change or after it.
    pub fn is_flagged(&self) -> io::Result<bool> {
        Ok(self.flag_byte()? & FLAG != 0)
    }

    /// Makes the change last, once all of it has been written, and gives the file its `len`.
    pub fn commit(self, len: u64) -> io::Result<()> {
        self.set_flag(false)?;
        flush(self.file)?;
        self.file.set_len(len)
    }

    /// Puts the file back as it was. If this is interrupted, it can be done again.
    pub fn roll_back(self) -> io::Result<()> {
        if self.is_whole()? {
            self.set_flag(true)?;
            self.restore()?;
            self.set_flag(false)?;
            flush(self.file)?;
        } else if self.is_flagged()? {
            return Err(io::Error::other("it was left half changed, and its journal is damaged"));
        }
        self.file.set_len(self.trailer.old_len.get())
    }

    fn is_whole(&self) -> io::Result<bool> {
        let mut checksum = Xxh3Default::new();
        for piece in pieces(self.trailer.start.get()..self.trailer.end.get()) {
            checksum.update(&self.read(piece)?);
        }
        Ok(checksum.digest() == self.trailer.checksum.get())
    }

    fn restore(&self) -> io::Result<()> {
        let mut at = self.trailer.start.get();
        while at < self.trailer.end.get() {
            let mut header = [Word::zeroed(); 2];
            self.file.read_exact_at(bytes_of_mut(&mut header), at)?;
            let [offset, len] = header.map(Word::get);
            if len > PIECE_BYTES || offset.saturating_add(len) > self.trailer.old_len.get() {
                return Err(io::Error::other("its journal is damaged"));
            }
            at += size_of_val(&header) as u64;
            overwrite(self.file, offset, &self.read(at..at + len)?)?;
            at += len;
        }
        Ok(())
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }

    fn flag_byte(&self) -> io::Result<u8> {
        let offset = self.trailer.flag_offset.get();
        Ok(self.read(offset..offset + 1)?[0])
    }

    fn set_flag(&self, is_set: bool) -> io::Result<()> {
        let byte = self.flag_byte()?;
        overwrite(self.file, self.trailer.flag_offset.get(), &[if is_set { byte | FLAG } else { byte & !FLAG }])
    }
}

fn pieces(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(PIECE_BYTES as usize).map(move |start| start..range.end.min(start + PIECE_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(file: &File) -> Vec<u8> {
        let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
        file.read_exact_at(&mut bytes, 0).map(|()| bytes).unwrap()
    }

    /// A file of several pieces, as it was, and as a writer left it who was killed in the middle of a change.
    fn half_changed() -> (Vec<u8>, File) {
        let old: Vec<u8> = (0..3 * PIECE_BYTES).map(|at| (at % 101) as u8).collect();
        let len = old.len() as u64;
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&old, 0).unwrap();
        Journal::begin(&file, &[40..48, 100..len], len, len + 500, 8).unwrap();
        file.write_all_at(&[200; 8], 40).unwrap();
        file.write_all_at(&[201; 600], len - 100).unwrap();
        (old, file)
    }

    #[test]
    fn a_change_is_undone() {
        let (old, file) = half_changed();
        let journal = Journal::find(&file).unwrap().unwrap();
        assert!(journal.is_flagged().unwrap());
        journal.roll_back().unwrap();
        assert!(contents(&file) == old && Journal::find(&file).unwrap().is_none());
    }

    #[test]
    fn a_damaged_journal_is_not_followed() {
        let (old, file) = half_changed();
        file.write_all_at(&[255], old.len() as u64 + 1000).unwrap();
        let before = contents(&file);
        assert!(Journal::find(&file).unwrap().unwrap().roll_back().is_err());
        assert!(contents(&file) == before);
    }
}
