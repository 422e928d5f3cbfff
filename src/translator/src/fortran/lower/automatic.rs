//! Arrays whose sizes are known only when the program runs.
//!
//! Each has capacity for a fixed number of elements. Where its size is the same for all of a loop's elements, that is
//! checked before the loop, and a GPU's kernel is compiled for it. Otherwise an element that needs more is handed over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::Lowerer;
use super::object::{Lowered, View};
use crate::fortran::flat::{Capacity, GUARDED_LENGTH, HandOver, Home, Op, Routine, Step, Value, Variable};
use crate::number::{Operator, Scalar};

/// The capacity of a vector, and of an array of higher rank. Powers of two would send all to the same sets of a cache.
const VECTOR_LENGTH: usize = 1032;
const MATRIX_LENGTH: usize = 4104;
/// Bound the search for the sizes that an array may have.
const MAX_CHOICES: usize = 16;
const MAX_WORK: usize = 10_000;

const WIDE: Scalar = Scalar::Signed(8);

impl Lowerer<'_> {
    /// A local that has no size yet.
    pub fn unsized_automatic(&mut self, name: &str, scalar: Scalar, rank: usize) -> Rc<Variable> {
        self.variable(name, scalar, Some(if rank > 1 { MATRIX_LENGTH } else { VECTOR_LENGTH }), Home::Automatic)
    }

    pub fn automatic(&mut self, name: &str, scalar: Scalar, shape: &[Value]) -> Rc<Variable> {
        let array = self.unsized_automatic(name, scalar, shape.len());
        self.give_size(&array, shape);
        array
    }

    pub fn give_size(&mut self, array: &Rc<Variable>, shape: &[Value]) {
        let size =
            shape.iter().fold(Value::whole(WIDE, 1), |size, extent| size.binary(Operator::Multiply, extent.clone()));
        self.steps.push(Step::Reserve(array.clone(), size));
    }

    /// An index as it is now, whatever is assigned later. Unlike `snapshot`, this keeps what cannot change, and the
    /// arithmetic on it, so that sizes and strides still compare as equal.
    pub fn settled(&mut self, index: &Value) -> Value {
        self.settled_with(index, &mut Vec::new())
    }

    pub fn settled_view(&mut self, view: &View) -> View {
        let mut view = view.clone();
        let mut snapshots = Vec::new();
        let axes = view.axes.iter_mut().flat_map(|it| [Some(&mut it.lower), it.extent.as_mut(), Some(&mut it.stride)]);
        for index in axes.flatten().chain([&mut view.offset]) {
            *index = self.settled_with(index, &mut snapshots);
        }
        view
    }

    fn settled_with(&mut self, index: &Value, snapshots: &mut Vec<(Value, Value)>) -> Value {
        let is_kept = match &index.op {
            Op::Number(_) | Op::Binary(Operator::Add | Operator::Subtract | Operator::Multiply) => true,
            Op::Load(variable) => variable.is_global() || self.settled.contains(&variable.id),
            _ => false,
        };
        if is_kept {
            let operands = index.operands.iter().map(|operand| self.settled_with(operand, snapshots)).collect();
            return Value::new(index.scalar, index.op.clone(), operands);
        }
        if let Some((_, snapshot)) = snapshots.iter().find(|(known, _)| known == index) {
            return snapshot.clone();
        }
        let (variable, snapshot) = self.temporary("value", index.clone());
        self.settled.insert(variable.id);
        snapshots.push((index.clone(), snapshot.clone()));
        snapshot
    }

    /// Replaces each `Step::Reserve` by a capacity, or by a test. `globals` are the ids of the arguments that all
    /// elements share.
    pub fn size_automatics(&self, routine: &mut Routine, globals: &HashSet<usize>) -> Lowered<()> {
        let mut arrays: BTreeMap<usize, (Rc<Variable>, Option<Vec<Value>>)> = BTreeMap::new();
        let mut search = Search::new(routine, globals);
        for step in Step::all(&routine.body) {
            let Step::Reserve(array, size) = step else { continue };
            let (_, sizes) = arrays.entry(array.id).or_insert_with(|| (array.clone(), Some(Vec::new())));
            *sizes = sizes.take().zip(search.sizes(size)).map(|(known, new)| [known, new].concat());
        }
        if let Some((array, _)) = arrays.values().find(|(array, _)| routine.arguments.contains(array)) {
            return Err(format!("it allocates its host's `{}`", array.name));
        }
        let mut uniform = HashSet::new();
        for (array, sizes) in arrays.into_values() {
            if let Some(sizes) = sizes {
                uniform.insert(array.id);
                routine.capacities.push(Capacity { array, sizes });
            }
        }
        self.guard(&mut routine.body, &uniform);
        Ok(())
    }

    fn guard(&self, steps: &mut Vec<Step>, uniform: &HashSet<usize>) {
        steps.retain(|step| !matches!(step, Step::Reserve(array, _) if uniform.contains(&array.id)));
        for step in steps {
            match step {
                Step::Reserve(array, size) => {
                    let reason = format!("`{}` has more than {GUARDED_LENGTH} elements", array.name);
                    let hand_over = HandOver { location: self.location.clone(), reason, reads: Vec::new() };
                    let is_too_long = size.clone().binary(Operator::Greater, Value::int(GUARDED_LENGTH as i128));
                    *step = Step::If(is_too_long, vec![Step::HandOver(hand_over)], Vec::new());
                }
                Step::If(_, then, otherwise) => {
                    self.guard(then, uniform);
                    self.guard(otherwise, uniform);
                }
                Step::While(.., body) | Step::Block(_, body) => self.guard(body, uniform),
                _ => {}
            }
        }
    }
}

/// Finds what an integer may be, in terms that can be evaluated before the loop without trapping.
struct Search<'a> {
    /// All that each local may be assigned, unless a helper may change it.
    assigned: HashMap<usize, Option<Vec<&'a Value>>>,
    /// The arguments that are the same for all elements.
    uniform: HashSet<usize>,
    /// The locals whose values are being looked for.
    open: Vec<usize>,
    work: usize,
}

impl<'a> Search<'a> {
    fn new(routine: &'a Routine, uniform: &HashSet<usize>) -> Self {
        let mut assigned: HashMap<usize, Option<Vec<&Value>>> = HashMap::new();
        for step in Step::all(&routine.body) {
            if let Step::Assign { variable, value, .. } = step {
                if let Some(values) = assigned.entry(variable.id).or_insert(Some(Vec::new())) {
                    values.push(value);
                }
            } else {
                assigned.extend(step.targets().into_iter().map(|variable| (variable.id, None)));
            }
        }
        let uniform = uniform.iter().copied().filter(|id| !assigned.contains_key(id)).collect();
        assigned.extend(routine.arguments.iter().map(|argument| (argument.id, None)));
        Self { assigned, uniform, open: Vec::new(), work: 0 }
    }

    fn sizes(&mut self, size: &Value) -> Option<Vec<Value>> {
        self.work = 0;
        self.choices(size)
    }

    fn choices(&mut self, value: &Value) -> Option<Vec<Value>> {
        self.work += 1;
        if self.work > MAX_WORK || value.scalar.is_floating() {
            return None;
        }
        match (&value.op, &value.operands[..]) {
            (Op::Load(variable), [index]) if variable.is_global() || self.uniform.contains(&variable.id) => {
                let index = usize::try_from(index.integer()?).ok()?;
                let length = variable.length.unwrap_or(usize::from(!variable.is_global()));
                (index < length).then(|| vec![value.clone()])
            }
            (Op::Load(variable), _) => self.of_local(variable),
            (Op::Let(variable), [shared, body]) => {
                self.choices(&body.replace(&|part| part.loads(variable).then(|| shared.clone())))
            }
            (Op::Binary(Operator::Divide | Operator::Remainder), [_, divisor]) if divisor.integer() <= Some(0) => None,
            (Op::IsGiven(_), _) => None,
            (op, operands) => {
                let mut lists = vec![Vec::new()];
                for operand in operands {
                    let choices = self.choices(operand)?;
                    let pairs = lists.iter().flat_map(|list| choices.iter().map(move |choice| (list, choice)));
                    lists = pairs.map(|(list, choice)| [&list[..], std::slice::from_ref(choice)].concat()).collect();
                }
                let values = lists.into_iter().map(|operands| Value::new(value.scalar, op.clone(), operands));
                distinct(values)
            }
        }
    }

    fn of_local(&mut self, local: &Variable) -> Option<Vec<Value>> {
        if self.open.contains(&local.id) {
            return None;
        }
        let assigned = self.assigned.get(&local.id)?.clone()?;
        self.open.push(local.id);
        let choices: Option<Vec<_>> = assigned.into_iter().map(|value| self.choices(value)).collect();
        self.open.pop();
        distinct(choices?.into_iter().flatten())
    }
}

fn distinct(values: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
        if kept.len() > MAX_CHOICES {
            return None;
        }
    }
    Some(kept)
}
