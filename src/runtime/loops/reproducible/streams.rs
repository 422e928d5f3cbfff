//! The increments that reach one dat through maps, and how the CPU adds them up by a [`Deferral`].

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::super::{DatArg, Loop};
use crate::base::DatId;
use crate::mesh::{Mesh, layout};
use crate::pattern::Pattern;
use crate::plan::{Column, Deferral, Handling};
use crate::sys::{HostBuffer, Word};

/// The arguments that increment one dat through maps.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The dat that holds the rows.
    pub dat: DatId,
    /// Their ways to its rows, in the order of the arguments and their slots.
    pub columns: Vec<Column>,
    /// Each one's position, and the number of its first column.
    pub args: Vec<(usize, usize)>,
    pub dim: usize,
    pub value_bytes: usize,
    pub floating: bool,
}

impl Stream {
    /// The streams of a loop that writes through maps only to add numbers.
    pub fn all_of(call: &Loop<'_>, mesh: &Mesh, pattern: &Pattern) -> Vec<Self> {
        let mut streams: Vec<Self> = Vec::new();
        for (position, arg) in pattern.dats().filter(|&(position, _)| pattern.is_contested(position)) {
            let Some(DatArg { dat, via: Some(via), .. }) = call.args[position].dat() else { continue };
            let (dat, dim, value_bytes, floating) = (mesh.holder(dat), arg.dim, arg.value_bytes, arg.floating);
            let at = streams.iter().position(|stream| stream.dat == dat).unwrap_or_else(|| {
                streams.push(Self { dat, columns: Vec::new(), args: Vec::new(), dim, value_bytes, floating });
                streams.len() - 1
            });
            let Self { columns, args, .. } = &mut streams[at];
            args.push((position, columns.len()));
            columns.extend(via.slots().map(|slot| Column { set: mesh[dat].set, via: Some((via.map, slot)) }));
        }
        streams
    }

    /// The size of `rows` rows.
    pub fn bytes(&self, rows: usize) -> usize {
        layout::extent(layout::extent(rows, self.dim), self.value_bytes)
    }

    /// Fills a tray with the value that changes nothing it is added to: for floating point, the negative zero.
    pub fn clear(&self, tray: &mut [u8]) {
        match (self.floating, self.value_bytes) {
            (true, 4) => bytemuck::cast_slice_mut(tray).fill(-0.0f32),
            (true, _) => bytemuck::cast_slice_mut(tray).fill(-0.0f64),
            (false, _) => tray.fill(0),
        }
    }
}

/// A stream in a running loop.
pub struct Flow<'a> {
    pub stream: &'a Stream,
    pub plan: &'a Deferral,
    pub rows: &'a HostBuffer,
    pub park: &'a HostBuffer,
}

impl Flow<'_> {
    /// Does what is due after a piece. Its tray starts `offset` bytes into `room`.
    pub fn settle(&self, handling: &Handling, room: &HostBuffer, offset: usize) {
        let tray = offset / self.stream.value_bytes;
        match (self.stream.floating, self.stream.value_bytes) {
            (true, 4) => self.settle_as::<AtomicU32>(handling, &room.shared()[tray..], |a, b| {
                (f32::from_bits(a) + f32::from_bits(b)).to_bits()
            }),
            (true, _) => self.settle_as::<AtomicU64>(handling, &room.shared()[tray..], |a, b| {
                (f64::from_bits(a) + f64::from_bits(b)).to_bits()
            }),
            (false, 4) => self.settle_as::<AtomicU32>(handling, &room.shared()[tray..], u32::wrapping_add),
            (false, _) => self.settle_as::<AtomicU64>(handling, &room.shared()[tray..], u64::wrapping_add),
        }
    }

    fn settle_as<W: Word>(&self, handling: &Handling, tray: &[W], plus: impl Fn(W::Bits, W::Bits) -> W::Bits) {
        let (rows, park, tray_rows) = (self.rows.shared::<W>(), self.park.shared::<W>(), self.plan.tray_rows);
        layout::with_known_dim(
            self.stream.dim,
            #[inline(always)]
            |dim| {
                let row = |index: usize| layout::span(index..index + 1, dim);
                for step in self.plan.additions(handling) {
                    let from = step.from as usize;
                    // No pattern foretells which it is, so this must not become a branch.
                    let (source, from) = std::hint::select_unpredictable(
                        from < tray_rows,
                        (tray, from),
                        (park, from.wrapping_sub(tray_rows)),
                    );
                    let pairs = rows[row(step.to as usize)].iter().zip(&source[row(from)]);
                    pairs.for_each(|(sum, term)| sum.set(plus(sum.get(), term.get())));
                }
                for step in self.plan.parkings(handling) {
                    let pairs = park[row(step.to as usize)].iter().zip(&tray[row(step.from as usize)]);
                    pairs.for_each(|(to, from)| to.set(from.get()));
                }
            },
        );
    }
}
