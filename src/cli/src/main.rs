//! The `lop2` command.

fn main() {}
