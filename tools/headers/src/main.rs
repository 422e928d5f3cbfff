//! Writes the generated C headers.

fn main() {}
