//! What a CPU thread needs to give a reproducible loop's body other bindings than the real ones.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::super::host::bind;
use super::super::{Arg, Binding, Loop, Via};
use crate::base::{Access, Local};
use crate::mesh::{Mesh, layout};
use crate::pattern::{ArgPattern, Kind, Pattern, Record, Rule};
use crate::plan::{LANES, PIECE};
use crate::sys::{HostBuffer, Shared};

/// The terms that a thread collects before it tallies them stay within this, and so in the first-level cache.
const TERMS_BYTES: usize = 8 << 10;
/// No kernel assumes more.
const ALIGNMENT: usize = 128;

/// How an argument's rows are found.
#[derive(Clone, Copy)]
enum Route<'a> {
    Mapped(Via),
    Direct(Shared<'a>, Access),
    Index,
    /// An `OP_RW` global, which owned elements get as it is.
    Running,
    None,
}

/// A call's arguments, and the place of each in a thread's own buffer, its room.
pub struct Arguments<'a> {
    mesh: &'a Mesh,
    /// As an ordinary loop binds them.
    pub bindings: Vec<Binding>,
    routes: Vec<Route<'a>>,
    /// Of a global's terms or private copy, or of another argument's padded rows or map entries.
    pub offsets: Vec<usize>,
    /// The most elements between two tallies.
    pub longest: usize,
    /// The size of a room.
    pub bytes: usize,
}

impl<'a> Arguments<'a> {
    pub fn new(
        mesh: &'a Mesh,
        call: &Loop<'_>,
        (pattern, record): (&Pattern, &Record),
        share: impl Fn(&'a HostBuffer) -> Shared<'a>,
    ) -> Self {
        let route = |(arg, shape): (&Arg<'_>, &ArgPattern)| match (arg.via(), arg.dat(), shape.kind) {
            (Some(via), ..) => Route::Mapped(via),
            (_, Some(arg), _) => Route::Direct(share(mesh.buffer(arg.dat)), arg.access),
            (.., Kind::Index) => Route::Index,
            (.., Kind::Global) if shape.access == Access::ReadWrite => Route::Running,
            _ => Route::None,
        };
        let routes: Vec<_> = call.args.iter().zip(&pattern.0).map(route).collect();
        let longest = (TERMS_BYTES / record.folded_bytes().max(1)).max(1).next_multiple_of(PIECE);
        let mut bytes = 0;
        let place = |(position, (route, shape)): (usize, (&Route<'_>, &ArgPattern))| {
            let (rows, width) = match (route, record.fields.iter().find(|field| field.position == position)) {
                (Route::Mapped(via), _) => (LANES, layout::extent(mesh[via.map].dim, size_of::<Local>())),
                (Route::Direct(..) | Route::Index, _) => (LANES, shape.row_bytes()),
                (_, Some(field)) => (if field.rule == Rule::Private { 1 } else { longest }, shape.row_bytes()),
                (_, None) => (0, 0),
            };
            let offset = bytes;
            bytes = (offset + layout::extent(rows, width)).next_multiple_of(ALIGNMENT);
            offset
        };
        let offsets = routes.iter().zip(&pattern.0).enumerate().map(place).collect();
        Self { mesh, bindings: bind(mesh, call), routes, offsets, longest, bytes }
    }

    pub fn is_running(&self, position: usize) -> bool {
        matches!(self.routes[position], Route::Running)
    }

    /// Makes `elements` the first of a whole batch in `room`, which repeats the last of them and starts at element 0.
    pub fn pad(&self, elements: &Range<usize>, room: &mut HostBuffer, bindings: &mut [Binding]) {
        let batch: [Local; LANES] =
            std::array::from_fn(|lane| Local::new((elements.start + lane).min(elements.end - 1)));
        for ((route, &offset), binding) in self.routes.iter().zip(&self.offsets).zip(bindings) {
            let address = room.as_ptr().expose_provenance() + offset;
            let room = &mut room.values_mut::<u8>()[offset..self.bytes];
            match *route {
                Route::Mapped(via) => {
                    self.mesh[via.map].local().gather(&batch, cast_slice_mut(room));
                    binding.map = address + via.slot * size_of::<Local>();
                }
                Route::Direct(rows, _) => {
                    let width = binding.row_bytes as usize;
                    for (copy, row) in room.chunks_exact_mut(width).zip(batch.map(Local::index)) {
                        let row = &rows.cells()[layout::span(row..row + 1, width)];
                        copy.iter_mut().zip(row).for_each(|(to, from)| *to = from.get());
                    }
                    binding.data = address;
                }
                Route::Index => {
                    cast_slice_mut(room)[..LANES].copy_from_slice(&batch);
                    (binding.map, binding.map_dim) = (address, 1);
                }
                Route::Running | Route::None => {}
            }
        }
    }

    /// Copies what a padded batch has written to the elements' own rows.
    pub fn unpad(&self, elements: &Range<usize>, room: &HostBuffer) {
        for ((route, &offset), binding) in self.routes.iter().zip(&self.offsets).zip(&self.bindings) {
            if let Route::Direct(rows, access) = *route
                && access.writes()
            {
                let rows = &rows.cells()[layout::span(elements.clone(), binding.row_bytes as usize)];
                rows.iter().zip(&room.values::<u8>()[offset..]).for_each(|(to, &from)| to.set(from));
            }
        }
    }
}
