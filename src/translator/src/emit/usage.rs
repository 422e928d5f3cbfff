//! What a kernel does with a parameter, as a `lop2_usage`.

use crate::usage::{Change, Reading, Usage};

fn name(change: Change) -> &'static str {
    match change {
        Change::None => "LOP2_KEEPS",
        Change::Adds => "LOP2_ADDS",
        Change::Lowers => "LOP2_LOWERS",
        Change::Raises => "LOP2_RAISES",
        Change::Flags(_) => "LOP2_FLAGS",
        Change::Assigns => "LOP2_ASSIGNS",
        Change::Updates => "LOP2_UPDATES",
        Change::Unseen => "LOP2_UNSEEN",
    }
}

pub fn initialiser(usage: &Usage) -> String {
    let [change, resembles] = [usage.change, usage.resembles].map(name);
    let flag = match usage.change {
        Change::Flags(number) if number.scalar.is_floating() => number.as_real().to_bits(),
        Change::Flags(number) => number.as_integer() as u64,
        _ => 0,
    };
    // A follower that has no bit counts as any other result that depends on the values.
    let followers =
        usage.followers.iter().try_fold(0, |bits, position| Some(bits | 1u64.checked_shl(*position as u32)?));
    let reading = if followers.is_some() { usage.reading } else { Reading::Changing } as u8;
    let assigns_first = u8::from(usage.assigns_first);
    let followers = followers.unwrap_or(0);
    format!("{{{change}, {reading}, {assigns_first}, {resembles}, {followers:#x}u, {flag:#x}u}}")
}
