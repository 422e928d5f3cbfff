//! What decides which values of its arguments a kernel stores to.

use std::collections::BTreeSet;

use crate::nest::{Inputs, Nest, Op, Statement, Value, all};

/// The control dependences of the stores to the parameters that are `wanted`. `None` if they follow from memory that
/// the kernel writes.
pub fn of(nest: &Nest, wanted: impl Fn(usize) -> bool) -> Option<Inputs> {
    let values = &nest.values;
    let statements = all(&nest.body);
    let is_wanted = |address| values.argument(address).is_some_and(&wanted);
    let mut found: BTreeSet<Value> = BTreeSet::new();
    loop {
        let inputs = |statement: &Statement| match statement {
            Statement::Store { address, .. } if is_wanted(*address) => vec![*address],
            Statement::Assign(pairs) => pairs.iter().filter(|it| found.contains(&it.0)).map(|it| it.1).collect(),
            _ => Vec::new(),
        };
        let matters = |it: &&Statement| matches!(it, Statement::Leave(_)) || !inputs(it).is_empty();
        let governs = |it: &Statement| it.blocks().into_iter().any(|block| all(block).iter().any(matters));
        let needed = |it: &&Statement| if governs(it) { it.operands() } else { inputs(it) };
        let more = values.ingredients(statements.iter().flat_map(needed));
        if more.len() == found.len() {
            break;
        }
        found = more;
    }
    let mut inputs = Inputs::default();
    for value in found {
        match *values.op(value) {
            Op::Load(_) => return None,
            Op::Global(global) => _ = inputs.globals.insert(global),
            Op::Read(address) => inputs.params.extend(values.argument(address)),
            _ => {}
        }
    }
    Some(inputs)
}
