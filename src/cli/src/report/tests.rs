//! What holds for every format.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::samples::{SAMPLE, WITH_CHAINS, run};
use super::{Format, read};

/// The JSON pointers of a value and of all within it.
fn places(value: &Value, at: String) -> Vec<String> {
    let within: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => Vec::new(),
    };
    within.into_iter().flat_map(|(key, value)| places(value, format!("{at}/{key}"))).chain([at.clone()]).collect()
}

fn extremes(like: &Value) -> Vec<Value> {
    match like {
        Value::Number(number) if number.is_f64() => vec![json!(0), json!(5e-324), json!(8e9), json!(1e308), json!(-1)],
        Value::Number(_) => vec![json!(0), json!(u32::MAX), json!(u64::MAX)],
        Value::String(_) | Value::Null => vec![json!(""), json!("\x1b<x-tag>")],
        Value::Array(_) => vec![json!([])],
        Value::Object(_) => vec![Value::Null],
        Value::Bool(value) => vec![json!(!value)],
    }
}

#[test]
fn every_format_shows_chains() {
    let profile = read::parse(WITH_CHAINS.as_bytes()).unwrap();
    let shown = |format: Format| {
        let mut bytes = Vec::new();
        format.write(&[run(&profile)], usize::MAX, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    let texts: Vec<String> = Format::value_variants().iter().copied().map(shown).collect();
    let having = |words: &str| texts.iter().filter(|text| text.contains(words)).count();
    assert_eq!(having("1: copy to update"), 3, "all but the CSV number them");
    for words in ["copy, [gathered: flux, update].", "gathered, graph", "because it has not run often enough"] {
        assert_eq!(having(words), 3, "all but the trace say {words:?}");
    }
    assert_eq!(having("device/gathered"), 2);
}

#[test]
fn any_one_extreme_value_is_refused_or_shown_soundly() {
    let mut sample: Value = serde_json::from_str(SAMPLE).unwrap();
    sample["chains"] = serde_json::from_str::<Value>(WITH_CHAINS).unwrap()["chains"].take();
    let plain = read::parse(SAMPLE.as_bytes()).unwrap();
    let mut accepted = 0;
    for place in &places(&sample, String::new()) {
        for extreme in extremes(sample.pointer(place).unwrap()) {
            let mut changed = sample.clone();
            *changed.pointer_mut(place).unwrap() = extreme.clone();
            let Ok(profile) = read::parse(changed.to_string().as_bytes()) else { continue };
            accepted += 1;
            for &format in Format::value_variants() {
                let mut bytes = Vec::new();
                format.write(&[run(&profile), run(&plain)], usize::MAX, &mut bytes).unwrap();
                let text = String::from_utf8(bytes).unwrap();
                let tag = matches!(format, Format::Html).then_some("<x-tag>");
                for unsound in ["NaN", "inf", "\x1b"].into_iter().chain(tag) {
                    assert!(!text.contains(unsound), "{place} = {extreme} gives {unsound:?}");
                }
            }
        }
    }
    assert!(accepted > 100, "{accepted}");
}
