//! Choices that look random, but are the same in every run.

/// A fixed pseudo-random function.
pub fn scramble(value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes())
}
