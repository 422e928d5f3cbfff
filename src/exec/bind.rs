//! Tells a body where its arguments are.

use lop2_loop_abi::{Binding, OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO};

use crate::base::Result;
use crate::mesh::Mesh;
use crate::pattern::Record;
use crate::sys::HostBuffer;
use crate::task::{Arg, Loop};

/// The bindings to the dats and variables themselves.
pub fn bind(mesh: &Mesh, call: &Loop<'_>) -> Vec<Binding> {
    let bind = |arg: &Arg| {
        let routed = arg.via().map_or_else(Binding::default, |via| {
            let table = mesh[via.map].local();
            let slots = via.slots as i32;
            let map = table.values().as_ptr().wrapping_add(via.slot).expose_provenance();
            Binding { map, map_dim: table.width() as i32, slots, ..Binding::default() }
        });
        match arg {
            Arg::Dat(arg) => {
                let data = mesh.buffer(arg.dat).as_ptr().expose_provenance();
                let shape = &mesh[arg.dat].shape;
                Binding { data, row_bytes: shape.row_bytes() as i32, dim: shape.dim as i32, kind: OP_ARG_DAT, ..routed }
            }
            Arg::Global(variable, _) | Arg::Info(variable, _) => {
                let kind = if matches!(arg, Arg::Info(..)) { OP_ARG_INFO } else { OP_ARG_GBL };
                Binding { data: variable.bytes.as_ptr().expose_provenance(), dim: variable.dim as i32, kind, ..routed }
            }
            Arg::Index(via) => {
                let numbers = mesh[call.set_reached(mesh, *via)].former_numbers();
                let data = numbers.map_or(0, |numbers| numbers.as_ptr().expose_provenance());
                Binding { data, dim: 1, kind: OP_ARG_IDX, ..routed }
            }
            Arg::Inactive(slots) => Binding { slots: *slots as i32, kind: OP_ARG_DAT, ..routed },
        }
    };
    call.args.iter().map(bind).collect()
}

/// Each thread's own record of a loop's globals.
#[derive(Default)]
pub struct ThreadRecords(pub Vec<HostBuffer>);

impl ThreadRecords {
    /// Gives each of `threads` a record that holds `start`, and returns `shared` pointed at each one's.
    pub fn bind(
        &mut self,
        shared: &[Binding],
        record: &Record,
        start: &[u8],
        threads: usize,
    ) -> Result<Vec<Vec<Binding>>> {
        let records = &mut self.0;
        if records.len() < threads || records[0].bytes() < start.len() {
            *records =
                (0..threads.max(records.len())).map(|_| HostBuffer::zeroed(start.len())).collect::<Result<_>>()?;
        }
        let bind = |buffer: &mut HostBuffer| {
            buffer.values_mut()[..start.len()].copy_from_slice(start);
            let mut bindings = shared.to_vec();
            for field in &record.fields {
                bindings[field.position].data = buffer.as_ptr().expose_provenance() + field.bytes.start;
            }
            bindings
        };
        Ok(records[..threads].iter_mut().map(bind).collect())
    }
}
