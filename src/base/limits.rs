//! The stated limits, and how much the library remembers. `docs/reference.md` lists the limits.

use super::{Result, ensure};

/// The elements of a set on one rank, halos included: C counts them in an `int`.
pub const ELEMENTS: usize = i32::MAX as usize;
/// The values in a row of a dat, and the entries in a row of a map.
pub const DIM: usize = 1 << 24;
/// The bytes in a row of a dat, or in a global: C counts them in an `int`.
pub const ROW_BYTES: usize = i32::MAX as usize;
/// The arguments of a loop.
pub const ARGUMENTS: usize = 4096;
/// The arguments of a Fortran loop, whose kernel is called through a signature for each count.
pub const FORTRAN_ARGUMENTS: usize = 64;
/// The bytes in a name or a type string.
pub const NAME_BYTES: usize = 4096;
/// The rows of `OP_kernels`, and the timers in one.
pub const KERNELS: usize = 1 << 20;

/// The freed dats whose handles stay out of use, so that a stale one can be named.
pub const FREED_DATS: usize = 1024;
/// The names that a timing table, or one section of a profile, tells apart. Later ones count as [`OTHERS`].
pub const TIMED_NAMES: usize = 2048;
/// The sections of a profile that are timed within one another. Deeper ones count as part of the last. Readers of JSON,
/// ours among them, refuse a tree that is much deeper.
pub const TIMED_DEPTH: usize = 60;
/// The dats that one loop's halo traffic tells apart. Later ones count as [`OTHERS`].
pub const TIMED_DATS: usize = 256;
/// The name of all that a report cannot list.
pub const OTHERS: &str = "(others)";
/// The different warnings and notices that a run prints.
pub const NOTICES: usize = 1000;

/// Checks that `what`, which is `value`, is at most `limit`.
pub fn at_most(limit: usize, value: usize, what: &str) -> Result<usize> {
    ensure!(value <= limit, "{what} is {value}, but the limit is {limit}");
    Ok(value)
}

/// Checks the length of a name or a type string, which is `what`. The message shows only its start.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let bytes = name.len();
    let start = || name.chars().take(32).collect::<String>();
    ensure!(bytes <= NAME_BYTES, "{what} {:?}... has {bytes} bytes, but the limit is {NAME_BYTES}", start());
    Ok(())
}

/// The name that a list files `name` under, if it has `names` and may have `limit`.
pub fn filed_under<'a, 'b>(name: &'a str, mut names: impl ExactSizeIterator<Item = &'b str>, limit: usize) -> &'a str {
    if names.len() < limit || names.any(|known| known == name) { name } else { OTHERS }
}
