//! Iteration order follows storage, and this module decides both.
//!
//! - On the host, a table is rows of values, one after another (AoS), and loops walk the rows in ascending order.
//! - Each thread has one contiguous share of the rows, which it touches first and keeps from loop to loop.
//! - On a device, neighbouring threads take neighbouring rows, and launches take turns at the two ends of storage.
//!   Dats are AoS or SoA, and maps are SoA.
//!
//! The kernels' side of these rules is `include/lop2/layout.h` on the host and `layout.cuh` on a device.
//! `ffi-tests/test_storage_order.py` checks them against the addresses that loops load from.

use std::ops::Range;

use crate::base::Local;

/// Fewer elements than this take less time than waking the other threads.
pub(crate) const WORTH_SHARING: usize = 512;

/// The same rules, for device code.
pub(crate) const DEVICE_SOURCE: &str = include_str!("layout.cuh");

/// SoA components start on a multiple of this many rows, as upstream's generated code expects.
const SOA_PADDING: usize = 32;
/// Threads' shares start on a multiple of this many rows, so that they share no cache line and fill SIMD lanes.
const SHARE_GRAIN: usize = 64;

/// The length of `rows` rows of `width` items. It saturates, so that an absurd size fails to allocate.
pub fn extent(rows: usize, width: usize) -> usize {
    rows.saturating_mul(width)
}

/// Where row `index` starts in a table that exists, for a loop that cannot afford [`extent`]'s care.
#[inline(always)]
pub(crate) fn row_start(index: usize, width: usize) -> usize {
    index.wrapping_mul(width)
}

/// The rows that a table of `rows` takes up on a device, where tables and their parts start on whole cache lines.
pub fn padded(rows: usize) -> usize {
    rows.next_multiple_of(SOA_PADDING)
}

/// Where `rows` lie in a table of `width` items a row.
#[inline]
pub fn span(rows: Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

/// The part of `rows` that belongs to one of `threads`.
pub fn share(rows: &Range<usize>, thread: usize, threads: usize) -> Range<usize> {
    let boundary = |t: usize| rows.start + (rows.len() * t / threads).next_multiple_of(SHARE_GRAIN).min(rows.len());
    boundary(thread)..boundary(thread + 1)
}

/// The one of `threads` whose share of `rows` rows holds `row`. Rows beyond them count as the last thread's.
pub(crate) fn owner(row: usize, rows: usize, threads: usize) -> usize {
    // Shares start at or after their even boundary, so the owner is not after the even guess.
    let guess = (((row + 1) * threads) / rows.max(1)).min(threads - 1);
    (0..=guess).rev().find(|&thread| share(&(0..rows), thread, threads).start <= row).unwrap_or(0)
}

/// Cuts `rows` into consecutive blocks of at most `len`.
pub fn blocks(rows: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    rows.clone().step_by(len).map(move |start| start..rows.end.min(start + len))
}

/// The end of storage that a device's launches start from. One that starts where the last long one ended finds those
/// rows in the cache still.
#[derive(Debug, Default)]
pub struct Sweep {
    went_backwards: bool,
}

impl Sweep {
    /// A launch of fewer elements leaves most of the cache as it was.
    const LONG: usize = 1 << 16;

    /// Whether the next launch goes backwards, which it does only if it `may`.
    pub(crate) fn turn(&mut self, elements: usize, may: bool) -> bool {
        if elements >= Self::LONG {
            self.went_backwards = may && !self.went_backwards;
        }
        elements >= Self::LONG && self.went_backwards
    }
}

/// The inverse of a permutation of rows.
pub fn inverse(order: &[Local]) -> Vec<Local> {
    let mut places = vec![Local(0); order.len()];
    for (place, row) in order.iter().enumerate() {
        places[row.index()] = Local::new(place);
    }
    places
}

/// The same order, but with the first `core` rows of storage before the others.
pub(crate) fn core_first(mut order: Vec<Local>, core: usize) -> Vec<Local> {
    let others: Vec<Local> = order.extract_if(.., |row| row.index() >= core).collect();
    order.extend(others);
    order
}

/// A host table, for reading.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, T> {
    values: &'a [T],
    width: usize,
}

impl<'a, T: Copy> Rows<'a, T> {
    /// Sees `values` as rows of `width`.
    pub fn new(values: &'a [T], width: usize) -> Self {
        debug_assert!(values.len().is_multiple_of(width));
        Self { values, width }
    }

    /// The number of rows.
    pub fn count(self) -> usize {
        self.values.len() / self.width
    }

    /// The items in a row.
    pub fn width(self) -> usize {
        self.width
    }

    /// All items, row after row.
    pub fn values(self) -> &'a [T] {
        self.values
    }

    /// One row.
    pub fn row(self, index: usize) -> &'a [T] {
        &self.values[index * self.width..][..self.width]
    }

    /// Some of the rows.
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self { values: &self.values[span(rows, self.width)], ..self }
    }

    /// The rows, in storage order.
    pub fn iter(self) -> std::slice::ChunksExact<'a, T> {
        self.values.chunks_exact(self.width)
    }

    /// Copies the listed rows, one after another, into `packed`.
    pub fn gather(self, rows: &[Local], packed: &mut [T]) {
        with_known_width(self.width, |width| {
            for (row, target) in rows.iter().zip(packed.chunks_exact_mut(width)) {
                target.copy_from_slice(&self.values[row.index() * width..][..width]);
            }
        });
    }
}

/// A host table, for writing.
#[derive(Debug)]
pub struct RowsMut<'a, T> {
    values: &'a mut [T],
    width: usize,
}

impl<'a, T: Copy> RowsMut<'a, T> {
    /// Sees `values` as rows of `width`.
    pub fn new(values: &'a mut [T], width: usize) -> Self {
        debug_assert!(values.len().is_multiple_of(width));
        Self { values, width }
    }

    pub(crate) fn as_rows(&self) -> Rows<'_, T> {
        Rows::new(self.values, self.width)
    }

    pub(crate) fn into_values(self) -> &'a mut [T] {
        self.values
    }

    /// One row.
    pub fn row(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.width..][..self.width]
    }

    /// The rows before `index`, and the rest.
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let (front, back) = self.values.split_at_mut(index * self.width);
        (Self::new(front, self.width), Self::new(back, self.width))
    }

    /// The threads' shares of the rows, each with its place in the table.
    pub(crate) fn into_shares(self, threads: usize) -> Vec<(Range<usize>, Self)> {
        let all = 0..self.as_rows().count();
        let mut rest = self;
        let mut shares = Vec::with_capacity(threads);
        for rows in (0..threads).map(|thread| share(&all, thread, threads)) {
            let front;
            (front, rest) = rest.split_at(rows.len());
            shares.push((rows, front));
        }
        shares
    }

    /// Copies consecutive rows of `packed` to the listed rows.
    pub(crate) fn scatter(&mut self, rows: &[Local], packed: &[T]) {
        with_known_width(self.width, |width| {
            for (row, source) in rows.iter().zip(packed.chunks_exact(width)) {
                self.values[row.index() * width..][..width].copy_from_slice(source);
            }
        });
    }

    /// Copies each of `source`'s rows `from` to the matching row of `to`.
    pub(crate) fn copy_rows(&mut self, to: &[Local], source: Rows<'_, T>, from: &[Local]) {
        with_known_width(self.width, |width| {
            for (to, from) in to.iter().zip(from) {
                self.values[to.index() * width..][..width]
                    .copy_from_slice(&source.values[from.index() * width..][..width]);
            }
        });
    }
}

/// Compiles `copy` apart for common widths, where a row then moves in a few instructions rather than by a call.
#[inline(always)]
fn with_known_width(width: usize, mut copy: impl FnMut(usize)) {
    match width {
        1 => copy(1),
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        16 => copy(16),
        24 => copy(24),
        32 => copy(32),
        _ => copy(width),
    }
}

/// How a table lies in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLayout {
    rows: usize,
    dim: usize,
    value_bytes: usize,
    soa: bool,
}

impl DeviceLayout {
    /// Whether a dat of `dim` values a row is SoA, given that its type or the run asks for that.
    pub(crate) fn is_soa(dim: usize, asked: bool) -> bool {
        asked && dim > 1
    }

    pub(crate) fn of_dat(rows: usize, dim: usize, value_bytes: usize, soa_asked: bool) -> Self {
        Self { rows, dim, value_bytes, soa: Self::is_soa(dim, soa_asked) }
    }

    /// The layout of a map. Threads read one slot of consecutive rows together, so it is always SoA.
    pub(crate) fn of_map(rows: usize, dim: usize) -> Self {
        Self { rows, dim, value_bytes: size_of::<Local>(), soa: true }
    }

    /// The distance, in values, between two components of a row; 0 stands for AoS.
    pub fn soa_stride(self) -> usize {
        if self.soa { padded(self.rows) } else { 0 }
    }

    /// The size of the table, with its padding.
    pub fn bytes(self) -> usize {
        extent(padded(self.rows), self.dim * self.value_bytes)
    }

    /// The offset, in bytes, of one component of an SoA table.
    pub(crate) fn component_offset(self, component: usize) -> usize {
        component * self.soa_stride() * self.value_bytes
    }

    /// Hands `write` the device's form of a host table, in pieces, each with its offset in bytes.
    pub(crate) fn to_device<E>(
        self,
        host: &[u8],
        mut write: impl FnMut(usize, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.soa || self.dim == 1 {
            return write(0, host);
        }
        let picks = self.strip_picks();
        let mut buffer = Vec::new();
        for piece in self.pieces() {
            buffer.resize(piece.bytes.len(), 0);
            for (start, strip) in self.strips(&piece) {
                Rows::new(&host[start..], self.value_bytes).gather(&picks, &mut buffer[strip]);
            }
            write(piece.bytes.start, &buffer)?;
        }
        Ok(())
    }

    /// Fills a host table from pieces of the device's form, which `read` fetches by their offset in bytes.
    pub(crate) fn to_host<E>(
        self,
        host: &mut [u8],
        mut read: impl FnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.soa || self.dim == 1 {
            return read(0, host);
        }
        let picks = self.strip_picks();
        let mut buffer = Vec::new();
        for piece in self.pieces() {
            buffer.resize(piece.bytes.len(), 0);
            read(piece.bytes.start, &mut buffer)?;
            for (start, strip) in self.strips(&piece) {
                RowsMut::new(&mut host[start..], self.value_bytes).scatter(&picks, &buffer[strip]);
            }
        }
        Ok(())
    }

    /// An SoA table is transposed in strips of one component, short enough that their host rows stay in the cache.
    fn strip_rows(self) -> usize {
        (TRANSPOSED_BYTES / (self.dim * self.value_bytes)).clamp(1, self.rows.max(1))
    }

    /// Where a strip's values are on the host, counted from its first.
    fn strip_picks(self) -> Vec<Local> {
        (0..self.strip_rows()).map(|row| Local::new(row * self.dim)).collect()
    }

    /// The copies that move an SoA table: one for each strip, or for several whole components if strips are short.
    fn pieces(self) -> impl Iterator<Item = Piece> {
        let (rows_each, components_each) = match self.strip_rows() {
            rows if rows * self.value_bytes >= SHORTEST_COPY => (rows, 1),
            _ => (self.rows.max(1), TRANSPOSED_BYTES.div_ceil(self.component_offset(1).max(1))),
        };
        blocks(0..self.rows, rows_each).flat_map(move |rows| {
            blocks(0..self.dim, components_each).map(move |components| Piece {
                bytes: self.offset(rows.start, components.start)..self.offset(rows.end, components.end - 1),
                rows: rows.clone(),
                components,
            })
        })
    }

    /// For each strip of a piece, the host's byte at which it starts, and its bytes in the piece.
    fn strips(self, piece: &Piece) -> impl Iterator<Item = (usize, Range<usize>)> {
        blocks(piece.rows.clone(), self.strip_rows()).flat_map(move |rows| {
            piece.components.clone().map(move |component| {
                let [start, end] = [rows.start, rows.end].map(|row| self.offset(row, component) - piece.bytes.start);
                ((rows.start * self.dim + component) * self.value_bytes, start..end)
            })
        })
    }

    fn offset(self, row: usize, component: usize) -> usize {
        self.component_offset(component) + row * self.value_bytes
    }
}

/// How much of an SoA table is transposed at once.
const TRANSPOSED_BYTES: usize = 4 << 20;
/// A shorter copy to or from a device spends most of its time on starting.
const SHORTEST_COPY: usize = 16 << 10;

/// A contiguous part of an SoA table on a device.
struct Piece {
    rows: Range<usize>,
    components: Range<usize>,
    bytes: Range<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_cover_the_rows_in_order() {
        for (rows, threads) in [(0..0, 2), (5..6, 3), (7..1000, 3), (0..4096, 5)] {
            let covered: Vec<usize> = (0..threads).flat_map(|thread| share(&rows, thread, threads)).collect();
            assert_eq!(covered, rows.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_rows_owner_has_it_in_its_share() {
        for (rows, threads) in [(1, 3), (130, 7), (1000, 3)] {
            assert!((0..rows).all(|row| share(&(0..rows), owner(row, rows, threads), threads).contains(&row)));
            assert_eq!(owner(rows + 5, rows, threads), threads - 1);
        }
    }

    /// Copies a table of the numbers from 0 on to a device and back. Returns the device's form, and the copies to it.
    fn round_trip(rows: usize, dim: usize) -> (Vec<u32>, usize) {
        let host: Vec<u32> = (0..(rows * dim) as u32).collect();
        let layout = DeviceLayout::of_dat(rows, dim, 4, true);
        let mut device = vec![0u32; layout.bytes() / 4];
        let mut copies = 0;
        let write = |at: usize, piece: &[u8]| {
            bytemuck::cast_slice_mut(&mut device)[at..][..piece.len()].copy_from_slice(piece);
            copies += 1;
            Ok::<(), ()>(())
        };
        layout.to_device(bytemuck::cast_slice(&host), write).unwrap();
        let value = |at: usize| device[layout.component_offset(at % dim) / 4 + at / dim];
        assert!(host.iter().step_by(97).all(|&at| value(at as usize) == at));

        let mut back = vec![0u32; host.len()];
        let read = |at: usize, piece: &mut [u8]| {
            piece.copy_from_slice(&bytemuck::cast_slice(&device)[at..][..piece.len()]);
            Ok::<(), ()>(())
        };
        layout.to_host(bytemuck::cast_slice_mut(&mut back), read).unwrap();
        assert!(back == host);
        (device, copies)
    }

    #[test]
    fn soa_matches_what_generated_code_expects_and_comes_back() {
        let (device, _) = round_trip(400_001, 3);
        assert_eq!((device[1], device[400_032], device[2 * 400_032 + 400_000]), (3, 1, 1_200_002));
    }

    #[test]
    fn long_soa_rows_cross_the_bus_in_few_copies() {
        for (rows, dim) in [(0, 3), (23, 100_000), (301, 10_000)] {
            let (_, copies) = round_trip(rows, dim);
            assert!(copies <= 4, "{copies} copies");
        }
    }
}
