//! An application on the CPU.

use std::time::Instant;

use crate::base::Result;
use crate::comm::Transfer;
use crate::events::Event;
use crate::exec::messages::{Messages, Operands};
use crate::mesh::layout;
use crate::operator::host::{Job, Real, Share};
use crate::operator::{Part, Phase, TableId};
use crate::store::Store;
use crate::sys::HostBuffer;

/// An application with less work than this, in terms and rows, is not worth waking the threads for.
const THREADED_FROM: usize = 1 << 14;

/// The tables that are not dats.
pub struct HostTables {
    values: HostBuffer,
    /// For each input.
    copies: Vec<HostBuffer>,
}

impl HostTables {
    pub fn new(call: &Operands<'_>) -> Result<Self> {
        let allocate = |table: TableId| {
            let (rows, dim) = call.plan.tables[table.index()];
            HostBuffer::zeroed(layout::extent(layout::extent(rows, dim), call.value_bytes))
        };
        let copies = (0..call.dats.len()).map(|input| allocate(TableId::copies(input))).collect::<Result<_>>()?;
        Ok(Self { values: allocate(TableId::VALUES)?, copies })
    }

    pub fn write_values(&mut self, offset: usize, bytes: &[u8]) {
        self.values.values_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

pub fn apply(store: &Store, call: &Operands<'_>, tables: &mut HostTables, messages: &mut Messages) -> Result<()> {
    let imports = &call.plan.imports;
    let mut transfer = (!messages.is_empty()).then(|| {
        let (mut outgoing, incoming) = std::mem::take(&mut messages.bags);
        for segment in &messages.batch.outgoing {
            let import = &imports[segment.table];
            let rows = store.mesh.rows(call.dats[segment.table]);
            let target = &mut outgoing.bytes[segment.bytes.clone()];
            import.packing[segment.link].gather(rows, &import.forest.roots[segment.link].1, target);
        }
        store.comm().start(outgoing, incoming)
    });
    for ((import, &dat), copies) in imports.iter().zip(call.dats).zip(&mut tables.copies) {
        import.saving.gather(store.mesh.rows(dat), &import.saved, copies.values_mut());
    }
    let run = if call.value_bytes == size_of::<f32>() { run_phase::<f32> } else { run_phase::<f64> };
    run(store, call, tables, Phase::Ready, &mut transfer);

    if let Some(it) = transfer {
        receive_imports(store, it, call, tables, messages)?;
    }
    run(store, call, tables, Phase::Shared, &mut None);
    run(store, call, tables, Phase::Waiting, &mut None);
    Ok(())
}

fn receive_imports(
    store: &Store,
    transfer: Box<dyn Transfer>,
    call: &Operands<'_>,
    tables: &mut HostTables,
    messages: &mut Messages,
) -> Result<()> {
    let start = Instant::now();
    let uncounted = store.context.pool.pause();
    messages.bags = transfer.finish()?;
    drop(uncounted);
    store.context.events.emit(Event::HalosAwaited { since: start });
    for segment in &messages.batch.incoming {
        let first = call.plan.imports[segment.table].forest.leaves[segment.link].1[0].index();
        let offset = layout::extent(first, store.mesh[call.dats[segment.table]].shape.row_bytes());
        let target = &mut tables.copies[segment.table].values_mut()[offset..][..segment.bytes.len()];
        target.copy_from_slice(&messages.bags.1.bytes[segment.bytes.clone()]);
    }
    Ok(())
}

fn run_phase<T: Real>(
    store: &Store,
    call: &Operands<'_>,
    tables: &HostTables,
    phase: Phase,
    transfer: &mut Option<Box<dyn Transfer>>,
) {
    let parts = call.plan.parts(phase);
    if parts.is_empty() {
        return;
    }
    let inputs = call.dats.iter().zip(&tables.copies).flat_map(|(&dat, copies)| [store.mesh.buffer(dat), copies]);
    let job = Job::<T>::new(call.plan, phase, [&tables.values].into_iter().chain(inputs));
    let work = || parts.iter().map(Part::work).sum::<usize>();
    let threads = if store.context.is_threaded() && store.context.pool.threads() > 1 && work() >= THREADED_FROM {
        store.context.pool.threads()
    } else {
        1
    };
    // SAFETY: each share runs once, and no slice of any table is in use meanwhile.
    let share = |thread: usize, between: &mut dyn FnMut()| unsafe { job.run(Share { thread, threads }, between) };
    let mut own_share = || share(0, &mut || transfer.iter_mut().for_each(|transfer| transfer.poll()));
    if threads == 1 {
        own_share()
    } else {
        store.context.pool.run_beside(&|thread| share(thread, &mut || {}), own_share)
    }
}
