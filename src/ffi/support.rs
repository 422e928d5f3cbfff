//! `lop2/support_abi.h`: small calls that programs and generated code expect.
