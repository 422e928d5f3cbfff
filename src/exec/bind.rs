//! Tells a body where its arguments are.

use lop2_loop_abi::{Binding, OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO};

use crate::base::Result;
use crate::mesh::Mesh;
use crate::pattern::Record;
use crate::sys::HostBuffer;
use crate::task::{Arg, Loop};

/// The bindings to the dats and variables themselves.
pub fn bind(mesh: &Mesh, call: &Loop<'_>) -> impl Iterator<Item = Binding> {
    call.args.iter().map(|arg| {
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
    })
}

/// A loop's bindings, and each thread's own record of its globals. Their memory serves call after call.
#[derive(Default)]
pub struct Bindings {
    /// To the program's own variables.
    pub shared: Vec<Binding>,
    /// By thread, to its record.
    pub private: Vec<Vec<Binding>>,
    pub records: Vec<HostBuffer>,
}

impl Bindings {
    pub fn bind(&mut self, mesh: &Mesh, call: &Loop<'_>) {
        self.shared.clear();
        self.shared.extend(bind(mesh, call));
    }

    /// Gives each of `threads` a record that holds `start`, and bindings to that.
    pub fn privatise(&mut self, record: &Record, start: &[u8], threads: usize) -> Result<()> {
        if self.records.len() < threads || self.records[0].bytes() < start.len() {
            self.private.resize(threads.max(self.records.len()), Vec::new());
            self.records = self.private.iter().map(|_| HostBuffer::zeroed(start.len())).collect::<Result<_>>()?;
        }
        for (bindings, buffer) in self.private.iter_mut().zip(&mut self.records[..threads]) {
            buffer.values_mut()[..start.len()].copy_from_slice(start);
            bindings.clone_from(&self.shared);
            for field in &record.fields {
                bindings[field.position].data = buffer.as_ptr().expose_provenance() + field.bytes.start;
            }
        }
        Ok(())
    }
}
