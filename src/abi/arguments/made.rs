//! What a new argument starts from, and what the library keeps of it, since `op_arg` has no field to spare.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use lop2_loop_abi::{OP_ARG_DAT, OP_ARG_IDX};

use super::flaws::Flaws;
use super::type_names::TypeNames;
use super::user_types::UserTypes;
use crate::abi::types::{OP_READ, op_arg, op_arg_type};

/// An active, direct argument without a dat.
pub const BLANK: op_arg = op_arg {
    index: -1,
    dat: null_mut(),
    map: null_mut(),
    dim: 1,
    idx: -1,
    size: -1,
    data: null_mut(),
    data_d: null_mut(),
    map_data: null_mut(),
    map_data_d: null_mut(),
    r#type: null(),
    acc: OP_READ,
    argtype: OP_ARG_DAT,
    sent: 0,
    opt: 1,
};

/// `op_arg_idx(-1, OP_ID)`.
pub const OWN_INDEX: op_arg =
    op_arg { size: size_of::<c_int>() as c_int, r#type: c"int".as_ptr(), argtype: OP_ARG_IDX, ..BLANK };

#[derive(Default)]
pub struct Arguments {
    pub type_names: TypeNames,
    pub user_types: UserTypes,
    pub flaws: Flaws,
    /// How many globals have been made. When it grows, the last loop is over, and its variables may be gone.
    pub globals_made: u64,
}

impl op_arg {
    /// Whether it is active, and of this `argtype`.
    pub fn is_active(&self, argtype: op_arg_type) -> bool {
        self.argtype == argtype && self.opt != 0
    }
}
