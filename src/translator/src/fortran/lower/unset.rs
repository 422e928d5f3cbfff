//! Whether a routine may read a local before it has set it.
//!
//! The routine is run on what is known of its counters, so a loop of constant length is seen to fill an array.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::fortran::flat::{Label, Op, Step, Value, Variable};

/// Beyond this much work, loops are no longer followed iteration by iteration.
const MAX_WORK: usize = 2_000_000;
/// Likewise, after this many iterations of a loop that may have been left already.
const MAX_UNCERTAIN_ITERATIONS: usize = 8;

/// What holds on every path to some place.
#[derive(Clone, Default)]
struct Known {
    /// The elements of each watched variable that have been set.
    set: HashMap<usize, BTreeSet<i128>>,
    /// The values of scalars that are no reals.
    values: HashMap<usize, Value>,
}

/// Fails with the variable that may be read too early. `None` is for a place that no path reaches.
type Flow = Result<Option<Known>, Rc<Variable>>;

struct Search<'a> {
    is_watched: &'a dyn Fn(&Variable) -> bool,
    /// The paths that have jumped to the end of a loop or a block.
    jumped: HashMap<Label, Known>,
    work: usize,
}

/// A watched variable that some path through `steps` may read before it sets it.
pub fn read_before_set(steps: &[Step], is_watched: &dyn Fn(&Variable) -> bool) -> Option<Rc<Variable>> {
    Search { is_watched, jumped: HashMap::new(), work: 0 }.steps(steps, Known::default()).err()
}

fn join(a: Option<Known>, b: Option<Known>) -> Option<Known> {
    let (mut a, b) = match (a, b) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.or(b),
    };
    a.values.retain(|id, value| b.values.get(id) == Some(value));
    for (id, elements) in &mut a.set {
        elements.retain(|element| b.set.get(id).is_some_and(|others| others.contains(element)));
    }
    Some(a)
}

impl Known {
    fn has(&self, variable: &Variable, index: Option<i128>) -> bool {
        self.set.get(&variable.id).is_some_and(|elements| match index {
            Some(index) => elements.contains(&index),
            None => Some(elements.len()) >= variable.length,
        })
    }

    fn forget(&mut self, steps: &[Step]) {
        let written = Step::written(steps);
        self.values.retain(|id, _| !written.contains_key(id));
    }
}

impl Search<'_> {
    /// A value, as far as it is known.
    fn read(&self, value: &Value, known: &Known) -> Result<Value, Rc<Variable>> {
        let value = value.replace(&|part| match &part.op {
            Op::Load(variable) => known.values.get(&variable.id).cloned(),
            _ => None,
        });
        for part in value.parts() {
            if let Op::Load(variable) = &part.op {
                self.check_set(variable, part.operands[0].integer(), known)?;
            }
        }
        Ok(value)
    }

    /// Without an index, all of the variable must have been set.
    fn check_set(&self, variable: &Rc<Variable>, index: Option<i128>, known: &Known) -> Result<(), Rc<Variable>> {
        if (self.is_watched)(variable) && !known.has(variable, index) { Err(variable.clone()) } else { Ok(()) }
    }

    fn copy(&mut self, known: &Known) -> Known {
        self.work += known.values.len() + known.set.values().map(BTreeSet::len).sum::<usize>();
        known.clone()
    }

    fn steps(&mut self, steps: &[Step], mut known: Known) -> Flow {
        for (position, step) in steps.iter().enumerate() {
            let Some(after) = self.step(step, known)? else {
                // This caller's constants have made a jump certain, but another caller gets past it.
                if matches!(step, Step::Leave(_)) {
                    let jumped = std::mem::take(&mut self.jumped);
                    self.steps(&steps[position + 1..], Known::default())?;
                    self.jumped = jumped;
                }
                return Ok(None);
            };
            known = after;
        }
        Ok(Some(known))
    }

    fn step(&mut self, step: &Step, mut known: Known) -> Flow {
        self.work += 1;
        match step {
            Step::Assign { variable, index, value } => {
                let index = self.read(index, &known)?.integer();
                let value = self.read(value, &known)?;
                if (self.is_watched)(variable) {
                    known.set.entry(variable.id).or_default().extend(index);
                }
                known.values.remove(&variable.id);
                if variable.length == Some(1) && value.integer().is_some() {
                    known.values.insert(variable.id, value);
                }
                Ok(Some(known))
            }
            Step::Call(_, addresses) => {
                for (variable, index) in addresses {
                    self.read(index, &known)?;
                    self.check_set(variable, None, &known)?;
                }
                known.forget(std::slice::from_ref(step));
                Ok(Some(known))
            }
            Step::HandOver(hand_over) => {
                hand_over.reads.iter().try_for_each(|variable| self.check_set(variable, None, &known))?;
                Ok(Some(known))
            }
            Step::Reserve(_, size) => self.read(size, &known).map(|_| Some(known)),
            Step::If(test, then, otherwise) => match self.read(test, &known)?.integer() {
                Some(0) => self.steps(otherwise, known),
                Some(_) => self.steps(then, known),
                None => {
                    let copy = self.copy(&known);
                    Ok(join(self.steps(then, copy)?, self.steps(otherwise, known)?))
                }
            },
            Step::While(label, test, body) => {
                let ended = self.repeat(*label, test, body, known)?;
                Ok(join(ended, self.jumped.remove(label)))
            }
            Step::Block(label, body) => {
                let ended = self.steps(body, known)?;
                Ok(join(ended, self.jumped.remove(label)))
            }
            Step::Leave(label) => {
                let all = join(Some(known), self.jumped.remove(label));
                self.jumped.extend(all.map(|all| (*label, all)));
                Ok(None)
            }
        }
    }

    /// Yields what holds where the test fails.
    fn repeat(&mut self, label: Label, test: &Value, body: &[Step], mut known: Known) -> Flow {
        for iteration in 0.. {
            self.work += 1;
            let is_uncertain = iteration > MAX_UNCERTAIN_ITERATIONS && self.jumped.contains_key(&label);
            match self.read(test, &known)?.integer() {
                Some(0) => return Ok(Some(known)),
                Some(_) if self.work < MAX_WORK && !is_uncertain => match self.steps(body, known)? {
                    Some(after) => known = after,
                    None => return Ok(None),
                },
                _ => break,
            }
        }
        // Later iterations find no less set than this one does.
        known.forget(body);
        let is_endless = self.read(test, &known)?.integer().is_some_and(|truth| truth != 0);
        let copy = self.copy(&known);
        self.steps(body, copy)?;
        Ok((!is_endless).then_some(known))
    }
}
