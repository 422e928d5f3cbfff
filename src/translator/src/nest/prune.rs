//! Removing what a nest does not need: unused values and variables, empty statements, and jumps that a branch can replace.

use std::collections::BTreeSet;
use std::mem::take;

use super::statement::Label;
use super::{Nest, Statement, Value, Values, all};

impl Nest {
    pub fn prune(&mut self) {
        remove_blocks(&mut self.body);
        let mut live = BTreeSet::new();
        while mark(&self.body, &self.values, &mut live) {}
        sweep(&mut self.body, &live);
    }
}

fn is_needed(statement: &Statement, live: &BTreeSet<Value>) -> bool {
    match statement {
        Statement::Let(value) => live.contains(value),
        Statement::Assign(pairs) => pairs.iter().any(|(variable, _)| live.contains(variable)),
        Statement::If(..) | Statement::For(_) | Statement::Block(..) => {
            let is_effect = |inner: &Statement| !matches!(inner, Statement::Let(_)) && is_needed(inner, live);
            statement.blocks().into_iter().flatten().any(is_effect)
        }
        _ => true,
    }
}

/// Returns whether it has found more values that are needed.
fn mark(statements: &[Statement], values: &Values, live: &mut BTreeSet<Value>) -> bool {
    let known = live.len();
    for statement in statements.iter().rev() {
        for block in statement.blocks() {
            mark(block, values, live);
        }
        let mut pending = match statement {
            Statement::Assign(pairs) => pairs.iter().filter(|it| live.contains(&it.0)).map(|it| it.1).collect(),
            _ if is_needed(statement, live) => statement.operands(),
            _ => Vec::new(),
        };
        while let Some(value) = pending.pop() {
            if live.insert(value) {
                pending.extend(values.op(value).operands());
            }
        }
    }
    live.len() > known
}

fn sweep(statements: &mut Vec<Statement>, live: &BTreeSet<Value>) {
    statements.retain(|statement| is_needed(statement, live));
    for statement in statements {
        for block in statement.blocks_mut() {
            sweep(block, live);
        }
        if let Statement::Assign(pairs) = statement {
            pairs.retain(|(variable, _)| live.contains(variable));
        }
    }
}

fn remove_blocks(statements: &mut Vec<Statement>) {
    for mut statement in take(statements) {
        for block in statement.blocks_mut() {
            remove_blocks(block);
        }
        let Statement::Block(label, mut body) = statement else {
            statements.push(statement);
            continue;
        };
        branch_instead(&mut body, label);
        if all(&body).contains(&&Statement::Leave(label)) {
            statements.push(Statement::Block(label, body));
        } else {
            statements.extend(body);
        }
    }
}

/// Turns `if (test) { a; leave; } b` at the end of a block into `if (test) a else b`.
fn branch_instead(statements: &mut Vec<Statement>, label: Label) {
    let leaves = |side: &[Statement]| side.last() == Some(&Statement::Leave(label));
    let is_early_exit = |it: &Statement| matches!(it, Statement::If(_, a, b) if leaves(a) != leaves(b));
    if let Some(position) = statements.iter().position(is_early_exit) {
        let rest = statements.split_off(position + 1);
        if let Some(Statement::If(_, then, otherwise)) = statements.last_mut() {
            if leaves(then) { otherwise.extend(rest) } else { then.extend(rest) }
        }
    }
    match statements.last_mut() {
        Some(Statement::If(_, then, otherwise)) => {
            branch_instead(then, label);
            branch_instead(otherwise, label);
        }
        Some(Statement::Leave(left)) if *left == label => drop(statements.pop()),
        _ => {}
    }
}
