//! A file as a writer sees it whose changes to the old contents are still in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const PAGE: u64 = 4096;

/// Writes beyond the file's first `kept` bytes go to the disk, and the others to memory. No write fails: after a
/// failure, which [`Overlay::check`] reports, all go to memory.
pub struct Overlay {
    file: File,
    kept: u64,
    len: u64,
    /// The pages that have changed in memory, by their offsets. The last may be cut short at `kept`.
    pages: BTreeMap<u64, Vec<u8>>,
    failure: Option<io::Error>,
}

/// Bytes that are to replace those at an offset.
pub type Patch<'a> = (u64, &'a [u8]);

impl Overlay {
    /// An overlay that keeps all that the file holds.
    pub fn keeping(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { file, kept: len, len, pages: BTreeMap::new(), failure: None })
    }

    /// One that keeps nothing, for a temporary file.
    pub fn writing_through(file: File) -> io::Result<Self> {
        Ok(Self { kept: 0, ..Self::keeping(file)? })
    }

    /// One of an empty file that is only in memory.
    pub fn in_memory() -> io::Result<Self> {
        Ok(Self { kept: u64::MAX, ..Self::keeping(File::open("/dev/null")?)? })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// How many of the file's bytes stay as they are.
    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// The length that the writer sees.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Sets that length. The file's own stays.
    pub fn resize(&mut self, len: u64) {
        self.len = len;
    }

    /// Removes from the file what a killed writer has left beyond `len`.
    pub fn trim(&mut self, len: u64) -> io::Result<()> {
        if len < self.kept {
            self.file.set_len(len)?;
            self.pages.retain(|&start, _| start < len);
            for (start, page) in &mut self.pages {
                page.truncate((len - start) as usize);
            }
            self.kept = len;
            self.len = len;
        }
        Ok(())
    }

    /// Fills `out`, with zeros beyond the end of the file.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        read_padded(&self.file, offset, out)?;
        let wanted = offset..offset + out.len() as u64;
        for (&start, page) in self.pages.range(offset - offset % PAGE..wanted.end) {
            let (in_page, in_out) = overlap(start..start + page.len() as u64, &wanted);
            out[in_out].copy_from_slice(&page[in_page]);
        }
        Ok(())
    }

    /// Writes `bytes`, to the disk or to memory.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        let (old, new) = bytes.split_at(self.kept.saturating_sub(offset).min(bytes.len() as u64) as usize);
        let new_offset = offset + old.len() as u64;
        if self.failure.is_none() {
            self.failure = self.file.write_all_at(new, new_offset).err();
        }
        self.write_to_memory(offset, if self.failure.is_some() { bytes } else { old });
        self.len = self.len.max(offset + bytes.len() as u64);
    }

    fn write_to_memory(&mut self, offset: u64, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let written = offset..offset + bytes.len() as u64;
        for start in (offset - offset % PAGE..written.end).step_by(PAGE as usize) {
            let len = if self.failure.is_some() { PAGE } else { PAGE.min(self.kept - start) };
            let page = self.pages.entry(start).or_default();
            let loaded = page.len();
            page.resize(loaded.max(len as usize), 0);
            if let Err(error) = read_padded(&self.file, start + loaded as u64, &mut page[loaded..]) {
                self.failure.get_or_insert(error);
            }
            let (in_page, in_bytes) = overlap(start..start + len, &written);
            page[in_page].copy_from_slice(&bytes[in_bytes]);
        }
    }

    /// Fails if any write has.
    pub fn check(&self) -> io::Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    /// What differs from the file: for each page, from its first byte that does to its last.
    pub fn patches(&self) -> io::Result<Vec<Patch<'_>>> {
        self.check()?;
        let mut patches = Vec::new();
        let mut old = [0; PAGE as usize];
        for (&start, page) in &self.pages {
            let old = &mut old[..page.len()];
            read_padded(&self.file, start, old)?;
            let pairs = || page.iter().zip(&*old);
            if let Some(first) = pairs().position(|(new, old)| new != old)
                && let Some(last) = pairs().rposition(|(new, old)| new != old)
            {
                patches.push((start + first as u64, &page[first..=last]));
            }
        }
        Ok(patches)
    }
}

/// Where two stretches of a file overlap, counted from the start of each.
fn overlap(first: Range<u64>, second: &Range<u64>) -> (Range<usize>, Range<usize>) {
    let start = first.start.max(second.start);
    let end = first.end.min(second.end);
    let from = |origin: u64| if start < end { (start - origin) as usize..(end - origin) as usize } else { 0..0 };
    (from(first.start), from(second.start))
}

fn read_padded(file: &File, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        match file.read_at(out, offset) {
            Ok(0) => break,
            Ok(count) => {
                offset += count as u64;
                out = &mut out[count..];
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    out.fill(0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        /// A file that is open only for reading stands for a full disk.
        #[test]
        fn it_reads_as_written_and_keeps_the_old_bytes(
            old_len in 0..10_000usize,
            writes in prop::collection::vec((0..15_000usize, 1..6000usize, any::<u8>()), 1..8),
            is_full: bool,
        ) {
            let old: Vec<u8> = (0..old_len).map(|at| (at % 251) as u8).collect();
            let named = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(named.path(), &old).unwrap();
            let file = File::options().read(true).write(!is_full).open(named.path()).unwrap();
            let mut overlay = Overlay::keeping(file).unwrap();
            let mut expected = old.clone();
            for &(offset, len, value) in &writes {
                overlay.write(offset as u64, &vec![value; len]);
                expected.resize(expected.len().max(offset + len), 0);
                expected[offset..offset + len].fill(value);
                let mut seen = vec![1; expected.len() - offset / 2];
                overlay.read(offset as u64 / 2, &mut seen).unwrap();
                prop_assert!(seen == expected[offset / 2..]);
            }
            let mut on_disk = std::fs::read(named.path()).unwrap();
            prop_assert!(on_disk[..old_len] == old);
            prop_assert_eq!(overlay.check().is_err(), is_full && expected.len() > old_len);
            if let Ok(patches) = overlay.patches() {
                for (offset, bytes) in patches {
                    on_disk[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                }
                prop_assert!(on_disk == expected);
            }
        }
    }
}
