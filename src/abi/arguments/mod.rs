//! A loop's arguments, from the call that makes each to the loop that decodes them.

pub mod decode;
pub mod flaws;
pub mod type_names;
