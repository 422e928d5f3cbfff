//! How the CPU adds up a stream of increments, by a [`Deferral`].

use bytemuck::Pod;

use crate::base::{Local, Result};
use crate::mesh::layout;
use crate::schedule::{Addition, Deferral, Handling};
use crate::sys::{HostBuffer, Shared, with_wide_vectors};
use crate::task::Stream;

/// A stream in a running loop.
pub struct Flow<'a> {
    pub stream: &'a Stream,
    pub plan: &'a Deferral,
    pub rows: Shared<'a>,
    pub buffer: Shared<'a>,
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
        let buffer = self.buffer.cells::<T>();
        match dim {
            1 => self.add_whole_rows::<T, 1>(additions, blank, plus),
            2 => self.add_whole_rows::<T, 2>(additions, blank, plus),
            3 => self.add_whole_rows::<T, 3>(additions, blank, plus),
            4 => self.add_whole_rows::<T, 4>(additions, blank, plus),
            5 => self.add_whole_rows::<T, 5>(additions, blank, plus),
            6 => self.add_whole_rows::<T, 6>(additions, blank, plus),
            _ => additions.iter().flat_map(|it| rows[row(it.to)].iter().zip(&buffer[row(it.from)])).for_each(
                |(sum, term)| {
                    sum.set(plus(sum.get(), term.replace(blank)));
                },
            ),
        }
        self.plan.padding(handling).iter().flat_map(|&spoilt| &buffer[row(spoilt)]).for_each(|value| value.set(blank));
    }

    fn add_whole_rows<T: Pod, const DIM: usize>(&self, additions: &[Addition], blank: T, plus: impl Fn(T, T) -> T) {
        let rows = self.rows.cells::<[T; DIM]>();
        let buffer = self.buffer.cells::<[T; DIM]>();
        with_wide_vectors(
            #[inline(always)]
            move || {
                for &Addition { from, to } in additions {
                    let row = &rows[to.index()];
                    let terms = buffer[from.index()].replace([blank; DIM]);
                    let sums = row.get();
                    row.set(std::array::from_fn(|component| plus(sums[component], terms[component])));
                }
            },
        );
    }
}

/// A buffer of `rows` rows. A blank one changes nothing that it is added to: for floating point, it is negative zeros.
pub fn blank_buffer(stream: &Stream, rows: usize) -> Result<HostBuffer> {
    let mut buffer = HostBuffer::zeroed(stream.bytes(rows))?;
    match (stream.floating, stream.value_bytes) {
        (true, 4) => buffer.values_mut().fill(-0.0f32),
        (true, _) => buffer.values_mut().fill(-0.0f64),
        (false, _) => {}
    }
    Ok(buffer)
}
