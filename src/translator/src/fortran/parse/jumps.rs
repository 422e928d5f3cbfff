//! Turning labels into constructs that `go to` leaves or repeats, so that later steps see only nested statements.

use crate::fortran::syntax::{Action, Mark, Statement};

fn jumps_to(statement: &Statement, label: u32) -> bool {
    matches!(statement.action, Action::GoTo(target) if target == label)
        || statement.action.bodies().into_iter().flatten().any(|inner| jumps_to(inner, label))
}

/// A jump into the middle of what another repeats is left without a construct, so it is not converted.
pub fn structure(mut list: Vec<Statement>) -> Vec<Statement> {
    let mut done: Vec<Statement> = Vec::new();
    while let Some(position) = list.iter().position(|statement| statement.label.is_some()) {
        done.extend(list.drain(..position));
        let location = list[0].location.clone();
        let unlabelled = |action| Statement { location: location.clone(), label: None, action };
        let repeated = repeated_length(&list);
        let Some(label) = list[0].label.take() else { continue };
        if done.iter().any(|statement| jumps_to(statement, label)) {
            done = vec![unlabelled(Action::Leavable(Mark::Label(label), done))];
        }
        if repeated > 0 {
            done.push(unlabelled(Action::Repeatable(label, structure(list.drain(..repeated).collect()))));
        }
    }
    done.extend(list);
    done
}

/// How many statements lie between the first and the last jump back to it, or to a label on the way.
fn repeated_length(list: &[Statement]) -> usize {
    let reach = |start: usize| {
        let label = list[start].label?;
        Some(start + 1 + list[start..].iter().rposition(|statement| jumps_to(statement, label))?)
    };
    let (mut length, mut next) = (reach(0).unwrap_or(0), 1);
    while next < length {
        length = length.max(reach(next).unwrap_or(0));
        next += 1;
    }
    length
}
