//! OP2, the unstructured-mesh library, rebuilt in Rust.
