//! Fingerprints of arrays, which show whether the program has changed one.

use xxhash_rust::xxh3::xxh3_64;

use crate::sys::Pool;

/// An array's fingerprint is the sum of those of its pieces of this size, which threads can take apart.
const PIECE: usize = 1 << 16;

/// A number that changes whenever the bytes do.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    fingerprint_from(0, bytes)
}

/// The same, on all threads of a pool.
pub fn fingerprint_on(pool: Option<&Pool>, bytes: &[u8]) -> u64 {
    let Some(pool) = pool.filter(|_| bytes.len() > PIECE) else { return fingerprint(bytes) };
    let pieces_each = bytes.len().div_ceil(PIECE).div_ceil(pool.threads());
    let mut parts = vec![0; pool.threads()];
    let shares = parts.iter_mut().zip(bytes.chunks(pieces_each * PIECE)).enumerate();
    pool.distribute(shares, |(thread, (part, share))| *part = fingerprint_from(thread * pieces_each, share));
    parts.into_iter().fold(0, u64::wrapping_add)
}

/// The part of a fingerprint that is due to the pieces from the `first` on.
fn fingerprint_from(first: usize, bytes: &[u8]) -> u64 {
    let weighted = |(piece, number): (&[u8], usize)| xxh3_64(piece).wrapping_mul(2 * number as u64 + 1);
    bytes.chunks(PIECE).zip(first..).map(weighted).fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Options, Target};
    use crate::comm::ThreadComm;
    use crate::context::Context;

    #[test]
    fn threads_find_the_same_fingerprint_and_any_change_shows() {
        let options = Options { threads: Some(3), ..Options::default() };
        let context = Context::new(Box::new(ThreadComm::alone()), options, Target::Threads).unwrap();
        for len in [1, PIECE, 2 * PIECE, 7 * PIECE + 5] {
            let mut bytes = vec![1u8; len];
            let before = fingerprint(&bytes);
            bytes[0] = 2;
            let first_changed = fingerprint(&bytes);
            assert_eq!(fingerprint_on(Some(&context.pool), &bytes), first_changed);
            assert_ne!(before, first_changed);
            if len > PIECE {
                bytes.swap(0, PIECE);
                assert_ne!(fingerprint_on(Some(&context.pool), &bytes), first_changed);
            }
        }
    }
}
