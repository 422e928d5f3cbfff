//! Turning labels into constructs that `go to` leaves or repeats, so that later steps see only nested statements.

use std::collections::HashMap;
use std::ops::Range;

use crate::fortran::syntax::{Action, Mark, Statement};

/// A jump into the middle of what another repeats is left without a construct, so it is not converted.
pub fn structure(list: Vec<Statement>) -> Vec<Statement> {
    if list.iter().all(|statement| statement.label.is_none()) {
        return list;
    }
    // For each label, the part of the list from the first statement that jumps to it to the last.
    let mut jumps: HashMap<u32, Range<usize>> = HashMap::new();
    for (position, statement) in list.iter().enumerate() {
        for Statement { action, .. } in Statement::all(std::slice::from_ref(statement)) {
            let labels = match action {
                Action::GoTo(label) => std::slice::from_ref(label),
                Action::ComputedGoTo(_, labels) => labels,
                _ => &[],
            };
            for label in labels {
                jumps.entry(*label).or_insert(position..position).end = position + 1;
            }
        }
    }
    let jumps: Vec<_> = list.iter().map(|statement| jumps.get(&statement.label?).cloned()).collect();

    let mut done = Vec::new();
    let mut rest = list.into_iter();
    while let Some(mut statement) = rest.next() {
        let position = jumps.len() - rest.len() - 1;
        let Some((label, from)) = statement.label.zip(jumps[position].as_ref()) else {
            done.push(statement);
            continue;
        };
        statement.label = None;
        let location = statement.location.clone();
        let unlabelled = |action| Statement { location: location.clone(), label: None, action };
        if from.start < position {
            done = vec![unlabelled(Action::Leavable(Mark::Label(label), done))];
        }
        if from.end > position {
            let others = rest.by_ref().take(end_of_repeat(&jumps, position) - position - 1);
            statement =
                unlabelled(Action::Repeatable(label, structure([statement].into_iter().chain(others).collect())));
        }
        done.push(statement);
    }
    done
}

/// The position after the last jump back to the statement at `start`, or to a label on the way.
fn end_of_repeat(jumps: &[Option<Range<usize>>], start: usize) -> usize {
    let mut next = start;
    let mut end = start + 1;
    while next < end {
        end = jumps[next].as_ref().map_or(end, |from| from.end.max(end));
        next += 1;
    }
    end
}
