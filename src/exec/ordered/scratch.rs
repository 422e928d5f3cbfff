//! What a CPU thread needs to give an ordered loop's body other bindings than the real ones.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use crate::base::{Access, Local};
use crate::exec::bind::bind;
use crate::mesh::{Mesh, layout};
use crate::pattern::{ArgPattern, Kind, Rule};
use crate::schedule::{LANES, PIECE};
use crate::sys::{HostBuffer, Shared};
use crate::task::{Analysis, Arg, Loop, Via};
use lop2_loop_abi::Binding;

/// The terms that a thread collects before it tallies them stay within this, and so in the first-level cache.
const TERMS_BYTES: usize = 8 << 10;
/// No kernel assumes more.
const ALIGNMENT: usize = 128;

/// How an argument's rows are found.
#[derive(Clone, Copy)]
enum Source<'a> {
    Mapped(Via),
    Direct(Shared<'a>, Access),
    Index,
    /// An `OP_RW` global, which owned elements get as it is.
    Running,
    None,
}

/// A call's arguments, and the place of each in a thread's scratch buffer.
pub struct Arguments<'a> {
    mesh: &'a Mesh,
    /// As an ordinary loop binds them.
    pub bindings: Vec<Binding>,
    sources: Vec<Source<'a>>,
    /// Of a global's terms or private copy, or of another argument's padded rows or map entries.
    pub offsets: Vec<usize>,
    /// The most elements between two tallies.
    pub longest: usize,
    pub bytes: usize,
}

impl<'a> Arguments<'a> {
    pub fn new(
        mesh: &'a Mesh,
        call: &Loop<'_>,
        Analysis { pattern, record, .. }: &Analysis,
        share: impl Fn(&'a HostBuffer) -> Shared<'a>,
    ) -> Self {
        let source = |(arg, shape): (&Arg, &ArgPattern)| match (arg.via(), arg.dat(), shape.kind) {
            (Some(via), ..) => Source::Mapped(via),
            (_, Some(arg), _) => Source::Direct(share(mesh.buffer(arg.dat)), arg.access),
            (.., Kind::Index) => Source::Index,
            (.., Kind::Global) if shape.access == Access::ReadWrite => Source::Running,
            _ => Source::None,
        };
        let sources: Vec<_> = call.args.iter().zip(&pattern.0).map(source).collect();
        let longest = (TERMS_BYTES / record.folded_bytes().max(1)).max(1).next_multiple_of(PIECE);
        let mut bytes = 0;
        let place = |(position, (source, shape)): (usize, (&Source<'_>, &ArgPattern))| {
            let (rows, width) = match (source, record.fields.iter().find(|field| field.position == position)) {
                (Source::Mapped(via), _) => (LANES, layout::extent(mesh[via.map].dim, size_of::<Local>())),
                (Source::Direct(..) | Source::Index, _) => (LANES, shape.row_bytes()),
                (_, Some(field)) => (if field.rule == Rule::Private { 1 } else { longest }, shape.row_bytes()),
                (_, None) => (0, 0),
            };
            let offset = bytes;
            bytes = (offset + layout::extent(rows, width)).next_multiple_of(ALIGNMENT);
            offset
        };
        let offsets = sources.iter().zip(&pattern.0).enumerate().map(place).collect();
        Self { mesh, bindings: bind(mesh, call).collect(), sources, offsets, longest, bytes }
    }

    pub fn is_running(&self, position: usize) -> bool {
        matches!(self.sources[position], Source::Running)
    }

    /// Makes `elements` the first of a whole batch in `scratch`, which repeats the last of them and starts at element 0.
    pub fn pad(&self, elements: &Range<usize>, scratch: &mut HostBuffer, bindings: &mut [Binding]) {
        let batch: [Local; LANES] =
            std::array::from_fn(|lane| Local::new((elements.start + lane).min(elements.end - 1)));
        for ((source, &offset), binding) in self.sources.iter().zip(&self.offsets).zip(bindings) {
            let address = scratch.as_ptr().expose_provenance() + offset;
            let scratch = &mut scratch.values_mut::<u8>()[offset..self.bytes];
            match *source {
                Source::Mapped(via) => {
                    self.mesh[via.map].local().gather(&batch, cast_slice_mut(scratch));
                    binding.map = address + via.slot * size_of::<Local>();
                }
                Source::Direct(rows, _) => {
                    let width = binding.row_bytes as usize;
                    for (copy, row) in scratch.chunks_exact_mut(width).zip(batch.map(Local::index)) {
                        let row = &rows.cells()[layout::span(row..row + 1, width)];
                        for (to, from) in copy.iter_mut().zip(row) {
                            *to = from.get();
                        }
                    }
                    binding.data = address;
                }
                Source::Index => {
                    cast_slice_mut(scratch)[..LANES].copy_from_slice(&batch);
                    binding.map = address;
                    binding.map_dim = 1;
                }
                Source::Running | Source::None => {}
            }
        }
    }

    /// Copies what a padded batch has written to the elements' own rows.
    pub fn unpad(&self, elements: &Range<usize>, scratch: &HostBuffer) {
        for ((source, &offset), binding) in self.sources.iter().zip(&self.offsets).zip(&self.bindings) {
            if let Source::Direct(rows, access) = *source
                && access.writes()
            {
                let rows = &rows.cells()[layout::span(elements.clone(), binding.row_bytes as usize)];
                for (to, &from) in rows.iter().zip(&scratch.values::<u8>()[offset..]) {
                    to.set(from);
                }
            }
        }
    }
}
