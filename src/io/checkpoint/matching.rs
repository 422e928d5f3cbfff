//! Which saved item fills which of the program's, and whether that is beyond doubt.
//!
//! A dat without a key is known by its name. That misleads where a program swaps handles, as between time levels, or
//! gives dats one name. The order of the lists is a second witness, and the two must agree.

use rustc_hash::FxHashMap;

use super::index::{Entry, Index, Item, Label, Selection};
use crate::base::{Error, Result, bail, ensure};

const KEYS: &str = "give each a key, with lop2_checkpoint_save_keyed and lop2_checkpoint_load_keyed";

impl Index {
    /// The entry for each of the program's `items`, which are in the order of its list.
    pub fn entries_for(&self, items: &[&Item], selection: Selection) -> Result<Vec<&Entry>> {
        let by_label = self.items.iter().enumerate().map(|(place, entry)| (entry.item.identity(), place));
        let by_label: FxHashMap<_, _> = by_label.collect();
        let place_of = |wanted: &&Item| {
            let place = *by_label.get(&wanted.identity()).ok_or_else(|| self.lack(wanted, items))?;
            let saved = &self.items[place].item;
            let there = saved.contents();
            let here = wanted.contents();
            ensure!(saved.likeness() == wanted.likeness(), "{wanted} has {there} there, but {here} here");
            Ok(place)
        };
        let places: Vec<usize> = items.iter().map(place_of).collect::<Result<_>>()?;
        if matches!(self.selection, Some(Selection::All | Selection::Listed)) {
            self.check_namesakes(&places, selection)?;
        }
        if self.selection == Some(Selection::Listed) {
            self.check_order(&places)?;
        }
        let entries: Vec<&Entry> = places.into_iter().map(|place| &self.items[place]).collect();
        if let Some(Entry { item, .. }) = entries.iter().find(|entry| entry.standing.is_displaced)
            && selection != Selection::Keyed
        {
            bail!(
                "it is ambiguous: when it was saved, {item} had changed places with another in a loop, as when a \
                 program swaps its time levels; {KEYS}"
            );
        }
        Ok(entries)
    }

    fn lack(&self, wanted: &Item, all_wanted: &[&Item]) -> Error {
        let is_spare = |saved: &&Item| all_wanted.iter().all(|item| item.identity() != saved.identity());
        let mut alike = self.items.iter().map(|entry| &entry.item).filter(|it| it.likeness() == wanted.likeness());
        match alike.find(is_spare).filter(|_| wanted.set.is_some() && self.selection == Some(Selection::Listed)) {
            Some(Item { label, .. }) => {
                Error::new(format!("it has no {wanted}, but has {label}; if the program swaps their handles, {KEYS}"))
            }
            None => Error::new(format!("it has no {wanted}")),
        }
    }

    /// For each group of saved dats with one `key`, the places of all of them, and of those in `wanted` in its order.
    fn groups<'a, K: Eq + std::hash::Hash>(&'a self, wanted: &[usize], key: impl Fn(&'a Item) -> K) -> Vec<Group> {
        let mut groups: FxHashMap<K, Group> = FxHashMap::default();
        for (place, entry) in self.items.iter().enumerate().filter(|(_, entry)| entry.item.set.is_some()) {
            groups.entry(key(&entry.item)).or_default().saved.push(place);
        }
        for &place in wanted {
            if let Some(group) = groups.get_mut(&key(&self.items[place].item)) {
                group.wanted.push(place);
            }
        }
        groups.into_values().filter(|group| group.saved.len() > 1 && !group.wanted.is_empty()).collect()
    }

    /// Only the order of declaration tells dats of one name apart, so the program's list must confirm it.
    fn check_namesakes(&self, wanted: &[usize], selection: Selection) -> Result<()> {
        for group in self.groups(wanted, |item| (&item.label.name, item.likeness())) {
            let Item { label: Label { name, .. }, set, .. } = &self.items[group.saved[0]].item;
            let set = set.as_ref().expect("groups have only dats");
            let count = group.saved.len();
            ensure!(
                selection == Selection::Listed && group.wanted == group.saved,
                "it is ambiguous: it has {count} dats named {name:?} on set {set}; list all of them, in the order that \
                 they were declared and saved in, or {KEYS}"
            );
        }
        Ok(())
    }

    /// Dats that could stand for one another must be listed in the order that they were saved in. Where only some are
    /// loaded there is no list to compare, so they must have been saved in the order of their declaration.
    fn check_order(&self, wanted: &[usize]) -> Result<()> {
        for Group { saved, wanted } in self.groups(wanted, Item::likeness) {
            let item = |place: usize| &self.items[place].item;
            if let Some(pair) = wanted.windows(2).find(|pair| pair[0] > pair[1]) {
                let first = item(pair[1]);
                let second = &item(pair[0]).label;
                bail!(
                    "it is ambiguous: {first} was listed before {second} when it was saved, and comes after it now; \
                     if the program swaps its time levels, {KEYS}; if not, list them in the same order"
                );
            }
            let declared = |place: usize| self.items[place].standing.declared;
            if let Some(pair) = saved.windows(2).find(|pair| declared(pair[0]) > declared(pair[1]))
                && wanted.len() < saved.len()
            {
                let first = item(pair[0]);
                let second = &item(pair[1]).label;
                bail!(
                    "it is ambiguous: {first} was listed before {second} but declared after it; if the program \
                     swaps its time levels, {KEYS}; if not, load all that were saved"
                );
            }
        }
        Ok(())
    }
}

/// Places in the index.
#[derive(Default)]
struct Group {
    saved: Vec<usize>,
    wanted: Vec<usize>,
}

#[cfg(test)]
mod tests {
    use super::Selection::{All, Keyed, Listed};
    use super::*;
    use crate::io::checkpoint::index::Standing;

    /// The dats of a program, in the order of declaration, with their counts of namesakes and their dims.
    const DATS: [(&str, usize, usize); 6] =
        [("u", 0, 1), ("next", 0, 1), ("old", 0, 1), ("wide", 0, 2), ("k", 0, 3), ("k", 1, 3)];

    fn item(number: usize) -> Item {
        let (name, namesakes, dim) = DATS[number];
        let set = Some(Label { name: "cells".into(), namesakes: 0 });
        Item { label: Label { name: name.into(), namesakes }, set, dim, type_name: "double".into(), value_bytes: 8 }
    }

    /// Why the `wanted` dats cannot be loaded from the `saved` ones, or else nothing.
    fn refusal(saved: (Option<Selection>, &[usize]), wanted: (Selection, &[usize])) -> String {
        let entry = |&declared: &usize| {
            let standing = Standing { declared, is_displaced: false };
            Entry { item: item(declared), dataset: String::new(), checksum: 0, standing }
        };
        let index = Index { selection: saved.0, items: saved.1.iter().map(entry).collect(), ..Index::default() };
        let items: Vec<Item> = wanted.1.iter().map(|&number| item(number)).collect();
        match index.entries_for(&items.iter().collect::<Vec<_>>(), wanted.0) {
            Ok(entries) => {
                assert_eq!(entries.iter().map(|entry| entry.standing.declared).collect::<Vec<_>>(), wanted.1);
                String::new()
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn swapped_handles_are_refused() {
        for wanted in [(Listed, &[0, 1][..]), (All, &[0, 1]), (Keyed, &[0, 1]), (Listed, &[0])] {
            assert!(refusal((Some(Listed), &[1, 0]), wanted).contains("swaps its time levels"));
        }
        assert!(refusal((Some(Listed), &[1, 2, 0]), (Listed, &[0, 1, 2])).contains("ambiguous"));
        assert!(refusal((Some(Listed), &[1]), (Listed, &[0])).contains("but has \"next\""));
    }

    #[test]
    fn namesakes_need_a_list_that_confirms_their_order() {
        for wanted in [(All, &[4, 5][..]), (Listed, &[5, 4]), (Listed, &[5]), (Keyed, &[4])] {
            assert!(refusal((Some(All), &[4, 5]), wanted).contains("2 dats named \"k\""));
        }
        assert_eq!(refusal((Some(All), &[4, 5]), (Listed, &[4, 5])), "");
        assert_eq!(refusal((None, &[4, 5]), (All, &[4, 5])), "");
    }

    #[test]
    fn order_is_free_where_nothing_can_be_mistaken() {
        assert_eq!(refusal((Some(Listed), &[1, 3, 0]), (Listed, &[3, 1, 0])), "");
        assert_eq!(refusal((Some(Listed), &[0, 1, 2]), (Listed, &[0, 2])), "");
        assert_eq!(refusal((Some(All), &[0, 1, 4, 5]), (Listed, &[1, 0])), "");
        assert_eq!(refusal((Some(Keyed), &[0, 1]), (Keyed, &[1, 0])), "");
    }
}
