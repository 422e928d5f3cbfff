//! Loops over arrays: assignment and temporaries.

use super::object::{Array, Axis, Lowered, Object, Record, View, packed, positions, size};
use super::variable::MAX_LENGTH;
use super::{Lowerer, index};
use crate::fortran::flat::{Home, Op, Step, Value};
use crate::fortran::names::Meaning;
use crate::number::{Operator, Scalar};

pub fn from_one(shape: &[Value]) -> Vec<Axis> {
    packed(shape.iter().map(|extent| (Value::int(1), Some(extent.clone()))), Value::int(1))
}

/// The shape of an elemental operation's result. Any operand's constant extent stands for all.
pub fn common_shape<'v>(shapes: impl IntoIterator<Item = &'v [Value]>) -> Lowered<Vec<Value>> {
    let mut shapes = shapes.into_iter().filter(|shape| !shape.is_empty());
    let first = shapes.next().unwrap_or_default().to_vec();
    shapes.try_fold(first, |mut common, shape| {
        let differ = |(a, b): (&Value, &Value)| a.integer().zip(b.integer()).is_some_and(|(a, b)| a != b);
        if shape.len() != common.len() || common.iter().zip(shape).any(differ) {
            return Err("it combines arrays of different shapes".into());
        }
        for (it, other) in common.iter_mut().zip(shape).filter(|(_, other)| other.integer().is_some()) {
            *it = other.clone();
        }
        Ok(common)
    })
}

impl Lowerer<'_> {
    /// Emits loops that run `body` at each position, in the order of storage.
    pub fn for_each(&mut self, shape: &[Value], body: impl FnOnce(&mut Self, &[Value]) -> Lowered<()>) -> Lowered<()> {
        let extents: Vec<Value> = shape.iter().map(|extent| self.settled(extent)).collect();
        let counters: Vec<_> = shape.iter().map(|_| self.variable("at", Scalar::INT, Some(1), Home::Local)).collect();
        let positions: Vec<Value> = counters.iter().map(Value::of).collect();
        let mut steps = self.steps_of(|it| body(it, &positions))?;
        for ((counter, position), extent) in counters.iter().zip(positions).zip(extents) {
            let set = |value| Step::Assign { variable: counter.clone(), index: Value::int(0), value };
            steps.push(set(index::plus(&position, &Value::int(1))));
            steps = vec![set(Value::int(0)), Step::While(self.label(), position.binary(Operator::Less, extent), steps)];
        }
        self.steps.extend(steps);
        Ok(())
    }

    /// A new array, with what `element` yields at each position. It is a table if all of those are constants.
    pub fn tabulate(
        &mut self,
        shape: &[Value],
        mut element: impl FnMut(&mut Self, &[Value]) -> Lowered<Value>,
    ) -> Lowered<Array> {
        if shape.is_empty() {
            return element(self, &[]).map(|value| self.snapshot(value).into());
        }
        let (shape, length) = self.reserve(shape);
        let shape = &shape;
        self.spend(length.unwrap_or(0))?;
        let mut numbers = Vec::new();
        for place in 0..size(shape).unwrap_or(0) {
            let (steps, value) = self.apart(|it| element(it, &positions(shape, place)))?;
            let Some(number) = value.number().filter(|_| steps.is_empty()) else { break };
            numbers.push(number);
        }
        if let Some(first) = numbers.first().filter(|_| Some(numbers.len()) == length) {
            return self.table("table", first.scalar, numbers, from_one(shape)).array();
        }
        let mut result = None;
        let mut declaration = Vec::new();
        let loops = self.steps_of(|it| {
            it.for_each(shape, |it, positions| {
                let value = element(it, positions)?;
                let (steps, view) = it.apart(|it| Ok(it.scratch(value.scalar, shape, length)))?;
                declaration = steps;
                it.store(&result.insert(view).element().at(positions), value)
            })
        })?;
        self.steps.extend(declaration.into_iter().chain(loops));
        result.ok_or("it has an empty array")?.array()
    }

    /// Lowers what is evaluated whole, even within a `where`.
    pub fn unmasked<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let mask = self.mask.take();
        let result = lower(self);
        self.mask = mask;
        result
    }

    /// One element of an array. Within a `where`, its steps run only if it is selected, as they may trap otherwise.
    pub fn under_mask(
        &mut self,
        positions: &[Value],
        element: impl FnOnce(&mut Self, &[Value]) -> Lowered<Value>,
    ) -> Lowered<Value> {
        // An array of another rank is a vector subscript.
        let Some(mask) = self.mask.clone().filter(|mask| mask.shape.len() == positions.len()) else {
            return element(self, positions);
        };
        let (steps, copy) = self.apart(|it| {
            let value = element(it, positions)?;
            Ok(it.snapshot(value))
        })?;
        self.steps.push(Step::If(mask.element.at(positions), steps, Vec::new()));
        Ok(copy)
    }

    /// Notes the most that an extent can be, which is the length of what it is cut from.
    pub fn limit(&mut self, extent: &Value, most: Option<usize>) {
        if extent.number().is_none() {
            self.limits.push((extent.clone(), most.unwrap_or(usize::MAX)));
        }
    }

    /// A temporary's shape as it is now, and the most elements that it can have, if that is known.
    fn reserve(&mut self, shape: &[Value]) -> (Vec<Value>, Option<usize>) {
        let mut present = Vec::new();
        let mut capacity = 1_usize;
        for extent in shape {
            let limits = self.limits.iter().filter(|(known, _)| known == extent).map(|(_, most)| *most);
            let most = size(std::slice::from_ref(extent)).or(limits.max());
            let extent = self.settled(extent);
            self.limit(&extent, most);
            present.push(extent);
            capacity = capacity.saturating_mul(most.unwrap_or(usize::MAX));
        }
        (present, Some(capacity).filter(|capacity| *capacity <= MAX_LENGTH))
    }

    /// A new local of this shape. Without a `length`, it is an automatic array.
    pub fn scratch(&mut self, scalar: Scalar, shape: &[Value], length: Option<usize>) -> View {
        let variable = match length {
            Some(_) => self.variable("array", scalar, length, Home::Local),
            None => self.automatic("a temporary array", scalar, shape),
        };
        View::whole(variable, scalar, from_one(shape))
    }

    /// A copy of an array's present values that can be passed by reference, and changed.
    pub fn stored(&mut self, array: &Array) -> Lowered<View> {
        let (shape, capacity) = self.reserve(&array.shape);
        let view = self.scratch(array.scalar(), &shape, capacity);
        self.assign_elements(&view.array()?, &array.element, None).map(|()| view)
    }

    /// Like `stored`, but for reading only, so constants stay constants.
    pub fn frozen(&mut self, array: &Array) -> Lowered<Object> {
        let copy = self.tabulate(&array.shape, |_, positions| Ok(array.element.at(positions)))?;
        Ok(match &copy.element.op {
            Op::Load(variable) => Object::Stored(View::whole(variable.clone(), copy.scalar(), from_one(&copy.shape))),
            _ => Object::Computed(copy),
        })
    }

    /// An array of these elements, of rank one unless it is given a shape.
    pub fn gather(&mut self, scalar: Scalar, elements: Vec<Value>, shape: Option<Vec<Value>>) -> Lowered<Array> {
        let shape = shape.unwrap_or_else(|| vec![Value::int(elements.len() as i128)]);
        let elements: Vec<Value> = elements.into_iter().map(|element| element.convert(scalar)).collect();
        if let Some(numbers) = elements.iter().map(Value::number).collect() {
            return self.table("table", scalar, numbers, from_one(&shape)).array();
        }
        let view = self.scratch(scalar, &shape, Some(elements.len()));
        for (place, value) in elements.into_iter().enumerate() {
            self.steps.push(Step::Assign { variable: view.variable.clone(), index: Value::int(place as i128), value });
        }
        view.array()
    }

    pub fn assign(&mut self, target: &Object, value: &Object) -> Lowered<()> {
        if let (Object::Record(target), Object::Record(value)) = (target, value) {
            // Copying first keeps `a = pair(a%y, a%x)` right.
            let Object::Record(value) = self.frozen_record(value) else { return Ok(()) };
            let mut fields = target.fields.iter().zip(&value.fields);
            return match target.ty == value.ty && !self.redefines_assignment() {
                true => fields.try_for_each(|((_, target), (_, value))| self.assign(target, value)),
                false => Err("it has a defined assignment".into()),
            };
        }
        let target = target.array()?;
        let mut value = value.array()?;
        if (target.scalar() == Scalar::Bool) != (value.scalar() == Scalar::Bool)
            || target.shape.len() < value.shape.len()
        {
            return Err("it assigns a value of another type or rank".into());
        }
        let target = Array { shape: common_shape([&target.shape[..], &value.shape])?, ..target };
        if value.shape.is_empty() && !target.shape.is_empty() {
            value.element = self.snapshot(value.element);
        }
        let mask = self.mask.as_ref().map(|mask| mask.element.clone());
        if !overlaps(&target, &value.element)? {
            return self.assign_elements(&target, &value.element, mask);
        }
        let (shape, capacity) = self.reserve(&target.shape);
        let copy = self.scratch(value.scalar(), &shape, capacity).array()?;
        self.assign_elements(&copy, &value.element, mask.clone())?;
        self.assign_elements(&target, &copy.element, mask)
    }

    fn redefines_assignment(&self) -> bool {
        matches!(self.names.find(self.scope, "assignment(=)"), Meaning::Declared(_))
    }

    pub fn frozen_record(&mut self, record: &Record) -> Object {
        record.map(record.rank, |field| match field {
            Object::Record(inner) => Ok(self.frozen_record(inner)),
            _ => self.frozen(&field.array()?),
        })
    }

    pub fn assign_elements(&mut self, target: &Array, element: &Value, mask: Option<Value>) -> Lowered<()> {
        self.for_each(&target.shape, |it, positions| {
            let steps = it.steps_of(|it| it.store(&target.element.at(positions), element.at(positions)))?;
            match mask {
                Some(mask) => it.steps.push(Step::If(mask.at(positions), steps, Vec::new())),
                None => it.steps.extend(steps),
            }
            Ok(())
        })
    }

    /// Assigns to what `target` loads.
    pub fn store(&mut self, target: &Value, value: Value) -> Lowered<()> {
        let load = stored_part(target);
        match &load.op {
            Op::Load(variable) if !variable.is_global() => {
                let index = index::sum(&[(&load.operands[0], 1)]);
                let value = value.convert(target.scalar).convert(variable.scalar);
                self.steps.push(Step::Assign { variable: variable.clone(), index, value });
                Ok(())
            }
            Op::Load(variable) => Err(format!("it changes `{}`, which outlives the call", variable.name)),
            _ => Err("it changes a variable that has an initial value, and so outlives the call".into()),
        }
    }
}

/// A logical is converted as it is loaded.
fn stored_part(element: &Value) -> &Value {
    if element.op == Op::Convert { &element.operands[0] } else { element }
}

/// Whether assigning `element` one position at a time may read what has just been written.
fn overlaps(target: &Array, element: &Value) -> Lowered<bool> {
    let load = stored_part(&target.element);
    let (Op::Load(variable), false) = (&load.op, target.shape.is_empty()) else { return Ok(false) };
    let reads_another = |part: &Value| part.loads(variable) && part != load;
    if load.parts().any(reads_another) {
        return Err(format!("it assigns to a part of `{0}` that `{0}` itself picks", variable.name));
    }
    Ok(element.parts().any(reads_another))
}
