//! An operator as the program holds it, and one application of it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::base::DatId;
use crate::device::{Buffer, Module, PlacedBuffer};
use crate::operator::{Operator, Plan};
use crate::store::{Ghosts, Imports};

/// An operator, and what this rank has built for it. A clone shares that, and does not see later edits.
#[derive(Clone)]
pub struct HeldOperator {
    pub(crate) definition: Rc<Operator>,
    /// Whether it may prune: until a call has read a ghost that it pruned.
    pub(crate) prunes: Rc<Cell<bool>>,
    /// It is kept here, and not by the scheduler, so that it is freed with the operator.
    pub(crate) plan: Rc<RefCell<Option<Rc<OperatorPlan>>>>,
}

/// The memory that a plan works with, for one type in one place.
pub struct Workspace {
    /// The copies of its inputs' rows.
    pub imports: Rc<Imports>,
    /// The table of its functions' values.
    pub values: PlacedBuffer,
    /// The plan as a device reads it, if the place is one.
    pub on_device: Option<DeviceImage>,
}

pub struct DeviceImage {
    pub kernel: Rc<dyn Module>,
    /// For each phase, how `Parts` in `operator.cuh` starts, and the blocks of its launch.
    pub phases: [([u64; 3], usize); 3],
    /// What those point to.
    pub _memory: Box<dyn Buffer>,
}

/// An operator's plan on this rank.
pub struct OperatorPlan {
    pub plan: Plan,
    /// Tells it from all other plans.
    pub serial: u64,
    pub pruned: Option<Rc<Ghosts>>,
    pub epoch: u64,
    /// The inputs that it allows to be y itself.
    pub is_y: Vec<bool>,
    /// The bytes that an application must move, for floats and for doubles.
    pub traffic: [usize; 2],
    /// The memory that executors work with: for floats and for doubles, and then by place.
    pub workspaces: RefCell<[[Option<Workspace>; 2]; 2]>,
}

/// A call of `lop2_apply`.
pub struct Application {
    /// The operator, as it was then.
    pub operator: HeldOperator,
    /// y, and then the further inputs.
    pub dats: Vec<DatId>,
    pub value_bytes: usize,
    /// What the operator's functions are given.
    pub time: f64,
}

impl HeldOperator {
    /// An operator that has not been built.
    pub fn new(definition: Operator) -> Self {
        Self { definition: Rc::new(definition), prunes: Rc::new(Cell::new(true)), plan: Rc::default() }
    }

    /// Its pieces.
    pub fn definition(&self) -> &Operator {
        &self.definition
    }

    /// The same, to be changed. It will be built again.
    pub fn edit(&mut self) -> &mut Operator {
        self.plan = Rc::default();
        Rc::make_mut(&mut self.definition)
    }
}
