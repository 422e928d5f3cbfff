//! Writing a whole table on threads.

use std::ops::Range;

use super::layout::RowsMut;
use crate::sys::Pool;

/// Smaller tables are not worth waking the threads for.
const FILLED_BY_THREADS_FROM: usize = 1 << 18;

/// Has `write` fill a table, some rows at a time. Each thread of `pool` writes the share that it will work on, which
/// puts a new table's pages in its own NUMA node.
pub fn fill<T: Copy + Send>(pool: Option<&Pool>, table: RowsMut<'_, T>, write: impl Fn(Range<usize>, &mut [T]) + Sync) {
    match pool.filter(|_| size_of_val(table.as_rows().values()) >= FILLED_BY_THREADS_FROM) {
        Some(pool) => {
            pool.distribute(table.into_shares(pool.threads()), |(rows, share)| write(rows, share.into_values()));
        }
        None => write(0..table.as_rows().count(), table.into_values()),
    }
}
