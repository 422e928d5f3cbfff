//! Runs a loop on the CPU.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::super::Runtime;
use super::super::exchange::Exchanges;
use super::args::{Arg, Loop};
use super::{Analysis, Reducer, Stopwatch};
use crate::base::{MapId, Result, SetId};
use crate::mesh::{Mesh, layout};
use crate::pattern::Record;
use crate::plan::{Column, Conflicts, Reach, Section, ThreadPlan};
use crate::profile::format::ActivityKind;
use crate::sys::HostBuffer;

/// Where a kernel finds one argument: `lop2_binding`, which describes the fields, with addresses for its pointers.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Binding {
    pub data: usize,
    pub map: usize,
    pub map_dim: i32,
    pub row_bytes: i32,
    pub dim: i32,
    pub slots: i32,
    pub kind: i32,
}

/// Runs a kernel on a range of elements.
pub type Body<'a> = &'a (dyn Fn(&[Binding], Range<usize>) + Sync);

/// What host loops keep from call to call.
#[derive(Default)]
pub struct HostState {
    plans: FxHashMap<(SetId, Reach, Vec<Column>), Rc<[ThreadPlan; 3]>>,
    /// Each thread's record.
    records: Vec<HostBuffer>,
}

impl HostState {
    pub fn forget_plans(&mut self) {
        self.plans.clear();
    }

    pub fn forget_plans_through(&mut self, map: MapId) {
        self.plans.retain(|(_, _, columns), _| !Column::any_through(columns, map));
    }

    fn plans(
        &mut self,
        mesh: &Mesh,
        call: &Loop<'_>,
        analysis: &Analysis,
        threads: usize,
        watch: &mut Stopwatch,
    ) -> Rc<[ThreadPlan; 3]> {
        let entry = self.plans.entry((call.set, analysis.reach, analysis.contested_columns.clone()));
        Rc::clone(entry.or_insert_with_key(|(set, reach, columns)| {
            let (start, conflicts) = (Instant::now(), Conflicts::new(mesh, columns));
            let plans = Section::ALL
                .map(|section| ThreadPlan::new(section.elements(mesh[*set].sizes, *reach), &conflicts, threads));
            watch.add_chore(ActivityKind::Plan, start);
            Rc::new(plans)
        }))
    }

    /// Gives each of `threads` a record that holds `start`, and returns `shared` pointed at each one's.
    fn private_bindings(
        &mut self,
        shared: &[Binding],
        record: &Record,
        start: &[u8],
        threads: usize,
    ) -> Result<Vec<Vec<Binding>>> {
        if self.records.len() < threads || self.records[0].values::<u8>().len() < start.len() {
            self.records =
                (0..threads.max(self.records.len())).map(|_| HostBuffer::zeroed(start.len())).collect::<Result<_>>()?;
        }
        let bind = |buffer: &mut HostBuffer| {
            buffer.values_mut()[..start.len()].copy_from_slice(start);
            let mut bindings = shared.to_vec();
            record.fields.iter().for_each(|field| {
                bindings[field.position].data = buffer.as_ptr().expose_provenance() + field.bytes.start
            });
            bindings
        };
        Ok(self.records[..threads].iter_mut().map(bind).collect())
    }
}

impl Runtime {
    /// Runs the elements in order, on the program's own globals.
    pub(super) fn run_in_order(
        &mut self,
        call: &Loop<'_>,
        reducer: &Reducer<'_>,
        body: Body<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let (sizes, reach) = (self.mesh[call.set].sizes, call.reach());
        let mut bindings = bind(&self.mesh, call.args);
        for section in Section::ALL {
            let elements = section.elements(sizes, reach);
            match section {
                Section::Boundary => self.await_halos(watch)?,
                Section::Exec if !elements.is_empty() => {
                    bindings = self.host.private_bindings(&bindings, reducer.record, &reducer.start(), 1)?.concat();
                }
                _ => {}
            }
            run_polling(&mut self.exchanges, self.options.test_frequency, elements, |run| body(&bindings, run));
        }
        Ok(())
    }

    /// Runs the elements on all threads, each with its own record.
    pub(super) fn run_on_threads(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        reducer: &Reducer<'_>,
        body: Body<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let (threads, start) = (self.pool.threads(), reducer.start());
        let planning = self.pool.pause();
        let [core, boundary, exec] = &*self.host.plans(&self.mesh, call, analysis, threads, watch);
        drop(planning);
        let bindings = self.host.private_bindings(&bind(&self.mesh, call.args), reducer.record, &start, threads)?;
        self.execute(core, &bindings, body);
        self.await_halos(watch)?;
        self.execute(boundary, &bindings, body);
        if reducer.record.folded_bytes() > 0 {
            self.host.records[..threads].iter().for_each(|record| reducer.commit(record.values(), &start));
        }
        self.execute(exec, &bindings, body);
        Ok(())
    }

    fn execute(&mut self, plan: &ThreadPlan, bindings: &[Vec<Binding>], body: Body<'_>) {
        let (exchanges, period) = (&mut self.exchanges, self.options.test_frequency);
        for phase in &plan.phases {
            let runs = |thread: usize| phase.0.get(thread).into_iter().flatten().cloned();
            // Only the calling thread may use MPI.
            let mut own_share =
                || runs(0).for_each(|run| run_polling(exchanges, period, run, |run| body(&bindings[0], run)));
            if phase.is_serial() {
                own_share();
            } else {
                self.pool.run_beside(&|thread| runs(thread).for_each(|run| body(&bindings[thread], run)), own_share);
            }
        }
    }
}

/// Runs `elements`, and lets halo messages advance after each `period` of them: many MPIs move them only when called.
fn run_polling(exchanges: &mut Exchanges, period: u32, elements: Range<usize>, run: impl Fn(Range<usize>)) {
    let period = if exchanges.are_pending() { period as usize } else { elements.len().max(1) };
    for block in layout::blocks(elements, period) {
        run(block);
        exchanges.poll();
    }
}

/// The bindings to the dats and variables themselves.
pub(super) fn bind(mesh: &Mesh, args: &[Arg<'_>]) -> Vec<Binding> {
    // The values of `OP_ARG_*`.
    let [global, dat, index, info] = [0, 1, 2, 3];
    let bind = |arg: &Arg<'_>| {
        let routed = arg.via().map_or_else(Binding::default, |via| {
            let (table, slots) = (mesh[via.map].local(), via.slots as i32);
            let map = table.values().as_ptr().wrapping_add(via.slot).expose_provenance();
            Binding { map, map_dim: table.width() as i32, slots, ..Binding::default() }
        });
        match arg {
            Arg::Dat(arg) => {
                let (data, shape) = (mesh.buffer(arg.dat).as_ptr().expose_provenance(), &mesh[arg.dat].shape);
                Binding { data, row_bytes: shape.row_bytes() as i32, dim: shape.dim as i32, kind: dat, ..routed }
            }
            Arg::Global(variable, _) | Arg::Info(variable, _) => {
                let kind = if matches!(arg, Arg::Info(..)) { info } else { global };
                Binding { data: variable.bytes.as_ptr().expose_provenance(), dim: variable.dim as i32, kind, ..routed }
            }
            Arg::Index(_) => Binding { dim: 1, kind: index, ..routed },
            Arg::Inactive(slots) => Binding { slots: *slots as i32, kind: dat, ..routed },
        }
    };
    args.iter().map(bind).collect()
}
