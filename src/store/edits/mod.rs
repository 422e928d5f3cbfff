//! What a program does to the mesh behind the library's back, through the C structures: it writes to arrays, hangs other
//! arrays on the handles, and shortens sets.
//!
//! The C layer says which arrays the program has had in hand. Whether it has changed one shows in its fingerprint.

mod dats;
mod maps;
mod sets;
mod shared_rows;

use std::cell::Cell;

use xxhash_rust::xxh3::xxh3_64;

use super::Store;
use crate::base::Result;
use crate::mesh::{Entries, Mesh, Storage};
use crate::sys::HostBuffer;

/// An array's fingerprint is the sum of those of its pieces of this size, which threads can take apart.
const PIECE: usize = 1 << 16;

/// What the program has changed, or may have.
#[derive(Default)]
pub(super) struct Edits {
    pub dats: dats::HostWrites,
    maps: maps::MapEdits,
    sets: sets::Shortened,
    bytes_compared: Cell<u64>,
}

impl Edits {
    /// All that is made from the arrays is about to be made again.
    pub fn forget_suspects(&mut self) {
        self.dats = Default::default();
        self.maps = Default::default();
    }
}

/// A number that changes whenever the bytes do.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    fingerprint_from(0, bytes)
}

/// The part of a fingerprint that is due to the pieces from the `first` on.
fn fingerprint_from(first: usize, bytes: &[u8]) -> u64 {
    let weighted = |(piece, number): (&[u8], usize)| xxh3_64(piece).wrapping_mul(2 * number as u64 + 1);
    bytes.chunks(PIECE).zip(first..).map(weighted).fold(0, u64::wrapping_add)
}

impl Store {
    /// Whether loops use anything that is made from a map's entries: plans, halos, or a copy on a device.
    pub fn derives_from_maps(&self) -> bool {
        self.context.is_threaded()
            || self.context.options.reproducible
            || self.mirrors.is_some()
            || self.context.comm.size() > 1
    }

    /// The bytes that calls have read so far, only to find out whether the program has changed them.
    pub fn bytes_compared(&self) -> u64 {
        self.edits.bytes_compared.get()
    }

    /// [`fingerprint`], on all threads.
    fn fingerprint(&self, bytes: &[u8]) -> u64 {
        self.edits.bytes_compared.update(|so_far| so_far + bytes.len() as u64);
        let pieces_each = bytes.len().div_ceil(PIECE).div_ceil(self.context.pool.threads());
        if !self.context.is_threaded() || bytes.len() <= PIECE {
            return fingerprint(bytes);
        }
        let mut parts = vec![0; self.context.pool.threads()];
        let shares = parts.iter_mut().zip(bytes.chunks(pieces_each * PIECE)).enumerate();
        self.context
            .pool
            .distribute(shares, |(thread, (part, share))| *part = fingerprint_from(thread * pieces_each, share));
        parts.into_iter().fold(0, u64::wrapping_add)
    }

    /// Lets the program free the arrays of dats and maps from now on. Those that it could not are moved.
    pub fn make_arrays_freeable(&mut self) -> Result<()> {
        self.mesh.has_freeable_arrays = true;
        for dat in self.mesh.dats().map(|(dat, _)| dat).collect::<Vec<_>>() {
            if let Storage::Buffer(array) = &self.mesh[dat].storage
                && !array.may_be_freed()
            {
                self.mesh[dat].storage = Storage::Buffer(copy_of(&self.mesh, array)?);
            }
        }
        self.move_tables(|table| !table.may_be_freed())
    }

    /// Copies the tables that are the program's, before rows move: several maps may share one.
    pub(super) fn own_all_tables(&mut self) -> Result<()> {
        self.move_tables(HostBuffer::is_lent)
    }

    fn move_tables(&mut self, must_move: fn(&HostBuffer) -> bool) -> Result<()> {
        for map in self.mesh.map_ids() {
            if let Entries::Local(table) = &self.mesh[map].entries
                && must_move(table)
            {
                self.mesh[map].entries = Entries::Local(copy_of(&self.mesh, table)?);
            }
        }
        Ok(())
    }
}

fn copy_of(mesh: &Mesh, array: &HostBuffer) -> Result<HostBuffer> {
    let mut copy = mesh.new_array(array.bytes())?;
    copy.values_mut().copy_from_slice(array.values::<u8>());
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Options, Target};
    use crate::comm::ThreadComm;

    #[test]
    fn threads_find_the_same_fingerprint_and_any_change_shows() {
        let options = Options { threads: Some(3), ..Options::default() };
        let store = Store::new(
            &crate::context::Context::new(Box::new(ThreadComm::alone()), options, Target::Threads).unwrap().into(),
        );
        for len in [1, PIECE, 2 * PIECE, 7 * PIECE + 5] {
            let mut bytes = vec![1u8; len];
            let before = fingerprint(&bytes);
            bytes[0] = 2;
            let first_changed = fingerprint(&bytes);
            assert_eq!(store.fingerprint(&bytes), first_changed);
            assert_ne!(before, first_changed);
            if len > PIECE {
                bytes.swap(0, PIECE);
                assert_ne!(store.fingerprint(&bytes), first_changed);
            }
        }
    }
}
