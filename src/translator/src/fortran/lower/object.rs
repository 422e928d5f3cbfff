//! What names and expressions stand for while a kernel is lowered.

use std::rc::Rc;

use super::index;
use crate::fortran::flat::{Value, Variable};
use crate::fortran::original::Original;
use crate::fortran::syntax::{Expr, ScopeId};
use crate::number::Scalar;

/// Fails with what stands in the way.
pub type Lowered<T> = Result<T, String>;

#[derive(Clone, Debug)]
pub enum Object {
    /// Numbers that are somewhere, and so can be passed by reference.
    Stored(View),
    Computed(Array),
    Record(Record),
    /// An allocatable or a pointer of the program's, before it is followed.
    Deferred(Deferred),
    /// A string, which can only be compared. It is the program's variable, if it is known at all.
    Text(Option<Original>),
    Procedure(ScopeId),
    /// A statement function, with its parameters.
    Formula(Vec<String>, Expr),
    /// An optional argument that was left out.
    Absent,
    /// Something that stops the conversion, but only if it is used, and why.
    Unusable(String),
}

/// A scalar is an array with no dimensions.
#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<Value>,
    /// In terms of `Value::position`.
    pub element: Value,
}

#[derive(Clone, Debug)]
pub struct View {
    pub variable: Rc<Variable>,
    /// A logical may be stored as an integer.
    pub scalar: Scalar,
    pub offset: Value,
    pub axes: Vec<Axis>,
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub lower: Value,
    /// Unknown for the `*` of an assumed size.
    pub extent: Option<Value>,
    pub stride: Value,
}

/// A derived type's components, each apart. In an array of records, the last `rank` axes of each are the array's.
#[derive(Clone, Debug)]
pub struct Record {
    pub ty: ScopeId,
    pub rank: usize,
    pub fields: Vec<(String, Object)>,
}

#[derive(Clone, Debug)]
pub struct Deferred {
    pub original: Original,
    pub class: Class,
    /// The first axis has the words of its descriptor. The others are those of the records that it is a component of.
    pub descriptor: View,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// As it is computed, and as it is stored.
    Number(Scalar, Scalar),
    Record(ScopeId),
}

/// One subscript of a section.
pub enum Subscript {
    At(Value),
    Range([Option<Value>; 3]),
}

impl From<Value> for Array {
    fn from(element: Value) -> Self {
        Self { shape: Vec::new(), element }
    }
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self::Computed(value.into())
    }
}

/// The number of elements, if it is constant.
pub fn size(shape: &[Value]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |size, extent| size.checked_mul(extent.integer()?.try_into().ok()?))
}

/// The positions of the element that is stored at this place in an array of constant shape.
pub fn positions(shape: &[Value], mut place: usize) -> Vec<Value> {
    let position = |extent: &Value| {
        let extent = extent.integer().map_or(1, |extent| extent.max(1) as usize);
        let rest = place / extent;
        Value::int((std::mem::replace(&mut place, rest) % extent) as i128)
    };
    shape.iter().map(position).collect()
}

/// The axes of an array whose elements are `stride` apart, from each one's lower bound and extent.
pub fn packed(bounds: impl IntoIterator<Item = (Value, Option<Value>)>, mut stride: Value) -> Vec<Axis> {
    let axis = |(lower, extent): (Value, Option<Value>)| {
        let next = extent.as_ref().map_or(Value::int(0), |extent| index::times(&stride, extent));
        Axis { lower, extent, stride: std::mem::replace(&mut stride, next) }
    };
    bounds.into_iter().map(axis).collect()
}

impl Array {
    pub fn scalar(&self) -> Scalar {
        self.element.scalar
    }

    pub fn with(&self, element: Value) -> Self {
        Self { shape: self.shape.clone(), element }
    }

    /// All its elements in the order of storage, if its shape is constant.
    pub fn elements(&self) -> Option<impl Iterator<Item = Value>> {
        Some((0..size(&self.shape)?).map(|place| self.element.at(&positions(&self.shape, place))))
    }
}

impl View {
    pub fn whole(variable: Rc<Variable>, scalar: Scalar, axes: Vec<Axis>) -> Self {
        Self { variable, scalar, offset: Value::int(0), axes }
    }

    pub fn index(&self) -> Value {
        let along = |(dimension, axis): (usize, &Axis)| index::times(&Value::position(dimension), &axis.stride);
        self.axes.iter().enumerate().map(along).fold(self.offset.clone(), |sum, term| index::plus(&sum, &term))
    }

    pub fn element(&self) -> Value {
        Value::load(&self.variable, self.index()).convert(self.scalar)
    }

    pub fn array(&self) -> Lowered<Array> {
        let shape: Option<_> = self.axes.iter().map(|axis| axis.extent.clone()).collect();
        Ok(Array { shape: shape.ok_or_else(|| self.lacks_size())?, element: self.element() })
    }

    fn lacks_size(&self) -> String {
        format!("the size of `{}` is not known", self.variable.name)
    }

    /// Whether its elements are evenly spaced, in the order of storage.
    pub fn is_even(&self) -> bool {
        let follows = |pair: &[Axis]| {
            let next = pair[0].extent.as_ref().map(|extent| index::times(&pair[0].stride, extent));
            next.as_ref() == Some(&pair[1].stride) || pair[1].extent == Some(Value::int(1))
        };
        self.axes.windows(2).all(follows)
    }

    /// The subscripts apply to its last axes.
    pub fn section(&self, subscripts: &[Subscript]) -> Lowered<Self> {
        let (kept, cut) = self.axes.split_at(self.axes.len() - subscripts.len());
        let mut section = Self { axes: kept.to_vec(), ..self.clone() };
        for (axis, subscript) in cut.iter().zip(subscripts) {
            let first = match subscript {
                Subscript::At(first) => first,
                Subscript::Range([first, last, step]) => {
                    let first = first.as_ref().unwrap_or(&axis.lower);
                    let step = step.clone().unwrap_or(Value::int(1));
                    let last = last.clone().or_else(|| axis.upper()).ok_or_else(|| self.lacks_size())?;
                    let extent = Some(index::count(first, &last, &step));
                    let stride = index::times(&axis.stride, &step);
                    section.axes.push(Axis { lower: Value::int(1), extent, stride });
                    first
                }
            };
            section.offset =
                index::plus(&section.offset, &index::times(&index::minus(first, &axis.lower), &axis.stride));
        }
        Ok(section)
    }
}

impl Axis {
    pub fn upper(&self) -> Option<Value> {
        Some(index::sum(&[(&self.lower, 1), (self.extent.as_ref()?, 1), (&Value::int(1), -1)]))
    }
}

impl Record {
    /// The same record, with each component changed. One that cannot be becomes unusable.
    pub fn map(&self, rank: usize, mut change: impl FnMut(&Object) -> Lowered<Object>) -> Object {
        let field = |(name, field): &(String, Object)| (name.clone(), change(field).unwrap_or_else(Object::Unusable));
        Object::Record(Self { ty: self.ty, rank, fields: self.fields.iter().map(field).collect() })
    }
}

impl Deferred {
    pub fn with(&self, descriptor: View) -> Object {
        Object::Deferred(Self { descriptor, ..self.clone() })
    }
}

impl Object {
    pub fn array(&self) -> Lowered<Array> {
        match self {
            Self::Stored(view) => view.array(),
            Self::Computed(array) => Ok(array.clone()),
            Self::Record(_) => Err("it applies an operation to a whole derived type".into()),
            Self::Deferred(_) => Err("it copies a derived type with an allocatable or a pointer in it".into()),
            Self::Text(_) => Err("it uses a string".into()),
            Self::Procedure(_) | Self::Formula(..) => Err("it uses a procedure as a value".into()),
            Self::Absent => Err("it uses an optional argument that is absent".into()),
            Self::Unusable(reason) => Err(reason.clone()),
        }
    }

    /// The numbers that it stands for, component by component.
    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Stored(view) | Self::Deferred(Deferred { descriptor: view, .. }) => vec![view],
            Self::Record(record) => record.fields.iter().flat_map(|(_, field)| field.views()).collect(),
            _ => Vec::new(),
        }
    }

    /// The same, with each of `views` changed.
    pub fn with_views(&self, change: &mut dyn FnMut(&View) -> View) -> Self {
        match self {
            Self::Stored(view) => Self::Stored(change(view)),
            Self::Deferred(deferred) => deferred.with(change(&deferred.descriptor)),
            Self::Record(record) => record.map(record.rank, |field| Ok(field.with_views(change))),
            other => other.clone(),
        }
    }

    pub fn rank(&self) -> usize {
        match self {
            Self::Stored(view) => view.axes.len(),
            Self::Computed(array) => array.shape.len(),
            Self::Record(record) => record.rank,
            Self::Deferred(deferred) => deferred.descriptor.axes.len() - 1,
            _ => 0,
        }
    }

    pub fn scalar(&self) -> Lowered<Scalar> {
        if let Self::Stored(view) = self { Ok(view.scalar) } else { self.array().map(|array| array.scalar()) }
    }

    pub fn section(&self, subscripts: &[Subscript]) -> Lowered<Self> {
        let fixed = subscripts.iter().filter(|subscript| matches!(subscript, Subscript::At(_))).count();
        match self {
            Self::Unusable(reason) => Err(reason.clone()),
            Self::Stored(view) if view.axes.len() >= subscripts.len() => view.section(subscripts).map(Self::Stored),
            Self::Deferred(deferred) if self.rank() >= subscripts.len() => {
                deferred.descriptor.section(subscripts).map(|descriptor| deferred.with(descriptor))
            }
            Self::Record(record) if record.rank >= subscripts.len() => {
                Ok(record.map(record.rank - fixed, |field| field.section(subscripts)))
            }
            _ => Err("it has subscripts on something that is no array".into()),
        }
    }
}
