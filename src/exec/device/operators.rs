//! Operators on the device.

use rustc_hash::FxHashMap;

use super::DeviceExecutor;
use super::source::{self, OperatorProgram, plan_image};
use crate::base::{DatId, Local, Result};
use crate::comm::MessageBuffer;
use crate::device::{Buffer, Event, Memory, Module};
use crate::events::LoopId;
use crate::exec::messages::{Messages, Operands};
use crate::forest::{Batch, Links};
use crate::mesh::layout;
use crate::operator::{Phase, Plan, TableId};
use crate::store::DeviceTable;
use crate::store::PackSegment;
use crate::store::{Direction, Packer, Store};

/// The kernels that have been loaded. All operators with the same kind of y share one.
pub type OperatorKernels = FxHashMap<OperatorProgram, Box<dyn Module>>;

/// A list of rows on the device.
struct List {
    buffer: Box<dyn Buffer>,
    count: usize,
}

struct DeviceImport {
    copies: Box<dyn Buffer>,
    saved: List,
    /// For each neighbour.
    roots: Vec<List>,
    leaves: Vec<List>,
}

/// What the device keeps of a plan.
pub struct DeviceOperator {
    program: OperatorProgram,
    value_bytes: usize,
    _parts: Box<dyn Buffer>,
    phases: [source::Phase; 3],
    values: Box<dyn Buffer>,
    imports: Vec<DeviceImport>,
}

impl DeviceOperator {
    pub fn write_values(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.values.queue_write(offset, bytes) }
    }
}

/// An application under way.
pub struct OperatorRun<'a> {
    plan: &'a Plan,
    operator: &'a DeviceOperator,
    /// By [`TableId`].
    tables: Vec<DeviceTable>,
    timed_until: Option<Event>,
}

impl OperatorRun<'_> {
    fn segment(&self, table: TableId, rows: &List, bag: u64) -> PackSegment {
        let DeviceTable { address, soa_stride } = self.tables[table.index()];
        PackSegment {
            table: address,
            rows: rows.buffer.address(),
            bag,
            soa_stride,
            count: rows.count as u32,
            dim: self.plan.tables[table.index()].1 as u32,
            value_bytes: self.operator.value_bytes as u32,
            unused: 0,
        }
    }
}

impl DeviceExecutor {
    pub fn prepare_operator(&mut self, plan: &Plan, value_bytes: usize) -> Result<DeviceOperator> {
        let program = OperatorProgram::new(plan, value_bytes);
        if !self.operator_kernels.contains_key(&program) {
            let kernel = self.context.gpu().load(&program.source())?;
            self.operator_kernels.insert(program, kernel);
        }
        let device = &*self.context.gpu().driver;
        let parts = device.allocate(plan_image(plan, 0).0.len(), Memory::Device)?;
        let (image, phases) = plan_image(plan, parts.address());
        parts.write(0, &image)?;

        let allocate = |table: TableId| {
            let (rows, dim) = plan.tables[table.index()];
            device.allocate(layout::extent(layout::extent(rows, dim), value_bytes), Memory::Device)
        };
        let list = |rows: &[Local]| Ok(List { buffer: device.upload(bytemuck::cast_slice(rows))?, count: rows.len() });
        let lists = |links: &Links| links.iter().map(|(_, rows)| list(rows)).collect::<Result<_>>();
        let imports = plan.imports.iter().enumerate().map(|(input, import)| {
            let roots = lists(&import.forest.roots)?;
            let leaves = lists(&import.forest.leaves)?;
            Ok(DeviceImport { copies: allocate(TableId::copies(input))?, saved: list(&import.saved)?, roots, leaves })
        });
        let imports = imports.collect::<Result<_>>()?;
        let values = allocate(TableId::VALUES)?;
        Ok(DeviceOperator { program, value_bytes, _parts: parts, phases, values, imports })
    }

    /// Collective. Queues an application.
    pub fn apply(
        &mut self,
        store: &mut Store,
        call: &Operands<'_>,
        tables: &DeviceOperator,
        messages: &mut Messages,
        id: LoopId,
    ) -> Result<()> {
        let run = self.start_operator(store, call.plan, tables, call.dats, id)?;
        let packer = store.packer.as_mut().expect("a rank with a device packs there");
        if !messages.is_empty() {
            pack_imports(packer, &run, &messages.batch, &mut messages.bags)?;
        }
        self.run_ready_rows(packer, &run)?;
        if !messages.is_empty() {
            packer.collect_packed(&mut messages.bags.0)?;
            let since = std::time::Instant::now();
            let (outgoing, incoming) = std::mem::take(&mut messages.bags);
            messages.bags = self.context.comm.start(outgoing, incoming).finish()?;
            self.context.events.emit(crate::events::Event::HalosAwaited { since });
            unpack_imports(packer, &run, &messages.batch, &messages.bags.1)?;
        }
        self.run_waiting_rows(&run)
    }

    fn start_operator<'a>(
        &mut self,
        store: &Store,
        plan: &'a Plan,
        operator: &'a DeviceOperator,
        dats: &[DatId],
        id: LoopId,
    ) -> Result<OperatorRun<'a>> {
        let plain = |buffer: &dyn Buffer| DeviceTable { address: buffer.address(), soa_stride: 0 };
        let mut tables = vec![plain(&*operator.values)];
        for (&dat, import) in dats.iter().zip(&operator.imports) {
            tables.extend([
                store.on_device().table(store.mesh.holder(dat)).expect("dats are mirrored"),
                plain(&*import.copies),
            ]);
        }
        Ok(OperatorRun {
            plan,
            operator,
            tables,
            timed_until: self.context.gpu().clock.borrow_mut().start(&*self.context.gpu().driver, id)?,
        })
    }

    /// Queues the copies of this rank's own rows, and then the rows that need no message.
    pub fn run_ready_rows(&mut self, packer: &mut Packer, run: &OperatorRun<'_>) -> Result<()> {
        let saving = run.operator.imports.iter().enumerate().filter(|(_, import)| import.saved.count > 0);
        let segments = saving.map(|(input, it)| run.segment(TableId::dat(input), &it.saved, it.copies.address()));
        packer.move_segments(&segments.collect::<Vec<_>>(), Direction::Out)?;
        self.launch_phase(run, Phase::Ready)
    }

    /// Queues the shared sums, and the other rows.
    pub fn run_waiting_rows(&mut self, run: &OperatorRun<'_>) -> Result<()> {
        self.launch_phase(run, Phase::Shared)?;
        self.launch_phase(run, Phase::Waiting)?;
        run.timed_until.map_or(Ok(()), |event| self.context.gpu().driver.record(event))
    }

    fn launch_phase(&self, run: &OperatorRun<'_>, phase: Phase) -> Result<()> {
        let DeviceOperator { program, phases, .. } = run.operator;
        let launch = program.launch(run.plan, &phases[phase as usize], &run.tables, phase.target());
        launch.map_or(Ok(()), |(grid, parameter)| self.operator_kernels[program].launch_early(grid, &parameter))
    }
}
/// Queues the packing of the outgoing bag.
fn pack_imports(
    packer: &mut Packer,
    run: &OperatorRun<'_>,
    batch: &Batch,
    bags: &mut (MessageBuffer, MessageBuffer),
) -> Result<()> {
    let bag = packer.outgoing_bag(&mut bags.0, &mut bags.1)?;
    let segments = batch.outgoing.iter().map(|it| {
        let rows = &run.operator.imports[it.table].roots[it.link];
        run.segment(TableId::dat(it.table), rows, bag + it.bytes.start as u64)
    });
    packer.move_bag(&segments.collect::<Vec<_>>(), Direction::Out)
}

/// Queues the unpacking of the incoming bag.
fn unpack_imports(packer: &mut Packer, run: &OperatorRun<'_>, batch: &Batch, incoming: &MessageBuffer) -> Result<()> {
    let bag = packer.incoming_bag(incoming)?;
    let segments = batch.incoming.iter().map(|it| {
        let rows = &run.operator.imports[it.table].leaves[it.link];
        run.segment(TableId::copies(it.table), rows, bag + it.bytes.start as u64)
    });
    packer.move_bag(&segments.collect::<Vec<_>>(), Direction::In)
}
