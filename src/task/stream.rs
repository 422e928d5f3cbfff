//! The increments that reach one dat through maps.

use super::{DatArg, Loop};
use crate::base::DatId;
use crate::mesh::{Mesh, layout};
use crate::pattern::{ArgPattern, Column, Pattern};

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
            let ArgPattern { dim, value_bytes, floating, .. } = *arg;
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

    pub fn bytes(&self, rows: usize) -> usize {
        layout::extent(layout::extent(rows, self.dim), self.value_bytes)
    }
}
