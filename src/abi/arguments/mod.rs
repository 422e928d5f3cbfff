//! A loop's arguments, from the call that makes each to the loop that decodes them.

mod decode;
mod flaws;
mod made;
mod type_names;
mod user_types;

pub use decode::{Decoder, access, severity_of_type};
pub use flaws::{Flaw, Severity};
pub use made::{Arguments, BLANK, OWN_INDEX};
pub use type_names::unpadded;
pub use user_types::UserType;
