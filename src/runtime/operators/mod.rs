//! Applying operators: start the exchange, run the rows that need no message, wait, and run the others.

mod ghosts;
mod host;
#[cfg(test)]
mod tests;
mod unfilled;

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::accelerator::DeviceOperator;
use super::loops::Stopwatch;
use super::profiler::Work;
use super::{Arg, DatArg, Fresh, Loop, Place, Runtime};
use crate::base::{Access, DatId, Result, Scalar, bail, ensure};
use crate::comm::MessageBuffer;
use crate::forest::Batch;
use crate::mesh::layout;
use crate::operator::{Costs, Operator, Plan, Scope};
use crate::profile::format::{ActivityKind, Code};
use ghosts::{Ghosts, Pruning};
use host::HostTables;
pub use unfilled::Unfilled;

/// An operator, and what this rank has built for it.
pub struct HeldOperator {
    definition: Rc<Operator>,
    /// Whether it may prune: until a call has read a ghost that it pruned.
    prunes: Rc<Cell<bool>>,
    built: Option<Built>,
}

struct Built {
    plan: Plan,
    /// Tells it from all other plans.
    serial: u64,
    pruned: Option<Rc<Ghosts>>,
    /// The numbering that the plan is for.
    epoch: u64,
    /// The inputs that the plan allows to be y itself.
    is_y: Vec<bool>,
    /// For floats and for doubles; then by [`Place`].
    rooms: [[Option<Room>; 2]; 2],
}

/// The memory that a plan works with, for one type in one place.
struct Room {
    tables: Tables,
    post: Post,
    traffic: usize,
}

enum Tables {
    Host(HostTables),
    Device(DeviceOperator),
}

/// The messages of an application.
struct Post {
    batch: Batch,
    /// The outgoing and the incoming one.
    bags: (MessageBuffer, MessageBuffer),
}

impl Post {
    fn is_empty(&self) -> bool {
        self.batch.outgoing.is_empty() && self.batch.incoming.is_empty()
    }
}

/// One application.
struct Call<'a> {
    plan: &'a Plan,
    /// y first.
    dats: &'a [DatId],
    value_bytes: usize,
}

impl HeldOperator {
    /// An operator that has not been built.
    pub fn new(definition: Operator) -> Self {
        Self { definition: Rc::new(definition), prunes: Rc::new(Cell::new(true)), built: None }
    }

    /// Its pieces.
    pub fn definition(&self) -> &Operator {
        &self.definition
    }

    /// The same, to be changed. It will be built again.
    pub fn edit(&mut self) -> &mut Operator {
        self.built = None;
        Rc::make_mut(&mut self.definition)
    }
}

impl Runtime {
    /// Collective. Builds an operator, unless that has been done for the rows as they lie now.
    pub fn build_operator(&mut self, operator: &mut HeldOperator) -> Result<Costs> {
        self.ensure_halos()?;
        let start = Instant::now();
        let inputs = operator.definition.inputs().len();
        self.ensure_plan(operator, (0..inputs).map(|input| input == 0))
            .map_err(|error| operator.definition.blame(error))?;
        let seconds = start.elapsed().as_secs_f64();
        let id = self.times.id(&operator.definition.name);
        let row = self.times.row(id);
        (row.seconds[0], row.plan_seconds) = (row.seconds[0] + seconds, row.plan_seconds + seconds);
        Ok(operator.built.as_ref().expect("it was just built").plan.costs)
    }

    fn ensure_plan(&mut self, operator: &mut HeldOperator, is_y: impl Iterator<Item = bool> + Clone) -> Result<()> {
        let present = operator.built.as_ref().filter(|built| built.epoch == self.epoch());
        let present = present.filter(|built| built.pruned.is_none() || operator.prunes.get());
        if present.is_some_and(|built| is_y.clone().zip(&built.is_y).all(|(is, may_be)| !is || *may_be)) {
            return Ok(());
        }
        let was_y = |input: usize| present.is_some_and(|built| built.is_y[input]);
        let is_y: Vec<bool> = is_y.enumerate().map(|(input, is)| is || was_y(input)).collect();
        let scope = if operator.prunes.get() { Scope::Pruned } else { Scope::Whole };
        let mut built = self.build(&operator.definition, is_y, scope)?;
        if let Some(pruned) = built.plan.pruned.take() {
            let numbers = pruned.ghosts.clone();
            let pruning =
                Pruning { definition: Rc::clone(&operator.definition), pruned, is_on: Rc::clone(&operator.prunes) };
            built.pruned = Some(Ghosts::new(&Rc::new(pruning), numbers));
        }
        operator.built = Some(built);
        Ok(())
    }

    fn build(&mut self, definition: &Operator, is_y: Vec<bool>, scope: Scope<'_>) -> Result<Built> {
        self.meet_about_operator("the call that builds an operator", definition)?;
        let start = Instant::now();
        let owners: Vec<_> = definition.inputs().iter().map(|field| self.locator(&field.space)).collect();
        let exports = &self.halo(definition.y().space.set).expect("halos exist").forest.roots;
        let plan = Plan::new(self.comm(), definition, &owners, &is_y, exports, scope)?;
        self.note_activity(ActivityKind::Plan, &definition.name, start);
        let serial = self.unfilled.tick();
        Ok(Built { plan, serial, pruned: None, epoch: self.epoch(), is_y, rooms: Default::default() })
    }

    /// For each dat of an application, whether it is y.
    fn which_are_y(&self, dats: &[DatId]) -> Vec<bool> {
        dats.iter().map(|&dat| self.mesh.holder(dat) == self.mesh.holder(dats[0])).collect()
    }

    /// Checks the dats of an application, and returns the size of their values.
    fn check_operands(&self, operator: &Operator, dats: &[DatId]) -> Result<usize> {
        let wanted = operator.inputs().len() - 1;
        let given = dats.len() - 1;
        ensure!(wanted == given, "it has {wanted} inputs beside y, but is given {given}");
        let y = &self.mesh[dats[0]];
        for (input, (field, dat)) in operator.inputs().iter().zip(dats.iter().map(|&dat| &self.mesh[dat])).enumerate() {
            let role = || if input == 0 { "y".to_owned() } else { format!("input {input}") };
            let name = &dat.name;
            let shape = &dat.shape;
            let set = &self.mesh[dat.set].name;
            if dat.set != field.space.set {
                bail!("dat {name:?} is on set {set:?}, but {} must be on set {:?}", role(), field.space.name);
            }
            ensure!(
                shape.dim == field.dim,
                "dat {name:?} has dim {}, but {} must have dim {}",
                shape.dim,
                role(),
                field.dim
            );
            let is_real = Scalar::identify(&shape.type_name, shape.value_bytes).is_some_and(Scalar::is_real);
            ensure!(is_real, "dat {name:?} has type {:?}, but operators work on floats and doubles", shape.type_name);
            ensure!(
                shape.value_bytes == y.shape.value_bytes,
                "dat {name:?} has type {:?}, but y, dat {:?}, has {:?}",
                shape.type_name,
                y.name,
                y.shape.type_name
            );
        }
        Ok(y.shape.value_bytes)
    }

    /// Collective. Applies an operator to `dats`, of which the first is y and the others are its further inputs.
    pub fn apply(&mut self, operator: &mut HeldOperator, dats: &[DatId], time: f64) -> Result<()> {
        self.apply_checked(operator, dats, time).map_err(|error| operator.definition.blame(error))
    }

    fn apply_checked(&mut self, operator: &mut HeldOperator, dats: &[DatId], time: f64) -> Result<()> {
        self.ensure_halos()?;
        let value_bytes = self.check_operands(&operator.definition, dats)?;
        self.note_operator(&operator.definition.name, dats)?;
        if self.options.check {
            self.meet_about_operator("lop2_apply", &operator.definition)?;
            dats.iter().try_for_each(|&dat| self.meet_about("lop2_apply", dat))?;
        }
        let place = self.choose_place();
        let start = Instant::now();
        let id = self.times.id(&operator.definition.name);
        self.enter_kernel_section(
            &operator.definition.name,
            if place == Place::Device { "gpu" } else { "cpu" },
            "Operator",
        )?;
        self.finish_exchanges()?;

        self.ensure_plan(operator, self.which_are_y(dats).into_iter())?;
        let definition = &*operator.definition;
        let built = operator.built.as_mut().expect("it was just built");
        self.fill_for_operator(built, &definition.name, dats)?;
        self.note_application(built, dats)?;
        let Built { plan, rooms, .. } = built;
        let call = Call { plan, dats, value_bytes };
        let slot = &mut rooms[usize::from(value_bytes == 8)][place as usize];
        let is_new = slot.is_none();
        let room = match slot {
            Some(room) => room,
            None => slot.insert(self.make_room(&definition.name, &call, place)?),
        };
        let planning = if is_new { start.elapsed() } else { Duration::ZERO };

        let opening = self.open_launch();
        dats.iter().try_for_each(|&dat| self.make_current(dat, place))?;
        self.deliver_values(definition, &call, &mut room.tables, time, is_new)?;
        let y = [Arg::Dat(DatArg { dat: dats[0], via: None, access: Access::ReadWrite })];
        let as_loop = Loop { name: &definition.name, set: definition.y().space.set, args: &y };
        let work = self.work_of_operator(&as_loop, plan, room, place);
        let mut watch = Stopwatch::default();
        let mut pass = |runtime: &mut Self, watch: &mut Stopwatch| {
            watch.waiting += match &mut room.tables {
                Tables::Host(tables) => runtime.apply_on_host(&call, tables, &mut room.post)?,
                Tables::Device(tables) => runtime.apply_on_device(&call, tables, &mut room.post, id)?,
            };
            runtime.exchanges.bytes_sent +=
                room.post.batch.outgoing.iter().map(|it| it.bytes.len() as u64).sum::<u64>();
            Ok(())
        };
        match opening {
            Some(opening) => self.run_recorded(&work, opening, &mut pass, &mut watch),
            None => pass(self, &mut watch),
        }?;
        self.mesh[dats[0]].stale_halo |= plan.changes_halo;
        self.set_fresh(dats[0], Fresh::Only(place));

        let bytes = room.traffic as f64;
        let row = self.times.row(id);
        for segment in &room.post.batch.outgoing {
            row.add_halo(&self.mesh[dats[segment.table]].name, 1, segment.bytes.len() as u64);
        }
        row.count += 1;
        row.seconds[0] += if place == Place::Host { start.elapsed() } else { planning }.as_secs_f64();
        row.plan_seconds += planning.as_secs_f64();
        row.mpi_seconds += watch.waiting.as_secs_f64();
        (row.bytes, row.line_bytes) = (row.bytes + bytes, row.line_bytes + bytes);
        self.leave_section()
    }

    /// Collective. Brings the functions' values to their table: all if that `is_new`, and otherwise those that change.
    fn deliver_values(
        &self,
        definition: &Operator,
        call: &Call<'_>,
        tables: &mut Tables,
        time: f64,
        is_new: bool,
    ) -> Result<()> {
        for delivery in call.plan.deliveries.iter().filter(|delivery| is_new || delivery.changes()) {
            let values = delivery.values(self.comm(), definition, time);
            let floats: Vec<f32> = values.iter().filter(|_| call.value_bytes == 4).map(|&value| value as f32).collect();
            let bytes =
                if call.value_bytes == 4 { bytemuck::cast_slice(&floats) } else { bytemuck::cast_slice(&values[..]) };
            let offset = layout::extent(delivery.rows.start, self.mesh[call.dats[0]].shape.row_bytes());
            match tables {
                Tables::Host(tables) => tables.write_values(offset, bytes),
                Tables::Device(tables) => tables.write_values(offset, bytes)?,
            }
        }
        Ok(())
    }

    /// Collective. Computes some rows that an application has pruned. That happens once, so the host does it.
    fn apply_to_rows(&mut self, definition: &Operator, numbers: &[u64], dats: &[DatId]) -> Result<()> {
        self.finish_exchanges()?;
        let built = self.build(definition, self.which_are_y(dats), Scope::Only(numbers))?;
        self.fill_for_operator(&built, &definition.name, dats)?;
        self.note_application(&built, dats)?;
        let call = Call { plan: &built.plan, dats, value_bytes: self.mesh[dats[0]].shape.value_bytes };
        let Room { mut tables, mut post, .. } = self.make_room(&definition.name, &call, Place::Host)?;
        dats.iter().try_for_each(|&dat| self.make_current(dat, Place::Host))?;
        self.deliver_values(definition, &call, &mut tables, 0.0, true)?;
        let Tables::Host(tables) = &mut tables else { unreachable!("they were made for the host") };
        self.apply_on_host(&call, tables, &mut post)?;
        self.mesh[dats[0]].stale_halo |= built.plan.changes_halo;
        self.set_fresh(dats[0], Fresh::Only(Place::Host));
        Ok(())
    }

    /// Describes an application for a profile, to which it is a loop that writes y.
    fn work_of_operator<'a>(&self, call: &'a Loop<'a>, plan: &Plan, room: &Room, place: Place) -> Work<'a> {
        Work {
            call,
            code: Code::Library,
            label: None,
            place,
            elements: plan.costs.rows,
            bytes: room.traffic,
            is_threaded: self.threaded,
            has_stamps: false,
            has_result: false,
            why_not_repeatable: (!room.post.is_empty()).then_some("the operator sends messages as it runs"),
        }
    }

    fn make_room(&mut self, name: &str, call: &Call<'_>, place: Place) -> Result<Room> {
        let start = Instant::now();
        let forests = call.plan.imports.iter().map(|import| &import.forest);
        let sized: Vec<_> = forests.zip(call.dats.iter().map(|&dat| self.mesh[dat].shape.row_bytes())).collect();
        let mut bags = (MessageBuffer::default(), MessageBuffer::default());
        let batch = Batch::arrange(&sized, &mut bags.0, &mut bags.1);
        let tables = match self.accelerator.as_mut().filter(|_| place == Place::Device) {
            Some(accelerator) => Tables::Device(accelerator.prepare_operator(call.plan, call.value_bytes)?),
            None => Tables::Host(HostTables::new(call)?),
        };
        self.note_activity(
            if place == Place::Device { ActivityKind::Compile } else { ActivityKind::Plan },
            name,
            start,
        );
        Ok(Room { tables, post: Post { batch, bags }, traffic: call.plan.traffic(call.value_bytes) })
    }

    /// Returns the time spent waiting for messages.
    fn apply_on_device(
        &mut self,
        call: &Call<'_>,
        tables: &DeviceOperator,
        post: &mut Post,
        id: crate::profile::LoopId,
    ) -> Result<Duration> {
        let accelerator = self.accelerator.as_mut().expect("only a rank with a device has tables there");
        let run = accelerator.start_operator(&self.mesh, call.plan, tables, call.dats, id)?;
        if !post.is_empty() {
            accelerator.pack_imports(&run, &post.batch, &mut post.bags)?;
        }
        accelerator.run_ready_rows(&run)?;
        let mut waiting = Duration::ZERO;
        if !post.is_empty() {
            accelerator.collect_packed(&mut post.bags.0)?;
            let start = Instant::now();
            let (outgoing, incoming) = std::mem::take(&mut post.bags);
            post.bags = self.comm.start(outgoing, incoming).finish()?;
            waiting = start.elapsed();
            accelerator.unpack_imports(&run, &post.batch, &post.bags.1)?;
        }
        accelerator.run_waiting_rows(&run).map(|()| waiting)
    }
}
