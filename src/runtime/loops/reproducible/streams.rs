//! The increments that reach one dat through maps, and how the CPU adds them up by a [`Deferral`].

use bytemuck::Pod;

use super::super::{DatArg, Loop};
use crate::base::{DatId, Local, Result};
use crate::mesh::{Mesh, layout};
use crate::pattern::Pattern;
use crate::plan::{Addition, Column, Deferral, Handling};
use crate::sys::{HostBuffer, Shared, with_wide_vectors};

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
            let dat = mesh.holder(dat);
            let dim = arg.dim;
            let value_bytes = arg.value_bytes;
            let floating = arg.floating;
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

    /// A park of `rows` rows. A blank one changes nothing that it is added to: for floating point, it is negative zeros.
    pub fn blank_park(&self, rows: usize) -> Result<HostBuffer> {
        let mut park = HostBuffer::zeroed(self.bytes(rows))?;
        match (self.floating, self.value_bytes) {
            (true, 4) => park.values_mut().fill(-0.0f32),
            (true, _) => park.values_mut().fill(-0.0f64),
            (false, _) => {}
        }
        Ok(park)
    }
}

/// A stream in a running loop.
pub struct Flow<'a> {
    pub stream: &'a Stream,
    pub plan: &'a Deferral,
    pub rows: Shared<'a>,
    pub park: Shared<'a>,
}

impl Flow<'_> {
    /// Does what is due after a piece.
    pub fn settle(&self, handling: &Handling) {
        match (self.stream.floating, self.stream.value_bytes) {
            (true, 4) => self.settle_as(handling, -0.0f32, |a, b| a + b),
            (true, _) => self.settle_as(handling, -0.0f64, |a, b| a + b),
            (false, 4) => self.settle_as(handling, 0, u32::wrapping_add),
            (false, _) => self.settle_as(handling, 0, u64::wrapping_add),
        }
    }

    fn settle_as<T: Pod>(&self, handling: &Handling, blank: T, plus: impl Fn(T, T) -> T) {
        let additions = self.plan.additions(handling);
        let dim = self.stream.dim;
        let row = |row: Local| layout::span(row.index()..row.index() + 1, dim);
        let rows = self.rows.cells::<T>();
        let park = self.park.cells::<T>();
        match dim {
            1 => self.add_whole_rows::<T, 1>(additions, blank, plus),
            2 => self.add_whole_rows::<T, 2>(additions, blank, plus),
            3 => self.add_whole_rows::<T, 3>(additions, blank, plus),
            4 => self.add_whole_rows::<T, 4>(additions, blank, plus),
            5 => self.add_whole_rows::<T, 5>(additions, blank, plus),
            6 => self.add_whole_rows::<T, 6>(additions, blank, plus),
            _ => additions.iter().flat_map(|it| rows[row(it.to)].iter().zip(&park[row(it.from)])).for_each(
                |(sum, term)| {
                    sum.set(plus(sum.get(), term.replace(blank)));
                },
            ),
        }
        self.plan.padding(handling).iter().flat_map(|&spoilt| &park[row(spoilt)]).for_each(|value| value.set(blank));
    }

    fn add_whole_rows<T: Pod, const DIM: usize>(&self, additions: &[Addition], blank: T, plus: impl Fn(T, T) -> T) {
        let rows = self.rows.cells::<[T; DIM]>();
        let park = self.park.cells::<[T; DIM]>();
        with_wide_vectors(
            #[inline(always)]
            move || {
                for &Addition { from, to } in additions {
                    let row = &rows[to.index()];
                    let terms = park[from.index()].replace([blank; DIM]);
                    let sums = row.get();
                    row.set(std::array::from_fn(|component| plus(sums[component], terms[component])));
                }
            },
        );
    }
}
