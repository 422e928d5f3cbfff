//! Runs a loop on the CPU.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use lop2_loop_abi::{Binding, OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO};
use rustc_hash::FxHashMap;

use super::super::Runtime;
use super::super::exchange::Exchanges;
use super::args::{Arg, Loop};
use super::order::{Order, Walk};
use super::{Analysis, Kernel, Reducer, Stopwatch};
use crate::base::{Local, MapId, Result, SetId};
use crate::mesh::{Mesh, layout};
use crate::pattern::Record;
use crate::plan::{ByTarget, Column, Conflicts, Reach, Section, ThreadPlan};
use crate::profile::format::ActivityKind;
use crate::sys::HostBuffer;

/// Runs a kernel on a range of elements.
pub type Body<'a> = &'a (dyn Fn(&[Binding], Range<usize>) + Sync);

/// What host loops keep from call to call.
#[derive(Default)]
pub struct HostState {
    plans: FxHashMap<(SetId, Reach, Vec<Column>), Rc<[ThreadPlan; 3]>>,
    by_target: FxHashMap<(SetId, Column, usize), Rc<ByTarget>>,
    /// Each thread's record.
    records: Vec<HostBuffer>,
}

impl HostState {
    pub fn forget_plans(&mut self) {
        self.plans.clear();
        self.by_target.clear();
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
            let start = Instant::now();
            let conflicts = Conflicts::new(mesh, columns);
            let plans = Section::ALL
                .map(|section| ThreadPlan::new(section.elements(mesh[*set].sizes, *reach), &conflicts, threads));
            watch.add_chore(ActivityKind::Plan, start);
            Rc::new(plans)
        }))
    }

    /// For a set whose order is hidden, and so has maps that cannot change.
    fn by_target(&mut self, mesh: &Mesh, key: (SetId, Column, usize), watch: &mut Stopwatch) -> Rc<ByTarget> {
        Rc::clone(self.by_target.entry(key).or_insert_with_key(|&(set, column, threads)| {
            let start = Instant::now();
            let target =
                |element: Local| column.via.map_or(element, |(map, slot)| mesh[map].local().row(element.index())[slot]);
            let plan = ByTarget::new(mesh[set].former_rows().expect("its order is hidden"), target, threads);
            watch.add_chore(ActivityKind::Plan, start);
            Rc::new(plan)
        }))
    }

    /// Gives each of `threads` a record that holds `start`, and returns `shared` pointed at each one's.
    pub(super) fn private_bindings(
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
    /// Runs a loop whose data is on the host, and whose halo exchange has begun.
    pub(super) fn run_on_host(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        reducer: &Reducer<'_>,
        kernel: &Kernel<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let mut threads = if kernel.threaded && !analysis.pattern.is_sequential() { self.pool.threads() } else { 1 };
        let former;
        let list = match self.order_of(analysis) {
            Order::Stored => None,
            Order::Tallied => return self.run_tallied(call, analysis, reducer, kernel, threads, watch),
            Order::Former => {
                // A plan keeps rows of storage apart, not positions in a list.
                if !analysis.contested_columns.is_empty() {
                    threads = 1;
                }
                self.count_loop_in_former_order(call.name, call.set, threads);
                former = self.mesh[call.set].former_rows().cloned();
                former.as_deref().map(Vec::as_slice)
            }
            Order::ByTarget(column) => {
                let by_target = self.host.by_target(&self.mesh, (call.set, column, threads), watch);
                let walk = Walk::listed(call, &by_target.elements, kernel.body);
                return self.run_on_threads(call, &walk, &by_target.plans, reducer, watch);
            }
        };
        let uncleared = std::mem::take(&mut self.temporaries.for_the_loop);
        let walk =
            list.map_or_else(|| Walk::stored(kernel.body, &uncleared), |list| Walk::listed(call, list, kernel.body));
        if threads == 1 {
            return self.run_in_order(call, &walk, reducer, watch);
        }
        let planning = self.pool.pause();
        let plans = self.host.plans(&self.mesh, call, analysis, threads, watch);
        drop(planning);
        self.run_on_threads(call, &walk, &plans, reducer, watch)
    }

    /// Runs the elements in order, on the program's own globals.
    fn run_in_order(
        &mut self,
        call: &Loop<'_>,
        walk: &Walk<'_>,
        reducer: &Reducer<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let sizes = self.mesh[call.set].sizes;
        let reach = call.reach();
        let mut bindings = bind(&self.mesh, call);
        for section in Section::ALL {
            let elements = section.elements(sizes, reach);
            match section {
                Section::Boundary => self.await_halos(watch)?,
                Section::Exec if !elements.is_empty() => {
                    bindings = self.host.private_bindings(&bindings, reducer.record, &reducer.start(), 1)?.concat();
                }
                _ => {}
            }
            let run = |run| walk.run(&self.mesh, &bindings, run);
            run_polling(&mut self.exchanges, self.options.test_frequency, elements, run);
        }
        Ok(())
    }

    /// Runs the elements on all threads, each with its own record.
    fn run_on_threads(
        &mut self,
        call: &Loop<'_>,
        walk: &Walk<'_>,
        [core, boundary, exec]: &[ThreadPlan; 3],
        reducer: &Reducer<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let threads = self.pool.threads();
        let start = reducer.start();
        let bindings = self.host.private_bindings(&bind(&self.mesh, call), reducer.record, &start, threads)?;
        self.execute(core, &bindings, walk);
        self.await_halos(watch)?;
        self.execute(boundary, &bindings, walk);
        if reducer.record.folded_bytes() > 0 {
            self.host.records[..threads].iter().for_each(|record| reducer.commit(record.values(), &start));
        }
        self.execute(exec, &bindings, walk);
        Ok(())
    }

    fn execute(&mut self, plan: &ThreadPlan, bindings: &[Vec<Binding>], walk: &Walk<'_>) {
        let mesh = &self.mesh;
        let exchanges = &mut self.exchanges;
        let period = self.options.test_frequency;
        let body = |thread: usize, run| walk.run(mesh, &bindings[thread], run);
        for phase in &plan.phases {
            let runs = |thread: usize| phase.0.get(thread).into_iter().flatten().cloned();
            // Only the calling thread may use MPI.
            let mut own_share = || runs(0).for_each(|run| run_polling(exchanges, period, run, |run| body(0, run)));
            if phase.is_serial() {
                own_share();
            } else {
                self.pool.run_beside(&|thread| runs(thread).for_each(|run| body(thread, run)), own_share);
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
pub(super) fn bind(mesh: &Mesh, call: &Loop<'_>) -> Vec<Binding> {
    let bind = |arg: &Arg<'_>| {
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
