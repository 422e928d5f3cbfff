//! How `lop2 report` finds a profile in a file, and checks it.
#![no_main]

// The command is no library, and only its parser is called.
#[allow(dead_code)]
#[path = "../../src/cli/src/report/read.rs"]
mod read;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Whatever is accepted has been made safe to show, and is accepted again.
    if let Ok(profile) = read::parse(input) {
        assert!(profile.kernels.iter().all(|kernel| !kernel.name.contains(char::is_control)));
        read::parse(&serde_json::to_vec(&profile).expect("its keys are strings")).expect("a profile");
    }
});
