//! An application on the CPU.

use std::time::{Duration, Instant};

use super::super::Runtime;
use super::{Call, Post};
use crate::base::Result;
use crate::comm::Transfer;
use crate::mesh::layout;
use crate::operator::host::{Job, Real, Share};
use crate::operator::{Part, Phase, TableId};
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
    pub fn new(call: &Call<'_>) -> Result<Self> {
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

impl Runtime {
    /// Returns the time spent waiting for messages.
    pub(super) fn apply_on_host(&self, call: &Call<'_>, tables: &mut HostTables, post: &mut Post) -> Result<Duration> {
        let imports = &call.plan.imports;
        let mut transfer = (!post.is_empty()).then(|| {
            let (mut outgoing, incoming) = std::mem::take(&mut post.bags);
            for segment in &post.batch.outgoing {
                let import = &imports[segment.table];
                let rows = self.mesh.rows(call.dats[segment.table]);
                let room = &mut outgoing.bytes[segment.bytes.clone()];
                import.packing[segment.link].gather(rows, &import.forest.roots[segment.link].1, room);
            }
            self.comm.start(outgoing, incoming)
        });
        for ((import, &dat), copies) in imports.iter().zip(call.dats).zip(&mut tables.copies) {
            import.saving.gather(self.mesh.rows(dat), &import.saved, copies.values_mut());
        }
        let run = if call.value_bytes == size_of::<f32>() { Self::run_phase::<f32> } else { Self::run_phase::<f64> };
        run(self, call, tables, Phase::Ready, &mut transfer);

        let waiting = transfer.map_or(Ok(Duration::ZERO), |it| self.receive_imports(it, call, tables, post))?;
        run(self, call, tables, Phase::Shared, &mut None);
        run(self, call, tables, Phase::Waiting, &mut None);
        Ok(waiting)
    }

    /// Returns the time spent waiting.
    fn receive_imports(
        &self,
        transfer: Box<dyn Transfer>,
        call: &Call<'_>,
        tables: &mut HostTables,
        post: &mut Post,
    ) -> Result<Duration> {
        let start = Instant::now();
        let uncounted = self.pool.pause();
        post.bags = transfer.finish()?;
        drop(uncounted);
        let waiting = start.elapsed();
        for segment in &post.batch.incoming {
            let first = call.plan.imports[segment.table].forest.leaves[segment.link].1[0].index();
            let offset = layout::extent(first, self.mesh[call.dats[segment.table]].shape.row_bytes());
            let room = &mut tables.copies[segment.table].values_mut()[offset..][..segment.bytes.len()];
            room.copy_from_slice(&post.bags.1.bytes[segment.bytes.clone()]);
        }
        Ok(waiting)
    }

    fn run_phase<T: Real>(
        &self,
        call: &Call<'_>,
        tables: &HostTables,
        phase: Phase,
        transfer: &mut Option<Box<dyn Transfer>>,
    ) {
        let parts = call.plan.parts(phase);
        if parts.is_empty() {
            return;
        }
        let inputs = call.dats.iter().zip(&tables.copies).flat_map(|(&dat, copies)| [self.mesh.buffer(dat), copies]);
        let job = Job::<T>::new(call.plan, phase, [&tables.values].into_iter().chain(inputs));
        let work = || parts.iter().map(Part::work).sum::<usize>();
        let threads =
            if self.threaded && self.pool.threads() > 1 && work() >= THREADED_FROM { self.pool.threads() } else { 1 };
        // SAFETY: each share runs once, and no slice of any table is in use meanwhile.
        let share = |thread: usize, between: &mut dyn FnMut()| unsafe { job.run(Share { thread, threads }, between) };
        let mut own_share = || share(0, &mut || transfer.iter_mut().for_each(|transfer| transfer.poll()));
        if threads == 1 { own_share() } else { self.pool.run_beside(&|thread| share(thread, &mut || {}), own_share) }
    }
}
