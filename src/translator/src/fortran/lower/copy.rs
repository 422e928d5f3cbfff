//! The program's variables, as a kernel sees them through its copies. `original` describes the layout.

use std::rc::Rc;

use super::object::{Axis, Class, Deferred, Lowered, Object, View, packed, size};
use super::variable::{Bounds, MAX_LENGTH, constant_shape};
use super::{Lowerer, index};
use crate::fortran::effects::is_intrinsic_function;
use crate::fortran::flat::{Home, Value, Variable, dimensions};
use crate::fortran::original::{Content, Extent, FIRST_BOUND, HAS_MEMORY, OFFSET, Original, Part};
use crate::fortran::syntax::{Data, Expr, ScopeKind, Storage};
use crate::number::Scalar;

/// Some of the objects that a designator stands for, as places in a copy that has one number for each.
#[derive(Clone)]
struct Places {
    offset: Value,
    axes: Vec<Axis>,
    /// How many there are in all, if that is constant.
    count: Option<usize>,
}

impl Places {
    /// The elements, if each of these objects is an array of `length` with these bounds.
    fn elements(&self, bounds: Bounds, length: usize) -> Self {
        let scaled = |value: &Value| index::times(value, &Value::int(length as i128));
        let outer = self.axes.iter().map(|axis| Axis { stride: scaled(&axis.stride), ..axis.clone() });
        Self {
            offset: scaled(&self.offset),
            axes: packed(bounds, Value::int(1)).into_iter().chain(outer).collect(),
            count: self.count.and_then(|count| count.checked_mul(length)).filter(|count| *count <= MAX_LENGTH),
        }
    }
}

impl Deferred {
    fn word(&self, word: usize) -> Value {
        Value::load(&self.descriptor.variable, index::plus(&self.descriptor.offset, &Value::int(word as i128)))
    }

    pub fn has_memory(&self) -> Value {
        self.word(HAS_MEMORY).convert(Scalar::Bool)
    }
}

impl Lowerer<'_> {
    /// This runs in the scope that declares the name.
    pub fn copy(&mut self, name: &str, data: &Data) -> Lowered<Object> {
        let common = data.common_block.as_ref().map(|block| self.common_block(block)).transpose()?;
        let whole = Original { owner: self.scope, parts: Vec::new(), content: Content::Numbers, common };
        self.part(whole, name, data, &Places { offset: Value::int(0), axes: Vec::new(), count: Some(1) })
    }

    /// A variable, or a component of the records at `places`.
    fn part(&mut self, mut original: Original, name: &str, data: &Data, places: &Places) -> Lowered<Object> {
        let rank = data.bounds.len();
        let (extent, bounds) = self.extent(&original, name, data)?;
        original.parts.push(Part { name: name.into(), rank, extent: extent.clone() });
        if data.is_string() && original.parts.iter().all(|part| part.rank == 0) {
            return Ok(Object::Text(Some(original)));
        }
        let class = self.apart(|it| it.class_of(name, data))?.1;
        if let Extent::Constant(shape) = extent {
            return Ok(self.contents(original, class, places.elements(bounds, shape.iter().product())));
        }
        let words = FIRST_BOUND + 2 * rank;
        let places = places.elements(vec![(Value::int(0), Some(Value::int(words as i128)))], words);
        let descriptor = self.view(Original { content: Content::Descriptors, ..original.clone() }, Scalar::INT, places);
        Ok(Object::Deferred(Deferred { original, class, descriptor }))
    }

    /// The extent of a part that follows `outer`, with its bounds if they are constant.
    fn extent(&mut self, outer: &Original, name: &str, data: &Data) -> Lowered<(Extent, Bounds)> {
        // Only static memory is sure to start as zeros. Elsewhere `associated` may say anything of a pointer.
        let is_static =
            self.names.scope(outer.owner).kind != ScopeKind::Procedure && outer.parts.iter().all(Part::is_constant);
        let is_given = outer.parts.is_empty() && self.names.scope(outer.owner).has_member(name);
        match data.storage {
            Storage::Allocatable => return Ok((Extent::Allocatable, Vec::new())),
            Storage::Pointer if is_static || is_given || data.has_value() => return Ok((Extent::Pointer, Vec::new())),
            Storage::Pointer => return Err(format!("the pointer `{name}` may be undefined; declare it `=> null()`")),
            Storage::Declared => {}
        }
        let is_star = |bound: &Expr| match bound {
            Expr::Range(parts) => parts[1] == Some(Expr::Star),
            other => matches!(other, Expr::Star | Expr::Unsupported(_)),
        };
        if data.bounds.iter().any(is_star) {
            return Err(format!("the size of `{name}` is not known"));
        }
        let bounds = self.apart(|it| it.bounds(&data.bounds))?.1;
        let constant = |(lower, extent): &(Value, Option<Value>)| size(&[lower.integer().and(extent.clone())?]);
        Ok((bounds.iter().map(constant).collect::<Option<_>>().map_or(Extent::Variable, Extent::Constant), bounds))
    }

    fn contents(&mut self, original: Original, class: Class, places: Places) -> Object {
        match class {
            Class::Number(Scalar::Bool, _) => {
                let view = self.view(Original { content: Content::Logicals, ..original }, Scalar::INT, places);
                Object::Stored(View { scalar: Scalar::Bool, ..view })
            }
            Class::Number(scalar, _) => Object::Stored(self.view(original, scalar, places)),
            Class::Record(ty) => self.record(ty, places.axes.len(), |it, field, data| {
                let scope = it.names.scope(ty);
                if !scope.exports(field) && !it.names.outwards(original.owner).any(|id| Some(id) == scope.host) {
                    return Err(format!("`{}%{field}` is private", original.designator()));
                }
                data.obstacle.map_or(Ok(()), |obstacle| Err(format!("the component `{field}` {obstacle}")))?;
                it.part(original.clone(), field, data, &places)
            }),
        }
    }

    fn view(&mut self, original: Original, scalar: Scalar, Places { offset, axes, count }: Places) -> View {
        View { variable: self.copy_of(original, scalar, count), scalar, offset, axes }
    }

    fn copy_of(&mut self, original: Original, scalar: Scalar, length: Option<usize>) -> Rc<Variable> {
        if !self.copies.contains_key(&original) {
            let suffix = if original.content == Content::Descriptors { " bounds" } else { "" };
            let name = format!("{}{suffix}", original.designator());
            let variable = self.variable(&name, scalar, length, Home::Copy(original.clone()));
            self.copies.insert(original.clone(), variable);
        }
        self.copies[&original].clone()
    }

    /// What an allocatable or a pointer leads to. Any other object is itself.
    pub fn followed(&mut self, object: Object) -> Lowered<Object> {
        let Object::Deferred(deferred) = &object else { return Ok(object) };
        let (own, outer) = deferred.original.parts.split_last().ok_or("it follows nothing")?;
        let is_alone = outer.iter().all(|part| part.rank == 0);
        let bound = |dimension| {
            let lower = FIRST_BOUND + 2 * dimension;
            (deferred.word(lower), Some(deferred.word(lower + 1)))
        };
        let places = Places {
            offset: if is_alone { Value::int(0) } else { deferred.word(OFFSET) },
            axes: packed((0..own.rank).map(bound), Value::int(1)),
            count: (is_alone && own.rank == 0).then_some(1),
        };
        Ok(self.contents(deferred.original.clone(), deferred.class, places))
    }

    /// The comparison is made before each loop, in Fortran.
    pub fn string_equals(&mut self, string: &Expr, literal: &str) -> Lowered<Value> {
        let untrimmed = match string.applied() {
            Some(("trim", [only])) if is_intrinsic_function(self.names, self.scope, "trim") => &only.value,
            _ => string,
        };
        let Object::Text(Some(original)) = self.evaluate(untrimmed)? else { return Err("it uses a string".into()) };
        let copy =
            self.copy_of(Original { content: Content::Equals(literal.into()), ..original }, Scalar::INT, Some(1));
        Ok(Value::of(&copy).convert(Scalar::Bool))
    }

    fn common_block(&mut self, block: &str) -> Lowered<(String, Vec<(String, String)>)> {
        let scope = self.names.scope(self.scope);
        let member = |name: &String| {
            let data = scope.data(name).ok_or_else(|| format!("`{name}` is no variable"))?;
            let (Class::Number(scalar, stored), Storage::Declared) = (self.class_of(name, data)?, data.storage) else {
                return Err(format!("`{name}` is a derived type or a pointer in a common block"));
            };
            let shape = constant_shape(name, &self.bounds(&data.bounds)?)?;
            let word = match scalar {
                Scalar::Bool => "logical",
                Scalar::Float | Scalar::Double => "real",
                _ => "integer",
            };
            Ok((name.clone(), format!("{word}({})::{name}{}", stored.bytes(), dimensions(&shape))))
        };
        Ok((block.into(), scope.common_blocks[block].iter().map(member).collect::<Lowered<_>>()?))
    }
}
