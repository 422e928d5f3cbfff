//! A loop's arguments, from the call that makes each to the loop that decodes them.

mod decode;
mod made;
mod type_names;
mod user_types;

pub use decode::{Decoder, access, severity_of_type};
pub use made::{Arguments, BLANK, Flaw, OWN_INDEX, Severity};
pub use type_names::unpadded;
pub use user_types::UserType;
