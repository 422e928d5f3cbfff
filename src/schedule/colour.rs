//! Greedy colouring.

/// First fit finds colours a word at a time, and visits every uncoloured item for each word.
const FIRST_FIT_WORDS: u32 = 8;

/// Gives each of `items` a colour, so that two that touch the same one of `targets` differ. No colour is skipped.
pub fn colour<I>(items: usize, targets: usize, touched: impl Fn(usize) -> I) -> Vec<u32>
where
    I: Iterator<Item = usize>,
{
    let mut colours = vec![0; items];
    let mut waiting: Vec<u32> = (0..items as u32).collect();
    for word in 0..FIRST_FIT_WORDS {
        if waiting.is_empty() {
            return colours;
        }
        let mut taken = vec![0u64; targets];
        waiting.retain(|&item| {
            let free = touched(item as usize).fold(0, |used, target| used | taken[target]).trailing_ones();
            if free < u64::BITS {
                touched(item as usize).for_each(|target| taken[target] |= 1 << free);
                colours[item as usize] = word * u64::BITS + free;
            }
            free == u64::BITS
        });
    }
    // What is left crowds round a few targets, where first fit would take quadratic time. Each item goes after the
    // last that it conflicts with.
    let mut next = vec![FIRST_FIT_WORDS * u64::BITS; if waiting.is_empty() { 0 } else { targets }];
    for item in waiting.into_iter().map(|item| item as usize) {
        colours[item] = touched(item).map(|target| next[target]).max().unwrap_or(0);
        touched(item).for_each(|target| next[target] = colours[item] + 1);
    }
    colours
}

/// The items of each colour, in ascending order.
pub fn by_colour(colours: &[u32]) -> Vec<Vec<u32>> {
    let mut groups = vec![Vec::new(); colours.iter().max().map_or(0, |&last| last as usize + 1)];
    for (&colour, item) in colours.iter().zip(0..) {
        groups[colour as usize].push(item);
    }
    groups
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn items_of_one_colour_touch_different_targets(pairs in prop::collection::vec((0..2usize, 2..40usize), 0..1500)) {
            let colours = colour(pairs.len(), 40, |item| [pairs[item].0, pairs[item].1].into_iter());
            for group in by_colour(&colours) {
                let mut touched: Vec<usize> = group.iter().flat_map(|&item| <[usize; 2]>::from(pairs[item as usize])).collect();
                touched.sort_unstable();
                prop_assert!(!touched.is_empty() && touched.windows(2).all(|pair| pair[0] != pair[1]));
            }
        }
    }

    #[test]
    fn a_chain_takes_two_colours() {
        assert_eq!(colour(5, 6, |item| item..item + 2), [0, 1, 0, 1, 0]);
    }
}
