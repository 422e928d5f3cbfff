//! What a kernel does with a parameter, as a `lop2_usage`.

use crate::usage::{Change, Reading, Usage};

pub fn initialiser(usage: &Usage) -> String {
    let (change, flag) = match usage.change {
        Change::None => ("KEEPS", 0),
        Change::Adds => ("ADDS", 0),
        Change::Lowers => ("LOWERS", 0),
        Change::Raises => ("RAISES", 0),
        Change::Flags(number) if number.scalar.is_floating() => ("FLAGS", number.as_real().to_bits()),
        Change::Flags(number) => ("FLAGS", number.as_integer() as u64),
        Change::Assigns => ("ASSIGNS", 0),
        Change::Updates => ("UPDATES", 0),
        Change::Unseen => ("UNSEEN", 0),
    };
    // A follower that has no bit counts as any other result that depends on the values.
    let followers =
        usage.followers.iter().try_fold(0, |bits, position| Some(bits | 1u64.checked_shl(*position as u32)?));
    let reading = if followers.is_some() { usage.reading } else { Reading::Changing } as u8;
    let (assigns_first, followers) = (u8::from(usage.assigns_first), followers.unwrap_or(0));
    format!("{{LOP2_{change}, {reading}, {assigns_first}, {followers:#x}u, {flag:#x}u}}")
}
