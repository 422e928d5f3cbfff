//! The two traversals that all the translator's trees and graphs share.

use std::collections::BTreeSet;

/// Each of `roots`, followed by all that is below it.
pub fn preorder<'a, T>(roots: &'a [T], children: fn(&'a T) -> Vec<&'a T>) -> impl Iterator<Item = &'a T> {
    let mut pending: Vec<&T> = roots.iter().rev().collect();
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(children(node).into_iter().rev());
        Some(node)
    })
}

/// `starts`, and all that they lead to.
pub fn reachable(starts: impl IntoIterator<Item = usize>, next: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut pending = Vec::from_iter(starts);
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            pending.extend(next(node));
        }
    }
    found
}
