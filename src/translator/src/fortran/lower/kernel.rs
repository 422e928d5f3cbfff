//! Lowering a whole kernel, from its arguments on.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::object::{Lowered, Object, View, packed};
use super::{Lowerer, Parameter};
use crate::call::{Arg, Role};
use crate::fortran::effects::Named;
use crate::fortran::flags::{Rules, STACK_BYTES};
use crate::fortran::flat::{Fact, Home, Op, Routine, Step, Value, Variable};
use crate::fortran::intent;
use crate::fortran::names::Names;
use crate::fortran::syntax::ScopeId;
use crate::number::{Operator, Scalar};

/// gfortran keeps large locals off the stack, which has 8 MB unless the user says otherwise.
const MAX_LOCAL_BYTES: usize = 4 << 20;

pub struct LoweredKernel {
    pub routine: Routine,
    /// Whether it is or calls an external procedure, whose modules its caller may not have.
    pub has_externals: bool,
    /// The files whose declarations and statements it was made from.
    pub files: BTreeSet<usize>,
    pub parameters: Vec<Parameter>,
    /// The variables that its error paths change.
    pub changing: BTreeSet<Named>,
    /// Whether threads may run the Fortran kernel at once.
    pub is_reentrant: bool,
}

impl<'a> Lowerer<'a> {
    /// Fails with the place and the reason.
    pub fn kernel(
        names: &'a Names<'a>,
        rules: &'a [Rules],
        procedure: ScopeId,
        args: &[Arg],
    ) -> Result<LoweredKernel, String> {
        let mut changing = BTreeSet::new();
        let mut first_failure = None;
        // What an error path changes shows only once that is reached, and then rules out all that reads it.
        loop {
            let mut lowerer = Self { changing: changing.clone(), ..Self::new(names, rules, procedure) };
            let routine = lowerer.whole_kernel(args).map_err(|reason| format!("{}: {reason}", lowerer.location));
            if lowerer.changing == changing {
                let routine = routine.map_err(|failure| first_failure.unwrap_or(failure))?;
                let is_reentrant = routine.recovery.is_none()
                    && !lowerer.locals.are_any_saved()
                    && routine.local_bytes(|local| local.fixed_length().unwrap_or(0)) <= STACK_BYTES
                    && lowerer.files.iter().all(|file| rules[*file].is_reentrant);
                let Self { has_externals, files, parameters, .. } = lowerer;
                return Ok(LoweredKernel { routine, has_externals, files, parameters, changing, is_reentrant });
            }
            first_failure = first_failure.or(routine.err());
            changing = lowerer.changing;
        }
    }

    fn whole_kernel(&mut self, args: &[Arg]) -> Lowered<Routine> {
        let (body, arguments) = self.apart(|it| it.arguments_and_body(it.kernel, args))?;
        let helpers = self.helpers.all.clone();
        let is_global = |(_, arg): &(_, &Arg)| matches!(arg.role, Some(Role::Global(_))) && !arg.optional;
        let globals = arguments.iter().zip(args).filter(is_global).map(|(argument, _)| argument.id).collect();
        let routine = self.finish(Routine { arguments, body, helpers, ..Routine::default() }, &globals)?;
        self.with_recovery(routine)
    }

    /// Whether one of the kernel's arguments has an address.
    pub fn is_active(&self, argument: &Rc<Variable>) -> Value {
        match self.optional.contains(&argument.id) {
            true => Value::new(Scalar::Bool, Op::IsGiven(argument.clone()), Vec::new()),
            false => Value::truth(true),
        }
    }

    /// Whether an argument of unknown role is one number, which the kernel only reads.
    fn may_be_an_index(&self, procedure: ScopeId, position: usize, rank: usize) -> bool {
        let scope = self.names.scope(procedure);
        let is_optional = scope.data(&scope.members[position]).is_some_and(|it| it.is_optional);
        rank == 0 && !is_optional && intent::only_reads(self.names, procedure, position)
    }

    /// What can be done only once a routine is whole. `globals` are the ids of the arguments that all elements share.
    pub fn finish(&mut self, mut routine: Routine, globals: &HashSet<usize>) -> Lowered<Routine> {
        self.check_locals(&routine)?;
        self.size_automatics(&mut routine, globals)?;
        let bytes = routine.local_bytes(|local| local.length.unwrap_or(0));
        if bytes > MAX_LOCAL_BYTES {
            return Err(format!("its locals have {bytes} bytes, which is too much for a stack"));
        }
        if self.files.iter().any(|file| self.all_rules[*file].wraps) {
            Step::wrap(&mut routine.body);
        }
        Ok(routine)
    }

    fn arguments_and_body(&mut self, procedure: ScopeId, args: &[Arg]) -> Lowered<Vec<Rc<Variable>>> {
        let scope = self.names.scope(procedure);
        if scope.members.len() != args.len() || scope.result.is_some() {
            return Err(format!("it is no subroutine of {} arguments", args.len()));
        }
        let mut arguments = Vec::new();
        let mut actuals = Vec::new();
        for (position, (name, arg)) in scope.members.iter().zip(args).enumerate() {
            let (scalar, stored, rank) = self.within(procedure, |it| it.kernel_parameter(name))?;
            let length = if arg.role == Some(Role::Index) { Some(1) } else { arg.dim };
            let variable = self.variable(name, stored, length, Home::Argument);
            if arg.optional {
                self.optional.insert(variable.id);
            }
            let row = (Value::int(1), length.map(|length| Value::int(length as i128)));
            let mut view = View::whole(variable.clone(), scalar, packed((rank > 0).then_some(row), Value::int(1)));
            // The library counts an index from 0.
            let first = match arg.role {
                Some(Role::Index) => Some(Value::int(1)),
                None if scalar == Scalar::INT && self.may_be_an_index(procedure, position, rank) => {
                    Some(self.fact("is_index", Fact::IsIndex(position)))
                }
                _ => None,
            };
            if let Some(first) = first {
                view.variable = self.variable(name, stored, Some(1), Home::Local);
                let from_first = Value::of(&variable).binary(Operator::Add, first);
                self.set(&view.variable, self.is_active(&variable).choose(from_first, Value::int(0)));
            }
            arguments.push(variable);
            actuals.push(Object::Stored(view));
        }
        self.inline(procedure, actuals).map(|_| arguments)
    }
}
