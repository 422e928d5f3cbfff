//! What a kernel does with each of its parameters, whatever its calls declare.
//!
//! The kernel's tree is interpreted on symbols (`walk`, `control`, `access`). One pass finds the parameters that it
//! writes, and any result that depends on the order of evaluation (`order`). Then a pass for each written parameter
//! follows the values that it held through the kernel (`value`), and classifies each store that they reach.

mod access;
mod change;
mod control;
mod foreign;
mod memory;
mod order;
mod trial;
mod value;
mod walk;

pub use change::{Change, Helpers, Usage, describe};
pub use lop2_loop_abi::Reading;
use memory::Written;
pub use walk::Parameter;
use walk::{Subject, Walk};

use crate::call::Param;
use crate::tree::Program;

/// What the analysis finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Behaviour {
    /// One for each parameter.
    pub usages: Vec<Usage>,
    /// Why compilers may disagree on the result, as C++ leaves the order of operands to them.
    pub unsequenced: Option<String>,
    /// Whether all of the kernel was followed. If not, whatever it may write is `Unseen`.
    pub is_complete: bool,
}

/// Functions of other files are taken to do all that their types allow.
pub fn of_kernel(program: &Program, entry: usize, params: &[Param]) -> Behaviour {
    of_function(program, entry, &Parameter::all(params), &Helpers::new())
}

pub fn of_function(program: &Program, entry: usize, params: &[Parameter], helpers: &Helpers) -> Behaviour {
    let pass = |subject| Walk::run(program, entry, params, helpers, subject);
    let survey = pass(None);
    let usage = |(position, written): (usize, &Written)| {
        if !survey.is_complete {
            let is_read_only = written.is_nothing() && params[position].is_const;
            return if is_read_only { Usage { reading: Reading::Fixed, ..Usage::default() } } else { Usage::unseen() };
        }
        if written.is_nothing() {
            let reading = if survey.loaded.contains(&position) { Reading::Fixed } else { Reading::None };
            return Usage { reading, ..Usage::default() };
        }
        let mut walk = pass(Some(Subject::new(position, written.clone())));
        let is_update = walk.subject.as_ref().is_some_and(|it| it.usage.change == Change::Updates);
        let resembles = if is_update { trial::resemblance(&mut walk, position) } else { Change::None };
        let found = walk.subject.filter(|_| walk.is_complete);
        found.map_or_else(Usage::unseen, |subject| Usage { resembles, ..subject.into_usage(&params[position]) })
    };
    Behaviour {
        usages: survey.written.iter().enumerate().map(usage).collect(),
        unsequenced: survey.accesses.conflict,
        is_complete: survey.is_complete,
    }
}
