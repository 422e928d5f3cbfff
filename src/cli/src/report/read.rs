//! Reading a profile. What comes out has sound figures, and text that is safe to show.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::path::Path;

use lop2::profile::format::{FORMAT, Profile, Record, VERSION};
use memchr::memmem;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The name of standard input and of standard output.
pub const STANDARD: &str = "-";
const NOT_A_PROFILE: &str = "is not a lop2 profile; a program writes one if LOP2_PROFILE names a file";
/// Three centuries. Sums of such times stay finite, and a trace's nanoseconds fit in 64 bits.
const MOST_SECONDS: f64 = 9e9;

/// What every version of the format starts with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
    #[serde(default)]
    lop2: String,
    #[serde(default)]
    id: String,
}

pub fn read(path: &Path) -> Result<Profile, String> {
    let mut bytes = Vec::new();
    let (name, read) = if path == Path::new(STANDARD) {
        ("standard input".to_owned(), io::stdin().read_to_end(&mut bytes))
    } else {
        (format!("{path:?}"), File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)))
    };
    read.map_err(|cause| format!("cannot read {name}: {cause}"))?;
    parse(&bytes).map_err(|problem| format!("{name} {}", visible(&problem)))
}

/// Whether the file starts as the library starts a profile.
pub fn is_profile(path: &Path) -> bool {
    let mut head = vec![0; opening().len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == opening().as_bytes()
}

fn opening() -> String {
    format!(r#"{{"format":"{FORMAT}""#)
}

pub fn parse(bytes: &[u8]) -> Result<Profile, String> {
    let (text, lines_before) = locate(bytes)?;
    let damaged = |cause: serde_json::Error| {
        let line = lines_before + cause.line();
        // A number that is cut at its point or exponent is only "invalid".
        let is_at_the_end = || (cause.line(), cause.column()) >= end_of(text) && !text.ends_with(b"}");
        if cause.is_eof() || (cause.is_syntax() && is_at_the_end()) {
            return format!("is cut short: it ends at line {line}");
        }
        let message = cause.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        format!("is damaged: line {line}, column {}: {problem}", cause.column())
    };
    let header: Header = match first_value(text) {
        Err(cause) if memmem::find(&text[..text.len().min(100)], FORMAT.as_bytes()).is_some() => {
            return Err(damaged(cause));
        }
        header => header.ok().filter(|header: &Header| header.format == FORMAT).ok_or(NOT_A_PROFILE)?,
    };
    if !(1..=VERSION.into()).contains(&header.version) {
        let Header { version, lop2, .. } = header;
        let remedy = if version == 0 { "" } else { "; use a newer lop2" };
        return Err(format!("is a version {version} profile, from lop2 {lop2}, and this one reads {VERSION}{remedy}"));
    }
    let mut profile = first_value(text).map_err(damaged)?;
    check(&profile).map_err(|problem| format!("is damaged: {problem}"))?;
    sanitise(&mut profile);
    Ok(profile)
}

/// Under `LOP2_PROFILE=-`, the profile is amid the program's own output. This is where it starts, and the lines before.
fn locate(bytes: &[u8]) -> Result<(&[u8], usize), &'static str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_end();
    if bytes.is_empty() {
        return Err("is empty");
    }
    let starts: Vec<usize> = memmem::find_iter(bytes, &opening()).collect();
    let Some((&start, earlier)) = starts.split_last() else { return Ok((bytes, 0)) };
    // A program prints its profile at each `op_exit`, and the last has all.
    let id_at = |start: usize| first_value::<Header>(&bytes[start..]).ok().map(|it| it.id).filter(|id| !id.is_empty());
    let id = earlier.first().and_then(|_| id_at(start));
    if !earlier.iter().all(|&other| id.is_some() && id_at(other) == id) {
        return Err("holds several profiles; give each a file of its own");
    }
    Ok((&bytes[start..], bytes[..start].iter().filter(|&&byte| byte == b'\n').count()))
}

/// The line and the column of the last byte.
fn end_of(text: &[u8]) -> (usize, usize) {
    (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::len)).last().unwrap_or_default()
}

fn first_value<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(text))
}

fn check(profile: &Profile) -> Result<(), String> {
    let mut ranks = BTreeSet::new();
    for rank in &profile.ranks {
        let mut floors = rank.cpu_floor.iter().chain(&rank.gpu_floor);
        if !ranks.insert(rank.rank) {
            return Err(format!("rank {} is listed twice", rank.rank));
        } else if !(0.0..MOST_SECONDS).contains(&rank.seconds) {
            return Err(format!("rank {} ran for {:?} seconds", rank.rank, rank.seconds));
        } else if let Some(floor) = floors.find(|floor| floor.bytes_per_second < 0.0) {
            return Err(format!("rank {} has a floor of {:?} bytes a second", rank.rank, floor.bytes_per_second));
        }
    }
    if ranks.is_empty() {
        return Err("it lists no rank".into());
    }
    let mut maps = profile.kernels.iter().flat_map(|kernel| &kernel.maps);
    if let Some(map) = maps.find(|map| !(0.0..=1.0).contains(&map.locality)) {
        return Err(format!("map \"{}\" has locality {:?}", map.name, map.locality));
    }
    let loops = profile.kernels.iter().map(|kernel| ("loop", &kernel.name, &kernel.launches));
    let others = profile.activities.iter().map(|activity| ("activity", &activity.name, &activity.records));
    if profile.chains.iter().any(|chain| chain.parts.is_empty() || chain.parts.iter().any(|it| it.loops.is_empty())) {
        return Err("a chain, or a part of one, has no loop".into());
    }
    let chains = profile.chains.iter().map(|chain| ("the chain from", &chain.parts[0].loops[0], &chain.runs));
    for (kind, name, records) in loops.chain(chains).chain(others) {
        for (index, record) in records.iter().enumerate() {
            check_record(record, &ranks).map_err(|problem| format!("record {index} of {kind} \"{name}\" {problem}"))?;
        }
    }
    Ok(())
}

fn check_record(record: &Record, ranks: &BTreeSet<u32>) -> Result<(), String> {
    let &Record { rank, count, start, end, seconds, wait_seconds, .. } = record;
    let times = [("start", start), ("end", end), ("seconds", seconds), ("wait_seconds", wait_seconds)];
    if let Some((field, value)) = times.into_iter().find(|(_, value)| !(0.0..MOST_SECONDS).contains(value)) {
        Err(format!("has {field} {value:?}"))
    } else if end < start {
        Err(format!("starts at {start} and ends at {end}"))
    } else if count == 0 {
        Err("has count 0".into())
    } else if !ranks.contains(&rank) {
        Err(format!("is of rank {rank}, which is not listed"))
    } else {
        Ok(())
    }
}

/// Spells out the characters that would steer a terminal, or reorder the text round them.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Makes every text visible, so that no writer has to.
fn sanitise(profile: &mut Profile) {
    let mut texts = vec![&mut profile.lop2, &mut profile.back_end];
    texts.extend(profile.command.iter_mut().chain(&mut profile.notes));
    for rank in &mut profile.ranks {
        texts.extend([&mut rank.host, &mut rank.cpu].into_iter().chain(&mut rank.gpu));
    }
    for counter in &mut profile.counters {
        texts.extend([&mut counter.name, &mut counter.event].into_iter().chain(&mut counter.unavailable));
    }
    for kernel in &mut profile.kernels {
        for launch in &mut kernel.launches {
            sanitise_keys(&mut launch.counters);
        }
        sanitise_keys(&mut kernel.uncounted);
        texts.extend([&mut kernel.name, &mut kernel.set].into_iter().chain(kernel.uncounted.values_mut()));
        for path in &mut kernel.paths {
            texts.extend([&mut path.body].into_iter().chain(&mut path.chained).chain(&mut path.why_not_faster));
        }
        texts.extend(kernel.maps.iter_mut().map(|map| &mut map.name));
    }
    for chain in &mut profile.chains {
        texts.extend(chain.parts.iter_mut().flat_map(|part| part.loops.iter_mut().chain(&mut part.way)));
        texts.extend(&mut chain.why_loop_by_loop);
    }
    texts.extend(profile.activities.iter_mut().map(|activity| &mut activity.name));
    for text in texts {
        *text = visible(text);
    }
}

fn sanitise_keys<T>(map: &mut BTreeMap<String, T>) {
    *map = mem::take(map).into_iter().map(|(key, value)| (visible(&key), value)).collect();
}

#[cfg(test)]
mod tests {
    use super::super::samples::SAMPLE;
    use super::*;

    fn refusal(from: &str, to: &str) -> String {
        assert!(SAMPLE.contains(from), "{from}");
        parse(SAMPLE.replacen(from, to, 1).as_bytes()).unwrap_err()
    }

    #[test]
    fn a_profile_is_found_amid_other_output_and_after_reformatting() {
        let plain = parse(SAMPLE.as_bytes()).unwrap();
        let pretty = serde_json::to_string_pretty(&plain).unwrap().replace('\n', "\r\n");
        for text in [format!("step 1 {{\nrms 0.5{SAMPLE}done\n"), format!("\u{feff}{pretty}")] {
            assert_eq!(parse(text.as_bytes()).unwrap(), plain);
        }
        assert!(parse(SAMPLE.repeat(2).as_bytes()).unwrap_err().contains("several profiles"));
    }

    #[test]
    fn foreign_and_newer_files_are_told_apart() {
        for foreign in [&b"{\"traceEvents\":[]}"[..], b"[1]", b"\x89HDF\r\n", br#"{"format":"x","version":1}"#] {
            assert_eq!(parse(foreign).unwrap_err(), NOT_A_PROFILE);
        }
        assert_eq!(parse(b" \n").unwrap_err(), "is empty");
        let newer = parse(br#"{"format":"lop2-profile","version":2,"lop2":"9.0","kernels":7}"#).unwrap_err();
        assert_eq!(newer, "is a version 2 profile, from lop2 9.0, and this one reads 1; use a newer lop2");
    }

    #[test]
    fn a_profile_that_is_cut_anywhere_says_so() {
        for length in opening().len()..SAMPLE.trim_end().len() {
            let problem = parse(&SAMPLE.as_bytes()[..length]).unwrap_err();
            assert!(problem.starts_with("is cut short: it ends at line"), "{length}: {problem}");
        }
    }

    #[test]
    fn damage_is_named() {
        for (from, to, expected) in [
            (r#""threads":2"#, r#""threads":"2""#, "is damaged: line 4, column"),
            (r#"{"rank":1,"host""#, r#"{"rank":0,"host""#, "rank 0 is listed twice"),
            (r#""seconds":0.25"#, r#""seconds":1e300"#, "rank 0 ran for 1e300 seconds"),
            (r#"second":2"#, r#"second":-2"#, "rank 0 has a floor of -2"),
            (r#""seconds":0.0006"#, r#""seconds":-1"#, r#"record 1 of loop "copy" has seconds -1.0"#),
            (r#""end":0.2005"#, r#""end":0.1"#, "starts at 0.2 and ends at 0.1"),
            (r#""locality":0.12"#, r#""locality":12"#, r#"map "pecell" has locality 12.0"#),
            ("]}]}", "]}],}", "trailing comma"),
            (r#""count":1"#, r#""count":0"#, "has count 0"),
            (r#"{"rank":1,"count""#, r#"{"rank":7,"count""#, "is of rank 7, which is not listed"),
        ] {
            let problem = refusal(from, to);
            assert!(problem.contains(expected), "{problem}");
        }
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(visible("a\x1b[2J\n\u{9b}\u{202e}é'"), r"a\u{1b}[2J\n\u{9b}\u{202e}é'");
    }
}
