//! Lists of names, as text. Blanks part the names, and one that ends in `*` stands for all that start so.

pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|item| item.strip_suffix('*').map_or(item == word, |start| word.starts_with(start)))
}
