//! The small parsers of the library and the translator. An input's first byte picks one, and the rest is its text.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use lop2::base::{Options, Scalar, TypeName};
use lop2::device::{CacheSettings, DiskCache};
use lop2::ffi::{Spelling, whitelist_patterns};
use lop2_translator::fuzzing;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else { return };
    let text = &*String::from_utf8_lossy(bytes);
    match parser {
        b'a' => text.lines().for_each(|argument| _ = Options::default().flags.apply_argument(argument)),
        b'd' => fuzzing::read_directives(bytes),
        b'e' => environment(text),
        b'f' => fuzzing::read_flags(text),
        b'k' => cache_entry(bytes),
        b'p' => fuzzing::read_printed(text),
        b't' => text.lines().for_each(type_string),
        b'w' => _ = whitelist_patterns(text),
        _ => {}
    }
});

/// Each line is `NAME=value`.
fn environment(text: &str) {
    let lookup = |name: &str| text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.into()));
    if let Ok(options) = Options::from_environment(lookup) {
        assert!(options.threads != Some(0) && options.flags.hybrid_balance.is_none_or(f64::is_finite));
        for name in &options.profile_metrics {
            _ = lop2::sys::counters::encode(name);
        }
    }
}

fn type_string(text: &str) {
    let name = TypeName::parse(text).name;
    assert_eq!(Scalar::identify(name, 3), None);
    // What a message calls a Fortran type must read back as that type.
    if let Some(spelling) = Spelling::parse(text) {
        assert_eq!(Spelling::parse(&spelling.to_string()), Some(spelling));
    }
}

/// Whatever an entry's file holds, the cache gives a new image or the one at the end of that file.
fn cache_entry(entry: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));
    let settings = CacheSettings { folder: Some(FOLDER.path().to_owned()), bytes: 1 << 20 };
    let get = || DiskCache::new(&settings).get_or_compile(0, || Ok(b"new".into())).expect("an image");
    get();
    for file in fs::read_dir(FOLDER.path()).expect("the cache's folder").flatten() {
        fs::write(file.path(), entry).expect("space for an entry");
    }
    let image = get();
    assert!(image == b"new" || entry.ends_with(&image));
}
