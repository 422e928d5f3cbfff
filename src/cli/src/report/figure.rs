//! Numbers as people read them: three digits and a unit.

use std::fmt;

/// A number and its spelling. It has no value if it was not measured.
#[derive(Clone)]
pub struct Figure {
    pub value: Option<f64>,
    pub text: String,
}

impl Figure {
    fn new(value: impl Into<Option<f64>>, spell: impl FnOnce(f64) -> String) -> Self {
        let value = value.into().filter(|value| value.is_finite());
        Self { value, text: value.map_or("-".into(), spell) }
    }

    pub fn words(text: impl Into<String>) -> Self {
        Self { value: None, text: text.into() }
    }

    pub fn whole(value: impl Into<Option<f64>>) -> Self {
        Self::new(value, |value| format!("{value:.0}"))
    }

    pub fn time(seconds: impl Into<Option<f64>>) -> Self {
        Self::new(seconds, |seconds| match seconds {
            0.0 => "0 s".into(),
            seconds => scaled(seconds * 1e9, &[" ns", " µs", " ms", " s"]),
        })
    }

    pub fn bytes(bytes: impl Into<Option<f64>>) -> Self {
        Self::new(bytes, |bytes| scaled(bytes, &[" B", " kB", " MB", " GB", " TB", " PB"]))
    }

    pub fn count(value: impl Into<Option<f64>>) -> Self {
        Self::new(value, |value| scaled(value, &["", " k", " M", " G", " T", " P"]))
    }

    /// In GB/s, without the unit.
    pub fn bandwidth(bytes_per_second: impl Into<Option<f64>>) -> Self {
        Self::new(bytes_per_second, |rate| three_digits(rate / 1e9))
    }

    pub fn percent(share: impl Into<Option<f64>>) -> Self {
        Self::new(share.into().map(|share| 100.0 * share), |value| format!("{value:.*}%", usize::from(value < 9.95)))
    }

    pub fn times(ratio: impl Into<Option<f64>>) -> Self {
        Self::new(ratio, |ratio| three_digits(ratio) + "×")
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Each unit is a thousand of the one before. The first one's whole numbers need no decimals.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let digits = if unit == 0 && value.fract() == 0.0 { value.to_string() } else { three_digits(value) };
    digits + units[unit]
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..0.001 | 1e9.. => format!("{value:.2e}"),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

/// "1 rank", or "2 ranks".
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The items in their order, without repeats.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// "a, b and c", or the first three "and 7 more".
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let names = distinct(items.into_iter().map(|item| item.as_ref().to_owned()));
    match names.as_slice() {
        [a, b, c, rest @ ..] if rest.len() > 1 => format!("{a}, {b}, {c} and {} more", rest.len()),
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_units() {
        let times = [0.0, 4.2e-8, 1.234e-5, 0.99996, 12.34, 86400.0, f64::NAN].map(|it| Figure::time(it).text);
        assert_eq!(times, ["0 s", "42 ns", "12.3 µs", "1.00 s", "12.3 s", "86400 s", "-"]);
        assert_eq!([0.0123, 0.0999, 1.5].map(|it| Figure::percent(it).text), ["1.2%", "10%", "150%"]);
        assert_eq!([8.0, 2e9].map(|it| Figure::bytes(it).text), ["8 B", "2.00 GB"]);
    }

    #[test]
    fn lists_are_short_and_without_repeats() {
        let lists = ["a", "aba", "abcd", "abcde"].map(|letters| listed(letters.chars().map(String::from)));
        assert_eq!(lists, ["a", "a and b", "a, b, c and d", "a, b, c and 2 more"]);
    }
}
