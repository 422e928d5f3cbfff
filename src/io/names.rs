//! Names for the objects in one file, which must differ although a program's need not.

use rustc_hash::{FxHashMap, FxHashSet};

/// The names, of which any that is empty or repeats an earlier one gets the first suffix `_2`, `_3`, … that is free.
pub(super) fn distinct(names: &[String]) -> Vec<String> {
    let key = |name: &str| name.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
    let given: FxHashSet<String> = names.iter().map(|name| key(name)).collect();
    let mut taken = FxHashSet::from_iter([String::new()]);
    let mut suffixes = FxHashMap::default();
    let choose = |name: &String| {
        let numbers = suffixes.entry(key(name)).or_insert(2..);
        let suffixed = numbers.map(|number| format!("{name}_{number}")).filter(|other| !given.contains(&key(other)));
        std::iter::once(name.clone())
            .chain(suffixed)
            .find(|name| taken.insert(key(name)))
            .expect("numbers do not run out")
    };
    names.iter().map(choose).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_names_leave_the_others_theirs() {
        let names = ["x", "x", "x_2", "/x", ""].map(String::from);
        assert_eq!(distinct(&names), ["x", "x_3", "x_2", "/x_4", "_2"]);
    }
}
